"""npseq: sequence models in NumPy, with PyTorch's API and every derivative written out."""

import importlib
from math import inf, nan, pi
from typing import TYPE_CHECKING

from npseq import autograd, cuda, distributions, nn, optim, utils
from npseq.autograd.grad_mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from npseq.cores import get_num_threads, set_num_threads
from npseq.devices import device
from npseq.dtypes import (
    bool,
    dtype,
    finfo,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
)
from npseq.functions.activations import relu, sigmoid, tanh
from npseq.functions.arithmetic import (
    abs,
    add,
    clamp,
    clone,
    cos,
    div,
    erf,
    exp,
    log,
    maximum,
    minimum,
    mul,
    neg,
    pow,
    round,
    sin,
    sqrt,
    sub,
    where,
)
from npseq.functions.comparisons import allclose, eq, equal, ge, gt, isnan, le, lt, ne, nonzero
from npseq.functions.creation import (
    arange,
    as_tensor,
    empty,
    empty_like,
    eye,
    from_numpy,
    full,
    full_like,
    is_tensor,
    linspace,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from npseq.functions.generator import (
    Generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)
from npseq.functions.indexing import (
    gather,
    index_select,
    masked_fill,
    masked_select,
    repeat_interleave,
    scatter,
    tril,
    triu,
)
from npseq.functions.products import bmm, dot, einsum, matmul, mm
from npseq.functions.random import (
    bernoulli,
    multinomial,
    normal,
    rand,
    rand_like,
    randint,
    randn,
    randn_like,
    randperm,
)
from npseq.functions.ranking import argmax, argmin, argsort, max, min, sort, topk
from npseq.functions.reductions import all, any, cumsum, mean, norm, std, sum, var
from npseq.functions.shapes import (
    cat,
    chunk,
    flatten,
    flip,
    narrow,
    numel,
    permute,
    reshape,
    roll,
    split,
    squeeze,
    stack,
    t,
    transpose,
    unbind,
    unsqueeze,
)
from npseq.functions.softmax import log_softmax, logsumexp, softmax
from npseq.functions.tensor_types import (
    BoolTensor,
    ByteTensor,
    DoubleTensor,
    FloatTensor,
    IntTensor,
    LongTensor,
    Size,
)
from npseq.printing import set_printoptions
from npseq.tensors import Tensor
from npseq.utils.serialization import load, save

__all__ = [
    "BoolTensor", "ByteTensor", "DoubleTensor", "FloatTensor", "Generator", "IntTensor",
    "LongTensor", "Size", "Tensor", "abs", "add", "all", "allclose", "any", "arange", "argmax",
    "argmin", "argsort", "as_tensor", "autograd", "bernoulli", "bmm", "bool", "cat", "chunk",
    "clamp", "clone", "cos", "cuda", "cumsum", "decoding", "device", "distributions", "div", "dot",
    "double", "dtype", "einsum", "empty", "empty_like", "enable_grad", "eq", "equal", "erf", "exp",
    "eye", "finfo", "flatten", "flip", "float", "float16", "float32", "float64", "from_numpy",
    "full", "full_like", "gather", "ge", "get_num_threads", "get_rng_state", "gt", "index_select",
    "inf", "inference_mode", "initial_seed", "int", "int16", "int32", "int64", "int8",
    "is_grad_enabled", "is_tensor", "isnan", "le", "linspace", "load", "log", "log_softmax",
    "logsumexp", "long", "lt", "manual_seed", "masked_fill", "masked_select", "matmul", "max",
    "maximum", "mean", "min", "minimum", "mm", "models", "mul", "multinomial", "nan", "narrow",
    "ne", "neg", "nn", "no_grad", "nonzero", "norm", "normal", "numel", "ones", "ones_like",
    "optim", "permute", "pi", "pow", "rand", "rand_like", "randint", "randn", "randn_like",
    "randperm", "relu", "repeat_interleave", "reshape", "roll", "round", "save", "scatter", "seed",
    "set_grad_enabled", "set_num_threads", "set_printoptions", "set_rng_state", "sigmoid", "sin",
    "softmax", "sort", "split", "sqrt", "squeeze", "stack", "std", "study", "sub", "sum", "t",
    "tanh", "tasks", "tensor", "testing", "text", "topk", "transpose", "tril", "triu", "uint8",
    "unbind", "unsqueeze", "utils", "var", "where", "zeros", "zeros_like",
]  # fmt: skip

__version__ = "0.1.0"

float, double, int, long = float32, float64, int32, int64

# These load at first use, which keeps `import npseq` quick.
_LATER = ("decoding", "models", "study", "tasks", "testing", "text")

if TYPE_CHECKING:
    from npseq import decoding, models, study, tasks, testing, text
else:

    def __getattr__(name: str) -> object:
        if name == "load_ipython_extension":  # `%load_ext npseq` makes `torch` mean npseq
            return lambda shell: importlib.import_module("npseq.runner").install()
        if name in _LATER:
            return importlib.import_module(f"npseq.{name}")
        raise AttributeError(f"module 'npseq' has no attribute {name!r}")
