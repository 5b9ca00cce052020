"""Layers. They own parameters and check arguments; the derivatives are in `npseq.ops`."""

from npseq.nn import functional, init, utils
from npseq.nn.activations import GELU, LogSoftmax, ReLU, Sigmoid, Softmax, Tanh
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
from npseq.nn.containers import ModuleDict, ModuleList, Sequential
from npseq.nn.convolution import Conv1d, Conv2d, MaxPool1d, MaxPool2d
from npseq.nn.layers import Dropout, Embedding, Flatten, Identity, LayerNorm, Linear
from npseq.nn.losses import BCELoss, BCEWithLogitsLoss, CrossEntropyLoss, MSELoss, NLLLoss
from npseq.nn.module import Module, Parameter
from npseq.nn.positional import PositionalEncoding
from npseq.nn.recurrent import GRU, LSTM, RNN, FullGRU, PeepholeLSTM, RNNBase, SimpleGRU
from npseq.nn.rnn_attention import HardAttention, LocalAttention, SoftAttention
from npseq.nn.transformer import Transformer, TransformerDecoder, TransformerEncoder
from npseq.nn.transformer_layers import TransformerDecoderLayer, TransformerEncoderLayer
