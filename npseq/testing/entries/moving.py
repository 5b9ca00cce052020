"""Operations that move elements: shapes, indices and writes."""

import math
import operator

import npseq
from npseq import Tensor, nn
from npseq.nn import functional as F
from npseq.nn.utils import rnn
from npseq.ops.operation import Shape
from npseq.testing.draw import Draw
from npseq.testing.entries.pointwise import on_a_copy, spelling
from npseq.testing.registry import Case, register, some_results


@register("reshape", "view", "view_as", "reshape_as")
def _reshape(draw: Draw, name: str) -> Case:
    x = draw.tensor(shape := draw.shape())
    cut = draw.integer(0, len(shape))
    new = draw.choice((math.prod(shape[:cut]), *shape[cut:]), shape[::-1], (1, math.prod(shape)))
    if name == "reshape":
        return Case(spelling(draw, name), x, new)
    target = npseq.zeros(new) if name.endswith("_as") else new
    return Case(lambda x, target: getattr(x.contiguous(), name)(target), x, target)


@register("flatten", "Flatten")
def _flatten(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(1, 4))
    axes = sorted(draw.integer(0, x.ndim - 1) for _ in "ab")
    return Case(npseq.flatten, x, *axes) if name == "flatten" else Case(nn.Flatten(*axes), x)


@register("squeeze", "unsqueeze", "transpose", "permute", "flip", "roll", "movedim", "unflatten")
def _axes(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(1))
    axes = draw.permutation(x.ndim)
    some = axes[: draw.integer(1, x.ndim)]
    arguments: dict[str, list[object]] = {
        "squeeze": [draw.axis(x.ndim)],
        "unsqueeze": [draw.axis(x.ndim + 1)],
        "transpose": [axes[0], draw.axis(x.ndim)],
        "permute": [axes],
        "movedim": [some, draw.permutation(x.ndim)[: len(some)]],
        "unflatten": [axes[0], (1, x.shape[axes[0]])],
        "flip": [some],
        "roll": [[2, -1, 5][: len(some)], some] if draw.flag() else [1],
    }
    return Case(spelling(draw, name), x, *arguments[name])


@register("t")
def _t(draw: Draw, name: str) -> Case:
    return Case(operator.attrgetter("T") if draw.flag() else npseq.t, draw.tensor(draw.shape(2, 2)))


@register("tril", "triu")
def _triangle(draw: Draw, name: str) -> Case:
    return Case(spelling(draw, name), draw.tensor(draw.shape(2)), draw.choice(0, 1, -1, 2))


@register("expand", "expand_as")
def _expand(draw: Draw, name: str) -> Case:
    shape = draw.shape(1, 4)
    target = shape if name == "expand" else npseq.zeros(shape)
    return Case(getattr(Tensor, name), draw.tensor(draw.broadcasting_to(shape)), target)


@register("diag", "diagonal")
def _diagonal(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(1, 2) if name == "diag" else draw.shape(2))
    axes = draw.permutation(x.ndim)[:2] if name == "diagonal" else []
    return Case(spelling(draw, name), x, draw.choice(0, 1, -1), *axes)


@register("unfold")
def _unfold(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(1, empty=False))
    axis = draw.axis(x.ndim)
    return Case(Tensor.unfold, x, axis, draw.integer(1, x.shape[axis]), draw.integer(1, 3))


@register("meshgrid")
def _meshgrid(draw: Draw, name: str) -> Case:
    lines = [draw.tensor(draw.shape(0, 1)) for _ in range(draw.integer(1, 3))]
    return some_results(draw, Case(npseq.meshgrid, *lines, indexing=draw.choice("ij", "xy")))


@register("hstack", "vstack")
def _side_by_side(draw: Draw, name: str) -> Case:
    shape = draw.shape()
    return Case(getattr(npseq, name), [draw.tensor(shape) for _ in range(draw.integer(1, 3))])


@register("repeat", "tile")
def _repeat(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(0, 2))
    return Case(getattr(Tensor, name), x, draw.shape(max(x.ndim, 1), 3))


@register("cat", "concat", "stack")
def _join(draw: Draw, name: str) -> Case:
    shape = list(draw.shape(name != "stack"))
    axis, xs = draw.axis(len(shape) + (name == "stack")), []
    for _ in range(draw.integer(1, 3)):
        if name != "stack" and draw.flag():
            shape[axis] = draw.size()
        xs.append(draw.tensor(shape))
    return Case(getattr(npseq, name), xs, axis)


@register("split", "chunk", "unbind", "narrow")
def _cut(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(1, empty=name != "unbind"))
    n = x.shape[axis := draw.axis(x.ndim)]
    start = draw.integer(0, n)
    arguments: dict[str, list[object]] = {
        "split": [draw.choice(draw.integer(1, 3), [start, n - start]), axis],
        "chunk": [draw.integer(1, 3), axis],
        "unbind": [axis],
        "narrow": [axis, start, draw.integer(0, n - start)],
    }
    return some_results(draw, Case(spelling(draw, name), x, *arguments[name]))


@register("iter")
def _iterate(draw: Draw, name: str) -> Case:
    return some_results(draw, Case(tuple, draw.tensor(draw.shape(1, empty=False))))


