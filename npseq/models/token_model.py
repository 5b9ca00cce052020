"""What the models that write tokens have in common: the output layer, and the loss on it."""

from collections.abc import Callable

import npseq
from npseq import Tensor, nn
from npseq.errors import InputError
from npseq.models.padding import lengths_of
from npseq.nn import functional as F
from npseq.text import PAD, SOS


class TokenModel(nn.Module):
    """Predicts each token of a target from the ones before it.

    A target is ids (batch, time) that end in EOS, then PAD. The model puts SOS in front itself.
    A subclass has `embedding` and `output`, and defines `features`, `start` and `step`.
    """

    never = (PAD, SOS)  # decoders do not choose these
    embedding: nn.Embedding
    output: nn.Linear
    features: Callable[..., Tensor]  # what `output` reads for each token: (batch, time, width)

    def _add_output(self, width: int, tie_weights: bool) -> None:
        """The layer from features to logits. Tied, it scores each word by its own embedding,
        so features of another width go through `resize` first."""
        size = self.embedding.embedding_dim if tie_weights else width
        self.resize = nn.Identity() if size == width else nn.Linear(width, size)
        self.output = nn.Linear(size, self.embedding.num_embeddings)
        if tie_weights:
            self.output.weight = self.embedding.weight
            nn.init.normal_(self.output.weight, std=size**-0.5)

    def token_losses(
        self, features: Tensor, target: Tensor, label_smoothing: float = 0.0
    ) -> Tensor:
        """−log p of each target token, (batch, time). Padding costs nothing, and takes no time."""
        real = target != PAD
        logits = self.output(features[real])
        losses = features.new_zeros(target.shape)
        losses[real] = F.cross_entropy(
            logits, target[real], reduction="none", label_smoothing=label_smoothing
        )
        return losses

    def loss(self, *batch: Tensor, label_smoothing: float = 0.0) -> Tensor:
        """The mean loss per token of (source, target), or of a language model's (target,)."""
        losses = self.token_losses(self.features(*batch), batch[-1], label_smoothing)
        return losses.sum() / int((batch[-1] != PAD).sum())

    def log_probability(self, *batch: Tensor) -> Tensor:
        """log P(target) = Σₜ log P(yₜ | y₁ … yₜ₋₁, source),  for each row."""
        return -self.token_losses(self.features(*batch), batch[-1]).sum(1)


def after_sos(ids: Tensor) -> Tensor:
    if lengths_of(ids, allow_empty=True).any() and (ids[:, 0] == SOS).any():
        raise InputError(
            f"a target or prompt begins with SOS ({SOS}), which the model adds itself. Leave it out"
        )
    return npseq.cat([npseq.full((len(ids), 1), SOS), ids.long()], 1)


def shifted(target: Tensor, source: Tensor | None = None) -> Tensor:
    """The inputs in training: at each step, the true token of the step before."""
    lengths_of(target)  # refuses an empty one
    if source is not None and len(source) != len(target):
        raise InputError(f"expected a target for each of {len(source)} sources, got {len(target)}")
    return after_sos(target)[:, :-1]


def prompted(prompt: Tensor | int) -> tuple[Tensor, Tensor]:
    """SOS and the prompts, with their lengths. A number stands for that many empty prompts."""
    ids = after_sos(npseq.zeros(prompt, 0) if isinstance(prompt, int) else prompt)
    return ids, lengths_of(ids)
