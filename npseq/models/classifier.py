"""What the models that label a whole sequence share."""

from npseq import Tensor, nn
from npseq.nn import functional as F


class Classifier(nn.Module):
    """From ids (batch, time) to logits (batch, num_classes)."""

    def loss(
        self,
        ids: Tensor,
        labels: Tensor,
        lengths: Tensor | None = None,
        *,
        label_smoothing: float = 0.0,
    ) -> Tensor:
        """The mean cross-entropy against the labels (batch,)."""
        return F.cross_entropy(self(ids, lengths), labels, label_smoothing=label_smoothing)
