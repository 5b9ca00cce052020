"""The tensor: an array with a history. Its mathematical methods are the package's functions."""

from __future__ import annotations

import builtins
import copy
import functools
import inspect
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeAlias, Unpack, cast, overload

import numpy as np

from npseq import devices, dtypes, printing
from npseq.autograd import entry
from npseq.autograd.graph import Node, TensorBase, wrap
from npseq.autograd.hooks import KEEP, RemovableHandle, hooks_of, retain
from npseq.autograd.views import follow_base, set_history
from npseq.autograd.writes import is_tracked
from npseq.devices import Device
from npseq.dtypes import DType
from npseq.errors import InputError
from npseq.functions import (
    activations,
    arithmetic,
    comparisons,
    compound,
    counting,
    creation,
    cumulative,
    elementary,
    indexing,
    products,
    random,
    ranking,
    reductions,
    shapes,
)
from npseq.functions import in_place as writing
from npseq.functions import softmax as softmaxes
from npseq.functions.arguments import Operand, Sizes, array_of, axis_of, cast_to, named, public
from npseq.functions.creation import Options, like
from npseq.functions.in_place import in_place, in_place_view
from npseq.functions.tensor_types import Size, TensorType, construct
from npseq.ops.arithmetic import clone
from npseq.ops.operation import Array

# The class has methods named bool, int and float, which would hide the types.
Bool = builtins.bool
Int = builtins.int
Float = builtins.float


Operator: TypeAlias = Callable[["Tensor", Operand], "Tensor"]


def _operators(function: Callable[[Operand, Operand], Tensor]) -> tuple[Operator, Operator]:
    """For a tensor on the left, and on the right. They take no keywords, so skip `public`."""
    direct = inspect.unwrap(function)
    return direct, functools.wraps(direct)(lambda self, other: direct(other, self))


def _converter(name: str, kind: dtypes.dtype) -> Callable[[Tensor], Tensor]:
    op = clone.named(name) if kind.is_floating_point else clone

    def convert(self: Tensor) -> Tensor:
        return cast_to(self, kind.dtype, op)

    return public(named(convert, name, f"This tensor as {kind.dtype}."))


