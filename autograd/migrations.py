"""What the pickles of earlier releases need: the old names of modules, functions and methods.

A pickle finds a class or a function by the module that it was in when it was written. Each entry
has a fixture under tests/nn/pickles.
"""

import importlib
import sys
from collections.abc import Callable, Mapping
from operator import attrgetter
from types import ModuleType

from autograd import methods
from autograd.core.tensor import Tensor

_PYTORCH = "arithmetic borrowed calculus defaults reductions sampling shapes tensors"
_METHODS = """core.mutable numpy_extras operators pytorch.hooks pytorch.in_place
    spellings.conversions spellings.indexing spellings.methods spellings.numpy_options"""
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
    # Both releases: a pickle may hold a method as a function, such as `Tensor.detach`.
    **{f"autograd.{name}": __name__ for name in _METHODS.split()},
}
RENAMED = {"Function": "autograd.Function", "np_mean": "mean", "np_take": "take"}

# The classes in which Tensor's methods were defined. The module of one has become a package.
ArrayMethods = Conversions = Mutable = Operators = TensorMethods = Tensor
vars(methods)["ArrayMethods"] = Tensor

# Release 0.2 pickled these functions of `glassgrad.torch` as `autograd.bmm` and so on.
_PICKLED_IN_PACKAGE = """BoolTensor DoubleTensor FloatTensor IntTensor LongTensor argwhere bernoulli
    bmm column_stack fliplr flipud fmod inner isin kron logical_and logical_or logical_xor mm
    multinomial mv nanmean nansum normal quantile"""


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
        find = attrgetter(RENAMED.get(name, name))
        try:
            return find(importlib.import_module(self._successor))
        except AttributeError:
            return find(Tensor)


def forward_old_modules(table: Mapping[str, str]) -> None:
    """Let each old name lead to its successor, which is imported only if the old one is used."""
    for old, new in table.items():
        sys.modules[old] = module = _Moved(old)
        module._successor = new


def with_pickled_names(lookup: Callable[[str], object]) -> Callable[[str], object]:
    """The package's `__getattr__`, which also finds the functions that pickles seek there."""

    def attribute(name: str) -> object:
        if name in _PICKLED_IN_PACKAGE.split():
            return getattr(importlib.import_module("glassgrad.torch"), name)
        return lookup(name)

    return attribute
