"""Matrix products."""

import math
from functools import partial

import numpy as np

from npseq import cores
from npseq.ops.kernels import SHARE, SMALL, as_matrix, padded_product, product, sum_rows
from npseq.ops.operation import Array, Backward, Gradients, Outer, Rows, operation


def outer_sum(a: Array, b: Array) -> Array:
    """The array that `Outer(a, b)` stands for."""
    return product(a.T, b)


@operation(reads={"a": "b", "b": "a"})
def matmul(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a b,  for matrices or stacks of them.

    yᵢⱼ = Σₖ aᵢₖ bₖⱼ,  so  da = dy bᵀ  and  db = aᵀ dy.
    """

    def backward(dy: Array) -> Gradients:
        da = lambda: product(dy, b.mT)
        db = Outer(a, dy) if dy.ndim == 2 else lambda: product(a.mT, dy)  # both are aᵀ dy
        return da, db

    return product(a, b), backward


@operation(reads={"x": "W", "W": "x"})
def linear(x: Array, W: Array, b: Array | None) -> tuple[Array, Backward]:
    """y = x Wᵀ + b,  with every leading axis of x a row.

    dx = dy W,   dW = dyᵀ x,   db = Σ dy over the rows.
    """
    shape, x = x.shape, as_matrix(x)
    y = product(x, W.T, plus=b)

    def backward(dy: Array) -> Gradients:
        dy = as_matrix(dy)
        dx = lambda: padded_product(dy, W).reshape(shape)
        dW = Outer(dy, x)
        db = lambda: sum_rows(dy)
        return dx, dW, db

    return y.reshape(*shape[:-1], len(W)), backward


def _contract(terms: list[str], result: str, operands: list[Array]) -> Array:
    contract = partial(np.einsum, f"{','.join(terms)}->{result}", *operands)
    # Planning an order of BLAS products pays only on large operands.
    if len(operands) == 1 or sum(x.size for x in operands) <= SMALL:
        return contract()
    planned = partial(contract, optimize=True)
    return planned() if cores.leave_to_blas(is_short=True) else cores.alone(planned)


def _by_first_letter(*xs: Array, terms: list[str], result: str) -> Rows | None:
    """Each value of the result's first letter is a contraction of its own."""
    sizes = {c: n for term, x in zip(terms, xs) for c, n in zip(term, x.shape) if n != 1}
    blocks = min(cores.get_num_threads(), math.prod(sizes.values()) // SHARE)
    if blocks < 2 or result[:1] not in sizes or any(term.count(result[0]) > 1 for term in terms):
        return None
    lengths = [dict(zip(term, x.shape)).get(result[0], 1) for term, x in zip(terms, xs)]
    if not set(lengths) <= {1, sizes[result[0]]}:
        return None  # they do not match, which NumPy will say
    axes = [None if n == 1 else t.index(result[0]) - len(t) for t, n in zip(terms, lengths)]
    return Rows(axes, [0], blocks)


@operation(reads="*", rows=_by_first_letter)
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
