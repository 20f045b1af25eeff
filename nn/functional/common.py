"""What the functions of this package share: taking in users' data, and naming their nodes."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from autograd import Tensor, Value, extend
from nn.state import changed_by_cast

P = ParamSpec("P")
R = TypeVar("R")


def folded(function: Callable[P, R]) -> Callable[P, R]:
    """Run a composed function in a scope of its name, which drawings show as one box."""
    name = function.__name__

    @functools.wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        result: R = extend.call_in_scope(name, None, True, function, *arguments, **options)
        return result

    return call


def _tensor(x: ArrayLike) -> Tensor:
    if isinstance(x, tuple) and x and isinstance(x[0], Tensor) and x[0].ndim > 1:
        raise TypeError(
            "expected one tensor, but got a tuple of them. A recurrent layer returns "
            "(outputs, state): pass on a part, such as the last step of the outputs."
        )
    return extend.as_tensor(x)


def floats(x: ArrayLike) -> Tensor:
    """`x` as a Tensor of floats. A Value stays one: it has the same methods for each entry."""
    if isinstance(x, Value):
        return cast(Tensor, x)
    x = x if isinstance(x, Tensor) else _tensor(x)
    return x if x.dtype.kind == "f" else x.astype(np.float64)


def cast_like(x: ArrayLike, like: Tensor) -> Tensor:
    """`x` as a Tensor, in the dtype of `like` unless it is tracked.

    Data is usually float64, and would otherwise widen a float32 network. A tracked tensor keeps
    its precision, as it does in every op.
    """
    x = x if isinstance(x, Tensor) else _tensor(x)
    return x if x.dtype == like.dtype or x.requires_grad else x.astype(like.dtype)


def widened(x: Tensor) -> Tensor:
    """float16 as float32, for work whose squares or sums would overflow; else `x` as it is."""
    return x.astype(np.float32) if x.dtype.type is np.float16 else x


def narrowed(x: Tensor, like: Tensor) -> Tensor:
    """Undo `widened(like)` on a result."""
    return x.astype(np.float16) if like.dtype.type is np.float16 else x


def shape_error(name: str, expected: str, x: Tensor) -> ValueError:
    """The error for an input that does not fit a layer."""
    return ValueError(f"{name} expects an input of shape {expected}, but got {x.shape}")


def positive(name: str, number: object) -> int:
    """A size or a count, checked."""
    if isinstance(number, bool) or not isinstance(number, int | np.integer):
        raise TypeError(f"{name} must be an integer, got {number!r}")
    if number < 1:
        raise ValueError(f"{name} must be at least 1, got {number}")
    return int(number)


def untracked(name: str, setting: R) -> R:
    """A setting that the formula has no gradient for, checked."""
    parts = extend.trees.leaves(setting)
    if any(isinstance(x, Tensor | Value) and x.requires_grad for x in parts):
        raise TypeError(
            f"{name} gets no gradient, so it cannot be a tracked tensor: pass its .item()"
        )
    return setting


def exact_fill(value: float, dtype: np.dtype[Any]) -> float:
    """A padding value, checked to be one that `dtype` can hold."""
    untracked("the padding value", value)
    number: float = value.item() if isinstance(value, Tensor) else value
    if changed_by_cast(np.array(number), np.dtype(dtype)).size:
        raise ValueError(f"{dtype.name} cannot hold the padding value {number}: convert the input")
    return number


def written(input: object, result: R, inplace: bool) -> R:
    """`result`; or with `inplace`, the tensor `input` after `result` is written into it."""
    if not (inplace and isinstance(input, Tensor)) or result is input:
        return result
    if input.dtype.kind != "f":
        raise TypeError(f"inplace=True needs a tensor of floats, but the dtype is {input.dtype}")
    input[...] = result
    return cast(R, input)


def probability(name: str, number: float) -> float:
    """A share between 0 and 1, checked."""
    if type(number) is not float:
        untracked(name, number)
    if not 0 <= number <= 1:
        raise ValueError(f"{name} must be between 0 and 1, got {number}")
    return float(number)
