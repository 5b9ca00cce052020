"""The basic layers and nonlinearities, as functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from npseq import functions
from npseq.autograd.graph import wrap
from npseq.autograd.record import apply
from npseq.errors import InputError, check_probability, refuse_unsupported
from npseq.functions.arguments import array_of, check_ids, float_array_of, same_dtype, sizes
from npseq.ops import activations, indexing, normalization, products
from npseq.ops import dropout as dropout_ops
from npseq.tensor import Tensor


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """y = x Wᵀ + b"""
    x, W = array_of("Linear", input), array_of("Linear", weight)
    same_dtype("Linear", x, weight, bias)
    if W.ndim == 1:
        return input @ weight if bias is None else input @ weight + bias
    if W.ndim != 2 or x.shape[-1:] != W.shape[1:]:
        raise InputError(
            f"Linear: input has {x.shape[-1] if x.ndim else 'no'} features but in_features is "
            f"{W.shape[-1]} (shape {x.shape}; the features are the last axis)"
        )
    if bias is not None and bias._array.ndim != 1:
        return apply(products.linear, input, weight, None) + bias
    return apply(products.linear, input, weight, bias)


def padding_row(padding_idx: int | None, rows: int) -> int | None:
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise InputError(f"Embedding: padding_idx {padding_idx} is outside the {rows} rows")
    return None if padding_idx is None else int(padding_idx) % rows


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The row of `weight` for each id."""
    if max_norm is not None or scale_grad_by_freq or sparse:
        refuse_unsupported(
            "embedding", sparse=sparse, scale_grad_by_freq=scale_grad_by_freq, max_norm=True
        )
    table = array_of("Embedding", weight)
    if table.ndim != 2:
        raise InputError(f"Embedding: expected a table of two axes, got shape {table.shape}")
    check_ids("Embedding", "id", array_of("Embedding", input), len(table))
    return apply(indexing.embedding, weight, input, padding_row(padding_idx, len(table)))


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """From ids (...) to (..., num_classes), with a 1 at each id. -1 means the largest id + 1."""
    ids = array_of("one_hot", tensor)
    if num_classes == -1 and not ids.size:
        raise InputError("one_hot: cannot tell num_classes from an empty tensor. Pass it")
    count = int(ids.max()) + 1 if num_classes == -1 else num_classes
    check_ids("one_hot", "class", ids, count)
    return wrap((ids[..., None] == np.arange(count)).astype(np.int64, order="C"))


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability p, and scale the rest by 1/(1 − p)."""
    check_probability("dropout", p)
    if not training or p == 0:
        return input
    float_array_of("dropout", input)
    y = apply(dropout_ops.dropout, input, float(p))
    return input.copy_(y) if inplace else y


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the last axes of each sample mean 0 and variance 1, then scale and shift them."""
    x, features = float_array_of("LayerNorm", input), sizes((normalized_shape,))
    same_dtype("LayerNorm", x, weight, bias)
    for shape in (
        x.shape[-len(features) :],
        *[t._array.shape for t in (weight, bias) if t is not None],
    ):
        if shape != features:
            raise InputError(
                f"LayerNorm: the input's last axes, the weight and the bias must all be "
                f"{features}, but one is {shape} (input of shape {x.shape})"
            )
    return apply(normalization.layer_norm, input, weight, bias, features, float(eps))


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add (before, after) elements to the last axis, then to the one before it, and so on.

    A negative count cuts. The mode is "constant", "reflect", "replicate" or "circular".
    """
    shape, counts = array_of("pad", input).shape, sizes((pad,))
    if len(counts) % 2 or len(counts) > 2 * len(shape):
        raise InputError(
            f"pad: expected a pair of counts for each padded axis of {shape}, got {pad}"
        )
    modes: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}
    if mode != "constant" and (mode not in modes or value):
        raise InputError(
            f"pad: mode is 'constant', or one of {[*modes]} with no value; got {mode!r}"
        )
    y = input if counts else input.clone()
    for axis, before, after in zip(reversed(range(len(shape))), counts[::2], counts[1::2]):
        n, whole = shape[axis], (slice(None),) * axis
        if mode == "circular" and min(before, after) < 0:  # what wraps round is what the cut leaves
            y = y[(*whole, slice(max(-before, 0), n + min(after, 0)))]
            n, before, after = y.shape[axis], max(before, 0), max(after, 0)
        too_wide = mode in ("reflect", "circular") and max(before, after) > n - (mode == "reflect")
        if n + before + after < 0 or too_wide:
            raise InputError(f"pad: cannot pad an axis of {n} by {before} and {after} ({mode})")
        left, right, start = max(before, 0), max(after, 0), max(-before, 0)
        if mode == "constant":
            grown = (*y.shape[:axis], left + n + right, *y.shape[axis + 1 :])
            y = apply(indexing.place, y, (*whole, slice(left, left + n)), grown, value or 0)
        else:
            y = y[(*whole, np.pad(np.arange(n), (left, right), modes[mode]))]
        if min(before, after) < 0:
            y = y[(*whole, slice(start, start + n + before + after))].contiguous()
    return y


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)"""
    return input.relu_() if inplace else functions.relu(input)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x · Φ(x),  or its quicker approximation with approximate="tanh"."""
    if approximate not in ("none", "tanh"):
        raise InputError(f"gelu: approximate is 'none' or 'tanh', got {approximate!r}")
    float_array_of("gelu", input)
    return apply(activations.gelu if approximate == "none" else activations.gelu_tanh, input)


def _axis(x: Tensor, dim: int | None) -> int:
    """Without `dim`, the axis that early PyTorch chose, which old programs rely on."""
    return dim if dim is not None else 0 if x.ndim in (0, 1, 3) else 1


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """exp(x) / Σ exp(x)  along `dim`."""
    return functions.softmax(input, _axis(input, dim), dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """x − log Σ exp(x)  along `dim`."""
    return functions.log_softmax(input, _axis(input, dim), dtype)
