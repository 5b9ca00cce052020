"""How a training step uses the cores, and how near it is to the time of its products alone.

"On one core" is the share of a step that npseq does not hand to its threads. From that, and from
the number of parts that each shared job has, Amdahl's law gives an estimate for eight cores. It
leaves out the waking of threads and their waiting for Python's lock, so it is an upper bound.
"""

import statistics
import time
from collections.abc import Callable
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import npseq
from npseq import cores, models, nn
from npseq.ops import kernels

Step = Callable[[], object]
TURNS = 15
MODELS: dict[str, tuple[Callable[[], nn.Module], int]] = {
    "GPT, 4 layers of 128": (lambda: models.TransformerLanguageModel(65, 128, 4, 4), 24),
    "LSTM, 256 units": (lambda: models.RecurrentLanguageModel(65, 64, 256, cell="lstm"), 32),
}


def training_step(model: nn.Module, batch: int) -> Step:
    optimizer, ids = npseq.optim.Adam(model.parameters()), npseq.randint(4, 65, (batch, 64))

    def step() -> None:
        loss = model.loss(ids)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def seconds(step: Step) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def on_threads(threads: int, step: Step) -> float:
    npseq.set_num_threads(threads)
    return seconds(step)


def products_alone(step: Step) -> float:
    """The step's own products again, one after another, on two of BLAS's threads."""
    npseq.set_num_threads(1)
    with mock.patch.object(kernels, "_multiply", wraps=kernels._multiply) as multiply:
        step()
    pairs = [call.args[:2] for call in multiply.call_args_list]

    def replay() -> None:
        for a, b in pairs:
            np.matmul(a, b)

    with threadpool_limits(2):
        return min(seconds(replay) for _ in range(TURNS))


def on_eight(step: Step) -> tuple[float, float]:
    """Cut the step for eight threads and run all its parts on this one: the share outside shared
    jobs, and the seconds if each job's parts ran at once."""
    jobs, start, finish = [], cores.Job.__init__, cores.Job.finish

    def timed(job: cores.Job) -> object:
        parts, results = len(job.left), []
        jobs.append((seconds(lambda: results.append(finish(job))), min(8, parts)))
        return results[0]

    def without_helpers(job: cores.Job, function: Callable, items: list, helpers: int) -> None:
        start(job, function, items, 0)

    with mock.patch.multiple(cores.Job, __init__=without_helpers, finish=timed):
        total = on_threads(8, step)
    serial = total - sum(taken for taken, _ in jobs)
    return serial / total, serial + sum(taken / parts for taken, parts in jobs)


def main() -> None:
    print("| Model | 1 core | 2 cores | Gain | Products alone | On one core | 8 cores, estimate |")
    print("| --- |" + " ---: |" * 6)
    for name, (build, batch) in MODELS.items():
        npseq.manual_seed(0)
        step = training_step(build(), batch)
        time.sleep(0.2)  # for the threads of BLAS to fall asleep
        turns = [(on_threads(1, step), on_threads(2, step), *on_eight(step)) for _ in range(TURNS)]
        one, two, serial, eight = map(statistics.median, zip(*turns))
        print(
            f"| {name} | {one * 1e3:.0f} ms | {two * 1e3:.0f} ms | {one / two:.2f}× | "
            f"{products_alone(step) * 1e3:.0f} ms | {serial:.0%} | {one / eight:.1f}× |"
        )


if __name__ == "__main__":
    main()
