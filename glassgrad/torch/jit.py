"""TorchScript. Scripted code runs as the Python that it is; nothing can be traced or saved."""

from typing import NoReturn, TypeVar

from glassgrad.torch._missing import lacks, refuse

__getattr__ = lacks(__name__)


T = TypeVar("T")


def script(obj: T) -> T:
    """`obj` itself, which computes the same."""
    return obj


def export(fn: T) -> T:
    """`fn` itself."""
    return fn


def unused(fn: T) -> T:
    """`fn` itself."""
    return fn


def is_scripting() -> bool:
    """False."""
    return False


def is_tracing() -> bool:
    """False."""
    return False


def trace(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs TorchScript."""
    refuse("torch.jit.trace()", "TorchScript")


def save(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs TorchScript."""
    refuse("torch.jit.save()", "TorchScript")


def load(*arguments: object, **options: object) -> NoReturn:
    """Raise, since this needs TorchScript."""
    refuse("torch.jit.load()", "TorchScript")
