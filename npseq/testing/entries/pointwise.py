"""Elementwise operations, in each of their spellings."""

import operator
from collections.abc import Callable

import numpy as np

import npseq
from npseq import Tensor, nn
from npseq.nn import functional as F
from npseq.testing.draw import Draw
from npseq.testing.registry import Case, register

OPERATORS = {"add": "add", "sub": "sub", "mul": "mul", "div": "truediv", "pow": "pow"}


def spelling(draw: Draw, name: str) -> Callable[..., Tensor]:
    """The function, the method or the in-place method of this name."""
    found = [getattr(owner, name) for owner in (npseq, Tensor, F) if hasattr(owner, name)]
    if hasattr(Tensor, f"{name}_"):
        found.append(on_a_copy(getattr(Tensor, f"{name}_")))
    return draw.choice(*found)


def on_a_copy(method: Callable[..., object], broadcast: bool = True) -> Callable[..., Tensor]:
    """An in-place method, as a statement on a copy of its first argument."""

    def in_place(x: Tensor, *args: object, **options: object) -> Tensor:
        shapes = [arg.shape for arg in args if isinstance(arg, Tensor) and broadcast]
        y = x.expand(np.broadcast_shapes(x.shape, *shapes)).clone()
        method(y, *args, **options)
        return y

    in_place.__name__ = getattr(method, "__name__", "in_place")
    return in_place


@register(
    "abs", "clone", "contiguous", "cos", "erf", "exp", "neg", "relu", "sigmoid", "sin", "tanh"
)
def _unary(draw: Draw, name: str) -> Case:
    return Case(spelling(draw, name), draw.tensor(draw.shape()))


@register("expm1", "sinh", "cosh", "square", "sign", "silu", "logsigmoid", "nan_to_num")
def _more_unary(draw: Draw, name: str) -> Case:
    return Case(spelling(draw, name), draw.tensor(draw.shape()))


@register("tan", "floor", "ceil")
def _between_jumps(draw: Draw, name: str) -> Case:
    return Case(spelling(draw, name), draw.tensor(draw.shape(), -0.95, 0.95))


@register("leaky_relu", "softplus", "LeakyReLU", "Softplus")
def _bent(draw: Draw, name: str) -> Case:
    """The threshold of softplus is put at 0, which the values keep clear of."""
    x, slope = draw.tensor(draw.shape()), draw.number()
    options = slope, draw.choice(20, 0) if "plus" in name else draw.flag()
    function, arguments = (
        (getattr(nn, name)(*options), ()) if name[0].isupper() else (getattr(F, name), options)
    )
    return Case(on_a_copy(function) if options[1] is True else function, x, *arguments)


@register("glu")
def _glu(draw: Draw, name: str) -> Case:
    shape = list(draw.shape(1))
    shape[axis := draw.axis(len(shape))] *= 2
    return Case(F.glu, draw.tensor(shape), axis)


@register("lerp", "addcmul", "addcdiv")
def _of_three(draw: Draw, name: str) -> Case:
    shape = draw.shape()
    a, b = (draw.tensor(draw.broadcasting_to(shape)) for _ in "ab")
    if name == "lerp" and draw.flag():
        return Case(spelling(draw, name), a, b, draw.number())
    c = draw.tensor(draw.broadcasting_to(shape), 0.3, 2)
    return Case(spelling(draw, name), a, b, c, **{} if name == "lerp" else {"value": draw.number()})


@register("pos", "cpu")
def _unchanged(draw: Draw, name: str) -> Case:
    return Case(operator.pos if name == "pos" else Tensor.cpu, draw.tensor(draw.shape()))


@register("log", "log2", "log10", "log1p", "sqrt", "rsqrt", "reciprocal")
def _positive(draw: Draw, name: str) -> Case:
    return Case(spelling(draw, name), draw.tensor(draw.shape(), 0.1, 3))


@register("gelu", "GELU")
def _gelu(draw: Draw, name: str) -> Case:
    x, form = draw.tensor(draw.shape(), -4, 4), draw.choice("none", "tanh")
    return Case(F.gelu, x, approximate=form) if name == "gelu" else Case(nn.GELU(form), x)


@register("Identity", "ReLU", "SiLU", "Sigmoid", "Tanh")
def _activation(draw: Draw, name: str) -> Case:
    if name == "ReLU" and draw.flag():
        return Case(on_a_copy(nn.ReLU(inplace=True)), draw.tensor(draw.shape()))
    return Case(getattr(nn, name)(), draw.tensor(draw.shape()))


