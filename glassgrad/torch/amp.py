"""Mixed precision, as on a machine with no GPU: switched off, so everything stays in float32."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import ContextDecorator
from typing import Protocol, Self, TypeVar

from numpy.typing import DTypeLike

from glassgrad.torch import _dtypes
from glassgrad.torch._missing import lacks, refuse

__all__ = ["GradScaler", "autocast"]
__getattr__ = lacks(__name__)

T = TypeVar("T")


class autocast(ContextDecorator):
    """A `with` block or a decorator that changes nothing.

    Entering one that is enabled for the CPU raises, since PyTorch would compute in 16 bits there.
    """

    def __init__(
        self,
        device_type: str,
        dtype: DTypeLike | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        self._would_cast = enabled and device_type == "cpu" and dtype != _dtypes.float32

    def __enter__(self) -> Self:
        if self._would_cast:
            refuse("autocast on the CPU, unless enabled=False,", "16-bit kernels")
        return self

    def __exit__(self, *exception: object) -> None:
        pass


class _Optimizer(Protocol):
    step: Callable[..., object]


class GradScaler:
    """A scaler that is switched off: it leaves the loss as it is, and lets the optimiser step."""

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and str(device) == "cpu":
            refuse("GradScaler on the CPU, unless enabled=False,", "loss scaling")

    def scale(self, outputs: T) -> T:
        """`outputs` as they are."""
        return outputs

    def unscale_(self, optimizer: _Optimizer) -> None:
        """Do nothing, since nothing was scaled."""

    def step(self, optimizer: _Optimizer, *arguments: object, **options: object) -> object:
        """`optimizer.step(...)`."""
        return optimizer.step(*arguments, **options)

    def update(self, new_scale: float | None = None) -> None:
        """Do nothing."""

    def get_scale(self) -> float:
        """1."""
        return 1.0

    def is_enabled(self) -> bool:
        """False."""
        return False

    def state_dict(self) -> dict[str, float]:
        """An empty state."""
        return {}

    def load_state_dict(self, state_dict: Mapping[str, float]) -> None:
        """Do nothing, since a scaler that is switched off has no state."""
