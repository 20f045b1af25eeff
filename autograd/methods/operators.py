"""Python's operators, made from ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from autograd.core.op import Op
from autograd.dispatch import protocols
from autograd.ops.operands import NO_OPTIONS, Operand

N = TypeVar("N", bound=Operand)


def unary(op: Op) -> Callable[[N], N]:
    """A method that applies `op`."""

    def method(self: Any) -> Any:
        return self._apply(op, (self,), NO_OPTIONS)

    return method


def binary(op: Op) -> tuple[Callable[[N, ArrayLike], N], Callable[[N, ArrayLike], N]]:
    """The methods for `node ∘ other` and for `other ∘ node`."""

    def left(self: Any, other: Any) -> Any:
        if isinstance(other, Operand):
            return (other if other._rank > self._rank else self)._apply(
                op, (self, other), NO_OPTIONS
            )
        if type(other) is not float and protocols.is_foreign(type(other)):
            return protocols.deferred(op, other, self, other)
        return self._apply(op, (self, other), NO_OPTIONS)

    def right(self: Any, other: Any) -> Any:
        if type(other) is not float and protocols.is_foreign(type(other)):
            return protocols.deferred(op, other, other, self)
        return op(other, self)

    return left, right


def in_place(op: Op) -> Callable[[N, ArrayLike], N]:
    """The method for `node ∘= other`."""

    def method(self: Any, other: Any) -> Any:
        if protocols.is_foreign(type(other)):
            raise TypeError(f"cannot update a node in place with a {type(other).__name__}")
        return self._update(op, other)

    return method


def equality(op: Op) -> Callable[[N, Any], Any]:
    """The method for `==` or `!=`, which leaves what is not numeric to Python."""
    compare = binary(op)[0]

    def method(self: Any, other: Any) -> Any:
        numeric = isinstance(other, Operand | complex | float | int | list | tuple) or hasattr(
            other, "shape"
        )
        return compare(self, other) if numeric else NotImplemented

    return method
