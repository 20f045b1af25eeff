"""Normalisation layers."""

# mypy: disable-error-code="misc, override"

from typing import ClassVar

from numpy.typing import DTypeLike

import nn
from glassgrad.torch.nn import functional as F
from glassgrad.torch.nn.modules.module import FunctionModule, Module
from nn import init
from nn.layers import normalization

__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "GroupNorm", "InstanceNorm1d", "InstanceNorm2d",
    "InstanceNorm3d", "LayerNorm", "LazyBatchNorm1d", "LazyBatchNorm2d", "LocalResponseNorm",
    "RMSNorm", "SyncBatchNorm",
]  # fmt: skip


class _NormBase(normalization._PerChannel, Module):
    def reset_running_stats(self) -> None:
        """Forget the running statistics."""
        for name, buffer in self.named_buffers(recurse=False):
            init.constant_(buffer, int(name == "running_var"))

    def extra_repr(self) -> str:
        """The settings that `print` shows."""
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, "
            f"affine={self.affine}, bias={self.bias is not None}, "
            f"track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(normalization._BatchNorm, _NormBase):
    """The base of the batch norms."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype)
        if not bias:
            self.bias = None


class BatchNorm1d(nn.BatchNorm1d, _BatchNorm):
    """`nn.BatchNorm1d`."""


class BatchNorm2d(nn.BatchNorm2d, _BatchNorm):
    """`nn.BatchNorm2d`."""


class BatchNorm3d(_BatchNorm):
    """`BatchNorm2d` for volumes."""

    _layouts: ClassVar = {5: "(batch, {c}, depth, height, width)"}


class SyncBatchNorm(_BatchNorm):
    """A batch norm across processes. With one process it is the plain batch norm."""

    _layouts: ClassVar = dict.fromkeys(range(2, 6), "(batch, {c}, ...)")

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: None = None) -> Module:
        """`module` as it is."""
        return module


class LazyBatchNorm1d(nn.LazyBatchNorm1d, BatchNorm1d):
    """`nn.LazyBatchNorm1d`."""


class LazyBatchNorm2d(nn.LazyBatchNorm2d, BatchNorm2d):
    """`nn.LazyBatchNorm2d`."""


class _InstanceNorm(_NormBase):
    """The base of the instance norms."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: str | None = None,
        dtype: DTypeLike | None = None,
        *,
        bias: bool = True,
    ) -> None:
        settings = eps, momentum, affine, track_running_stats, device, dtype
        normalization._PerChannel.__init__(self, num_features, *settings)
        if not bias:
            self.bias = None

    forward = nn.InstanceNorm2d.forward


class InstanceNorm1d(_InstanceNorm):
    """`InstanceNorm2d` for sequences."""

    _layouts: ClassVar = {3: "(batch, {c}, length)"}


class InstanceNorm2d(_InstanceNorm, nn.InstanceNorm2d):
    """`nn.InstanceNorm2d`."""


class InstanceNorm3d(_InstanceNorm):
    """`InstanceNorm2d` for volumes."""

    _layouts: ClassVar = BatchNorm3d._layouts


class GroupNorm(nn.GroupNorm, Module):
    """`nn.GroupNorm`."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_groups, num_channels, eps, affine, device, dtype)
        if not bias:
            self.bias = None


class LayerNorm(nn.LayerNorm, Module):
    """`nn.LayerNorm`."""


class RMSNorm(nn.RMSNorm, Module):
    """`nn.RMSNorm`."""


class LocalResponseNorm(FunctionModule):
    """`functional.local_response_norm` as a module."""

    _function = F.local_response_norm

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        self._keep(size=size, alpha=alpha, beta=beta, k=k)
