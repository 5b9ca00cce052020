"""Data loading and checkpoints."""

from npseq.utils import data
