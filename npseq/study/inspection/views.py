"""What the page shows, as the JSON that page.js reads. There is a function for each section."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import TypeAlias

import numpy as np

from npseq import models, nn
from npseq.errors import InputError
from npseq.ops.operation import Array
from npseq.study.attention_traces import AttentionTrace
from npseq.study.inspection.reading import Token
from npseq.study.inspection.run import Run
from npseq.study.notation import most_telling
from npseq.study.recurrent_traces import RecurrentTrace

View: TypeAlias = dict[str, object]

ALTERNATIVES, PHRASES, UNITS = 5, 12, 256  # the most that are shown
TITLES = {
    "a": "state a",
    "c": "memory c",
    "c_tilde": "candidate c̃",
    "Gamma_u": "update gate Γu",
    "Gamma_f": "forget gate Γf",
    "Gamma_o": "output gate Γo",
    "Gamma_r": "reset gate Γr",
}


def texts(run: Run) -> dict[str, list[Token]]:
    """The input, the outputs, and what a decoder reads: its own outputs, one step late."""
    reading = run.reading
    outputs = list(reading.outputs)
    outputs += [Token(reading.choices[i]) for i in run.chosen[len(outputs) :]]
    decoder = [Token("<sos>", "special"), *outputs[:-1]] if reading.task == "translate" else []
    return {"input": reading.tokens, "output": outputs, "decoder": decoder}


def text_of(run: Run, path: str) -> str:
    """Which of the `texts` the steps of this part stand for."""
    return "decoder" if run.reading.task == "translate" and "encoder" not in path else "input"


def everything(run: Run) -> View:
    reading, groups = run.reading, attentions(run)
    view: View = {
        "task": reading.task,
        "about": reading.about,
        "answer": reading.answer,
        "texts": {name: [t._asdict() for t in text] for name, text in texts(run).items()},
        "phrases": phrases(run),
        "recurrent": list(recurrent_layers(run)),
        "attention": [
            {"title": title, "queries": queries, "keys": keys}
            | {"layers": [list(map(_packed, heads)) for heads in layers]}
            for (title, queries, keys), layers in groups.items()
        ],
    }
    if reading.task == "encode":
        return view
    falls = run.hiding_each()
    overall = run.estimated_falls() if falls is None else falls[run.focus].sum(0)
    return view | {
        "outputs": list(outputs(run)),
        "blank": reading.blank,
        "mattered": _packed(overall[None]),
        "matteredToEach": None if falls is None else _packed(falls),
        "alignment": alignment(groups, falls) if reading.task == "translate" else None,
    }


def outputs(run: Run) -> Iterator[View]:
    """Each output's likeliest choices. The one that was made is always among them."""
    count = min(ALTERNATIVES, run.log_p.shape[1])
    for log_p, chosen in zip(run.log_p, run.chosen.tolist()):
        best = sorted(np.argpartition(-log_p, count - 1)[:count].tolist(), key=lambda i: -log_p[i])
        best = best if chosen in best else [*best[:-1], chosen]
        yield {
            "choices": [run.reading.choices[i] for i in best],
            "p": np.exp(log_p[best]).tolist(),
            "chosen": best.index(chosen),
            "bits": abs(float(log_p[chosen] / np.log(2))),
        }


