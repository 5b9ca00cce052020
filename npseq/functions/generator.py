"""Seeds, and generators of random numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import numpy as np

from npseq import cores, devices
from npseq.autograd.graph import wrap
from npseq.errors import InputError
from npseq.functions.arguments import array_of
from npseq.ops import random

if TYPE_CHECKING:
    from npseq.tensors import Tensor


class Generator:
    """Random numbers of their own, for the functions that take `generator=`."""

    def __init__(self, device: devices.Device = "cpu") -> None:
        devices.require_cpu(device)
        self._stream = random.Stream(67280421310721)  # where PyTorch's new generators start

    @property
    def device(self) -> devices.device:
        return devices.CPU

    def manual_seed(self, seed: int) -> Self:
        """Start again from this seed. As in PyTorch, only its low 32 bits count."""
        self._stream.seed(int(seed))
        return self

    def seed(self) -> int:
        """Start again from a seed that cannot be foreseen, and return it."""
        return self.manual_seed(random.fresh_seed()).initial_seed()

    def initial_seed(self) -> int:
        return self._stream.initial_seed

    def get_state(self) -> Tensor:
        """The state, as a tensor of bytes for `set_state`, here or in PyTorch."""
        return wrap(self._stream.get_state().copy())

    def set_state(self, new_state: Tensor) -> Self:
        state = array_of("set_rng_state", new_state)
        try:
            self._stream.set_state(state.astype(np.uint8, casting="no"))
        except (TypeError, ValueError):
            raise InputError(
                f"set_rng_state: these {state.size} values of {state.dtype} are not a generator's "
                f"state. Pass the {random.STATE.itemsize} bytes that get_rng_state gave"
            ) from None
        return self


def stream_of(generator: Generator | None) -> random.Stream:
    """What a `generator=` argument draws from."""
    if generator is None:
        return random.default()
    if not isinstance(generator, Generator):
        raise TypeError(
            f"generator must be an npseq.Generator, got {type(generator).__name__}. "
            "Make one with npseq.Generator().manual_seed(seed)"
        )
    return generator._stream


def _default() -> Generator:
    generator = Generator.__new__(Generator)
    generator._stream = random.default()
    return generator


def manual_seed(seed: int) -> Generator:
    """Make every later draw repeat: initial weights, dropout, shuffling and sampling.

    The numbers are those that PyTorch gives on a CPU. Returns the default generator.
    """
    cores.begin_pass()
    return _default().manual_seed(seed)


def seed() -> int:
    """Seed the default generator unforeseeably, and return the seed."""
    return _default().seed()


def initial_seed() -> int:
    """The default generator's latest seed."""
    return _default().initial_seed()


def get_rng_state() -> Tensor:
    """The default generator's state, as a tensor of bytes for `set_rng_state`."""
    return _default().get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Make the default generator go on from where `get_rng_state` saw it."""
    _default().set_state(new_state)
