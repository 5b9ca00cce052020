"""The memory allocator."""

import ctypes
import sys
from functools import cache


@cache
def keep_freed_memory() -> None:
    """Have the memory of one training step serve the next.

    glibc gives freed memory back to the system at once, and every page then faults in again: a
    fifth of a Transformer's step. With these settings it keeps up to 1 GB, and each thread keeps
    its own heap. An array of over 32 MB still goes back when it is freed.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # from malloc.h
        mallopt(trim_threshold, 1 << 30)
        mallopt(top_pad, 64 << 20)
        mallopt(mmap_threshold, 32 << 20)
