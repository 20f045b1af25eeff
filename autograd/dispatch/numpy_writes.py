"""NumPy's ways of writing into an array, such as `out=` and `np.copyto`, as assignments."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from autograd.ops import elementwise
from autograd.ops.logic import as_mask
from autograd.ops.operands import Index, Mask, Numeric, dtype_of, quiet, shape_of
from autograd.ops.shape import operand, ravel

Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]


def into(out: Numeric, result: Numeric, casting: Casting = "same_kind") -> Numeric:
    """Write the `result` of a function to its argument `out`, which must have that very shape."""
    if shape_of(result) != shape_of(out):
        raise ValueError(f"the result has shape {shape_of(result)}, but `out` {shape_of(out)}")
    copyto(out, result, casting)
    return out


def ufunc_into(
    ufunc: np.ufunc, method: str, inputs: Sequence[Numeric], out: Sequence[Numeric], **options: Any
) -> Numeric:
    """A ufunc, or one of its methods, with a node among its `out`."""
    casting = options.pop("casting", "same_kind")
    if method != "__call__":
        return into(out[0], getattr(ufunc, method)(*inputs, **options), casting)
    mask = options.pop("where", True)
    if mask is not True:  # or a NaN slope of the entries that are left out would get through
        inputs = [_or_ones(mask, x) if getattr(x, "requires_grad", False) else x for x in inputs]
    with_errors_ignored = ufunc if mask is True else quiet(ufunc)
    results = with_errors_ignored(*inputs, **options)
    written = []
    for target, result in zip(out, results if ufunc.nout > 1 else [results], strict=True):
        if target is not None:
            np.copyto(target, result, casting, mask)
        written.append(result if target is None else target)
    return tuple(written) if ufunc.nout > 1 else written[0]


def _or_ones(mask: Mask, x: Numeric) -> Numeric:
    return elementwise.where(mask, x, 1)


def ufunc_at(ufunc: np.ufunc, x: Numeric, key: Index, values: ArrayLike = 0) -> None:
    """`np.add.at` and `np.subtract.at`, which count each time that an index occurs."""
    if ufunc not in (np.add, np.subtract):
        raise TypeError(f"np.{ufunc.__name__}.at has no derivative here; np.add.at has one")
    x[...] = x.at[key].add(values if ufunc is np.add else -operand(values))


def copyto(
    dst: Numeric, src: Numeric, casting: Casting = "same_kind", where: ArrayLike = True
) -> None:
    is_number = type(src) in (bool, int, float, complex)
    dtype = np.result_type(dtype_of(dst), src) if is_number else dtype_of(src)
    if not np.can_cast(dtype, dtype_of(dst), casting):
        raise TypeError(f"cannot write {dtype} data to a tensor of {dst.dtype} by rule {casting!r}")
    dst[...] = src if where is True else elementwise.where(where, dst.at[...].set(src), dst)


def _put(a: Numeric, ind: Numeric, v: Numeric, mode: Numeric = "raise") -> None:
    places = np.arange(a.size).take(np.ravel(ind), mode=mode)
    values = ravel(operand(v))
    a[np.unravel_index(places, a.shape)] = values[np.arange(places.size) % values.size]


def _putmask(a: Numeric, mask: Mask, values: Numeric) -> None:
    values = ravel(operand(values))
    repeated = values[np.arange(a.size).reshape(a.shape) % values.size]
    copyto(a, repeated, "unsafe", as_mask(mask).reshape(a.shape))


def _put_along_axis(arr: Numeric, indices: Numeric, values: Numeric, axis: int | None) -> None:
    if axis is None:
        return _put(arr, indices, values)
    grid = list(np.indices(arr.shape, sparse=True))
    grid[axis] = indices
    arr[tuple(grid)] = values


def _fill_diagonal(a: Numeric, val: Numeric, wrap: bool = False) -> None:
    on_diagonal = np.zeros(a.shape, bool)
    np.fill_diagonal(on_diagonal, True, wrap)
    _put(a, np.flatnonzero(on_diagonal), val)


WRITERS: dict[object, Callable[..., None]] = {
    np.copyto: copyto,
    np.put: _put,
    np.putmask: _putmask,
    np.place: lambda arr, mask, vals: _put(arr, np.flatnonzero(mask), vals),
    np.put_along_axis: _put_along_axis,
    np.fill_diagonal: _fill_diagonal,
}
