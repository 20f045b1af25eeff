"""`torch.utils.checkpoint`, on `autograd.checkpoint`."""

from collections.abc import Callable
from typing import TypeVar

import autograd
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
    """`function(*args, **kwargs)`, whose inner values `backward()` computes again."""
    return autograd.checkpoint(function)(*args, **kwargs)
