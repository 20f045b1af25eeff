"""The errors for what PyTorch has and this package lacks."""

from collections.abc import Callable
from typing import NoReturn


def lacks(module: str) -> Callable[[str], NoReturn]:
    """A `__getattr__` for the module of this name, which says that a name is not there."""

    def attribute(name: str) -> NoReturn:
        raise AttributeError(
            f"{module} has no {name!r}. It has only a part of PyTorch: dir({module}) lists it."
        )

    return attribute


def refuse(call: str, needs: str) -> NoReturn:
    """Raise for a `call` that can be imported, but `needs` something that is not here."""
    raise NotImplementedError(f"{call} needs {needs}, which glassgrad.torch does not have")
