"""The machine: npseq's threads, those of BLAS, and the memory allocator.

NumPy lets go of Python's lock while it computes, so threads can work on different parts of an
array. BLAS has threads of its own. They start at once, where npseq's must be woken, but only
because they spin for a tenth of a second after each product, and npseq's then find no free core.
So a pass through a model uses one kind or the other: see `leave_to_blas`. While npseq's compute,
BLAS is held to one thread, and afterwards it is put back as it was.
"""

import contextlib
import contextvars
import ctypes
import operator
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import repeat
from queue import SimpleQueue
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from npseq.errors import InputError

if TYPE_CHECKING:
    from threadpoolctl import LibController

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
    patience = (
        0  # for so many more short products, stay with npseq's threads; below 0, BLAS has won
    )


_thread = _Thread()


def free_threads() -> int:
    """How many threads a job can have now. One that is itself a part of a job gets no more."""
    return 1 if _thread.is_busy else _threads


def leave_to_blas(is_short: bool) -> bool:
    """Whether the threads of BLAS get this work. They are the only ones that a short product can
    use, so they get the rest of a pass that begins with one, or that comes to a loop of them."""
    if _thread.is_busy or _threads == 1:
        return False
    if _thread.patience >= 0:
        _thread.patience = _thread.patience - 1 if is_short else 16
    return _thread.patience < 0


def begin_pass() -> None:
    """Choose anew, after backward, around `no_grad` and at a seed. The choice changes the rounding
    of products, so a training step must not depend on what ran before it."""
    _thread.patience = 0
    _keep_freed_memory()


def spans(length: int, count: int) -> list[slice]:
    """range(length), in `count` nearly equal parts."""
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """[function(item) for item in items],  on all threads."""
    if _thread.is_busy:
        return [function(item) for item in items]
    return Job(function, items, len(items) - 1).finish()


def alone(function: Callable[..., Result], *args: object) -> Result:
    """function(*args) on this thread alone: neither npseq's threads nor those of BLAS join in."""
    if _thread.is_busy:
        return function(*args)
    try:
        _thread.is_busy = True
        _pool.hold_blas(args)
        return function(*args)
    finally:
        _thread.is_busy = False
        _pool.release_blas(args)


class Job(Generic[Result]):
    """function(item) for each item. Helpers begin as soon as they are free, each taking the next
    item that is left, while the caller may do something else. It must then `finish` or `stop`."""

    def __init__(
        self, function: Callable[[Item], Result], items: Sequence[Item], helpers: int
    ) -> None:
        self.left = deque(enumerate([partial(function, item) for item in items]))
        self.results: dict[int, Result] = {}
        self.errors: list[BaseException] = []
        self.at_work: list[threading.Lock] = []  # each is held by a helper until it has done
        try:
            _pool.hold_blas(self)
            for _ in range(_pool.hire(min(helpers, _threads - 1))):
                _pool.jobs.put(self)
        except BaseException:
            self.stop()
            raise

    def work(self, is_caller: bool) -> None:
        """The two ends of the items stay with their threads, and so in those cores' caches."""
        while self.left:
            try:
                i, call = self.left.popleft() if is_caller else self.left.pop()
            except IndexError:  # another thread took the last one
                return
            try:
                self.results[i] = call()
            except BaseException as error:
                self.errors.append(error)
                self.left.clear()

    def finish(self) -> list[Result]:
        """Do what is left, and give the results in the order of the items."""
        try:
            _thread.is_busy = True
            self.work(True)
        finally:
            _thread.is_busy = False
            self.stop()
        if self.errors:
            raise self.errors.pop(0)
        return [self.results.pop(i) for i in range(len(self.results))]

    def stop(self) -> None:
        """After an error or Ctrl-C too, no helper goes on to another item, and BLAS is put back."""
        self.left.clear()
        try:
            for lock in self.at_work:
                lock.acquire()
                lock.release()
        finally:
            _pool.release_blas(self)


class _Pool:
    """The helper threads, which start at the first large call, and the hold on BLAS."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[Job] = SimpleQueue()
        self.lock, self.helpers = threading.Lock(), 0
        self.holders: set[int] = set()  # the ids of the jobs and calls that are under way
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
        _thread.is_busy, is_new = True, True
        np.seterr(all="ignore")
        while True:
            job, at_work = self.jobs.get(), threading.Lock()
            with at_work:
                job.at_work.append(at_work)
                if is_new and job.left:  # some builds of BLAS keep their number for each thread
                    is_new = False
                    _set_blas(repeat(1))
                job.work(False)
            del job

    def hold_blas(self, holder: object) -> None:
        with self.lock:
            if not self.holders:
                self.blas_threads = [library.get_num_threads() for library in _blas()]
                _set_blas(repeat(1))
            self.holders.add(id(holder))

    def release_blas(self, holder: object) -> None:
        with self.lock:
            self.holders.discard(id(holder))
            if not self.holders:
                _set_blas(self.blas_threads)
                self.blas_threads = []


def _after_fork() -> None:
    """A child process has none of its parent's threads, and so none that will release BLAS."""
    global _pool
    parent, _pool = _pool, _Pool()
    if parent.holders:
        _set_blas(parent.blas_threads)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@cache
def _blas() -> "list[LibController]":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas(threads: Iterable[int]) -> None:
    for library, count in zip(_blas(), threads):
        library.set_num_threads(count)


@cache
def _keep_freed_memory() -> None:
    """Have the memory of one training step serve the next.

    glibc gives freed memory back to the system at once, and every page then faults in again: a
    fifth of a Transformer's step. With these settings it keeps up to 1 GB, and each thread keeps
    its own heap. An array of over 32 MB still goes back when it is freed.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # from malloc.h
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 32 << 20)
        mallopt(top_pad, 64 << 20)
