"""What ops are given: numbers, arrays, lists and nodes, and what can be asked of any of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import Context, copy_context
from functools import wraps
from types import EllipsisType, MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, ParamSpec, Self, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from autograd.core.op import Op
    from autograd.core.tensor import Tensor

P = ParamSpec("P")
T = TypeVar("T")
Shape = tuple[int, ...]
# What forward functions and gradient rules compute with: a float, an array or a node. One rule
# serves all three, and no static type has the operators and methods that they share.
Numeric: TypeAlias = Any
Mask: TypeAlias = "ArrayLike"  # booleans: one, an array of them, or a node that holds them
Index: TypeAlias = "ArrayLike | slice | EllipsisType | tuple[Index, ...] | None"  # as in `x[key]`
NO_OPTIONS: Mapping[str, Any] = MappingProxyType({})


class Operand:
    """What an op needs of a node. Of the nodes in a call, the highest in rank runs the op."""

    __slots__ = ()
    _rank: ClassVar[int] = 0

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this node build a graph."""
        return True

    @classmethod
    def _apply(cls, op: Op, inputs: tuple[Numeric, ...], options: Mapping[str, Any]) -> Self:
        raise NotImplementedError

    @staticmethod
    def _stack(parts: Sequence[Numeric]) -> Numeric:
        raise NotImplementedError

    def _link(
        self,
        result: Numeric,
        function: Callable[..., Any],
        options: Mapping[str, Any],
        writable: bool,
    ) -> None:
        """Make `result`, which is `function(self, **options)`, a view of this node."""

    def _is_contiguous(self) -> bool:
        """Whether NumPy's array would lie in one block, last axis fastest."""
        return True

    def _read(self, how: str) -> Numeric:
        """The raw data, for a use that the graph does not follow."""
        raise NotImplementedError


def node_in(x: object) -> Operand | None:
    """`x` if it is a node, or the first node in a nested list."""
    if not isinstance(x, (list, tuple)):
        return x if isinstance(x, Operand) else None
    if set(map(type, x)) <= {float, int}:  # quick for a long list of numbers
        return None
    return next((node for node in map(node_in, x) if node is not None), None)


def stack_if_list(x: object) -> Tensor:
    """A nested list as an array, or as a Tensor if it holds nodes. Anything else as it is."""
    if not isinstance(x, (list, tuple)):
        return x  # type: ignore[return-value]
    node = node_in(x)
    return cast("Tensor", np.asarray(x) if node is None else node._stack(x))


def shape_of(x: Numeric) -> Shape:
    """The shape of a node, an array, a list or a number."""
    try:
        shape: Shape = x.shape
    except AttributeError:
        shape = () if type(x) is float else np.shape(stack_if_list(x))
    return shape


def dtype_of(x: Numeric) -> np.dtype[Any]:
    """The dtype of a node, an array, a list or a number."""
    x = x if hasattr(x, "dtype") else stack_if_list(x)
    dtype: np.dtype[Any] = x.dtype if hasattr(x, "dtype") else np.asarray(x).dtype
    return dtype


def is_complex(x: Numeric) -> bool:
    """Whether a node, an array, a list or a number holds complex numbers."""
    return type(x) is not float and type(x) is not int and dtype_of(x).kind == "c"


_IGNORING_ERRORS = Context()  # NumPy keeps its error handling in a context variable
_IGNORING_ERRORS.run(np.seterr, all="ignore")
_SETTERS = [(variable.set, value) for variable, value in _IGNORING_ERRORS.items()]


def quiet(function: Callable[P, T]) -> Callable[P, T]:
    """Let `function` give NaN or infinity without NumPy's warning, as compiled code does.

    It runs in a copy of the context. `np.errstate` would stay on if Ctrl-C struck as it ended.
    """

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        context = copy_context()
        for setter, value in _SETTERS:
            context.run(setter, value)
        return context.run(function, *args, **kwargs)

    return call


def like_numpy(
    function: Callable[..., Any], arguments: Sequence[Numeric], options: Mapping[str, Any]
) -> Any:
    """Call `function` with NumPy's floats, which neither raise nor turn complex as Python's do."""
    arguments = [np.float64(x) if type(x) is float else x for x in arguments]
    return quiet(function)(*arguments, **options)


def without_domain_errors(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Call `function`; where Python's floats raise or turn complex, take NumPy's answer."""
    try:
        result = function(*arguments, **options)
    except (ZeroDivisionError, OverflowError):
        return like_numpy(function, arguments, options)
    return like_numpy(function, arguments, options) if type(result) is complex else result
