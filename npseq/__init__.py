"""npseq: sequence models in NumPy, with PyTorch's API and every derivative written out."""

import importlib
from math import inf, nan, pi
from typing import TYPE_CHECKING, Any

from numpy import finfo

from npseq import autograd, cuda, nn, optim, utils
from npseq.autograd.grad_mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from npseq.devices import device
from npseq.dtypes import bool, dtype, float16, float32, float64, int8, int16, int32, int64, uint8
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
    get_rng_state,
    manual_seed,
    multinomial,
    rand,
    rand_like,
    randint,
    randn,
    randn_like,
    randperm,
    set_rng_state,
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
from npseq.tensors import Tensor
from npseq.utils.serialization import load, save

__version__ = "0.1.0"

float, double, int, long = float32, float64, int32, int64

# These load at first use, which keeps `import npseq` quick.
_LATER = ("decoding", "models", "study", "tasks", "testing", "text")

if TYPE_CHECKING:
    import npseq.decoding as decoding
    import npseq.models as models
    import npseq.study as study
    import npseq.tasks as tasks
    import npseq.testing as testing
    import npseq.text as text
else:

    def __getattr__(name: str) -> Any:
        if name in _LATER:
            return importlib.import_module(f"npseq.{name}")
        raise AttributeError(f"module 'npseq' has no attribute {name!r}", name=name)
