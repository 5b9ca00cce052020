"""Holding a learner's own cell to the contract in `ops/recurrent/cell.py`."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from npseq.autograd.contract import read_only
from npseq.errors import InputError
from npseq.ops.operation import Array, Outer, Shape
from npseq.ops.products import outer_sum
from npseq.ops.recurrent.cell import Arrays, Cell, Stepped


def checked_cell(kind: type[Cell]) -> type[Cell]:
    """The cell, with the shape of all that it returns checked, and its arrays kept apart."""
    return kind if kind.__module__.startswith("npseq.ops.") else _checked(kind)  # type: ignore[arg-type]


@cache
def _checked(kind: type[Cell]) -> type[Cell]:
    name, dstates = kind.__name__, [f"d{state}_prev" for state in kind.states]
    unused: list[int] | None = None

    class Checked(kind):  # type: ignore[valid-type, misc]
        def __init__(self, *parameters: Array) -> None:
            super().__init__(*map(read_only, parameters))
            self._parameters = parameters

        def step(self, z_x: Array, state: Arrays) -> Stepped:
            shape, shapes = z_x.shape, [s.shape for s in state]
            answer = super().step(z_x, tuple(map(read_only, state)))
            if not (_is_pair(answer) and callable(answer[1])):
                raise InputError(f"{name}: step must return ({', '.join(kind.states)},), backward")
            new, rule = answer

            def backward(*dstate: Array) -> tuple[Arrays, Arrays]:
                answer = rule(*[ds.copy() for ds in dstate])
                if not (_is_pair(answer) and isinstance(answer[1], tuple | list) and answer[1]):
                    raise InputError(f"{name}: backward must return ({', '.join(dstates)},), (dz,)")
                dprevious, (dz, *terms) = answer
                labels = ["dz", *[f"term {i}" for i in range(len(terms))]]
                counts = [len(term) if np.ndim(term) == len(shape) else 1 for term in terms]
                blocks = [shape, *[(count, *shape[1:]) for count in counts]]
                return (
                    _fitted(name, dstates, dprevious, shapes, z_x.dtype),
                    _fitted(name, labels, (dz, *terms), blocks, z_x.dtype),
                )

            return _fitted(name, kind.states, new, shapes, z_x.dtype), backward

        def parameter_gradients(self, a_prev: Array, dz: Array, *terms: Array) -> Arrays:
            nonlocal unused
            W_hh, _, *extra = self._parameters
            given = super().parameter_gradients(*map(read_only, (a_prev, dz, *terms)))
            if isinstance(given, tuple | list):
                given = [outer_sum(*g) if isinstance(g, Outer) else g for g in given]
            labels = [
                f"the gradient of {p}" for p in ("weight_hh", *kind.extra_parameters(W_hh.shape[2]))
            ]
            gradients = _fitted(
                name, labels, given, [p.shape[1:] for p in (W_hh, *extra)], dz.dtype
            )
            if kind.parameter_gradients is Cell.parameter_gradients:
                unused = unused_gates(kind, *self._parameters) if unused is None else unused
                gradients[0].reshape(len(kind.gates), -1)[unused] = 0
            return gradients

        def input_bias(self, b_ih: Array, b_hh: Array) -> Array:
            b = super().input_bias(read_only(b_ih), read_only(b_hh))
            return _fitted(name, ["input_bias"], [b], [b_ih.shape], b_ih.dtype)[0]

        def hidden_bias_gradient(self, db: Array, *terms: Array) -> Array:
            db_hh = super().hidden_bias_gradient(db.copy(), *terms)
            return _fitted(name, ["the gradient of bias_hh"], [db_hh], [db.shape], db.dtype)[0]

    Checked.__name__ = name
    return Checked


def _is_pair(answer: object) -> bool:
    return isinstance(answer, tuple | list) and len(answer) == 2


def _fitted(
    name: str, labels: Sequence[str], values: object, shapes: Sequence[Shape], dtype: np.dtype
) -> Arrays:
    """Copies of the values, if there is one of the right shape for each label."""
    if not isinstance(values, tuple | list) or len(values) != len(labels):
        got = f"{len(values)} of them" if isinstance(values, tuple | list) else "no tuple"
        raise InputError(f"{name}: expected a tuple ({', '.join(labels)},), but got {got}")
    for label, value, shape in zip(labels, values, shapes):
        if np.shape(value) != shape:
            raise InputError(f"{name}: {label} has shape {np.shape(value)}, but must have {shape}")
    return tuple([np.array(value, dtype, order="C") for value in values])


def unused_gates(kind: type[Cell], W_hh: Array, *others: Array) -> list[int]:
    """The gates that have no recurrent weights, as minGRU's have none: a change to their block of
    W_hh changes no state, so its gradient is 0 and not Σₜ dzₜ a_prevₜᵀ."""
    (D, _, H), G, rng = W_hh.shape, len(kind.gates), np.random.default_rng(0)
    draws = rng.uniform(-1, 1, (G + len(kind.states), 64, D, H)).astype(W_hh.dtype)
    weights = rng.uniform(-1, 1, (D, G, H, H)).astype(W_hh.dtype) / H

    def next_state(doubled: int | None) -> Array:
        W = weights.copy()
        if doubled is not None:
            W[:, doubled] *= 2
        cell = kind(W.reshape(W_hh.shape), *others)
        return np.array(cell.step(draws[:G].copy(), tuple(draws[G:].copy()))[0])

    plain = next_state(None)
    return [gate for gate in range(G) if np.array_equal(next_state(gate), plain)]
