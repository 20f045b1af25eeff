"""The file itself: its arrays, its metadata and its checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.extend import write_whole
from nn import migrations
from nn.storage.content import REGISTERED, RESERVED, Arrays, UnknownClassError, decode, encode

FORMAT_VERSION = 1
KINDS = ("module", "tensors", "checkpoint", "estimator")
CHECKSUM_PREFIX = "glassgrad-sha256:"
DTYPES = {"BOOL", "BF16", "F16", "F32", "F64", *(f"{s}{n}" for s in "IU" for n in (8, 16, 32, 64))}


def write(path: Path, kind: str, weights: Arrays, content: dict[str, Any]) -> None:
    """Write a file whole, or leave the old one."""
    import safetensors.numpy

    arrays = dict(weights)
    text = json.dumps({k: encode(part, k, arrays) for k, part in content.items()}, allow_nan=False)
    # With no array at all, some versions of safetensors write a header that none can read.
    if not arrays and kind != "module":  # PyTorch would refuse the extra name
        arrays[f"{RESERVED}nothing"] = np.zeros(1, np.uint8)
    for name, array in arrays.items():
        if array.dtype.kind == "c":
            raise TypeError(f"cannot save the complex numbers of {name!r}: save .real and .imag")
    arrays = {name: _as_stored(array) for name, array in arrays.items()}
    metadata = {"library": "glassgrad", "format_version": str(FORMAT_VERSION), "kind": kind}
    metadata["content"] = text
    metadata["checksum"] = _checksum(metadata, arrays)
    write_whole(path, safetensors.numpy.save(arrays, metadata))


def read(path: Path) -> tuple[str, Arrays, dict[str, Any]]:
    """The kind of a file, its weights, and its other content."""
    metadata, arrays = _opened(path)
    ours = metadata.get("library") == "glassgrad"
    # The damage may be in the very words that say whose file it is, or that it has a checksum.
    has_checksum = (ours and "checksum" in metadata) or any(
        v.startswith(CHECKSUM_PREFIX) for v in metadata.values()
    )
    if has_checksum and metadata.get("checksum") != _checksum(metadata, arrays):
        raise ValueError(f"{path} is damaged: it has changed since its checksum was written")
    if not ours:
        return "foreign", arrays, {}
    try:
        kind, version = metadata["kind"], metadata["format_version"]
        if kind not in KINDS or version != str(FORMAT_VERSION):
            raise ValueError(f"no release writes the kind {kind!r} in version {version!r}")
        content = {k: decode(part, arrays) for k, part in json.loads(metadata["content"]).items()}
        if kind == "estimator" and type(content["estimator"]) not in REGISTERED.values():
            raise TypeError("its content is no estimator")
        content = migrations.checkpoint(content)
    except UnknownClassError as error:
        raise ValueError(
            f"{path} holds a {error}, which this release does not know: upgrade glassgrad"
        ) from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__}: {error}") from error
    return kind, {k: a for k, a in arrays.items() if not k.startswith(RESERVED)}, content


def _opened(path: Path) -> tuple[dict[str, str], Arrays]:
    """The metadata and the arrays of any safetensors file that is not from a newer release."""
    import safetensors

    source = path.expanduser()
    if not source.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    try:
        with safetensors.safe_open(source, framework="np") as file:
            metadata = file.metadata() or {}
            ours, version = (
                metadata.get("library") == "glassgrad",
                metadata.get("format_version", ""),
            )
            if ours and version.isdecimal() and int(version) > FORMAT_VERSION:
                raise ValueError(
                    f"{path} has format version {version}, but this glassgrad reads up to version "
                    f"{FORMAT_VERSION}. It was written by a newer release: upgrade glassgrad."
                )
            dtypes = {name: file.get_slice(name).get_dtype() for name in list(file.keys())}
            for name, dtype in dtypes.items():
                if dtype not in DTYPES:
                    raise ValueError(
                        f"{path} holds {name!r} as {dtype}, which is not supported: save the "
                        "weights as float32 or bfloat16"
                    )
            arrays = _bfloat16(source) if "BF16" in dtypes.values() else {}
            return metadata, {k: arrays[k] if k in arrays else file.get_tensor(k) for k in dtypes}
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is cut short, damaged, or not a safetensors file ({error}). Pickles, such as "
            "those of torch.save, are never read: use safetensors.torch.save_file."
        ) from None


def _bfloat16(path: Path) -> Arrays:
    """The arrays in bfloat16, which NumPy lacks, as the float32 of which that is the upper half."""
    import safetensors

    arrays = {}
    for name, entry in safetensors.deserialize(path.read_bytes()):  # type: ignore[no-untyped-call]
        if entry["dtype"] == "BF16":
            bits = np.frombuffer(entry.pop("data"), "<u2").astype(np.uint32) << 16
            arrays[name] = bits.view(np.float32).reshape(entry["shape"])
    return arrays


def _as_stored(array: NDArray[Any]) -> NDArray[Any]:
    """In row order and little-endian, since safetensors copies raw memory."""
    return np.asarray(array, array.dtype.newbyteorder("<"), order="C")


def _checksum(metadata: dict[str, str], arrays: Arrays) -> str:
    stored = {name: _as_stored(arrays[name]) for name in sorted(arrays)}
    words = [metadata.get(key) for key in ("library", "format_version", "kind", "content")]
    layout = [[name, array.dtype.str, array.shape] for name, array in stored.items()]
    digest = hashlib.sha256(json.dumps([words, layout]).encode())
    for array in stored.values():
        digest.update(array.reshape(-1).data)
    return CHECKSUM_PREFIX + digest.hexdigest()
