"""How the encoder speaks of a column."""

import reprlib
from collections.abc import Sequence
from typing import Any

from autograd import extend


class TableWarning(UserWarning):
    """A table was encoded, but may not say what its author meant."""


def report(name: Any, finding: str) -> None:
    """Warn about the column `name`."""
    extend.warn(f"column {shown([name])} {finding}", TableWarning)


def shown(cells: Sequence[Any], most: int = 3) -> str:
    """The first few `cells`, with long ones cut short."""
    short = reprlib.Repr()
    short.maxstring = 70
    rest = [f"and {len(cells) - most} more"] * (len(cells) > most)
    return ", ".join([*map(short.repr, cells[:most]), *rest])
