"""A model's shapes and parameter counts, layer by layer."""

from collections import defaultdict
from contextlib import ExitStack
from typing import NamedTuple

import npseq
from npseq import Tensor, nn
from npseq.decoding import evaluating
from npseq.errors import InputError
from npseq.nn.utils.rnn import PackedSequence


class Row(NamedTuple):
    """One module: the shapes of its first call, and the parameters that it holds itself."""

    name: str
    kind: str
    input: str
    output: str
    calls: int
    parameters: int


class Summary(NamedTuple):
    """Prints as a table. A parameter that layers share counts once, at the first of them."""

    rows: list[Row]
    parameters: int
    trainable: int

    def __repr__(self) -> str:
        table = [tuple(map(str.capitalize, Row._fields))]
        table += [(*row[:4], str(row.calls), f"{row.parameters:,}") for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*table)]
        lines = [
            "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<<<>>", widths))
            for row in table
        ]
        rule, total = "-" * len(lines[0]), f"{self.parameters:,} parameters"
        return "\n".join(
            [lines[0], rule, *lines[1:], rule, f"{total}, {self.trainable:,} trainable"]
        )


def _shapes(value: object) -> str:
    """The shapes of the tensors in a value, with brackets round an inner group."""
    if isinstance(value, PackedSequence):
        return f"packed {_shapes(value.data)}"
    if isinstance(value, Tensor):
        return str(tuple(value.shape))
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, tuple | list):
        return ""
    parts = [
        (text, isinstance(part, Tensor | PackedSequence))
        for part in value
        if (text := _shapes(part))
    ]
    return ", ".join(text if single else f"[{text}]" for text, single in parts)


def summary(model: nn.Module, /, *inputs: object, **options: object) -> Summary:
    """Run `model(*inputs, **options)` once and list its modules.

    It runs in evaluation mode, and leaves the modes and the random generator as they were.
    """
    if not isinstance(model, nn.Module):
        raise InputError(f"summary: expected an nn.Module, got {type(model).__name__}")
    calls: dict[int, list[tuple[str, str]]] = defaultdict(list)

    def note(module: nn.Module, args: tuple, keywords: dict[str, object], output: object) -> None:
        calls[id(module)].append((_shapes([*args, *keywords.values()]), _shapes(output)))

    with ExitStack() as undo, evaluating(model):
        undo.callback(npseq.set_rng_state, npseq.get_rng_state())
        for module in model.modules():
            undo.enter_context(module.register_forward_hook(note, with_kwargs=True))
        model(*inputs, **options)

    rows = []
    counted: set[Tensor] = set()
    for name, module in model.named_modules():
        own = set(module.parameters(recurse=False)) - counted
        counted |= own
        seen, size = calls[id(module)], sum(p.numel() for p in own)
        if seen or size:
            first = seen[0] if seen else ("", "")
            rows.append(Row(name or "(model)", type(module).__name__, *first, len(seen), size))
    trainable = sum(p.numel() for p in counted if p.requires_grad)
    return Summary(rows, sum(row.parameters for row in rows), trainable)
