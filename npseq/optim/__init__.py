"""Optimizers, and schedules for their learning rate."""

from npseq.optim import lr_scheduler
from npseq.optim.adam import Adam, AdamW
from npseq.optim.optimizer import Optimizer
from npseq.optim.sgd import SGD

__all__ = ["Adam", "AdamW", "Optimizer", "SGD", "lr_scheduler"]
