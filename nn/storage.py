"""Model files: safetensors, with all that is not an array as JSON in the metadata. Never pickle.

docs/files.md specifies the format. Whatever a release has written, all later ones must read.
"""

import copy
import json
import math
import os
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor
from autograd.extend import as_array, constant, generator, write_whole
from nn.module import Module
from nn.optim import LRScheduler, Optimizer

__all__ = ["load", "save"]

FORMAT_VERSION = 1
KINDS = ("module", "tensors", "checkpoint", "estimator")
RESERVED = "glassgrad/"  # starts the name of each array that is not a module's

Arrays = dict[str, NDArray[Any]]
Kind = TypeVar("Kind", bound=type)

_registered: dict[str, Any] = {}


class _UnknownClassError(Exception):
    """A file names a class that is not registered."""


def register(kind: Kind) -> Kind:
    """Let `save` and `load` handle a class. Files know it by its name alone, not by a path.

    The class has a method `_to_file()` that returns its state, and a classmethod
    `_from_file(state)`. A state is made of None, booleans, numbers, text, arrays (also of text or
    objects), Tensors, lists, tuples, dicts, and instances of registered classes.
    """
    _registered[kind.__name__] = kind
    return kind


def save(
    model: Any,
    path: str | os.PathLike[str],
    *,
    optimizer: Optimizer | None = None,
    scheduler: LRScheduler | None = None,
    extra: Mapping[str, Any] | None = None,
) -> None:
    """Write a module's weights, a dict of tensors or a fitted estimator to a safetensors file.

    With an `optimizer`, the file is a checkpoint, which also holds the state of the optimiser, of
    any `scheduler` and of the random generator. `extra` is a dict of plain data, such as the epoch.
    If the save fails, a file that was at `path` stays whole.
    """
    content: dict[str, Any] = {} if extra is None else {"extra": dict(extra)}
    if isinstance(model, Module):
        kind, weights = "module", model.state_dict()
    elif _registered.get(type(model).__name__) is type(model):
        kind, weights, content["estimator"] = "estimator", {}, model
    elif isinstance(model, Mapping):
        kind, weights = "tensors", dict(model)
    else:
        raise TypeError(
            "save(model, path) takes an nn.Module, a dict of tensors or one of this library's "
            f"estimators, not a {type(model).__name__}"
        )
    _require_resumable(model, optimizer, scheduler)
    if optimizer is not None:
        kind = "checkpoint"
        content["optimizer"], content["scheduler"] = _described(optimizer), _described(scheduler)
        content["parameters"] = _names(model, optimizer)
        content["generator"] = generator().bit_generator.state

    arrays = {name: _weight(name, tensor) for name, tensor in weights.items()}
    text = json.dumps({k: _encode(part, k, arrays) for k, part in content.items()}, allow_nan=False)
    # With no array at all, older releases of safetensors write a header that none can read.
    if not arrays and kind != "module":  # PyTorch would refuse the extra name
        arrays[f"{RESERVED}nothing"] = np.zeros(1, np.uint8)
    metadata = {"library": "glassgrad", "format_version": str(FORMAT_VERSION), "kind": kind}
    _write(Path(path), arrays, {**metadata, "content": text})


def load(
    path: str | os.PathLike[str],
    into: Module | None = None,
    *,
    optimizer: Optimizer | None = None,
    scheduler: LRScheduler | None = None,
    extra: MutableMapping[str, Any] | None = None,
    strict: bool = True,
) -> Any:
    """Return the estimator or the dict that was saved, or put weights `into` a module.

    The weights may also come from a plain safetensors file, such as PyTorch's. Without `strict`,
    names that only the file or only the module has are skipped. To resume from a checkpoint, pass
    the `optimizer` and any `scheduler`; the random generator is then restored as well. The dict
    `extra` receives what was saved under that name. If anything does not fit, nothing is changed.
    """
    if into is not None and not isinstance(into, Module):
        raise TypeError(
            f"`into` takes an nn.Module, not a {type(into).__name__}. "
            "An estimator is the result of nn.load(path)."
        )
    _require_resumable(into, optimizer, scheduler)
    kind, weights, content = _read(Path(path))
    if into is None and kind not in ("estimator", "tensors"):
        what = "is not a glassgrad file, but may hold" if kind == "foreign" else "holds"
        raise ValueError(
            f"{path} {what} the weights of a module. Build the module, then call "
            "nn.load(path, into=module)."
        )
    if into is not None and kind == "estimator":
        raise ValueError(f"{path} holds an estimator: call nn.load(path), without `into`")
    if optimizer is not None and kind != "checkpoint":
        raise ValueError(f"{path} is not a checkpoint: it was saved without `optimizer=`")
    if into is not None:
        try:
            _restore(into, weights, strict, optimizer, scheduler, content)
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(f"cannot load {path}: {error}") from error
    if extra is not None:
        extra.update(content.get("extra", {}))
    if kind == "estimator":
        return content["estimator"]
    return {name: constant(array) for name, array in weights.items()} if into is None else into


