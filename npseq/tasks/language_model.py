"""The next token: of one running text, or of items that stand one to a line."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

import npseq
from npseq import Tensor, decoding, models
from npseq.tasks.base_task import CELLS, Example, Item, Task, recurrent_options, transformer_options
from npseq.tasks.batching import bucket, pad
from npseq.tasks.settings import Settings, check_range
from npseq.text import EOS, UNK, Vocabulary, perplexity, read_lines, read_text
from npseq.text.files import FilePath

PASSAGE = 512  # tokens. Running text is held out in passages from all over the file
MAX_SAMPLE_TOKENS = 1_000_000


class ModelLanguage(Task):
    """In running text a line end is a token, and stands where an item has its SOS and EOS."""

    name = "lm"
    choices = ("lstm", *(cell for cell in CELLS if cell != "lstm"), "transformer")
    max_length = 2048
    epochs, minutes = 15, 3.0
    held_out = 0.02
    writes_text = True

    @classmethod
    def defaults(cls, chosen: Settings) -> dict[str, Any]:
        usual: dict[str, Any] = {
            "lines": False,
            "tokens": "characters",
            "vocabulary_size": 20_000,
            "batch_size": 32,
            "weight_decay": 0.1,
            "dropout": 0.0,
        }
        if not chosen.lines:
            usual["window"] = 64
        if chosen.tokens != "characters":
            usual["dropout"] = 0.3
        if chosen.model == "transformer":
            return usual | {"hidden": 128, "layers": 2, "heads": 4, "lr": 0.003}
        return usual | {"embedding": 64, "hidden": 256, "layers": 1, "lr": 0.012}

    def tokenize(self, line: str) -> list[str]:
        tokens = (["\n", *Task.tokenize(self, part)] for part in line.split("\n"))
        return list(chain.from_iterable(tokens))[1:]

    def join(self, tokens: Iterable[str]) -> str:
        text = super().join(tokens)
        spaced = self.settings.tokens != "characters"
        return text.replace(" \n", "\n").replace("\n ", "\n") if spaced else text

    def parse(self, file: FilePath, encoding: str, quoted: bool | None) -> list[Example]:
        if self.settings.lines:
            lines = enumerate(read_lines(file, encoding))
            return [Example(number, self.tokenize(line), [], i) for i, (number, line) in lines]
        tokens = self.tokenize(read_text(file, encoding).rstrip("\n") + "\n")
        size = min(max(len(tokens) // 100, self.settings.window), PASSAGE)
        return [Example(1, tokens[t : t + size], [], t) for t in range(0, len(tokens), size)]

    def collect(
        self, train: list[Example], everything: list[Example], file: FilePath
    ) -> dict[str, list[str]]:
        # An alphabet is small and its rarest letters matter, so none is lost to the split.
        seen = everything if self.settings.tokens == "characters" else train
        tokens = self.common_tokens([example.x for example in seen])
        return {"tokens": tokens if self.settings.lines else list(dict.fromkeys(["\n", *tokens]))}

    def build(self, vocabularies: dict[str, list[str]]) -> None:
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
                len(self.vocabulary), **recurrent_options(settings)
            )

    def _ids(self, tokens: list[str]) -> list[int]:
        return [*self._lead, *self.vocabulary.encode(tokens), self._end]

    def encode(self, examples: list[Example], file: FilePath) -> list[Item]:
        if self.settings.lines:
            return [Item(self._ids(example.x), ()) for example in examples]
        stream = self.vocabulary.encode(chain.from_iterable(example.x for example in examples))
        return [Item(np.array(self._lead + stream), ())]

    def batches(
        self, items: list[Item], rng: np.random.Generator | None = None
    ) -> list[list[Item]]:
        """Running text is cut into windows, at other places in each epoch."""
        if self.settings.lines:
            return super().batches(items, rng)
        stream, window, size = items[0].x, self.settings.window, self.settings.batch_size
        starts = np.arange(0, len(stream), window)
        if rng is not None:
            starts = rng.permutation(starts - rng.integers(window))
            starts = np.append(starts, starts.max() + window)
        starts = starts.clip(0, max(len(stream) - window, 0))
        windows = [Item(stream[t : t + window], ()) for t in starts.tolist()]
        count = -(-len(windows) // size)
        return [windows[i::count] for i in range(count)]

    def loss(self, batch: list[Item]) -> Tensor:
        return self.model.loss(pad([item.x for item in batch]))

    def _pieces(self, ids: Any) -> Iterator[tuple[Any, int]]:
        """Overlapping pieces that predict each token once: (ids, how many are context only)."""
        window = self.settings.window
        if self.settings.lines:
            context, span = 0, len(ids)
        elif self.settings.model == "transformer":  # it has never seen a longer window
            context, span = window // 2, window
        else:
            context, span = window, 8 * window
        yield ids[:span], len(self._lead)
        for t in range(span - context, len(ids) - context, span - context):
            yield ids[t : t + span], context

    def _log_probabilities(self, sequences: list[Any]) -> list[float]:
        pieces = [(n, *piece) for n, ids in enumerate(sequences) for piece in self._pieces(ids)]
        totals = [0.0] * len(sequences)
        for group in bucket([len(piece[1]) for piece in pieces], 256, 4096):
            owners, rows, contexts = zip(*(pieces[i] for i in group))
            ids = pad(rows)
            losses = self.model.token_losses(self.model.features(ids), ids).numpy()
            for n, row, context in zip(owners, losses, contexts):
                totals[n] -= float(row[context:].sum())
        return totals

    def validate(self, items: list[Item]) -> dict[str, float]:
        count = sum(len(item.x) - len(self._lead) for item in items)
        loss = -sum(self._log_probabilities([item.x for item in items])) / count
        return {"loss": loss, "perplexity": perplexity(loss)}

    def answer(self, batch: list[list[str]], **options: Any) -> list[float]:
        return [round(log_p, 4) for log_p in self._log_probabilities(list(map(self._ids, batch)))]

    def sample(
        self,
        prompt: str = "",
        *,
        length: int = 300,
        count: int = 1,
        seed: int | None = None,
        **options: Any,
    ) -> list[str]:
        """`count` texts that begin with the prompt and go on for `length` tokens, or to an EOS.

        The options are `temperature`, `top_k` and `top_p`. A seed goes to `npseq.manual_seed`.
        """
        tokens = self.tokenize(prompt)
        self.check_length(len(tokens), "--prompt", 1)
        check_range(
            "length", length, 1, self.max_length if self.settings.lines else MAX_SAMPLE_TOKENS
        )
        check_range("count", count, 1, MAX_SAMPLE_TOKENS // length)
        if seed is not None:
            npseq.manual_seed(Settings(seed=seed).seed)
        banned = [UNK] if self.settings.lines else [UNK, EOS]
        texts = []
        for group in bucket([len(tokens) + 1] * count, 64, 4096):
            prompts = pad([self._ids(tokens)[:-1]] * len(group))
            for drawn in decoding.sample(
                self.model, prompts, max_length=length, banned=banned, **options
            ):
                texts.append(self.join(tokens + self.vocabulary.decode(drawn.tokens)))
        return texts