@register("dropout", "Dropout")
def _dropout(draw: Draw, name: str) -> Case:
    x, p, training = draw.tensor(draw.shape()), draw.choice(0.3, 0.7, 0, 1), not draw.rarely()
    if name == "Dropout":
        return Case(nn.Dropout(p).train(training), x)
    inplace = draw.flag()
    return Case(on_a_copy(F.dropout) if inplace else F.dropout, x, p, training, inplace)


@register("to", "type", "type_as")
def _to(draw: Draw, name: str) -> Case:
    def there_and_back(x: Tensor) -> Tensor:
        return x.double().type_as(x).type(x.dtype).to(x.dtype, copy=True)

    return Case(there_and_back, draw.tensor(draw.shape()))


@register(*OPERATORS)
def _arithmetic(draw: Draw, name: str) -> Case:
    shape = draw.shape()
    left = (0.3, 2) if name == "pow" else (-2, 2)
    right = draw.choice((0.3, 2), (-2, -0.3)) if name == "div" else (-2, 2)
    form = draw.choice("function", "operator", "in place", "number right", "number left")
    symbol = getattr(operator, OPERATORS[name])
    if form == "number right":
        if name == "pow" and draw.flag():  # a whole power takes any base
            return Case(symbol, draw.tensor(shape), draw.choice(2, 3, 1, 0, -1, 4))
        return Case(symbol, draw.tensor(shape, *left), draw.number(*right))
    if form == "number left":
        return Case(symbol, draw.number(*left), draw.tensor(shape, *right))
    a, b = (draw.tensor(draw.broadcasting_to(shape), *limits) for limits in (left, right))
    if form == "function":
        options = {"alpha": draw.number()} if name in ("add", "sub") and draw.flag() else {}
        return Case(spelling(draw, name), a, b, **options)
    in_place = on_a_copy(getattr(operator, f"i{OPERATORS[name]}"))
    return Case(symbol if form == "operator" else in_place, a, b)


@register("remainder", "floordiv", "round")
def _stepped(draw: Draw, name: str) -> Case:
    """With a / b between 2 and 2.5, no step is near."""
    shape = draw.shape()
    a = draw.tensor(draw.broadcasting_to(shape), *draw.choice((2.2, 2.4), (-2.4, -2.2)))
    if name == "round":
        return Case(npseq.round, a)
    b = draw.tensor(draw.broadcasting_to(shape), 1, 1.05)
    return Case(operator.mod if name == "remainder" else operator.floordiv, a, b)


@register("maximum", "minimum", "logaddexp")
def _extreme(draw: Draw, name: str) -> Case:
    shape = draw.shape()
    return Case(spelling(draw, name), *(draw.tensor(draw.broadcasting_to(shape)) for _ in "ab"))


@register("clamp", "clip")
def _clamp(draw: Draw, name: str) -> Case:
    x, are_tensors = draw.tensor(shape := draw.shape()), draw.flag()
    limits = [
        None
        if absent
        else draw.tensor(draw.broadcasting_to(shape))
        if are_tensors
        else draw.number()
        for absent in draw.choice((False, False), (False, True), (True, False))
    ]
    return Case(spelling(draw, name), x, *limits)


@register("where")
def _where(draw: Draw, name: str) -> Case:
    shape = draw.shape()
    a = draw.tensor(draw.broadcasting_to(shape))
    b = draw.number() if draw.rarely() else draw.tensor(draw.broadcasting_to(shape))
    return Case(npseq.where, draw.mask(draw.broadcasting_to(shape)), *draw.choice((a, b), (b, a)))


@register("masked_fill")
def _masked_fill(draw: Draw, name: str) -> Case:
    x = draw.tensor(shape := draw.shape())
    value = draw.tensor(()) if draw.flag() else draw.choice(0.5, -np.inf)
    return Case(spelling(draw, name), x, draw.mask(draw.broadcasting_to(shape)), value)


@register("copy_", "fill_", "zero_", "uniform_", "normal_")
def _overwrite(draw: Draw, name: str) -> Case:
    """Through a view, so that part of the tensor keeps its gradient."""
    x = draw.tensor(shape := (2, *draw.shape(0, 2)))
    source = draw.broadcasting_to(shape[1:]) if name == "copy_" else ()
    values = [draw.tensor(source)] if name in ("copy_", "fill_") else []
    # A range of no width, as float32 and float64 need not draw the same numbers.
    constants = {"uniform_": (1, 1), "normal_": (1, 0)}.get(name, ())
    write = on_a_copy(lambda y, *args: getattr(y[1], name)(*args), broadcast=False)
    return Case(write, x, *values, *constants)
