"""Numbers, shapes and ops as they are written for people."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from autograd.ops.index import ARRAY
from autograd.viz.data import Data, magnitudes

LONGEST_TEXT = 120
MOST_ENTRIES = 12  # of an array that is written out on one line
_LONGEST_CALL = 44
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_INFIX = {
    "add": "+", "subtract": "−", "multiply": "×", "divide": "/", "matmul": "@", "power": "^",
    "floor_divide": "//", "remainder": "%",
}  # fmt: skip


def number(x: Any, digits: int = 4) -> str:
    """A number to some significant digits, so that only zero is written as 0.

    >>> [number(x) for x in (0.25, -3e-9, 12345.0, float("nan"))]
    ['0.25', '−3e-9', '12345', 'NaN']
    """
    x = x if type(x) is float else np.asarray(x).item()
    if isinstance(x, complex):
        return f"{number(x.real, digits)}{'−' if x.imag < 0 else '+'}{number(abs(x.imag), digits)}j"
    if isinstance(x, int):
        return str(x).replace("-", "−")
    if math.isnan(x):
        return "NaN"
    if math.isinf(x):
        size = "∞"
    elif 10**digits <= abs(x) < 1e6:
        size = f"{abs(x):.0f}"
    else:
        size, _, exponent = f"{abs(x):.{digits}g}".partition("e")
        size += exponent and f"e{int(exponent)}"
    return f"−{size}" if x < 0 else size


def factor(x: Any) -> str:
    """`brief(x)` for use after an operator: a negative or complex number gets parentheses."""
    written = brief(x)
    if np.size(x) != 1:
        return written
    return f"({written})" if np.iscomplexobj(x) else _enclosed(written)


def shape(data: Data) -> str:
    """The shape of an array, as in 4×3. A vector's is (3,), since a bare 3 reads as a value."""
    sizes = np.shape(data)
    return "×".join(map(str, sizes)) if len(sizes) > 1 else str(sizes)


def brief(data: Data) -> str:
    """A number, a small array or the outline of a large one, on one line."""
    array = np.asarray(data)
    if array.size == 1:
        return number(array)
    if array.size > MOST_ENTRIES:
        return f"⟨{shape(array)}, norm {number(norm(array))}⟩"
    written = np.array2string(
        array, separator=", ", formatter={"all": number}, threshold=MOST_ENTRIES
    )
    return " ".join(written.split())


def norm(data: Data) -> float:
    """The Euclidean length of a number or an array, without overflow on the way."""
    if type(data) is float:
        return abs(data)
    sizes = magnitudes(np.asarray(data))
    peak = float(sizes.max(initial=0))
    return peak * float(np.linalg.norm(sizes / peak)) if 0 < peak < math.inf else peak


def counted(n: int, thing: str, things: str = "") -> str:
    """As in "1 op" and "1,200 ops"."""
    return f"{n:,} {thing if n == 1 else things or thing + 's'}"


def subscript(n: int) -> str:
    """The digits of `n`, lowered."""
    return str(n).translate(_SUBSCRIPTS)


def printable(text: object) -> str:
    """Users' text on one line, with Python's escapes for characters that cannot be shown."""
    line = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))
    return line if len(line) <= LONGEST_TEXT else line[: LONGEST_TEXT - 1] + "…"


def call(name: str, arguments: Sequence[str]) -> str:
    """`name(arguments)`, without the middle arguments if they make it too long."""
    if len(arguments) > 4 and len(", ".join(arguments)) > _LONGEST_CALL - len(name):
        arguments = [arguments[0], "…", arguments[-1]]
    return f"{name}({', '.join(arguments)})"


def formula(name: str, operands: Sequence[str], options: Mapping[str, Any], ndim: int) -> str:
    """An op applied to its operands, the first of which has `ndim` axes.

    >>> formula("power", ["x", "2"], {}, 0), formula("sum", ["x"], {"axis": (1,)}, 2)
    ('x²', 'sum(x, axis=1)')
    """
    if name in _INFIX and len(operands) == 2:
        left, right = operands
        if name == "power":
            left = _enclosed(left)
            if right in ("2", "3"):
                return left + ("²" if right == "2" else "³")
        return f"{left} {_INFIX[name]} {_enclosed(right)}"
    if name == "negative" and len(operands) == 1:
        return f"−{_enclosed(operands[0])}"
    if name == "transpose" and options.get("axes") == (1, 0):
        return f"{_enclosed(operands[0])}.T"
    if name == "index" and "key" in options:
        arrays = iter(operands[1:])
        parts = [next(arrays, "…") if part is ARRAY else _key_part(part) for part in options["key"]]
        return f"{_enclosed(operands[0])}[{', '.join(parts)}]"
    arguments = list(operands)
    for option in _options(options, ndim):
        if len(call(name, arguments)) + len(option) + 2 > _LONGEST_CALL:
            return call(name, [*arguments, "…"])
        arguments.append(option)
    return call(name, arguments)


def _enclosed(operand: str) -> str:
    return f"({operand})" if operand.startswith("−") or " " in operand else operand


def _key_part(part: Any) -> str:
    if isinstance(part, slice):
        bounds = ["" if n is None else str(n) for n in (part.start, part.stop, part.step)]
        return ":".join(bounds).removesuffix(":")
    return "…" if part is Ellipsis else str(part)


def _options(options: Mapping[str, Any], ndim: int) -> list[str]:
    """The short options that say something which the shape of the result does not."""
    written = []
    for key, option in options.items():
        entries = option if isinstance(option, tuple) else (option,)
        if key in ("shape", "keepdims") or (key == "axis" and entries == tuple(range(ndim))):
            continue
        if 0 < len(entries) <= 4 and all(isinstance(x, int | float | str) for x in entries):
            written.append(printable(f"{key}={entries[0] if len(entries) == 1 else entries}"))
    return written
