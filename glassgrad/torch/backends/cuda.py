"""The switches of CUDA's kernels."""

from types import SimpleNamespace

from glassgrad.torch._missing import lacks

__getattr__ = lacks(__name__)

matmul = SimpleNamespace(allow_tf32=False, fp32_precision="none")


def is_built() -> bool:
    """False."""
    return False


def enable_flash_sdp(enabled: bool) -> None:
    """Do nothing, since this chooses a GPU kernel."""


def enable_math_sdp(enabled: bool) -> None:
    """Do nothing, since this chooses a GPU kernel."""


def enable_mem_efficient_sdp(enabled: bool) -> None:
    """Do nothing, since this chooses a GPU kernel."""
