"""NumPy's protocols, mapped onto ops: `np.exp(t)` is `autograd.exp(t)`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import FrameType
from typing import Any

import numpy as np

from autograd.core.op import Op
from autograd.dispatch import numpy_writes
from autograd.dispatch.numpy_names import FUNCTIONS, QUERIES, SCIPY
from autograd.dispatch.numpy_queries import FOR_EACH_EXAMPLE
from autograd.dispatch.unsupported import cure_for, scipy_function
from autograd.modes import is_mapping, local
from autograd.ops.operands import Operand, dtype_of, shape_of
from autograd.ops.persistent import PersistentArray
from autograd.ops.shape import astype, operand, reshape
from autograd.ops.sparse import is_sparse, sparse_matmul
from autograd.support import trees
from autograd.support.site import package_of

_KEEP_THE_GRADIENT = (
    "To keep the gradient, use stack([a, b]) for np.array([a, b]), X @ w for X.dot(w), "
    "a = a + t for a += t, and for a[i] = t a Tensor such as np.zeros_like(t) as the a, "
    "or a.at[i].set(t)."
)

# Arguments that ops do not take, each with its default value, which can be ignored.
_DEFAULTS = {
    "out": None, "dtype": None, "order": "C", "casting": "same_kind", "where": True,
    "subok": False, "copy": None, "mode": "raise", "device": None, "reflect_type": "even",
    "overwrite_input": False, "weights": None, "writeable": False, "kind": "introselect",
}  # fmt: skip
_PASS_KEYWORDS_ON = (np.piecewise, np.apply_along_axis)  # to a function of the user's


def is_foreign(kind: type, protocol: str = "__array_ufunc__") -> bool:
    """Whether another library's type wants to handle NumPy's calls itself (NEP 13 and 18).

    pandas hands over to nodes in its turn, so its tables are taken as data.
    """
    usual = getattr(np.ndarray, protocol)
    if getattr(kind, protocol, usual) is usual:
        return is_sparse(kind)
    return not (
        issubclass(kind, (Operand, PersistentArray)) or hasattr(kind, "__pandas_priority__")
    )


def deferred(op: Op, foreign: Any, *inputs: Any) -> Any:
    """An operator with a foreign operand, left to that operand as NumPy's arrays leave it."""
    if hasattr(foreign, "__array_ufunc__"):
        return NotImplemented if foreign.__array_ufunc__ is None else getattr(np, op.name)(*inputs)
    if op.name != "matmul":
        raise TypeError(
            "a node and one of SciPy's sparse matrices have only the product @. To scale or add to "
            "the matrix, convert it with autograd.scipy.sparse.csr_array."
        )
    a, b = inputs
    return sparse_matmul(a, b) if a is foreign else sparse_matmul(b, a, from_the_right=True)


def is_sparse_product(caller: FrameType | None) -> bool:
    """Whether it is SciPy's `sparse @ node` that converts a node to an array.

    It has no other way to ask whether the node would rather compute the product itself.
    """
    return (
        caller is not None
        and caller.f_code.co_name in ("_matmul_dispatch", "_mul_dispatch")
        and package_of(caller) == "scipy"
    )


def to_array(node: Operand, use: str, cure: str = _KEEP_THE_GRADIENT) -> Any:
    """The data as a read-only array for NumPy, unless that would silently cut the graph."""
    if node.requires_grad and local.modes.tracking:
        if called := scipy_function():
            use, cure = called, cure_for(called)
        raise TypeError(
            f"{use} would cut the graph of a tracked {type(node).__name__}. {cure} "
            "To leave the graph, use .numpy()."
        )
    array = np.asarray(node._read(use)).view()
    array.flags.writeable = False
    return array


