"""Lengths, angles and distances. All are composed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from npseq.autograd.graph import wrap
from npseq.errors import refuse_unsupported, warn
from npseq.functions.arguments import (
    Dims,
    axis_of,
    float_array_of,
    promoted,
)
from npseq.functions.losses import difference, reduction_of, weighted
from npseq.functions.shapes import broadcast

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def normalize(
    input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12, out: None = None
) -> Tensor:
    """x / max(‖x‖ₚ, ε)  along `dim`."""
    refuse_unsupported("normalize", out=out is not None)
    float_array_of("normalize", input)
    return input / input.norm(p, dim, True).clamp(min=eps)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """x₁ᵀx₂ / (max(‖x₁‖, ε) · max(‖x₂‖, ε))  along `dim`. The two broadcast."""
    xs = promoted("cosine_similarity", x1, x2)
    shape = broadcast("cosine_similarity", *xs)[0].shape
    axis = axis_of("cosine_similarity", dim, len(shape)) - len(shape)
    # Only `dim` is broadcast before the norms, so that comparing all pairs takes each norm once.
    line = wrap(np.empty([n if i == axis else 1 for i, n in enumerate(shape, -len(shape))], bool))
    a, b = (normalize(broadcast("cosine_similarity", x, line)[0], 2, axis, eps) for x in xs)
    return (a * b).sum(axis)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """|input − target|.  Shapes and `weight` are as for `mse_loss`."""
    reduction = reduction_of("l1_loss", size_average, reduce, reduction)
    return weighted(abs(difference("l1_loss", input, target)), weight, reduction)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """t · (log t − input),  for log-probabilities and probabilities t. A t of 0 adds nothing.

    The divergence is reduction="batchmean": the sum, over the number of samples.
    """
    by_sample = reduction == "batchmean" and size_average is None and reduce is None
    reduction = "sum" if by_sample else reduction_of("kl_div", size_average, reduce, reduction)
    if reduction == "mean":
        slip = "reduction='mean' divides by the classes too. For the divergence, pass 'batchmean'"
        warn(f"kl_div: {slip}")
    for x in (input, target):
        float_array_of("kl_div", x)
    t = target.exp() if log_target else target
    is_zero = t == 0
    log_t = target if log_target else t.masked_fill(is_zero, 1).log()
    y = weighted(t * (log_t - input).masked_fill(is_zero, 0), None, reduction)
    return y / len(input) if by_sample and input.ndim else y
