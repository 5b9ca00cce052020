"""Train on real files: classify, tag, model language and translate."""

from npseq.tasks.loop import Trainer
from npseq.tasks.settings import Settings
from npseq.tasks.task import Task
from npseq.tasks.training import load, train
