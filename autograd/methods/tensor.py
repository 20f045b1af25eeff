"""The operators and methods that a Tensor has and a Value lacks.

Most come from PyTorch. None of those takes a call that NumPy's arrays take too, so none can change
what NumPy code means. Each is a function in a `torch_*.py` file, with the tensor as its `input`.
"""

from __future__ import annotations

import builtins
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np

from autograd.core.op import Op
from autograd.methods import torch_arithmetic as arithmetic
from autograd.methods import torch_conversions as conversions
from autograd.methods import torch_in_place as in_place
from autograd.methods import torch_random as draws
from autograd.methods import torch_reductions as reductions
from autograd.methods import torch_shapes as shapes
from autograd.methods.node import NodeMethods
from autograd.methods.operators import binary, unary
from autograd.methods.operators import in_place as augmented
from autograd.methods.reductions import either
from autograd.methods.torch_reductions import ValuesIndices
from autograd.modes import Escape
from autograd.ops import arrange, index, logic, products
from autograd.ops.operands import Shape, quiet, shape_of

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor


class Count(int):
    """What `t.size` is: NumPy's number of entries, and when it is called PyTorch's shape."""

    _shape: Shape

    @overload
    def __call__(self) -> Shape: ...
    @overload
    def __call__(self, dim: int) -> int: ...
    def __call__(self, dim: int | None = None) -> Shape | int:
        return self._shape if dim is None else self._shape[dim]

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # NumPy takes only a plain int as weak: a subclass would widen float32.
        plain = (int(x) if type(x) is Count else x for x in inputs)
        return getattr(ufunc, method)(*plain, **options)


