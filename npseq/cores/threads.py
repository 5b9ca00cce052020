"""npseq's threads, and when to use those of BLAS in their place.

NumPy lets go of Python's lock while it computes, so threads can work on different parts of an
array. BLAS has threads of its own. They start at once, where npseq's must be woken, but only
because they spin for a tenth of a second after each product, and npseq's then find no free core.
So a pass through a model uses one kind or the other.
"""

import contextlib
import contextvars
import operator
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import repeat
from queue import SimpleQueue
from typing import Generic, TypeVar

import numpy as np

from npseq.cores import blas
from npseq.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
PATIENCE = 16  # short products in a row, after which a pass goes over to BLAS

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
    _threads, this_thread.patience = operator.index(threads), 0


class _Thread(threading.local):
    is_busy = False  # with one part of a shared job
    patience = 0  # how many more short products stay with npseq's threads; below 0, BLAS has won


this_thread = _Thread()


def free_threads() -> int:
    """How many threads a job can have now. One that is itself a part of a job gets no more."""
    return 1 if this_thread.is_busy else _threads


def leave_to_blas(is_short: bool) -> bool:
    """Whether the threads of BLAS get this work. They are the only ones that a short product can
    use, so they get the rest of a pass that begins with one, or that comes to a loop of them."""
    if this_thread.is_busy:
        return False
    if this_thread.patience >= 0:
        is_last_straw = is_short and this_thread.patience == 0
        if is_last_straw and any(count != _threads for count in blas.users_threads()):
            return False  # it would not keep to `set_num_threads`
        this_thread.patience = this_thread.patience - 1 if is_short else PATIENCE
    if this_thread.patience < 0:
        _pool.crowded_until = time.monotonic() + 0.1
    return this_thread.patience < 0


def spans(length: int, count: int) -> list[slice]:
    """range(length), in `count` nearly equal parts."""
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """[function(item) for item in items],  on all threads."""
    if this_thread.is_busy:
        return [function(item) for item in items]
    return Job(function, items, len(items) - 1).finish()


def alone(function: Callable[..., Result], *args: object) -> Result:
    """function(*args) on this thread alone: neither npseq's threads nor those of BLAS join in."""
    if this_thread.is_busy:
        return function(*args)
    try:
        this_thread.is_busy = True
        blas.hold(threading.current_thread())
        return function(*args)
    finally:
        this_thread.is_busy = False
        blas.release(threading.current_thread())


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
            blas.hold(self)
            threads = _threads // 2 if time.monotonic() < _pool.crowded_until else _threads
            for _ in range(_pool.hire(min(helpers, threads - 1))):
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
            this_thread.is_busy = True
            self.work(True)
        finally:
            this_thread.is_busy = False
            self.stop()
        if self.errors:
            raise self.errors.pop(0)
        return [self.results.pop(i) for i in range(len(self.results))]

    def stop(self) -> None:
        """After an error or Ctrl-C too, no helper goes on to another item, and BLAS is put back."""
        self.left.clear()
        try:
            for lock in self.at_work:
                with lock:
                    pass
        finally:
            blas.release(self)


class _Pool:
    """The helper threads, which start at the first large call."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[Job] = SimpleQueue()
        self.lock, self.helpers = threading.Lock(), 0
        self.crowded_until = 0.0  # by the threads of BLAS, which then take half of each core

    def hire(self, wanted: int) -> int:
        """Start what helpers are lacking, and say how many there are, up to `wanted`."""
        if self.helpers < wanted:
            with self.lock, contextlib.suppress(RuntimeError):  # a platform without threads
                while self.helpers < wanted:
                    threading.Thread(target=self.serve, name="npseq", daemon=True).start()
                    self.helpers += 1
        return min(wanted, self.helpers)

    def serve(self) -> None:
        this_thread.is_busy, is_new = True, True
        np.seterr(all="ignore")
        while True:
            job, at_work = self.jobs.get(), threading.Lock()
            with at_work:
                job.at_work.append(at_work)
                if is_new and job.left:  # some builds of BLAS keep their number for each thread
                    is_new = False
                    blas.set_threads(repeat(1))
                job.work(False)
            del job


_pool = _Pool()
if hasattr(os, "register_at_fork"):  # a child process has none of its parent's threads
    os.register_at_fork(after_in_child=partial(_Pool.__init__, _pool))
