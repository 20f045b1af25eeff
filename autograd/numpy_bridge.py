"""NumPy's protocols, mapped onto ops: `np.exp(t)` is `autograd.exp(t)`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from autograd.modes import local
from autograd.node import Node
from autograd.op import shape_of
from autograd.ops import elementwise, logic, products, reduce, shape


def _by_name(module: Any, names: str) -> dict[Any, Callable[..., Any]]:
    return {getattr(np, name): getattr(module, name) for name in names.split()}


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **_by_name(
        elementwise,
        """negative add subtract multiply divide power floor_divide remainder square sqrt
        reciprocal sign floor ceil round absolute maximum minimum clip where exp expm1 log log1p
        log2 log10 logaddexp sin cos tan arcsin arccos arctan arctan2 hypot sinh cosh tanh
        arcsinh arccosh arctanh""",
    ),
    **_by_name(
        logic,
        """less less_equal greater greater_equal equal not_equal bitwise_and bitwise_or
        bitwise_xor invert logical_not isnan isinf isfinite""",
    ),
    **_by_name(reduce, "sum mean max min argmax argmin any all"),
    **_by_name(
        shape,
        """reshape ravel transpose swapaxes moveaxis expand_dims squeeze broadcast_to astype
        concatenate stack""",
    ),
    np.matmul: products.matmul,
    np.shape: shape_of,
    np.ndim: lambda x: len(shape_of(x)),
}


def to_array(node: Node, use: str) -> Any:
    """A copy of the data for NumPy, unless that would silently cut the graph."""
    if node.requires_grad and local.modes.tracking:
        raise TypeError(
            f"{use} would cut the graph of a tracked {type(node).__name__}. To keep the gradient, "
            "use stack([a, b]) for np.array([a, b]), X @ w for X.dot(w), and a = a + t for "
            "a += t. To leave the graph, use .numpy()."
        )
    return np.array(node._read(use))


def call(function: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Run a NumPy function or ufunc that was given a node."""
    if function in FUNCTIONS and options.get("out") is None:
        return FUNCTIONS[function](*arguments, **{k: v for k, v in options.items() if k != "out"})
    use = f"np.{function.__name__}"
    if any(isinstance(x, Node) for x in options.get("out") or ()):
        raise TypeError(f"{use} cannot write into a node: leave out `out=`")

    def plain(x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(map(plain, x))
        return to_array(x, use) if isinstance(x, Node) else x

    return function(*plain(arguments), **{key: plain(x) for key, x in options.items()})
