"""Comparisons and masks. Their results are booleans, so no gradient flows through them."""

import operator
from typing import Any

import numpy as np

from autograd.op import Op, Operand, dtype_of

less = Op("less", operator.lt, None, None)
less_equal = Op("less_equal", operator.le, None, None)
greater = Op("greater", operator.gt, None, None)
greater_equal = Op("greater_equal", operator.ge, None, None)
equal = Op("equal", operator.eq, None, None)
not_equal = Op("not_equal", operator.ne, None, None)

bitwise_and = Op("bitwise_and", operator.and_, None, None)
bitwise_or = Op("bitwise_or", operator.or_, None, None)
bitwise_xor = Op("bitwise_xor", operator.xor, None, None)
invert = Op("invert", np.invert, None)
logical_not = Op("logical_not", np.logical_not, None)

isnan = Op("isnan", np.isnan, None)
isinf = Op("isinf", np.isinf, None)
isfinite = Op("isfinite", np.isfinite, None)


def _within(x: Any, *, low: float, high: float, message: str) -> bool:
    x = np.asarray(x)
    if x.size and not low <= x.min() <= x.max() <= high:
        raise ValueError(message.replace("{}", str(x[~((x >= low) & (x <= high))].flat[0])))
    return True


within = Op("within", _within, None)


def require_within(x: Any, low: float, high: float, message: str) -> None:
    """Raise `ValueError` unless low <= x <= high everywhere; the culprit fills "{}" in `message`.

    The check is an op, so a compiled step repeats it on every call.
    """
    within(x, low=low, high=high, message=message)


def as_mask(x: Any) -> Any:
    """`x` as booleans, by NumPy's idea of truth."""
    x = x if isinstance(x, Operand) else np.asarray(x)
    return x if dtype_of(x) == np.bool_ else x != 0
