"""`p.data.normal_()` and its kin.

`.data` is a NumPy array. Only where the very next thing asked of it is a name that tensors have
and arrays lack, which would be an AttributeError, is it a tensor as in PyTorch.
"""

import functools
import sys
from typing import Any

import numpy as np

from autograd.core.mutable import Mutable
from autograd.core.tensor import Tensor
from autograd.modes import switch
from autograd.ops.op import Op
from autograd.pytorch.callers import next_attribute

_ARRAY: Any = vars(Mutable)["data"]


class Data(Tensor):
    """The entries of a tensor, untracked. What is written to them is written to the tensor."""

    __slots__ = ("_owner",)
    _owner: Tensor

    def __setitem__(self, key: Any, values: Any) -> None:
        with switch("tracking", False):
            self._owner[key] = values
            self._data, self._shared = self._owner.copy()._data, True

    def _update(self, op: Op, other: Any) -> Any:
        self[...] = op(self, other)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        reduced: tuple[Any, ...] = self.detach().__reduce__()
        return reduced


@functools.cache
def _only_tensors_have(name: str) -> bool:
    return hasattr(Tensor, name) and not hasattr(np.ndarray, name)


def _data(self: Tensor) -> Any:
    name = next_attribute(sys._getframe(1))
    if not name or not _only_tensors_have(name):
        return _ARRAY.fget(self)
    if not name.endswith("_"):
        return self.detach()
    with switch("tracking", False):
        entries = Data._leaf(self.copy()._data)
    entries._owner = self
    return entries


data = property(_data, _ARRAY.fset, doc=_ARRAY.__doc__)
