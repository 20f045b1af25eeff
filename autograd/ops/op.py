"""An op: a forward function and the rules that carry a gradient back through it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

__all__ = ["Op"]

Rule = Callable[..., Any]
Shape = tuple[int, ...]


class Operand:
    """What an op needs of a node. Of the nodes in a call, the highest in rank runs the op."""

    __slots__ = ()
    _rank: ClassVar[int] = 0

    @classmethod
    def _apply(cls, op: Op, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
        raise NotImplementedError

    @staticmethod
    def _stack(parts: Sequence[Any]) -> Any:
        raise NotImplementedError


class Op:
    """A differentiable function of floats, arrays, Values and Tensors.

    `forward(*inputs, **options)` works on plain floats and arrays. Each input has a rule,
    `rule(g, out, *inputs, **options)`, that turns the gradient `g` of the output into the
    gradient of that input; `None` means that no gradient flows there. A rule that is written
    with operators and other ops also gives higher derivatives and can be compiled.

    >>> from autograd import Value
    >>> cube = Op("cube", lambda x: x**3, lambda g, out, x: g * 3 * x**2)
    >>> x = Value(2.0)
    >>> cube(x).backward()
    >>> x.grad
    12.0

    For any number of inputs, or for work that the rules share, give one
    `vjp(g, out, inputs, needed, **options)` that returns a gradient or `None` for each input.
    """

    # What an op is. Nothing is taken for granted of a user's; the subclasses below say more.
    builtin: ClassVar[bool] = False  # it is a row of the op table, so its name tells what it does
    pure: ClassVar[bool] = False  # equal inputs give equal results, and nothing else happens
    elementwise: ClassVar[bool] = False  # it works entry by entry, on inputs that broadcast
    view: ClassVar[bool] = False  # NumPy's result could share memory with the first input

    def __init__(
        self, name: str, forward: Callable[..., Any], *rules: Rule | None, vjp: Rule | None = None
    ) -> None:
        if not isinstance(name, str) or not callable(forward):
            raise TypeError("an op takes a name, then its forward function: Op('cube', f, rule)")
        if rules and vjp is not None:
            raise TypeError(f"op {name!r} takes one rule per input or one vjp, not both")
        if not all(rule is None or callable(rule) for rule in (*rules, vjp)):
            raise TypeError(f"each rule of op {name!r} must be a function or None")
        self.name = name
        self.forward = forward
        self.rules = rules
        self.vjp = vjp

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        lead = None
        for x in inputs:
            if isinstance(x, Operand):
                if lead is None or x._rank > lead._rank:
                    lead = x
            elif type(x) is list or type(x) is tuple:
                return self(*map(packed, inputs), **options)
        if lead is None:
            return self.forward(*inputs, **options)
        return lead._apply(self, inputs, options)

    def __repr__(self) -> str:
        return f"Op({self.name!r})"

    def _check_call(self, inputs: Sequence[Any], options: Mapping[str, Any]) -> None:
        """Refuse a call whose gradient would silently miss an argument."""
        if self.vjp is None and len(inputs) != len(self.rules):
            raise TypeError(
                f"op {self.name!r} has {len(self.rules)} rule(s) but was given {len(inputs)} "
                "input(s). Each input needs a rule or None, and options go by keyword."
            )
        for key, option in options.items():
            if isinstance(option, Operand):
                raise TypeError(
                    f"op {self.name!r} was given a {type(option).__name__} as the option "
                    f"{key!r}. Options get no gradient: pass it as an input, by position."
                )


TABLE: dict[str, Primitive] = {}


class Primitive(Op):
    """A row of the op table. It never writes to its arguments, so it runs without any checks."""

    builtin = True
    pure = True

    def __init__(self, *declaration: Any, vjp: Rule | None = None) -> None:
        super().__init__(*declaration, vjp=vjp)
        TABLE[self.name] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return primitive, (self.name,)


class Elementwise(Primitive):
    """A primitive that works entry by entry. The sweep undoes broadcasting, so no rule has to."""

    elementwise = True


class View(Primitive):
    """A primitive that shows the entries of its first input in another arrangement."""

    view = True


def primitive(name: str) -> Primitive:
    """The row of the op table that has this name."""
    return TABLE[name]


def node_in(x: Any) -> Operand | None:
    """`x` if it is a node, or the first node in a nested list."""
    if not isinstance(x, list | tuple):
        return x if isinstance(x, Operand) else None
    if set(map(type, x)) <= {float, int}:  # quick for a long list of numbers
        return None
    return next((node for node in map(node_in, x) if node is not None), None)


def packed(x: Any) -> Any:
    """A nested list as an array, or as a Tensor if it holds nodes. Anything else as it is."""
    if not isinstance(x, list | tuple):
        return x
    node = node_in(x)
    return np.asarray(x) if node is None else node._stack(x)


def locked(x: Any) -> Any:
    """An array as a read-only view, for users' functions: graphs and gradients share arrays."""
    if type(x) is np.ndarray:
        x = x.view()
        x.flags.writeable = False
    return x


def hint(error: Exception) -> str:
    """The cure for a write to a locked array, or nothing for any other error."""
    return " Copy an argument before you change it." if "read-only" in str(error) else ""


def shape_of(x: Any) -> Shape:
    """The shape of a node, an array, a list or a number."""
    try:
        shape: Shape = x.shape
    except AttributeError:
        shape = () if type(x) is float else np.shape(packed(x))
    return shape


def dtype_of(x: Any) -> np.dtype[Any]:
    """The dtype of a node, an array, a list or a number."""
    x = x if hasattr(x, "dtype") else packed(x)
    dtype: np.dtype[Any] = x.dtype if hasattr(x, "dtype") else np.asarray(x).dtype
    return dtype


def quiet(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let `function` give NaN or infinity without NumPy's warning, as compiled code does."""
    return np.errstate(all="ignore")(function)


def like_numpy(
    function: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any]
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
