"""All that exists only so that a PyTorch script runs. Nothing else in npseq depends on it."""

from npseq.runner.script import run
from npseq.runner.stand_in import install

__all__ = ["install", "run"]
