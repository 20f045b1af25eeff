"""PyTorch's compiler, which is never running: `torch.compile` returns what it is given."""

from collections.abc import Callable
from typing import TypeVar

from glassgrad.torch._missing import lacks
from glassgrad.torch._settings import compile

__all__ = ["compile", "disable", "is_compiling"]
__getattr__ = lacks(__name__)

T = TypeVar("T")


def is_compiling() -> bool:
    """False."""
    return False


def disable(fn: T | None = None, recursive: bool = True) -> T | Callable[[T], T]:
    """`fn` itself. It also serves as a decorator."""
    return compile() if fn is None else fn
