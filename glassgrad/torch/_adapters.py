"""Helpers for the modules that give `nn`'s classes and functions PyTorch's interface."""

import sys
from collections.abc import Iterable
from typing import Any

import autograd
from autograd import extend
from glassgrad.torch._tensor import as_torch


def refuse_options(owner: str, /, **is_given: object) -> None:
    """Raise for the first of the named arguments whose flag says that it was asked for."""
    for name, given in is_given.items():
        if given:
            raise NotImplementedError(f"glassgrad.torch does not support `{name}` in {owner}")


def converted(tree: object) -> Any:
    """Nested lists, tuples and dicts, with each tensor in them as one of this package."""
    return extend.trees.mapped(lambda x: as_torch(x) if isinstance(x, autograd.Tensor) else x, tree)


def zero_in_place(parameters: Iterable[autograd.Tensor]) -> None:
    """`zero_grad(set_to_none=False)`: each `.grad` stays the same tensor, without its graph."""
    for p in parameters:
        if p.grad is not None:
            p.grad = (p.grad.detach() if p.grad.requires_grad else p.grad).zero_()


def add_aliases(module: str, names: Iterable[str] = (), **by_file: Iterable[str]) -> None:
    """Let PyTorch's names for submodules be imported, where their content is elsewhere here.

    Each of `names` leads to `module` itself, and each name in `by_file` to that submodule of it.
    """
    package = sys.modules[module]
    vars(package).setdefault("__path__", [])  # only a package has submodules
    targets = dict.fromkeys(names, package)
    targets |= {name: vars(package)[file] for file, each in by_file.items() for name in each}
    for name, target in targets.items():
        sys.modules[f"{module}.{name}"] = target
        vars(package).setdefault(name, target)  # a function of this name stays
