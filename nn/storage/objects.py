"""`torch.save` and `torch.load`, for programs that say `import autograd as torch`."""

import os
from collections.abc import Mapping
from typing import Any

from autograd import Tensor
from nn.module import Module
from nn.storage import saving

_KEY = "saved object"


def save(obj: Any, f: str | os.PathLike[str]) -> None:
    """Write `obj`, tensors and plain data in any containers, to the safetensors file `f`."""
    if isinstance(obj, Module):
        raise TypeError("a file holds no code: save model.state_dict(), not the module")
    is_state = isinstance(obj, Mapping) and all(
        isinstance(name, str) and isinstance(x, Tensor) for name, x in obj.items()
    )
    if is_state:
        saving.save(obj, f)
    else:
        saving.save({}, f, extra={_KEY: obj})


def load(f: str | os.PathLike[str], map_location: Any = None, *, weights_only: bool = True) -> Any:
    """What `save` wrote to `f`, on the CPU. No file runs code, whatever `weights_only` says."""
    if map_location not in (None, "cpu"):
        raise ValueError("tensors are loaded onto the CPU: leave map_location out, and move them")
    extra: dict[str, Any] = {}
    tensors = saving.load(f, extra=extra)
    return extra.get(_KEY, tensors)
