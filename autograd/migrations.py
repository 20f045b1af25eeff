"""What the pickles of earlier releases need: the old names of modules.

A pickle finds a class or a function by the module that it was in when it was written. Each entry
has a fixture under tests/nn/pickles.
"""

import importlib
import sys
from collections.abc import Mapping
from operator import attrgetter
from types import ModuleType

from autograd.core.tensor import Tensor

_PYTORCH = "arithmetic borrowed calculus defaults reductions sampling shapes tensors"
MOVED_MODULES = {
    # Release 0.1
    "autograd.anomaly": "autograd.check.anomaly",
    "autograd.jit.arguments": __name__,
    "autograd.node": "autograd.core.node",
    "autograd.op": "autograd.core.op",
    "autograd.tensor": "autograd.core.tensor",
    "autograd.value": "autograd.core.value",
    # Release 0.2
    "autograd.core.creation": "autograd.creation",
    "autograd.jit.record.stand_ins": __name__,
    "autograd.ops.op": "autograd.core.op",
    **{f"autograd.pytorch.{name}": "glassgrad.torch" for name in _PYTORCH.split()},
}
RENAMED = {"Function": "autograd.Function"}  # where the successor has it


class Number:
    """A float argument of a compiled step, which the step could leave in the user's own state."""

    @staticmethod
    def _restore(data: float, requires_grad: bool) -> Tensor:
        return Tensor(data)


class _Moved(ModuleType):
    _successor: str

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):  # tools ask every loaded module for its `__file__` and the like
            raise AttributeError(name)
        return attrgetter(RENAMED.get(name, name))(importlib.import_module(self._successor))


def forward_old_modules(table: Mapping[str, str]) -> None:
    """Let each old name lead to its successor, which is imported only if the old one is used."""
    for old, new in table.items():
        sys.modules[old] = module = _Moved(old)
        module._successor = new
