"""The switches of cuDNN."""

from glassgrad.torch._missing import lacks

__getattr__ = lacks(__name__)

enabled = allow_tf32 = True
benchmark = deterministic = False


def is_available() -> bool:
    """False."""
    return False


def version() -> None:
    """None."""
