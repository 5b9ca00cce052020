"""Aligned many to many: a tag for each word."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import chain
from unicodedata import normalize

import numpy as np

import npseq
from npseq import Tensor, models
from npseq.nn import functional as F
from npseq.tasks.base_task import CELLS, Task, Vocabularies, is_cell, recurrent_options
from npseq.tasks.examples import Batch, Examples
from npseq.tasks.labels import Labels, collect_labels
from npseq.tasks.reading import DataFile, Reader
from npseq.tasks.reports import Report, class_scores, label_report
from npseq.tasks.settings import Settings, Value
from npseq.tasks.viterbi import transition_scores, viterbi
from npseq.text import PAD, Vocabulary, accuracy, conll, span_f1
from npseq.text.corpus import Corpus
from npseq.text.files import FilePath, error_at, suffix_of
from npseq.text.segmenting import Segmenter
from npseq.text.tags import find_spans, scheme_of

EMBEDDING_SCALE = 0.03  # see classify.py
TRANSITION_WEIGHT = 0.25  # small, because the network has seen the neighbouring words itself
MOST_TAGS = 500
WORD_END = 6  # the character CNN reads this many characters from each end of a word


class Tag(Task):
    """Names are mostly words never seen in training, so each word's spelling is read too."""

    name = "tag"
    choices = ("bilstm", *CELLS)
    max_length = 5000
    epochs, minutes = 50, 2.0
    best_by, luck = "f1", 1.0
    held_out = 0.1

    model: models.Tagger

    @classmethod
    def defaults(cls, chosen: Settings) -> dict[str, Value]:
        usual: dict[str, Value] = {
            "word_column": None,
            "tag_column": None,
            "lower": True,
            "embedding": 256,
            "hidden": 128,
            "layers": 1,
            "batch_size": 64,
            "lr": 0.007,
            "weight_decay": 0.2,
            "dropout": 0.5,
            "word_dropout": 4.0,
            "adversarial": 0.25,
            "label_smoothing": 0.1,
        }
        if is_cell(chosen.model):
            usual["bidirectional"] = True
        return usual

    def cut(self, texts: Iterable[str]) -> Corpus:
        return Corpus.of(map(self._segment, texts))

    def _sentences(self, file: DataFile) -> list[conll.TaggedSentence]:
        return conll.read_conll(
            file.path,
            file.encoding,
            word_column=self.settings.word_column,
            tag_column=self.settings.tag_column,
            skip_bad_rows=file.skip_bad_rows,
        )

    def parse(self, file: DataFile) -> Examples:
        # A document repeats its names, so validating on a part of one would flatter the model.
        # Without enough documents, runs of neighbouring sentences stand in for them.
        lines, words, tags, documents = zip(*self._sentences(file))
        runs = np.arange(len(lines)) // min(1 + len(lines) // 50, 50)
        groups = np.array(documents) if len(set(documents)) >= 10 else runs
        return Examples(Corpus.of(self.in_time(words)), Corpus.of(tags), np.array(lines), groups)

    def _folded(self, word: str) -> str:
        return word.lower() if self.settings.lower else word

    def _composed(self, word: str) -> str:
        """With é as one character, as training counts it, unless the model knows it as two."""
        return word if all(letter in self.alphabet for letter in word) else normalize("NFC", word)

    def id_of(self, token: str) -> int:
        return super().id_of(self._folded(self._composed(token)))

    def collect(self, train: Examples, everything: Examples, file: FilePath) -> Vocabularies:
        words, letters = Counter[str](), Counter[str]()
        for word, count in zip(train.x.types, train.x.counts().tolist()):
            word = normalize("NFC", word)
            words[self._folded(word)] += count
            letters.update(dict.fromkeys(word, count))
        common = words.most_common(self.settings.vocabulary_size)
        return {
            "words": [word for word, count in common if count >= (self.settings.min_count or 1)],
            "characters": [letter for letter, count in letters.most_common() if count],
            "labels": collect_labels(everything, file, MOST_TAGS),
        }

    def build(self, vocabularies: Vocabularies) -> None:
        self.vocabulary = Vocabulary(vocabularies["words"])
        self.labels = Labels(vocabularies["labels"])
        self._segment = Segmenter(self.vocabulary)
        self.alphabet = Vocabulary(vocabularies["characters"])
        self.model = models.Tagger(
            len(self.vocabulary),
            len(self.labels),
            bidirectional=self.settings.bidirectional or self.settings.model == "bilstm",
            num_characters=len(self.alphabet),
            **recurrent_options(self.settings, self.own_cell),
        )
        self.model.embedding.weight.data.mul_(EMBEDDING_SCALE)
        self._add_transitions()

    def _add_transitions(self) -> None:
        self._transitions = npseq.zeros(len(self.labels), len(self.labels))
        self.model.register_buffer("transitions", self._transitions)

    def show(self, examples: Examples) -> list[str]:
        return [*super().show(examples), f"Tags: {self.labels.describe(examples.y)}"]

    def check(self, examples: Examples, file: FilePath) -> None:
        try:
            scheme_of([*self.labels, *examples.y.types])
        except ValueError as error:
            problem = f"its tags and the model's are of different schemes: {error}"
            raise error_at(file, examples.lines[0], problem) from None
        self.labels.name_the_new(examples.y, file)

    def prepare(self, train: Examples) -> None:
        super().prepare(train)
        ids = train.y.table(self.labels.id_of)
        scores = transition_scores((ids[codes].tolist() for codes in train.y), len(self.labels))
        self._transitions.copy_(npseq.from_numpy(TRANSITION_WEIGHT * scores))

    def _spelling(self, word: str) -> list[int]:
        word = self._composed(word)
        ends = word[:WORD_END] + word[WORD_END:][-WORD_END:]
        return self.alphabet.encode(ends, sos=True, eos=True) + [PAD] * (2 * WORD_END - len(ends))

    def _logits(self, x: Corpus) -> Tensor:
        """(words, tags): the words of all the sentences, one after another."""
        ids = self.ids(x)
        return self.model(ids, characters=npseq.from_numpy(x.padded(self._spelling)))[ids != PAD]

    def _tags(self, logits: Tensor, x: Corpus) -> list[list[str]]:
        A, sentences = self._transitions.numpy(), logits.split(x.lengths.tolist())
        return [[self.labels[tag] for tag in viterbi(scores.numpy(), A)] for scores in sentences]

    def loss(self, batch: Batch) -> Tensor:
        tags = npseq.from_numpy(self.labels.ids(batch.y))
        smoothing = self.settings.label_smoothing
        return F.cross_entropy(self._logits(batch.x), tags, label_smoothing=smoothing)

    def test(self, examples: Examples, **options: int) -> Report:
        logits, predicted, expected = [], [], []
        for x, y in self.batches(examples):
            logits.append(self._logits(x))
            predicted += self._tags(logits[-1], x)
            expected += self.labels.names(y)
        guesses, answers = list(chain(*predicted)), list(chain(*expected))
        right = accuracy(guesses, answers)
        scores = self.labels.loss(npseq.cat(logits), answers) | {"accuracy": right, "f1": right}
        report = label_report(scores, guesses, answers)

        # Parts of speech mark no spans, so each word counts alone and F1 is the accuracy.
        scheme = scheme_of([*self.labels, *answers])
        if any(scheme[tag] != ("I", tag) for tag in self.labels):
            found, names = (
                [
                    (span[0] or "span", (i, span))
                    for i, tags in enumerate(sentences)
                    for span in find_spans(tags, scheme)
                ]
                for sentences in (predicted, expected)
            )
            scores["f1"], report.classes = span_f1(predicted, expected), class_scores(found, names)
        return report

    def answer(self, x: Corpus, **options: int) -> list[str]:
        return [
            " ".join(f"{word}/{tag}" for word, tag in zip(words, tags))
            for words, tags in zip(x.tokens(), self._tags(self._logits(x), x))
        ]

    def own_reader(self, name: FilePath, start: str) -> Reader | None:
        """The records of a file like the training file are its sentences."""
        if suffix_of(name) in conll.SUFFIXES or conll.begins_sentences(start, set(self.labels)):
            return partial(conll.untagged, word_column=self.settings.word_column)
        return None
