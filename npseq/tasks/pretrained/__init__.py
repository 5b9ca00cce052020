"""The tasks on weights that were trained before: a BERT, a GPT-2, or an earlier npseq model."""

from npseq import models
from npseq.models.pretrained import Pretrained
from npseq.tasks.pretrained import earlier
from npseq.tasks.pretrained.bert import BareBERT, ClassifyWithBERT, TagWithBERT
from npseq.tasks.pretrained.fine_tuned import FineTuned
from npseq.tasks.pretrained.gpt2 import ModelLanguageWithGPT2

NETWORKS: dict[str, type[Pretrained]] = {"bert": models.BERT, "gpt2": models.GPT2}
FINE_TUNED: dict[str, type[FineTuned]] = {
    task.name: task for task in (ClassifyWithBERT, TagWithBERT, ModelLanguageWithGPT2)
}

__all__ = ["FINE_TUNED", "NETWORKS", "BareBERT", "FineTuned", "ModelLanguageWithGPT2", "earlier"]
