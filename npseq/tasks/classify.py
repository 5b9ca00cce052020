"""Many to one: a label for each text."""

from functools import cache
from unicodedata import normalize

import numpy as np

import npseq
from npseq import Tensor, models
from npseq.nn import functional as F
from npseq.tasks.base_task import CELLS, Answer, Task, Vocabularies, is_cell, recurrent_options
from npseq.tasks.batching import bucket
from npseq.tasks.examples import Batch, Examples
from npseq.tasks.labels import Labels, collect_labels, meaning
from npseq.tasks.reading import DataFile
from npseq.tasks.reports import Report, label_report
from npseq.tasks.settings import Settings, Value, check_range
from npseq.tasks.tokenizer import SUBWORDS
from npseq.text import EOS, SOS, Vocabulary, accuracy
from npseq.text.corpus import Corpus
from npseq.text.files import FilePath

# Most words are seen once or twice, so their vectors stay near where they began. Small ones add
# little noise.
EMBEDDING_SCALE = 0.05
MOST_LABELS = 5000


class Classify(Task):
    name = "classify"
    choices = ("cnn", "bilstm", *CELLS)
    max_length = 20_000
    epochs, minutes = 16, 2.0
    luck = 1.0
    tokens = "chinese"
    answer_options = ("top",)
    tokens_per_text = 256  # a batch of longer ones has fewer texts

    model: models.TextCNN | models.RNNClassifier

    @classmethod
    def defaults(cls, chosen: Settings) -> dict[str, Value]:
        usual: dict[str, Value] = {
            "label_column": "label",
            "text_column": "text",
            "tokens": cls.tokens,
            "lower": True,
            "embedding": 192,
            "hidden": 144,
            "batch_size": 64,
            "lr": 0.002,
            "dropout": 0.3,
            "word_dropout": 2.0,
            "adversarial": 0.15,
            "label_smoothing": 0.2,
        }
        if chosen.tokens == "subwords":
            usual["vocabulary_size"] = SUBWORDS
        if chosen.model != "cnn":
            usual["layers"] = 1
        if is_cell(chosen.model):
            usual["bidirectional"] = False
        return usual

    def parse(self, file: DataFile) -> Examples:
        lines, labels, texts = self.read_pairs(file, "label", "text")
        self.tokenizer.learn(texts)
        tidy = cache(lambda label: [" ".join(normalize("NFC", label).split())])
        return Examples(self.cut(texts), Corpus.of(map(tidy, labels)), lines, np.arange(len(lines)))

    def untaught(self, examples: Examples, chosen: np.ndarray) -> np.ndarray:
        """No class is held out whole."""
        y = examples.y
        classes = np.unique(list(map(meaning, y.types)), return_inverse=True)[1][y.flat()]
        return ~np.isin(classes, classes[~chosen])

    def collect(self, train: Examples, everything: Examples, file: FilePath) -> Vocabularies:
        labels = collect_labels(everything, file, MOST_LABELS)
        return {"words": self.tokenizer.common_tokens(train.x), "labels": labels}

    def build(self, vocabularies: Vocabularies) -> None:
        settings = self.settings
        self.vocabulary = Vocabulary(vocabularies["words"])
        self.labels = Labels(vocabularies["labels"])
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
                **recurrent_options(settings, self.own_cell),
            )
        assert self.model.embedding is not None
        self.model.embedding.weight.data.mul_(EMBEDDING_SCALE)

    def show(self, examples: Examples) -> list[str]:
        return [*super().show(examples), f"Classes: {self.labels.describe(examples.y)}"]

    def check(self, examples: Examples, file: FilePath) -> None:
        self.labels.name_the_new(examples.y, file)

    def batches(self, examples: Examples, rng: np.random.Generator | None = None) -> list[Batch]:
        """Batches of equally many texts, because the loss is a mean over texts."""
        lengths, size = examples.x.lengths + 2, self.settings.batch_size
        return list(map(examples.batch, bucket(lengths, size, self.tokens_per_text * size, rng)))

    def _logits(self, x: Corpus) -> Tensor:
        # With SOS and EOS, a filter can tell the first and last words from the others.
        return self.model(self.ids(x, SOS, EOS))

    def loss(self, batch: Batch) -> Tensor:
        labels = npseq.from_numpy(self.labels.ids(batch.y))
        smoothing = self.settings.label_smoothing
        return F.cross_entropy(self._logits(batch.x), labels, label_smoothing=smoothing)

    def test(self, examples: Examples, **options: int) -> Report:
        batches = self.batches(examples)
        logits = npseq.cat([self._logits(batch.x) for batch in batches])
        expected = [label for batch in batches for (label,) in self.labels.names(batch.y)]
        predicted = [self.labels[i] for i in logits.argmax(1).tolist()]
        scores = self.labels.loss(logits, expected) | {"accuracy": accuracy(predicted, expected)}
        return label_report(scores, predicted, expected)

    def answer(self, x: Corpus, top: int | None = None, **options: int) -> list[Answer]:
        logits = self._logits(x)
        if top is None:
            return [self.labels[i] for i in logits.argmax(1).tolist()]
        check_range("top", top, 1, np.inf)
        p = logits.softmax(1).numpy()
        ranks = np.argsort(-logits.numpy(), 1, kind="stable")[:, :top]
        return [[(self.labels[i], row.item(i)) for i in best] for row, best in zip(p, ranks)]
