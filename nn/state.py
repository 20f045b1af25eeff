"""Loading a state dict into a module: all of it is checked before any tensor is changed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor, extend

if TYPE_CHECKING:
    from nn.module import Module


class IncompatibleKeys(NamedTuple):
    """The names on which a module and a state disagree."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return (
            f"IncompatibleKeys(missing_keys={self.missing_keys}, "
            f"unexpected_keys={self.unexpected_keys})"
        )


def load_state(
    model: Module, state_dict: Mapping[str, ArrayLike], strict: bool
) -> IncompatibleKeys:
    """`Module.load_state_dict`."""
    if not isinstance(state_dict, Mapping):
        raise TypeError(
            f"expected a dict such as model.state_dict(), got a {type(state_dict).__name__}. "
            "For a file, call nn.load(path, into=model)."
        )
    own = model._state()
    keys = IncompatibleKeys(
        [name for name in own if name not in state_dict],
        [name for name in state_dict if name not in own],
    )
    faults = [
        f"{kind} {', '.join(map(repr, names))}"
        for kind, names in zip(("it lacks", "the module has no"), keys, strict=True)
        if strict and names
    ]
    arrays = {name: _copied(state_dict[name]) for name in own if name in state_dict}
    sized = [
        (prefix, module, layer)
        for prefix, module, _ in model._walk(repeats=True)
        if (layer := module._sized_for(arrays, prefix)) is not None
    ]
    targets = own | {at + k: x for at, _, layer in sized for k, x in layer._state().items()}
    if faults := faults + _misfits(arrays, targets):
        raise ValueError(f"the state does not fit {type(model).__name__}: {'; '.join(faults)}")
    for _, module, layer in sized:
        module._materialize(layer)
    for name, array in arrays.items():
        extend.assign(own[name], array)
    return keys


def _copied(data: ArrayLike) -> NDArray[Any]:
    """An entry of a state dict as an array that nothing else holds."""
    extend.refuse_tracked(data, "loading a tracked tensor into a module")
    return extend.as_array(Tensor.numpy(data) if isinstance(data, Tensor) else data, copy=True)


def changed_by_cast(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The entries that `dtype` cannot hold. Rounding to the nearest float is no change."""
    if np.can_cast(array.dtype, dtype):
        return np.empty(0, array.dtype)
    with np.errstate(all="ignore"):
        cast = array.astype(dtype)
    changed = np.isinf(cast) & np.isfinite(array) if dtype.kind == "f" else cast != array
    entries: NDArray[Any] = array[changed]
    return entries


def _misfits(arrays: Mapping[str, NDArray[Any]], tensors: Mapping[str, Tensor]) -> list[str]:
    """The reasons why `arrays` cannot be copied into the `tensors` of the same names."""
    faults = []
    first_names: dict[int, str] = {}
    for name, array in arrays.items():
        tensor = tensors[name]
        if array.shape != tensor.shape:
            faults.append(
                f"{name!r} has shape {array.shape} in the state, "
                f"but {tuple(tensor.shape)} in the module"
            )
        if (changed := changed_by_cast(array, np.dtype(tensor.dtype))).size:
            faults.append(f"{name!r} holds {changed[0]}, which {tensor.dtype.name} cannot hold")
        first = first_names.setdefault(id(tensor), name)
        if first != name and not np.array_equal(arrays[first], array, equal_nan=True):
            faults.append(f"{first!r} and {name!r} differ, but are one tensor in the module")
    return faults
