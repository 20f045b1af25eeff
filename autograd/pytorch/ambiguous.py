"""Calls that NumPy and PyTorch both take, and give different results for.

They keep NumPy's meaning. In a file that says `import autograd as torch` that is hardly what the
author expects, so there they warn, unless one of NumPy's own keywords shows that it is.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.tensor import Tensor
from autograd.pytorch.callers import says_torch
from autograd.support.site import GraphWarning, warn

Function = Callable[..., Any]


def _whole(*numbers: Any) -> bool:
    return all(isinstance(x, int | np.integer) and type(x) is not bool for x in numbers)


# Each of these is given a call's shape and other arguments. If the libraries differ on it, it
# gives what happens here, PyTorch's spelling and NumPy's.


def _extreme(name: str, shape: Any, *given: Any) -> Any:
    if len(given) == 1 and _whole(*given):
        return "gives no indices", f"{name}(dim={given[0]})", f"{name}(axis={given[0]})"
    return None


def _sort(name: str, shape: Any, *given: Any) -> Any:
    return _extreme(name, shape, *(given or [-1]))


def _spread(name: str, shape: Any, axis: Any = None, *more: Any) -> Any:
    if more or type(axis) is bool:
        return None
    numpys = f"{name}(ddof=0)" if axis is None else f"{name}({axis}, ddof=0)"
    return "divides by n, not by n - 1", f"{name}(dim={axis})", numpys


def _norm(name: str, shape: Any, *given: Any) -> Any:
    if len(shape) == 2 and len(given) == 1 and isinstance(given[0], int | float):
        return "is a matrix norm", f"norm(p={given[0]})", f"norm(ord={given[0]})"
    return None


def _split(name: str, shape: Any, how: Any = None, axis: int = 0) -> Any:
    if how is None or (_whole(how) and how * how == shape[axis]):
        return None
    here = f"makes {how} parts" if _whole(how) else "cuts at these places"
    return here, f"split({how}, dim={axis})", f"split({how}, axis={axis})"


def _repeat(name: str, shape: Any, *given: Any) -> Any:
    axis: Any = given[1] if len(given) == 2 else None
    is_numpys = len(given) == 1 or (len(given) == 2 and _whole(axis) and 0 < axis < len(shape))
    if is_numpys and _whole(*given) and len(given) == len(shape):
        return "repeats each entry", f"tile({given})", f"repeat({given[0]}, axis={axis})"
    return None


def _nonzero(name: str, shape: Any) -> Any:
    return "gives an array for each axis", "nonzero(as_tuple=False)", "nonzero(as_tuple=True)"


_DIFFERENCES: dict[str, Function] = {
    "max": _extreme, "min": _extreme, "sort": _sort, "std": _spread, "var": _spread,
    "norm": _norm, "split": _split, "repeat": _repeat, "nonzero": _nonzero,
}  # fmt: skip
METHODS = tuple(_DIFFERENCES)
FUNCTIONS = METHODS[:-2]  # of the last two, only one library has the function


def with_warning(name: str, shared: Function) -> Function:
    """`shared`, which says so where the author of a PyTorch program gets NumPy's meaning."""

    @functools.wraps(shared)
    def function(*arguments: Any, **options: Any) -> Any:
        if not arguments or options.keys() - {"keepdims"}:
            return shared(*arguments, **options)
        x, *given = arguments
        matters = says_torch(sys._getframe(1)) and isinstance(x, Tensor | np.ndarray)
        if matters and (found := _DIFFERENCES[name](name, x.shape, *given)):
            here, theirs, ours = found
            warn(
                f"this call of {name} has NumPy's meaning: it {here}. Write {theirs} for "
                f"PyTorch's result, or {ours} to keep this one.",
                GraphWarning,
            )
        return shared(*arguments, **options)

    return function


def forgiving(squeeze: Function) -> Function:
    """`squeeze`, which for a PyTorch program passes over a longer axis. NumPy refuses that."""

    @functools.wraps(squeeze)
    def function(*arguments: Any, **options: Any) -> Any:
        if len(arguments) == 2 and not options and says_torch(sys._getframe(1)):
            return squeeze(arguments[0], dim=arguments[1])
        return squeeze(*arguments, **options)

    return function
