"""What a recorded call shares with the world outside: tensors, settings and its results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from autograd.core.tensor import Tensor
from autograd.jit.program import frozen
from autograd.memory.views import View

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
    view: View | None  # if it has a base, the program reads and writes that instead
    data_before: Any = UNTOUCHED
    data_after: Any = UNTOUCHED
    grad_before: Any = UNTOUCHED
    grad_after: Any = UNTOUCHED
    grad_type: type[Tensor] = Tensor
    updates_grad: bool = False  # in place, as `grad.zero_()` does

    def key(self) -> tuple[object, ...]:
        """Equal for cells that play the same part in two recordings."""
        uses = self.data_before, self.data_after, self.grad_before, self.grad_after
        return self.path or id(self.tensor), self.tracked, *uses


@dataclass(frozen=True)
class Result:
    """Stands for a Tensor of some `kind` in what the function returns."""

    position: int
    kind: type[Tensor]


class Setting(NamedTuple):
    """An entry of a dict that is an input of the program, such as a learning rate."""

    holder: Mapping[str, Any]
    key: str
    first: object  # what the step read, frozen
    tracer: Tensor | tuple[Tensor, ...]

    def has_changed(self) -> bool:
        """Whether a replay, which reads the entry once and between calls, would get it wrong."""
        return bool(frozen(self.holder[self.key]) != self.first)
