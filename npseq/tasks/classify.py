"""Many to one: a label for each text."""

from typing import Any
from unicodedata import normalize

import numpy as np

import npseq
from npseq import Tensor, models
from npseq.nn import functional as F
from npseq.tasks.base_task import CELLS, Example, Item, Task, recurrent_options
from npseq.tasks.batching import bucket, pad
from npseq.tasks.labels import collect_labels, label_encoder
from npseq.tasks.settings import Settings
from npseq.text import Vocabulary, accuracy, read_table
from npseq.text.files import FilePath

# Most words are seen once or twice, so their vectors stay near where they began. Small ones add
# little noise.
EMBEDDING_SCALE = 0.05
MOST_LABELS = 5000


class Classify(Task):
    name = "classify"
    choices = ("cnn", "bilstm", *CELLS)
    max_length = 20_000
    epochs, minutes = 8, 2.0

    @classmethod
    def defaults(cls, chosen: Settings) -> dict[str, Any]:
        usual: dict[str, Any] = {
            "label_column": "label",
            "text_column": "text",
            "tokens": "chinese",
            "embedding": 64,
            "hidden": 128,
            "batch_size": 64,
            "lr": 0.004,
            "dropout": 0.5,
            "word_dropout": 2.0,
            "label_smoothing": 0.2,
        }
        if chosen.model != "cnn":
            usual["layers"] = 1
        if chosen.model in CELLS:
            usual["bidirectional"] = False
        return usual

    def parse(self, file: FilePath, encoding: str, quoted: bool | None) -> list[Example]:
        columns = self.settings.label_column, self.settings.text_column
        return [
            Example(line, self.tokenize(text), [" ".join(normalize("NFC", label).split())], i)
            for i, (line, (label, text)) in enumerate(read_table(file, columns, encoding, quoted))
        ]

    def hold_out(self, examples: list[Example]) -> tuple[list[Example], list[Example]]:
        """As for any task, but no class is held out whole."""
        train, valid = super().hold_out(examples)
        taught = {example.y[0] for example in train}
        if rest := [example for example in valid if example.y[0] in taught]:
            lost = [example for example in valid if example.y[0] not in taught]
            return (train + lost, rest) if lost else (train, valid)
        return examples, examples

    def collect(
        self, train: list[Example], everything: list[Example], file: FilePath
    ) -> dict[str, list[str]]:
        words = self.common_tokens([example.x for example in train])
        return {"words": words, "labels": collect_labels(everything, file, MOST_LABELS)}

    def build(self, vocabularies: dict[str, list[str]]) -> None:
        settings = self.settings
        self.vocabulary, self.labels = Vocabulary(vocabularies["words"]), vocabularies["labels"]
        sizes = len(self.vocabulary), len(self.labels)
        if settings.model == "cnn":
            self.model = models.TextCNN(
                *sizes,
                embedding_size=settings.embedding,
                heights=(1, 2, 3),
                filters=settings.hidden,
                dropout=settings.dropout,
            )
        else:
            both_ways = settings.bidirectional or settings.model == "bilstm"
            self.model = models.RNNClassifier(
                *sizes,
                bidirectional=both_ways,
                pooling="max",
                **recurrent_options(settings),
            )
        self.model.embedding.weight.data.mul_(EMBEDDING_SCALE)

    def _ids(self, tokens: list[str]) -> list[int]:
        # With SOS and EOS, a filter can tell the first and last words from the others.
        return self.vocabulary.encode(tokens, sos=True, eos=True)

    def encode(self, examples: list[Example], file: FilePath) -> list[Item]:
        label_id = label_encoder(self.labels, file)
        return [Item(self._ids(e.x), label_id(e.y[0], e.line)) for e in examples]

    def batches(
        self, items: list[Item], rng: np.random.Generator | None = None
    ) -> list[list[Item]]:
        """Batches of equally many texts, because the loss is a mean over texts."""
        size = self.settings.batch_size
        groups = bucket([len(item.x) for item in items], size, 256 * size, rng)
        return [[items[i] for i in group] for group in groups]

    def loss(self, batch: list[Item]) -> Tensor:
        ids = self.hide_words(pad([item.x for item in batch]))
        labels = npseq.tensor([item.y for item in batch])
        return self.model.loss(ids, labels, label_smoothing=self.settings.label_smoothing)

    def validate(self, items: list[Item]) -> dict[str, float]:
        batches = self.batches(items)
        logits = npseq.cat([self.model(pad([item.x for item in batch])) for batch in batches])
        labels = [item.y for batch in batches for item in batch]
        return {
            "loss": F.cross_entropy(logits, npseq.tensor(labels)).item(),
            "accuracy": accuracy(logits.argmax(1).tolist(), labels),
        }

    def answer(self, batch: list[list[str]], **options: Any) -> list[str]:
        logits = self.model(pad([self._ids(tokens) for tokens in batch]))
        return [self.labels[i] for i in logits.argmax(1).tolist()]
