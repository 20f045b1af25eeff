"""What a picture needs to know of an untracked result, which keeps no record of its op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from autograd.core.node import Node
from autograd.core.op import Op
from autograd.support.site import Site, user_line

if TYPE_CHECKING:
    from autograd.core.tensor import Tensor

# These make NaN or infinity of ordinary numbers. Checking every op would slow frozen layers down.
_PARTIAL = frozenset({
    "log", "log1p", "log2", "log10", "sqrt", "power", "divide", "reciprocal", "exp", "expm1",
    "arcsin", "arccos", "arccosh", "arctanh", "remainder", "floor_divide",
})  # fmt: skip


class Origin(NamedTuple):
    """The op that made NaN or infinity of finite, untracked data, and the user's line."""

    op: str
    site: Site


def note_origin(result: Tensor, op: Op, inputs: Sequence[object], data: Sequence[object]) -> None:
    """Inside a module's call, hand on a label through a cast, and the `Origin` of a NaN."""
    if op.name == "astype" and isinstance(inputs[0], Node):
        result.label = inputs[0].label
    for x in inputs:
        if origin := getattr(x, "_origin", None):
            result._origin = origin
            return
    if op.name in _PARTIAL and not _is_finite(result._data) and all(map(_is_finite, data)):
        result._origin = Origin(op.name, user_line())


def _is_finite(data: object) -> bool:
    return not isinstance(data, np.ndarray | float) or bool(np.isfinite(data).all())
