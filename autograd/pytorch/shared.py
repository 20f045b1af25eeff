"""Names that NumPy and PyTorch both have.

A call that NumPy takes has NumPy's meaning. One that only PyTorch takes, such as any call with
`dim=`, has PyTorch's.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from autograd.core import creation
from autograd.core.node import Node
from autograd.core.tensor import Tensor
from autograd.pytorch import calculus, reductions, shapes
from autograd.support.site import GraphWarning, warn

Function = Callable[..., Any]
_DIM = {"dim": "axis", "keepdim": "keepdims"}


def _renamed(options: Mapping[str, Any], words: Mapping[str, str]) -> dict[str, Any]:
    renamed = {words.get(key, key): x for key, x in options.items()}
    if len(renamed) < len(options):
        raise TypeError(f"two of the arguments {', '.join(options)} mean the same")
    return renamed


def with_words(ours: Function, words: Mapping[str, str]) -> Function:
    """`ours`, which also takes PyTorch's `words` for its keywords."""

    @functools.wraps(ours)
    def function(*arguments: Any, **options: Any) -> Any:
        return ours(*arguments, **_renamed(options, words)) if options else ours(*arguments)

    return function


def either(ours: Function, theirs: Function, only_theirs: Function | None = None) -> Function:
    """`ours`, or `theirs` given a keyword that `ours` lacks or if `only_theirs(*arguments)`."""
    own = inspect.signature(ours).parameters.keys()
    words = inspect.signature(theirs).parameters.keys() - own - {"input"}
    numpys = {axis: dim for dim, axis in _DIM.items()}  # which PyTorch takes too

    @functools.wraps(ours)
    def function(*arguments: Any, **options: Any) -> Any:
        if not words.isdisjoint(options) or (only_theirs and only_theirs(*arguments)):
            return theirs(*arguments, **_renamed(options, numpys))
        return ours(*arguments, **options)

    return function


def _is_integer(x: Any) -> bool:
    return isinstance(x, int | np.integer)


def _flag_is_third(*arguments: Any) -> bool:
    """As in `t.sum(1, True)`, where NumPy has a dtype."""
    return len(arguments) > 2 and type(arguments[2]) is bool


def _has_flag(*arguments: Any) -> bool:
    return bool in map(type, arguments)


def _is_pair(*arguments: Any) -> bool:
    """As in `max(a, b)`, where NumPy has an axis."""
    other = arguments[1] if len(arguments) > 1 else None
    is_data = isinstance(other, Tensor) and (other.ndim > 0 or other.dtype.kind == "f")
    return is_data or _flag_is_third(*arguments)


def _is_swap(x: Any, *axes: Any) -> bool:
    """Whether the method `transpose` is given two axes that are not all there are."""
    if len(axes) != 2:
        return False
    is_typed = type(axes[0]) is int  # NumPy's integers come from a computed order
    if is_typed and x.ndim == 2 and axes[0] in (0, -2) and axes[1] in (1, -1):
        warn(
            f"transpose{axes} leaves a matrix as it is, since NumPy takes the arguments for the "
            f"new order of the axes. For PyTorch's meaning write .T or .swapaxes{axes}.",
            GraphWarning,
        )
    return bool(x.ndim != 2)


def _is_tiling(x: Any, *numbers: Any) -> bool:
    """Whether NumPy's `repeat(repeats, axis)` would refuse these numbers."""
    if len(numbers) == 1:
        return (
            isinstance(numbers[0], tuple | list)
            and 1 < len(numbers[0]) != x.size
            and len(numbers[0]) >= x.ndim
        )
    whole = len(numbers) > 1 and all(map(_is_integer, numbers))
    return whole and len(numbers) >= x.ndim and (len(numbers) > 2 or numbers[1] >= max(x.ndim, 1))


def _reduction(ours: Function) -> Function:
    def theirs(input: Any, dim: Any = None, keepdim: bool = False, **options: Any) -> Any:
        return ours(input, dim, keepdims=keepdim, **options)

    return either(ours, theirs, _flag_is_third)


