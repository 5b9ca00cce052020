"""Sequence to sequence: a target text for each source text."""

import re

import numpy as np

import npseq
from npseq import Tensor, decoding, models
from npseq.tasks.base_task import (
    CELLS,
    Answer,
    Task,
    Vocabularies,
    recurrent_options,
    transformer_options,
)
from npseq.tasks.examples import Batch, Examples
from npseq.tasks.reading import DataFile
from npseq.tasks.reports import Report
from npseq.tasks.settings import Settings, Value, check_choice, check_range
from npseq.tasks.tokenizer import Tokenizer
from npseq.text import EOS, UNK, Vocabulary, bleu, bleu_tokens, perplexity
from npseq.text.corpus import Corpus
from npseq.text.files import FilePath
from npseq.text.tokenizers import HAN

EMBEDDING_SCALE = 0.3  # see classify.py
BEAM = 5
SUBWORDS = 4000  # few, because the output layer costs the most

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
    epochs, minutes = 40, 10.0
    held_out = 0.02
    writes_text = True
    tokens = "subwords"
    reads = "source"
    answer_options = ("beam", "top")

    model: models.AttentionEncoderDecoder | models.EncoderDecoder | models.TransformerEncoderDecoder
    _targets: Corpus | None = None  # of a new run's training data

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.tokenizer.writes = settings.tokens != "subwords"  # words are cut alike on both sides
        self.target_tokenizer = self.tokenizers["target"] = Tokenizer(settings, writes=True)

    @classmethod
    def defaults(cls, chosen: Settings) -> dict[str, Value]:
        usual: dict[str, Value] = {
            "source_column": "source",
            "target_column": "target",
            "tokens": cls.tokens,
            "vocabulary_size": SUBWORDS if chosen.tokens == "subwords" else 20_000,
            "batch_size": 128,
            "weight_decay": 0.1,
            "dropout": 0.4,
            "label_smoothing": 0.1,
        }
        if chosen.model == "transformer":
            usual |= {"batch_size": 256, "dropout": 0.3}
            return usual | {"hidden": 128, "layers": 2, "heads": 4, "lr": 0.007}
        if chosen.model in ATTENTION:
            usual["score"] = "additive" if chosen.model == "attention-before" else "general"
        return usual | {"cell": "lstm", "layers": 1, "embedding": 128, "hidden": 128, "lr": 0.008}

    def parse(self, file: DataFile) -> Examples:
        lines, sources, targets = self.read_pairs(file, "source", "target")
        self.tokenizer.learn(sources)
        self.target_tokenizer.learn(targets)
        x, y = self.cut(sources), self.target_tokenizer.corpus(self.in_time(targets))
        first: dict[str, int] = {}  # the translations of one source stay on one side of a split
        groups = np.array([first.setdefault(source, i) for i, source in enumerate(sources)])
        return Examples(x, y, lines, groups, np.array(targets, object))

    def collect(self, train: Examples, everything: Examples, file: FilePath) -> Vocabularies:
        self._targets = train.y
        return {
            "source": self.tokenizer.common_tokens(train.x),
            "target": self.target_tokenizer.common_tokens(train.y),
        }

    def build(self, vocabularies: Vocabularies) -> None:
        settings = self.settings
        if self.own_cell is None:
            check_choice("--cell", settings.cell, CELLS)
        self.vocabulary = Vocabulary(vocabularies["source"])
        self.target_vocabulary = Vocabulary(vocabularies["target"])
        sizes = len(self.vocabulary), len(self.target_vocabulary)
        if settings.model == "transformer":
            options = transformer_options(settings)
            self.model = models.TransformerEncoderDecoder(*sizes, tie_weights=True, **options)
            return
        options = recurrent_options(settings, self.own_cell) | {"tie_weights": True}
        if settings.model in CONTEXTS:
            options |= {"context": CONTEXTS[settings.model], "bidirectional": True}
            self.model = models.EncoderDecoder(*sizes, **options)
        else:
            options |= {"score": settings.score, **ATTENTION[settings.model]}
            self.model = models.AttentionEncoderDecoder(*sizes, **options)
        self.model.encoder.embedding.weight.data.mul_(EMBEDDING_SCALE)
        if self._targets is not None:
            self._start_at_frequencies(self._targets)

    def _start_at_frequencies(self, y: Corpus) -> None:
        """b = log P(token),  so that the untrained model already knows which tokens are common.

        That is the first thing to learn, and Adam moves a bias by only about lr a step, where it
        has several nats to go. So the layers below would learn it instead, by giving all their
        states one large common part. Then sᵀ W a grows, and attention saturates on arbitrary words.
        """
        size = len(self.target_vocabulary)
        counts = np.bincount(y.table(self.target_vocabulary.__getitem__), y.counts(), size)
        counts[EOS] = len(y)
        eps = max(self.settings.label_smoothing, 0.01)  # no token is impossible
        b = np.log((1 - eps) * counts / counts.sum() + eps / size)
        self.model.output.bias.data.copy_(npseq.from_numpy(b - b.mean()))  # weight decay aims at 0

    def logits_per_example(self, examples: Examples) -> float:
        return (examples.y.lengths.mean() + 1) * len(self.target_vocabulary)

    def _padded(self, batch: Batch) -> tuple[Tensor, Tensor]:
        target = batch.y.padded(self.target_vocabulary.__getitem__, last=EOS)
        return self.ids(batch.x, last=EOS), npseq.from_numpy(target)

    def loss(self, batch: Batch) -> Tensor:
        return self.model.loss(*self._padded(batch), label_smoothing=self.settings.label_smoothing)

    def validate(self, examples: Examples) -> dict[str, float]:
        log_p = (self.model.log_probability(*self._padded(b)).sum() for b in self.batches(examples))
        loss = -sum(map(float, log_p)) / int((examples.y.lengths + 1).sum())
        return {"loss": loss, "perplexity": perplexity(loss)}

    def test(self, examples: Examples, **options: int) -> Report:
        """BLEU is sacrebleu's for the lines that `predict` prints, by "zh" if they are Chinese."""
        assert examples.references is not None
        references = [text.lower() if self.settings.lower else text for text in examples.references]
        everything = "".join(references)
        chinese = len(re.findall(f"[{HAN}]", everything)) > len(everything) / 5
        sides = map(str, self.answer_all(examples.x, **options)), references
        score = bleu(*([bleu_tokens(text, chinese=chinese) for text in side] for side in sides))
        return Report(self.validate(examples) | {"bleu": score})

    def search(
        self, x: Corpus, beam: int = BEAM, top: int | None = None
    ) -> list[list[decoding.Hypothesis]]:
        for name, value in (("beam", beam), ("top", 1 if top is None else top)):
            check_range(name, value, 1, 100)
        width = max(beam, top or 1)
        return decoding.beam_search(
            self.model,
            self.ids(x, last=EOS),
            max_length=(3 * x.lengths + 20).tolist(),
            width=width,
            n_best=1 if top is None else width,
            length_penalty=1.0,
            banned=[UNK] if self.settings.tokens == "subwords" else [],
        )

    def answer(
        self, x: Corpus, beam: int = BEAM, top: int | None = None, **options: int
    ) -> list[Answer]:
        answers: list[Answer] = []
        for hypotheses in self.search(x, beam, top):
            scores: dict[str, float] = {}  # different subwords may spell one text
            for hypothesis in hypotheses:
                text = self.target_tokenizer.join(self.target_vocabulary.decode(hypothesis.tokens))
                scores.setdefault(re.sub("[\t\n]", " ", text), hypothesis.score)
            answers.append(next(iter(scores)) if top is None else list(scores.items())[:top])
        return answers
