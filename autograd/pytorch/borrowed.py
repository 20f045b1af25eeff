"""PyTorch's functions that are NumPy's but for their words, and small ones made of others."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.tensor import as_tensor
from autograd.ops import arrange, elementwise, order, reduce
from autograd.ops.operands import Result
from autograd.pytorch import reductions, shapes

__all__ = [
    "argwhere", "bucketize", "column_stack", "concat", "cross", "diag_embed", "dist", "fliplr",
    "flipud", "floor_divide", "fmod", "inner", "isin", "kron", "nanmean", "nansum", "quantile",
    "remainder", "searchsorted", "std_mean", "take_along_dim", "tensor_split", "var_mean",
]  # fmt: skip


def _numpys(name: str, summary: str) -> Callable[..., Result]:
    def function(input: Any, *arguments: Any, **options: Any) -> Result:
        words = {"dim": "axis", "keepdim": "keepdims"}
        options = {words.get(key, key): x for key, x in options.items()}
        return as_tensor(getattr(np, name)(input, *arguments, **options))

    function.__doc__ = f"{summary}\n\nIt is `np.{name}`, and gives a Tensor."
    return function


argwhere = _numpys("argwhere", "The positions of the entries that are not 0, a row for each.")
column_stack = _numpys("column_stack", "Vectors side by side, as the columns of a matrix.")
isin = _numpys("isin", "Whether each entry is among those of the second argument.")
fliplr = _numpys("fliplr", "The columns in reverse order.")
flipud = _numpys("flipud", "The rows in reverse order.")
fmod = _numpys("fmod", "The remainder of a division, with the sign of `input`.")
inner = _numpys("inner", "The sums of two tensors' products along their last axes.")
kron = _numpys("kron", "The Kronecker product of two tensors.")
quantile = _numpys("quantile", "`quantile(input, q)` has the share q of the entries below it.")
nanmean = _numpys("nanmean", "The mean of the entries that are not NaN.")
nansum = _numpys("nansum", "The sum of the entries that are not NaN.")
remainder, floor_divide, concat = elementwise.remainder, elementwise.floor_divide, shapes.cat


def cross(input: Any, other: Any, dim: int | None = None) -> Result:
    """The cross products of `input` and `other` along `dim`, or the first axis of length 3."""
    a, b = np.broadcast_arrays(as_tensor(input), as_tensor(other))
    axis = a.shape.index(3) if dim is None else dim
    return np.moveaxis(np.cross(np.moveaxis(a, axis, -1), np.moveaxis(b, axis, -1)), -1, axis)


def diag_embed(input: Any) -> Result:
    """A diagonal matrix for each vector on the last axis of `input`."""
    return elementwise.where(np.eye(input.shape[-1], dtype=bool), input[..., None], 0)


def dist(input: Any, other: Any, p: float = 2) -> Result:
    """The `p`-norm of `input - other`."""
    return reductions.norm(input - other, p)


def searchsorted(sorted_sequence: Any, input: Any, *, right: bool = False) -> Result:
    """Where `input` would go in `sorted_sequence`: before equal entries, or if `right` after."""
    values = as_tensor(input)
    rows = values if np.ndim(sorted_sequence) > 1 else values.reshape(-1)
    found = order.search(as_tensor(sorted_sequence), rows, side="right" if right else "left")
    return found.reshape(values.shape)


def bucketize(input: Any, boundaries: Any, *, right: bool = False) -> Result:
    """`searchsorted(boundaries, input, right=right)`."""
    return searchsorted(boundaries, input, right=right)


def take_along_dim(input: Any, indices: Any, dim: int | None = None) -> Result:
    """From each line of `input` along `dim`, the entries that the same line of `indices` names."""
    return arrange.take_along_axis(input, indices.reshape(-1) if dim is None else indices, dim)


def tensor_split(input: Any, indices_or_sections: Any, dim: int = 0) -> tuple[Result, ...]:
    """`input` cut along `dim`, at the places or into the number of parts `indices_or_sections`."""
    return tuple(np.array_split(as_tensor(input), indices_or_sections, dim))


def var_mean(
    input: Any, dim: Any = None, *, keepdim: bool = False, **how: Any
) -> tuple[Result, Result]:
    """The variance of `input` along `dim`, as `var(dim=dim, keepdim=keepdim)`, and its mean."""
    return reductions.var(input, dim, keepdim=keepdim, **how), reduce.mean(
        input, dim, keepdims=keepdim
    )


def std_mean(
    input: Any, dim: Any = None, *, keepdim: bool = False, **how: Any
) -> tuple[Result, Result]:
    """The deviation of `input` along `dim`, as `std(dim=dim, keepdim=keepdim)`, and its mean."""
    return reductions.std(input, dim, keepdim=keepdim, **how), reduce.mean(
        input, dim, keepdims=keepdim
    )
