"""The layers as functions, which take their parameters as arguments."""

import warnings

from npseq.dtypes import DType
from npseq.functions import activations
from npseq.functions import softmax as softmaxes
from npseq.functions.activations import (
    gelu,
    glu,
    leaky_relu,
    logsigmoid,
    sigmoid,
    silu,
    softplus,
    tanh,
)
from npseq.functions.attention import attention, scaled_dot_product_attention
from npseq.functions.convolution import avg_pool1d, conv1d, conv2d, max_pool1d, max_pool2d
from npseq.functions.distances import cosine_similarity, kl_div, l1_loss, normalize
from npseq.functions.dropout import dropout
from npseq.functions.indexing import embedding, one_hot, pad
from npseq.functions.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    mse_loss,
    nll_loss,
)
from npseq.functions.normalization import batch_norm, layer_norm, rms_norm
from npseq.functions.products import linear
from npseq.tensors import Tensor

__all__ = [
    "attention", "avg_pool1d", "batch_norm", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "conv1d", "conv2d", "cosine_similarity", "cross_entropy",
    "dropout", "embedding", "gelu", "glu", "kl_div", "l1_loss", "layer_norm", "leaky_relu",
    "linear", "log_softmax", "logsigmoid", "max_pool1d", "max_pool2d", "mse_loss", "nll_loss",
    "normalize", "one_hot", "pad", "relu", "rms_norm", "scaled_dot_product_attention", "sigmoid",
    "silu", "softmax", "softplus", "tanh",
]  # fmt: skip


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)"""
    return input.relu_() if inplace else activations.relu(input)


def _axis(x: Tensor, dim: int | None, stacklevel: int) -> int:
    """Without `dim`, the axis that early PyTorch chose, which old programs rely on."""
    if dim is None:
        dim = 0 if x.ndim in (0, 1, 3) else 1
        slip = f"softmax without `dim` normalises axis {dim} of {x.ndim}. For the last, pass dim=-1"
        warnings.warn(slip, stacklevel=stacklevel)
    return dim


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType = None
) -> Tensor:
    """exp(x) / Σ exp(x)  along `dim`."""
    return softmaxes.softmax(input, _axis(input, dim, _stacklevel), dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType = None
) -> Tensor:
    """x − log Σ exp(x)  along `dim`."""
    return softmaxes.log_softmax(input, _axis(input, dim, _stacklevel), dtype)
