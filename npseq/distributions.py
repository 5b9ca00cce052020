"""Probability distributions, to draw from and to differentiate through `log_prob`."""

import math
from collections.abc import Sequence

import numpy as np

from npseq.errors import InputError
from npseq.functions.arguments import check_ids, float_array_of
from npseq.functions.random import multinomial
from npseq.functions.tensor_types import Size
from npseq.tensors import Tensor

__all__ = ["Categorical"]


class Categorical:
    """A choice among the classes along the last axis, given by `probs` or by `logits`.

    Neither needs to be normalised. The attributes of the same names are.
    """

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = logits if probs is None else probs
        if given is None or (probs is not None and logits is not None):
            raise InputError("Categorical: give either probs or logits")
        x = float_array_of("Categorical", given)
        if not x.ndim or not x.shape[-1]:
            raise InputError(f"Categorical: expected an axis of classes, got shape {x.shape}")
        least = -np.inf if probs is None else 0
        is_valid = ((x >= least) & (x < np.inf)).all() and (x > least).any(-1).all()
        if validate_args is not False and not is_valid:
            raise InputError(
                "Categorical: every row needs a class that can be drawn, and no NaN, +inf or "
                "negative probability. Pass a model's raw scores as logits="
            )
        if probs is None:
            self.logits, self.probs = given.log_softmax(-1), given.softmax(-1)
        else:
            eps = float(np.finfo(x.dtype).eps)  # keeps log 0, and so NaN, out of the gradients
            self.probs = given / given.sum(-1, keepdim=True)
            self.logits = self.probs.clamp(eps, 1 - eps).log()
        self.batch_shape, self.event_shape = Size(x.shape[:-1]), Size()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Class ids, of shape (*sample_shape, *batch_shape)."""
        rows = self.probs.detach().reshape(-1, self.probs.shape[-1])
        drawn = multinomial(rows, math.prod(sample_shape), replacement=True)
        return drawn.T.reshape((*sample_shape, *self.batch_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        """log p of these class ids, which broadcast against `batch_shape`."""
        ids, classes = value.long(), self.probs.shape[-1]
        whole = ids if (ids == value).all() else value
        check_ids("Categorical.log_prob", "class", whole._array, classes)
        shape = np.broadcast_shapes(ids.shape, self.batch_shape)
        picked = self.logits.expand(*shape, classes).gather(-1, ids[..., None].expand(*shape, 1))
        return picked.squeeze(-1)

    def entropy(self) -> Tensor:
        """−Σ p log p,  in which a class that cannot be drawn counts as 0."""
        return -(self.probs * self.logits.masked_fill(self.probs == 0, 0)).sum(-1)

    def perplexity(self) -> Tensor:
        return self.entropy().exp()

    def __repr__(self) -> str:
        return f"Categorical(probs: {self.probs.shape})"
