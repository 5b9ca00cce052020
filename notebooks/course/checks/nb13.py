"""The checks of notebook 13."""

import hypothesis
import numpy as np
from course.checking import expect, require, unpack

import npseq
from npseq import study, testing
from npseq.autograd import GradcheckError
from npseq.nn.recurrent import RNNBase
from npseq.ops.kernels import sigmoid
from npseq.ops.recurrent.cell import Cell


def exercise_1(cell):
    _check_cell(cell, ("c",), lambda a_prev, z_c: 0.75 * a_prev + 0.25 * np.tanh(z_c))


def exercise_2(cell):
    _check_cell(cell, ("f", "c"), lambda a_prev, z_f, z_c: np.tanh(sigmoid(z_f) * a_prev + z_c))


def exercise_3(test):
    require(hasattr(test, "hypothesis"), "keep the line with @given", "请保留 @given 那一行")
    test = hypothesis.seed(0)(test)
    require(
        not _fails(test, None),
        "the test fails a layer that is right",
        "正确的层也没能通过这个测试",
    )
    missed = [words for slip, words in SLIPS.items() if not _fails(test, slip)]
    require(
        not missed,
        "\n".join(f"the test misses the slip that shows only {english}" for english, _ in missed),
        "\n".join(f"测试漏掉了只在{chinese}才显现的错误" for _, chinese in missed),
    )


SLIPS = {
    "time": ("after the first step", "第一个时间步之后"),
    "batch": ("with several sequences", "一批里有多个序列时"),
    "direction": ("in a bidirectional layer", "双向的层里"),
    "size": ("for large inputs", "输入很大时"),
}


class _Failed(BaseException):
    """Not an `Exception`, so that Hypothesis lets it through and spends no time on shrinking."""


def _layer(kind):
    return type(f"{kind.__name__}RNN", (RNNBase,), {"cell": kind})


def _check_cell(cell, gates, equation):
    require(tuple(cell.gates) == gates, f"keep gates = {gates}", f"请保持 gates = {gates}")
    _check_tuples(cell)
    layer = _layer(cell)(2, 3).double()
    x = npseq.randn(4, 5, 2, dtype=npseq.float64, requires_grad=True)
    weights, a = study.get_weights(layer), [np.zeros((5, 3))]
    for x_t in x.detach().numpy():
        z = [np.hstack([a[-1], x_t]) @ weights[f"W_{g}"].T + weights[f"b_{g}"] for g in gates]
        a.append(equation(a[-1], *z))
    expect(a=(layer(x)[0], a[1:]))
    testing.check_gradients(layer, x)


def _check_tuples(cell):
    """One step outside any layer, so that a missing comma is named in the reader's language."""
    z_x, W_hh = np.ones((len(cell.gates), 5, 1, 3)), np.ones((1, 3 * len(cell.gates), 3))
    answer = cell(W_hh, None).step(z_x, (np.ones((5, 1, 3)),))
    state, backward = unpack(answer, "(a,)", "backward")
    require(
        isinstance(state, tuple | list),
        "step should return the state in a tuple, with its comma: (a,), backward",
        "step 返回的状态要放在元组里，别漏了逗号：(a,), backward",
    )
    gradients = unpack(backward(np.ones((5, 1, 3))), "(da_prev,)", "(dz,)")
    require(
        all(isinstance(part, tuple | list) for part in gradients),
        "backward should return two tuples, with their commas: (da_prev,), (dz,)",
        "backward 要返回两个元组，别漏了逗号：(da_prev,), (dz,)",
    )


def _fails(test, slip):
    class Tally(Cell):
        gates = ("u", "f", "c")

        def step(self, z_x, state):
            (a_prev,) = state  # (batch, directions, hidden)
            z_u, z_f, z_c = z_x + self.W.times(a_prev)
            u, f, g = sigmoid(z_u), sigmoid(z_f), np.tanh(z_c)

            def backward(da):
                dz_u = da * g * u * (1 - u)
                dz_f = da * a_prev * f * (1 if slip == "time" else 1 - f)
                dz_c = da * (u[:1] if slip == "batch" else u) * (1 - g**2)
                if slip == "direction":
                    dz_c = dz_c[:, ::-1]
                if slip == "size":  # as if a gate that is nearly shut or open had no slope
                    dz_u = dz_u * (np.abs(z_x[0]) < 5)
                dz = np.array([dz_u, dz_f, dz_c])
                return (da * f + self.W.transposed_times(dz),), (dz,)

            return (f * a_prev + u * g,), backward

    body = test.hypothesis.inner_test

    def until_it_fails(*args, **options):
        try:
            body(*args, **options)
        except testing.KinkError:
            hypothesis.reject()
        except GradcheckError:
            raise _Failed from None

    test.hypothesis.inner_test = until_it_fails
    try:
        test(_layer(Tally))
    except _Failed:
        return True
    finally:
        test.hypothesis.inner_test = body
    return False
