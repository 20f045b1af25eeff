"""The methods of a Tensor that come from PyTorch.

None takes a call that NumPy's arrays take too, so none can change what NumPy code means. Each is
the function of the same name in a neighbouring file, with the tensor as its `input`.
"""

from __future__ import annotations

import builtins
import operator
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from autograd.ops import arrange
from autograd.ops.op import Op
from autograd.ops.operands import Shape
from autograd.spellings import torch_arithmetic as arithmetic
from autograd.spellings import torch_conversions as conversions
from autograd.spellings import torch_in_place as in_place
from autograd.spellings import torch_random as draws
from autograd.spellings import torch_reductions as reductions
from autograd.spellings import torch_shapes as shapes
from autograd.spellings.reductions import either
from autograd.spellings.torch_reductions import ValuesIndices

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


class TorchMethods:
    """A base of Tensor. It needs the array as `_data`, and the node's `op` and `shape`."""

    __slots__ = ()

    @property
    def size(self: Any) -> Count:
        """The number of entries. Called, `size()` gives the shape and `size(dim)` one length."""
        count = Count(self._data.size)
        count._shape = self.shape
        return count

    @property
    def is_leaf(self: Any) -> builtins.bool:
        """Whether no tracked op made it."""
        return self.op is None

    @property
    def grad_fn(self: Any) -> Op | None:
        """The op that made it, or None for a leaf."""
        op: Op | None = self.op
        return op

    @property
    def is_cuda(self) -> builtins.bool:
        """Whether it is on a GPU, which it never is."""
        return False

    def sort(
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
