"""Which of NumPy's functions work on nodes, and by what."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce, wraps
from types import ModuleType
from typing import Any

import numpy as np

from autograd import fft, linalg, special
from autograd.dispatch import numpy_elementwise, numpy_shapes, numpy_signals, numpy_statistics
from autograd.dispatch import numpy_options as extras
from autograd.ops import arrange, contractions, elementwise, logic, products, shape, statistics
from autograd.ops import reduce as reductions
from autograd.ops.complex_numbers import conj
from autograd.ops.elementwise import absolute, gate, where
from autograd.ops.logic import as_mask, isnan
from autograd.ops.operands import Numeric, Operand, dtype_of, is_complex, shape_of
from autograd.ops.shape import Axes, operand


def _named(names: str, home: ModuleType = np) -> list[Numeric]:
    return [getattr(home, name) for name in names.split()]


def _from(module: ModuleType, names: str, home: ModuleType = np) -> dict[Any, Callable[..., Any]]:
    return dict(zip(_named(names, home), _named(names, module), strict=True))


def _all_of(module: ModuleType, home: ModuleType = np) -> dict[Any, Callable[..., Any]]:
    """The functions of `module` that this release of NumPy has too."""
    return _from(module, " ".join(x for x in module.__all__ if hasattr(home, x)), home)


def _where(condition: Numeric, *branches: Numeric) -> Numeric:
    return where(condition, *branches) if branches else np.nonzero(condition)


def _clip(
    x: Numeric,
    a_min: Numeric | None = None,
    a_max: Numeric | None = None,
    *,
    min: Numeric | None = None,
    max: Numeric | None = None,
) -> Numeric:
    return elementwise.clip(x, a_min if min is None else min, a_max if max is None else max)


def _append(x: Numeric, values: Numeric, axis: int | None = None) -> Numeric:
    return shape.concatenate([x, values], axis)


def _delete(x: Numeric, obj: Numeric, axis: int | None = None) -> Numeric:
    x, axis = arrange.with_axis(x, axis)
    obj = np.asarray(obj) if isinstance(obj, Operand) else obj
    return arrange.index_along(x, axis, np.delete(np.arange(x.shape[axis]), obj))


def _nan_to_num(
    x: Numeric,
    copy: bool = True,
    nan: Numeric = 0.0,
    posinf: Numeric | None = None,
    neginf: Numeric | None = None,
) -> Numeric:
    if not copy and x.shape:
        x[...] = _nan_to_num(x, True, nan, posinf, neginf)
        return x
    x = shape.copy_if_node(x, "K")
    if is_complex(x):
        real, imag = (_nan_to_num(part, True, nan, posinf, neginf) for part in (x.real, x.imag))
        return real + 1j * imag
    if x.dtype.kind != "f":
        return x
    largest = float(np.finfo(x.dtype).max)
    x = where(x == math.inf, largest if posinf is None else posinf, x)
    x = where(x == -math.inf, -largest if neginf is None else neginf, x)
    return where(isnan(x), nan, x)


def _ptp(x: Numeric, axis: Axes | None = None, *, keepdims: bool = False) -> Numeric:
    return reductions.max(x, axis, keepdims=keepdims) - reductions.min(x, axis, keepdims=keepdims)


def _polyval(p: Numeric, x: Numeric) -> Numeric:
    x = operand(x)
    return reduce(lambda total, coefficient: total * x + coefficient, p, gate(x * 1.0, False))


def _trapezoid(y: Numeric, x: Numeric | None = None, dx: Numeric = 1.0, axis: int = -1) -> Numeric:
    y = shape.moveaxis(operand(y), axis, -1)
    if x is not None:
        dx = arrange.diff(x if len(shape_of(x)) == 1 else shape.moveaxis(x, axis, -1))
    return reductions.sum(dx * (y[..., 1:] + y[..., :-1]) / 2, -1)


def _cross(
    a: Numeric,
    b: Numeric,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Numeric:
    if axis is not None:
        axisa = axisb = axisc = axis
    product = contractions.cross(shape.moveaxis(a, axisa, -1), shape.moveaxis(b, axisb, -1))
    return shape.moveaxis(product, -1, axisc)


def _vecdot(a: Numeric, b: Numeric) -> Numeric:
    return contractions.einsum("...i,...i->...", conj(a), b)


def _matrix_power(a: Numeric, n: int) -> Numeric:
    if n < 0:
        return _matrix_power(linalg.inv(a), -n)
    if n < 2:
        return a if n else gate(a, False) + np.eye(a.shape[-1], dtype=a.dtype)
    half = _matrix_power(a @ a, n // 2)
    return half @ a if n % 2 else half


def _meshgrid(*vectors: Numeric, indexing: str = "xy", sparse: bool = False) -> Numeric:
    vectors = tuple(map(shape.ravel, vectors))
    grids = np.meshgrid(*map(shape.shape_only, vectors), indexing=indexing, sparse=True)  # type: ignore[call-overload]
    lines = [shape.reshape(x, grid.shape) for x, grid in zip(vectors, grids, strict=True)]
    return tuple(map(shape.copy_if_node, lines if sparse else _broadcast_arrays(*lines)))


def _broadcast_arrays(*arrays: Numeric) -> Numeric:
    joint = np.broadcast_shapes(*map(shape_of, arrays))
    return tuple(shape.broadcast_to(x, joint) for x in arrays)


def _along_first_axis(function: Callable[..., Any]) -> Callable[..., Numeric]:
    return wraps(function)(lambda x, axis=0, **options: function(x, axis, **options))


# Each takes NumPy's arguments, under NumPy's names except for the first.
FUNCTIONS: dict[object, Callable[..., Any]] = {
    **_from(
        elementwise,
        """negative add subtract multiply divide power floor_divide remainder square sqrt
        reciprocal sign floor ceil round absolute maximum minimum exp expm1 log log1p log2 log10
        logaddexp sin cos tan arcsin arccos arctan arctan2 hypot sinh cosh tanh arcsinh arccosh
        arctanh angle""",
    ),
    **_from(
        logic,
        """less less_equal greater greater_equal equal not_equal bitwise_and bitwise_or
        bitwise_xor invert logical_not isnan isinf isfinite""",
    ),
    **_from(reductions, "sum mean max min argmax argmin any all"),
    **_from(statistics, "prod var std cumsum cumprod trace average"),
    **_from(
        shape,
        "ravel transpose swapaxes moveaxis expand_dims squeeze",
    ),
    **_from(
        arrange,
        """take_along_axis argsort sort atleast_1d atleast_2d atleast_3d real imag
        column_stack array_split split tile repeat flip roll pad diff diagonal diag tril triu""",
    ),
    **_from(contractions, "dot inner outer kron tensordot"),
    np.einsum: extras.np_einsum,
    **_all_of(linalg, np.linalg),
    **_all_of(numpy_signals),
    **_all_of(numpy_elementwise),
    **_all_of(numpy_shapes),
    **_all_of(numpy_statistics),
    **_from(numpy_shapes, "sliding_window_view", np.lib.stride_tricks),
    **_all_of(fft, np.fft),
    np.positive: elementwise.identity,
    np.conjugate: lambda x: elementwise.identity(conj(x)),
    np.broadcast_to: extras.np_broadcast_to,
    np.copy: lambda x, order="K": shape.copy_if_node(x, order),
    np.iscomplexobj: is_complex,
    np.isrealobj: lambda x: not is_complex(x),
    np.amax: reductions.max,
    np.amin: reductions.min,
    np.concatenate: extras.np_concatenate,
    np.stack: extras.np_stack,
    np.hstack: extras.np_hstack,
    np.vstack: extras.np_vstack,
    np.reshape: extras.np_reshape,
    np.astype: extras.np_astype,
    np.meshgrid: _meshgrid,
    np.broadcast_arrays: _broadcast_arrays,
    np.take: extras.np_take,
    np.around: elementwise.round,
    np.rint: elementwise.round,
    np.fabs: absolute,
    np.trunc: numpy_elementwise.fix,
    np.exp2: lambda x: 2.0**x,
    **dict.fromkeys(_named("deg2rad radians"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(_named("rad2deg degrees"), lambda x: x * (180 / math.pi)),
    np.divmod: lambda a, b: (elementwise.floor_divide(a, b), elementwise.remainder(a, b)),
    np.logical_and: lambda a, b: logic.bitwise_and(as_mask(a), as_mask(b)),
    np.logical_or: lambda a, b: logic.bitwise_or(as_mask(a), as_mask(b)),
    np.logical_xor: lambda a, b: logic.bitwise_xor(as_mask(a), as_mask(b)),
    np.where: _where,
    np.clip: _clip,
    np.nan_to_num: _nan_to_num,
    np.ptp: _ptp,
    np.polyval: _polyval,
    np.trapezoid: _trapezoid,
    np.append: _append,
    np.delete: _delete,
    np.flipud: partial(arrange.flip, axis=0),
    np.fliplr: partial(arrange.flip, axis=1),
    np.vsplit: partial(arrange.split, axis=0),
    np.hsplit: lambda x, indices_or_sections: arrange.split(
        x, indices_or_sections, int(x.ndim > 1)
    ),
    np.dstack: lambda arrays: shape.concatenate(map(arrange.atleast_3d, arrays), 2),
    np.matmul: products.matmul,
    np.vdot: lambda a, b: products.matmul(conj(shape.ravel(a)), shape.ravel(b)),
    np.cross: _cross,
    np.vecdot: _vecdot,
    np.matrix_transpose: lambda x: shape.swapaxes(x, -1, -2),
    np.linalg.matmul: products.matmul,
    np.linalg.matrix_transpose: lambda x: shape.swapaxes(x, -1, -2),
    np.linalg.cross: _cross,
    np.linalg.tensordot: contractions.tensordot,
    np.linalg.vecdot: _vecdot,
    np.linalg.diagonal: lambda x, offset=0: arrange.diagonal(x, offset, -2, -1),
    np.linalg.trace: lambda x, offset=0, dtype=None: statistics.trace(x, offset, -2, -1, dtype),
    np.linalg.matrix_power: _matrix_power,
    np.linalg.multi_dot: lambda arrays: reduce(operator.matmul, arrays),
    np.add.reduce: _along_first_axis(reductions.sum),
    np.multiply.reduce: _along_first_axis(statistics.prod),
    np.maximum.reduce: _along_first_axis(reductions.max),
    np.minimum.reduce: _along_first_axis(reductions.min),
    np.logaddexp.reduce: _along_first_axis(reductions.logsumexp),
    np.add.accumulate: _along_first_axis(statistics.cumsum),
    np.multiply.accumulate: _along_first_axis(statistics.cumprod),
    np.shape: shape_of,
    np.ndim: lambda x: len(shape_of(x)),
    np.size: lambda x, axis=None: np.size(shape.shape_only(x), axis),
    np.result_type: lambda *xs: np.result_type(
        *[dtype_of(x) if isinstance(x, Operand) else x for x in xs]
    ),
}

# SciPy is no dependency, so its ufuncs are known by their names.
SCIPY: dict[str, Callable[..., Any]] = {
    **{name: getattr(special, name) for name in special.__all__},
    **{name: FUNCTIONS[getattr(np, name)] for name in ("cbrt", "exp2")},
}

# Their answers are positions, counts or truth values, so there is no gradient to lose.
QUERIES = frozenset(
    _named(
        """allclose isclose array_equal array_equiv nonzero flatnonzero argwhere count_nonzero
        argpartition lexsort searchsorted digitize nanargmax nanargmin isin signbit isposinf
        isneginf isreal iscomplex array2string array_str array_repr
        may_share_memory shares_memory can_cast common_type diag_indices_from tril_indices_from
        triu_indices_from min_scalar_type"""
    )
    + _named("matrix_rank", np.linalg)
)