class Tensor(TensorBase):
    """An n-dimensional array that records what is done to it, so that gradients can flow back.

    `Tensor(data)` makes the default dtype of lists and arrays, and `Tensor(2, 3)` takes sizes;
    `npseq.tensor` is the usual way to make one.
    """

    __slots__ = ()
    __array_priority__ = 1000  # so that `array * tensor` is ours to answer, and keeps the graph

    def __init__(self, *args: object, device: Device = None) -> None:
        kind = args[0]._array.dtype if args and isinstance(args[0], Tensor) else dtypes.default()
        made = construct(args, kind, device)
        wrap(made._array, made._writes, self)
        if made._base is not None:
            self._base, self._base_node = made._base, made._base_node
            set_history(self, made._node)

    # ---- Shape and type

    @property
    def shape(self) -> Size:
        return Size(self._array.shape)

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: Int) -> Int: ...
    def size(self, dim: Int | None = None) -> Size | Int:
        """The shape, or the length of one axis."""
        shape = self._array.shape
        return Size(shape) if dim is None else shape[axis_of("size", dim, len(shape))]

    @property
    def ndim(self) -> Int:
        return self._array.ndim

    def dim(self) -> Int:
        return self._array.ndim

    numel = nelement = shapes.numel

    @overload
    def stride(self, dim: None = None) -> tuple[Int, ...]: ...
    @overload
    def stride(self, dim: Int) -> Int: ...
    def stride(self, dim: Int | None = None) -> tuple[Int, ...] | Int:
        """How many elements apart in memory two neighbours are, along each axis or along one."""
        x = self._array
        steps = tuple(step // x.itemsize for step in x.strides)
        if x.flags.c_contiguous:  # NumPy's are arbitrary where an axis has no two elements
            steps = tuple(math.prod(n or 1 for n in x.shape[i + 1 :]) for i in range(x.ndim))
        return steps if dim is None else steps[axis_of("stride", dim, len(steps))]

    def element_size(self) -> Int:
        """In bytes."""
        return self._array.itemsize

    def is_contiguous(self) -> Bool:
        return self._array.flags.c_contiguous

    @property
    def dtype(self) -> dtypes.dtype:
        return dtypes.BY_NUMPY[self._array.dtype]

    def is_floating_point(self) -> Bool:
        return self._array.dtype.kind == "f"

    @property
    def device(self) -> devices.device:
        return devices.CPU

    @property
    def is_cuda(self) -> Bool:
        return False

    # ---- History and gradient

    @property
    def requires_grad(self) -> Bool:
        follow_base(self)
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: Bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: Bool = True) -> Self:
        """Say whether this leaf wants a gradient."""
        if requires_grad and self._array.dtype.kind != "f":
            raise InputError(
                f"only a floating-point tensor can require grad, and this is {self._array.dtype}"
            )
        if self.is_leaf:
            self._requires_grad = Bool(requires_grad)
            if requires_grad:
                self._base = None  # its gradient is its own from now on
        elif not requires_grad:
            raise InputError("requires_grad can be switched off only on a leaf. Use .detach()")
        return self

    @property
    def grad_fn(self) -> Node | None:
        """The node that made this tensor, or None for a leaf."""
        follow_base(self)
        return self._node

    @property
    def is_leaf(self) -> Bool:
        return self.grad_fn is None

    @property
    def grad(self) -> Tensor | None:
        """What `backward` has added up for this tensor, or None."""
        if self._grad is None and self._node is not None and KEEP not in (self._node._hooks or ()):
            advice = "Call .retain_grad() on it before backward, or read the leaf's .grad"
            warnings.warn(f"grad: this tensor is not a leaf, so gets none. {advice}", stacklevel=2)
        return self._grad

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None:
            g, x = array_of("grad", value), self._array
            if (g.shape, g.dtype) != (x.shape, x.dtype):
                raise InputError(f"grad: expected {x.dtype} {x.shape}, got {g.dtype} {g.shape}")
        self._grad = value

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: Bool | None = None,
        create_graph: Bool = False,
        inputs: Tensor | Sequence[Tensor] | None = None,
    ) -> None:
        """Add this tensor's gradient to the `.grad` of every leaf that it depends on."""
        entry.backward([self], [gradient], retain_graph, create_graph, inputs=inputs)

    def retain_grad(self) -> None:
        """Keep `.grad` for this tensor although it is not a leaf."""
        if not self.requires_grad:
            raise InputError("retain_grad: this tensor does not require grad")
        if self._node is not None:
            retain(self, self._node)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Call hook(grad) in each backward. A tensor that it returns replaces the gradient."""
        if not self.requires_grad:
            raise InputError("register_hook: this tensor does not require grad")
        handle = RemovableHandle(hooks_of(self._node or self))
        handle.hooks[handle.id] = hook
        return handle

    def detach(self) -> Tensor:
        """The same memory, without the history."""
        return wrap(self._array, self._writes)

    def detach_(self) -> Self:
        """Forget the history."""
        self._node, self._requires_grad, self._base = None, False, None
        return self

    @property
    def data(self) -> Tensor:
        """The same as `detach()`. Assigning to it gives this tensor other memory."""
        return wrap(self._array, self._writes)

    @data.setter
    def data(self, value: Tensor) -> None:
        if array_of("data", value).dtype.kind != "f" and self._requires_grad:
            raise InputError(f"data: a tensor that requires grad cannot hold {value._array.dtype}")
        if value._array is not self._array:
            self._array, self._writes, self._base = value._array, value._writes, None

    # ---- Conversion

    def item(self) -> Float:
        """The only element, as a Python number."""
        if self._array.size != 1:
            raise InputError(
                f"a tensor of shape {self._array.shape} is not one number. "
                "Use .tolist(), or reduce it first with .sum(), .any() or .all()"
            )
        return self._array.item()

    def tolist(self) -> list[Any]:
        return self._array.tolist()

    def numpy(self, *, force: Bool = False) -> Array:
        """The same memory as an ndarray. Writes through it are not seen by autograd."""
        if is_tracked(self) and not force:
            raise InputError("numpy: this tensor requires grad. Use tensor.detach().numpy()")
        return self._array.view()

    @public
    def to(
        self,
        *args: Device | DType | Tensor,
        device: Device = None,
        dtype: DType = None,
        non_blocking: Bool = False,
        copy: Bool = False,
    ) -> Tensor:
        """Convert to a dtype, or to that of another tensor. The only device is the CPU."""
        if len(args) == 1 and type(args[0]) is devices.device and not (dtype or copy):
            devices.require_cpu(args[0])  # the call that training loops make for every batch
            return self
        kind, flags = conversion_target(args, device, dtype)
        converted = cast_to(self, kind)
        return converted.clone() if converted is self and (copy or any(flags[1:])) else converted

    @public
    def cpu(self) -> Self:
        """This tensor itself."""
        return self

    @public
    def cuda(self, device: Device = None, non_blocking: Bool = False) -> Self:
        devices.require_cpu("cuda")
        return self

    @overload
    def type(self, dtype: None = None) -> str: ...
    @overload
    def type(
        self, dtype: dtypes.dtype | TensorType | str | builtins.type, non_blocking: Bool = False
    ) -> Tensor: ...
    def type(self, dtype: Any = None, non_blocking: Bool = False) -> str | Tensor:
        """Convert to a dtype or to a type such as `FloatTensor`. Alone: the type's name."""
        if dtype is None:
            return next(repr(kind) for kind in TensorType.all if kind.dtype is self.dtype)
        if isinstance(dtype, str):
            known = {kind.name: kind for kind in TensorType.all}
            dtype = known.get(dtype.rpartition(".")[2], dtype)
        if dtype is Tensor:
            dtype = dtypes.get_default_dtype()
        return self.to(dtype=dtype.dtype if isinstance(dtype, TensorType) else dtype)

    def type_as(self, other: Tensor) -> Tensor:
        return cast_to(self, array_of("type_as", other).dtype)

    float, double = _converter("float", dtypes.float32), _converter("double", dtypes.float64)
    long, int = _converter("long", dtypes.int64), _converter("int", dtypes.int32)
    bool, byte = _converter("bool", dtypes.bool), _converter("byte", dtypes.uint8)

    def new_zeros(self, *size: Sizes, **options: Unpack[Options]) -> Tensor:
        """Zeros of this tensor's dtype."""
        return creation.zeros(*size, **like(self, options))

    def new_empty(self, *size: Sizes, **options: Unpack[Options]) -> Tensor:
        """`empty`, in this tensor's dtype."""
        return creation.empty(*size, **like(self, options))

    def new_ones(self, *size: Sizes, **options: Unpack[Options]) -> Tensor:
        """Ones of this tensor's dtype."""
        return creation.ones(*size, **like(self, options))

    def new_full(self, size: Sizes, fill_value: Operand, **options: Unpack[Options]) -> Tensor:
        """`full`, in this tensor's dtype."""
        return creation.full(size, fill_value, **like(self, options))

    def new_tensor(self, data: object, **options: Unpack[Options]) -> Tensor:
        """`tensor`, in this tensor's dtype."""
        return creation.tensor(data, **like(self, options))

    def new(self, *args: object, device: Device = None) -> Tensor:
        """Early PyTorch's constructor from data or sizes, in this tensor's dtype."""
        return construct(args, self._array.dtype, device)

    # ---- Python's protocols

    def __len__(self) -> Int:
        if not self._array.ndim:
            raise TypeError("a 0-d tensor has no length, and cannot be iterated. Use .item()")
        return len(self._array)

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Operand) -> Bool:
        return Bool((self == value).any())

    def __bool__(self) -> Bool:
        return Bool(self.item())

    def __float__(self) -> Float:
        return Float(self.item())

    def __int__(self) -> Int:
        return Int(self.item())

    def __index__(self) -> Int:
        if self._array.dtype.kind == "f" or self._array.size != 1:
            raise TypeError("only an integer tensor of one element can be used as an index")
        return Int(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec or not self._array.ndim else str(self)

    def __repr__(self) -> str:
        note = "requires_grad=True" if self.is_leaf else f"grad_fn={self._node}"
        return printing.describe(self._array, [note] if self._requires_grad else [])

    def __array__(self, dtype: np.dtype | None = None, copy: Bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __array_wrap__(self, array: Array, *_: object) -> Tensor:
        return creation.from_numpy(np.asarray(array))

    def __deepcopy__(self, memo: dict[Int, object]) -> Self:
        if not self.is_leaf:
            raise InputError("deepcopy: only a leaf tensor can be copied. Use .detach().clone()")
        twin = memo[id(self)] = object.__new__(self.__class__)
        wrap(copy.deepcopy(self._array, memo), copy.deepcopy(self._writes, memo), twin)
        twin._requires_grad, twin._grad = self._requires_grad, copy.deepcopy(self._grad, memo)
        vars(twin).update(copy.deepcopy(_without_hooks(vars(self)), memo))
        return twin

    def __getstate__(self) -> object:
        """What `pickle` and `copy.copy` take: the values, without gradient, history or hooks."""
        follow_base(self)
        attributes, slots = cast(tuple[dict, dict], super().__getstate__())
        forgotten = dict.fromkeys(("_grad", "_node", "_base", "_base_node"))
        return _without_hooks(attributes or {}), slots | forgotten

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Tensor:  # type: ignore[override]
        return comparisons.eq(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    def __ne__(self, other: object) -> Tensor:  # type: ignore[override]
        return comparisons.ne(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    # ---- The functions, as methods and operators

    __getitem__ = indexing.get_item
    __setitem__ = indexing.set_item

    add = arithmetic.add
    sub = arithmetic.sub
    mul = arithmetic.mul
    div = arithmetic.div
    pow = arithmetic.pow
    remainder = arithmetic.remainder
    neg = __neg__ = arithmetic.neg
    abs = __abs__ = arithmetic.abs
    exp = arithmetic.exp
    log = arithmetic.log
    sqrt = arithmetic.sqrt
    sin = arithmetic.sin
    cos = arithmetic.cos
    erf = arithmetic.erf
    tanh = activations.tanh
    sigmoid = activations.sigmoid
    relu = activations.relu
    round = arithmetic.round
    clamp = arithmetic.clamp
    maximum = arithmetic.maximum
    minimum = arithmetic.minimum
    clone = arithmetic.clone
    contiguous = arithmetic.contiguous

    rsqrt = elementary.rsqrt
    expm1 = elementary.expm1
    log1p = elementary.log1p
    log2 = elementary.log2
    log10 = elementary.log10
    tan = elementary.tan
    sinh = elementary.sinh
    cosh = elementary.cosh
    floor = elementary.floor
    ceil = elementary.ceil
    sign = elementary.sign
    square = elementary.square
    reciprocal = elementary.reciprocal
    clip = elementary.clip
    logaddexp = elementary.logaddexp
    nan_to_num = elementary.nan_to_num

    matmul = __matmul__ = products.matmul
    mm = products.mm
    bmm = products.bmm
    dot = products.dot
    outer = compound.outer
    mv = compound.mv
    addmm = compound.addmm
    baddbmm = compound.baddbmm
    addcmul = compound.addcmul
    addcdiv = compound.addcdiv
    lerp = compound.lerp

    __add__, __radd__ = _operators(arithmetic.add)
    __sub__, __rsub__ = _operators(arithmetic.sub)
    __mul__, __rmul__ = _operators(arithmetic.mul)
    __truediv__, __rtruediv__ = _operators(arithmetic.div)
    __floordiv__, __rfloordiv__ = _operators(arithmetic.floor_divide)
    __pow__, __rpow__ = _operators(arithmetic.pow)
    __mod__, __rmod__ = _operators(arithmetic.remainder)

    eq = comparisons.eq
    ne = comparisons.ne
    gt = __gt__ = comparisons.gt
    ge = __ge__ = comparisons.ge
    lt = __lt__ = comparisons.lt
    le = __le__ = comparisons.le
    isnan = comparisons.isnan
    isinf = comparisons.isinf
    isfinite = comparisons.isfinite
    isclose = comparisons.isclose
    logical_and = comparisons.logical_and
    logical_or = comparisons.logical_or
    logical_not = comparisons.logical_not
    nonzero = comparisons.nonzero
    equal = comparisons.equal
    allclose = comparisons.allclose
    __and__ = __rand__ = comparisons.bitwise_and
    __or__ = __ror__ = comparisons.bitwise_or
    __xor__ = __rxor__ = comparisons.bitwise_xor
    __invert__ = comparisons.bitwise_not

    sum = reductions.sum
    mean = reductions.mean
    var = reductions.var
    std = reductions.std
    norm = reductions.norm
    all = reductions.all
    any = reductions.any
    amax = reductions.amax
    amin = reductions.amin
    cumsum = reductions.cumsum
    prod = cumulative.prod
    cumprod = cumulative.cumprod
    logcumsumexp = cumulative.logcumsumexp
    count_nonzero = counting.count_nonzero
    unique = counting.unique
    bincount = counting.bincount
    histogram = counting.histogram
    softmax = softmaxes.softmax
    log_softmax = softmaxes.log_softmax
    logsumexp = softmaxes.logsumexp

    max = ranking.max
    min = ranking.min
    argmax = ranking.argmax
    argmin = ranking.argmin
    sort = ranking.sort
    argsort = ranking.argsort
    topk = ranking.topk

    view = shapes.view
    reshape = shapes.reshape
    flatten = shapes.flatten
    squeeze = shapes.squeeze
    unsqueeze = shapes.unsqueeze
    transpose = shapes.transpose
    t = shapes.t
    permute = shapes.permute
    expand = shapes.expand
    repeat = shapes.repeat
    split = shapes.split
    chunk = shapes.chunk
    unbind = shapes.unbind
    narrow = shapes.narrow
    unflatten = shapes.unflatten
    movedim = shapes.movedim
    tile = shapes.tile
    unfold = shapes.unfold
    diagonal = shapes.diagonal
    diag = shapes.diag
    flip = shapes.flip
    roll = shapes.roll

    gather = indexing.gather
    index_select = indexing.index_select
    scatter = indexing.scatter
    scatter_add = indexing.scatter_add
    repeat_interleave = indexing.repeat_interleave
    masked_select = indexing.masked_select
    masked_fill = indexing.masked_fill
    tril = indexing.tril
    triu = indexing.triu
    multinomial = random.multinomial

    add_ = __iadd__ = in_place(arithmetic.add)
    sub_ = __isub__ = in_place(arithmetic.sub)
    mul_ = __imul__ = in_place(arithmetic.mul)
    div_ = __itruediv__ = in_place(arithmetic.div)
    pow_ = __ipow__ = in_place(arithmetic.pow)
    clamp_ = in_place(arithmetic.clamp)
    clip_ = in_place(elementary.clip)
    lerp_ = in_place(compound.lerp)
    addcmul_ = in_place(compound.addcmul)
    addcdiv_ = in_place(compound.addcdiv)
    scatter_add_ = in_place(indexing.scatter_add)
    exp_ = in_place(arithmetic.exp)
    sqrt_ = in_place(arithmetic.sqrt)
    tanh_ = in_place(activations.tanh)
    sigmoid_ = in_place(activations.sigmoid)
    relu_ = in_place(activations.relu)
    __ifloordiv__ = in_place(arithmetic.floor_divide)
    __imod__ = in_place(arithmetic.remainder)
    __ixor__ = in_place(comparisons.bitwise_xor)
    __iand__ = in_place(comparisons.bitwise_and)
    __ior__ = in_place(comparisons.bitwise_or)
    masked_fill_ = in_place(indexing.masked_fill)
    tril_ = in_place(indexing.tril)
    triu_ = in_place(indexing.triu)
    transpose_ = in_place_view(shapes.transpose)
    squeeze_ = in_place_view(shapes.squeeze)
    unsqueeze_ = in_place_view(shapes.unsqueeze)
    scatter_ = indexing.scatter_
    index_add_ = indexing.index_add_
    index_fill_ = indexing.index_fill_
    copy_ = writing.copy_
    fill_ = writing.fill_
    zero_ = writing.zero_
    uniform_ = random.uniform_
    normal_ = random.normal_
    bernoulli = random.bernoulli
    bernoulli_ = random.bernoulli_
    random_ = random.random_

    def __pos__(self) -> Self:
        """This tensor itself."""
        return self

    @property
    def T(self) -> Tensor:
        """All axes in reverse order."""
        if self.ndim > 2:
            advice = "To transpose each matrix of a stack, use .transpose(-2, -1)"
            warnings.warn(f"T: this reverses all {self.ndim} axes. {advice}", stacklevel=2)
        return self.permute(*reversed(range(self.ndim)))

    @property
    def mT(self) -> Tensor:
        """Each matrix of a stack, transposed."""
        return self.transpose(-2, -1)

    def reshape_as(self, other: Tensor) -> Tensor:
        return self.reshape(other.shape)

    def view_as(self, other: Tensor) -> Tensor:
        return self.view(other.shape)

    def expand_as(self, other: Tensor) -> Tensor:
        return self.expand(other.shape)

    def where(self, condition: Tensor, other: Operand) -> Tensor:
        return arithmetic.where(condition, self, other)


TensorBase._public = Tensor
_OPERANDS = (Tensor, int, float, np.ndarray, np.number, np.bool_)


def _without_hooks(attributes: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in attributes.items() if name != "_hooks"}


def conversion_target(
    args: tuple[Any, ...], device: Device, dtype: DType
) -> tuple[np.dtype | None, list[bool]]:
    """Read the arguments of `to`: NumPy's dtype or None, and the flags given by position."""
    flags = []
    for arg in args:
        if isinstance(arg, bool):
            flags.append(arg)
        elif isinstance(arg, Tensor):
            dtype = arg.dtype
        elif isinstance(arg, dtypes.dtype | type):
            dtype = arg
        elif arg is not None:
            device = arg
    devices.require_cpu(device)
    return creation.kind_or(dtype, None), flags
