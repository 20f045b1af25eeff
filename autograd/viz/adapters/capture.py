"""`capture`: run PyTorch code and get its graph as this engine's nodes."""

from __future__ import annotations

from collections.abc import Callable

from autograd.core.tensor import Tensor

__all__ = ["capture"]


def capture(f: Callable[..., object], /, *args: object, **kwargs: object) -> Tensor:
    """Run PyTorch code, and return its result as a node for `draw`, `explore` and `explain`.

    The graph has PyTorch's values, the names of its modules and the line of each call. If the
    result is one number, it has PyTorch's gradients too. The code runs on copies of the tensors
    that existed before, so parameters, buffers and `.grad` stay as they were.

    Args:
        f: a `torch.nn.Module`, or a function that returns a tensor such as a loss. It must not
            call `backward()`. If it returns a list, a tuple or a dict, so does `capture`.
        *args: the arguments of `f`.
        **kwargs: its keyword arguments.

    A node is one call, such as `linear` or a custom `Function`, also on untracked data. PyTorch's
    kernel never stores the attention map, so `scaled_dot_product_attention` runs as its formula,
    which agrees to rounding. Random numbers are drawn as in a plain call. Hooks on tensors fire in
    the backward pass, and again when a picture works out what one arrow carries.
    """
    from autograd.viz.adapters.pytorch import record  # imports PyTorch, which is optional

    result: Tensor = record(f, args, kwargs).result
    return result