def _require_resumable(model: Any, optimizer: Any, scheduler: Any) -> None:
    if optimizer is not None and not (
        isinstance(optimizer, Optimizer) and isinstance(model, Module)
    ):
        raise TypeError("a checkpoint needs an nn.Module and an optimiser from nn.optim")
    if optimizer is not None and set(model.parameters()).isdisjoint(optimizer._parameters()):
        raise ValueError("the optimiser holds none of this module's parameters")
    if scheduler is not None and scheduler.optimizer is not optimizer:
        raise ValueError("pass the scheduler together with its own optimiser, as `optimizer=`")


def _described(part: Optimizer | LRScheduler | None) -> dict[str, Any] | None:
    return None if part is None else {"kind": type(part).__name__, "state": part.state_dict()}


def _names(module: Module, optimizer: Optimizer) -> list[str | None]:
    """What the module calls each of the optimiser's parameters, whose state goes by position."""
    names: dict[Tensor, str] = {p: name for name, p in module.named_parameters()}
    return [names.get(p) for p in optimizer._parameters()]


def _restore(
    module: Module,
    weights: Arrays,
    strict: bool,
    optimizer: Optimizer | None,
    scheduler: LRScheduler | None,
    content: dict[str, Any],
) -> None:
    """Load every part, or, if one of them is refused, none."""
    if not strict and weights.keys().isdisjoint(module.state_dict()):
        raise ValueError(f"none of its names is in {type(module).__name__}")
    parts: list[tuple[Any, Any]] = []
    for key, given in {"optimizer": optimizer, "scheduler": scheduler}.items():
        if given is None:
            continue
        if (saved := content[key]) is None:
            raise ValueError(f"it was saved without `{key}=`")
        if saved["kind"] != (kind := type(given).__name__):
            raise ValueError(f"it holds the state of {saved['kind']}, not of {kind}")
        parts.append((given, saved["state"]))
    if optimizer is not None:
        for then, now in zip(content["parameters"], _names(module, optimizer), strict=False):
            if then != now:
                raise ValueError(f"its optimiser has {then!r} where this one has {now!r}")
        copy.deepcopy(generator().bit_generator).state = content["generator"]  # only a check

    before = [(part, part.state_dict()) for part in (module, *(part for part, _ in parts))]
    try:
        module.load_state_dict(weights, strict)
        for part, state in parts:
            part.load_state_dict(state)
    except BaseException:
        for part, state in before:
            part.load_state_dict(state)
        raise
    if optimizer is not None:
        generator().bit_generator.state = content["generator"]


# The file


def _write(path: Path, arrays: Arrays, metadata: dict[str, str]) -> None:
    import safetensors.numpy

    # safetensors copies raw memory, so each array must lie in row order.
    in_order = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_whole(path, safetensors.numpy.save(in_order, metadata))


def _read(path: Path) -> tuple[str, Arrays, dict[str, Any]]:
    """The kind of a file, its weights, and its other content."""
    import safetensors

    if not path.expanduser().is_file():
        raise FileNotFoundError(f"there is no file {path}")
    try:
        with safetensors.safe_open(path.expanduser(), framework="np") as file:
            metadata = file.metadata() or {}
            ours = metadata.get("library") == "glassgrad"
            version = metadata.get("format_version", "")
            if ours and version.isdecimal() and int(version) > FORMAT_VERSION:
                raise ValueError(
                    f"{path} has format version {version}, but this glassgrad reads up to version "
                    f"{FORMAT_VERSION}. It was written by a newer release: upgrade glassgrad."
                )
            arrays: Arrays = {name: file.get_tensor(name) for name in list(file.keys())}
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is cut short, damaged, or not a safetensors file ({error}). Pickles, such as "
            "those of torch.save, are never read: use safetensors.torch.save_file."
        ) from None
    except (TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} holds a dtype that NumPy lacks ({error}): save the weights as float32"
        ) from None
    if not ours:
        return "foreign", arrays, {}
    try:
        if (kind := metadata["kind"]) not in KINDS or version != str(FORMAT_VERSION):
            raise ValueError(f"no release writes the kind {kind!r} in version {version!r}")
        content = {k: _decode(part, arrays) for k, part in json.loads(metadata["content"]).items()}
        if kind == "estimator" and type(content["estimator"]) not in _registered.values():
            raise TypeError("its content is no estimator")
    except _UnknownClassError as error:
        raise ValueError(
            f"{path} holds a {error}, which this release does not know: upgrade glassgrad"
        ) from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__}: {error}") from error
    return kind, {k: a for k, a in arrays.items() if not k.startswith(RESERVED)}, content


