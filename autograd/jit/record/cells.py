"""What a recorded call shares with the world outside: tensors, settings and its results."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from autograd.core.tensor import Tensor
from autograd.jit.program import frozen

UNTOUCHED: Any = "untouched"


@dataclass(eq=False)
class Cell:
    """A Tensor that outlives the call, such as a parameter, and what the step does with it.

    A `..._before` is an input of the program, a `..._after` a position among its results.
    For a gradient, either can also be None.
    """

    tensor: Tensor
    path: str | None  # where it is among the arguments, if it is
    tracked: bool
    data_before: Any = UNTOUCHED
    data_after: Any = UNTOUCHED
    grad_before: Any = UNTOUCHED
    grad_after: Any = UNTOUCHED
    through_data: bool = False  # it is updated as in `p.data -= step`

    def key(self) -> tuple[Any, ...]:
        """Equal for cells that play the same part in two recordings."""
        uses = self.data_before, self.data_after, self.grad_before, self.grad_after
        return self.path or id(self.tensor), self.tracked, *uses


@dataclass(frozen=True)
class Result:
    """Stands for a Tensor in what the function returns."""

    position: int


@dataclass(frozen=True)
class Setting:
    """An entry of a dict that is an input of the program, such as a learning rate."""

    holder: Mapping[str, Any]
    key: str
    first: Any  # what the step read, frozen
    stand_in: Any

    def change(self) -> str | None:
        """Why a replay, which reads the entry once and between calls, would get it wrong."""
        same = frozen(self.holder[self.key]) == self.first
        return None if same else f"it changes the setting {self.key!r}; set it between calls"


class Loan:
    """A tensor whose array the user has kept from `.data`. The recorded ops see a copy of it."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor, self._array = tensor, tensor._data
        tensor._data = self._copy = self._array.copy()
        tensor._shared = True

    def renew(self) -> bool:
        """Copy the array again if it has been written to, and say whether it was so."""
        stale = self._tensor._data is self._copy and self._copy.tobytes() != self._array.tobytes()
        if stale:
            self._tensor._data = self._copy = self._array.copy()
        return stale

    def end(self) -> None:
        """Join the tensor to the array again, unless an update has parted them."""
        if self._tensor._data is self._copy:
            self._tensor._data, self._tensor._shared = self._array, False
