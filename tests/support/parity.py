"""The one comparison with PyTorch: value, shape, dtype and gradients.

A case runs twice, once on each library. It is a function of a `Side`, or a line of source whose
last expression is the result, such as "y = x.clone(); y[0] = 1; y". The source sees `torch`, `nn`,
`F`, `rnn`, `np`, `inf`, `nan`, the tensors of `INPUTS`, and `Side`'s `leaf`, `randn` and `layer`.
"""

import ast
import copy
import warnings

import numpy as np
import pytest

import npseq

REFUSALS = (ValueError, RuntimeError, IndexError, TypeError, KeyError, ZeroDivisionError)


def _normal(*shape):
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape)


INPUTS = {
    "s": np.array(0.7),
    "one": np.array([[-1.3]]),
    "empty": np.zeros((0, 3)),
    "v": _normal(4),
    "x": _normal(3, 4),
    "y": np.cos(7 * _normal(3, 4)),
    "col": _normal(3, 1),
    "w": _normal(4, 5),
    "sq": _normal(4, 4),
    "cube": _normal(2, 3, 4),
    "batch": _normal(2, 4, 5),
    "pos": np.exp(_normal(3, 4) / 2),
    "prob": 1 / (1 + np.exp(-_normal(3, 4))),
    "f": _normal(3, 4).astype(np.float32),
    "ties": np.array([[2.0, 5, 5, 1], [0, 0, 0, 0], [-1, 3, -1, 3]]),
    "i": np.array([[3, -1, 4, 1], [5, 9, -2, 6], [7, 8, 2, -3]]),
    "i32": np.array([4, 1, -3, 2], np.int32),
    "u8": np.array([200, 1, 100, 7], np.uint8),
    "ids": np.array([[2, 0, 2], [1, 3, 0], [3, 3, 1]]),
    "labels": np.array([2, 0, 3]),
    "mask": np.array([[1, 0, 0, 1], [0, 0, 1, 0], [1, 1, 0, 1]], bool),
}


def pytorch():
    return pytest.importorskip("torch")


class Side:
    """One library, and the leaves that a case made on it."""

    def __init__(self, library, weights):
        self.torch = library
        self.leaves = []
        self._weights = weights  # PyTorch's side runs first and fills this; npseq's empties it
        self._rng = np.random.default_rng(0)

    def leaf(self, values):
        """A tensor of these values. If they are floats, its gradient is compared."""
        array = np.array(values)
        tensor = self.torch.tensor(array, requires_grad=array.dtype.kind == "f")
        self.leaves.append((f"input {len(self.leaves)}", tensor))
        return tensor

    def randn(self, *shape):
        return self.leaf(self._rng.standard_normal(shape))

    def layer(self, module):
        """The module in float64 on PyTorch's weights. Its parameters' gradients are compared."""
        module.double()
        if self._weights.filling:
            rng = np.random.default_rng(1)
            for p in module.parameters():  # weights of 1 and biases of 0 would hide faults
                p.detach().numpy()[...] += 0.1 * rng.standard_normal(tuple(p.shape))
            self._weights.append({k: to_numpy(t) for k, t in module.state_dict().items()})
        else:
            theirs = self._weights.pop(0)
            assert list(module.state_dict()) == list(theirs)
            module.load_state_dict({k: self.torch.tensor(a) for k, a in theirs.items()})
        self.leaves += module.named_parameters()
        return module

    def run(self, case):
        if callable(case):
            return case(self)
        tree, nn = ast.parse(case), self.torch.nn
        names = {"torch": self.torch, "nn": nn, "F": nn.functional, "rnn": nn.utils.rnn}
        names |= {"np": np, "inf": np.inf, "nan": np.nan, "copy": copy}
        names |= {"leaf": self.leaf, "randn": self.randn, "layer": self.layer}
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        names |= {name: self.leaf(INPUTS[name]) for name in INPUTS if name in used}
        last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, "<case>", "exec"), names)
        return eval(compile(ast.Expression(last.value), "<case>", "eval"), names) if last else None

    def observe(self, case):
        """Everything that is compared, by name."""
        results = dict(self._parts("result", self.run(case)))
        seen = {name: self._describe(value) for name, value in results.items()}
        rng, total = np.random.default_rng(2), 0
        for value in results.values():
            if isinstance(value, self.torch.Tensor) and value.requires_grad:
                # A random upstream gradient: that of a plain sum is blind to many faults.
                upstream = np.asarray(rng.standard_normal(tuple(value.shape)))
                total = total + (value * self.torch.tensor(upstream, dtype=value.dtype)).sum()
        if isinstance(total, self.torch.Tensor):
            total.backward()
        for n, (name, tensor) in enumerate(self.leaves):
            seen[f"{n}: {name} afterwards"] = self._describe(tensor)
            seen[f"{n}: gradient of {name}"] = self._describe(tensor.grad)
        return seen

    def _parts(self, name, value):
        if isinstance(value, (tuple, list, dict)):
            is_dict = isinstance(value, dict)
            yield f"keys of {name}", list(value) if is_dict else len(value)
            for key, part in value.items() if is_dict else enumerate(value):
                yield from self._parts(f"{name}[{key!r}]", part)
        else:
            yield name, value

    def _describe(self, value):
        if isinstance(value, self.torch.Tensor):
            return ("Tensor", _dtype_name(value.dtype), value.requires_grad), to_numpy(value)
        if isinstance(value, self.torch.dtype):
            return ("dtype", _dtype_name(value)), None
        if isinstance(value, (float, np.ndarray)):
            return ("float" if isinstance(value, float) else "array",), np.array(value)
        return (type(value).__name__, value), None


class _Weights(list):
    filling = True


def _dtype_name(dtype):
    return str(dtype).rpartition(".")[2]


def to_numpy(tensor):
    return tensor.detach().numpy().copy()


def assert_parity(case, tolerance=1e-9, subject=npseq):
    """The case gives the same on both libraries: to `tolerance` in float64, 1e-5 in float32."""
    weights = _Weights()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = Side(pytorch(), weights).observe(case)
    weights.filling = False
    got = Side(subject, weights).observe(case)
    assert list(got) == list(expected), f"got {list(got)}, but PyTorch gives {list(expected)}"
    single = any(a is not None and a.dtype == np.float32 for _, a in expected.values())
    tolerance = max(tolerance, 1e-5) if single else tolerance
    for name, (kind, values) in expected.items():
        got_kind, got_values = got[name]
        assert got_kind == kind, f"{name}: {got_kind}, but PyTorch gives {kind}"
        if values is not None and values.dtype.kind == "f":
            np.testing.assert_allclose(
                got_values, values, tolerance, tolerance, err_msg=name, strict=True
            )
        elif values is not None:
            np.testing.assert_array_equal(got_values, values, err_msg=name, strict=True)


def assert_both_refuse(case):
    """PyTorch raises an error on this case, and npseq raises one that says something."""
    with warnings.catch_warnings(), pytest.raises((*REFUSALS, AssertionError)):
        warnings.simplefilter("ignore")
        Side(pytorch(), _Weights()).run(case)
    assert_refused(case)


def assert_refused(case, match=r"\w"):
    with pytest.raises(REFUSALS, match=match):
        Side(npseq, _Weights()).run(case)


def cases(text):
    """Parametrize a test's `case` with each line of `text`; an indented line continues the last."""
    lines = text.strip().replace("\n    ", " ").splitlines() if isinstance(text, str) else text
    return pytest.mark.parametrize("case", [line for line in lines if line])
