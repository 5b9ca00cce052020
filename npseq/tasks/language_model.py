"""The next token: of one running text, or of items that stand one to a line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

import npseq
from npseq import Tensor, models
from npseq.tasks.base_task import (
    CELLS,
    MOST_LOGITS,
    Draw,
    Task,
    Vocabularies,
    Write,
    excerpt,
    recurrent_options,
    transformer_options,
)
from npseq.tasks.batching import bucket, pad
from npseq.tasks.examples import Batch, Examples
from npseq.tasks.reading import DataFile, texts_of_table
from npseq.tasks.reports import Report
from npseq.tasks.settings import Settings, Value, check_range
from npseq.tasks.spelling import Spelling
from npseq.tasks.tokenizer import SUBWORDS, Typist
from npseq.text import EOS, UNK, Vocabulary, perplexity, read_text
from npseq.text.corpus import Corpus
from npseq.text.files import FilePath, lines_of

PASSAGE = 512  # tokens. Running text is held out in passages from all over the file
MAX_SAMPLE_TOKENS = 1_000_000
_BLOCK = re.compile(r".{1,500000}[^ \n]*", re.DOTALL)  # of a large text, ending with a word


class ModelLanguage(Task):
    """In running text a line end is a token, and stands where an item has its SOS and EOS."""

    name = "lm"
    choices = ("lstm", *(cell for cell in CELLS if cell != "lstm"), "transformer")
    max_length = 2048
    longest_prompt = 2048
    epochs, minutes = 30, 3.0
    held_out = 0.02
    writes_text = True

    model: models.RecurrentLanguageModel | models.TransformerLanguageModel

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.tokenizer.line_ends = True

    @classmethod
    def defaults(cls, chosen: Settings) -> dict[str, Value]:
        usual: dict[str, Value] = {
            "text_column": "text",
            "lines": False,
            "tokens": cls.tokens,
            "vocabulary_size": SUBWORDS if chosen.tokens == "subwords" else 20_000,
            "batch_size": 64,
            "weight_decay": 0.1,
            "dropout": 0.4,
        }
        if not chosen.lines:
            usual["window"] = 64
        if chosen.model == "transformer":
            return usual | {"hidden": 128, "layers": 2, "heads": 4, "lr": 0.007}
        lr = 0.005 if chosen.model == "rnn" else 0.015  # with no gate, its states blow up sooner
        return usual | {"embedding": 64, "hidden": 256, "layers": 1, "lr": lr}

    def parse(self, file: DataFile) -> Examples:
        text = read_text(file.path, file.encoding)
        records = texts_of_table(
            text, file, str(self.settings.text_column), self._remembers_columns
        )
        if self.settings.lines:
            lines, texts = zip(*records or lines_of(text))
            self.tokenizer.learn(texts)
            x = self.cut(texts)
            return Examples(x, x, np.array(lines), np.arange(len(x)))

        if records:
            text = "\n".join(cell for _, cell in records)
        blocks = _BLOCK.findall(text.rstrip("\n") + "\n")
        if self.tokenizer.implies_space:
            blocks[1:] = [block.removeprefix(" ") for block in blocks[1:]]
        self.tokenizer.learn(blocks)
        x = self.cut(blocks)
        total = len(x.codes)
        size = min(max(total // 100, self.settings.window), PASSAGE)
        starts = np.arange(0, total, size)
        x = x.cut(starts, np.minimum(total - starts, size))
        return Examples(x, x, np.ones_like(starts), starts)

    def collect(self, train: Examples, everything: Examples, file: FilePath) -> Vocabularies:
        # An alphabet is small and its rarest letters matter, so none is lost to the split.
        seen = everything if self.settings.tokens == "characters" else train
        tokens = self.tokenizer.common_tokens(seen.x)
        return {"tokens": tokens if self.settings.lines else list(dict.fromkeys(["\n", *tokens]))}

    def build(self, vocabularies: Vocabularies) -> None:
        settings = self.settings
        self.vocabulary = Vocabulary(vocabularies["tokens"])
        self._end = EOS if settings.lines else self.vocabulary["\n"]
        self._lead = [] if settings.lines else [self._end]  # given, not predicted
        if settings.model == "transformer":
            self.model = models.TransformerLanguageModel(
                len(self.vocabulary),
                context=None if settings.lines else settings.window,
                **transformer_options(settings),
            )
        else:
            self.model = models.RecurrentLanguageModel(
                len(self.vocabulary), **recurrent_options(settings, self.own_cell)
            )

    def show(self, examples: Examples) -> list[str]:
        return [f"The text begins {excerpt(next(examples.x.tokens()))}"]

    def id_of(self, token: str) -> int:
        """Exactly, or two texts would share one probability."""
        return self.vocabulary[token]

    def remark(self) -> str:
        state = npseq.get_rng_state()  # a sample must not change what training draws
        (text,) = self.sample(length=60 if self.settings.tokens == "characters" else 15)
        npseq.set_rng_state(state)
        return f"sample: {text!r}"

    def count(self, examples: Examples) -> float:
        windows = examples.x.lengths.sum() / self.settings.window
        return len(examples) if self.settings.lines else windows

    def logits_per_example(self, examples: Examples) -> float:
        length = examples.x.lengths.mean() + 1 if self.settings.lines else self.settings.window
        return length * len(self.vocabulary)

    def batches(self, examples: Examples, rng: np.random.Generator | None = None) -> list[Batch]:
        """Running text is cut into windows, at other places in each epoch."""
        if self.settings.lines:
            return super().batches(examples, rng)
        x, size = examples.x, self.settings.batch_size
        stream = replace(x, codes=self._running_text(x))
        total = len(stream.codes)
        window = min(self.settings.window, total)
        starts = np.arange(0, total, window)
        if rng is not None:
            starts = rng.permutation(starts - rng.integers(window))
            starts = np.append(starts, starts.max() + window)
        starts, lengths = starts.clip(0, total - window), np.full(len(starts), window)
        count = -(-len(starts) // size)
        windows = (stream.cut(starts[i::count], lengths[i::count]) for i in range(count))
        return [Batch(x, x) for x in windows]

    def _running_text(self, x: Corpus) -> np.ndarray:
        return np.insert(x.flat(), 0, x.types.index("\n"))

    def loss(self, batch: Batch) -> Tensor:
        return self.model.loss(self.ids(batch.x, last=EOS if self.settings.lines else None))

    # Scoring

    @cached_property
    def _spelling(self) -> Spelling:
        return Spelling(self.vocabulary)

    def _spelling_cost(self, token: str) -> float:
        """UNK stands for every unknown token at once, so one of them must also say which it is.

        With a whole alphabet UNK was never seen in training, and is dear enough as it is.
        """
        settings = self.settings
        whole = not settings.min_count and len(self.vocabulary) < settings.vocabulary_size
        if token in self.vocabulary or (settings.tokens == "characters" and whole):
            return 0.0
        return self._spelling.cost(token)

    def _sequences(self, x: Corpus) -> list[np.ndarray]:
        ids = x.table(self.id_of)
        return [np.array([*self._lead, *ids[codes].tolist(), self._end]) for codes in x]

    def _reach(self, length: int) -> tuple[int, int]:
        """How many tokens of a piece are context only, and how many it has in all."""
        window = self.settings.window
        if self.settings.lines:
            return 0, length
        if self.settings.model == "transformer":  # it has never seen a longer window
            return window // 2, window
        return window, 8 * window

    def _pieces(self, ids: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """Overlapping pieces that predict each token once: (ids, how many are context only)."""
        context, span = self._reach(len(ids))
        yield ids[:span], len(self._lead)
        for t in range(span - context, len(ids) - context, span - context):
            yield ids[t : t + span], context

    def _losses(self, rows: Sequence[np.ndarray], contexts: Sequence[int]) -> Tensor:
        """−log p of each token of each piece, (pieces, longest). A context's are not used."""
        ids = pad(rows)
        return self.model.token_losses(self.model.features(ids), ids)

    def _log_probabilities(self, sequences: Sequence[np.ndarray]) -> list[float]:
        pieces = [(n, *piece) for n, ids in enumerate(sequences) for piece in self._pieces(ids)]
        totals = [0.0] * len(sequences)
        most = min(4096, MOST_LOGITS / len(self.vocabulary))
        for group in bucket([len(piece[1]) for piece in pieces], 256, most):
            owners, rows, contexts = zip(*(pieces[i] for i in group))
            for n, row, context in zip(owners, self._losses(rows, contexts).numpy(), contexts):
                totals[n] -= float(row[context:].sum())
        return totals

    def validate(self, examples: Examples) -> dict[str, float]:
        """The loss is the network's alone, like the training loss. The perplexity adds spelling."""
        x = examples.x
        if self.settings.lines:
            sequences = self._sequences(x)
        else:
            sequences = [np.insert(x.table(self.id_of)[x.flat()], 0, self._lead)]
        count = sum(len(ids) - len(self._lead) for ids in sequences)
        loss = -sum(self._log_probabilities(sequences)) / count
        counts = x.counts()
        spelling = float(counts @ x.table(self._spelling_cost)) / count
        unknown = int(counts[~x.table(self.vocabulary.__contains__)].sum()) / int(counts.sum())
        scores = {"loss": loss, "perplexity": perplexity(loss + spelling), "unknown": unknown}
        return scores | ({"spelling": spelling} if spelling else {})

    def test(self, examples: Examples, **options: int) -> Report:
        scores = self.validate(examples)
        scores["loss"] += scores.pop("spelling", 0.0)
        return Report(scores)

    def answer(self, x: Corpus, **options: int) -> list[float]:
        costs, log_p = x.table(self._spelling_cost), self._log_probabilities(self._sequences(x))
        return [round(total - float(costs[codes].sum()), 4) for total, codes in zip(log_p, x)]

    def _go_on(
        self,
        prompt: str,
        length: int,
        count: int,
        seed: int | None,
        draw: Draw,
        write: Write | None,
    ) -> list[str]:
        tokens = self.tokenize(prompt)
        if len(tokens) > self.longest_prompt:
            raise ValueError(
                f"--prompt has {len(tokens):,} tokens, past the limit of {self.longest_prompt:,}"
            )
        check_range(
            "length", length, 1, self.max_length if self.settings.lines else MAX_SAMPLE_TOKENS
        )
        check_range("count", count, 1, MAX_SAMPLE_TOKENS // length)
        if seed is not None:
            npseq.manual_seed(Settings(seed=seed).seed)
        texts = []
        for group in bucket([len(tokens) + 1] * count, 64, 4096):
            texts += self._draw(tokens, len(group), partial(draw, max_length=length), write)
        return texts

    def _draw(self, prompt: list[str], count: int, draw: Draw, write: Write | None) -> list[str]:
        """One batch of texts. The first is written as it comes, and the others after it."""
        ids, banned = self._start(prompt)
        typist = Typist(self.tokenizer, write or len)
        typist.add(prompt)

        def on_token(row: int, token: int) -> None:
            if write and row == 0:
                typist.add(self.vocabulary.decode([token]))

        drawn = draw(
            self.model, npseq.tensor([ids] * count).long(), banned=banned, on_token=on_token
        )
        texts = [self.tokenizer.join(prompt + self.vocabulary.decode(h.tokens)) for h in drawn]
        typist.finish(texts)
        return texts

    def _start(self, prompt: list[str]) -> tuple[list[int], list[int]]:
        """The ids that a sample goes on from, and those that it must not have."""
        banned = [UNK] if self.settings.lines else [UNK, EOS]
        return self._lead + self.vocabulary.encode(prompt), banned
