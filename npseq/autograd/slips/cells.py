"""One step of a recurrent cell as a rule, with each gate's z as an argument of its own."""

import numpy as np

from npseq.autograd import cell_contract
from npseq.autograd.slips.report import OF
from npseq.autograd.slips.rule import Rule, dense
from npseq.ops.operation import Array, Backward, Gradients
from npseq.ops.recurrent.cell import Arrays, Cell


def layer_names(kind: type[Cell], count: int) -> list[str]:
    """Names for the `count` arguments of a layer or a single-step cell."""
    weights = ["weight_ih", "weight_hh", "bias_ih", "bias_hh", *kind.extra_parameters(1)]
    states = [f"the first {state}" for state in kind.states]
    return ["x", *states, *weights, *[f"{name}_reverse" for name in weights]][:count]


def step_rule(kind: type[Cell], batch: int, directions: int, hidden: int, bias: bool) -> Rule:
    """The step at random values, with the gradients of the parameters that it uses."""
    if kind.__module__ == cell_contract.__name__:
        kind = kind.__bases__[0]  # as it was written: the wrapper would stop at a wrong shape
    G, S, D, rng = len(kind.gates), len(kind.states), directions, np.random.default_rng(0)
    inputs = [f"z_{gate}" for gate in kind.gates] + [f"{state}_prev" for state in kind.states]
    shapes = {"weight_hh": (G * hidden, hidden), "bias_hh": (G * hidden,)}
    shapes |= kind.extra_parameters(hidden)
    arguments: list = [rng.uniform(-1, 1, (batch, D, hidden)) for _ in inputs]
    arguments += [rng.uniform(-1, 1, (D, *shape)) / hidden**0.5 for shape in shapes.values()]
    arguments[G + S + 1] = arguments[G + S + 1] if bias else None
    labels = [f"d{name}" for name in inputs] + [OF + name for name in shapes]
    has_default = kind.parameter_gradients is Cell.parameter_gradients
    unused = cell_contract.unused_gates(kind, *arguments[G + S :]) if has_default else []

    def forward(*arrays: Array) -> tuple[Arrays, Backward]:
        z_x, state, parameters = np.array(arrays[:G]), arrays[G : G + S], arrays[G + S :]
        cell, a_prev = kind(*parameters), state[0].copy()
        if bias:
            b = np.array([cell.input_bias(np.zeros_like(b_hh), b_hh) for b_hh in parameters[1]])
            z_x += b.reshape(D, G, 1, -1).transpose(1, 2, 0, 3)
        new, step_backward = cell.step(z_x, state)

        def of_parameters(d: int, terms: Arrays) -> list[Array]:
            dz, *others = [np.concatenate(np.array(term)[:, :, d], axis=1) for term in terms]
            dW_hh, *dextra = cell.parameter_gradients(a_prev[:, d], dz, *others)
            gradients = dW_hh, cell.hidden_bias_gradient(dz.sum(0), *others), *dextra
            dxs = [dense(dx, np.shape(p)[1:]) for dx, p in zip(gradients, parameters, strict=True)]
            dxs[0].reshape(G, -1)[unused] = 0
            return dxs

        def backward(*dstate: Array) -> Gradients:
            dprevious, terms = step_backward(*dstate)
            if np.shape(terms[0]) != z_x.shape or len(dprevious) != S:
                raise ValueError("not a cell's backward")  # the engine's own error says more
            dparameters = zip(*[of_parameters(d, terms) for d in range(D)])
            return *terms[0], *dprevious, *map(np.array, dparameters)

        return tuple(new), backward

    terms = {i: label for i, label in enumerate(labels) if arguments[i] is not None}
    dys = [rng.standard_normal((batch, D, hidden)) for _ in kind.states]
    names, upstream = [*inputs, *shapes], [f"d{state}" for state in kind.states]
    return Rule(kind.__name__, forward, arguments, names, terms, dys, sums=False, upstream=upstream)
