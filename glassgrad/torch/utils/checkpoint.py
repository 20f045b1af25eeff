"""`torch.utils.checkpoint`. The gradients are PyTorch's, but no memory is saved."""

from collections.abc import Callable
from typing import TypeVar

from glassgrad.torch._missing import lacks

__all__ = ["checkpoint"]
__getattr__ = lacks(__name__)

R = TypeVar("R")


def checkpoint(
    function: Callable[..., R],
    *args: object,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: object,
) -> R:
    """`function(*args, **kwargs)`, whose graph is kept and not computed again."""
    return function(*args, **kwargs)
