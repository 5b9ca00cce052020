"""Drawn programs of operations, views, reuse and in-place writes.

A program is plain data, and what it does depends only on shapes, so PyTorch can run it too.
"""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

import npseq
from npseq import testing


def part(x, k):
    return (slice(None),) * (k % x.ndim)


# Each takes the library, a tensor x, a tensor y that broadcasts to x's shape, and a number k.
NEW = {
    "add": lambda lib, x, y, k: x + y,
    "scale": lambda lib, x, y, k: 0.5 - x * 0.7,
    "mul": lambda lib, x, y, k: x * y,
    "mul of copies": lambda lib, x, y, k: x.clone() * y.clone(),
    "div": lambda lib, x, y, k: y.clone() / (2 + x.clone().cos()),
    "tanh": lambda lib, x, y, k: x.tanh(),
    "sum": lambda lib, x, y, k: x.sum(k % x.ndim) if x.ndim else x.sum(),
    "softmax": lambda lib, x, y, k: x.softmax(-1).clone(),
    "stack": lambda lib, x, y, k: lib.stack([x, y.expand_as(x)]).mean(0),
    "cat": lambda lib, x, y, k: lib.cat([x.flatten(), y.flatten()])[-6:].clone(),
    "product": lambda lib, x, y, k: (x.flatten().clone() @ y.expand_as(x).flatten().clone()) / 4,
    "take": lambda lib, x, y, k: x.flatten()[[k % x.numel(), 0, k % x.numel()]],
    "buffer": lambda lib, x, y, k: lib.zeros(2, *x.shape[-2:], dtype=x.dtype),
    "viewed buffer": lambda lib, x, y, k: lib.ones(x.numel(), dtype=x.dtype).view(x.shape),
}
VIEWS = {
    "transpose": lambda lib, x, y, k: x.transpose(0, -1),
    "select": lambda lib, x, y, k: x[(*part(x, k), -(k % 2))] if x.ndim else x[...],
    "slice": lambda lib, x, y, k: x[(*part(x, k), slice(-2, None, 1 + k % 2))] if x.ndim else x,
    "step": lambda lib, x, y, k: x[..., ::2] if x.ndim else x.view(1),
    "unsqueeze": lambda lib, x, y, k: x.unsqueeze(k % (x.ndim + 1)),
    "expand": lambda lib, x, y, k: x.expand(2, *x.shape),
}
WRITES = {
    "add_": lambda lib, x, y, k: x.add_(y, alpha=0.5),
    "mul_": lambda lib, x, y, k: x.mul_(y),
    "scale_": lambda lib, x, y, k: x.mul_(-0.8),
    "copy_": lambda lib, x, y, k: x.copy_(y),
    "tanh_": lambda lib, x, y, k: x.tanh_(),
    "zero_": lambda lib, x, y, k: x.zero_(),
    "masked_fill_": lambda lib, x, y, k: x.masked_fill_(mask(lib, x, k), 0.3),
    "set a row": lambda lib, x, y, k: x.__setitem__(-1 if x.ndim else ..., y.mean()),
    "set by mask": lambda lib, x, y, k: x.__setitem__(mask(lib, x, k), y.sum()),
    "set by index": lambda lib, x, y, k: x.__setitem__([0] if x.ndim else ..., y.mean()),
}


def mask(lib, x, k):
    return (lib.arange(x.numel()).view(x.shape) + k) % 2 == 0


class Value(NamedTuple):
    tensor: object
    memory: int  # the number of the value that owns it
    is_writable: bool


def fits(y, x):
    return y.ndim <= x.ndim and all(m in (1, n) for m, n in zip(y.shape[::-1], x.shape[::-1]))


def run(lib, program, *leaves, overlaps=None):
    """Every value that the program makes, as it stands at the end."""
    values = [Value(x, i, False) for i, x in enumerate(leaves)]
    values += [Value(x.clone(), len(leaves) + i, True) for i, x in enumerate(leaves)]
    for name, i, j, k in program:
        allowed = [v for v in values if v.is_writable or name not in WRITES]
        x = allowed[-1 - i % len(allowed)]
        partners = [v for v in values if fits(v.tensor, x.tensor)]
        y, memory, _ = partners[-1 - j % len(partners)]
        if name in WRITES and memory == x.memory and overlaps is not None:
            overlaps.append(name)
            y = y.clone()  # PyTorch leaves a write from overlapping memory undefined
        result = (NEW | VIEWS | WRITES)[name](lib, x.tensor, y, k)
        if name in NEW:
            values.append(Value(result, len(values), True))
        elif name in VIEWS and result.ndim < 5:
            values.append(Value(result, x.memory, x.is_writable and name != "expand"))
    return [value.tensor for value in values[len(leaves) :]]


def gradients(lib, program, leaves, overlaps=None):
    """The program's values and its leaves' gradients, or None if backward refuses."""
    xs = [lib.tensor(x.detach().numpy().copy(), requires_grad=True) for x in leaves]
    ys, rng = run(lib, program, *xs, overlaps=overlaps), np.random.default_rng(0)
    assume(all(y.abs().max() < 30 for y in ys))
    loss = sum((y * lib.tensor(rng.normal(size=tuple(y.shape)))).sum() for y in ys)
    try:
        loss.backward()
    except RuntimeError as error:
        assert "modified by an inplace operation" in str(error)
        return None
    return [t.detach().numpy() for t in ys + [x.grad for x in xs]]


names = st.one_of([st.sampled_from(list(kind)) for kind in (NEW, VIEWS, WRITES)])
programs = st.lists(st.tuples(names, *[st.integers(0, 5)] * 3), min_size=3, max_size=14)
leaves = st.lists(testing.tensors(testing.shapes(0, 3, 1, 3), -1, 1), min_size=1, max_size=2)


@given(programs, leaves)
def test_against_central_differences(program, leaves):
    assume(gradients(npseq, program, leaves) is not None)
    testing.check_gradients(lambda *xs: run(npseq, program, *xs), *leaves)


# PyTorch takes a view of a buffer for a leaf, after these writes to it.
TAKEN_FOR_A_LEAF = [
    ("slice", 0, 0, 0), ("add", 1, 0, 0), ("viewed buffer", 1, 0, 0), ("set a row", 0, 1, 0),
    ("add", 1, 0, 0), ("add_", 0, 0, 0), ("add_", 0, 0, 0), ("tanh_", 1, 1, 0),
]  # fmt: skip


def test_against_pytorch():
    torch = pytest.importorskip("torch")

    @given(programs, leaves)
    @example(
        TAKEN_FOR_A_LEAF, [npseq.tensor(x).double().requires_grad_() for x in (0.5, [0.1] * 3)]
    )
    def compare(program, leaves):
        overlaps = []
        try:
            expected = gradients(torch, program, leaves, overlaps)
        except RuntimeError as error:  # no program writes to a leaf, so PyTorch is mistaken
            assert "a leaf Variable that requires grad" in str(error)
            if gradients(npseq, program, leaves) is not None:
                testing.check_gradients(lambda *xs: run(npseq, program, *xs), *leaves)
            return
        got = gradients(npseq, program, leaves)
        assume(expected is not None and (got is not None or not overlaps))
        assert got is not None, "backward refuses a program that PyTorch runs"
        for a, b in zip(got, expected, strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-10, strict=True)

    compare()
