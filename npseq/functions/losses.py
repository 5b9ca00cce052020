"""Losses, as functions. `reduction` is "mean", "sum" or "none"."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from npseq.autograd.adapters import HALF
from npseq.autograd.graph import TensorBase
from npseq.autograd.record import apply
from npseq.autograd.writes import is_tracked
from npseq.errors import InputError, warn
from npseq.functions.arguments import array_of, check_ids, float_array_of, ids_in_range, promoted
from npseq.ops import losses
from npseq.ops.operation import Operation

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def reduction_of(name: str, size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The reduction, which early PyTorch spelt with two flags."""
    if size_average is not None or reduce is not None:
        if isinstance(size_average, TensorBase):
            raise TypeError(
                f"{name}: got a tensor for the flag size_average. A loss module is built first, "
                "and then called: criterion = nn.MSELoss(); criterion(input, target)"
            )
        return "none" if reduce is False else "sum" if size_average is False else "mean"
    if reduction not in ("mean", "sum", "none"):
        raise InputError(f"{name}: reduction is 'mean', 'sum' or 'none', got {reduction!r}")
    return reduction


def _reduced(y: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    if weight is not None:
        y = y * weight.type_as(y).expand_as(y)
    return y if reduction == "none" else y.mean() if reduction == "mean" and y.numel() else y.sum()


def _class_weight(name: str, x: Tensor, weight: Tensor) -> Tensor:
    classes = x.shape[x.ndim > 1]
    if array_of(name, weight).shape != (classes,) or is_tracked(weight):
        raise InputError(
            f"{name}: weight must be a constant for each of the {classes} classes, "
            f"got shape {weight._array.shape} with requires_grad={weight.requires_grad}"
        )
    return weight.type_as(x)


def _class_loss(
    op: Operation,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float = 0.0,
) -> Tensor:
    """Check the arguments, lay the samples out as rows, and apply the loss."""
    shape, classes = float_array_of(op.name, x).shape, array_of(op.name, target)
    samples = shape[:1] + shape[2:] if len(shape) > 1 else ()
    if not shape or (classes.shape != samples and (samples, classes.shape) != ((), (1,))):
        mend = "Logits (batch, time, classes) need .transpose(1, 2)"
        if classes.shape == shape:
            mend = "One-hot targets need .argmax(1)"
        elif classes.shape == (*samples, 1):
            mend = "Use target.squeeze(-1)"
        raise InputError(
            f"{op.name}: an input (batch, classes, ...) of shape {shape} needs a target of shape "
            f"{samples}, got {classes.shape}. {mend}"
        )
    by_class = None if weight is None else _class_weight(op.name, x, weight)._array
    if len(shape) != 2:
        x = x.permute(0, *range(2, len(shape)), 1).flatten(0, -2) if samples else x.unsqueeze(0)
    classes, C = np.array(classes).reshape(-1, 1), x._array.shape[1]
    counted, count = None, float(len(classes))
    if classes.dtype.kind != "i" or 0 <= ignore_index < C or not ids_in_range(classes, C):
        counted = classes != ignore_index
        check_ids(op.name, "target class", classes[counted], C)
        classes, count = classes * counted, float(np.count_nonzero(counted))
    # Each row's share of the result. When nothing counts, the mean is 0 and not 0/0.
    kind = np.float64 if x._array.itemsize == 8 else np.float32
    if by_class is not None:
        count = float(by_class[classes].sum(dtype=kind, where=counted is None or counted))
    w = np.array([[1 / (count or 1) if reduction == "mean" else 1]], kind)
    if smoothing:
        more = np.full(C, 1 if by_class is None else by_class, kind), smoothing
    else:
        w, more = w if by_class is None else w * by_class[classes], ()  # type: ignore[assignment]
    y = apply(op, x, classes, w, counted, reduction != "none", *more)
    return y.reshape(samples) if reduction == "none" else y


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """−input[target],  for log-probabilities (N, C, ...) and classes (N, ...)."""
    reduction = reduction_of("nll_loss", size_average, reduce, reduction)
    return _class_loss(losses.nll_loss, input, target, weight, ignore_index, reduction)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """−log softmax(input)[target],  for logits (N, C, ...).

    The target is classes (N, ...), or probabilities of the input's shape. The mean leaves out
    the targets that equal `ignore_index`, and is 0 if they all do.
    """
    name, eps = "cross_entropy", float(label_smoothing)
    reduction = reduction_of(name, size_average, reduce, reduction)
    if not 0 <= eps <= 1:
        raise InputError(f"{name}: label_smoothing must be between 0 and 1, got {eps}")
    if array_of(name, target).dtype.kind != "f" or target.shape != array_of(name, input).shape:
        op = losses.smoothed_cross_entropy if eps else losses.cross_entropy
        return _class_loss(op, input, target, weight, ignore_index, reduction, eps)
    if ignore_index >= 0:
        raise InputError(f"{name}: ignore_index needs classes as targets, not probabilities")
    (input, target), axis = promoted(name, input, target), int(input.ndim > 1)
    q = target * (1 - eps) + eps / input.shape[axis]
    if weight is not None:
        q = q * _class_weight(name, input, weight).reshape(-1, *[1] * (input.ndim - 2))
    log_p = input.log_softmax(axis)
    log_p = log_p.masked_fill((q == 0) & (log_p == -np.inf), 0)  # 0 · log 0 is 0
    return _reduced(-(q * log_p).sum(axis), None, reduction)


def _paired(name: str, x: Tensor, target: Tensor) -> Tensor:
    """The target of an elementwise loss, which must not broadcast by accident."""
    shape, given = array_of(name, x).shape, array_of(name, target).shape
    if given != shape:
        raise InputError(
            f"{name}: the input has shape {shape} but the target {given}. "
            "Make them the same with .squeeze(), .view_as() or .expand_as()"
        )
    return target


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """(input − target)². With `weight`, the mean is the weighted mean.

    The two may broadcast, with a warning, only if that repeats one of them over the other:
    (N, 1) against (N,) would pair every prediction with every target.
    """
    reduction = reduction_of("mse_loss", size_average, reduce, reduction)
    error = difference("mse_loss", input, target)
    if error._array.dtype is HALF:  # a square may be beyond its range, though the mean is not
        return weighted((input.float() - target.float()) ** 2, weight, reduction).type_as(error)
    return weighted(error * error, weight, reduction)


def difference(name: str, input: Tensor, target: Tensor) -> Tensor:
    counts = array_of(name, input).size, array_of(name, target).size
    error = input - target
    if error.numel() not in counts:
        _paired(name, input, target)
    if counts[0] != counts[1]:
        warn(
            f"{name}: the input has shape {input._array.shape} but the target "
            f"{target._array.shape}, so one is repeated. If that is meant, use .expand_as()"
        )
    return error


def weighted(y: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    """y reduced, where a mean is the weighted mean."""
    if weight is not None and reduction == "mean":
        return _reduced(y, weight, "sum") / weight.type_as(y).expand_as(y).sum()
    return _reduced(y, weight, reduction)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """−t log p − (1 − t) log(1 − p),  for probabilities p and targets t of one shape."""
    name = "binary_cross_entropy"
    target = _paired(name, input, target).type_as(input)
    for what, values in (("input", float_array_of(name, input)), ("target", target._array)):
        if not ((values >= 0) & (values <= 1)).all():
            raise InputError(
                f"{name}: the {what} must be between 0 and 1. "
                "For logits, use binary_cross_entropy_with_logits"
            )
    y = apply(losses.binary_cross_entropy, input, target)
    return _reduced(y, weight, reduction_of(name, size_average, reduce, reduction))


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of sigmoid(input). `pos_weight` weighs the positive examples."""
    name = "binary_cross_entropy_with_logits"
    float_array_of(name, input)
    input, target = promoted(name, input, _paired(name, input, target))
    if not isinstance(pos_weight, TensorBase | None) or is_tracked(pos_weight):
        raise InputError(f"{name}: pos_weight must be a tensor that does not require grad")
    w = 1 if pos_weight is None else pos_weight.type_as(input).expand_as(input)
    y = apply(losses.binary_cross_entropy_with_logits, input, target, w)
    return _reduced(y, weight, reduction_of(name, size_average, reduce, reduction))
