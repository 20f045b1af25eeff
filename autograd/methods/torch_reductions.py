"""Extremes, orders and statistics with PyTorch's meaning, as functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, NamedTuple, cast, overload

import numpy as np

from autograd import linalg
from autograd.methods.torch_shapes import OpError, T, constant_like, narrow
from autograd.modes import switch
from autograd.ops import arrange, elementwise, logic, reduce, statistics
from autograd.ops import shape as shapes
from autograd.ops.shape import Axes

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor


class ValuesIndices(NamedTuple, Generic[T]):
    """Entries, and the positions at which they were found."""

    values: T
    indices: T


def values_at(input: T, indices: Tensor, dim: int, keepdim: bool = True) -> ValuesIndices[T]:
    """The entries at `indices` along `dim`, with those indices."""
    values: Tensor = arrange.take_along_axis(input, indices, dim) if input.ndim else input.copy()
    if not input.ndim:
        indices = shapes.reshape(indices, ())
    elif not keepdim:
        values, indices = shapes.squeeze(values, dim), shapes.squeeze(indices, dim)
    return ValuesIndices(cast(T, values), cast(T, indices))


def max_along(input: T, dim: int, keepdim: bool = False) -> ValuesIndices[T]:
    """The largest entries along `dim`, and where they are. Of a tie, the first has a gradient."""
    return values_at(input, reduce.argmax(input, dim, keepdims=True), dim, keepdim)


def min_along(input: T, dim: int, keepdim: bool = False) -> ValuesIndices[T]:
    """`max_along` for the smallest entries."""
    return values_at(input, reduce.argmin(input, dim, keepdims=True), dim, keepdim)


def all_if_empty(dim: Axes | None) -> Axes | None:
    """To PyTorch's reductions, an empty list of axes means all of them."""
    return None if isinstance(dim, tuple | list) and not dim else dim


def amax(input: T, dim: Axes | None = None, keepdim: bool = False) -> T:
    """The largest entries of `input` along `dim`. With `keepdim` the axes stay, at length 1."""
    return cast(T, reduce.max(input, all_if_empty(dim), keepdims=keepdim))


def amin(input: T, dim: Axes | None = None, keepdim: bool = False) -> T:
    """The smallest entries of `input` along `dim`. With `keepdim` the axes stay, at length 1."""
    return cast(T, reduce.min(input, all_if_empty(dim), keepdims=keepdim))


def argsort(input: T, dim: int = -1, descending: bool = False, stable: bool = False) -> T:
    """The positions that sort `input`. Ties keep their order, whether `stable` or not."""
    if not descending or not input.ndim:
        return cast(T, arrange.argsort(input, dim))
    backwards = arrange.argsort(arrange.flip(input, dim), dim)
    return cast(T, input.shape[dim] - 1 - arrange.flip(backwards, dim))


def sort(
    input: T, dim: int = -1, descending: bool = False, stable: bool = False
) -> ValuesIndices[T]:
    """The sorted entries, and where they came from."""
    return values_at(input, argsort(input, dim, descending), dim)


