"""All that a run needs to go on besides its weights: optimisers, schedules, random generators."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

from autograd import Tensor
from autograd.extend import generator, restart_kernel_counts
from nn.module import Module
from nn.optim import LRScheduler, Optimizer
from nn.utils.data import DataLoader

T = TypeVar("T")
Several: TypeAlias = T | Sequence[T] | Mapping[str, T] | None
Key = str | int


class Stateful(Protocol):
    """What has a state to save and to restore, as `nn.EarlyStopping` does."""

    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: Any, /) -> object: ...


def _keyed(given: Any) -> dict[Key, Any]:
    """None, one, a list or a dict of them, under their names or else their positions."""
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    return dict(enumerate(given if isinstance(given, list | tuple) else [given]))


def _described(part: Stateful) -> dict[str, Any]:
    return {"kind": type(part).__name__, "state": part.state_dict()}


class Run:
    """The parts that train a module. It is false if there are none."""

    def __init__(
        self,
        module: Any,
        optimizer: Several[Optimizer],
        scheduler: Several[LRScheduler],
        early_stopping: Several[Stateful],
        loader: Several[DataLoader],
    ) -> None:
        self.module, self.optimizers, self.schedulers = module, _keyed(optimizer), _keyed(scheduler)
        self.stopping, self.loaders = _keyed(early_stopping), _keyed(loader)
        for each in self.optimizers.values():
            if not (isinstance(each, Optimizer) and isinstance(module, Module)):
                raise TypeError(
                    "a checkpoint needs an nn.Module and optimisers from nn.optim. Several "
                    "modules go in an nn.ModuleDict."
                )
            if set(module.parameters()).isdisjoint(each._parameters()):
                raise ValueError("the optimiser holds none of this module's parameters")
        for each in self.schedulers.values():
            if getattr(each, "optimizer", None) not in self.optimizers.values():
                raise ValueError(
                    "pass the scheduler together with its own optimiser, as `optimizer=`"
                )
        if not all(hasattr(each, "load_state_dict") for each in self.stopping.values()):
            raise TypeError(f"early_stopping takes an nn.EarlyStopping, not {early_stopping!r}")
        if not all(isinstance(each, DataLoader) for each in self.loaders.values()):
            raise TypeError("loader takes a DataLoader of nn.utils.data, or a list or dict of them")
        if (self.stopping or self.loaders) and not self:
            word = "early_stopping" if self.stopping else "loader"
            raise ValueError(f"{word} is part of a checkpoint: pass `optimizer=` as well")

    def __bool__(self) -> bool:
        return bool(self.optimizers)

    def content(self) -> dict[str, Any]:
        """The state of every part, as it goes into a file."""
        optimizers = {
            key: _described(each) | {"parameters": self._names(each), "loader": each._loader_state}
            for key, each in self.optimizers.items()
        }
        schedulers = {
            key: _described(each) | {"optimizer": self._owner(each)}
            for key, each in self.schedulers.items()
        }
        restart_kernel_counts()  # as loading will, so that both runs round alike from here on
        content: dict[str, Any] = {"generator": generator().bit_generator.state}
        if self.stopping:
            content["early_stopping"] = {k: _described(each) for k, each in self.stopping.items()}
        if self.loaders:
            content["loaders"] = {key: _described(each) for key, each in self.loaders.items()}
        return content | {"optimizers": optimizers, "schedulers": schedulers}

    def states(self, content: dict[str, Any]) -> list[tuple[Stateful, Any]]:
        """Each part with its state in a file's `content`, once it is certain that they belong."""
        optimizers, schedulers = content["optimizers"], content["schedulers"]
        pairs = [
            *_paired("optimizer", self.optimizers, optimizers),
            *_paired("scheduler", self.schedulers, schedulers),
            *_paired("early_stopping", self.stopping, content.get("early_stopping", {})),
            *_paired("loader", self.loaders, content.get("loaders", {})),
        ]
        for key, each in self.optimizers.items():
            for then, now in zip(optimizers[key]["parameters"], self._names(each), strict=False):
                if then != now:
                    raise ValueError(f"its optimiser has {then!r} where this one has {now!r}")
        for key, each in self.schedulers.items():
            if schedulers[key]["optimizer"] != self._owner(each):
                raise ValueError(f"its scheduler {key!r} belongs to another of the optimisers")
        copy.deepcopy(generator().bit_generator).state = content["generator"]  # only a check
        return pairs

    def restore_generators(self, content: dict[str, Any]) -> None:
        """Set the global generator, and leave the state of `fit`'s loader for the next `fit`."""
        generator().bit_generator.state = content["generator"]
        restart_kernel_counts()
        for key, each in self.optimizers.items():
            each._loader_state = content["optimizers"][key].get("loader")
            each._loader_state_to_restore = None if self.loaders else each._loader_state

    def _names(self, optimizer: Optimizer) -> list[str | None]:
        """What the module calls each of the optimiser's parameters, whose state goes by place."""
        names: dict[Tensor, str] = {p: name for name, p in self.module.named_parameters()}
        return [names.get(p) for p in optimizer._parameters()]

    def _owner(self, scheduler: LRScheduler) -> Key:
        return next(key for key, each in self.optimizers.items() if each is scheduler.optimizer)


def _paired(
    word: str, given: Mapping[Key, Stateful], saved: dict[Key, Any]
) -> list[tuple[Stateful, Any]]:
    if given and not saved:
        raise ValueError(f"it was saved without `{word}=`")
    if given and given.keys() != saved.keys():
        then, now = ([*keys] if 0 not in keys else len(keys) for keys in (saved, given))
        raise ValueError(f"it was saved with {then} as `{word}=`, and is now given {now}")
    for key, part in given.items():
        if saved[key]["kind"] != (kind := type(part).__name__):
            raise ValueError(f"it holds the state of {saved[key]['kind']}, not of {kind}")
    return [(part, saved[key]["state"]) for key, part in given.items()]
