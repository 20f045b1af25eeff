"""PyTorch's settings and questions about dtypes. Those that only affect speed change nothing."""

from __future__ import annotations

import os

from numpy.typing import DTypeLike

from autograd.methods.torch_conversions import require_cpu
from glassgrad.torch import _dtypes, _promotion
from glassgrad.torch._dtypes import BY_NUMPY, as_numpy, set_default_dtype
from glassgrad.torch._tensor import Tensor

__all__ = [
    "get_default_device", "get_num_threads", "is_autocast_enabled", "is_complex",
    "promote_types", "result_type", "set_default_device", "set_default_tensor_type",
    "set_float32_matmul_precision", "set_num_threads", "use_deterministic_algorithms",
]  # fmt: skip


def set_num_threads(threads: int) -> None:
    """Do nothing. NumPy's BLAS takes its number of threads from OMP_NUM_THREADS, at the start."""


def get_num_threads() -> int:
    """The number of processors."""
    return os.cpu_count() or 1


def set_float32_matmul_precision(precision: str) -> None:
    """Do nothing: this allows less precision, and products always have the full one."""
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"the precision is 'highest', 'high' or 'medium', got {precision!r}")


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Do nothing, since every op is deterministic."""


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """False."""
    return False


def set_default_device(device: str | None) -> None:
    """Raise unless `device` is the CPU."""
    require_cpu(device)


def get_default_device() -> _dtypes.device:
    """The CPU."""
    return _dtypes.CPU


def set_default_tensor_type(t: DTypeLike) -> None:
    """The old form of `set_default_dtype`, which takes `FloatTensor` or `DoubleTensor`."""
    set_default_dtype(Tensor(0).type(t).dtype)


def is_complex(input: Tensor) -> bool:
    """Whether the entries are complex numbers, which they never are."""
    return False


def result_type(tensor: Tensor | float, other: Tensor | float) -> _dtypes.dtype:
    """The dtype of `tensor + other`."""
    return BY_NUMPY[_promotion.result_type([tensor, other])]


def promote_types(type1: DTypeLike, type2: DTypeLike) -> _dtypes.dtype:
    """The dtype of arithmetic on tensors of these two dtypes."""
    return BY_NUMPY[_promotion.promote_types(as_numpy(type1), as_numpy(type2))]
