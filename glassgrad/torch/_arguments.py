"""Arguments that many of PyTorch's functions share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from autograd.methods.torch_in_place import overwrite, reshape_in_place

if TYPE_CHECKING:
    from glassgrad.torch._tensor import Tensor

P = ParamSpec("P")
R = TypeVar("R")
_PYTORCHS = {"axis": "dim", "keepdims": "keepdim"}


def numpy_keywords(function: Callable[P, R]) -> Callable[P, R]:
    """Let `function` take `axis=` for `dim=` and `keepdims=` for `keepdim=`, as PyTorch's do."""

    @functools.wraps(function)
    def renaming(*arguments: P.args, **options: P.kwargs) -> R:
        renamed: dict[str, Any] = {_PYTORCHS.get(key, key): x for key, x in options.items()}
        if len(renamed) < len(options):
            raise TypeError(f"two of the arguments {', '.join(options)} mean the same")
        return function(*arguments, **renamed)

    return renaming


def delivered(result: Tensor, out: Tensor | None) -> Tensor:
    """`result`, or `out` with the result in it. An `out` of another shape is resized."""
    if out is None:
        return result
    if result.requires_grad:
        raise RuntimeError("a function with `out=` has no gradient, but an input requires one")
    if out.shape == result.shape:
        return overwrite(out, result)
    return reshape_in_place(out, result.astype(out.dtype))
