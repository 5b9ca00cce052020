"""Multi-head attention."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from npseq.autograd.graph import wrap
from npseq.devices import Device
from npseq.dtypes import DType
from npseq.errors import InputError, check_probability, refuse_unsupported
from npseq.functions.arguments import array_of
from npseq.functions.attention import attend
from npseq.functions.dropout import mark_time_first
from npseq.nn import functional as F
from npseq.nn import init
from npseq.nn.cache import Entry, Growing, KeyValueCache
from npseq.nn.linear import Linear
from npseq.nn.module import Module
from npseq.nn.parameter import Parameter, blank
from npseq.ops.operation import Shape
from npseq.tensors import Tensor


class MultiheadAttention(Module):
    """headᵢ = softmax(qᵢ kᵢᵀ / √d + mask) vᵢ,   output = [head₁, ..., headₕ] W_oᵀ + b_o

    qᵢ, kᵢ and vᵢ are head i's d = embed_dim / num_heads columns of the projected inputs.

    query:            (L, batch, embed_dim), or (batch, L, embed_dim) with `batch_first`.
    key, value:       likewise, with S positions and `kdim` and `vdim` features.
    key_padding_mask: (batch, S).
    attn_mask:        (L, S), or (batch · num_heads, L, S).
    Returns the output, shaped as the query, and the weights (batch, L, S), which are
    (batch, num_heads, L, S) unless they are averaged. The batch axis may be left out everywhere.

    A mask is added to the scores or, if boolean, hides the keys where it is True. A query with
    every key hidden attends to nothing. `is_causal` hides the future, and needs no mask.

    With a `cache`, the keys and values join those of earlier calls, and S counts them all. With
    `static_kv` they are the same at every call, as an encoder's output is, and are projected once.
    """

    # The rows of W_q, W_k and W_v in one matrix. With `kdim` or `vdim` it is None, and they differ.
    in_proj_weight: Parameter
    q_proj_weight: Parameter
    k_proj_weight: Parameter
    v_proj_weight: Parameter
    in_proj_bias: Parameter

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        name, E = "MultiheadAttention", embed_dim
        refuse_unsupported(name, add_bias_kv=add_bias_kv, add_zero_attn=add_zero_attn)
        check_probability(name, dropout)
        if E < 1 or num_heads < 1 or E % num_heads:
            raise InputError(
                f"{name}: the width must be a positive multiple of the number of heads, "
                f"got embed_dim={E} and num_heads={num_heads}"
            )
        self.embed_dim, self.num_heads, self.head_dim = E, num_heads, E // num_heads
        self.kdim, self.vdim = E if kdim is None else kdim, E if vdim is None else vdim
        self.dropout, self.batch_first = dropout, batch_first
        packed = self.kdim == self.vdim == E
        shapes = {
            "in_proj_weight": (3 * E, E) if packed else None,
            "q_proj_weight": None if packed else (E, E),
            "k_proj_weight": None if packed else (E, self.kdim),
            "v_proj_weight": None if packed else (E, self.vdim),
            "in_proj_bias": (3 * E,) if bias else None,
        }
        for key, shape in shapes.items():
            self.register_parameter(
                key, blank(*shape, device=device, dtype=dtype) if shape else None
            )
        self.out_proj = Linear(E, E, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for parameter in self.parameters(recurse=False):
            (init.xavier_uniform_ if parameter.ndim == 2 else init.zeros_)(parameter)
        if self.out_proj.bias is not None:
            init.zeros_(self.out_proj.bias)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
        *,
        cache: KeyValueCache | None = None,
        static_kv: bool = False,
    ) -> tuple[Tensor, Tensor | Any]:  # the weights are None unless they are needed
        batch, L, S = self._sizes(query, key, value)
        past = None if cache is None else cache._recall(self)
        earlier = 0 if past is None else past.queries
        S = S if past is None else _count_keys(past, batch, S, static_kv)
        mask = self._mask(attn_mask, key_padding_mask, batch, L, S)
        if is_causal and earlier + 1 < S:  # query i stands at position earlier + i
            future = _penalty(~np.tri(L, S, earlier, dtype=bool))
            mask = future if mask is None else mask + future

        if past is not None and static_kv:
            (q,), keys, values = self._project(query), past.keys, past.values
        else:
            q, k, v = self._project(query, key, value)
            keys = Growing(k) if past is None else past.keys.extended(k)
            values = Growing(v) if past is None else past.values.extended(v)
        p = self.dropout if self.training else 0.0
        heads, *weights = attend(q, keys.tensor, values.tensor, mask, p, None, need_weights)
        output = self.out_proj(self._join_heads(heads))

        if cache is not None:
            cache._keep(self, Entry(keys, values, earlier + L))
        if self.batch_first:
            mark_time_first(output)
        if not need_weights:
            return output, None
        return output, weights[0].mean(-3) if average_attn_weights else weights[0]

    def _project(self, *inputs: Tensor) -> Sequence[Tensor]:
        """q = query W_qᵀ + b_q,  and likewise k and v. Self-attention needs only one product."""
        W, b = self.in_proj_weight, self.in_proj_bias
        if W is not None and len(inputs) == 3 and inputs[0] is inputs[1] is inputs[2]:
            return self._split_heads(F.linear(inputs[0], W, b), 3)
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        Ws, bs = separate if W is None else W.chunk(3), [None] * 3 if b is None else b.chunk(3)
        return [self._split_heads(F.linear(*args), 1)[0] for args in zip(inputs, Ws, bs)]

    def _split_heads(self, x: Tensor, count: int) -> Sequence[Tensor]:
        """From `count` projections side by side, to (batch, heads, length, d) for each."""
        x = x.view(*x._array.shape[:-1], count, self.num_heads, self.head_dim)
        batched = (2, 0, 3, 1, 4) if self.batch_first else (2, 1, 3, 0, 4)
        return x.permute(batched if x.ndim == 5 else (1, 2, 0, 3)).unbind()

    def _join_heads(self, x: Tensor) -> Tensor:
        """And back, with the heads side by side."""
        order = (1, 0, 2) if x.ndim == 3 else (0, 2, 1, 3) if self.batch_first else (2, 0, 1, 3)
        return x.permute(order).flatten(-2)

    def _sizes(self, *inputs: Tensor) -> tuple[Shape, int, int]:
        """Check the query, key and value, and return (batch,) or (), L and S."""
        Q, K, V = [array_of("MultiheadAttention", x).shape for x in inputs]
        widths = self.embed_dim, self.kdim, self.vdim
        if len(Q) == len(K) in (2, 3) and K[:-1] == V[:-1] and (Q[-1], K[-1], V[-1]) == widths:
            if len(Q) == 2:
                return (), Q[0], K[0]
            b, t = (0, 1) if self.batch_first else (1, 0)
            if Q[b] == K[b]:
                return (Q[b],), Q[t], K[t]
        form = "(batch, {}, {})" if self.batch_first else "({}, batch, {})"
        q, k, v = map(form.format, "LSS", widths)
        raise InputError(
            f"MultiheadAttention: expected query {q}, key {k} and value {v}, "
            f"got shapes {Q}, {K} and {V} (batch_first={self.batch_first})"
        )

    def _mask(
        self, attn_mask: Tensor | None, padding: Tensor | None, batch: Shape, L: int, S: int
    ) -> Tensor | None:
        """Both masks as one term of the scores (batch, heads, L, S)."""
        mask = None
        if attn_mask is not None:
            shapes: dict[str, Shape] = {"(L, S)": (L, S)}
            shapes["(batch · num_heads, L, S)"] = math.prod(batch) * self.num_heads, L, S
            mask = _additive("attn_mask", attn_mask, shapes)
            mask = mask if mask.ndim == 2 else mask.reshape(*batch, self.num_heads, L, S)
        if padding is not None:
            padding = _additive("key_padding_mask", padding, {"(batch, S)": (*batch, S)})
            padding = padding.reshape(*batch, 1, 1, S)
            mask = padding if mask is None else mask + padding
        return mask

    def extra_repr(self) -> str:
        return f"{self.embed_dim}, num_heads={self.num_heads}"


def _count_keys(past: Entry, batch: Shape, S: int, static_kv: bool) -> int:
    """The number of keys in all, for a call with S of them, which must fit the cache."""
    *rows, _, cached, _ = past.keys.tensor._array.shape
    if tuple(rows) != batch or (static_kv and cached != S):
        raise InputError(
            f"MultiheadAttention: the cache holds {cached} keys for a batch of {tuple(rows)}, but "
            f"this call has {S} for a batch of {batch}. Use a new KeyValueCache for each input, "
            "or cache.select(rows) to keep some rows"
        )
    return S if static_kv else cached + S


def _penalty(hidden: np.ndarray) -> Tensor:
    """−∞ where `hidden`, which softmax turns into a weight of 0, and 0 elsewhere."""
    return wrap(np.where(hidden, np.float32(-np.inf), np.float32(0)))


def _additive(name: str, mask: Tensor, shapes: dict[str, Shape]) -> Tensor:
    values = array_of(f"MultiheadAttention's {name}", mask)
    if values.shape not in shapes.values():
        expected = " or ".join(f"{meaning} = {shape}" for meaning, shape in shapes.items())
        raise InputError(
            f"MultiheadAttention: {name} has shape {values.shape}, but L queries and S keys need "
            f"{expected}. Check batch_first"
        )
    if values.dtype.kind not in "bf":
        raise InputError(
            f"MultiheadAttention: {name} must be boolean (True hides a key) or floating (added "
            f"to the scores), got {values.dtype}. Use .bool()"
        )
    return _penalty(values) if values.dtype == bool else mask
