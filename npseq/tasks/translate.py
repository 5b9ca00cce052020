"""Sequence to sequence: a target text for each source text."""

import re
from typing import Any

from npseq import Tensor, decoding, models
from npseq.tasks.base_task import CELLS, Example, Item, Task, recurrent_options, transformer_options
from npseq.tasks.batching import pad
from npseq.tasks.settings import Settings, check_choice, check_range
from npseq.text import Vocabulary, bleu, perplexity, read_table
from npseq.text.files import FilePath
from npseq.text.tokenizers import HAN

EMBEDDING_SCALE = 0.3  # see classify.py

# --model: the arguments that set it apart
ATTENTION = {
    "attention": {"attend": "after"},
    "attention-before": {"attend": "before"},
    "local-monotonic": {"attend": "after", "attention": "local", "position": "monotonic"},
    "local-predicted": {"attend": "after", "attention": "local", "position": "predicted"},
    "hard": {"attend": "after", "attention": "hard"},
}
CONTEXTS = {f"context-{kind}": kind for kind in ("last", "transform", "all")}


class Translate(Task):
    name = "translate"
    choices = (*ATTENTION, *CONTEXTS, "transformer")
    max_length = 500
    epochs, minutes = 15, 10.0
    held_out = 0.02
    writes_text = True
    answer_options = ("beam",)

    @classmethod
    def defaults(cls, chosen: Settings) -> dict[str, Any]:
        usual: dict[str, Any] = {
            "source_column": "source",
            "target_column": "target",
            "tokens": "chinese",
            "vocabulary_size": 20_000,
            "batch_size": 64,
            "weight_decay": 0.1,
            "label_smoothing": 0.1,
        }
        if chosen.model == "transformer":
            return usual | {"hidden": 128, "layers": 2, "heads": 4, "lr": 0.003, "dropout": 0.1}
        if chosen.model in ATTENTION:
            usual["score"] = "additive" if chosen.model == "attention-before" else "general"
        return usual | {
            "cell": "lstm",
            "embedding": 256,
            "hidden": 256,
            "layers": 1,
            "lr": 0.003,
            "dropout": 0.25,
        }

    def parse(self, file: FilePath, encoding: str, quoted: bool | None) -> list[Example]:
        columns = self.settings.source_column, self.settings.target_column
        rows = read_table(file, columns, encoding, quoted)
        groups: dict[str, int] = {}  # the translations of one source stay on one side of a split
        return [
            Example(line, self.tokenize(x), self.tokenize(y), groups.setdefault(x, len(groups)))
            for line, (x, y) in rows
        ]

    def collect(
        self, train: list[Example], everything: list[Example], file: FilePath
    ) -> dict[str, list[str]]:
        return {
            "source": self.common_tokens([example.x for example in train]),
            "target": self.common_tokens([example.y for example in train]),
        }

    def build(self, vocabularies: dict[str, list[str]]) -> None:
        settings = self.settings
        check_choice("--cell", settings.cell, CELLS)
        self.vocabulary = Vocabulary(vocabularies["source"])
        self.target_vocabulary = Vocabulary(vocabularies["target"])
        kind: Any
        if settings.model == "transformer":
            kind, options = models.TransformerEncoderDecoder, transformer_options(settings)
        elif settings.model in CONTEXTS:
            kind, options = models.EncoderDecoder, recurrent_options(settings)
            options |= {"context": CONTEXTS[settings.model], "bidirectional": True}
        else:
            kind, options = models.AttentionEncoderDecoder, recurrent_options(settings)
            options |= {"score": settings.score, **ATTENTION[settings.model]}
        sizes = len(self.vocabulary), len(self.target_vocabulary)
        self.model = kind(*sizes, tie_weights=True, **options)
        if settings.model != "transformer":
            self.model.encoder.embedding.weight.data.mul_(EMBEDDING_SCALE)

    def _source(self, tokens: list[str]) -> list[int]:
        return self.vocabulary.encode(tokens, eos=True)

    def encode(self, examples: list[Example], file: FilePath) -> list[Item]:
        target = self.target_vocabulary.encode
        return [Item(self._source(e.x), target(e.y, eos=True)) for e in examples]

    def _padded(self, batch: list[Item]) -> tuple[Tensor, Tensor]:
        return pad([item.x for item in batch]), pad([item.y for item in batch])

    def loss(self, batch: list[Item]) -> Tensor:
        return self.model.loss(*self._padded(batch), label_smoothing=self.settings.label_smoothing)

    def validate(self, items: list[Item]) -> dict[str, float]:
        log_p = (self.model.log_probability(*self._padded(b)).sum() for b in self.batches(items))
        loss = -sum(map(float, log_p)) / sum(len(item.y) for item in items)
        return {"loss": loss, "perplexity": perplexity(loss)}

    def test(self, examples: list[Example], file: FilePath, **options: Any) -> dict[str, float]:
        translations = self.answer_all([example.x for example in examples], **options)
        references = [_bleu_tokens(self.join(example.y)) for example in examples]
        score = bleu(list(map(_bleu_tokens, translations)), references)
        return super().test(examples, file) | {"bleu": score}

    def answer(self, batch: list[list[str]], **options: Any) -> list[str]:
        beam = options.get("beam", 5)
        check_range("beam", beam, 1, 100)
        found = decoding.beam_search(
            self.model,
            pad([self._source(tokens) for tokens in batch]),
            max_length=[3 * len(tokens) + 20 for tokens in batch],
            width=beam,
            length_penalty=1.0,
        )
        texts = (self.join(self.target_vocabulary.decode(best.tokens)) for best, *_ in found)
        return [text.replace("\n", " ") for text in texts]


def _bleu_tokens(text: str) -> list[str]:
    """The tokens as given, whatever the model's: between spaces, each Chinese character apart."""
    return re.findall(f"[{HAN}]|[^\\s{HAN}]+", text)
