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
    get_default_dtype,
    iinfo,
    int8,
    int16,
    int32,
    int64,
    set_default_dtype,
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
    remainder,
    round,
    sin,
    sqrt,
    sub,
    where,
)
from npseq.functions.comparisons import (
    allclose,
    eq,
    equal,
    ge,
    gt,
    isclose,
    isfinite,
    isinf,
    isnan,
    le,
    logical_and,
    logical_not,
    logical_or,
    lt,
    ne,
    nonzero,
)
from npseq.functions.compound import addcdiv, addcmul, addmm, baddbmm, lerp, mv, outer
from npseq.functions.counting import bincount, count_nonzero, histogram, unique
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
from npseq.functions.cumulative import cumprod, logcumsumexp, prod
from npseq.functions.distances import cosine_similarity
from npseq.functions.elementary import (
    ceil,
    clip,
    cosh,
    expm1,
    floor,
    log1p,
    log2,
    log10,
    logaddexp,
    nan_to_num,
    reciprocal,
    rsqrt,
    sign,
    sinh,
    square,
    tan,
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
    scatter_add,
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
from npseq.functions.reductions import all, amax, amin, any, cumsum, mean, norm, std, sum, var
from npseq.functions.shapes import (
    cat,
    chunk,
    concat,
    diag,
    diagonal,
    flatten,
    flip,
    hstack,
    meshgrid,
    movedim,
    narrow,
    numel,
    permute,
    reshape,
    roll,
    split,
    squeeze,
    stack,
    t,
    tile,
    transpose,
    unbind,
    unflatten,
    unsqueeze,
    vstack,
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
    "LongTensor", "Size", "Tensor", "abs", "add", "addcdiv", "addcmul", "addmm", "all", "allclose",
    "amax", "amin", "any", "arange", "argmax", "argmin", "argsort", "as_tensor", "autograd",
    "baddbmm", "bernoulli", "bincount", "bmm", "bool", "cat", "ceil", "chunk", "clamp", "clip",
    "clone", "concat", "cos", "cosh", "cosine_similarity", "count_nonzero", "cuda", "cumprod",
    "cumsum", "decoding", "device", "diag", "diagonal", "distributions", "div", "dot", "double",
    "dtype", "einsum", "empty", "empty_like", "enable_grad", "eq", "equal", "erf", "exp", "expm1",
    "eye", "finfo", "flatten", "flip", "float", "float16", "float32", "float64", "floor",
    "from_numpy", "full", "full_like", "gather", "ge", "get_default_dtype", "get_num_threads",
    "get_rng_state", "gt", "histogram", "hstack", "iinfo", "index_select", "inf", "inference_mode",
    "initial_seed", "int", "int16", "int32", "int64", "int8", "is_grad_enabled", "is_tensor",
    "isclose", "isfinite", "isinf", "isnan", "le", "lerp", "linspace", "load", "log", "log10",
    "log1p", "log2", "log_softmax", "logaddexp", "logcumsumexp", "logical_and", "logical_not",
    "logical_or", "logsumexp", "long", "lt", "manual_seed", "masked_fill", "masked_select",
    "matmul", "max", "maximum", "mean", "meshgrid", "min", "minimum", "mm", "models", "movedim",
    "mul", "multinomial", "mv", "nan", "nan_to_num", "narrow", "ne", "neg", "nn", "no_grad",
    "nonzero", "norm", "normal", "numel", "ones", "ones_like", "optim", "outer", "permute", "pi",
    "pow", "prod", "rand", "rand_like", "randint", "randn", "randn_like", "randperm", "reciprocal",
    "relu", "remainder", "repeat_interleave", "reshape", "roll", "round", "rsqrt", "save",
    "scatter", "scatter_add", "seed", "set_default_dtype", "set_grad_enabled", "set_num_threads",
    "set_printoptions", "set_rng_state", "sigmoid", "sign", "sin", "sinh", "softmax", "sort",
    "split", "sqrt", "square", "squeeze", "stack", "std", "study", "sub", "sum", "t", "tan", "tanh",
    "tasks", "tensor", "testing", "text", "tile", "topk", "transpose", "tril", "triu", "uint8",
    "unbind", "unflatten", "unique", "unsqueeze", "utils", "var", "vstack", "where", "zeros",
    "zeros_like",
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
