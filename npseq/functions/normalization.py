"""Layer normalisation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.functions.arguments import (
    float_array_of,
    same_dtype,
    sizes,
)
from npseq.ops import normalization

if TYPE_CHECKING:
    from npseq.tensors import Tensor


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
    gamma, beta = 1.0 if weight is None else weight, 0.0 if bias is None else bias
    if len(features) == 1:
        return apply(normalization.layer_norm, input, gamma, beta, float(eps))
    flat = [t if isinstance(t, float) else t.flatten(-len(features)) for t in (input, gamma, beta)]
    return apply(normalization.layer_norm, *flat, float(eps)).reshape(x.shape)
