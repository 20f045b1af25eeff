"""PyTorch's compiler, which is never running: what `torch.compile` returns runs eagerly."""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from glassgrad.torch._missing import lacks
from glassgrad.torch.nn.modules.module import Module

__all__ = ["compile", "disable", "is_compiling"]
__getattr__ = lacks(__name__)

T = TypeVar("T")


class OptimizedModule(Module):
    """Calls `_orig_mod`, and passes attributes on to it. Its state's keys start with that name."""

    def __init__(self, module: Module) -> None:
        vars(self).update(_orig_mod=module, training=module.training)

    def forward(self, *inputs: object, **kwargs: object) -> Any:
        """What the module gives."""
        return self._orig_mod(*inputs, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if "_orig_mod" not in vars(self) or name.startswith("__"):  # as while it is copied
            raise AttributeError(name)
        return getattr(self._orig_mod, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name == "_orig_mod" or hasattr(Module, name):
            super().__setattr__(name, value)
        else:
            setattr(self._orig_mod, name, value)


@overload
def compile(model: None = None, **options: object) -> Callable[[T], T]: ...
@overload
def compile(model: T, **options: object) -> T: ...
def compile(model: T | None = None, **options: object) -> T | Callable[[T], T]:
    """A function itself, or a module in PyTorch's wrapper. It also serves as a decorator.

    What makes training faster here is `autograd.compile` around the whole step.
    """
    known = {"fullgraph", "dynamic", "backend", "mode", "options", "disable"}
    if unknown := options.keys() - known:
        raise TypeError(f"compile has no argument {', '.join(sorted(unknown))}")
    if model is None:
        return lambda given: compile(given, **options)
    is_wrapped = isinstance(model, Module) and not options.get("disable")
    return cast(T, OptimizedModule(cast(Module, model))) if is_wrapped else model


def is_compiling() -> bool:
    """False."""
    return False


def disable(fn: T | None = None, recursive: bool = True) -> T | Callable[[T], T]:
    """`fn` itself. It also serves as a decorator."""
    return compile(disable=True) if fn is None else fn
