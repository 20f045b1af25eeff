"""An op: a forward function and the rules that carry a gradient back through it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

Rule = Callable[..., Any]
Shape = tuple[int, ...]


class Operand:
    """What an op needs of a node. Of the nodes in a call, the highest in rank runs the op."""

    __slots__ = ()
    _rank: ClassVar[int] = 0

    @classmethod
    def _apply(cls, op: Op, inputs: tuple[Any, ...], options: Mapping[str, Any]) -> Any:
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
            if isinstance(x, Operand) and (lead is None or x._rank > lead._rank):
                lead = x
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


def shape_of(x: Any) -> Shape:
    """The shape of a node, an array or a number."""
    try:
        shape: Shape = x.shape
    except AttributeError:
        shape = np.shape(x)
    return shape


def dtype_of(x: Any) -> np.dtype[Any]:
    """The dtype of a node, an array or a number."""
    dtype: np.dtype[Any] = x.dtype if hasattr(x, "dtype") else np.asarray(x).dtype
    return dtype


def quiet(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let `function` give NaN or infinity without NumPy's warning, as compiled code does."""
    return np.errstate(all="ignore")(function)


def like_numpy(
    function: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    """Call `function` again with NumPy's floats, where Python's raised or turned complex."""
    arguments = [np.float64(x) if type(x) is float else x for x in arguments]
    return quiet(function)(*arguments, **options)
