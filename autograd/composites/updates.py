"""An optimiser's update of all its tensors, in place, by one kernel."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.composites.products import take_over_products
from autograd.composites.schedule import is_too_early, kernel_for
from autograd.core.tensor import Tensor
from autograd.memory.layout import layout_of
from autograd.memory.ownership import data_to_save, is_held_by_user, not_overwritable
from autograd.modes import local

if TYPE_CHECKING:
    from autograd.jit.derived import Update

_LEAST_WORK = 1 << 12  # entries that take as long as the Python of a small update


def may_update_on_kernel(entries: int) -> bool:
    """Whether `update_on_kernel` is worth trying, for gradients with so many entries."""
    return local.modes.observer is None and not is_too_early(max(entries, _LEAST_WORK))


def update_on_kernel(
    formula: Callable[[list[Tensor]], Sequence[Tensor]],
    structure: Hashable,
    targets: Sequence[Tensor],
    others: Sequence[Tensor],
    settings: Sequence[Mapping[str, Any]],
) -> bool:
    """Give `targets` the values `formula([*targets, *others])`, if that has a kernel by now.

    It tells whether it has. The formula reads numbers from the dicts `settings` with `setting`.
    Whatever else decides its ops has to be in `structure`. Ctrl-C cannot split the update.
    """
    signature, entries = [structure], 0
    for x in targets:
        if not isinstance(x, Tensor) or x._view is not None or type(x._data) is not np.ndarray:
            return False
        if not x._copy_on_write and is_held_by_user(x):  # it may overlap with another
            return False
        signature += x._data.shape, x._data.dtype
    sources = []
    for x in others:
        if x._view is not None:
            x._refresh()
        sources.append(data := x._data if x._copy_on_write else data_to_save(x))
        if type(data) is not np.ndarray:
            return False
        signature += data.shape, data.dtype, data.strides
        entries += data.size

    def derived() -> Update | None:
        from autograd.jit.derived import derive_update

        arrays = [np.asarray(x._data, order="C") for x in targets]
        return derive_update(formula, [*arrays, *sources], settings)

    kernel = kernel_for(tuple(signature), max(entries, _LEAST_WORK), derived)
    if kernel is None:
        return False
    take_over_products()
    for x in not_overwritable(targets):
        if not x._data.flags.c_contiguous:
            layout_of(x)  # which it keeps, for its views
        x._data, x._copy_on_write = x._data.copy(), True  # graphs and snapshots keep the old one
    return kernel([x._data for x in targets] + sources, settings)
