"""Tensor, with PyTorch's meaning for each method. Ops on one give another."""

# The methods take PyTorch's arguments in place of those of the base class.
# mypy: disable-error-code="assignment, override"

from __future__ import annotations

import builtins
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, Self, cast, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import autograd
from autograd import extend
from autograd.core.node import Node, require_graph
from autograd.core.op import Op
from autograd.memory.versions import take_record
from autograd.memory.writes import writable_array
from autograd.methods import torch_arithmetic as arithmetic
from autograd.methods import torch_conversions as conversions
from autograd.methods import torch_reductions, torch_shapes
from autograd.methods.torch_conversions import Target, require_cpu
from autograd.methods.torch_shapes import OpError
from autograd.modes import Escape, local, switch
from autograd.ops import arrange, elementwise
from autograd.ops.shape import Axes, astype, operand
from autograd.support import trees
from glassgrad.torch import (
    _dtypes,
    _graphs,
    _in_place,
    _pointwise,
    _products,
    _reductions,
    _shapes,
    _sharing,
)
from glassgrad.torch._dtypes import Size, as_numpy, get_default_dtype
from glassgrad.torch._graphs import GradFn
from glassgrad.torch._indexing import numpy_keys
from glassgrad.torch._printing import tensor_text
from glassgrad.torch._promotion import PROMOTING, promoted

__all__ = ["Tensor"]

TYPE_NAMES = {
    "float32": "Float", "float64": "Double", "float16": "Half", "int64": "Long", "int32": "Int",
    "int16": "Short", "int8": "Char", "uint8": "Byte", "bool": "Bool",
}  # fmt: skip
_JOINS = np.concatenate, np.stack, np.vstack, np.hstack, np.dstack, np.column_stack, np.append


