"""Derivatives of a function at a point."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import autograd
from autograd.modes import switch
from glassgrad.torch import func as transforms
from glassgrad.torch._missing import lacks
from glassgrad.torch._tensor import Tensor

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]
__getattr__ = lacks(__name__)

Point: TypeAlias = Tensor | tuple[Tensor, ...]
Blocks: TypeAlias = "Tensor | tuple[Blocks, ...]"  # nested like the outputs, then like the inputs
Function: TypeAlias = Callable[..., Any]


def _of_point(func: Function) -> Function:
    """`func` with its arguments in one: a tensor, or a tuple of them."""
    return lambda point: func(*point) if isinstance(point, tuple) else func(point)


def jacobian(
    func: Function, inputs: Point, create_graph: bool = False, *, vectorize: bool = False
) -> Blocks:
    """All first derivatives of `func` at `inputs`. They are vectorised wherever that pays."""
    with switch("tracking", create_graph):
        return cast("Blocks", transforms.jacrev(_of_point(func))(inputs))


def hessian(
    func: Function, inputs: Point, create_graph: bool = False, *, vectorize: bool = False
) -> Blocks:
    """All second derivatives at `inputs` of `func`, which returns one number."""
    with switch("tracking", create_graph):
        return cast("Blocks", transforms.jacrev(_gradient(func))(inputs))


def _gradient(func: Function) -> Function:
    return autograd.grad(_of_point(func))


def vjp(
    func: Function, inputs: Point, v: Point | None = None, create_graph: bool = False
) -> tuple[Point, Point]:
    """`func(*inputs)`, and `v` times its Jacobian. For one number, `v` may be left out."""
    with switch("tracking", create_graph):
        value, pullback = transforms.vjp(_of_point(func), inputs)
        return value, pullback(_or_one(v, value))[0]


def jvp(
    func: Function, inputs: Point, v: Point | None = None, create_graph: bool = False
) -> tuple[Point, Point]:
    """`func(*inputs)`, and its Jacobian times `v`. For one number, `v` may be left out."""
    with switch("tracking", create_graph):
        return transforms.jvp(_of_point(func), (inputs,), (_or_one(v, inputs),))


def hvp(
    func: Function, inputs: Point, v: Point | None = None, create_graph: bool = False
) -> tuple[Tensor, Point]:
    """`func(*inputs)`, which is one number, and its Hessian times `v`."""
    with switch("tracking", create_graph):
        value = _of_point(func)(inputs)
    return value, vjp(
        lambda *point: _gradient(func)(_like(inputs, point)), inputs, v, create_graph
    )[1]


vhp = hvp  # the Hessian is symmetric


def _like(inputs: Point, arguments: tuple[Tensor, ...]) -> Point:
    return arguments if isinstance(inputs, tuple) else arguments[0]


def _or_one(v: Point | None, like: Point) -> Point:
    if v is not None:
        return v
    if isinstance(like, tuple) or like.numel() != 1:
        raise RuntimeError("`v` can be left out only where it would be one number")
    return like.new_ones(like.shape)
