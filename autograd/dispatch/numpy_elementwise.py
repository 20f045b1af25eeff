"""NumPy's rarer functions that work entry by entry, composed from ops."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.modes import is_mapping, no_grad
from autograd.ops import elementwise, floats, special
from autograd.ops.arrange import take_along_axis
from autograd.ops.complex_numbers import conj
from autograd.ops.elementwise import absolute, floor, gate, sign, where
from autograd.ops.floats import cbrt, copysign, fmod, ldexp, nextafter
from autograd.ops.index import At
from autograd.ops.logic import as_mask, isinf, isnan, logical_not, require_within
from autograd.ops.operands import Numeric, dtype_of, shape_of, stack_if_list
from autograd.ops.shape import astype, broadcast_to, operand, operands_to_join, reshape, stack

__all__ = [
    "cbrt", "choose", "copysign", "fix", "float_power", "fmax", "fmin", "fmod", "frexp",
    "heaviside", "i0", "ldexp", "logaddexp2", "matvec", "modf", "nextafter", "piecewise",
    "select", "sinc", "spacing", "vecmat",
]  # fmt: skip


def _zeros_like(x: Numeric) -> Numeric:
    return gate(x, False)


def float_power(a: Numeric, b: Numeric) -> Numeric:
    return elementwise.power(astype(a, np.result_type(dtype_of(a), np.float64)), b)


def fmax(a: Numeric, b: Numeric) -> Numeric:
    return where(isnan(a), b, where(isnan(b), a, elementwise.maximum(a, b)))


def fmin(a: Numeric, b: Numeric) -> Numeric:
    return where(isnan(a), b, where(isnan(b), a, elementwise.minimum(a, b)))


def heaviside(x: Numeric, at_zero: Numeric) -> Numeric:
    x = stack_if_list(x)
    return where(x == 0, at_zero, (sign(x) + 1) / 2)


def logaddexp2(a: Numeric, b: Numeric) -> Numeric:
    return elementwise.logaddexp(
        stack_if_list(a) * math.log(2), stack_if_list(b) * math.log(2)
    ) / math.log(2)


def fix(x: Numeric) -> Numeric:
    return sign(x) * floor(absolute(x))


def modf(x: Numeric) -> tuple[Numeric, Numeric]:
    return fmod(gate(x, logical_not(isinf(x))), 1.0), fix(x * 1.0)


def frexp(x: Numeric) -> tuple[Numeric, Numeric]:
    exponent = floats.exponent(x)
    return ldexp(x, -exponent), exponent


def spacing(x: Numeric) -> Numeric:
    return nextafter(x, where(x < 0, -math.inf, _zeros_like(x) + math.inf)) - x


def i0(x: Numeric) -> Numeric:
    return special.iv(0.0, x)


def matvec(a: Numeric, v: Numeric) -> Numeric:
    return (operand(a) @ operand(v)[..., None])[..., 0]


def vecmat(v: Numeric, a: Numeric) -> Numeric:
    return (conj(operand(v))[..., None, :] @ operand(a))[..., 0, :]


def sinc(x: Numeric) -> Numeric:
    y = math.pi * x
    near = absolute(y) < 0.25  # the slopes of the quotient cancel there, so take the series
    square, far = gate(y, near) ** 2, where(near, 1.0, y)
    series = 1.0
    for k in range(12, 0, -2):
        series = 1 - series * square / (k * (k + 1))
    return where(near, series, elementwise.sin(far) / far)


def select(
    condlist: Sequence[Numeric], choicelist: Sequence[Numeric], default: Numeric = 0
) -> Numeric:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("select needs as many choices as conditions, and at least one")
    if any(dtype_of(condition) != np.bool_ for condition in condlist):
        raise TypeError("the conditions of select must be booleans")
    choices: list[Numeric] = [stack_if_list(choice) for choice in (*choicelist, default)]
    dtype = np.result_type(
        *(x if type(x) in (bool, int, float, complex) else dtype_of(x) for x in choices)
    )
    result = astype(choices.pop(), dtype)
    for condition, choice in zip(reversed(list(condlist)), reversed(choices), strict=True):
        result = where(condition, choice, result)
    return result


def choose(a: Numeric, choices: Numeric, *, mode: str = "raise") -> Numeric:
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"choose has the modes raise, wrap and clip, not {mode!r}")
    a, choices = operand(a), operands_to_join(choices)
    if a.dtype.kind == "f":
        raise TypeError(f"choose needs integers to choose by, got {a.dtype}")
    a, n = astype(a, np.intp), len(choices)
    if mode == "raise":
        require_within(a, 0, n - 1, f"there is no choice {{}} among {n}")
    shape = np.broadcast_shapes(a.shape, *map(shape_of, choices))
    a = broadcast_to(a % n if mode == "wrap" else elementwise.clip(a, 0, n - 1), shape)
    stacked = stack([broadcast_to(choice, shape) for choice in choices])
    return take_along_axis(stacked, a[None], 0)[0]


def piecewise(
    x: Numeric, condlist: Numeric, funclist: Sequence[Numeric], *args: Any, **kw: Any
) -> Numeric:
    x = operand(x)
    several = isinstance(condlist, list | tuple) and (x.ndim == 0 or shape_of(condlist[0]) != ())
    masks = (
        [as_mask(stack_if_list(c)) for c in condlist]
        if several
        else [as_mask(stack_if_list(condlist))]
    )
    if not several and masks[0].ndim > x.ndim:
        masks = list(masks[0])
    if len(funclist) == len(masks) + 1:
        masks.append(logical_not(stack(masks).any(0)))
    if len(funclist) != len(masks):
        n = len(masks)
        raise ValueError(f"with {n} condition(s), either {n} or {n + 1} functions are expected")
    shape, dtype = x.shape, x.dtype
    if not shape:
        x, masks = reshape(x, 1), [reshape(mask, 1) for mask in masks]
    result = _zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        if callable(piece) and is_mapping() and x.size == 1:
            # Each example takes its own branch, so all run, with no gradient where they lose.
            with no_grad():
                constant = x * 1
            result = where(mask, piece(where(mask, x, constant), *args, **kw), result)
        elif not callable(piece) and not shape_of(piece):
            result = where(mask, piece, result)
        elif (entries := x[mask]).size:
            values = piece(entries, *args, **kw) if callable(piece) else piece
            result = At(result, mask).set(values)
    return reshape(astype(result, dtype), shape)
