"""Layers. They own parameters and check arguments; the derivatives are in `npseq.ops`."""

from npseq.nn import functional, init, utils
from npseq.nn.activations import (
    GELU,
    LeakyReLU,
    LogSoftmax,
    ReLU,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Tanh,
)
from npseq.nn.attention import MultiheadAttention
from npseq.nn.cache import KeyValueCache
from npseq.nn.cells import (
    FullGRUCell,
    GRUCell,
    LSTMCell,
    PeepholeLSTMCell,
    RNNCell,
    RNNCellBase,
    SimpleGRUCell,
)
from npseq.nn.containers import ModuleDict, ModuleList, ParameterDict, ParameterList, Sequential
from npseq.nn.convolution import (
    AdaptiveAvgPool1d,
    AdaptiveMaxPool1d,
    AvgPool1d,
    Conv1d,
    Conv2d,
    MaxPool1d,
    MaxPool2d,
    ZeroPad2d,
)
from npseq.nn.dropout import Dropout
from npseq.nn.embedding import Embedding
from npseq.nn.linear import Flatten, Identity, Linear
from npseq.nn.losses import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    KLDivLoss,
    L1Loss,
    MSELoss,
    NLLLoss,
)
from npseq.nn.module import Module
from npseq.nn.normalization import BatchNorm1d, LayerNorm, RMSNorm
from npseq.nn.parameter import Parameter
from npseq.nn.positional import PositionalEncoding
from npseq.nn.recurrent import GRU, LSTM, RNN, FullGRU, PeepholeLSTM, RNNBase, SimpleGRU
from npseq.nn.rnn_attention import HardAttention, LocalAttention, SoftAttention
from npseq.nn.transformer import Transformer, TransformerDecoder, TransformerEncoder
from npseq.nn.transformer_layers import TransformerDecoderLayer, TransformerEncoderLayer

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveMaxPool1d", "AvgPool1d", "BCELoss", "BCEWithLogitsLoss",
    "BatchNorm1d", "Conv1d", "Conv2d", "CrossEntropyLoss", "Dropout", "Embedding", "Flatten",
    "FullGRU", "FullGRUCell", "GELU", "GRU", "GRUCell", "HardAttention", "Identity", "KLDivLoss",
    "KeyValueCache", "L1Loss", "LSTM", "LSTMCell", "LayerNorm", "LeakyReLU", "Linear",
    "LocalAttention", "LogSoftmax", "MSELoss", "MaxPool1d", "MaxPool2d", "Module", "ModuleDict",
    "ModuleList", "MultiheadAttention", "NLLLoss", "Parameter", "ParameterDict", "ParameterList",
    "PeepholeLSTM", "PeepholeLSTMCell", "PositionalEncoding", "RMSNorm", "RNN", "RNNBase",
    "RNNCell", "RNNCellBase", "ReLU", "Sequential", "SiLU", "Sigmoid", "SimpleGRU", "SimpleGRUCell",
    "SoftAttention", "Softmax", "Softplus", "Tanh", "Transformer", "TransformerDecoder",
    "TransformerDecoderLayer", "TransformerEncoder", "TransformerEncoderLayer", "ZeroPad2d",
    "functional", "init", "utils",
]  # fmt: skip
