"""What the four tasks share: the way from a file to batches, and from text to answers."""

import sys
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np

import npseq
from npseq import Tensor, models, text
from npseq.tasks.batching import bucket
from npseq.tasks.settings import Settings, check_choice, option
from npseq.text import EOS, UNK, Vocabulary
from npseq.text.files import FilePath, error_at, stream_lines

CELLS = tuple(models.CELLS)
TOKENIZERS = ("chinese", "words", "characters")
FEWEST_TO_SPLIT = 20  # examples
MOST_HELD_OUT = 2000
SMALL_FILE = 10_000  # tokens


class Example(NamedTuple):
    line: int
    x: list[str]  # the tokens that go in
    y: list[str]  # the label, the tags or the tokens that should come out
    group: int  # examples of one group are held out together


class Item(NamedTuple):
    """An example as ids."""

    x: Any
    y: Any
    extra: Any = None


class Task(ABC):
    """A model with its vocabularies and settings. `train` and `load` return one of these."""

    name: ClassVar[str]
    choices: ClassVar[Sequence[str]]  # of model; the first is the default
    max_length: ClassVar[int]  # tokens in an example
    epochs: ClassVar[int]  # more than these seldom help
    minutes: ClassVar[float]
    best_by: ClassVar[str] = "loss"
    held_out: ClassVar[float] = 0.05
    writes_text: ClassVar[bool] = False  # so its tokens must remember their spacing
    answer_options: ClassVar[tuple[str, ...]] = ()

    model: Any
    vocabulary: Vocabulary  # of the tokens that go in
    history: list[dict[str, float]]

    def __init__(self, settings: Settings) -> None:
        check_choice("--model", settings.model, self.choices)
        check_choice("--tokens", settings.tokens, TOKENIZERS)
        self.settings = settings

    # What each task says for itself

    @classmethod
    @abstractmethod
    def defaults(cls, chosen: Settings) -> dict[str, Any]:
        """The settings that apply to the chosen model and tokens, with their usual values."""

    @abstractmethod
    def parse(self, file: FilePath, encoding: str, quoted: bool | None) -> list[Example]:
        """The examples in a file."""

    @abstractmethod
    def collect(
        self, train: list[Example], everything: list[Example], file: FilePath
    ) -> dict[str, list[str]]:
        """The vocabularies: tokens from the training part of the file, labels from all of it."""

    @abstractmethod
    def build(self, vocabularies: dict[str, list[str]]) -> None:
        """Set `vocabulary`, any others, and an untrained `model`."""

    @abstractmethod
    def encode(self, examples: list[Example], file: FilePath) -> list[Item]:
        """The examples as ids."""

    @abstractmethod
    def loss(self, batch: list[Item]) -> Tensor:
        """The mean loss to train on."""

    @abstractmethod
    def validate(self, items: list[Item]) -> dict[str, float]:
        """The loss and the scores that are quick enough to take after each epoch."""

    @abstractmethod
    def answer(self, batch: list[list[str]], **options: Any) -> Sequence[Any]:
        """One answer for each list of tokens."""

    # From a file to batches

    def tokenize(self, line: str) -> list[str]:
        line = unicodedata.normalize("NFC", line.lower() if self.settings.lower else line)
        if self.settings.tokens == "characters":
            return text.split_characters(line)
        split = text.split_chinese if self.settings.tokens == "chinese" else text.split_words
        return split(line, glue=self.writes_text)

    def join(self, tokens: Iterable[str]) -> str:
        return "".join(tokens) if self.settings.tokens == "characters" else text.join_words(tokens)

    def read(self, file: FilePath, encoding: str, quoted: bool | None) -> list[Example]:
        examples = self.parse(file, encoding, quoted)
        for example in examples:
            self.check_length(max(len(example.x), len(example.y)), file, example.line)
        return examples

    def check_length(self, length: int, file: FilePath, line: int) -> None:
        if length > self.max_length:
            problem = f"{length:,} tokens are past the limit of {self.max_length:,} to an example"
            raise error_at(file, line, f"{problem}; split it or remove it")

    def hold_out(self, examples: list[Example]) -> tuple[list[Example], list[Example]]:
        """(training, validation) examples. Too few to split serve as both."""
        groups = defaultdict(list)
        for example in examples:
            groups[example.group].append(example)
        n = len(examples)
        wanted = min(max(self.held_out * n, min(0.1 * n, 200)), MOST_HELD_OUT)
        chosen, count = set(), 0
        for group in np.random.default_rng(self.settings.seed).permutation(list(groups)).tolist():
            if count < wanted and len(groups[group]) <= 2 * wanted:
                chosen.add(group)
                count += len(groups[group])
        if n < FEWEST_TO_SPLIT or not chosen:
            return examples, examples
        train = [example for example in examples if example.group not in chosen]
        return train, [example for example in examples if example.group in chosen]

    def common_tokens(self, sentences: list[list[str]]) -> list[str]:
        """The tokens to know. A model that writes words learns UNK from those seen only once."""
        min_count = self.settings.min_count
        if min_count is None:
            words = self.writes_text and self.settings.tokens != "characters"
            min_count = 2 if words and sum(map(len, sentences)) > SMALL_FILE else 1
        return list(Vocabulary.build(sentences, min_count, self.settings.vocabulary_size))

    def batches(
        self, items: list[Item], rng: np.random.Generator | None = None
    ) -> list[list[Item]]:
        """Batches of about equally many tokens, so that every token weighs about the same."""
        lengths = [len(item.x) + len(item.y) for item in items]
        size = self.settings.batch_size
        groups = bucket(lengths, 4 * size, size * sum(lengths) / len(lengths), rng)
        return [[items[i] for i in group] for group in groups]

    def prepare(self, items: list[Item]) -> None:
        """Note how often training hides each word: α / (α + its count).

        Rare words then stand in for unknown ones, and the model learns what to make of UNK.
        """
        if alpha := self.settings.word_dropout:
            ids = np.fromiter(chain.from_iterable(item.x for item in items), np.int64)
            self._hiding = alpha / (alpha + np.bincount(ids, minlength=len(self.vocabulary)))
            self._hiding[: EOS + 1] = 0

    def hide_words(self, ids: Tensor) -> Tensor:
        if not (self.model.training and self.settings.word_dropout):
            return ids
        hidden = npseq.rand(ids.shape).numpy() < self._hiding[ids.numpy()]
        return ids.masked_fill(npseq.from_numpy(hidden), UNK)

    # Using a trained model

    def evaluate(
        self, file: FilePath, *, encoding: str = "utf-8", quoted: bool | None = None, **options: Any
    ) -> dict[str, float]:
        """The loss and the task's scores on a file laid out like the training file.

        The options are other column names, such as `text_column`, and `beam` for translation.
        """
        columns = {name: options.pop(name) for name in list(options) if name.endswith("_column")}
        self.refuse_unused(columns, self.defaults(self.settings))
        self.refuse_unused(options, self.answer_options)
        reader = copy(self)
        reader.settings = replace(self.settings, **columns)
        with npseq.no_grad():
            return self.test(reader.read(file, encoding, quoted), file, **options)

    def test(self, examples: list[Example], file: FilePath, **options: Any) -> dict[str, float]:
        return self.validate(self.encode(examples, file))

    def predict(self, lines: Iterable[str], **options: Any) -> list[Any]:
        """One answer for each line of text. A blank line gets a blank answer."""
        if isinstance(lines, str):
            raise TypeError("predict: expected a list of lines, got one str; put it in a list")
        return self._predict(list(lines), "the input", 1, options)

    def predict_file(
        self, file: FilePath, *, encoding: str = "utf-8", **options: Any
    ) -> Iterator[list[Any]]:
        """The answers to a file's lines ("-" is standard input), as soon as each few are known."""
        name, done = "standard input" if file == "-" else file, 0
        stream: Any = nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb")  # noqa: SIM115
        with stream as source:
            for lines in stream_lines(source, encoding, name):
                while lines:
                    count = min(1 + 4 * done, 512)  # the first at once, then larger batches
                    now, lines = lines[:count], lines[count:]
                    yield self._predict(now, name, done + 1, options)
                    done += len(now)

    def _predict(self, lines: list[str], file: FilePath, first: int, options: dict) -> list[Any]:
        self.refuse_unused(options, self.answer_options)
        sentences = [self.tokenize(line.strip()) for line in lines]
        for line, tokens in enumerate(sentences, first):
            self.check_length(len(tokens), file, line)
        return self.answer_all(sentences, **options)

    def answer_all(self, sentences: list[list[str]], **options: Any) -> list[Any]:
        answers: list[Any] = [""] * len(sentences)
        with npseq.no_grad():
            for group in bucket(list(map(len, sentences)), 64, 2048):
                if group := [i for i in group if sentences[i]]:
                    for i, answer in zip(
                        group, self.answer([sentences[i] for i in group], **options)
                    ):
                        answers[i] = answer
        return answers

    def sample(self, *args: Any, **options: Any) -> list[str]:
        raise ValueError(f"only a language model (lm) can be sampled, and this is to {self.name}")

    def refuse_unused(self, given: Iterable[str], used: Iterable[str]) -> None:
        if unused := sorted(set(given) - set(used)):
            what = f"{self.name} --model {self.settings.model}"
            raise ValueError(f"{option(unused[0])} does not apply to {what}; leave it out")


def recurrent_options(settings: Settings) -> dict[str, Any]:
    """The arguments that every recurrent model takes. "bilstm" is an LSTM read both ways."""
    return {
        "cell": settings.model if settings.model in CELLS else settings.cell,
        "embedding_size": settings.embedding,
        "hidden_size": settings.hidden,
        "layers": settings.layers,
        "dropout": settings.dropout,
    }


def transformer_options(settings: Settings) -> dict[str, Any]:
    return {
        "width": settings.hidden,
        "heads": settings.heads,
        "layers": settings.layers,
        "dropout": settings.dropout,
        "norm_first": True,  # needs no long warm-up
    }
