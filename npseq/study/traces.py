"""Traces: what the recurrent layers and the attentions of a model compute, as it runs."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

from npseq import nn
from npseq.errors import InputError
from npseq.functions.watching import watcher
from npseq.nn.recurrent_base import Recurrent
from npseq.ops.operation import Array
from npseq.study.attention_traces import AttentionTrace, Watcher
from npseq.study.part_traces import EmbeddingTrace, Key, no_name, nothing_recorded, unpacked
from npseq.study.recurrent_traces import RecurrentTrace

Part: TypeAlias = RecurrentTrace | AttentionTrace | EmbeddingTrace


class Trace:
    """`parts` has the trace of each layer, by its name in `named_modules()`.

    `trace[name]` and `trace[name, layer, direction or head]` read the part that has this name, or
    one of a stack of such parts. See `RecurrentTrace` and `AttentionTrace` for the arrays.
    """

    def __init__(self, model: nn.Module | None) -> None:
        self.parts: dict[str, Part] = {}
        self._paths = {} if model is None else {id(m): path for path, m in model.named_modules()}
        self._model = model  # keeps those ids in use
        for path, module in () if model is None else model.named_modules():
            if isinstance(module, Recurrent):
                self.parts[path] = RecurrentTrace(module)
            elif isinstance(module, nn.MultiheadAttention | nn.SoftAttention):
                self.parts[path] = AttentionTrace(isinstance(module, nn.MultiheadAttention))
            elif isinstance(module, nn.Embedding):
                self.parts[path] = EmbeddingTrace(module)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts.values() for name in part.names))

    @property
    def calls(self) -> list[Part]:
        """A trace of each call alone, if there is one recurrent layer or attention."""
        paths = [path for path, part in self.parts.items() if not isinstance(part, EmbeddingTrace)]
        if len(paths) > 1:
            raise _which_part(paths, ".calls")
        return [call for path in paths for call in self.parts[path].calls]

    def __getitem__(self, key: Key) -> Array:
        name, layer, within = unpacked(key)
        parts = {path: part for path, part in self.parts.items() if name in part.names}
        if not parts:
            raise no_name(name, self.names) if self.parts else nothing_recorded()
        if len({re.sub(r"\d+", "", path) for path in parts}) > 1:  # they are no stack
            raise _which_part(list(parts), f"[{name!r}]")
        layers = [(part, i) for part in parts.values() for i in range(part.layers)]
        if layer not in range(len(layers)):
            raise InputError(f"trace: the layers are {list(range(len(layers)))}, got {layer!r}")
        part, i = layers[layer]
        return part[name, i] if within is None else part[name, i, within]

    def __repr__(self) -> str:
        return "\n".join(f"{path or '(model)'}: {part}" for path, part in self.parts.items())

    def _listeners(self) -> list[AttentionTrace]:
        """The part that is attending now, if it is one of ours.

        A function does not know its caller, and telling it would cost time outside a trace. So
        this looks up the call stack for the nearest method of one of the model's modules.
        """
        frame, path = inspect.currentframe(), "" if self._model is None else None
        while frame is not None and path is None:
            path, frame = self._paths.get(id(frame.f_locals.get("self"))), frame.f_back
        if path is None:
            return []
        while not isinstance(part := self.parts.setdefault(path, AttentionTrace()), AttentionTrace):
            path += ".attention"  # a subclass of another kind of part may attend as well
        return [part]


def _which_part(paths: list[str], then: str) -> InputError:
    return InputError(
        f"trace: say which part, as in trace.parts[{paths[0]!r}]{then}. There are "
        + ", ".join(paths)
    )


@contextmanager
def trace(model: nn.Module | Callable[..., object], /) -> Iterator[Trace]:
    """Record a layer, or all those of a model, while it is called in the `with` block.

    For a function, such as `F.scaled_dot_product_attention`, it records every attention in the
    block. The gradients are those of the latest backward pass, which may come after the block.
    """
    if not isinstance(model, nn.Module) and not inspect.isroutine(model):
        mend = ". Pass its .model" if isinstance(getattr(model, "model", 0), nn.Module) else ""
        raise InputError(
            f"trace: expected a module or a function, got {type(model).__name__}{mend}"
        )
    owner = getattr(model, "__self__", model)  # a method stands for its module
    record, outer = Trace(owner if isinstance(owner, nn.Module) else None), watcher.get()

    def listeners() -> list[AttentionTrace]:
        return record._listeners() + (outer.listeners() if isinstance(outer, Watcher) else [])

    with ExitStack() as undo:
        undo.callback(watcher.reset, watcher.set(Watcher(listeners)))
        for part in record.parts.values():
            if not isinstance(part, AttentionTrace):
                undo.enter_context(part.recording())
        yield record
