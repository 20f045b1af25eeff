"""Sums, extremes and orders, with PyTorch's meaning."""

from typing import Any, NamedTuple

import numpy as np

from autograd import linalg
from autograd.core.tensor import Tensor, as_tensor
from autograd.ops import arrange, elementwise, logic, reduce, statistics
from autograd.ops.operands import Result
from autograd.ops.shape import Axes
from autograd.pytorch.shapes import narrow

__all__ = ["amax", "amin", "bincount", "count_nonzero", "median", "topk", "unique"]


class Found(NamedTuple):
    """Entries, and the positions at which they were found."""

    values: Tensor
    indices: Tensor


def _at(input: Any, indices: Any, dim: int, keepdim: bool = True) -> Found:
    values = arrange.take_along_axis(input, indices, dim)
    return Found(values, indices) if keepdim else Found(values.squeeze(dim), indices.squeeze(dim))


def max(input: Any, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The largest entries along `dim` with their positions, or the larger of two tensors."""
    return _extreme("max", elementwise.maximum, input, dim if other is None else other, keepdim)


def min(input: Any, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    """The smallest entries along `dim` with their positions, or the smaller of two tensors."""
    return _extreme("min", elementwise.minimum, input, dim if other is None else other, keepdim)


def _extreme(name: str, of_two: Any, input: Any, dim: Any, keepdim: bool) -> Any:
    input = as_tensor(input)
    if dim is None:
        return getattr(reduce, name)(input, keepdims=keepdim)
    if isinstance(dim, Tensor):
        return of_two(input, dim)
    # By position, so that of tied entries only the first gets a gradient.
    return _at(input, getattr(reduce, f"arg{name}")(input, dim, keepdims=True), dim, keepdim)


def amax(input: Any, dim: Axes | None = None, keepdim: bool = False) -> Result:
    """The largest entries of `input` along `dim`. With `keepdim` the axes stay, at length 1."""
    return reduce.max(input, dim, keepdims=keepdim)


def amin(input: Any, dim: Axes | None = None, keepdim: bool = False) -> Result:
    """The smallest entries of `input` along `dim`. With `keepdim` the axes stay, at length 1."""
    return reduce.min(input, dim, keepdims=keepdim)


def argsort(input: Any, dim: int = -1, descending: bool = False, stable: bool = False) -> Result:
    """The positions that sort `input`. Ties keep their order, whether `stable` or not."""
    input = as_tensor(input)
    if not descending:
        return arrange.argsort(input, dim)
    backwards = arrange.argsort(arrange.flip(input, dim), dim)
    return input.shape[dim] - 1 - arrange.flip(backwards, dim)


def sort(input: Any, dim: int = -1, descending: bool = False, stable: bool = False) -> Found:
    """The sorted entries, and where they came from."""
    return _at(as_tensor(input), argsort(input, dim, descending), dim)


def topk(input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Found:
    """The `k` largest entries of `input` along `dim`, as `(values, indices)`.

    Without `largest`, the smallest. They come best first, whatever `sorted` says.

    >>> topk([3.0, 9.0, 5.0], 2).indices
    Tensor([1, 2])
    """
    input = as_tensor(input)
    if not 0 <= k <= input.shape[dim]:
        raise ValueError(f"k must be between 0 and {input.shape[dim]}, got {k}")
    return _at(input, narrow(argsort(input, dim, largest), dim, 0, k).copy(), dim)


def median(input: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle entry of `input`, and of two the lower. Along `dim`, `(values, indices)`."""
    input = as_tensor(input)
    if dim is None:
        middle = median(input.ravel(), 0).values.detach()
        tied = (input == middle) | input.isnan()  # they share the gradient, and a NaN spreads
        if input.dtype.kind != "f":
            return middle
        gaps = elementwise.where(tied & (input != middle), input, 0)
        shared = elementwise.where(tied & input.isfinite(), input - middle, gaps)
        return middle + shared.sum() / tied.sum().astype(input.dtype)
    order, n = argsort(input, dim), input.shape[dim]
    has_nan = input.isnan().any(dim, keepdims=True)  # NaN sorts last, and is then the answer
    middle, last = narrow(order, dim, (n - 1) // 2, 1), narrow(order, dim, n - 1, 1)
    return _at(input, elementwise.where(has_nan, last, middle), dim, keepdim)


def _axes_and_correction(dim: Any, unbiased: bool, correction: float | None) -> tuple[Any, float]:
    if isinstance(dim, bool):  # as in t.std(False)
        dim, unbiased = None, dim
    return dim, int(unbiased) if correction is None else correction


def var(
    input: Any,
    dim: Axes | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Result:
    """The variance, divided by n - 1 unless `unbiased` or `correction` says otherwise."""
    dim, ddof = _axes_and_correction(dim, unbiased, correction)
    return statistics.var(input, dim, ddof=ddof, keepdims=keepdim)


def std(
    input: Any,
    dim: Axes | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Result:
    """The root of `var`."""
    dim, ddof = _axes_and_correction(dim, unbiased, correction)
    return statistics.std(input, dim, ddof=ddof, keepdims=keepdim)


def norm(input: Any, p: Any = 2, dim: Axes | None = None, keepdim: bool = False) -> Result:
    """The `p`-norm of the entries along `dim`, taken as one vector."""
    if p == "nuc":
        return linalg.norm(input, p, dim, keepdim)
    return linalg.vector_norm(input, axis=dim, keepdims=keepdim, ord=2 if p == "fro" else p)


def count_nonzero(input: Any, dim: Axes | None = None) -> Result:
    """How many entries of `input` along `dim` are not 0."""
    return reduce.sum(logic.as_mask(as_tensor(input)), dim)


def bincount(input: Any, weights: Any = None, minlength: int = 0) -> Result:
    """How often `input` holds 0, 1 and so on to at least `minlength`, or sums of `weights`."""
    return as_tensor(np.bincount(as_tensor(input), weights, minlength))


def unique(
    input: Any,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct entries of `input`, or its distinct slices along `dim`. They are `sorted`.

    `return_inverse` adds where in them each entry is, and `return_counts` how often each occurs.
    """
    more: dict[str, Any] = {"return_inverse": return_inverse, "return_counts": return_counts}
    found = np.unique(np.asarray(input), axis=dim, equal_nan=False, **more)
    return tuple(map(as_tensor, found)) if isinstance(found, tuple) else as_tensor(found)
