"""Accelerators of any kind, as on a machine with none."""

from glassgrad.torch._missing import lacks

__getattr__ = lacks(__name__)


def is_available() -> bool:
    """False."""
    return False


def device_count() -> int:
    """0."""
    return 0


def current_accelerator(check_available: bool = False) -> None:
    """None."""