def _randint(low: int, size: Any, **options: Any) -> Tensor:
    return creation.randint(0, low, size, **options)


def _sized(make: Function) -> Function:
    return either(make, lambda *, size, **options: make(size, **options))


@functools.wraps(creation.randint)
def randint(*arguments: Any, **options: Any) -> Any:
    if len(arguments) == 2 and isinstance(arguments[1], tuple | list):
        return _randint(*arguments, **options)
    if not arguments:
        options.setdefault("low", 0)
    return creation.randint(*arguments, **options)


def _arange(start: Any = None, end: Any = None, step: Any = 1, **options: Any) -> Tensor:
    start, end = (0, start) if end is None else (start or 0, end)
    return creation.arange(start, end, step, **options)


def _where(ours: Function) -> Function:
    def positions(condition: Any) -> Any:
        return shapes.nonzero(condition, as_tuple=True)

    @functools.wraps(ours)
    def function(*arguments: Any, **options: Any) -> Any:
        return (positions if len(arguments) == 1 and not options else ours)(*arguments, **options)

    return function


def _spreading(ours: Function) -> Function:
    """A method that takes `f(0, 1)` for `f((0, 1))`."""
    return either(ours, lambda input, *numbers: ours(input, numbers), lambda *given: len(given) > 2)


def _named(**words: str) -> Callable[[Function], Function]:
    return functools.partial(with_words, words=words)


def _or(theirs: Function, only_theirs: Function | None = None) -> Callable[[Function], Function]:
    return functools.partial(either, theirs=theirs, only_theirs=only_theirs)


# For each name, what to make of the function or the method that has it.
BOTH: dict[str, Callable[[Function], Function]] = {
    **dict.fromkeys(["sum", "mean", "prod", "any", "all"], _reduction),
    **dict.fromkeys(["argmax", "argmin", "logsumexp"], _reduction),
    **dict.fromkeys(["softmax", "log_softmax", "cumsum", "cumprod", "diff"], _named(dim="axis")),
    **dict.fromkeys(["tril", "triu", "diag"], _named(diagonal="k")),
    "diagonal": _named(dim1="axis1", dim2="axis2"),
    "flip": _named(dims="axis"),
    "roll": _named(shifts="shift", dims="axis"),
    "tensordot": _named(dims="axes"),
    "max": _or(reductions.max, _is_pair),
    "min": _or(reductions.min, _is_pair),
    "var": _or(reductions.var, _has_flag),
    "std": _or(reductions.std, _has_flag),
    "norm": _or(reductions.norm),
    "sort": _or(reductions.sort, _flag_is_third),
    "argsort": _or(reductions.argsort, _flag_is_third),
    "squeeze": _or(shapes.squeeze),
    "split": _or(shapes.split),
}
FUNCTIONS: dict[str, Callable[[Function], Function]] = {
    **BOTH,
    **dict.fromkeys(["stack", "concatenate"], _named(dim="axis", tensors="arrays")),
    **dict.fromkeys(["zeros", "ones", "rand", "randn"], _sized),
    "full": _named(size="shape"),
    "linspace": _named(end="stop", steps="num"),
    "arange": _or(_arange),
    "randint": lambda ours: randint,
    "where": _where,
    "transpose": _or(shapes.transpose, lambda *arguments: len(arguments) == 3),
    "grad": _or(calculus.grad, lambda f=None, *_: isinstance(f, Node | tuple | list)),
}
METHODS: dict[str, Callable[[Function], Function]] = {
    **BOTH,
    "transpose": _or(shapes.transpose, _is_swap),
    "repeat": _or(shapes.repeat, _is_tiling),
    "flatten": _or(shapes.flatten, lambda x, start="C", *_: _is_integer(start)),
    "nonzero": _or(shapes.nonzero),
    "flip": lambda ours: _spreading(BOTH["flip"](ours)),
    "tile": lambda ours: _spreading(with_words(ours, {"dims": "reps"})),
}
