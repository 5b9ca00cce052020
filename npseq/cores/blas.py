"""Holding BLAS to one thread while npseq's own compute, and putting it back as the user had it."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable
from functools import cache
from itertools import repeat
from typing import TYPE_CHECKING
from weakref import WeakSet

if TYPE_CHECKING:
    from threadpoolctl import LibController

_lock = threading.Lock()
_holders: WeakSet[object] = WeakSet()  # a job that Ctrl-C left unstopped drops out by itself
_found: list[int] = []  # the numbers of threads, as the first holder found them


@cache
def _libraries() -> list[LibController]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def users_threads() -> list[int]:
    """The number of threads of each BLAS that is loaded, when it is not held."""
    return _found[:] or [library.get_num_threads() for library in _libraries()]


def set_threads(threads: Iterable[int]) -> None:
    for library, count in zip(_libraries(), threads):
        library.set_num_threads(count)


def hold(holder: object) -> None:
    with _lock:
        _found[:] = users_threads()
        if not _holders:
            set_threads(repeat(1))
        _holders.add(holder)


def release(holder: object) -> None:
    with _lock:
        _holders.discard(holder)
        if not _holders and _found:
            set_threads(_found)
            _found.clear()


def _after_fork() -> None:
    """A child process has none of its parent's other threads, which will never release."""
    global _lock
    _lock = threading.Lock()
    _holders.clear()
    release(threading.current_thread())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
