"""Where a Dask collection leaves the usual path. `nn.dask` is imported only then."""

from __future__ import annotations

import functools
import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from autograd import Tensor
    from nn.module import Module
    from nn.training.objective import Loss, Objective
    from nn.training.sources import Sources

Function = TypeVar("Function", bound=Callable[..., Any])


def is_dask(data: Any) -> bool:
    """Whether `data` is one of Dask's collections."""
    return hasattr(type(data), "dask") and hasattr(data, "__dask_graph__")


def refuse_dask(data: Any) -> None:
    """NumPy would quietly fetch all the rows of a Dask collection into this process."""
    if is_dask(data):
        raise TypeError(
            "X is a Dask collection, but this needs all the rows in one process. Pass X.compute() "
            "if they fit in its memory, or else a sample of them."
        )


def on_dask(name: str) -> Callable[[Function], Function]:
    """For a `function(owner, X, ...)`: if X is a Dask collection, `nn.dask` has the call.

    Its function `name` gets the decorated function, and then the arguments.
    """

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def either(*arguments: Any, **options: Any) -> Any:
            if is_dask(arguments[1] if len(arguments) > 1 else options.get("X")):
                spread = getattr(importlib.import_module("nn.dask"), name)
                return spread(either, *arguments, **options)
            return function(*arguments, **options)

        return cast(Function, either)

    return decorate


class Remote(ABC):
    """An X for `fit` whose rows, targets and weights are in other processes.

    classes: the text labels of the targets, if they have any.
    """

    classes: list[str] | None

    @abstractmethod
    def plan(
        self, model: Module, loss: Loss, parameters: list[Tensor], size: Any, shuffle: bool
    ) -> tuple[Objective, Sources]:
        """Batches of `size` rows, and an objective that can be evaluated on them."""