class Tensor(autograd.Tensor):
    """A tensor with PyTorch's methods, dtypes and sharing of memory.

    `Tensor(2, 3)` has that shape and is to be filled, and `Tensor([1, 2])` has those entries. Both
    have the default dtype. `torch.tensor` is the usual way to make one.
    """

    _rank = 3
    _has_0d_views = True
    _retained: Tensor | None = None  # the sum of a non-leaf's gradients, after `retain_grad()`
    retains_grad = False

    def __init__(self, *data: ArrayLike, device: str | None = None) -> None:
        require_cpu(device)
        self._start(filled_or_copied(data, None)._data)
        if len(data) == 1 and isinstance(data[0], Tensor) and not data[0].requires_grad:
            _sharing.rebind(self, data[0].detach())

    @classmethod
    def _apply(cls, op: Op, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
        # Gradient rules are written for NumPy's promotion, since they also run on arrays.
        if op.builtin and op.name in PROMOTING and not local.modes.sweeping:
            inputs = promoted(op, inputs)
        try:
            result = super()._apply(op, inputs, options)
        except ValueError as error:
            if op.builtin and type(error) is ValueError:
                raise OpError(*error.args) from None
            raise
        if result._data.dtype.kind == "c":
            raise TypeError("glassgrad.torch has no complex tensors: use autograd.Tensor for them")
        return result

    def _update(self, op: Op, other: Any) -> Any:
        try:
            return super()._update(op, other)
        except ValueError as error:
            raise OpError(*error.args) from None

    # What it is

    @property
    def shape(self) -> Size:
        """The length of each axis."""
        return Size(self._data.shape)

    @property
    def dtype(self) -> _dtypes.dtype:
        """The type of the entries."""
        return _dtypes.BY_NUMPY[self._data.dtype]

    @property
    def device(self) -> _dtypes.device:
        """Where the data lies, which is the CPU."""
        return _dtypes.CPU

    @property
    def itemsize(self) -> builtins.int:
        """The bytes that one entry takes."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> builtins.int:
        """The bytes that all entries take."""
        return self.numel() * self.itemsize

    is_cpu = True
    is_sparse = is_meta = is_mps = is_quantized = is_nested = False

    def is_complex(self) -> builtins.bool:
        """Whether the entries are complex numbers, which they never are."""
        return False

    def stride(self, dim: builtins.int | None = None) -> tuple[builtins.int, ...] | builtins.int:
        """How many entries apart in memory the neighbours along each axis, or along `dim`, lie."""
        strides = tuple(step // self.itemsize for step in self._data.strides)
        return strides if dim is None else strides[dim]

    @overload
    def type(self, dtype: None = None) -> str: ...
    @overload
    def type(self, dtype: DTypeLike) -> Tensor: ...
    def type(self, dtype: DTypeLike | None = None) -> Tensor | str:
        """The tensor in `dtype`. Without one, the name of its type, such as "torch.FloatTensor"."""
        by_name = {f"torch.{word}Tensor": name for name, word in TYPE_NAMES.items()}
        if dtype is None:
            return f"torch.{TYPE_NAMES[self.dtype.name]}Tensor"
        return self.to(dtype=by_name.get(str(dtype), dtype))

    def to(
        self,
        *targets: Target,
        dtype: DTypeLike | None = None,
        device: str | None = None,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
        memory_format: _dtypes.memory_format | None = None,
    ) -> Tensor:
        """The tensor in a `dtype`, on a `device`, or like another tensor. The gradient follows.

        If nothing changes it is the tensor itself, unless `copy`.
        """
        targets = tuple(as_numpy(x) if isinstance(x, _dtypes.dtype) else x for x in targets)
        dtype = None if dtype is None else as_numpy(dtype)
        return conversions.to(self, *targets, dtype=dtype, device=device, copy=copy)

    def contiguous(self, memory_format: _dtypes.memory_format | None = None) -> Tensor:
        """The tensor itself if it `is_contiguous`, or else a copy that is."""
        return conversions.contiguous(self)

    def char(self) -> Tensor:
        """The tensor as int8."""
        return self.to(dtype=np.int8)

    def new(self, *data: ArrayLike) -> Tensor:
        """`Tensor(*data)`, in this tensor's dtype."""
        return filled_or_copied(data, self.dtype)

    def __repr__(self) -> str:
        array, remarks = np.asarray(self._read(Escape.PRINTING)), []
        if not array.size and array.ndim != 1:
            remarks.append(f"size={array.shape}")
        implied = [get_default_dtype(), *[_dtypes.int64, _dtypes.bool] * (array.size > 0)]
        if self.dtype not in implied:
            remarks.append(f"dtype={self.dtype}")
        if self.requires_grad:
            remarks.append("requires_grad=True" if self.is_leaf else f"grad_fn={self.grad_fn}")
        return tensor_text(array, remarks)

    def __format__(self, spec: str) -> str:
        return super().__format__(spec) if self.ndim else format(self.item(), spec)

    def __float__(self) -> builtins.float:
        return super().__float__() if local.modes.differentiating else float(self.item())

    def __index__(self) -> builtins.int:
        if self.dtype.kind == "f" or self.numel() != 1:
            raise TypeError("only a tensor of one integer can stand for an integer")
        return int(self.item())

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        # These give an array in PyTorch too, on which `std` and `max` have NumPy's meaning.
        parts = trees.leaves(arguments) if function in _JOINS else ()
        if parts and not any(getattr(x, "requires_grad", False) for x in parts):
            arrays = trees.mapped(lambda x: np.asarray(x) if isinstance(x, Node) else x, arguments)
            return function(*arrays, **options)
        return super().__array_function__(function, types, arguments, options)

    # Shared memory

    def detach(self) -> Tensor:
        """An untracked tensor that shares this one's memory."""
        return _sharing.alias(self)

    def detach_(self) -> Self:
        """Cut the tensor from its graph, and return it."""
        with switch("tracking", False):
            take_record(self, self.copy())
        return self

    @property
    def data(self) -> Tensor:
        """`detach()`. Assigning a tensor to it makes this one share that one's memory."""
        return self.detach()

    @data.setter
    def data(self, data: Tensor) -> None:
        _sharing.rebind(self, as_torch(data))

    def _replace(self, result: Any) -> None:
        if result.requires_grad or self.op is not None or local.modes.observer is not None:
            super()._replace(result)
        else:  # so `unsqueeze_` and its kin leave the memory shared
            _sharing.rebind(self, result)

    def numpy(self, *, force: builtins.bool = False) -> NDArray[Any]:
        """An array that shares this tensor's memory."""
        self._read(".numpy()")
        return writable_array(self)

    def __getitem__(self, key: Any) -> Tensor:
        integers, rest = numpy_keys(key)
        if integers is not None:
            return self[integers][rest]
        return _shapes.in_row_order(cast(Tensor, super().__getitem__(rest)))

    def __setitem__(self, key: Any, values: Any) -> None:
        integers, rest = numpy_keys(key)
        if integers is None:
            super().__setitem__(rest, values)
        else:
            self[integers][rest] = values

    def __lshift__(self, other: Tensor | builtins.int) -> Tensor:
        return self * 2**other

    def __rlshift__(self, other: builtins.int) -> Tensor:
        return other * 2**self

    def __rshift__(self, other: Tensor | builtins.int) -> Tensor:
        return self // 2**other

    def __pos__(self) -> Self:
        return self

    def __copy__(self) -> Tensor:
        """A leaf that shares this one's memory."""
        twin = self.detach().requires_grad_(self.requires_grad)
        twin.__class__ = type(self)
        return twin

    def __reversed__(self) -> Tensor:
        return self.flip(0) if self.ndim else self

    # Gradients

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
    ) -> None:
        """Add the gradient of this tensor to the `.grad` of every leaf that it depends on.

        A tensor with several entries needs `gradient`, the weight of each. The graph lasts until
        the next `backward()`, so that it can be drawn; with `retain_graph` or `create_graph` it
        stays. `create_graph` makes the gradients differentiable.
        """
        if gradient is None and self.requires_grad and self.numel() != 1:
            raise OpError(
                f"backward() needs one number to differentiate, but the shape is {self.shape}. "
                "Reduce it with .sum() or .mean(), or pass a `gradient` of that shape."
            )
        super().backward(gradient, create_graph=create_graph)
        observer = local.modes.observer
        if observer is None or not observer.records:  # a compiled step keeps no graph anyway
            _graphs.free_previous(self, retain=bool(retain_graph or create_graph))

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients from `backward()`, in a leaf or after `retain_grad()`."""
        if self.op is None:
            return cast("Tensor | None", super().grad)
        if not self.retains_grad and self._retained is None:
            extend.warn(
                "the .grad of a tensor that is not a leaf is None, unless retain_grad() is called "
                "on it before backward(). autograd.draw(loss) shows every gradient."
            )
        return self._retained

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if self.op is None:
            autograd.Tensor.grad.fset(self, grad)  # type: ignore[attr-defined]
        else:
            self._retained = None if grad is None else self._as_gradient(grad)

    @grad.deleter
    def grad(self) -> None:
        self.grad = None

    @property
    def grad_fn(self) -> GradFn | None:
        """The op that made it, or None for a leaf."""
        return None if self.op is None else GradFn(self)

    def retain_grad(self) -> None:
        """Have `backward()` fill the `.grad` of this tensor, though it is not a leaf."""
        require_graph(self, "keep the gradient of")
        self._retains = self.retains_grad = self.op is not None

    def _store(self, gradient: Any, create_graph: builtins.bool) -> None:
        old = self._grad if self.op is None and self.requires_grad else None
        can_add = isinstance(old, Tensor) and not (old.requires_grad or create_graph)
        if can_add and gradient is not None and local.modes.observer is None:
            old += gradient  # in place, so that whoever holds the .grad sees the sum
            return
        super()._store(gradient, create_graph)
        if self.retains_grad and gradient is not None:
            new = self._as_gradient(gradient).copy()
            self._retained = new if self._retained is None else self._retained + new

    # Methods that are not also functions

    def repeat(self, *sizes: Axes) -> Tensor:
        """Whole copies of the tensor, so many along each axis."""
        counts = torch_shapes.unpacked(sizes)
        if len(counts) < self.ndim:
            raise OpError(f"repeat needs a count for each axis of {self.shape}, got {counts}")
        return cast(Tensor, arrange.tile(self, counts))

    def split(self, split_size: Axes, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """Parts of the length `split_size` along `dim`, or of several lengths."""
        return torch_shapes.split(self, split_size, dim)

    # PyTorch's functions as methods. Most take the place of NumPy's meaning.

    all = _reductions.all
    aminmax = _reductions.aminmax
    any = _reductions.any
    argmax = _reductions.argmax
    argmin = _reductions.argmin
    corrcoef = _reductions.corrcoef
    cov = _reductions.cov
    cummax = _reductions.cummax
    cummin = _reductions.cummin
    cumprod = _reductions.cumprod
    cumsum = _reductions.cumsum
    diff = _reductions.diff
    histc = _reductions.histc
    histogram = _reductions.histogram
    kthvalue = _reductions.kthvalue
    log_softmax = _reductions.log_softmax
    logsumexp = _reductions.logsumexp
    max = _reductions.max
    mean = _reductions.mean
    min = _reductions.min
    mode = _reductions.mode
    norm = _reductions.norm
    prod = _reductions.prod
    softmax = _reductions.softmax
    std = _reductions.std
    sum = _reductions.sum
    trace = _reductions.trace
    unique_consecutive = _reductions.unique_consecutive
    var = _reductions.var

    broadcast_to = _shapes.broadcast_to
    clone = _shapes.clone
    diag = _shapes.diag
    diagflat = _shapes.diagflat
    diagonal = _shapes.diagonal
    flip = _shapes.flip
    index_copy = _shapes.index_copy
    index_fill = _shapes.index_fill
    index_put = _shapes.index_put
    masked_scatter = _shapes.masked_scatter
    ravel = _shapes.ravel
    reshape = _shapes.reshape
    roll = _shapes.roll
    rot90 = _shapes.rot90
    scatter_reduce = _shapes.scatter_reduce
    squeeze = _shapes.squeeze
    take = _shapes.take
    tile = _shapes.tile
    transpose = _shapes.transpose
    tril = _shapes.tril
    triu = _shapes.triu
    unfold = _shapes.unfold
    view = _shapes.view

    addmv = _products.addmv
    cholesky_solve = _products.cholesky_solve
    dot = _products.dot
    logdet = _products.logdet
    matrix_exp = _products.matrix_exp
    matrix_power = _products.matrix_power
    outer = _products.outer
    svd = _products.svd

    acosh = _pointwise.acosh
    asinh = _pointwise.asinh
    bitwise_and = _pointwise.bitwise_and
    bitwise_not = _pointwise.bitwise_not
    bitwise_or = _pointwise.bitwise_or
    bitwise_xor = _pointwise.bitwise_xor
    ceil = _pointwise.ceil
    copysign = _pointwise.copysign
    deg2rad = _pointwise.deg2rad
    digamma = _pointwise.digamma
    erfc = _pointwise.erfc
    erfinv = _pointwise.erfinv
    exp2 = _pointwise.exp2
    floor = _pointwise.floor
    fmax = _pointwise.fmax
    fmin = _pointwise.fmin
    frac = _pointwise.frac
    heaviside = _pointwise.heaviside
    isneginf = _pointwise.isneginf
    isposinf = _pointwise.isposinf
    pow = _pointwise.pow
    rad2deg = _pointwise.rad2deg
    round = _pointwise.round
    signbit = _pointwise.signbit
    sinc = _pointwise.sinc
    xlogy = _pointwise.xlogy

    add_ = _in_place.add_
    addmm_ = _in_place.addmm_
    eq_ = _in_place.eq_
    erf_ = _in_place.erf_
    erfinv_ = _in_place.erfinv_
    expm1_ = _in_place.expm1_
    exponential_ = _in_place.exponential_
    floor_divide_ = _in_place.floor_divide_
    fmod_ = _in_place.fmod_
    frac_ = _in_place.frac_
    ge_ = _in_place.ge_
    gt_ = _in_place.gt_
    index_copy_ = _in_place.index_copy_
    index_fill_ = _in_place.index_fill_
    index_put_ = _in_place.index_put_
    le_ = _in_place.le_
    log1p_ = _in_place.log1p_
    log2_ = _in_place.log2_
    log_normal_ = _in_place.log_normal_
    logical_and_ = _in_place.logical_and_
    logical_not_ = _in_place.logical_not_
    logical_or_ = _in_place.logical_or_
    lt_ = _in_place.lt_
    masked_scatter_ = _in_place.masked_scatter_
    nan_to_num_ = _in_place.nan_to_num_
    ne_ = _in_place.ne_
    reciprocal_ = _in_place.reciprocal_
    remainder_ = _in_place.remainder_
    resize_ = _in_place.resize_
    rsqrt_ = _in_place.rsqrt_
    square_ = _in_place.square_
    sub_ = _in_place.sub_
    tan_ = _in_place.tan_
    transpose_ = _in_place.transpose_
    trunc_ = _in_place.trunc_

    argsort = torch_reductions.argsort
    sort = torch_reductions.sort
    flatten = torch_shapes.flatten
    nonzero = torch_shapes.nonzero
    swapdims = _shapes.transpose
    multiply = arithmetic.mul
    divide = true_divide = arithmetic.div
    subtract = arithmetic.sub
    negative = arithmetic.neg
    absolute = _pointwise.abs


Tensor._result_type = Tensor


def as_torch(x: ArrayLike) -> Tensor:
    """`x` as a Tensor of this package. A node keeps its graph, and other data is copied."""
    if isinstance(x, Tensor):
        return x
    result: Tensor = Tensor._apply(elementwise.identity, (extend.as_tensor(operand(x)),), {})
    return result


def leaf_copy(data: ArrayLike, dtype: DTypeLike | None) -> Tensor:
    """An untracked tensor with a copy of `data`. Without a `dtype`, NumPy chooses one."""
    with switch("tracking", False):
        data = operand(list(data)) if isinstance(data, list | tuple | deque) else data
        is_node = isinstance(data, autograd.Tensor | autograd.Value)
        copy = as_torch(data).copy() if is_node else Tensor._leaf(extend.as_array(data, copy=True))
        return cast(Tensor, copy if dtype is None else astype(copy, as_numpy(dtype)))


def filled_or_copied(data: Sequence[ArrayLike], dtype: DTypeLike | None) -> Tensor:
    """What `Tensor(*data)` gives: zeros if the arguments are a shape, or else a copy of them."""
    if all(isinstance(x, int | np.integer | Size) for x in data):
        shape = torch_shapes.unpacked(cast("tuple[Axes, ...]", tuple(data)) or (0,))
        return Tensor._leaf(np.zeros(shape, as_numpy(dtype)))
    if len(data) > 1 or isinstance(data[0], float):
        raise TypeError("expected the lengths of the axes, or a sequence: use torch.tensor(data)")
    keeps_dtype = dtype is None and isinstance(data[0], Tensor)
    return leaf_copy(data[0], None if keeps_dtype else as_numpy(dtype))
