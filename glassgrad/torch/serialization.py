"""`torch.save` and `torch.load`, in PyTorch's own format, so that each reads the other's files.

A file is a zip archive. `data.pkl` is a pickle in which each tensor is a call of
`torch._utils._rebuild_tensor_v2` on a storage, and `data/<key>` holds a storage's raw bytes.
"""

import collections
import io
import math
import os
import pickle
import pickletools
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

import autograd
from autograd import extend
from autograd.methods.torch_conversions import require_cpu
from glassgrad.torch import _dtypes
from glassgrad.torch._adapters import converted, refuse_options
from glassgrad.torch._missing import lacks
from glassgrad.torch._tensor import TYPE_NAMES, Tensor, as_torch
from glassgrad.torch.nn.parameter import Parameter

__all__ = ["add_safe_globals", "load", "safe_globals", "save"]
__getattr__ = lacks(__name__)

File = str | os.PathLike[str] | IO[bytes]

_STORAGES = {f"{word}Storage": name for name, word in TYPE_NAMES.items()}
_allowed_by_user: list[Any] = []


def save(
    obj: object,
    f: File,
    pickle_module: object = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write `obj` to a path or an open binary file. If that fails, a file at the path stays whole.

    PyTorch can read the result, unless it holds a module or another object of this library.
    """
    refuse_options("save", pickle_module=pickle_module is not pickle)
    pickled, archive = io.BytesIO(), io.BytesIO()
    pickler = _Pickler(pickled)
    pickler.dump(obj)
    with zipfile.ZipFile(archive, "w") as records:
        records.writestr("archive/data.pkl", _with_pytorchs_names(pickled.getvalue()))
        records.writestr("archive/byteorder", "little")
        for key, array in enumerate(pickler.arrays):
            records.writestr(f"archive/data/{key}", array.astype(_little(array.dtype)).tobytes())
        records.writestr("archive/version", "3\n")
    if isinstance(f, str | os.PathLike):
        extend.write_whole(Path(f), archive.getvalue())
    else:
        f.write(archive.getvalue())


def load(
    f: File,
    map_location: object = None,
    pickle_module: object = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
) -> Any:
    """What `save` or PyTorch wrote to `f`, on the CPU; or the tensors of a safetensors file.

    Only tensors and plain data are read, so a file runs no code. With `weights_only=False` any
    object is, such as a whole module: pass that only for a file that you trust.
    """
    refuse_options("load", pickle_module=pickle_module not in (None, pickle))
    if isinstance(map_location, str):
        require_cpu(map_location)
    if not isinstance(f, str | os.PathLike):
        return _read_archive(f, weights_only is not False)
    with open(f, "rb") as file:
        if file.read(9)[8:] != b"{":  # the start of the header of a safetensors file
            return _read_archive(file, weights_only is not False)
    return _read_safetensors(Path(f))


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load` use these classes and functions, also with `weights_only`."""
    _allowed_by_user.extend(safe_globals)


@contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """`add_safe_globals` for the length of a `with` block."""
    added = list(safe_globals)
    add_safe_globals(added)
    try:
        yield
    finally:
        for x in added:
            _allowed_by_user.remove(x)


def _little(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype.newbyteorder("<")


# Writing


class _Storage(int):
    """The position of an array among those that a `_Pickler` has met."""


class _Pickler(pickle.Pickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, protocol=2)  # the one that PyTorch's safe reader takes
        self.arrays: list[NDArray[Any]] = []

    def persistent_id(self, obj: object) -> tuple[object, ...] | None:
        if not isinstance(obj, _Storage):
            return None
        array = self.arrays[obj]
        return "storage", _STORAGE_TYPES[array.dtype.name], str(int(obj)), "cpu", array.size

    def reducer_override(self, obj: Any) -> Any:
        hooks: dict[int, object] = collections.OrderedDict()
        if type(obj) is Parameter and not vars(obj):
            return _rebuild_parameter, (obj.detach(), obj.requires_grad, hooks)
        if type(obj) in (Tensor, autograd.Tensor) and obj.dtype.name in TYPE_NAMES:
            self.arrays.append(array := autograd.Tensor.numpy(obj))
            strides = tuple(math.prod(array.shape[i + 1 :]) for i in range(array.ndim))
            storage = _Storage(len(self.arrays) - 1)
            return _rebuild_tensor_v2, (storage, 0, array.shape, strides, obj.requires_grad, hooks)
        if type(obj) is _dtypes.Size:
            return _dtypes.Size, (tuple(obj),)
        if type(obj) is _dtypes.device:
            return _dtypes.device, (str(obj),)
        return NotImplemented


# A pickler names only what it can find, so this module has a class for each type of storage.
_STORAGE_TYPES = {name: type(key, (), {"__module__": __name__}) for key, name in _STORAGES.items()}
globals().update({kind.__name__: kind for kind in _STORAGE_TYPES.values()})


def _with_pytorchs_names(pickled: bytes) -> bytes:
    """The pickle, naming PyTorch's modules for the functions and dtypes that both have."""
    parts, end = [], 0
    for opcode, argument, start in pickletools.genops(pickled):
        if opcode.name == "GLOBAL" and start is not None:
            module, name = str(argument).split(" ")
            if module in (__name__, _dtypes.__name__):
                home = "torch._utils" if name.startswith("_rebuild") else "torch"
                parts += [pickled[end : start + 1], home.encode()]
                end = start + 1 + len(module)
    return b"".join([*parts, pickled[end:]])


# Reading


def _rebuild_tensor_v2(
    storage: NDArray[Any],
    offset: int,
    size: Sequence[int],
    stride: Sequence[int],
    requires_grad: bool,
    *hooks_and_metadata: object,
) -> Tensor:
    n = storage.itemsize
    # NumPy checks that the view lies inside the buffer.
    view = np.ndarray(size, storage.dtype, storage, offset * n, [step * n for step in stride])
    return Tensor._leaf(view.copy()).requires_grad_(requires_grad)


def _rebuild_parameter(
    data: Tensor, requires_grad: bool, hooks: object, state: dict[str, object] | None = None
) -> Parameter:
    parameter = Parameter(autograd.Tensor.numpy(data), requires_grad)
    vars(parameter).update(state or {})
    return parameter


_SAFE: dict[str, Callable[..., object]] = {
    "torch._utils._rebuild_tensor_v2": _rebuild_tensor_v2,
    "torch._utils._rebuild_parameter": _rebuild_parameter,
    "torch._utils._rebuild_parameter_with_state": _rebuild_parameter,
    "torch.Size": _dtypes.Size,
    "torch.device": _dtypes.device,
    "collections.OrderedDict": collections.OrderedDict,
    "collections.Counter": collections.Counter,
    "__builtin__.set": set,
    "__builtin__.complex": complex,
    "__builtin__.bytes": lambda: b"",
    "_codecs.encode": lambda text, encoding: text.encode("latin1"),  # how bytes are pickled
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, records: zipfile.ZipFile, folder: str, weights_only: bool) -> None:
        super().__init__(io.BytesIO(records.read(f"{folder}/data.pkl")), encoding="utf-8")
        self.records, self.folder, self.weights_only = records, folder, weights_only
        self.storages: dict[str, NDArray[Any]] = {}

    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}.{name}"
        if path in _SAFE:  # in a wrapper of its own, since a pickle can set attributes
            return lambda *args: _SAFE[path](*args)
        if module == "torch" and name in (*_STORAGES, "BFloat16Storage"):
            return _STORAGES.get(name, "bfloat16")
        if module == "torch" and isinstance(getattr(_dtypes, name, None), _dtypes.dtype):
            return getattr(_dtypes, name)
        if module.partition(".")[0] == "torch":
            raise pickle.UnpicklingError(
                f"the file holds PyTorch's own {path}, which glassgrad.torch cannot read. "
                "In PyTorch, save the model's state_dict() in its place."
            )
        if not self.weights_only:
            return super().find_class(module, name)
        for x in _allowed_by_user:
            if (x.__module__, x.__qualname__) == (module, name):
                return x
        raise pickle.UnpicklingError(
            f"the file needs {path}, and reading that could run any code. If you trust the file, "
            "pass weights_only=False, or name the class in serialization.add_safe_globals()."
        )

    def persistent_load(self, pid: tuple[str, str, str, str, int]) -> NDArray[Any]:
        _, dtype, key, _, _ = pid
        if key not in self.storages:
            data = self.records.read(f"{self.folder}/data/{key}")
            if dtype == "bfloat16":  # the upper half of a float32
                extend.warn("there are no bfloat16 tensors here, so they are read as float32")
                array = (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
            else:
                array = np.frombuffer(data, _little(np.dtype(dtype))).astype(dtype, copy=False)
            self.storages[key] = array
        return self.storages[key]


def _read_archive(file: IO[bytes], weights_only: bool) -> Any:
    try:
        with zipfile.ZipFile(file) as records:
            names = records.namelist()
            folder = names[0].partition("/")[0] if names else ""
            if f"{folder}/data.pkl" not in names or f"{folder}/constants.pkl" in names:
                raise zipfile.BadZipFile("it is another kind of archive, such as TorchScript's")
            order = f"{folder}/byteorder"
            if order in names and records.read(order) != b"little":
                raise zipfile.BadZipFile("it was written on a big-endian machine")
            return _Unpickler(records, folder, weights_only).load()
    except zipfile.BadZipFile as error:
        raise RuntimeError(
            f"{getattr(file, 'name', 'the file')} is damaged, or is not from torch.save in "
            f"PyTorch 1.6 or later: {error}"
        ) from None


def _read_safetensors(path: Path) -> Any:
    from nn.storage.container import read  # slow to import

    _, arrays, content = read(path)
    # Release 0.2 kept all but a state dict under this key.
    tensors = {name: as_torch(array) for name, array in arrays.items()}
    return converted(content.get("extra", {}).get("saved object", tensors))
