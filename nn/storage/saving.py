"""`save` and `load`."""

import os
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any, TypeVar, overload

from autograd.extend import constant
from nn.module import Module
from nn.optim import LRScheduler, Optimizer
from nn.storage.checkpoint import Run, Several, Stateful
from nn.storage.container import read, write
from nn.storage.content import REGISTERED, Arrays, weight
from nn.utils.data import DataLoader

__all__ = ["load", "save"]

M = TypeVar("M", bound=Module)


def save(
    model: object,
    path: str | os.PathLike[str],
    *,
    optimizer: Several[Optimizer] = None,
    scheduler: Several[LRScheduler] = None,
    early_stopping: Several[Stateful] = None,
    loader: Several[DataLoader] = None,
    extra: Mapping[str, Any] | None = None,
) -> None:
    """Write a safetensors file. If that fails, a file that was at `path` stays whole.

    A full disk raises an OSError, and a write-protected file a PermissionError. A process that is
    killed during a save may leave a `.glassgrad-*.tmp` beside the file, which can be deleted.

    A checkpoint holds the generators of NumPy, of `random` and of `glassgrad.torch` that a loader's
    samplers and data set have as attributes. `extra` may go in a file of any kind, and may hold a
    fitted `TableEncoder`.

    Args:
        model: a module, whose weights are saved, a dict of tensors, or a fitted estimator.
        path: the file to write.
        optimizer: one, or a list or dict of them. The file is then a checkpoint, which also holds
            their state and that of the random generator.
        scheduler: the schedules of those optimisers, likewise.
        early_stopping: the `nn.EarlyStopping` that `fit` was given.
        loader: in a loop of your own, the `DataLoader`s that have generators of their own. The one
            that `fit` trains on is saved with its optimiser.
        extra: a dict of plain data, such as the epoch.

    >>> import nn, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(nn.Linear(2, 1), f"{folder}/model.safetensors")
    ...     load(f"{folder}/model.safetensors", nn.Linear(2, 1))
    Linear(in_features=2, out_features=1, bias=True)
    """
    content: dict[str, Any] = {} if extra is None else {"extra": dict(extra)}
    if isinstance(model, Module):
        kind, weights = "module", model.state_dict()
    elif REGISTERED.get(type(model).__name__) is type(model):
        kind, weights, content["estimator"] = "estimator", {}, model
    elif isinstance(model, Mapping):
        kind, weights = "tensors", dict(model)
    else:
        raise TypeError(
            "save(model, path) takes an nn.Module, a dict of tensors or one of this library's "
            f"estimators, not a {type(model).__name__}"
        )
    if run := Run(model, optimizer, scheduler, early_stopping, loader):
        kind, content = "checkpoint", content | run.content()
    write(Path(path), kind, {name: weight(name, x) for name, x in weights.items()}, content)


@overload
def load(
    path: str | os.PathLike[str],
    into: M,
    *,
    optimizer: Several[Optimizer] = None,
    scheduler: Several[LRScheduler] = None,
    early_stopping: Several[Stateful] = None,
    loader: Several[DataLoader] = None,
    extra: MutableMapping[str, Any] | None = None,
    strict: bool = True,
) -> M: ...
@overload
def load(
    path: str | os.PathLike[str],
    into: None = None,
    *,
    extra: MutableMapping[str, Any] | None = None,
) -> Any: ...  # the file decides
def load(
    path: str | os.PathLike[str],
    into: Module | None = None,
    *,
    optimizer: Several[Optimizer] = None,
    scheduler: Several[LRScheduler] = None,
    early_stopping: Several[Stateful] = None,
    loader: Several[DataLoader] = None,
    extra: MutableMapping[str, Any] | None = None,
    strict: bool = True,
) -> object:
    """Return the estimator or the dict of tensors in a file, or put its weights into a module.

    If the file is damaged, or anything does not fit, nothing is changed. A ValueError says that:

    - the file is cut short, has a changed bit, or is no safetensors file (a pickle, for instance);
    - it has a newer format, or an estimator that this release lacks;
    - it holds float8 or complex numbers;
    - names or shapes do not fit the module, or its dtype cannot hold a number;
    - an optimiser or a scheduler is of another class, their number differs, or an optimiser has
      other parameters or another order.

    The values take the module's dtype. In another library's file, bfloat16 gives the same numbers
    as float32, and the file is then read into memory whole. A tied weight that is stored under only
    one name, as safetensors' `save_model` does, loads into a module that ties the same weights.

    Args:
        path: a file from `save`, or another library's safetensors file.
        into: the module, which is returned.
        optimizer: to resume from a checkpoint, pass it as it was passed to `save`. The random
            generator is then restored as well.
        scheduler: likewise, the schedules.
        early_stopping: likewise, the `nn.EarlyStopping`.
        loader: likewise, the loaders.
        extra: a dict that receives what was saved under that name.
        strict: refuse names that only the file or only the module has, instead of skipping them.
    """
    if into is not None and not isinstance(into, Module):
        raise TypeError(
            f"`into` takes an nn.Module, not a {type(into).__name__}. "
            "An estimator is the result of nn.load(path)."
        )
    run = Run(into, optimizer, scheduler, early_stopping, loader)
    kind, weights, content = read(Path(path))
    if into is None and kind in ("module", "checkpoint"):
        raise ValueError(
            f"{path} holds the weights of a module. Build the module, then call "
            "nn.load(path, into=module)."
        )
    if into is not None and kind == "estimator":
        raise ValueError(f"{path} holds an estimator: call nn.load(path), without `into`")
    if run and kind != "checkpoint":
        raise ValueError(f"{path} is not a checkpoint: it was saved without `optimizer=`")
    if into is not None:
        try:
            _restore(into, _with_ties(into, weights), strict, run.states(content) if run else [])
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(f"cannot load {path}: {error}") from error
    if run:
        run.restore_generators(content)
    if extra is not None:
        extra.update(content.get("extra", {}))
    if kind == "estimator":
        return content["estimator"]
    return {name: constant(array) for name, array in weights.items()} if into is None else into


def _with_ties(module: Module, weights: Arrays) -> Arrays:
    """Other libraries save a tensor under one of its names. This adds the module's other names."""
    own = module._state()
    found = {tensor: weights[name] for name, tensor in own.items() if name in weights}
    return {name: found[tensor] for name, tensor in own.items() if tensor in found} | weights


def _restore(
    module: Module, weights: Arrays, strict: bool, states: list[tuple[Stateful, Any]]
) -> None:
    """Load every part, or, if one of them is refused, none."""
    if not strict and weights.keys().isdisjoint(module.state_dict()):
        raise ValueError(f"none of its names is in {type(module).__name__}")
    # Module's own method gives a snapshot, where a subclass's may share the weights' memory.
    before: list[tuple[Stateful, Any]] = [(module, Module.state_dict(module))]
    before += [(part, part.state_dict()) for part, _ in states]
    try:
        module.load_state_dict(weights, strict)
        for part, state in states:
            part.load_state_dict(state)
    except BaseException:
        for part, state in before:
            part.load_state_dict(state)
        raise
