"""Apple's Metal, which is not there."""

from glassgrad.torch._missing import lacks

__getattr__ = lacks(__name__)


def is_available() -> bool:
    """False."""
    return False


def is_built() -> bool:
    """False."""
    return False
