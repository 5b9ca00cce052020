"""The one source of randomness. A seed gives the numbers that it gives PyTorch on a CPU.

Both libraries have the Mersenne Twister, which yields 32-bit words. Each method of `Stream` turns
words into values by the same recipe as PyTorch, and takes as many words to do it.
"""

from __future__ import annotations

import math
import os
from functools import cache

import numpy as np

from npseq.ops.operation import Array

# PyTorch's layout, so that a saved state carries over in either direction.
STATE = np.dtype(
    {
        "names": ["seed", "left", "seeded", "next", "key", "spare", "has_spare"],
        "formats": ["<u8", "<i4", "<i4", "<u8", ("<u8", 624), "<f8", "<i4"],
        "offsets": [0, 8, 12, 16, 24, 5024, 5040],
        "itemsize": 5056,
    }
)
_FIRST_RELEASE_BYTES = 48  # its states were those of another kind of generator
_BLOCK = 2**15  # draws at a time, so that the temporaries stay in the cache
_LOW_24, _LOW_53 = np.array(2**24 - 1, np.uint64), np.array(2**53 - 1, np.uint64)


class Stream:
    """Random numbers, as flat arrays."""

    def __init__(self, seed: int) -> None:
        self._twister = np.random.MT19937(0)
        self.seed(seed)

    def seed(self, value: int) -> None:
        self.initial_seed = value % 2**64
        np.random.RandomState(self._twister).seed(value % 2**32)  # the twister's classic seeding
        self._spare: float | None = None  # normals come in pairs: this is one left over
        self._state: Array | None = None  # kept until the next draw, as it is slow to read

    def words(self, n: int) -> Array:
        """n random numbers of 32 bits, as uint64."""
        self._state = None
        return self._twister.random_raw(n)

    def long_words(self, n: int) -> Array:
        """n random numbers of 64 bits: two words each, the first one high."""
        return self.words(2 * n).astype(">u4").view(">u8")

    def new_seed(self) -> int:
        """63 random bits, to start another stream with."""
        high, low = self.words(2).tolist()
        return (high << 32 | low) % 2**63

    def integers(self, n: int, count: int) -> Array:
        """n draws from 0 to count − 1, as uint64. A word is too short to be fair to very many."""
        words = self.words(n) if count < 2**28 else self.long_words(n)
        return words % np.uint64(count) if count < 2**64 else words.astype(np.uint64)

    def uniform(self, n: int, double: bool) -> Array:
        """n draws from [0, 1): as many random bits as float32 or float64 has digits."""
        if n > _BLOCK:
            u = np.empty(n, np.float64 if double else np.float32)
            for start in range(0, n, _BLOCK):
                u[start : start + _BLOCK] = self.uniform(min(_BLOCK, n - start), double)
            return u
        if double:
            return (self.long_words(n) & _LOW_53) * 2.0**-53
        return (self.words(n) & _LOW_24).astype(np.int32).astype(np.float32) * 2.0**-24

    def normal_by_pairs(self, n: int) -> Array:
        """n standard normals in float64. Each pair of uniforms gives an angle, then a radius."""
        self._state = None
        first = [] if self._spare is None else [self._spare]
        u = self.uniform((n - len(first) + 1) // 2 * 2, double=True)
        z = np.empty(len(first) + len(u))
        z[: len(first)] = first
        z[len(first) :: 2], z[len(first) + 1 :: 2] = _box_muller(u[1::2], u[::2])
        self._spare = float(z[n]) if len(z) > n else None
        return z[:n]

    def normal_by_sixteens(self, n: int, double: bool) -> Array:
        """n ≥ 16 standard normals. Of each 16 uniforms, 8 give radii and the next 8 angles."""
        z = self.uniform(n, double)
        sixteens = z[: n - n % 16].reshape(-1, 2, 8)
        for start in range(0, len(sixteens), _BLOCK // 16):
            u = sixteens[start : start + _BLOCK // 16]
            u[:, 0], u[:, 1] = _box_muller(u[:, 0], u[:, 1])
        if n % 16:
            z[-16:] = self.normal_by_sixteens(16, double)
        return z

    def permutation(self, n: int) -> list[int] | Array:
        """Fisher and Yates's shuffle: place i swaps with a random place from i on."""
        # PyTorch's numbers for up to 2³² / 20 places. Beyond that a word is too short to be fair.
        words = (self.words if n < 2**32 // 20 else self.long_words)(max(n - 1, 0))
        if n > 400:
            ahead = words % np.arange(n, 1, -1).view(np.uint64)
            return _swapped(np.arange(n) + np.append(ahead.view(np.int64), 0))
        order = list(range(n))
        for place, word in enumerate(words.tolist()):
            other = place + word % (n - place)
            order[place], order[other] = order[other], order[place]
        return order

    def get_state(self) -> Array:
        """The state, as read-only bytes."""
        if self._state is None:
            twister, state = self._twister.state["state"], np.zeros(1, STATE)
            used, spare = twister["pos"], self._spare
            state["key"], state["next"], state["left"] = twister["key"], used % 624, 625 - used
            state["seed"], state["seeded"] = self.initial_seed, 1
            state["spare"], state["has_spare"] = spare or 0, spare is not None
            self._state = np.frombuffer(state.tobytes(), np.uint8)
        return self._state

    def set_state(self, raw: Array) -> None:
        """Go on from a state. ValueError if these bytes are not one."""
        if raw is self._state:
            return
        content = raw.tobytes()
        if len(content) == _FIRST_RELEASE_BYTES:
            return self.seed(sum(np.frombuffer(content, "<u8").tolist()))
        (state,) = np.frombuffer(content, STATE)
        seed, left, seeded, _, key, spare, has_spare = state.item()
        if not (seeded and 1 <= left <= 624 and key.any()):
            raise ValueError("not a state")
        twister = {"key": (key & 0xFFFFFFFF).tolist(), "pos": 625 - left}
        self._twister.state = {"bit_generator": "MT19937", "state": twister}  # type: ignore[typeddict-item]
        self.initial_seed, self._spare = seed, spare if has_spare else None
        self._state = np.frombuffer(content, np.uint8)


def _box_muller(u: Array, v: Array) -> tuple[Array, Array]:
    """Two independent normals from two uniforms, as a point with a random radius and angle."""
    radius, angle = np.sqrt(-2 * np.log(1 - u)), 2 * math.pi * v
    return radius * np.cos(angle), radius * np.sin(angle)


def _swapped(j: Array) -> Array:
    """0, 1, 2, ... after step i has swapped the places i and j[i] ≥ i, without a loop over i.

    Step i takes from place j[i] what the latest earlier step put there, or else j[i] itself.
    What a step k puts there is what place k held, which is traced back in the same way.
    """
    n = len(j)
    place, step = np.divmod(np.sort(j * n + np.arange(n)), n)  # by place, and then by time
    again = place[1:] == place[:-1]
    is_last = np.append(~again, True)
    held = np.arange(n)
    held[place[is_last]] = step[is_last]
    while not np.array_equal(further := held[held], held):
        held = further
    order = j.copy()
    order[step[1:][again]] = held[step[:-1][again]]
    return order


def memory_order(x: Array) -> list[int]:
    """The axes from outermost to innermost in memory: the order in which PyTorch fills x."""
    real = [axis for axis in range(x.ndim) if x.strides[axis] and x.shape[axis] > 1]
    by_stride = iter(sorted(real, key=lambda axis: -x.strides[axis]))
    return [next(by_stride) if axis in real else axis for axis in range(x.ndim)]


def laid_out_as(x: Array, draws: Array) -> Array:
    """Flat draws in the shape of x, and in its order in memory."""
    if x.flags.c_contiguous:
        return draws.reshape(x.shape)
    order = memory_order(x)
    return draws.reshape(x.transpose(order).shape).transpose(np.argsort(order))


def fresh_seed() -> int:
    return int.from_bytes(os.urandom(8))


@cache
def default() -> Stream:
    """The stream behind every initialiser, dropout mask, shuffle and sample."""
    return Stream(fresh_seed())


def seed(value: int) -> None:
    default().seed(value)


def get_state() -> Array:
    return default().get_state()


def set_state(raw: Array) -> None:
    default().set_state(raw)
