"""Functions from functions: `autograd`'s transforms under PyTorch's names and arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import autograd
from autograd.support import trees
from glassgrad.torch._missing import lacks
from glassgrad.torch._tensor import as_torch
from nn import functional_call

__all__ = [
    "functional_call", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp", "vjp",
    "vmap",
]  # fmt: skip
__getattr__ = lacks(__name__)

Tree: TypeAlias = Any  # a tensor, or nested tuples, lists and dicts of them
Function: TypeAlias = Callable[..., Tree]
Argnums: TypeAlias = int | tuple[int, ...]


def _converted(tree: Tree) -> Tree:
    return trees.mapped(
        lambda x: as_torch(x) if isinstance(x, autograd.Tensor | autograd.Value) else x, tree
    )


def _on_torch_tensors(function: Function) -> Function:
    """`function`, whose results are this package's tensors even where they are constant."""
    return lambda *arguments, **options: _converted(function(*arguments, **options))


def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of `func`, which returns one number, by the argument(s) `argnums`."""
    return _on_torch_tensors(autograd.grad(func, argnums, has_aux))


def grad_and_value(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad`, but the new function returns the gradient, and then what `func` returns."""
    both = autograd.value_and_grad(func, argnums, has_aux)
    return _on_torch_tensors(lambda *arguments, **options: both(*arguments, **options)[::-1])


def jacrev(func: Function, argnums: Argnums = 0) -> Function:
    """All first derivatives of `func` by `argnums`, in forward or reverse mode as is cheaper."""
    return _on_torch_tensors(autograd.jacobian(func, argnums))


jacfwd = jacrev


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    """All second derivatives of `func` by the argument(s) `argnums`."""
    return _on_torch_tensors(autograd.hessian(func, argnums))


def vjp(func: Function, *primals: Tree) -> tuple[Tree, Function]:
    """`func(*primals)`, and a function that turns a gradient of it into one for each primal."""
    value, pullback = autograd.vjp(func, *primals)
    return _converted(value), _on_torch_tensors(pullback)


def jvp(func: Function, primals: tuple[Tree, ...], tangents: tuple[Tree, ...]) -> tuple[Tree, Tree]:
    """`func(*primals)`, and its derivative in the direction `tangents`."""
    value, slope = autograd.jvp(func, primals, tangents)
    return _converted(value), _converted(slope)


def vmap(
    func: Function, in_dims: Tree = 0, out_dims: Tree = 0, randomness: str = "error"
) -> Function:
    """A function that gives `func` of each example along `in_dims`, with no loop in Python.

    Keyword arguments are the same for all examples. Each example gets random draws of its own.
    """
    if randomness not in ("error", "different"):
        raise ValueError(f"each example gets draws of its own, so there is no {randomness=}")

    def batched(*arguments: Tree, **options: Tree) -> Tree:
        mapped = autograd.vmap(lambda *examples: func(*examples, **options), in_dims, out_dims)
        return _converted(mapped(*arguments))

    return batched