class TensorMethods(NodeMethods):
    """The methods that need an array as `_data`."""

    __slots__ = ()
    _data: Any

    __matmul__, __rmatmul__ = binary(products.matmul)
    __and__, __rand__ = binary(logic.bitwise_and)
    __or__, __ror__ = binary(logic.bitwise_or)
    __xor__, __rxor__ = binary(logic.bitwise_xor)
    __invert__ = unary(logic.invert)
    __imatmul__ = augmented(products.matmul)
    __iand__ = augmented(logic.bitwise_and)
    __ior__ = augmented(logic.bitwise_or)
    __ixor__ = augmented(logic.bitwise_xor)

    @property
    def shape(self) -> Shape:
        """The length of each axis, as a tuple."""
        shape: Shape = self._data.shape
        return shape

    @property
    def ndim(self) -> builtins.int:
        """The number of axes."""
        ndim: builtins.int = self._data.ndim
        return ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries, as a NumPy dtype."""
        dtype: np.dtype[Any] = self._data.dtype
        return dtype

    @property
    def at(self) -> index.At:
        """`t.at[i].set(v)` and `t.at[i].add(v)` give a changed copy, with gradients for both."""
        return index.At(self)

    def fill(self: Any, value: Any) -> None:
        """Set every entry to `value`."""
        if shape_of(value):
            raise ValueError(f"fill takes one number, got shape {shape_of(value)}: use t[...] = v")
        self[...] = value

    def tolist(self) -> Any:
        """The data as nested lists, outside the graph."""
        return np.asarray(self._read(".tolist()")).tolist()

    def __len__(self) -> builtins.int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length and cannot be iterated")
        return self.shape[0]

    def __iter__(self: Any) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, number: Any) -> builtins.bool:
        return bool((self == number).any())

    def __index__(self) -> builtins.int:
        if self.dtype.kind not in "iu" or self.shape:
            raise TypeError("only a 0-d tensor of integers can stand for an integer")
        return int(self)

    @quiet
    def __repr__(self: Any) -> str:
        def shown(data: Any, prefix: str) -> str:
            return np.array2string(data, separator=", ", prefix=prefix, precision=4)

        start = f"{type(self).__name__}("
        parts = [shown(self._read(Escape.PRINTING), start)]
        if self.size > np.get_printoptions()["threshold"] or (self.ndim > 1 and not self.size):
            parts.append(f"shape={self.shape}")
        if self.dtype.name not in ("float64", "complex128", "int64", "bool"):
            parts.append(f"dtype={self.dtype}")
        if self.label:
            parts.append(f"label={self.label!r}")
        if self.requires_grad:
            parts.append("requires_grad=True" if self.op is None else f"op={self.op.name}")
        if self._grad is not None:
            below = f"\n{' ' * len(start)}grad="
            grad = shown(self.grad._data, below[1:])
            return f"{start}{', '.join(parts)},{below if self.ndim else ' grad='}{grad})"
        return f"{start}{', '.join(parts)})"

    @property
    def device(self) -> str:
        """Where the data lies, which is "cpu"."""
        return "cpu"

    def zero_(self: Any) -> Tensor:
        """Set every entry to 0 and return the tensor, as in `w.grad.zero_()`."""
        self[...] = 0
        return cast("Tensor", self)

    @property
    def size(self: Any) -> Count:
        """The number of entries. Called, `size()` gives the shape and `size(dim)` one length."""
        count = Count(self._data.size)
        count._shape = self.shape
        return count

    @property
    def is_leaf(self: Any) -> builtins.bool:
        """Whether no tracked op made it."""
        return self.grad_fn is None

    @property
    def grad_fn(self: Any) -> Op | None:
        """The op that made it, or None for a leaf."""
        self._refresh()
        op: Op | None = self.op
        return op

    @property
    def is_cuda(self) -> builtins.bool:
        """Whether it is on a GPU, which it never is."""
        return False

    def sort(  # type: ignore[override]
        self: Any,
        axis: builtins.int = -1,
        kind: str | builtins.bool | None = None,
        *,
        stable: builtins.bool | None = None,
        dim: builtins.int | None = None,
        descending: builtins.bool | None = None,
    ) -> ValuesIndices[Tensor] | None:
        """Sort in place, as NumPy does. `np.sort(t)` gives a sorted copy.

        With PyTorch's `dim=` or `descending=`, the tensor stays as it is, and the result is
        `(values, indices)`.
        """
        if isinstance(kind, builtins.bool):  # as in t.sort(0, True)
            kind, descending = None, kind
        if dim is not None or descending is not None:
            return reductions.sort(self, either(axis, dim, -1), builtins.bool(descending))
        self[...] = arrange.sort(self, operator.index(axis), kind, stable=stable)
        return None

    dim = ndimension = conversions.dim
    numel = nelement = conversions.numel
    element_size = conversions.element_size
    is_floating_point = conversions.is_floating_point
    is_contiguous = conversions.is_contiguous
    contiguous = conversions.contiguous
    clone = conversions.clone
    to = conversions.to
    cpu = conversions.cpu
    cuda = conversions.cuda
    type = conversions.as_type
    type_as = conversions.type_as
    half = conversions.as_half
    float = conversions.as_float
    double = conversions.as_double
    bool = conversions.as_bool
    byte = conversions.as_byte
    short = conversions.as_short
    int = conversions.as_int
    long = conversions.as_long
    new_tensor = conversions.new_tensor
    new_full = conversions.new_full
    new_zeros = new_empty = conversions.new_zeros
    new_ones = conversions.new_ones

    argwhere = shapes.argwhere
    chunk = shapes.chunk
    diag_embed = shapes.diag_embed
    expand = shapes.expand
    expand_as = shapes.expand_as
    fliplr = shapes.fliplr
    flipud = shapes.flipud
    gather = shapes.gather
    index_add = shapes.index_add
    index_select = shapes.index_select
    masked_fill = shapes.masked_fill
    masked_select = shapes.masked_select
    movedim = shapes.movedim
    narrow = shapes.narrow
    permute = shapes.permute
    repeat_interleave = shapes.repeat_interleave
    scatter = shapes.scatter
    scatter_add = shapes.scatter_add
    select = shapes.select
    t = shapes.t
    take_along_dim = shapes.take_along_dim
    tensor_split = shapes.tensor_split
    unbind = shapes.unbind
    unflatten = shapes.unflatten
    unfold = shapes.unfold
    unsqueeze = shapes.unsqueeze
    view = shapes.view
    view_as = shapes.view_as
    reshape_as = shapes.view_as

    acos = arithmetic.acos
    add = arithmetic.add
    addcdiv = arithmetic.addcdiv
    addcmul = arithmetic.addcmul
    addmm = arithmetic.addmm
    allclose = arithmetic.allclose
    asin = arithmetic.asin
    atan = arithmetic.atan
    atan2 = arithmetic.atan2
    atanh = arithmetic.atanh
    baddbmm = arithmetic.baddbmm
    bmm = arithmetic.bmm
    clamp = arithmetic.clamp
    clamp_max = arithmetic.clamp_max
    clamp_min = arithmetic.clamp_min
    cross = arithmetic.cross
    det = arithmetic.det
    div = arithmetic.div
    eq = arithmetic.eq
    equal = arithmetic.equal
    floor_divide = arithmetic.floor_divide
    fmod = arithmetic.fmod
    ge = arithmetic.ge
    gt = arithmetic.gt
    inner = arithmetic.inner
    inverse = arithmetic.inverse
    isclose = arithmetic.isclose
    kron = arithmetic.kron
    le = arithmetic.le
    lerp = arithmetic.lerp
    lgamma = arithmetic.lgamma
    logical_and = arithmetic.logical_and
    logical_not = arithmetic.logical_not
    logical_or = arithmetic.logical_or
    logical_xor = arithmetic.logical_xor
    logit = arithmetic.logit
    lt = arithmetic.lt
    mm = arithmetic.mm
    mul = arithmetic.mul
    mv = arithmetic.mv
    nan_to_num = arithmetic.nan_to_num
    ne = arithmetic.ne
    neg = arithmetic.neg
    remainder = arithmetic.remainder
    rsqrt = arithmetic.rsqrt
    sub = arithmetic.sub
    trunc = arithmetic.trunc
    where = arithmetic.where

    amax = reductions.amax
    amin = reductions.amin
    bincount = reductions.bincount
    count_nonzero = reductions.count_nonzero
    dist = reductions.dist
    median = reductions.median
    nanmean = reductions.nanmean
    nansum = reductions.nansum
    quantile = reductions.quantile
    topk = reductions.topk
    unique = reductions.unique

    bernoulli = draws.bernoulli
    multinomial = draws.multinomial

    abs_ = in_place.abs_
    add_ = in_place.add_
    addcdiv_ = in_place.addcdiv_
    addcmul_ = in_place.addcmul_
    bernoulli_ = in_place.bernoulli_
    ceil_ = in_place.ceil_
    clamp_ = in_place.clamp_
    clamp_max_ = in_place.clamp_max_
    clamp_min_ = in_place.clamp_min_
    copy_ = in_place.copy_
    cos_ = in_place.cos_
    div_ = in_place.div_
    exp_ = in_place.exp_
    fill_ = in_place.fill_
    fill_diagonal_ = in_place.fill_diagonal_
    floor_ = in_place.floor_
    index_add_ = in_place.index_add_
    lerp_ = in_place.lerp_
    log_ = in_place.log_
    masked_fill_ = in_place.masked_fill_
    mul_ = in_place.mul_
    neg_ = in_place.neg_
    normal_ = in_place.normal_
    pow_ = in_place.pow_
    random_ = in_place.random_
    relu_ = in_place.relu_
    round_ = in_place.round_
    scatter_ = in_place.scatter_
    scatter_add_ = in_place.scatter_add_
    sigmoid_ = in_place.sigmoid_
    sign_ = in_place.sign_
    sin_ = in_place.sin_
    sqrt_ = in_place.sqrt_
    squeeze_ = in_place.squeeze_
    sub_ = in_place.sub_
    t_ = in_place.t_
    tanh_ = in_place.tanh_
    tril_ = in_place.tril_
    triu_ = in_place.triu_
    uniform_ = in_place.uniform_
    unsqueeze_ = in_place.unsqueeze_
    clip_ = in_place.clamp_
