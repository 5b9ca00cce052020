"""The language model as a GPT-2: as it was published, or trained further."""

from collections.abc import Sequence

import numpy as np

import npseq
from npseq import Tensor, models
from npseq.models.pretrained import Pretrained
from npseq.nn import functional as F
from npseq.tasks.base_task import Vocabularies
from npseq.tasks.batching import pad
from npseq.tasks.examples import Batch, Examples
from npseq.tasks.language_model import ModelLanguage
from npseq.tasks.pretrained.fine_tuned import FineTuned
from npseq.tasks.settings import Settings, Value
from npseq.text.corpus import Corpus
from npseq.text.files import FilePath


class ModelLanguageWithGPT2(FineTuned, ModelLanguage):
    """The network's end-of-text token stands before what is scored, and after an item."""

    choices = ("gpt2",)
    epochs = 3

    model: models.GPT2  # type: ignore[assignment]

    def __init__(self, settings: Settings, network: Pretrained) -> None:
        super().__init__(settings, network)
        assert isinstance(self.network, models.GPT2)
        self.model = self.network
        if self.model.begin is None or self.model.end is None:
            raise ValueError(f"{settings.pretrained}: config.json names no eos_token_id")
        self._lead, self.longest_prompt = [self.model.begin], self.model.positions - 1
        self._end = self.model.end if settings.lines else self.id_of(self.tokenize("\n")[-1])

    @classmethod
    def defaults(cls, chosen: Settings) -> dict[str, Value]:
        usual: dict[str, Value] = {
            "text_column": "text",
            "lines": False,
            "lr": 1e-4,
            "dropout": 0.0,
        }
        return usual | ({"batch_size": 16} if chosen.lines else {"batch_size": 1, "window": 512})

    def collect(self, train: Examples, everything: Examples, file: FilePath) -> Vocabularies:
        return {}

    def build(self, vocabularies: Vocabularies) -> None:
        pass

    def _running_text(self, x: Corpus) -> np.ndarray:
        return x.flat()

    def _reach(self, length: int) -> tuple[int, int]:
        return self.model.positions // 2, self.model.positions

    def _losses(self, rows: Sequence[np.ndarray], contexts: Sequence[int]) -> Tensor:
        ids = pad(rows)  # the padding comes last, so the causal mask hides it
        t, lengths = npseq.arange(ids.shape[1]), npseq.tensor(list(map(len, rows)))
        scored = (npseq.tensor(contexts)[:, None] <= t) & (t < lengths[:, None])
        logits = self.model.output(self.model.features(ids[:, :-1])[scored[:, 1:]])
        losses = logits.new_zeros(ids.shape)
        losses[scored] = F.cross_entropy(logits, ids[scored], reduction="none")
        return losses

    def loss(self, batch: Batch) -> Tensor:
        """A window of running text begins anywhere, so its first token is given."""
        ids = batch.x.table(self.id_of)
        texts = self._sequences(batch.x) if self.settings.lines else [ids[c] for c in batch.x]
        rows, contexts = zip(*(piece for text in texts for piece in self._pieces(text)))
        return self._losses(rows, contexts).sum() / (sum(map(len, rows)) - sum(contexts))

    def _start(self, prompt: list[str]) -> tuple[list[int], list[int]]:
        """A prompt of running text has nothing before it, as in training."""
        lead = self._lead if self.settings.lines or not prompt else []
        without_text = range(len(self.vocabulary), self.model.embedding.num_embeddings)
        return lead + self.vocabulary.encode(prompt), list(without_text)
