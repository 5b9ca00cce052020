"""One library in a process of its own, which forks afresh for each measurement.

A fork starts from the imported library and nothing else, so its peak memory is the case's own.
Between its turns it is paused: idle BLAS threads spin for a while, and would slow the other side.
"""

import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

TURN_SECONDS = 0.025  # or one step, if that is longer
TRIES = 3  # at a turn in which no thread has to wait for a core

Job = tuple[str, str, str]  # the case's name, its size and its mode
Clock = Callable[[], float]


class Worker:
    """The timer's handle on one library. The first `ask()` gives its version and its cases."""

    def __init__(self, library: str, clock: Clock) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.library, self.doing, self.fork = library, "importing", 0
        self.server = context.Process(target=_serve, args=(library, clock, theirs), daemon=True)
        self.server.start()
        theirs.close()

    def ask(self, message: object = None) -> Any:
        try:
            if message:
                self.pipe.send(message)
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self.fork = 0
            sys.exit(f"{self.library} failed while {self.doing}")

    def begin(self, job: Job) -> None:
        self.doing = "running " + ", ".join(job)
        self.fork = self.ask(job)
        os.kill(self.fork, signal.SIGSTOP)

    def take_turn(self) -> tuple[float, bool]:
        """Seconds per step, and whether they were disturbed by waiting for a core."""
        os.kill(self.fork, signal.SIGCONT)
        turn = self.ask("turn")
        os.kill(self.fork, signal.SIGSTOP)
        return turn

    def end(self) -> float:
        """Peak megabytes."""
        os.kill(self.fork, signal.SIGCONT)
        self.fork = 0
        return self.ask("end")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.fork:
            os.kill(self.fork, signal.SIGKILL)
        self.server.terminate()


def _serve(library: str, clock: Clock, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the timer ends its workers
    if library == "torch":
        import peer

        peer.stand_in_for_npseq()
    import cases

    import npseq

    # PyTorch imports much of itself when it makes its first optimizer: that is not a case's cost.
    npseq.optim.Adam([npseq.zeros(1, requires_grad=True)]).zero_grad()
    pipe.send((npseq.__version__, cases.contents()))
    while job := pipe.recv():
        if os.fork() == 0:
            try:
                _run(cases.prepare, job, clock, pipe)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        if os.wait()[1]:
            return


def _run(prepare: Callable[..., Any], job: Job, clock: Clock, pipe: Connection) -> None:
    at_start = _megabytes("RssAnon")
    step = prepare(*job)
    step()  # the first step makes caches and the optimizer's state
    pipe.send(os.getpid())
    while pipe.recv() == "turn":
        pipe.send(_turn(step, clock))
    pipe.send(max(0, _megabytes("VmHWM") - _megabytes("RssFile") - at_start))


def _turn(step: Callable[[], object], clock: Clock) -> tuple[float, bool]:
    """Threads that must share a core spin on one another, which can cost a hundredfold."""
    for _ in range(TRIES):
        waited = _seconds_waited()
        steps, start, deadline = 0, clock(), time.perf_counter() + TURN_SECONDS
        while steps == 0 or time.perf_counter() < deadline:
            step()
            steps += 1
        seconds = clock() - start
        if clock is time.process_time or _seconds_waited() - waited < 0.1 * seconds:
            return seconds / steps, False
    return seconds / steps, True


def _seconds_waited() -> float:
    """How long this process's threads have been ready to run without a core."""
    threads = Path("/proc/self/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[1]) for thread in threads) / 1e9


def _megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6
