"""Threads change how fast a program runs, and nothing else."""

import gc
import os
import signal
import subprocess
import sys
import textwrap
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.blocks import forced_blocks, most_parts, on_threads
from threadpoolctl import threadpool_info, threadpool_limits

import npseq
from npseq import nn, optim
from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.nn import functional as F
from npseq.ops.operation import Operation


def blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def _blas_is_left_as_the_user_set_it():
    F.gelu(npseq.ones(1).double())  # this loads SciPy, which has a BLAS of its own
    with threadpool_limits(5, "blas"):
        before = blas_threads()
        yield
        assert blas_threads() == before


def output_of(program, **environment):
    """What a fresh process prints. Its `work()` makes large calls, and says if they are right."""
    start = """
    import os, threading, numpy as np, threadpoolctl
    def blas():
        return threadpoolctl.threadpool_info()[0]["num_threads"]
    def work():
        x = npseq.ones(600, 600, requires_grad=True)
        (x @ x / 600).exp().sum().backward()
        return np.allclose(x.grad.numpy(), 2 * np.e)
    """
    inherited = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"}
    command = [sys.executable, "-c", textwrap.dedent(start) + textwrap.dedent(program)]
    done = subprocess.run(
        command, capture_output=True, text=True, env=inherited | environment, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_respects_the_environment_and_the_cpus_allowed():
    program = """
    import importlib, npseq.cores.threads
    def default():
        print(importlib.reload(npseq.cores.threads).get_num_threads())
    default()
    for os.environ["OMP_NUM_THREADS"] in ("1", " 1,4", "9999", "0", "", "many"):
        default()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    default()
    """
    cpus = str(len(os.sched_getaffinity(0)))
    assert output_of(program) == [cpus, "1", "1", cpus, cpus, cpus, cpus, "1"]


def test_the_number_of_threads_is_set_and_checked():
    x = npseq.ones(2000, 600)
    with on_threads(np.int64(5)):
        for bad, error in ((0, InputError), (-1, InputError), (2.5, TypeError), ("2", TypeError)):
            with pytest.raises(error):
                npseq.set_num_threads(bad)
        assert npseq.get_num_threads() == 5 and most_parts(lambda: x @ x[:600]) == 5
    with on_threads(1):
        assert most_parts(lambda: x @ x[:600]) == 1


def test_importing_and_small_calls_change_nothing_and_large_ones_need_no_threads():
    program = """
    threadpoolctl.threadpool_limits(3)
    before = blas(), np.geterr(), dict(os.environ), threading.active_count()
    import npseq
    npseq.set_num_threads(4)
    layer = npseq.nn.LSTM(8, 8)
    layer(npseq.ones(5, 4, 8))[0].sum().backward()
    npseq.nn.utils.clip_grad_norm_(layer.parameters(), 1)
    npseq.optim.Adam(layer.parameters()).step()
    print(before == (blas(), np.geterr(), dict(os.environ), threading.active_count()))
    def refuse(thread):
        raise RuntimeError("can't start new thread")
    threading.Thread.start = refuse
    print(work(), threading.active_count(), blas() == before[0])
    """
    assert output_of(program) == ["True", "True", "1", "True"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_has_its_own_threads_even_if_its_parent_was_in_a_call():
    program = """
    import signal, npseq
    from npseq.autograd.record import apply
    from npseq.ops.operation import Operation
    threadpoolctl.threadpool_limits(3)
    npseq.set_num_threads(2)
    before, inside, go_on = blas(), threading.Event(), threading.Event()
    def fork():
        if not os.fork():
            signal.alarm(60)
            print(work(), threading.active_count(), blas() == before, flush=True)
            os._exit(0)
        os.wait()
    def waits(x):
        inside.set(), go_on.wait()
        return x, print
    work(), fork()
    call = Operation(waits, rows="x", cost=1e6), npseq.ones(10**6)
    other = threading.Thread(target=apply, args=call)
    other.start(), inside.wait(), fork(), go_on.set(), other.join()
    print(work(), blas() == before)
    """
    assert output_of(program) == ["True", "2", "True"] * 2 + ["True", "True"]


class LanguageModel(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.table, self.head = nn.Embedding(500, width), nn.Linear(width, 500)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.block = nn.TransformerEncoderLayer(
            width, 4, width, activation="gelu", batch_first=True
        )

    def forward(self, ids):
        return self.head(self.block(self.lstm(self.table(ids))[0]))


def trained(model, ids, steps):
    optimizer = optim.SGD(model.parameters(), 0.5, momentum=0.9)
    for _ in range(steps):
        optimizer.zero_grad()
        F.cross_entropy(model(ids).transpose(1, 2), ids).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
    return np.concatenate([p.detach().numpy().ravel() for p in model.parameters()])


def seeded(width, batch, seed=0):
    npseq.manual_seed(seed)
    return LanguageModel(width), npseq.randint(500, (batch, 12))


def test_a_seed_and_a_number_of_threads_give_the_same_bits():
    with on_threads(1):
        alone = trained(*seeded(128, 128), 1)
    for threads in (2, 3, 8):
        with on_threads(threads):
            runs = []
            assert most_parts(lambda: runs.append(trained(*seeded(128, 128), 1))) >= threads  # noqa: B023
            np.testing.assert_array_equal(trained(*seeded(128, 128), 1), runs[0])
        np.testing.assert_allclose(runs[0], alone, rtol=1e-5, atol=1e-6)


def test_the_users_own_threads_train_at_once():
    def jobs():  # without dropout, whose draws the threads would take in turns
        return [(model.eval(), ids, 3) for model, ids in (seeded(8, 6, seed) for seed in range(4))]

    with forced_blocks(), ThreadPoolExecutor(4) as users:
        together = list(users.map(lambda job: trained(*job), jobs()))
        np.testing.assert_array_equal(together, [trained(*job) for job in jobs()])


def assert_large_calls_work():
    x = npseq.ones(600, 600, requires_grad=True)
    assert most_parts(lambda: (x @ x / 600).exp().sum().backward()) >= 3
    np.testing.assert_allclose(x.grad.numpy(), 2 * np.e, rtol=1e-5)


@pytest.mark.parametrize("row", [0, 5, 11])
@pytest.mark.parametrize("going_back", [False, True])
def test_an_error_in_one_block_reaches_the_caller(row, going_back):
    def picky(x):
        def check(dy):
            if row in x:
                raise LookupError("this row")
            return (dy,)

        return x if going_back else check(x)[0], check

    x = npseq.arange(12.0).requires_grad_()
    with forced_blocks():
        with pytest.raises(LookupError, match="this row") as caught:
            apply(Operation(picky, rows="x"), x).sum().backward()
        assert caught.traceback[-1].name == "check" and x.grad is None
    with on_threads(3):
        assert_large_calls_work()


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("while_waiting", [False, True])
def test_ctrl_c_ends_a_large_call_and_the_next_one_works(while_waiting):
    """The signal comes while the caller works on its own block, or waits for the others."""
    main, all_in, heard = threading.main_thread(), threading.Barrier(3), threading.Event()

    def interrupt(*_):
        heard.set()
        raise KeyboardInterrupt

    def slow(x):
        all_in.wait(30)
        if threading.current_thread() is main:
            while not while_waiting:
                heard.wait(0.01)
        elif sender.acquire(blocking=False):
            heard.wait(0.05)
            signal.pthread_kill(main.ident, signal.SIGINT)
            heard.wait(30)
        return x, print

    sender, usual = threading.Lock(), signal.signal(signal.SIGINT, interrupt)
    try:
        with forced_blocks(), pytest.raises(KeyboardInterrupt):
            apply(Operation(slow, rows="x"), npseq.ones(12))
    finally:
        signal.signal(signal.SIGINT, usual)
    with on_threads(3):
        assert_large_calls_work()


def test_a_block_warns_of_nothing_on_any_thread():
    with forced_blocks(), np.errstate(all="raise"):
        x = npseq.zeros(300, requires_grad=True)
        x.log().sum().backward()
        assert (x.grad == np.inf).all() and np.geterr()["divide"] == "raise"


@pytest.mark.parametrize("recording", [False, True])
def test_the_threads_keep_no_arrays(recording):
    model, ids = seeded(64, 128)
    with on_threads(3), npseq.set_grad_enabled(recording):
        model(ids)  # any cache is filled
        gc.disable()
        tracemalloc.start()
        try:
            y = model(ids).softmax(-1)
            held, size = tracemalloc.get_traced_memory()[0], y.detach().numpy().nbytes
            del y
            left = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
            gc.enable()
    assert left < size / 20 and (recording or held < 1.05 * size)


def test_the_first_product_of_a_pass_chooses_whose_threads_it_has():
    short, large = npseq.ones(90, 90), npseq.ones(300, 300, requires_grad=True)
    with on_threads(2), threadpool_limits(2, "blas"):
        assert most_parts(lambda: (large @ large, short @ short)) == 2
        assert most_parts(lambda: large @ large) == 2
        for _ in range(20):  # a loop of short products
            short @ short
        assert most_parts(lambda: large @ large) == 1
        large.sum().backward()  # the next pass does not depend on this one
        assert most_parts(lambda: large @ large) == 2
        with npseq.no_grad():
            assert most_parts(lambda: (short @ short, large @ large)) == 1
        assert most_parts(lambda: large @ large) == 2


def test_blas_gets_no_product_if_it_has_more_threads_than_were_asked_for():
    short, large = npseq.ones(90, 90), npseq.ones(300, 300)
    with on_threads(2):
        assert most_parts(lambda: (short @ short, large @ large)) == 2


def test_a_walk_that_fails_leaves_no_product_running():
    x, layer = npseq.ones(600, 300, requires_grad=True), nn.Linear(300, 300)
    with on_threads(2):
        loss = layer(y := x.tanh()).sum()
        y.register_hook(lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            loss.backward()
    assert blas_threads() == {5} and layer.weight.grad is None