def call_ufunc(ufunc: Any, method: str, inputs: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Run a ufunc, or one of its methods, that was given a node."""
    function = ufunc if method == "__call__" else getattr(ufunc, method)
    options = options and {key: x for key, x in options.items() if not _is_default(key, x)}
    if function in FUNCTIONS and not options:
        return FUNCTIONS[function](*inputs)
    home = "np." if hasattr(np, ufunc.__name__) else ""
    use = home + ufunc.__name__ + ("" if function is ufunc else f".{method}")
    if method == "at" and isinstance(inputs[0], Operand):
        return numpy_writes.ufunc_at(ufunc, *inputs)
    if any(isinstance(x, Operand) for x in options.get("out", ())):
        return numpy_writes.ufunc_into(ufunc, method, inputs, **options)
    ours = FUNCTIONS.get(ufunc) or SCIPY.get(ufunc.__name__)
    if "out" in options or method == "at":
        return _on_arrays(function, inputs, options, use, _KEEP_THE_GRADIENT)
    if ours is not None and method in ("__call__", "outer") and options.keys() <= {"dtype"}:
        if options.get("dtype") is not None:
            inputs = list(map(astype, inputs, _loop_dtypes(ufunc, inputs, options["dtype"])))
        if method == "outer":
            a, b = map(operand, inputs)
            inputs = [reshape(a, shape_of(a) + (1,) * b.ndim), b]
        return ours(*inputs)
    if (
        function is not ufunc
        and function in FUNCTIONS
        and options.keys() <= _keywords(FUNCTIONS[function])
    ):
        return FUNCTIONS[function](*inputs, **options)
    return _on_arrays(function, inputs, options, _with(use, options), cure_for(use))


def _loop_dtypes(ufunc: Any, inputs: Sequence[Any], dtype: Any) -> Any:
    """The dtypes in which NumPy would take the inputs, to give a result of `dtype`."""
    given = [type(x) if type(x) in (int, float, complex) else dtype_of(x) for x in inputs]
    signature = (*[None] * ufunc.nin, *[np.dtype(dtype)] * ufunc.nout)
    return ufunc.resolve_dtypes((*given, *[None] * ufunc.nout), signature=signature)


def call(function: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Run a NumPy function that was given a node."""
    use = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
    first, named = _by_name(function, arguments, options)
    if isinstance(named.get("out"), Operand):
        out = named.pop("out")
        return numpy_writes.into(out, function(*first, **named))
    if function in numpy_writes.WRITERS and isinstance(first[0], Operand):
        return numpy_writes.WRITERS[function](*first, **named)
    ours = FUNCTIONS.get(function)
    if ours is not None:
        known = named.keys() if function in _PASS_KEYWORDS_ON else _keywords(ours)
        unknown = {
            key: x for key, x in named.items() if key not in known and not _is_default(key, x)
        }
        if not unknown:
            return ours(*first, **{key: x for key, x in named.items() if key in known})
        use = _with(use, unknown)
    return _on_arrays(function, arguments, options, use, cure_for(use))


def _with(use: str, options: Mapping[str, Any]) -> str:
    return f"{use} with {', '.join(f'`{key}`' for key in options)}" if options else use


def _is_default(key: str, value: Any) -> bool:
    if key == "order" and value is None:  # of np.sort, for records
        return True
    return key in _DEFAULTS and type(value) is type(_DEFAULTS[key]) and value == _DEFAULTS[key]


@cache
def _keywords(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


@cache
def _positional(function: Callable[..., Any]) -> tuple[str, ...]:
    """The names of the parameters that a NumPy function takes by position."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # older NumPy has no signatures for functions written in C
        return ()
    return tuple(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)


def _by_name(
    function: Any, arguments: Sequence[Any], options: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """A call's arguments: by position up to NumPy's `out` or `order`, the others by name."""
    names = _positional(function)
    cut = next((i for i, name in enumerate(names) if name in ("out", "order")), len(arguments))
    first = list(arguments[:cut])
    named = {**dict(zip(names[cut:], arguments[cut:], strict=False)), **options}
    if not first and names and names[0] in named:
        first.append(named.pop(names[0]))
    return first, named


def _on_arrays(
    function: Any, arguments: Sequence[Any], options: Mapping[str, Any], use: str, cure: str
) -> Any:
    """Let NumPy itself do the work on copies of the data, if no gradient is lost by that."""
    if function in FOR_EACH_EXAMPLE and is_mapping():
        return FOR_EACH_EXAMPLE[function](*arguments, **options)

    def plain(x: Any) -> Any:
        if not isinstance(x, Operand):
            return x
        return np.array(x._read(use)) if function in QUERIES else np.array(to_array(x, use, cure))

    return function(*trees.mapped(plain, arguments), **trees.mapped(plain, dict(options)))
