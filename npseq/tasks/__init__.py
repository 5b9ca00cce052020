"""Train on real files: classify, tag, model language and translate."""

from npseq.tasks.base_task import Task
from npseq.tasks.settings import Settings
from npseq.tasks.train_and_load import load, train
from npseq.tasks.trainer import Trainer

__all__ = ["Settings", "Task", "Trainer", "load", "train"]
