"""npseq: sequence models in NumPy, with PyTorch's API and every derivative written out."""

import importlib
from math import inf, nan, pi
from typing import TYPE_CHECKING, Any

from numpy import finfo

# isort: off
# The module `tensor` comes first, so that the function of that name takes its place below.
from npseq.tensor import Tensor
from npseq.functions import *

# isort: on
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
from npseq.functions.tensor_types import (
    BoolTensor,
    ByteTensor,
    DoubleTensor,
    FloatTensor,
    IntTensor,
    LongTensor,
    Size,
)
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
