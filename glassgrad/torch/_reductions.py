"""PyTorch's reductions, orders and statistics, where NumPy has the name with another meaning."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, NamedTuple, cast, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from autograd.methods import torch_reductions as shared
from autograd.methods.torch_reductions import ValuesIndices, values_at
from autograd.methods.torch_shapes import constant_like, narrow
from autograd.ops import arrange, elementwise, order, reduce, statistics
from autograd.ops.operands import Operand
from autograd.ops.shape import Axes, astype, operand, reshape
from glassgrad.torch._arguments import numpy_keywords
from glassgrad.torch._dtypes import as_numpy

if TYPE_CHECKING:
    from glassgrad.torch._tensor import Tensor

__all__ = [
    "all", "aminmax", "any", "argmax", "argmin", "bucketize", "corrcoef", "cov", "cummax", "cummin",
    "cumprod", "cumsum", "diff", "histc", "histogram", "isin", "kthvalue", "log_softmax",
    "logsumexp", "max", "mean", "min", "mode", "norm", "prod", "searchsorted", "softmax", "std",
    "std_mean", "sum", "trace", "trapezoid", "unique_consecutive", "var", "var_mean",
]  # fmt: skip


def _in(input: Tensor, dtype: DTypeLike | None) -> Tensor:
    return cast("Tensor", input if dtype is None else astype(input, as_numpy(dtype)))


def _accumulator(input: Tensor, dtype: DTypeLike | None) -> DTypeLike | None:
    """The dtype of a sum or a product. For unsigned integers NumPy's would be uint64."""
    if dtype is None:
        return np.int64 if input.dtype.kind == "u" else None
    return as_numpy(dtype)


def _axes(dim: Axes | None) -> Axes | None:
    if isinstance(dim, tuple | list) and not dim:
        raise ValueError(
            "`dim` is empty, which is all axes to PyTorch and none to NumPy. Pass None for all."
        )
    return dim


