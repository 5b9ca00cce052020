"""Four tiny experiments: train a model, show what it predicts, and check its gradients."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tqdm import trange

import npseq
from npseq import Tensor, models, optim
from npseq.autograd import gradient_error
from npseq.models.classifier import Classifier
from npseq.nn.utils.rnn import pad_sequence
from npseq.text import Vocabulary

LEARNING_RATE = 0.02
CHECKED = 40  # elements of each parameter whose gradient is compared with finite differences


class Experiment(NamedTuple):
    title: str
    model: Callable[[int, int], Classifier]  # from the numbers of tokens and of classes
    examples: list[tuple[Sequence[str], str]]  # (tokens, answer)
    steps: int
    separator: str = " "


class Result(NamedTuple):
    predictions: list[str]
    loss: float
    gradient_error: float


def last_tokens(sequences: Sequence[Sequence[str]]) -> list[tuple[Sequence[str], str]]:
    """Examples that ask for each sequence's last token, given the others."""
    return [(tokens[:-1], tokens[-1]) for tokens in sequences]


SENTENCES = "i like dog", "i love coffee", "i hate milk"
OPINIONS = {
    "i love you": "good",
    "he loves me": "good",
    "she likes baseball": "good",
    "i hate you": "bad",
    "sorry for that": "bad",
    "this is awful": "bad",
}
WORDS = "make", "need", "coal", "word", "love", "hate", "live", "home", "hash", "star"
LONG_SENTENCE = (
    "GitHub Actions makes it easy to automate all your software workflows "
    "from continuous integration and delivery to issue triage and more"
)
PREFIXES = [LONG_SENTENCE.split()[: i + 1] for i in range(1, len(LONG_SENTENCE.split()))]

EXPERIMENTS = (
    Experiment(
        "TextRNN: the third word of a sentence",
        models.TextRNN,
        last_tokens([sentence.split() for sentence in SENTENCES]),
        steps=400,
    ),
    Experiment(
        "TextCNN: a good or a bad opinion",
        partial(models.TextCNN, embedding_size=4, heights=(2,), filters=8),
        [(sentence.split(), opinion) for sentence, opinion in OPINIONS.items()],
        steps=400,
    ),
    Experiment(
        "TextLSTM: the last letter of a word",
        models.TextLSTM,
        last_tokens(WORDS),
        steps=200,
        separator="",
    ),
    Experiment(
        "BiLSTM: the next word after each beginning of a sentence",
        models.BiLSTM,
        last_tokens(PREFIXES),
        steps=600,
    ),
)


def worst_gradient_error(model: Classifier, ids: Tensor, labels: Tensor) -> float:
    """Backward against central differences, on a float64 copy of the model."""
    twin = copy.deepcopy(model).double()
    return gradient_error(lambda *_: twin.loss(ids, labels), twin.parameters(), sample=CHECKED)


def run(experiment: Experiment, seed: int = 0) -> Result:
    """Train on all the examples at once, with Adam, and predict each one's answer."""
    inputs, answers = zip(*experiment.examples)
    vocabulary, classes = Vocabulary.build(inputs), sorted(set(answers))
    rows = [npseq.tensor(vocabulary.encode(list(tokens))) for tokens in inputs]
    ids = pad_sequence(rows, batch_first=True)
    labels = npseq.tensor([classes.index(answer) for answer in answers])

    npseq.manual_seed(seed)
    model = experiment.model(len(vocabulary), len(classes))
    error = worst_gradient_error(model, ids, labels)  # now, since training takes gradients to 0
    optimizer = optim.Adam(model.parameters(), lr=LEARNING_RATE)
    with trange(experiment.steps, desc="  training", unit="step", ncols=88) as progress:
        for _ in progress:
            loss = model.loss(ids, labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            progress.set_postfix_str(f"loss {loss:.4f}", refresh=False)
    with npseq.no_grad():
        predictions = [classes[i] for i in model(ids).argmax(1).tolist()]
        return Result(predictions, model.loss(ids, labels).item(), error)


def report(experiment: Experiment, result: Result) -> str:
    lines, right = [], 0
    for (tokens, answer), prediction in zip(experiment.examples, result.predictions):
        shown = experiment.separator.join(tokens if len(tokens) <= 4 else ["...", *tokens[-4:]])
        right += prediction == answer
        remark = "" if prediction == answer else f"  (should be {answer})"
        lines.append(f"    {shown} -> {prediction}{remark}")
    return "\n".join(
        [
            *lines,
            f"  {right} of {len(lines)} training examples right, loss {result.loss:.5f}",
            f"  worst gradient error against finite differences: {result.gradient_error:.1e}",
        ]
    )


def main() -> None:
    for experiment in EXPERIMENTS:
        print(experiment.title, flush=True)
        print(report(experiment, run(experiment)), end="\n\n", flush=True)
