"""The classifier and the tagger as a BERT with one new layer on it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NoReturn

import numpy as np

import npseq
from npseq import Tensor, models, nn
from npseq.models.pretrained import Pretrained
from npseq.tasks.base_task import Vocabularies
from npseq.tasks.batching import pad
from npseq.tasks.classify import MOST_LABELS, Classify
from npseq.tasks.examples import Examples
from npseq.tasks.labels import Labels, collect_labels
from npseq.tasks.pretrained.fine_tuned import FineTuned
from npseq.tasks.settings import Settings, Value
from npseq.tasks.tag import Tag
from npseq.text.corpus import Corpus
from npseq.text.files import FilePath
from npseq.text.segmenting import Segmenter

PLAIN, CAPITALISED, CAPITALS, MIXED = range(4)


class Labeller(nn.Module):
    """Logits for every token:  output(bert(embedding(id) + case(its word's case))).

    Many BERTs read only small letters, and capitals are the best sign of a name.
    """

    def __init__(self, bert: models.BERT, labels: int) -> None:
        super().__init__()
        width = bert.embedding.embedding_dim
        self.bert = bert
        self.case = nn.Embedding.from_pretrained(npseq.zeros(4, width), False, padding_idx=PLAIN)
        self.output = nn.Linear(width, labels)

    def forward(
        self, ids: Tensor, mask: Tensor | None = None, case: Tensor | None = None
    ) -> Tensor:
        return self.output(self.bert(ids, mask, extra=None if case is None else self.case(case)))


class WithBERT(FineTuned):
    max_length = 4096
    pace = 10.0  # of the new weights, which have everything to learn

    network: models.BERT
    model: Labeller
    labels: Labels

    def __init__(self, settings: Settings, network: Pretrained) -> None:
        super().__init__(settings, network)
        marks = self.tokenizer.given.encode("").ids  # [CLS] and [SEP]
        if len(marks) != 2:
            raise ValueError(
                f"{settings.pretrained}: its tokeniser adds no [CLS] and [SEP] to a text"
            )
        self.first, self.last = marks
        self.room = self.network.positions - 2

    def paces(self) -> dict[Tensor, float]:
        return dict.fromkeys([*self.model.output.parameters(), self.model.case.weight], self.pace)

    def _each_token(self, texts: Sequence[np.ndarray]) -> Tensor:
        """The logits (tokens, labels) of all the texts, one after another. A text is the (id, case)
        of each token. One that is too long for the network is read in equal windows."""
        windows = [w for text in texts for w in np.array_split(text, -(-len(text) // self.room))]
        ids = pad([[self.first, *window[:, 0], self.last] for window in windows])
        case = pad([[PLAIN, *window[:, 1], PLAIN] for window in windows])
        t, sizes = npseq.arange(ids.shape[1]), npseq.tensor([[len(w)] for w in windows])
        return self.model(ids, t < sizes + 2, case)[(t > 0) & (t <= sizes)]


class ClassifyWithBERT(WithBERT, Classify):
    """A text's logits are the mean of its tokens'."""

    choices = ("bert",)
    epochs = 4
    pace = 20.0
    tokens_per_text = 128

    model: Labeller  # type: ignore[assignment]

    @classmethod
    def defaults(cls, chosen: Settings) -> dict[str, Value]:
        columns: dict[str, Value] = {"label_column": "label", "text_column": "text"}
        return columns | {"batch_size": 32, "lr": 1e-4, "dropout": 0.1, "label_smoothing": 0.1}

    def collect(self, train: Examples, everything: Examples, file: FilePath) -> Vocabularies:
        return {"labels": collect_labels(everything, file, MOST_LABELS)}

    def build(self, vocabularies: Vocabularies) -> None:
        self.labels = Labels(vocabularies["labels"])
        self.model = Labeller(self.network, len(self.labels))

    def _logits(self, x: Corpus) -> Tensor:
        ids = x.table(self.id_of)
        texts = [ids[codes] if len(codes) else [self.last] for codes in x]
        logits = self._each_token([np.c_[text, np.full(len(text), PLAIN)] for text in texts])
        return npseq.stack([rows.mean(0) for rows in logits.split(list(map(len, texts)))])


class TagWithBERT(WithBERT, Tag):
    """A word's logits are those of its first piece."""

    choices = ("bert",)
    epochs = 5

    model: Labeller  # type: ignore[assignment]

    def __init__(self, settings: Settings, network: Pretrained) -> None:
        super().__init__(settings, network)
        self.pieces_of = lru_cache(1 << 16)(self._pieces_of)

    @classmethod
    def defaults(cls, chosen: Settings) -> dict[str, Value]:
        columns: dict[str, Value] = {"word_column": None, "tag_column": None}
        return columns | {"batch_size": 16, "lr": 2e-4, "dropout": 0.1, "label_smoothing": 0.1}

    def collect(self, train: Examples, everything: Examples, file: FilePath) -> Vocabularies:
        """The file's words show how to cut a text into words."""
        found = super().collect(train, everything, file)
        return {"words": found["words"], "labels": found["labels"]}

    def build(self, vocabularies: Vocabularies) -> None:
        self.labels, self._segment = (
            Labels(vocabularies["labels"]),
            Segmenter(vocabularies["words"]),
        )
        self.model = Labeller(self.network, len(self.labels))
        self._add_transitions()

    def _pieces_of(self, word: str) -> np.ndarray:
        ids = self.vocabulary.encode(next(self.tokenizer.corpus([word]).tokens())) or [self.last]
        return np.c_[ids, np.full(len(ids), _case_of(word))]

    def _size_of(self, word: str) -> int:
        return len(self.pieces_of(word))

    def sizes(self, x: Corpus) -> np.ndarray:
        each = x.table(self._size_of)
        return np.array([each[codes].sum() for codes in x], int)

    def _logits(self, x: Corpus) -> Tensor:
        sentences = [list(map(self.pieces_of, words)) for words in x.tokens()]
        sizes = np.array([len(word) for sentence in sentences for word in sentence])
        logits = self._each_token(list(map(np.concatenate, sentences)))
        return logits[npseq.from_numpy(sizes.cumsum() - sizes)]


def _case_of(word: str) -> int:
    if word == word.lower():
        return PLAIN
    return CAPITALISED if word == word.capitalize() else CAPITALS if word.isupper() else MIXED


class BareBERT(WithBERT):
    """As it was published, it has attention to look at, and no labels to answer with."""

    name = "encode"
    choices = ("bert",)

    model: models.BERT  # type: ignore[assignment]

    @classmethod
    def defaults(cls, chosen: Settings) -> dict[str, Value]:
        return {}

    def build(self, vocabularies: Vocabularies) -> None:
        self.model = self.network

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        name = self.settings.pretrained
        raise ValueError(
            f"{name} is a BERT, which can be inspected but answers nothing yet; teach it your "
            "labels with `npseq train classify` or `tag`, and --pretrained"
        )

    parse = collect = loss = test = answer = report = predict = predict_file = sample = _refuse