def topk(
    input: T, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesIndices[T]:
    """The `k` largest entries of `input` along `dim`, as `(values, indices)`.

    Without `largest`, the smallest. They come best first, whatever `sorted` says.

    >>> from autograd import Tensor
    >>> Tensor([3.0, 9.0, 5.0]).topk(2).indices
    Tensor([1, 2])
    """
    if not 0 <= k <= input.shape[dim]:
        raise OpError(f"k must be between 0 and {input.shape[dim]}, got {k}")
    return values_at(input, narrow(argsort(input, dim, largest), dim, 0, k).copy(), dim)


@overload
def median(input: T) -> T: ...
@overload
def median(input: T, dim: int, keepdim: bool = False) -> ValuesIndices[T]: ...
def median(input: T, dim: int | None = None, keepdim: bool = False) -> T | ValuesIndices[T]:
    """The middle entry of `input`, and of two the lower. Along `dim`, `(values, indices)`."""
    if dim is not None:
        return _median_along(input, dim, keepdim)
    with switch("tracking", False):
        middle = _median_along(cast(T, shapes.ravel(input)), 0, False).values
    if input.dtype.kind != "f":
        return middle
    tied = (input == middle) | input.isnan()  # they share the gradient, and a NaN spreads
    gaps = elementwise.where(tied & (input != middle), input, 0)
    shared = elementwise.where(tied & input.isfinite(), input - middle, gaps)
    return cast(T, middle + shared.sum() / tied.sum().astype(input.dtype))


def _median_along(input: T, dim: int, keepdim: bool) -> ValuesIndices[T]:
    order, n = argsort(input, dim), input.shape[dim]
    has_nan = reduce.any(input.isnan(), dim, keepdims=True)  # NaN sorts last, and is the answer
    middle, last = narrow(order, dim, (n - 1) // 2, 1), narrow(order, dim, n - 1, 1)
    return values_at(input, elementwise.where(has_nan, last, middle), dim, keepdim)


def quantile(
    input: T,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> T:
    """The value that has the share `q` of the entries along `dim` below it."""
    how: dict[str, Any] = {"axis": dim, "keepdims": keepdim, "method": interpolation}
    found = np.quantile(input, q, **how)
    return cast(T, shapes.astype(found, input.dtype) if input.dtype.kind == "f" else found)


def nansum(input: T, dim: Axes | None = None, keepdim: bool = False) -> T:
    """The sum of the entries that are not NaN."""
    return cast(T, np.nansum(input, axis=dim, keepdims=keepdim))


def nanmean(input: T, dim: Axes | None = None, keepdim: bool = False) -> T:
    """The mean of the entries that are not NaN."""
    return cast(T, np.nanmean(input, axis=dim, keepdims=keepdim))


def _axes_and_ddof(
    dim: Axes | None, unbiased: bool, correction: float | None
) -> tuple[Axes | None, float]:
    if isinstance(dim, bool):  # as in t.std(False)
        return None, int(dim) if correction is None else correction
    return all_if_empty(dim), int(unbiased) if correction is None else correction


def var(
    input: T,
    dim: Axes | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> T:
    """The variance, divided by n - 1 unless `unbiased` or `correction` says otherwise."""
    dim, ddof = _axes_and_ddof(dim, unbiased, correction)
    return cast(T, statistics.var(input, dim, ddof=ddof, keepdims=keepdim))


def std(
    input: T,
    dim: Axes | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> T:
    """The root of the variance, which is divided by n - 1 unless the arguments say otherwise."""
    dim, ddof = _axes_and_ddof(dim, unbiased, correction)
    return cast(T, statistics.std(input, dim, ddof=ddof, keepdims=keepdim))


def norm(
    input: T, p: float | str | None = "fro", dim: Axes | None = None, keepdim: bool = False
) -> T:
    """The `p`-norm of the entries along `dim`, taken as one vector."""
    if p == "nuc":
        return cast(T, linalg.norm(input, p, dim, keepdim))
    order = 2 if p is None or p == "fro" else float(p)
    return cast(T, linalg.vector_norm(input, axis=dim, keepdims=keepdim, ord=order))


def dist(input: T, other: Tensor, p: float = 2) -> T:
    """The `p`-norm of `input - other`."""
    return norm(input - other, p)


def count_nonzero(input: T, dim: Axes | None = None) -> T:
    """How many entries of `input` along `dim` are not 0."""
    return cast(T, reduce.sum(logic.as_mask(input), dim))


def bincount(input: T, weights: Tensor | None = None, minlength: int = 0) -> T:
    """How often `input` holds 0, 1 and so on to at least `minlength`, or sums of `weights`."""
    if weights is None:
        return constant_like(input, np.bincount(np.asarray(input), minlength=minlength))
    sums = np.bincount(input, weights, minlength)
    return cast(T, shapes.astype(sums, weights.dtype if weights.dtype.kind == "f" else np.float64))


def unique(
    input: T,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> T | tuple[T, ...]:
    """The distinct entries of `input`, or its distinct slices along `dim`. They are `sorted`.

    `return_inverse` adds where in them each entry is, and `return_counts` how often each occurs.
    """
    entries, inverse, counts = np.unique(
        np.asarray(input), False, True, True, axis=dim, equal_nan=False
    )
    inverse = inverse.reshape(input.shape if dim is None else -1)
    found = [entries, *[inverse] * return_inverse, *[counts] * return_counts]
    results = tuple(constant_like(input, x) for x in found)
    return results if results[1:] else results[0]