# Its content


def _weight(name: Any, tensor: Any) -> NDArray[Any]:
    if not isinstance(name, str) or name.startswith(RESERVED) or name == "__metadata__":
        raise ValueError(f"a tensor cannot be saved under the name {name!r}")
    if isinstance(tensor, Mapping):
        raise TypeError(
            f"{name!r} is a dict, not a tensor. For a checkpoint, call "
            "nn.save(module, path, optimizer=optimizer, extra={...})."
        )
    try:
        return tensor.numpy() if isinstance(tensor, Tensor) else as_array(tensor)
    except TypeError as error:
        raise TypeError(
            f"{name!r} is no tensor: {error}. Save a module or an estimator by itself, and "
            "anything that goes with it as `extra`."
        ) from None


def _encode(part: Any, where: str, arrays: Arrays) -> Any:
    """`part` for JSON. Arrays of numbers go into `arrays`, under a name that says `where`."""

    def stored(array: Any) -> str:
        name = RESERVED + where
        while name in arrays:
            name += "'"
        arrays[name] = as_array(array)
        return name

    def each(items: Any) -> list[Any]:
        return [_encode(x, f"{where}/{i}", arrays) for i, x in enumerate(items)]

    if isinstance(part, np.generic) and part.dtype.kind in "fiubUS":
        part = part.item()
    if _registered.get(type(part).__name__) is type(part):
        return {"class": type(part).__name__, "state": _encode(part._to_file(), where, arrays)}
    if isinstance(part, float) and not math.isfinite(part):  # JSON has no word for these
        return {"float": str(part)}
    if isinstance(part, bytes):
        return {"bytes": part.hex()}
    if part is None or isinstance(part, bool | int | float | str):
        return part
    if isinstance(part, list):
        return each(part)
    if isinstance(part, tuple):
        return {"tuple": each(part)}
    if isinstance(part, Mapping):
        values = [_encode(x, f"{where}/{key}", arrays) for key, x in part.items()]
        return {"dict": list(zip(each(part), values, strict=True))}
    if isinstance(part, Tensor):
        return {"tensor": stored(part.numpy())}
    if isinstance(part, np.ndarray) and part.dtype.kind in "fiub":
        return {"array": stored(part)}
    if isinstance(part, np.ndarray) and part.dtype.kind in "OUSTMm":
        entries = part.astype(np.int64) if part.dtype.kind in "Mm" else part
        dtype = "T" if part.dtype.kind == "T" else part.dtype.str
        return {"entries": each(entries.flat), "shape": part.shape, "dtype": dtype}
    raise TypeError(
        f"cannot save {where}, which is a {type(part).__name__}. Files hold numbers, text, arrays "
        "and containers of them, and never code."
    )


def _decode(part: Any, arrays: Arrays) -> Any:
    match part:
        case list():
            return [_decode(x, arrays) for x in part]
        case {"float": word}:
            return float(word)
        case {"bytes": digits}:
            return bytes.fromhex(digits)
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"tensor": name}:
            return constant(arrays[name])
        case {"array": name}:
            return arrays[name]
        case {"entries": entries, "shape": shape, "dtype": dtype}:
            return np.fromiter(_decode(entries, arrays), object).astype(dtype).reshape(shape)
        case {"class": name, "state": state} if name in _registered:
            return _registered[name]._from_file(_decode(state, arrays))
        case {"class": name}:
            raise _UnknownClassError(repr(name))
        case dict():
            raise ValueError(f"it has an entry of no known kind, with the keys {list(part)}")
    return part
