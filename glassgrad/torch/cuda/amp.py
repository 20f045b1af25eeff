"""The older names of `torch.amp`'s classes, for CUDA."""

from __future__ import annotations

from numpy.typing import DTypeLike

from glassgrad.torch import amp
from glassgrad.torch._missing import lacks

__all__ = ["GradScaler", "autocast"]
__getattr__ = lacks(__name__)


class autocast(amp.autocast):
    """`torch.amp.autocast("cuda", ...)`, which changes nothing."""

    def __init__(
        self, enabled: bool = True, dtype: DTypeLike | None = None, cache_enabled: bool = True
    ) -> None:
        super().__init__("cuda", dtype, enabled, cache_enabled)


class GradScaler(amp.GradScaler):
    """`torch.amp.GradScaler("cuda", ...)`, which is switched off."""

    def __init__(
        self,
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        super().__init__("cuda")
