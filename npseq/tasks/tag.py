"""Aligned many to many: a tag for each word."""

import re
from itertools import chain
from typing import Any

import numpy as np

import npseq
from npseq import Tensor, models
from npseq.nn import functional as F
from npseq.tasks.base_task import CELLS, Example, Item, Task, recurrent_options
from npseq.tasks.batching import pad
from npseq.tasks.labels import collect_labels, label_encoder
from npseq.tasks.settings import Settings
from npseq.tasks.viterbi import transition_scores, viterbi
from npseq.text import PAD, Vocabulary, accuracy, read_conll, span_f1, split_chinese
from npseq.text.files import FilePath
from npseq.text.tokenizers import HAN

EMBEDDING_SCALE = 0.1  # see classify.py
TRANSITION_WEIGHT = 0.25  # small, because the network has seen the neighbouring words itself
MOST_TAGS = 500
WORD_END = 6  # the character CNN reads this many characters from each end of a word


class Tag(Task):
    """Names are mostly words never seen in training, so each word's spelling is read too."""

    name = "tag"
    choices = ("bilstm", *CELLS)
    max_length = 5000
    epochs, minutes = 30, 2.0
    best_by = "f1"
    held_out = 0.1

    @classmethod
    def defaults(cls, chosen: Settings) -> dict[str, Any]:
        usual: dict[str, Any] = {
            "lower": True,
            "embedding": 64,
            "hidden": 128,
            "layers": 1,
            "batch_size": 32,
            "lr": 0.01,
            "dropout": 0.4,
            "word_dropout": 4.0,
            "label_smoothing": 0.1,
        }
        if chosen.model in CELLS:
            usual["bidirectional"] = True
        return usual

    def tokenize(self, line: str) -> list[str]:
        """Words stand between spaces, as in the training file. Only Chinese is cut further."""
        words = []
        for chunk in line.split():
            unspaced = chunk not in self.vocabulary and re.search(f"[{HAN}]", chunk)
            words += split_chinese(chunk) if unspaced else [chunk]
        return words

    def parse(self, file: FilePath, encoding: str, quoted: bool | None) -> list[Example]:
        # A document repeats its names, so validating on a part of one would flatter the model.
        # Without enough documents, runs of neighbouring sentences stand in for them.
        sentences = read_conll(file, encoding)
        by_document = len({sentence.document for sentence in sentences}) >= 10
        run = min(1 + len(sentences) // 50, 50)
        return [
            Example(line, words, tags, document if by_document else i // run)
            for i, (line, words, tags, document) in enumerate(sentences)
        ]

    def _folded(self, words: list[str]) -> list[str]:
        return [word.lower() for word in words] if self.settings.lower else words

    def collect(
        self, train: list[Example], everything: list[Example], file: FilePath
    ) -> dict[str, list[str]]:
        return {
            "words": self.common_tokens([self._folded(example.x) for example in train]),
            "characters": list(Vocabulary.build("".join(example.x) for example in train)),
            "labels": collect_labels(everything, file, MOST_TAGS),
        }

    def build(self, vocabularies: dict[str, list[str]]) -> None:
        self.vocabulary, self.labels = Vocabulary(vocabularies["words"]), vocabularies["labels"]
        self.alphabet = Vocabulary(vocabularies["characters"])
        self.model = models.Tagger(
            len(self.vocabulary),
            len(self.labels),
            bidirectional=self.settings.bidirectional or self.settings.model == "bilstm",
            num_characters=len(self.alphabet),
            **recurrent_options(self.settings),
        )
        self.model.embedding.weight.data.mul_(EMBEDDING_SCALE)
        self.model.register_buffer("transitions", npseq.zeros(len(self.labels), len(self.labels)))

    def prepare(self, items: list[Item]) -> None:
        super().prepare(items)
        scores = transition_scores((item.y for item in items), len(self.labels))
        self.model.transitions.copy_(npseq.from_numpy(TRANSITION_WEIGHT * scores))

    def _item(self, words: list[str], tags: list[int]) -> Item:
        spellings = np.full((len(words), 2 * WORD_END + 2), PAD, np.int32)
        for row, word in zip(spellings, words):
            ids = self.alphabet.encode(
                word[:WORD_END] + word[WORD_END:][-WORD_END:], sos=True, eos=True
            )
            row[: len(ids)] = ids
        return Item(self.vocabulary.encode(self._folded(words)), tags, spellings)

    def encode(self, examples: list[Example], file: FilePath) -> list[Item]:
        tag_id = label_encoder(self.labels, file)
        return [
            self._item(e.x, [tag_id(tag, line) for line, tag in enumerate(e.y, e.line)])
            for e in examples
        ]

    def _logits(self, batch: list[Item]) -> Tensor:
        """(words, tags): the words of all the sentences, one after another."""
        ids = pad([item.x for item in batch])
        return self.model(self.hide_words(ids), characters=pad([item.extra for item in batch]))[
            ids != PAD
        ]

    def _tags(self, logits: Tensor, batch: list[Item]) -> list[list[str]]:
        A, sentences = self.model.transitions.numpy(), logits.split([len(i.x) for i in batch])
        return [[self.labels[tag] for tag in viterbi(scores.numpy(), A)] for scores in sentences]

    def loss(self, batch: list[Item]) -> Tensor:
        tags = npseq.tensor([tag for item in batch for tag in item.y])
        smoothing = self.settings.label_smoothing
        return F.cross_entropy(self._logits(batch), tags, label_smoothing=smoothing)

    def validate(self, items: list[Item]) -> dict[str, float]:
        batches = self.batches(items)
        logits = npseq.cat([self._logits(batch) for batch in batches])
        items = [item for batch in batches for item in batch]
        tags = [tag for item in items for tag in item.y]
        expected = [[self.labels[tag] for tag in item.y] for item in items]
        predicted = self._tags(logits, items)
        return {
            "loss": F.cross_entropy(logits, npseq.tensor(tags)).item(),
            "accuracy": accuracy(list(chain(*predicted)), list(chain(*expected))),
            "f1": span_f1(predicted, expected),
        }

    def answer(self, batch: list[list[str]], **options: Any) -> list[str]:
        items = [self._item(words, []) for words in batch]
        return [
            " ".join(f"{word}/{tag}" for word, tag in zip(words, tags))
            for words, tags in zip(batch, self._tags(self._logits(items), items))
        ]
