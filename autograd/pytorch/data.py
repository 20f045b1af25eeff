"""`p.data.normal_()` and its kin.

`.data` is a NumPy array, but a tensor in a file that says `import autograd as torch`.
"""

import sys
from typing import Any

from autograd.core.mutable import Mutable
from autograd.core.tensor import Tensor
from autograd.modes import switch
from autograd.ops.op import Op
from autograd.pytorch.callers import says_torch

_ARRAY: Any = vars(Mutable)["data"]


class Data(Tensor):
    """The entries of a tensor, untracked. What is written to them is written to the tensor."""

    __slots__ = ("_owner",)
    _owner: Tensor

    def __setitem__(self, key: Any, values: Any) -> None:
        with switch("tracking", False):
            self._owner[key] = values
        self._follow()

    def _bind(self, new: Any) -> None:
        self[...] = new

    def _follow(self) -> None:
        """Take the owner's entries. A write to a slice of them will get the usual warning."""
        with switch("tracking", False):
            self._data, self._shared = self._owner.copy()._data, True

    def _update(self, op: Op, other: Any) -> Any:
        self[...] = op(self, other)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        reduced: tuple[Any, ...] = self.detach().__reduce__()
        return reduced


def _data(self: Tensor) -> Any:
    if not says_torch(sys._getframe(1)):
        return _ARRAY.fget(self)
    entries = Data._leaf(None)
    entries._owner = self
    entries._follow()
    return entries


data = property(_data, _ARRAY.fset, doc=_ARRAY.__doc__)
