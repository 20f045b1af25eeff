"""Comparisons and masks. Their results are booleans, so no gradient flows through them."""

# mypy: disable-error-code="empty-body"
from __future__ import annotations

import operator
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.op import Elementwise, Primitive
from autograd.ops.operands import Numeric, Operand

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

__all__ = ["isfinite", "isinf", "isnan"]

less = Elementwise("less", operator.lt, None, None)
less_equal = Elementwise("less_equal", operator.le, None, None)
greater = Elementwise("greater", operator.gt, None, None)
greater_equal = Elementwise("greater_equal", operator.ge, None, None)
equal = Elementwise("equal", operator.eq, None, None)
not_equal = Elementwise("not_equal", operator.ne, None, None)

bitwise_and = Elementwise("bitwise_and", operator.and_, None, None)
bitwise_or = Elementwise("bitwise_or", operator.or_, None, None)
bitwise_xor = Elementwise("bitwise_xor", operator.xor, None, None)
invert = Elementwise("invert", np.invert, None)
logical_not = Elementwise("logical_not", np.logical_not, None)


@Elementwise.declare(np.isnan, None)
def isnan(x: ArrayLike, /) -> Tensor:
    """Whether x is NaN, entry by entry."""


@Elementwise.declare(np.isinf, None)
def isinf(x: ArrayLike, /) -> Tensor:
    """Whether x is +inf or -inf, entry by entry."""


@Elementwise.declare(np.isfinite, None)
def isfinite(x: ArrayLike, /) -> Tensor:
    """Whether x is neither NaN nor infinite, entry by entry."""


def _within(x: Numeric, *, low: float, high: float, message: str) -> bool:
    x = np.asarray(x)
    if x.size and not low <= np.minimum.reduce(x, None) <= np.maximum.reduce(x, None) <= high:
        raise ValueError(message.replace("{}", str(x[~((x >= low) & (x <= high))].flat[0])))
    return True


within_p = Primitive(
    "within",
    _within,
    None,
    batch=lambda op, inputs, mapped, size, **how: np.broadcast_to(op(*inputs, **how), size),
)


def require_within(x: Numeric, low: float, high: float, message: str) -> None:
    """Raise `ValueError` unless low <= x <= high everywhere.

    The first entry outside replaces "{}" in `message`.

    The check is an op, so a compiled step repeats it on every call.
    """
    within_p(x, low=low, high=high, message=message)


def as_mask(x: ArrayLike) -> Tensor:
    """`x` as booleans, by NumPy's idea of truth."""
    x = cast("Tensor", x if isinstance(x, Operand) else np.asarray(x))
    return x if x.dtype == np.bool_ else not_equal(x, 0)
