"""Gradients that were worked out by hand, beside the true ones."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from npseq import Tensor
from npseq.autograd.graph import Node, Target
from npseq.autograd.pruning import gradients_at, nodes_behind
from npseq.autograd.slips import kinds
from npseq.autograd.slips.report import OF, Report, Verdict, consequence
from npseq.autograd.slips.rule import dense
from npseq.autograd.views import follow_base
from npseq.errors import InputError
from npseq.ops.kernels import sum_to
from npseq.ops.operation import Array, Scatter

Roots = list[tuple[Target, Array]]  # gradients that are sent back through the graph

# An element may be off by this share of the gradient's largest, by the bytes of the coarsest float.
TOLERANCE = {2: 1e-2, 4: 1e-4, 8: 1e-9}


@np.errstate(all="ignore")
def compare(loss: Tensor, /, **pairs: tuple[Tensor, Tensor | ArrayLike]) -> Report:
    """Judge gradients that you worked out: `compare(loss, h=(h, dh), W=(W, dW))`.

    Each pair is a tensor that the loss was computed from, and your gradient for it. The report
    says which is wrong, by what kind of slip, and which are wrong only as a consequence. Call this
    before `backward`, or after one with `retain_graph=True`. No `.grad` changes.
    """
    if not pairs or not isinstance(loss, Tensor) or loss.numel() != 1:
        raise InputError("compare: give a scalar loss and pairs, as in compare(loss, h=(h, dh))")
    start: Roots = [(_place("the loss", loss), np.ones_like(loss._array))]
    checked = {name: _checked(name, pair) for name, pair in pairs.items()}
    nodes = [node for node in nodes_behind([start[0][0]]) if hasattr(node, "shape")]
    dtypes = [loss._array.dtype, *[dx.dtype for _, dx in checked.values()]]
    dtypes += [node.dtype for node in nodes]
    tolerance = TOLERANCE[min(8, *[dtype.itemsize for dtype in dtypes if dtype.kind == "f"])]
    places = [place for place, _ in checked.values()]
    truths = dict(zip(checked, gradients_at(places, start, True)))
    noises = dict(zip(checked, gradients_at(places, start + _shaken(nodes, start), True)))
    errors: dict[str, tuple[Target, Array]] = {}  # what each of your gradients adds to the flow
    verdicts = {}
    for name in sorted(checked, key=lambda name: getattr(checked[name][0], "order", 1)):
        (place, dx), true = checked[name], truths[name]
        if true is None:
            raise InputError(f"compare: the loss was not computed from {name}")
        inherited = {key: _gradient(place, [error]) for key, error in errors.items()}
        causes = [key for key, share in inherited.items() if np.any(share)]
        # What a faultless step would make of your earlier gradients, wrong as they may be.
        truth, expected = (
            _truth(x, noises[name], tolerance) for x in (true, true + sum(inherited.values()))
        )
        if truth.fits(dx):
            verdicts[name] = Verdict(OF + name)
        elif expected.fits(dx):
            slips = [OF + key for key in causes if verdicts[key].is_slip]
            verdicts[name] = consequence(OF + name, slips)
        else:
            kind = _kind(dx, expected, place, [*start, *errors.values()])
            kind = kind or _kind(dx, truth, place, start) or kinds.WRONG
            verdicts[name] = Verdict(OF + name, kind, truth.example(dx))
        # A transposed gradient, for one, cannot be sent on as it is.
        if dx.shape == true.shape and not expected.fits(dx):
            errors[name] = place, np.asarray(dx - expected.value, true.dtype)
    return Report("compare", [verdicts[name] for name in pairs])


def _checked(name: str, pair: object) -> tuple[Target, Array]:
    if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[0], Tensor)):
        raise InputError(f"compare: {name} must be a pair of a tensor and your gradient for it")
    x, dx = pair
    dx = dx._array if isinstance(dx, Tensor) else np.asarray(dx)
    if dx.dtype.kind not in "fiu":
        raise InputError(f"compare: your gradient for {name} must be a tensor or array of numbers")
    return _place(name, x), dx


def _place(name: str, x: Tensor) -> Target:
    follow_base(x)
    if not x.requires_grad:
        raise InputError(
            f"compare: {name} has no gradient; make its inputs with requires_grad=True"
        )
    return x._node or x


def _gradient(place: Target, roots: Roots) -> Array:
    (dx,) = gradients_at([place], roots, True)
    return np.zeros(()) if dx is None else dx


def _shaken(nodes: list[Node], start: Roots) -> Roots:
    """Every value's gradient with random signs. Sent back, it spreads as rounding errors do."""
    rng, dys = np.random.default_rng(0), gradients_at([*nodes], start, True)
    return [
        (node, np.asarray(dy * rng.choice([-1, 1], dy.shape)))
        for node, dy in zip(nodes, dys)
        if dy is not None
    ]


def _truth(dx: Array, noise: Array | None, tolerance: float) -> kinds.Truth:
    """A gradient whose terms cancel, as a bias's does before a softmax, is all rounding. So the
    slack also grows with the noise, in which they do not cancel."""
    dx = np.asarray(dx)
    own, terms = (np.abs(x[np.isfinite(x)]).max(initial=0) for x in (dx, np.asarray(noise)))
    return kinds.Truth(dx, np.where(np.isfinite(dx), tolerance * (own + terms / 50), np.inf))


def _kind(dx: Array, truth: kinds.Truth, place: Target, roots: Roots) -> str | None:
    if kind := kinds.kind_of([dx], [truth]):
        return kind
    losses = _lost_terms(place, truth.value.shape, roots)
    return next(
        (kind for kind, lost in losses if dx.shape == lost.shape and truth.fits(dx + lost)), None
    )


def _lost_terms(place: Target, shape: tuple[int, ...], roots: Roots) -> Iterator[tuple[str, Array]]:
    """Each way to spoil the sum in one use of a value, and what its gradient would then lack."""
    for node in nodes_behind([roots[0][0]]):
        is_use = any(x is place for x in node.inputs)
        if not is_use or not hasattr(node, "shape") or node.backward is None:  # several results
            continue
        i, dy = [x is place for x in node.inputs].index(True), _gradient(node, roots)
        if dy.shape != node.shape:
            continue
        if isinstance(share := node.backward(dy.copy())[i], Scatter):
            (last := np.zeros(shape))[share.where] = share.values
            yield kinds.OVERWRITTEN, dense(share, shape) - last
            continue
        whole = sum_to(dense(share, shape), shape)
        for axes in kinds.subsets(range(dy.ndim)):
            for end in (0, -1):
                at = tuple(end if axis in axes else slice(None) for axis in range(dy.ndim))
                (one := np.zeros_like(dy))[at] = dy[at]
                kept = sum_to(dense(node.backward(one)[i], shape), shape)
                if ((kept != 0) & (kept != whole)).any():  # so it is a sum, of which this is a part
                    yield kinds.UNSUMMED, whole - kept
