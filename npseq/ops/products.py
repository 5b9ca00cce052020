"""Matrix products."""

from functools import partial

import numpy as np

from npseq.ops.kernels import SMALL, as_matrix, at_rows, nonzero_rows, product, sum_rows
from npseq.ops.operation import Array, Backward, Gradients, Outer, operation


def outer_sum(a: Array, b: Array) -> Array:
    """The array that `Outer(a, b)` stands for."""
    return product(a.T, b)


@operation(reads={"a": "b", "b": "a"})
def matmul(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a @ b,  for matrices or stacks of them.

    yᵢⱼ = Σₖ aᵢₖ bₖⱼ,  so  da = dy @ bᵀ  and  db = aᵀ @ dy.
    """

    def backward(dy: Array) -> Gradients:
        return lambda: product(dy, b.mT), Outer(a, dy) if dy.ndim == 2 else lambda: product(
            a.mT, dy
        )

    return product(a, b), backward


@operation(reads={"x": "W", "W": "x"})
def linear(x: Array, W: Array, b: Array | None) -> tuple[Array, Backward]:
    """y = x @ Wᵀ + b,  with every leading axis of x a row.

    dx = dy @ W,   dW = dyᵀ @ x,   db = Σ dy over the rows.
    """
    shape, x = x.shape, as_matrix(x)
    y = product(x, W.T, plus=b)

    def backward(dy: Array) -> Gradients:
        dy = as_matrix(dy)
        dy = dy[rows := nonzero_rows(dy, x.shape[1])]  # padding has no gradient
        return (
            lambda: at_rows(product(dy, W), rows, len(x)).reshape(shape),
            Outer(dy, x[rows]),
            lambda: sum_rows(dy),
        )

    return y.reshape(*shape[:-1], len(W)), backward


def _contract(terms: list[str], result: str, operands: list[Array]) -> Array:
    # Planning an order of BLAS products pays only on large operands.
    plan = len(operands) > 1 and sum(x.size for x in operands) > SMALL
    return np.einsum(f"{','.join(terms)}->{result}", *operands, optimize=plan)


@operation(reads="*")
def einsum(*xs: Array, terms: list[str], result: str) -> tuple[Array, Backward]:
    """y[result] = Σ Π xₖ[termₖ],  summed over the letters that the result lacks.

    y is linear in each xₖ, so dxₖ is the same contraction with dy and xₖ changing places:
    "ij,jk->ik" gives "ik,jk->ij". A letter that only xₖ has was summed, so dxₖ is constant
    along it. A letter that xₖ has twice reads a diagonal, and only that gets a gradient.
    """

    def gradient(k: int, dy: Array) -> Array:
        other_terms, others = [result, *terms[:k], *terms[k + 1 :]], [dy, *xs[:k], *xs[k + 1 :]]
        sizes = dict(zip(terms[k], xs[k].shape))
        shared = "".join(c for c in sizes if sizes[c] != 1 and c in "".join(other_terms))
        values = _contract(other_terms, shared, others)
        alone = [i for i, c in enumerate(sizes) if c not in shared]
        dx = np.zeros_like(xs[k])
        diagonal = np.einsum(f"{terms[k]}->{''.join(sizes)}", dx) if dx.ndim else dx
        diagonal[...] = np.expand_dims(values, alone)
        return dx

    def backward(dy: Array) -> Gradients:
        return tuple(partial(gradient, k, dy) for k in range(len(xs)))

    y = _contract(terms, result, list(xs))
    return y.copy() if len(xs) == 1 else y, backward  # of one operand, NumPy may give a view