def recurrent_layers(run: Run) -> Iterator[View]:
    for path, part in run.trace.parts.items():
        rnn = dict(run.reading.model.named_modules())[path]
        if not isinstance(part, RecurrentTrace) or not isinstance(rnn, nn.RNNBase):
            continue
        states = rnn.cell.states
        names = [name for name in part.names if name[1:] not in states]  # all but the gradients
        for layer, direction in product(range(part.layers), range(1 + rnn.bidirectional)):
            gradients = {s: part[f"d{s}", layer, direction][:, 0].astype(float) for s in states}
            influence, quantities = sum(abs(g).sum(0) for g in gradients.values()), []
            for name in sorted(names, key=lambda name: name not in states):
                with suppress(InputError):  # a user's cell need not give its gates
                    values = part[name, layer, direction][:, 0]
                    units = most_telling(values, influence)[:UNITS]
                    quantities.append(
                        {"name": name, "title": TITLES.get(name, name.replace("Gamma_", "gate Γ"))}
                        | {"units": units.tolist(), "values": _packed(values.T[units])}
                    )
            title = [
                path.split(".")[0] if run.reading.task == "translate" else "",
                f"layer {layer}" if part.layers > 1 else "",
                ["left to right", "right to left"][direction] if rnn.bidirectional else "",
            ]
            yield {
                "title": ", ".join(filter(None, title)),
                "text": text_of(run, path),
                "size": rnn.hidden_size,
                "quantities": quantities,
                "gradients": {
                    state: np.nan_to_num(np.hypot.reduce(abs(g), 1)).tolist()
                    for state, g in gradients.items()
                },
            }


def attentions(run: Run) -> dict[tuple[str, str, str], list[Array]]:
    """For each (title, text of the queries, text of the keys), each layer's (heads, L, S)."""
    groups = defaultdict(list)
    for path, part in run.trace.parts.items():
        if not isinstance(part, AttentionTrace):
            continue
        if text_of(run, path) == "input":
            kind = "source to itself" if run.reading.task == "translate" else "", "input", "input"
        elif re.search(r"\bself_attn$", path):
            kind = "translation to itself", "decoder", "decoder"
        else:
            kind = "translation to source", "output", "input"
        groups[kind].append(_weights(run, part))
    return groups


def _weights(run: Run, part: AttentionTrace) -> Array:
    if len(run.windows) == 1:
        return part["weights"][0] if part.has_heads else part["weights"]
    count, calls = len(run.reading.tokens), part.calls
    whole = np.zeros((calls[0]["weights"].shape[1], count, count), np.float32)
    for (at, _), call in reversed(list(zip(run.windows, calls))):  # the earlier has more context
        whole[:, at] = 0
        whole[:, np.array(at)[:, None], at] = call["weights"][0]
    return whole


def alignment(groups: dict[tuple[str, str, str], list[Array]], falls: Array | None) -> View | None:
    """The last layer's attention to the source; for a model with none, what hiding shows."""
    for (_, queries, _), layers in groups.items():
        if queries == "output":
            by = "heads" if len(layers) * len(layers[-1]) > 1 else "attention"
            return {"by": by, "weights": _packed(layers[-1].mean(0))}
    if falls is None:
        return None
    shares = falls.clip(0)
    return {"by": "hiding", "weights": _packed(shares / shares.sum(1, keepdims=True).clip(1e-9))}


def phrases(run: Run) -> list[View]:
    """Where a CNN's filters responded most. A filter's push is its response times its gradient."""
    if not isinstance(model := run.reading.model, models.TextCNN):
        return []
    pushes: defaultdict[tuple[int, int], dict[int, float]] = defaultdict(dict)
    for height, layer in zip(model.convolutions.heights, model.convolutions.layers):
        (((y,), (dy,)),) = run.passes(layer)  # (filters, windows)
        for number, (start, push) in enumerate(zip(y.argmax(1).tolist(), (y * dy).sum(1).tolist())):
            if push:
                pushes[start, start + height][number] = push
    strongest = sorted(pushes.items(), key=lambda pair: -abs(sum(pair[1].values())))[:PHRASES]
    return [
        {"span": span, "push": sum(by.values()), "filters": sorted(by, key=lambda n: -abs(by[n]))}
        for span, by in strongest
    ]


def _packed(matrix: Array) -> View:
    """In float16, which is finer than any colour and a fifth as long as JSON's digits."""
    largest = np.finfo(np.float16).max
    halves = np.nan_to_num(matrix).clip(-largest, largest).astype("<f2")
    return {"columns": matrix.shape[1], "halves": base64.b64encode(halves.tobytes()).decode()}
