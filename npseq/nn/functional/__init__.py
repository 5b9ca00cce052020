"""The layers as functions, which take their parameters as arguments."""

from npseq.functions import sigmoid, tanh
from npseq.nn.functional.attending import attention, scaled_dot_product_attention
from npseq.nn.functional.basic import (
    dropout,
    embedding,
    gelu,
    layer_norm,
    linear,
    log_softmax,
    one_hot,
    pad,
    relu,
    softmax,
)
from npseq.nn.functional.convolution import conv1d, conv2d, max_pool1d, max_pool2d
from npseq.nn.functional.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    mse_loss,
    nll_loss,
)
