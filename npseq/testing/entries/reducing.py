"""Operations that combine elements: reductions, rankings and products."""

import math
import operator

import npseq
from npseq import nn
from npseq.nn import functional as F
from npseq.testing.draw import Draw
from npseq.testing.entries.pointwise import spelling
from npseq.testing.registry import Case, register


@register("sum", "mean", "norm", "logsumexp", "var", "std", "amax", "amin")
def _reduction(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(1, empty=name in ("sum", "norm")))
    axes = draw.permutation(x.ndim)[: draw.integer(1, x.ndim)]
    options: dict = {"dim": draw.choice(axes, axes[0] - x.ndim), "keepdim": draw.flag()}
    if name != "logsumexp" and draw.rarely():
        options = {}
    if name == "norm":
        options["p"] = draw.choice(2, 1, 3, 1.5, math.inf if x.numel() else 2)
    if name in ("var", "std"):  # one element has no unbiased variance
        options["correction"] = draw.integer(0, x.shape[axes[0]] > 1)
    return Case(spelling(draw, name), x, **options)


@register("softmax", "log_softmax", "Softmax", "LogSoftmax")
def _softmax(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(1), -4, 4)
    axis = draw.axis(x.ndim)
    if name[0].isupper():
        return Case(getattr(nn, name)(axis), x)
    function = spelling(draw, name)
    if not draw.rarely():
        return Case(function, x, axis)

    def masked(x: npseq.Tensor, mask: npseq.Tensor) -> npseq.Tensor:
        return function(x.masked_fill(mask, -math.inf), axis).masked_fill(mask, 0)

    return Case(masked, x, draw.mask(x.shape))


@register("cumsum", "logcumsumexp")
def _cumsum(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(1))
    return Case(spelling(draw, name), x, draw.axis(x.ndim))


@register("cumprod", "prod")
def _running_product(draw: Draw, name: str) -> Case:
    """Sometimes through zeros, which the derivative cannot divide by."""
    x = draw.tensor(draw.shape(1, 2), -1.5, 1.5)
    if draw.flag() and x._array.flags.writeable:
        x._array[draw.mask(x.shape)._array] = 0
    return Case(
        spelling(draw, name), x, *([] if name == "prod" and draw.rarely() else [draw.axis(x.ndim)])
    )


@register("normalize", "cosine_similarity")
def _directions(draw: Draw, name: str) -> Case:
    x = draw.tensor(shape := draw.shape(1, empty=False))
    if name == "normalize":
        return Case(F.normalize, x, draw.choice(2, 1, 3), draw.axis(x.ndim))
    return Case(F.cosine_similarity, x, draw.tensor(draw.broadcasting_to(shape)), draw.axis(x.ndim))


@register("max", "min")
def _peak(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(empty=False))
    arguments = draw.choice((), (draw.axis(max(x.ndim, 1)), draw.flag()))
    return Case(spelling(draw, name), x, *arguments)


@register("sort", "topk")
def _ranking(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(1))
    axis = draw.axis(x.ndim)
    k = [draw.integer(0, x.shape[axis])] if name == "topk" else []
    return Case(spelling(draw, name), x, *k, axis, draw.flag())


@register("matmul", "mm", "bmm", "dot")
def _product(draw: Draw, name: str) -> Case:
    n, k, m = draw.shape(3, 3)
    batch = draw.shape(0, 2) if name == "matmul" else (draw.size(),) * (name == "bmm")
    left, right = ((k,), (k,)) if name == "dot" else ((*batch, n, k), (*batch, k, m))
    if name != "matmul":
        return Case(spelling(draw, name), draw.tensor(left), draw.tensor(right))
    a, b = (
        draw.tensor((k,) if draw.rarely() else draw.broadcasting_to(batch) + shape[-2:])
        for shape in (left, right)
    )
    return Case(draw.choice(npseq.matmul, operator.matmul), a, b)


@register("outer", "mv", "addmm", "baddbmm")
def _compound(draw: Draw, name: str) -> Case:
    n, k, m = draw.shape(3, 3)
    if name in ("outer", "mv"):
        return Case(
            spelling(draw, name), draw.tensor((n, k) if name == "mv" else (n,)), draw.tensor((k,))
        )
    batch = (draw.size(),) * (name == "baddbmm")
    shapes = draw.broadcasting_to((*batch, n, m)), (*batch, n, k), (*batch, k, m)
    beta, alpha = draw.choice(1, 0.5, 0), draw.choice(1, -2)
    return Case(spelling(draw, name), *map(draw.tensor, shapes), beta=beta, alpha=alpha)


@register("einsum")
def _einsum(draw: Draw, name: str) -> Case:
    """Any terms over four letters, so with traces, diagonals, outer products and lone sums."""
    sizes = dict(zip("ijkl", draw.shape(4, 4)))
    terms = [
        "".join(draw.choice(*sizes) for _ in range(draw.integer(0, 3)))
        for _ in range(draw.integer(1, 3))
    ]
    used = sorted(set("".join(terms)))
    result = "".join(used[i] for i in draw.permutation(len(used))[: draw.integer(0, len(used))])
    dots, batch = ("...", draw.shape(1, 1)) if draw.rarely() else ("", ())
    xs = [draw.tensor([*draw.broadcasting_to(batch), *map(sizes.__getitem__, t)]) for t in terms]
    equation = ",".join(dots + term for term in terms) + draw.choice(f"->{dots}{result}", "")
    return Case(npseq.einsum, equation, *xs)
