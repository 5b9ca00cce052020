"""Sending small calls down the paths of large ones. No other test knows the thresholds."""

from contextlib import contextmanager
from unittest import mock

import pytest

import npseq
from npseq import cores


@contextmanager
def on_threads(count):
    before = npseq.get_num_threads()
    npseq.set_num_threads(count)
    try:
        yield
    finally:
        npseq.set_num_threads(before)


@contextmanager
def forced_blocks(threads=3):
    """Every call that has rows runs in blocks, and every product is shared, whatever its size."""
    thresholds = {
        "autograd.record.LARGE": 0,
        "autograd.blocks.LEAST_WORK": 1e-9,
        "ops.kernels.THREADED": 0,
        "ops.kernels.SHARE": 1,
        "ops.products.SHARE": 1,
        "ops.recurrent.layer.LEAST_STEP": 1,
        "optim.elementwise.SMALL": 1,
        "optim.elementwise.BLOCK": 2,
        "nn.utils.clipping.BLOCK": 1,
    }
    with on_threads(threads), pytest.MonkeyPatch.context() as patch:
        for name, value in thresholds.items():
            patch.setattr(f"npseq.{name}", value)  # an error if the name has gone
        yield


def most_parts(call):
    """The most parts that any job of this call was shared out in."""
    start = cores.Job.__init__
    with mock.patch.object(cores.Job, "__init__", autospec=True, side_effect=start) as jobs:
        call()
    return max((len(job.args[2]) for job in jobs.call_args_list), default=1)
