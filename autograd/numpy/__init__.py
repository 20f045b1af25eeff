"""NumPy, for code that begins with `import autograd.numpy as np`.

NumPy's own functions work on Values and Tensors, so each name here does what NumPy's does. In
addition, the graph is kept where NumPy would convert to an array: in `array`, `asarray` and `full`,
and where a list of nodes is given to a ufunc or a common function.
"""

import sys
from collections.abc import Callable
from functools import update_wrapper
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

import numpy
from numpy.typing import ArrayLike, DTypeLike

from autograd import creation
from autograd.core.tensor import Tensor
from autograd.dispatch.numpy_names import FUNCTIONS
from autograd.ops.shape import Axes, astype, holds_node, operand, reshape

# NumPy looks for nodes in the lists that it joins, and in no others.
_TAKE_LISTS = {
    "sum", "prod", "mean", "average", "median", "var", "std", "max", "min", "amax", "amin", "ptp",
    "cumsum", "cumprod", "diff", "sort", "argmax", "argmin", "dot", "inner", "outer", "cross",
    "tensordot", "kron", "trace", "diag", "reshape", "ravel", "transpose", "squeeze",
    "expand_dims", "atleast_1d", "atleast_2d", "tile", "repeat", "append", "where", "clip",
    "polyval", "interp", "shape", "ndim", "size", "zeros_like", "ones_like",
}  # fmt: skip


def array(object: ArrayLike, dtype: DTypeLike | None = None, **options: Any) -> Tensor:
    """`np.array`. Of a node, or of nested lists with nodes, a Tensor that keeps their graph.

    Args:
        object: the data.
        dtype: the type of the entries. None keeps that of the data.
        **options: NumPy's other keywords.
    """
    if not holds_node(object):
        return cast(Tensor, numpy.array(object, dtype, **options))
    ndmin, copy = options.pop("ndmin", 0), options.pop("copy", True)
    if options:
        raise TypeError(f"array takes only dtype, copy and ndmin with nodes, not {[*options]}")
    x = operand(object)
    x = reshape(x if dtype is None else astype(x, dtype), (1,) * (ndmin - x.ndim) + x.shape)
    return x.copy() if copy else x


def asarray(a: ArrayLike, dtype: DTypeLike | None = None, **options: Any) -> Tensor:
    """`array`, without a copy where none is needed.

    Args:
        a: the data.
        dtype: the type of the entries. None keeps that of the data.
        **options: NumPy's other keywords.
    """
    if not holds_node(a):
        return cast(Tensor, numpy.asarray(a, dtype, **options))
    return array(a, dtype, **{"copy": None, **options})


def full(
    shape: Axes, fill_value: ArrayLike, dtype: DTypeLike | None = None, **options: Any
) -> Tensor:
    """`np.full`. If `fill_value` holds nodes, a Tensor that keeps their graph.

    Args:
        shape: the lengths of the axes.
        fill_value: the value of every entry, or values that broadcast.
        dtype: the type of the entries. None is that of `fill_value`.
        **options: NumPy's other keywords.
    """
    if holds_node(fill_value):
        return creation.full(shape, operand(fill_value), dtype, **options)
    return cast(Tensor, numpy.full(shape, fill_value, dtype, **options))


class _TakingLists:
    """A function of NumPy's that stacks lists of nodes first. A ufunc keeps its methods."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        update_wrapper(self, function, updated=())

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._function(*map(_stacked, arguments), **options)

    def __getattr__(self, name: str) -> object:
        return getattr(self._function, name)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._function,)


def _stacked(x: Any) -> object:
    return operand(x) if isinstance(x, list | tuple) and holds_node(x) else x


class _Concatenator:
    """`np.r_` or `np.c_`. With nodes it takes no directives, such as "0,2"."""

    def __init__(self, plain: Any, join: Callable[..., Any]) -> None:
        self._plain, self._join = plain, join

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if not holds_node(parts):
            return self._plain[key]
        if isinstance(parts[0], str):
            raise TypeError("with nodes, r_ and c_ take no directive: use np.concatenate")
        return self._join([numpy.r_[x] if isinstance(x, slice) else asarray(x) for x in parts])


r_ = _Concatenator(numpy.r_, lambda parts: numpy.concatenate([*map(numpy.atleast_1d, parts)]))
c_ = _Concatenator(numpy.c_, numpy.column_stack)

if TYPE_CHECKING:
    from numpy import *  # type: ignore[assignment]
else:
    __all__ = numpy.__all__

    def __getattr__(name: str) -> object:
        if name.startswith("_") and name not in __all__:
            raise AttributeError(f"module 'autograd.numpy' has no attribute {name!r}")
        found = getattr(numpy, name)
        takes_lists = name in _TAKE_LISTS or isinstance(found, numpy.ufunc)
        return globals().setdefault(name, _TakingLists(found) if takes_lists else found)

    def __dir__() -> list[str]:
        return __all__

    linalg = ModuleType(f"{__name__}.linalg", numpy.linalg.__doc__)
    for _name in numpy.linalg.__all__:
        _found = getattr(numpy.linalg, _name)
        setattr(linalg, _name, _TakingLists(_found) if _found in FUNCTIONS else _found)
    for _module in (linalg, numpy.fft, numpy.random):  # for `import autograd.numpy.random as npr`
        sys.modules[f"{__name__}.{_module.__name__.rpartition('.')[2]}"] = _module
