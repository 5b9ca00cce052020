"""Optimizers, and schedules for their learning rate."""

from npseq.optim import lr_scheduler
from npseq.optim.adam import Adam, AdamW
from npseq.optim.adaptive import Adadelta, Adagrad, RMSprop
from npseq.optim.optimizer import Optimizer
from npseq.optim.sgd import SGD

__all__ = ["Adadelta", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop", "SGD", "lr_scheduler"]
