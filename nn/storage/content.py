"""Python's data as JSON and arrays, and back."""

import math
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor
from autograd.extend import as_array, constant

RESERVED = "glassgrad/"  # starts the name of each array that is not a module's

Arrays = dict[str, NDArray[Any]]
Kind = TypeVar("Kind", bound=type)

REGISTERED: dict[str, Any] = {}


class UnknownClassError(Exception):
    """A file names a class that is not registered."""


def register(kind: Kind) -> Kind:
    """Let `save` and `load` handle a class. Files know it by its name alone, not by a path.

    The class has a method `_to_file()` that returns its state, and a classmethod
    `_from_file(state)`. A state is made of None, booleans, numbers, text, arrays (also of text or
    objects), Tensors, lists, tuples, dicts, and instances of registered classes.
    """
    REGISTERED[kind.__name__] = kind
    return kind


def weight(name: object, tensor: Any) -> NDArray[Any]:
    """The array of a tensor that is saved under its own name."""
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
            "anything that goes with it as `extra`. Several modules go in an nn.ModuleDict."
        ) from None


def encode(part: Any, where: str, arrays: Arrays) -> Any:
    """`part` for JSON. Arrays of numbers go into `arrays`, under a name that says `where`."""

    def stored(array: Any) -> str:
        name = RESERVED + where
        while name in arrays:
            name += "'"
        arrays[name] = as_array(array)
        return name

    def each(items: Any) -> list[Any]:
        return [encode(x, f"{where}/{i}", arrays) for i, x in enumerate(items)]

    if isinstance(part, np.generic) and part.dtype.kind in "fiubUS":
        part = part.item()
    if REGISTERED.get(type(part).__name__) is type(part):
        return {"class": type(part).__name__, "state": encode(part._to_file(), where, arrays)}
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
        values = [encode(x, f"{where}/{key}", arrays) for key, x in part.items()]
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


def decode(part: Any, arrays: Arrays) -> Any:
    """Undo `encode`."""
    match part:
        case list():
            return [decode(x, arrays) for x in part]
        case {"float": word}:
            return float(word)
        case {"bytes": digits}:
            return bytes.fromhex(digits)
        case {"tuple": items}:
            return tuple(decode(items, arrays))
        case {"dict": pairs}:
            return dict(decode(pairs, arrays))
        case {"tensor": name}:
            return constant(arrays[name])
        case {"array": name}:
            return arrays[name]
        case {"entries": entries, "shape": shape, "dtype": dtype}:
            return np.fromiter(decode(entries, arrays), object).astype(dtype).reshape(shape)
        case {"class": name, "state": state} if name in REGISTERED:
            return REGISTERED[name]._from_file(decode(state, arrays))
        case {"class": name}:
            raise UnknownClassError(repr(name))
        case dict():
            raise ValueError(f"it has an entry of no known kind, with the keys {list(part)}")
    return part
