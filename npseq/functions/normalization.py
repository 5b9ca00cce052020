"""Layer, RMS and batch normalisation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from npseq.autograd.grad_mode import no_grad
from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.functions.arguments import (
    array_of,
    float_array_of,
    same_dtype,
    sizes,
)
from npseq.ops import normalization
from npseq.ops.operation import Operation, Shape

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def _check(name: str, x: Tensor, shape: Shape, what: str, *tensors: Tensor | None) -> None:
    same_dtype(name, x._array, *tensors)
    for t in tensors:
        if t is not None and t._array.shape != shape:
            raise InputError(
                f"{name}: {what} must be {shape}, but one is {t._array.shape} "
                f"(input of shape {x._array.shape})"
            )


def _over_features(
    name: str, op: Operation, x: Tensor, features: Sequence[int], eps: float, *affine: Tensor | None
) -> Tensor:
    shape, features = float_array_of(name, x).shape, sizes((features,))
    if shape[-len(features) :] != features or not features:
        raise InputError(f"{name}: the input's last axes must be {features}, but it is {shape}")
    _check(name, x, features, "the weight and the bias", *affine)
    args = [absent if t is None else t for t, absent in zip(affine, (1.0, 0.0))]
    if len(features) == 1:
        return apply(op, x, *args, float(eps))
    flat = [t if isinstance(t, float) else t.flatten(-len(features)) for t in (x, *args)]
    return apply(op, *flat, float(eps)).reshape(shape)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the last axes of each sample mean 0 and variance 1, then scale and shift them."""
    op = normalization.layer_norm
    return _over_features("LayerNorm", op, input, normalized_shape, eps, weight, bias)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Give the last axes of each sample a root mean square of 1, then scale them.

    ε defaults to the spacing of the numbers at 1, in the dtype that is computed in.
    """
    if eps is None:
        eps = 2.0**-52 if array_of("RMSNorm", input).dtype == np.float64 else 2.0**-23
    return _over_features("RMSNorm", normalization.rms_norm, input, normalized_shape, eps, weight)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of (batch, channels, ...), then scale and shift it.

    Training uses the batch's mean and variance, and moves the running ones towards them by
    `momentum`. Otherwise the running ones are used.
    """
    shape = float_array_of("BatchNorm", input).shape
    if len(shape) < 2:
        raise InputError(f"BatchNorm: expected an input (batch, channels, ...), got shape {shape}")
    tensors, n = (running_mean, running_var, weight, bias), math.prod((shape[0], *shape[2:]))
    what = "axis 1 holds the channels, so the weights and running statistics"
    _check("BatchNorm", input, shape[1:2], what, *tensors)
    if eps < 0 or (training and eps == 0):
        raise InputError(f"BatchNorm: eps must be positive, got {eps}")

    def by_channel(t: Tensor) -> Tensor:
        return t if len(shape) == 2 else t.reshape(-1, *[1] * (len(shape) - 2))

    gamma = 1.0 if weight is None else by_channel(weight)
    beta = 0.0 if bias is None else by_channel(bias)
    if not training:
        if running_mean is None or running_var is None:
            raise InputError("BatchNorm: outside training it needs running_mean and running_var")
        scale = gamma / (by_channel(running_var) + eps).sqrt()
        return (input - by_channel(running_mean)) * scale + beta
    if n == 1:
        raise InputError(
            f"BatchNorm: training needs more than one value for each channel, got shape {shape}. "
            "Use .eval(), or drop_last=True for a last batch of one"
        )
    if not input.numel():
        return input * gamma + beta
    y, mu, v = apply(normalization.batch_norm, input, gamma, beta, float(eps))
    with no_grad():  # the running variance is the unbiased one
        for running, now in ((running_mean, mu._array), (running_var, v._array * (n / (n - 1)))):
            if running is not None:
                running.copy_((1 - momentum) * running._array + momentum * now.ravel())
    return y
