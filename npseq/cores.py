"""The machine: npseq's threads, those of BLAS, and the memory allocator.

NumPy lets go of Python's lock while it computes, so threads can work on different parts of an
array. BLAS has threads of its own, but after each product they spin for a while, and npseq's then
find no free core. So BLAS is held to one thread while npseq computes, and is put back afterwards.
"""

import contextlib
import contextvars
import ctypes
import operator
import os
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from queue import SimpleQueue
from typing import TypeVar

import numpy as np

from npseq.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Arithmetic follows IEEE without warnings. NumPy keeps its error state in a context variable, and
# running in a ready context is several times cheaper than entering `np.errstate` at each call.
quiet = contextvars.Context()
quiet.run(np.seterr, all="ignore")


def _default_threads() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cpus, int(asked) or cpus) if asked.isdecimal() else cpus


_threads = _default_threads()


def get_num_threads() -> int:
    """The number of threads that a large call runs on."""
    return _threads


def set_num_threads(threads: int, /) -> None:
    """Run large calls on this many threads. A seed and a thread count give the same bits."""
    global _threads
    if operator.index(threads) < 1:
        raise InputError(f"set_num_threads: expected 1 or more, got {threads}")
    _threads = operator.index(threads)


class _Thread(threading.local):
    is_busy = False  # with one part of a shared job


_thread = _Thread()


def free_threads() -> int:
    """How many threads a job can have now. One that is itself a part of a job gets no more."""
    return 1 if _thread.is_busy else _threads


def spans(length: int, count: int) -> list[slice]:
    """range(length), in `count` nearly equal parts."""
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """[function(item) for item in items],  with each thread taking the next item that is left."""
    if _thread.is_busy:
        return [function(item) for item in items]
    left, results, errors = list(enumerate(items))[::-1], {}, []
    finished: SimpleQueue[None] = SimpleQueue()

    def work() -> None:
        while left:
            try:
                i, item = left.pop()
            except IndexError:  # another thread took the last one
                return
            try:
                results[i] = function(item)
            except BaseException as error:
                errors.append(error)
                left.clear()

    def share() -> None:
        helpers = _pool.hire(min(_threads, len(items)) - 1)
        for _ in range(helpers):
            _pool.jobs.put((work, finished))
        try:
            work()
        finally:  # after Ctrl-C too, no helper goes on to another item
            left.clear()
            for _ in range(helpers):
                finished.get()

    alone(share)
    if errors:
        raise errors.pop(0)
    return [results[i] for i in range(len(items))]


def alone(function: Callable[..., Result], *args: object) -> Result:
    """function(*args) on this thread alone: neither npseq's threads nor those of BLAS join in."""
    if _thread.is_busy:
        return function(*args)
    try:
        _thread.is_busy = True
        _pool.hold_blas()
        return function(*args)
    finally:
        _thread.is_busy = False
        _pool.release_blas()


class _Pool:
    """The helper threads, which start at the first large call, and the hold on BLAS."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[[], None], SimpleQueue[None]]] = SimpleQueue()
        self.lock, self.helpers = threading.Lock(), 0
        self.holders: set[int] = set()  # the user's threads that are inside `alone`
        self.blas_threads: list[int] = []  # as the first of them found it

    def hire(self, wanted: int) -> int:
        """Start what helpers are lacking, and say how many there are, up to `wanted`."""
        if self.helpers < wanted:
            with self.lock, contextlib.suppress(RuntimeError):  # a platform without threads
                while self.helpers < wanted:
                    threading.Thread(target=self.serve, name="npseq", daemon=True).start()
                    self.helpers += 1
        return min(wanted, self.helpers)

    def serve(self) -> None:
        _thread.is_busy = True
        np.seterr(all="ignore")
        while True:
            work, finished = self.jobs.get()
            for _, set_threads in _blas():  # some builds keep the number for each thread
                set_threads(1)
            work()
            del work  # and with it the job's arrays
            finished.put(None)

    def hold_blas(self) -> None:
        with self.lock:
            if not self.holders:
                self.blas_threads = [get_threads() for get_threads, _ in _blas()]
            self.holders.add(threading.get_ident())
            for _, set_threads in _blas():
                set_threads(1)

    def release_blas(self) -> None:
        with self.lock:
            self.holders.discard(threading.get_ident())
            if not self.holders:
                for (_, set_threads), count in zip(_blas(), self.blas_threads):
                    set_threads(count)


def _after_fork() -> None:
    """A child process has none of its parent's threads, and so none that will release BLAS."""
    global _pool
    parent, _pool = _pool, _Pool()
    if parent.holders:
        _pool.blas_threads = parent.blas_threads
        _pool.release_blas()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@cache
def _blas() -> list[tuple[Callable[[], int], Callable[[int], None]]]:
    """For each BLAS that is loaded, the functions that get and set its number of threads."""
    from threadpoolctl import ThreadpoolController

    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return [(library.get_num_threads, library.set_num_threads) for library in libraries]


@cache
def keep_freed_memory() -> None:
    """Have the memory of one training step serve the next. The first large call asks for this.

    glibc gives freed memory back to the system at once, and every page then faults in again: a
    fifth of a Transformer's step. With these settings it keeps up to 1 GB, in one heap for all
    threads. An array of over 32 MB still goes back when it is freed.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8  # from malloc.h
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 32 << 20)
        mallopt(arena_max, 1)
