"""Data loading and checkpoints."""

from npseq.utils import data

__all__ = ["data"]
