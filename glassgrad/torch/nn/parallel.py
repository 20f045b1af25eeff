"""Wrappers that spread a module over several devices, as they behave with no GPU."""

from collections.abc import Sequence
from typing import Any

from glassgrad.torch._missing import lacks, refuse
from glassgrad.torch.nn.modules.module import Module

__all__ = ["DataParallel", "DistributedDataParallel"]
__getattr__ = lacks(__name__)


class DataParallel(Module):
    """Calls `module`. The keys of its state start with "module.", as in PyTorch."""

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[int] | None = None,
        output_device: int | None = None,
        dim: int = 0,
    ) -> None:
        self.module, self.device_ids = module, list[int]()

    def forward(self, *inputs: object, **kwargs: object) -> Any:
        """What the module gives."""
        return self.module(*inputs, **kwargs)


class DistributedDataParallel(Module):
    """Can be imported, and used with `isinstance`. Making one raises."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        refuse("DistributedDataParallel", "a group of processes")
