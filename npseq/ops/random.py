"""The one source of randomness."""

from __future__ import annotations

from functools import cache

import numpy as np

from npseq.ops.operation import Array


@cache
def generator() -> np.random.Generator:
    """The generator behind every initialiser, dropout mask, shuffle and sample."""
    return np.random.Generator(np.random.SFC64())


def seed(value: int) -> None:
    generator().bit_generator.state = np.random.SFC64(value % 2**64).state


def get_state() -> Array:
    """The generator's state, as bytes."""
    state = generator().bit_generator.state
    words = [*state["state"]["state"].tolist(), state["has_uint32"], state["uinteger"]]
    return np.array(words, "<u8").view(np.uint8)


def set_state(raw: Array) -> None:
    *words, has_uint32, uinteger = np.ascontiguousarray(raw).view("<u8").tolist()
    generator().bit_generator.state = {
        "bit_generator": "SFC64",
        "state": {"state": np.array(words, np.uint64)},
        "has_uint32": has_uint32,
        "uinteger": uinteger,
    }
