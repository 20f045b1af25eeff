"""Folders of images in the IDX format of MNIST, which Fashion-MNIST and KMNIST share."""

import gzip
import math
import os
import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def mnist(
    folder: str | os.PathLike[str], split: str = "train", *, raw: bool = False
) -> tuple[NDArray[np.floating | np.uint8], NDArray[np.int64]]:
    """The images and labels of the "train" or "test" split in an MNIST-format folder.

    The images have shape (n, height, width), as float32 from 0 to 1, or as bytes with `raw=True`.
    The files are named like train-images-idx3-ubyte, with or without .gz.

    Args:
        folder: where the files are. Nothing is downloaded.
        split: "train" or "test".
        raw: whether the images stay bytes, from 0 to 255.

    Returns:
        `X, y`: an array with the examples, and one with the label of each.
    """
    if split not in ("train", "test"):
        raise ValueError(f"split must be 'train' or 'test', got {split!r}")
    start = Path(folder).expanduser() / ("train" if split == "train" else "t10k")
    images, labels = _read(f"{start}-images-idx3-ubyte", 3), _read(f"{start}-labels-idx1-ubyte", 1)
    if len(images) != len(labels):
        raise ValueError(f"{folder} has {len(images)} {split} images but {len(labels)} labels")
    return images.copy() if raw else images / np.float32(255), labels.astype(np.int64)


def _read(name: str, ndim: int) -> NDArray[np.uint8]:
    path = Path(name if os.path.exists(name) else f"{name}.gz")
    if not path.exists():
        raise FileNotFoundError(f"found neither {name} nor {path.name}: is the folder right?")
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is damaged or cut short: {error}") from None
    header = 4 + 4 * ndim
    if content[:4] != bytes([0, 0, 8, ndim]) or len(content) < header:
        raise ValueError(f"{path} is not an IDX file of bytes with {ndim} dimension(s)")
    shape = struct.unpack(f">{ndim}I", content[4:header])
    if len(content) - header != math.prod(shape):
        raise ValueError(
            f"{path} is damaged or cut short: shape {shape} needs {math.prod(shape)} bytes, "
            f"but it has {len(content) - header}"
        )
    return np.frombuffer(content, np.uint8, offset=header).reshape(shape)