@numpy_keywords
def sum(
    input: Tensor, dim: Axes | None = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The sum along `dim`, or of all entries."""
    return cast(
        "Tensor", reduce.sum(input, _axes(dim), _accumulator(input, dtype), keepdims=keepdim)
    )


@numpy_keywords
def mean(
    input: Tensor, dim: Axes | None = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The mean along `dim`, or of all entries."""
    return cast("Tensor", reduce.mean(_in(input, dtype), _axes(dim), keepdims=keepdim))


@numpy_keywords
def prod(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The product along `dim`, or of all entries."""
    return cast("Tensor", statistics.prod(input, dim, _accumulator(input, dtype), keepdims=keepdim))


@numpy_keywords
def cumsum(input: Tensor, dim: int, *, dtype: DTypeLike | None = None) -> Tensor:
    """The running sum along `dim`."""
    return cast(
        "Tensor", reshape(statistics.cumsum(input, dim, _accumulator(input, dtype)), input.shape)
    )


@numpy_keywords
def cumprod(input: Tensor, dim: int, *, dtype: DTypeLike | None = None) -> Tensor:
    """The running product along `dim`."""
    return cast(
        "Tensor", reshape(statistics.cumprod(input, dim, _accumulator(input, dtype)), input.shape)
    )


@numpy_keywords
def any(input: Tensor, dim: Axes | None = None, keepdim: bool = False) -> Tensor:
    """Whether some entry along `dim` is not 0."""
    found = reduce.any(input, dim, keepdims=keepdim)
    return cast("Tensor", astype(found, np.uint8) if input.dtype == np.uint8 else found)


@numpy_keywords
def all(input: Tensor, dim: Axes | None = None, keepdim: bool = False) -> Tensor:
    """Whether no entry along `dim` is 0."""
    found = reduce.all(input, dim, keepdims=keepdim)
    return cast("Tensor", astype(found, np.uint8) if input.dtype == np.uint8 else found)


@numpy_keywords
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first largest entry along `dim`, or in the flattened tensor."""
    return cast("Tensor", reduce.argmax(input, dim, keepdims=keepdim))


@numpy_keywords
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first smallest entry along `dim`, or in the flattened tensor."""
    return cast("Tensor", reduce.argmin(input, dim, keepdims=keepdim))


@overload
def max(input: Tensor, other: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False) -> ValuesIndices[Tensor]: ...
@numpy_keywords  # type: ignore[misc]
def max(
    input: Tensor,
    dim: Tensor | int | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Tensor | ValuesIndices[Tensor]:
    """The largest entry; or `(values, indices)` along `dim`; or the larger of two tensors."""
    if isinstance(dim, Operand):
        return elementwise.maximum(input, dim)
    if dim is not None:
        return shared.max_along(input, dim, keepdim)
    return shared.amax(input) if other is None else elementwise.maximum(input, other)


@overload
def min(input: Tensor, other: Tensor | None = None) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False) -> ValuesIndices[Tensor]: ...
@numpy_keywords  # type: ignore[misc]
def min(
    input: Tensor,
    dim: Tensor | int | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Tensor | ValuesIndices[Tensor]:
    """The smallest entry; or `(values, indices)` along `dim`; or the smaller of two tensors."""
    if isinstance(dim, Operand):
        return elementwise.minimum(input, dim)
    if dim is not None:
        return shared.min_along(input, dim, keepdim)
    return shared.amin(input) if other is None else elementwise.minimum(input, other)


class MinMax(NamedTuple):
    """What `aminmax` gives."""

    min: Tensor
    max: Tensor


def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> MinMax:
    """The smallest and the largest entries along `dim`."""
    return MinMax(shared.amin(input, dim, keepdim), shared.amax(input, dim, keepdim))


@numpy_keywords
def logsumexp(input: Tensor, dim: Axes, keepdim: bool = False) -> Tensor:
    """log(sum(exp(input))) along `dim`, without overflow."""
    return cast("Tensor", reduce.logsumexp(input, _axes(dim), keepdims=keepdim))


@numpy_keywords
def softmax(input: Tensor, dim: int, dtype: DTypeLike | None = None) -> Tensor:
    """exp(input), scaled to add up to 1 along `dim`."""
    return cast("Tensor", reduce.softmax(_in(input, dtype), dim))


@numpy_keywords
def log_softmax(input: Tensor, dim: int, dtype: DTypeLike | None = None) -> Tensor:
    """log(softmax(input, dim)), exact also where the softmax rounds to 0."""
    return cast("Tensor", reduce.log_softmax(_in(input, dtype), dim))


@numpy_keywords
def var(
    input: Tensor,
    dim: Axes | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance, divided by n - 1 unless `unbiased` or `correction` says otherwise."""
    return shared.var(input, dim, unbiased, keepdim, correction=correction)


@numpy_keywords
def std(
    input: Tensor,
    dim: Axes | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The root of `var`."""
    return shared.std(input, dim, unbiased, keepdim, correction=correction)


@numpy_keywords
def var_mean(
    input: Tensor,
    dim: Axes | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`var` and `mean` along `dim`."""
    centre = mean(input, None if isinstance(dim, bool) else dim, keepdim)
    return var(input, dim, unbiased, keepdim, correction=correction), centre


@numpy_keywords
def std_mean(
    input: Tensor,
    dim: Axes | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`std` and `mean` along `dim`."""
    centre = mean(input, None if isinstance(dim, bool) else dim, keepdim)
    return std(input, dim, unbiased, keepdim, correction=correction), centre


def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Axes | None = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The `p`-norm of the entries along `dim`, taken as one vector."""
    return shared.norm(_in(input, dtype), p, dim, keepdim)


def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    if input.ndim != 2:
        raise ValueError(f"trace takes a matrix, got the shape {input.shape}")
    return sum(input.diagonal())


def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """The differences between neighbours along `dim`, taken `n` times."""
    return cast("Tensor", arrange.diff(input, n, dim, prepend, append))


def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: float = 1.0, dim: int = -1) -> Tensor:
    """The integral of the samples `y` at the places `x`, or `dx` apart, by the trapezoidal rule."""
    return cast("Tensor", np.trapezoid(y, x, dx, dim))


def cov(input: Tensor, *, correction: int = 1) -> Tensor:
    """The covariance matrix of the rows of `input`."""
    rows = arrange.atleast_2d(input / 1)
    centred = rows - mean(rows, 1, True)
    return cast(
        "Tensor", (centred @ centred.T / builtins.max(rows.shape[1] - correction, 0)).squeeze()
    )


def corrcoef(input: Tensor) -> Tensor:
    """The matrix of Pearson's correlations between the rows of `input`."""
    covariance = cov(input)
    if not covariance.ndim:
        return covariance / covariance
    spread = arrange.diagonal(covariance).sqrt()
    return cast("Tensor", elementwise.clip(covariance / spread[:, None] / spread, -1, 1))


def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> ValuesIndices[Tensor]:
    """The `k`th smallest entries along `dim`, counted from 1, with their positions."""
    if not 1 <= k <= input.shape[dim]:
        raise ValueError(f"k must be between 1 and {input.shape[dim]}, got {k}")
    return values_at(input, narrow(shared.argsort(input, dim), dim, k - 1, 1), dim, keepdim)


def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> ValuesIndices[Tensor]:
    """The most frequent entries along `dim`, of several the smallest, with their last positions."""
    order = shared.argsort(input, dim)
    ordered = np.moveaxis(np.sort(np.asarray(input.detach()), dim), dim, -1)
    steps = np.arange(ordered.shape[-1])
    run_starts = np.maximum.accumulate(np.where(ordered != np.roll(ordered, 1, -1), steps, 0), -1)
    longest_ends = np.moveaxis((steps - run_starts).argmax(-1, keepdims=True), -1, dim)
    return values_at(input, arrange.take_along_axis(order, longest_ends, dim), dim, keepdim)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False
) -> Tensor | tuple[Tensor, ...]:
    """The first entry of each run of equal ones. The arguments are those of `unique`."""
    entries = np.asarray(input.detach()).ravel()
    is_first = (entries != np.roll(entries, 1)) | (np.arange(entries.size) == 0)
    inverse = (is_first.cumsum() - 1).reshape(input.shape)
    found = [entries[is_first], *[inverse] * return_inverse]
    found += [np.bincount(inverse.ravel())] * return_counts
    results = tuple(constant_like(input, x) for x in found)
    return results if results[1:] else results[0]


def _running_extreme(input: Tensor, dim: int, extreme: np.ufunc) -> ValuesIndices[Tensor]:
    data, axis = np.asarray(input.detach()), normalize_axis_index(dim, input.ndim)
    is_record = (data == extreme.accumulate(data, axis)) | (data != data)
    positions = np.arange(data.shape[axis]).reshape(-1, *[1] * (data.ndim - 1 - axis))
    latest = np.maximum.accumulate(np.where(is_record, positions, 0), axis)
    return values_at(input, constant_like(input, latest), dim)


def cummax(input: Tensor, dim: int) -> ValuesIndices[Tensor]:
    """The largest entry so far along `dim`, with its last position."""
    return _running_extreme(input, dim, np.maximum)


def cummin(input: Tensor, dim: int) -> ValuesIndices[Tensor]:
    """The smallest entry so far along `dim`, with its last position."""
    return _running_extreme(input, dim, np.minimum)


def searchsorted(
    sorted_sequence: Tensor, input: Tensor | float, *, right: bool = False, side: str | None = None
) -> Tensor:
    """Where `input` would go in `sorted_sequence`: before equal entries, or if `right` after."""
    if side not in (None, "left", "right"):
        raise ValueError(f"side must be 'left' or 'right', got {side!r}")
    values = operand(input)
    rows = values if sorted_sequence.ndim > 1 else values.reshape(-1)
    found = order.searchsorted_p(sorted_sequence, rows, side=side or ("right" if right else "left"))
    return cast("Tensor", reshape(found, values.shape))


def bucketize(input: Tensor | float, boundaries: Tensor, *, right: bool = False) -> Tensor:
    """`searchsorted(boundaries, input, right=right)`."""
    return searchsorted(boundaries, input, right=right)


def isin(elements: Tensor, test_elements: ArrayLike, *, invert: bool = False) -> Tensor:
    """Whether each of `elements` is among `test_elements`."""
    return constant_like(elements, np.isin(elements, test_elements, invert=invert))


class Histogram(NamedTuple):
    """What `histogram` gives."""

    hist: Tensor
    bin_edges: Tensor


def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: tuple[float, float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """The counts of the entries in `bins` equal bins, or between given edges, and the edges."""
    weights = None if weight is None else weight.numpy()
    edges = bins if isinstance(bins, int) else np.asarray(bins)
    found = np.histogram(input.numpy(), edges, range, density, weights)
    return Histogram(*(constant_like(input, x.astype(input.dtype)) for x in found))


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """The counts in `bins` equal bins from `min` to `max`; if both are 0, over all entries."""
    return histogram(input, bins, range=None if min == max else (min, max)).hist
