"""Users' data as arrays, and the batches that an epoch is cut into."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from autograd.extend import as_array, generator

Array = NDArray[Any]
NAMES = ("X", "y", "sample_weight")

# Rows are gathered a chunk at a time: enough of them to hide the cost of indexing, and few enough
# to stay in the cache and to leave a memory-mapped array on its disk.
CHUNK_BYTES = 1 << 20
CHUNK_BATCHES = 1024


def text_classes(y: Any) -> list[str] | None:
    """The distinct labels in sorted order, if they are text."""
    if getattr(getattr(y, "dtype", None), "kind", "O") in "fiub":
        return None
    labels = np.asarray(y)
    if labels.dtype.kind not in "OUT" or not any(isinstance(x, str) for x in labels.flat):
        return None
    if isinstance(y, list | tuple):  # NumPy has turned a NaN among text into "nan"
        labels = np.asarray(y, object)
    if missing := [x for x in labels.flat if not isinstance(x, str)]:
        raise ValueError(f"y holds text labels, but also {missing[0]!r}: drop or label those rows")
    return sorted(set(labels.ravel().tolist()))


def _indices(y: Any, classes: list[str]) -> Array:
    labels, index = np.asarray(y), {label: i for i, label in enumerate(classes)}
    try:
        return np.reshape([index[x] for x in labels.ravel().tolist()], labels.shape)
    except KeyError as error:
        raise ValueError(f"the label {error} is not among those of y: {classes}") from None


def _numbers(name: str, data: Any) -> Array:
    try:
        array = as_array(data)
    except (TypeError, ValueError) as error:
        cure = ". nn.TableEncoder turns a mixed table into numbers." if name == "X" else ""
        raise type(error)(f"{name} must be an array of numbers: {error}{cure}") from None
    if not array.ndim or not len(array):
        raise ValueError(f"{name} has no rows: its shape is {array.shape}")
    return array


def _take(array: Array, rows: Array) -> Array:
    """`array[rows]`. `take` is faster, but first copies all of an array that is not contiguous."""
    return array.take(rows, 0) if array.flags.c_contiguous and array.flags.aligned else array[rows]


@dataclass(frozen=True)
class Dataset:
    """X, then any targets, then any weights, of which only `rows` are used."""

    arrays: tuple[Array, ...]
    rows: Array
    dtype: np.dtype[Any] | None  # what floats in X become, chunk by chunk

    @classmethod
    def of(cls, given: Sequence[Any], dtype: Any, classes: list[str] | None = None) -> Self:
        """Check `(X,)`, `(X, y)` or `(X, y, sample_weight)`. Arrays are not copied."""
        if classes is not None:
            given = [given[0], _indices(given[1], classes), *given[2:]]
        arrays = [_numbers(name, data) for name, data in zip(NAMES, given, strict=False)]
        for name, array in zip(NAMES, arrays, strict=False):
            if len(array) != len(arrays[0]):
                raise ValueError(f"X has {len(arrays[0])} rows, but {name} has {len(array)}")
        if len(arrays) == len(NAMES):
            weights = arrays[-1].astype(np.float64).ravel()
            if len(weights) != len(arrays[0]):
                raise ValueError(f"sample_weight needs one number a row, not {arrays[-1].shape}")
            if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
                raise ValueError("sample_weight must be finite, 0 or more, and not all 0")
            arrays[-1] = weights
        floats = arrays[0].dtype.kind == "f"
        return cls(tuple(arrays), np.arange(len(arrays[0])), dtype if floats else None)

    def __len__(self) -> int:
        return len(self.rows)

    def split(self, fraction: float) -> tuple[Self, Self]:
        """The rows to train on, and those to hold out."""
        held = round(fraction * len(self)) if 0 < fraction < 1 else 0
        if not 0 < held < len(self):
            raise ValueError(
                f"validation={fraction} must be a fraction between 0 and 1 that leaves some of "
                f"the {len(self)} rows on each side"
            )
        # Always the same rows, so that a continued run never trains on what it had held out.
        order = np.random.default_rng(0).permutation(self.rows)
        return replace(self, rows=np.sort(order[held:])), replace(self, rows=np.sort(order[:held]))

    def gather(self, rows: Array) -> list[Array]:
        """These rows of each array."""
        everything = rows is self.rows and len(rows) == len(self.arrays[0])
        X, *others = self.arrays if everything else [_take(array, rows) for array in self.arrays]
        return [np.ascontiguousarray(X, self.dtype), *map(np.ascontiguousarray, others)]

    def require_finite(self, prefix: str = "") -> None:
        """Name the first NaN or infinity, if there is one."""
        for rows, chunk in Batches(self, self.rows_per_chunk(), shuffle=False).chunks():
            for name, array in zip(NAMES, chunk[0], strict=False):
                if not np.isfinite(array).all():
                    at = np.argwhere(~np.isfinite(array))[0]
                    column = f", column {at[1]}" if array.ndim == 2 else ""
                    raise ValueError(
                        f"{prefix}{name} holds {str(array[tuple(at)]).replace('nan', 'NaN')} in "
                        f"row {rows[0][at[0]]}{column}. Drop such rows, or fill the gaps, as "
                        "nn.TableEncoder does."
                    ) from None

    def rows_per_chunk(self) -> int:
        row_bytes = sum(math.prod(array.shape[1:]) * array.itemsize for array in self.arrays)
        return max(1, CHUNK_BYTES // max(row_bytes, 1))


class Batches:
    """A data set in batches of `size` rows, or in one batch if that is None.

    With `pairs`, a last batch of a single row joins the one before, since it has no variance.
    """

    def __init__(self, data: Dataset, size: int | None, shuffle: bool, pairs: bool = False) -> None:
        self.data, self.shuffle = data, shuffle
        self.size = min(size or len(data), len(data))
        self._lone_row = pairs and len(data) % self.size == 1
        self._count = math.ceil(len(data) / self.size) - self._lone_row
        self._whole: list[tuple[Array, ...]] = []

    def __len__(self) -> int:
        return self._count

    def chunks(self) -> Iterator[tuple[Array, Sequence[Any]]]:
        """One epoch in runs of equal batches: their row numbers, and a tuple of arrays for each."""
        data, size, rows = self.data, self.size, self.data.rows
        if len(self) == 1:  # the order of rows means nothing in a single batch
            self._whole = self._whole or [tuple(data.gather(rows))]
            yield rows[None], self._whole
            return
        if self.shuffle:
            rows = generator().permutation(rows)
        full = len(rows) // size - self._lone_row
        table, rest = rows[: full * size].reshape(full, size), rows[full * size :]
        count = min(max(1, data.rows_per_chunk() // size), CHUNK_BATCHES)
        runs = [table[start : start + count] for start in range(0, full, count)]
        for run in [*runs, rest[None]] if len(rest) else runs:
            yield run, list(zip(*data.gather(run), strict=True))

    def __iter__(self) -> Iterator[Iterable[Array]]:
        return (batch for _, chunk in self.chunks() for batch in chunk)
