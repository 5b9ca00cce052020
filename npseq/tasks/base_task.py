"""What the four tasks share: the way from a file to batches, and from text to answers."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

import npseq
from npseq import Tensor, decoding, models, nn
from npseq.tasks.batching import bucket
from npseq.tasks.examples import Batch, Examples, held_out
from npseq.tasks.own_cell import OwnCell, is_own, layer_of
from npseq.tasks.reading import DataFile, Reader, Records, read_pairs, records_to_answer
from npseq.tasks.reports import Report
from npseq.tasks.settings import Settings, Value, check_choice, option
from npseq.tasks.tokenizer import KINDS, Tokenizer
from npseq.tasks.trainer import WARM_UP, OutOfTime
from npseq.text import EOS, UNK, Vocabulary
from npseq.text.corpus import Corpus
from npseq.text.files import FilePath, error_at

if TYPE_CHECKING:
    from npseq.study.inspection import Reading

CELLS = tuple(models.CELLS)
MOST_LOGITS = 42_000_000  # to a batch. A step holds a few arrays of this size, 168 MB each
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")

# A label, tagged words or a translation; a log-probability; the best few with their scores
Answer = str | float | list[tuple[str, float]]
Vocabularies = dict[str, list[str]]
Draw = Callable[..., list[decoding.Hypothesis]]
Write = Callable[[str], object]
T = TypeVar("T")


class Task(ABC):
    """A model with its vocabularies and settings. `train` and `load` return one of these."""

    name: ClassVar[str]
    choices: ClassVar[Sequence[str]]  # of model; the first is the default
    max_length: ClassVar[int]  # tokens in an example
    epochs: ClassVar[int]  # more than these seldom help
    minutes: ClassVar[float]
    tokens: ClassVar[str] = "characters"
    best_by: ClassVar[str] = "loss"
    luck: ClassVar[float] = 0.0  # on n examples, a lead under luck / √n keeps no earlier weights
    held_out: ClassVar[float] = 0.05
    writes_text: ClassVar[bool] = False
    reads: ClassVar[str] = "text"  # the column that `predict` answers
    answer_options: ClassVar[tuple[str, ...]] = ()
    token_options: ClassVar[tuple[str, ...]] = ("min_count", "vocabulary_size", "lower")

    model: nn.Module
    vocabulary: Vocabulary  # of the tokens that go in
    history: list[dict[str, float]]
    own_cell: OwnCell | None = None
    given: frozenset[str] = frozenset()  # the settings that a new run may not choose
    finished = True  # False for a checkpoint
    deadline = math.inf  # for reading, by time.monotonic
    _remembers_columns = False

    def __init__(self, settings: Settings) -> None:
        if not is_own(settings.model):
            check_choice("--model", settings.model, self.choices)
        check_choice("--tokens", settings.tokens, KINDS)
        self.settings = settings
        self.tokenizer = Tokenizer(settings, self.writes_text)
        self.tokenizers = {"input": self.tokenizer}  # all that a model file must keep

    # What each task says for itself

    @classmethod
    @abstractmethod
    def defaults(cls, chosen: Settings) -> dict[str, Value]:
        """The settings that apply to the chosen model and tokens, with their usual values."""

    @abstractmethod
    def parse(self, file: DataFile) -> Examples:
        """The examples in a file."""

    @abstractmethod
    def collect(self, train: Examples, everything: Examples, file: FilePath) -> Vocabularies:
        """Tokens from the training part of the file, and labels from all of it."""

    @abstractmethod
    def build(self, vocabularies: Vocabularies) -> None:
        """Set `vocabulary`, any others, and an untrained `model`."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """The mean loss to train on."""

    @abstractmethod
    def test(self, examples: Examples, **options: int) -> Report:
        """All the scores."""

    @abstractmethod
    def answer(self, x: Corpus, **options: int) -> Sequence[Answer]:
        """One answer for each sequence."""

    def validate(self, examples: Examples) -> dict[str, float]:
        """The loss and the scores that are quick enough to take after each epoch."""
        return self.test(examples).scores

    def show(self, examples: Examples) -> list[str]:
        """Lines that let a user see whether the file was read as they meant."""
        x, y = (next(corpus.tokens()) for corpus in examples.batch([0]))
        return [f"Line {examples.lines[0]} reads as {excerpt(x)} -> {excerpt(y)}"]

    def check(self, examples: Examples, file: FilePath) -> None:  # noqa: B027
        """Warn of anything in a validation or test file that the model cannot get right."""

    def paces(self) -> dict[Tensor, float]:
        """The parameters that learn at a multiple of the learning rate."""
        return {}

    @property
    def warm_up(self) -> float:
        """A Transformer's attention saturates if its first steps are large."""
        return 0.3 if self.settings.model == "transformer" else WARM_UP

    def remark(self) -> str | None:
        """Something to show at each validation."""
        return None

    # From a file to batches

    def tokenize(self, line: str) -> list[str]:
        return next(self.cut([line]).tokens())

    def cut(self, texts: Iterable[str]) -> Corpus:
        return self.tokenizer.corpus(self.in_time(texts))

    def in_time(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if time.monotonic() > self.deadline:
                raise OutOfTime("the time ran out while the file was being read")
            yield item

    def read_pairs(self, file: DataFile, *roles: str) -> tuple[np.ndarray, list[str], list[str]]:
        """The lines, and the cells of the two columns."""
        columns = {role: str(getattr(self.settings, f"{role}_column")) for role in roles}
        table = read_pairs(file, columns, self._remembers_columns)
        titles = {f"{role}_column": title for role, title in zip(roles, table.titles)}
        self.settings = self.settings.changed(titles)  # a name holds for other files too
        left, right = ([row.cells[i] for row in table.rows] for i in (0, 1))
        return np.array([row.line for row in table.rows]), left, right

    def read(self, file: DataFile) -> Examples:
        if file.target is not None and self.reads != "source":
            self.refuse_unused(["target"], [])
        examples = self.parse(file)
        lengths = np.maximum(self.sizes(examples.x), examples.y.lengths)
        file.refuse_or_list(self._too_long(examples.lines, lengths))
        if not len(kept := np.flatnonzero(lengths <= self.max_length)):
            raise error_at(file.path, 1, "no example is left")
        return examples.take(kept)

    def sizes(self, x: Corpus) -> np.ndarray:
        """How many tokens the network reads for each sequence."""
        return x.lengths

    def _too_long(
        self, lines: Sequence[int] | np.ndarray, lengths: np.ndarray
    ) -> list[tuple[int, str]]:
        problem = f"tokens are past the limit of {self.max_length:,} to an example; split it"
        return [
            (int(lines[i]), f"{lengths[i]:,} {problem}")
            for i in np.flatnonzero(lengths > self.max_length).tolist()
        ]

    def hold_out(self, examples: Examples, by_text: bool = True) -> tuple[Examples, Examples]:
        """(training, validation) examples. Too few to split serve as both.

        The copies of a text stay on one side, or remembering it would pass for learning. A text
        that is far more frequent than the others is always trained on.
        """
        groups, largest = examples.groups, np.inf
        if by_text:
            groups = groups[examples.x.first_copies()]
            largest = max(10, 5 * np.median(np.unique(groups, return_counts=True)[1]))
        chosen = held_out(groups, self.held_out, self.settings.seed, largest)
        returned = np.isin(groups, groups[self.untaught(examples, chosen)])
        if not (valid := np.flatnonzero(chosen & ~returned)).size:
            return examples, examples
        train = np.concatenate([np.flatnonzero(~chosen), np.flatnonzero(returned)])
        return examples.take(train), examples.take(valid)

    def untaught(self, examples: Examples, chosen: np.ndarray) -> np.ndarray:
        """True for those of the chosen examples that training cannot do without."""
        return np.zeros_like(chosen)

    def count(self, examples: Examples) -> float:
        """How many examples the batches of an epoch hold."""
        return len(examples)

    def logits_per_example(self, examples: Examples) -> float:
        return 1

    def batches(self, examples: Examples, rng: np.random.Generator | None = None) -> list[Batch]:
        """Batches of about equally many tokens, so that every token weighs about the same."""
        lengths, size = self.sizes(examples.x) + examples.y.lengths + 2, self.settings.batch_size
        return list(map(examples.batch, bucket(lengths, 4 * size, size * lengths.mean(), rng)))

    def id_of(self, token: str) -> int:
        """An editor may have curled the quotation marks, here or in the training file."""
        for spelling in (token, token.translate(_STRAIGHT), token.replace("'", "’")):
            if spelling in self.vocabulary:
                return self.vocabulary[spelling]
        return UNK

    def prepare(self, train: Examples) -> None:
        """Note how often training hides each word: α / (α + its count).

        Rare words then stand in for unknown ones, and the model learns what to make of UNK.
        """
        if alpha := self.settings.word_dropout:
            counts = np.bincount(train.x.table(self.id_of), train.x.counts(), len(self.vocabulary))
            self._hiding = alpha / (alpha + counts)
            self._hiding[: EOS + 1] = 0

    def ids(self, x: Corpus, first: int | None = None, last: int | None = None) -> Tensor:
        """(batch, longest), with some words hidden in training."""
        ids = x.padded(self.id_of, first, last)
        if self.model.training and self.settings.word_dropout:
            ids[npseq.rand(ids.shape).numpy() < self._hiding[ids]] = UNK
        return npseq.from_numpy(ids)

    # Using a trained model

    def evaluate(self, file: FilePath, **options: Any) -> dict[str, float]:
        """The loss and the task's scores. The options are those of `report`."""
        return self.report(file, **options).scores

    def report(
        self,
        file: FilePath,
        *,
        target: FilePath | None = None,
        encoding: str = "utf-8",
        quoted: bool | None = None,
        skip_bad_rows: bool = False,
        **options: int | str,
    ) -> Report:
        """The scores on a file laid out like the training file, with those of each class.

        The options are other columns, such as `text_column`, and `beam` for translation.
        """
        columns = {name: options.pop(name) for name in list(options) if name.endswith("_column")}
        self.refuse_unused(columns, self.defaults(self.settings))
        self.refuse_unused(options, set(self.answer_options) - {"top"})
        reader = copy(self)
        reader.settings, reader._remembers_columns = self.settings.changed(columns), not columns
        examples = reader.read(DataFile(file, encoding, quoted, skip_bad_rows, target))
        self.check(examples, file)
        with npseq.no_grad():
            return self.test(examples, **{name: int(value) for name, value in options.items()})

    def predict(self, lines: Iterable[str], **options: int) -> list[Answer]:
        """One answer for each line of text. A blank line gets a blank answer.

        With `top=K`, an answer is a list of the K best (label, probability) or (translation, mean
        log-probability of its tokens). `beam` is the width of a translation's search.
        """
        if isinstance(lines, str):
            raise TypeError("predict: expected a list of lines, got one str; put it in a list")
        self.refuse_unused(options, self.answer_options)
        return self._predict(list(enumerate(lines, 1)), DataFile("the input"), options)

    def predict_file(
        self,
        file: FilePath,
        *,
        encoding: str = "utf-8",
        quoted: bool | None = None,
        skip_bad_rows: bool = False,
        lines: bool = False,
        text_column: str | int | None = None,
        **options: int,
    ) -> Iterator[list[Answer]]:
        """The answers to a table's records or a text's lines, as soon as each few are known.

        "-" is standard input. `lines` says that the file is plain text, whatever it looks like.
        """
        self.refuse_unused(options, self.answer_options)
        if lines and text_column is not None:
            raise ValueError("--lines reads no columns; leave out one of the two options")
        own = getattr(self.settings, f"{self.reads}_column")
        column = str(own if text_column is None else text_column)
        is_table = False if lines else None if text_column is None else True
        source, count = DataFile(file, encoding, quoted, skip_bad_rows), 1
        named = source._replace(path="standard input") if file == "-" else source
        arrivals = records_to_answer(source, self.reads, column, is_table, self.own_reader)
        for records in map(iter, arrivals):
            while now := list(islice(records, count)):
                yield self._predict(now, named, options)
                count = min(5 * count, 512)  # the first at once, then larger batches

    def own_reader(self, name: FilePath, start: str) -> Reader | None:
        """What reads a file to answer, if its name or start shows a form of this task's own."""
        return None

    def _predict(self, records: Records, file: DataFile, options: dict[str, int]) -> list[Answer]:
        x = self.cut(text.strip() for _, text in records)
        file.refuse_or_list(self._too_long([line for line, _ in records], self.sizes(x)))
        return self.answer_all(x, **options)

    def answer_all(self, x: Corpus, **options: int) -> list[Answer]:
        answers: list[Answer] = [[] if "top" in options else "" for _ in range(len(x))]
        with npseq.no_grad():
            for group in bucket(sizes := self.sizes(x), 64, 2048):
                if group := [i for i in group if 0 < sizes[i] <= self.max_length]:
                    for i, answer in zip(group, self.answer(x.take(group), **options)):
                        answers[i] = answer
        return answers

    def reading(self, text: str) -> "Reading":
        """How the model reads and answers one text: what `study.inspect` needs."""
        from npseq.tasks.readings import reading

        return reading(self, text)

    def sample(
        self,
        prompt: str = "",
        *,
        length: int = 300,
        count: int = 1,
        seed: int | None = None,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        write: Write | None = None,
    ) -> list[str]:
        """A language model's `count` texts that go on from the prompt for `length` tokens, or to
        an EOS. A seed goes to `npseq.manual_seed`. `write` gets the texts bit by bit as they are
        drawn, with a line end after each."""
        draw = partial(decoding.sample, temperature=temperature, top_k=top_k, top_p=top_p)
        return self._go_on(prompt, length, count, seed, draw, write)

    def _go_on(
        self,
        prompt: str,
        length: int,
        count: int,
        seed: int | None,
        draw: Draw,
        write: Write | None,
    ) -> list[str]:
        raise ValueError(f"only a language model (lm) can be sampled, and this is to {self.name}")

    def refuse_unused(self, given: Iterable[str], used: Iterable[str]) -> None:
        if unused := sorted(set(given) - set(used)):
            what = f"{self.name} --model {self.settings.model}"
            raise ValueError(f"{option(unused[0])} does not apply to {what}; leave it out")


def excerpt(tokens: list[str]) -> str:
    return f"[{', '.join(repr(token[:40]) for token in tokens[:24])}{', ...' * (len(tokens) > 24)}]"


def is_cell(name: str) -> bool:
    return name in CELLS or is_own(name)


def recurrent_options(settings: Settings, own_cell: OwnCell | None) -> dict[str, Any]:
    """The arguments that every recurrent model takes. "bilstm" is an LSTM read both ways."""
    named = settings.model if settings.model in CELLS else settings.cell
    return {
        "cell": named if own_cell is None else layer_of(own_cell),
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
        "norm_first": True,  # bears a higher learning rate
    }