@register("pad")
def _pad(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(1))
    widths = [
        max(draw.choice(0, 1, 2, -1), -(n // 2))
        for n in x.shape[::-1][: draw.integer(1, x.ndim)]
        for _ in ("before", "after")
    ]
    return Case(F.pad, x, widths, value=draw.choice(None, 0.5))


@register("ZeroPad2d")
def _zero_pad(draw: Draw, name: str) -> Case:
    return Case(nn.ZeroPad2d(draw.choice((1,), (0, 1, 2, 0))), draw.tensor(draw.shape(2)))


def _index(draw: Draw, shape: Shape) -> tuple[object, ...]:
    """Integers, slices, new axes, an ellipsis, repeating index arrays, or a mask."""
    if shape and draw.rarely():
        return (draw.mask(shape[: draw.integer(1, len(shape))]),)
    picks, parts = draw.shape(1, 2), list[object]()
    for n in shape[: len(shape) - draw.integer(0, len(shape))]:
        kind = draw.choice("slice", "integer", "array") if n else "slice"
        if kind == "slice":
            parts.append(slice(draw.choice(None, 1), draw.choice(None, -1), draw.choice(None, 2)))
        else:
            parts.append(draw.axis(n) if kind == "integer" else draw.ids(picks, n, -n))
        if draw.rarely():
            parts.append(None)
    return (*parts, ...) if draw.rarely() else tuple(parts)


@register("getitem")
def _get_item(draw: Draw, name: str) -> Case:
    x = draw.tensor(shape := draw.shape())
    return Case(operator.getitem, x, _index(draw, shape))


@register("setitem")
def _set_item(draw: Draw, name: str) -> Case:
    x, through_a_view = draw.tensor(draw.shape()), draw.flag()

    def target(y: Tensor) -> Tensor:
        return y.transpose(0, -1) if through_a_view else y

    def set_item(y: Tensor, index: object, value: Tensor | float) -> None:
        target(y)[index] = value

    index = _index(draw, tuple(target(x).shape))
    shape = tuple(target(x.detach())[index].shape)
    value = 0.5 if draw.rarely() else draw.tensor(draw.broadcasting_to(shape))
    return Case(on_a_copy(set_item, broadcast=False), x, index, value)


@register("gather", "scatter", "scatter_add", "index_select", "repeat_interleave")
def _along_an_axis(draw: Draw, name: str) -> Case:
    x = draw.tensor(draw.shape(1, empty=False))
    n = x.shape[axis := draw.axis(x.ndim)]
    if name == "index_select":
        return Case(npseq.index_select, x, axis, draw.ids([draw.size()], n))
    if name == "repeat_interleave":
        return Case(npseq.repeat_interleave, x, draw.choice(2, draw.ids([n], 3)), axis)
    shape = [draw.choice(size, 1) for size in x.shape]
    shape[axis] = draw.size()
    if name == "gather":
        return Case(npseq.gather, x, axis, draw.ids(shape, n))
    if name == "scatter_add":
        add = draw.choice(npseq.scatter_add, on_a_copy(Tensor.scatter_add_, broadcast=False))
        return Case(add, x, axis, draw.ids(shape, n), draw.tensor(shape))
    scatter = draw.choice(npseq.scatter, on_a_copy(Tensor.scatter_, broadcast=False))
    if draw.rarely():
        reduce = draw.choice(None, "add", "multiply")
        return Case(scatter, x, axis, draw.ids(shape, n), 0.5, reduce=reduce)
    return Case(scatter, x, axis, draw.ids(shape, n), draw.tensor(shape))


@register("index_add_", "index_fill_")
def _into_slices(draw: Draw, name: str) -> Case:
    x = draw.tensor(shape := list(draw.shape(1, empty=False)))
    ids = draw.ids([draw.size()], shape[axis := draw.axis(x.ndim)])
    shape[axis] = len(ids)
    source = draw.tensor(shape if name == "index_add_" else ())
    return Case(on_a_copy(getattr(Tensor, name), broadcast=False), x, axis, ids, source)


@register("masked_select")
def _masked_select(draw: Draw, name: str) -> Case:
    shape = draw.shape()
    x = draw.tensor(draw.broadcasting_to(shape))
    return Case(npseq.masked_select, x, draw.mask(draw.broadcasting_to(shape)))


@register("pad_sequence", "pack_sequence")
def _pad_sequence(draw: Draw, name: str) -> Case:
    rest, may_be_empty = draw.shape(0, 2), name == "pad_sequence"
    xs = [draw.tensor((draw.size(may_be_empty), *rest)) for _ in range(draw.integer(1, 3))]
    if name == "pack_sequence":
        return Case(rnn.pack_sequence, xs, False)
    return Case(rnn.pad_sequence, xs, draw.flag(), 0.5, draw.choice("right", "left"))


@register("pack_padded_sequence", "pad_packed_sequence")
def _packing(draw: Draw, name: str) -> Case:
    steps, batch, batch_first = draw.size(False), draw.size(False), draw.flag()
    x = draw.constant((*((batch, steps) if batch_first else (steps, batch)), *draw.shape(0, 2)))
    lengths, is_sorted = draw.lengths(batch, steps), draw.flag()
    arguments = lengths.sort(descending=True)[0] if is_sorted else lengths, batch_first, is_sorted
    if name == "pack_padded_sequence":
        return Case(rnn.pack_padded_sequence, draw.tensor(x.shape), *arguments)
    packed = rnn.pack_padded_sequence(x, *arguments)
    packed = packed._replace(data=draw.tensor(packed.data.shape))
    return Case(rnn.pad_packed_sequence, packed, draw.flag(), 0.5, draw.choice(None, steps + 1))
