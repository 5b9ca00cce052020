"""The machine: npseq's threads, those of BLAS, and the memory allocator."""

from npseq.cores.memory import keep_freed_memory
from npseq.cores.threads import (
    Job,
    alone,
    each,
    free_threads,
    get_num_threads,
    leave_to_blas,
    quiet,
    set_num_threads,
    spans,
    this_thread,
)

__all__ = [
    "Job", "alone", "begin_pass", "each", "free_threads", "get_num_threads", "leave_to_blas",
    "quiet", "set_num_threads", "spans",
]  # fmt: skip


def begin_pass() -> None:
    """A pass through a model may be about to begin: after backward, around `no_grad`, at a seed.

    Each chooses its threads anew. The choice changes the rounding of products, so a training step
    must not depend on what ran before it.
    """
    this_thread.patience = 0
    keep_freed_memory()
