"""Derivatives of functions: gradients, and the products of Jacobians and Hessians with vectors."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any, Literal, Protocol, TypeVar, TypeVarTuple, Unpack, overload

import numpy as np

from autograd.ops.operands import is_complex
from autograd.ops.shape import reshape
from autograd.support import trees
from autograd.transforms.trace import (
    Argnums,
    Function,
    Trace,
    Tree,
    as_gradient_of,
    checked_leaves,
    raveled,
    rebuilt,
    tracing,
)

__all__ = ["grad", "hvp", "jvp", "value_and_grad", "vjp"]


R = TypeVar("R")
X = TypeVar("X")
Primals = TypeVarTuple("Primals")
Value_co = TypeVar("Value_co", covariant=True)


class Gradient(Protocol):
    """A function whose result has the form of its first argument."""

    def __call__(self, x: X, /, *args: object, **kwargs: object) -> X: ...


class HessianProduct(Protocol):
    """A function of a point and a direction, whose result has the form of the point."""

    def __call__(self, x: X, v: object, /, *args: object, **kwargs: object) -> X: ...


class ValueAndGradient(Protocol[Value_co]):
    """A function that gives a value, and a gradient in the form of its first argument."""

    def __call__(self, x: X, /, *args: object, **kwargs: object) -> tuple[Value_co, X]: ...


@overload
def value_and_grad(
    f: Callable[..., R], argnums: Literal[0] = 0, has_aux: bool = False
) -> ValueAndGradient[R]: ...
@overload
def value_and_grad(
    f: Callable[..., R], argnums: Argnums, has_aux: bool = False
) -> Callable[..., tuple[R, Tree]]: ...
def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad`, but the new function returns what `f` returns, and then the gradient.

    Args:
        f: the function to differentiate.
        argnums: the position of the argument to differentiate by, or a tuple of positions.
        has_aux: whether `f` returns `(number, aux)`, of which only the number is differentiated.

    Returns:
        A function with the arguments of `f`, which gives `(value, gradient)`.

    >>> value_and_grad(lambda x: x**3)(2.0)
    (8.0, 12.0)
    """
    traced = tracing(f, argnums, has_aux)

    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        trace = traced(*args, **kwargs)
        is_tree = trees.is_container(trace.result, records=True)
        if is_tree or trace.root.size != 1:
            got = f"a {type(trace.result).__name__}" if is_tree else f"shape {trace.root.shape}"
            aux = " To return more beside the number, pass has_aux=True." * (
                is_tree and not has_aux
            )
            raise ValueError(
                f"grad needs a function that returns one number, but it returned {got}. "
                f"Reduce the result with sum() or mean(), or use jacobian.{aux}"
            )
        if is_complex(trace.root):
            raise TypeError(
                "grad needs a function that returns a real number: use abs(z) or z.real"
            )
        value = (trace.value(), trace.aux()) if has_aux else trace.value()
        return value, trace.pullback(np.ones(trace.root.shape, trace.root.dtype))

    return both


@overload
def grad(f: Function, argnums: Literal[0] = 0, has_aux: Literal[False] = False) -> Gradient: ...
@overload
def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Tree]: ...
def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of `f`, a function that returns one number, by the argument(s) `argnums`.

    An argument is a number, an array, a node, or nested lists, tuples, dicts and dataclasses of
    them, and its gradient has the same form. Results are plain numbers and arrays, unless an
    argument is a node, `f` uses tracked nodes from outside, or another transform encloses the call.
    With `has_aux`, `f` returns `(number, aux)`, and the new function `(gradient, aux)`.

    Returns:
        A function with the arguments of `f`, which gives the gradient.

    >>> grad(lambda x: x**3)(2.0), grad(grad(lambda x: x**3))(2.0)
    (12.0, 12.0)

    `f` gets a Value for each number and a Tensor for each array. To get plain results from a
    function that uses a model's weights, call the new function under `no_grad`.

    Some fields of a dataclass are settings, which `f` gets as they are: text, booleans, functions,
    a field that is declared as `int`, and one with `metadata={"static": True}`. `__post_init__` is
    not run on the copies, so compute what depends on the fields in a property.
    """
    both: Function = value_and_grad(f, argnums, has_aux)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, slope = both(*args, **kwargs)
        return (slope, value[1]) if has_aux else slope

    return gradient


def vjp(
    f: Callable[..., R],
    *primals: Unpack[Primals],  # noqa: UP044 (Jedi, which editors use, cannot read a star)
) -> tuple[R, Callable[[object], tuple[Unpack[Primals]]]]:  # noqa: UP044
    """`f(*primals)`, and a function that turns a gradient of it into one for each primal.

    >>> value, pullback = vjp(lambda a, b: a * b, 2.0, 3.0)
    >>> value, pullback(1.0)
    (6.0, (3.0, 2.0))
    """
    trace = Trace(lambda point: f(*point), primals)
    return trace.value(), trace.pullback


def jvp(f: Callable[..., R], primals: object, tangents: object) -> tuple[R, R]:
    """`f(*primals)`, and its derivative in the direction `tangents`.

    Both are tuples with an entry for each argument; anything else is the one argument.

    >>> jvp(lambda a, b: a * b, (2.0, 3.0), (1.0, 0.0))
    (6.0, 3.0)
    """
    if not isinstance(primals, tuple):
        primals, tangents = (primals,), (tangents,)
    direction = checked_leaves(primals, tangents, "tangent")
    trace = Trace(lambda point: f(*point), primals, direction)
    if not direction:
        raise TypeError("jvp needs something to differentiate by, but the primals hold no numbers")
    (slope,) = trace.transposed().pull(raveled(direction), trace.as_nodes)
    edges = pairwise(accumulate((y.size for y in trace.outputs), initial=0))
    slopes = (
        as_gradient_of(y, reshape(slope[a:b], y.shape) if len(trace.outputs) > 1 else slope)
        for y, (a, b) in zip(trace.outputs, edges, strict=True)
    )
    return trace.value(), rebuilt(trace.result, map(trace.output, slopes))


def hvp(f: Function) -> HessianProduct:
    """`hvp(f)(x, v, *args)` is the Hessian of `f(x, *args)` times `v`, without the matrix.

    >>> hvp(lambda x: (x**3).sum())(np.array([1.0, 2.0]), np.array([1.0, 0.0]))
    array([6., 0.])
    """
    traced = tracing(grad(f), 0)

    def product(x: Any, v: Any, /, *args: Any, **kwargs: Any) -> Any:
        checked_leaves(x, v, "vector")
        return traced(x, *args, **kwargs).pullback(v)  # the Hessian is symmetric

    return product
