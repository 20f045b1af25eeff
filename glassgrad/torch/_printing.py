"""Tensors as text, in PyTorch's layout."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["set_printoptions"]


@dataclass(frozen=True)
class _Options:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {
    "default": _Options(),
    "short": _Options(precision=2, edgeitems=2),
    "full": _Options(threshold=np.inf),
}
_options = _Options()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print: the digits, when and how far they are cut, and the line's width.

    `profile` is "default", "short" or "full". `sci_mode` forces or forbids exponents.
    """
    global _options
    given: dict[str, Any] = {
        "precision": precision, "threshold": threshold, "edgeitems": edgeitems,
        "linewidth": linewidth,
    }  # fmt: skip
    changes = {key: x for key, x in given.items() if x is not None}
    start = _options if profile is None else _PROFILES[profile]
    _options = replace(start, sci_mode=sci_mode, **changes)


def _formatter(shown: NDArray[Any]) -> tuple[Callable[[Any], str], int]:
    """The function that writes one entry, and the width of the column."""
    if shown.dtype.kind != "f":
        return str, max(len(str(x)) for x in shown.flat)
    telling = shown[np.isfinite(shown) & (shown != 0)].astype(np.float64)
    whole, exponents = bool((telling == np.ceil(telling)).all()), False
    if telling.size:
        least, most = np.abs(telling).min(), np.abs(telling).max()
        exponents = bool(most > 1000 * least or most > 1e8 or least < 1e-4)
    exponents = exponents if _options.sci_mode is None else _options.sci_mode

    def written(x: float) -> str:
        if whole and not exponents:
            return f"{x:.0f}" + "." * bool(np.isfinite(x))
        return f"{x:.{_options.precision}{'e' if exponents else 'f'}}"

    return written, max((len(written(x)) for x in telling), default=1)


def _entries(array: NDArray[Any], indent: int) -> str:
    """The nested brackets, whose first line starts in the column `indent`."""
    edge, is_long = _options.edgeitems, array.size > _options.threshold

    def kept(n: int) -> list[int]:
        return [*range(edge), *range(n - edge, n)] if is_long and n > 2 * edge else [*range(n)]

    written, width = _formatter(array[np.ix_(*map(kept, array.shape))] if array.ndim else array)

    def nested(part: NDArray[Any], column: int) -> str:
        if not part.ndim:
            return written(part.item()).rjust(width)
        items = [nested(part[i, ...], column + 1) for i in kept(len(part))]
        if len(items) < len(part):
            items.insert(edge, " ..." if part.ndim == 1 else "...")
        if part.ndim == 1:
            n = max(1, (_options.linewidth - column) // (width + 2))
            items = [", ".join(items[i : i + n]) for i in range(0, len(items), n)]
        gap = "," + "\n" * max(1, part.ndim - 1) + " " * (column + 1)
        return f"[{gap.join(items)}]"

    return nested(array, indent)


def tensor_text(array: NDArray[Any], remarks: list[str]) -> str:
    """`tensor(entries, remarks...)`. A remark that does not fit its line starts another."""
    start = "tensor("
    text = start + (_entries(array, len(start)) if array.size else "[]")
    used = len(text) - text.rfind("\n") + 1
    for remark in remarks:
        if used + len(remark) + 2 > _options.linewidth:
            text, used = f"{text},\n{' ' * len(start)}{remark}", len(start) + len(remark)
        else:
            text, used = f"{text}, {remark}", used + len(remark) + 2
    return text + ")"
