"""Users' data as arrays, and the batches that an epoch is cut into."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor
from autograd.extend import as_array, generator, warn
from nn.training.spellings import near_duplicates
from nn.training.spread import refuse_dask

Array = NDArray[Any]
NAMES = ("X", "y", "sample_weight")

# Rows are gathered a chunk at a time: enough of them to hide the cost of indexing, and few enough
# to stay in the cache and to leave a memory-mapped array on its disk.
CHUNK_BYTES = 1 << 20
CHUNK_BATCHES = 1024
SHORT_BATCH = 5  # steps that one eager step among compiled ones costs: it finds every cache cold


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
    classes = sorted(set(labels.ravel().tolist()))
    warn_of_near_duplicates(classes)
    return classes


def warn_of_near_duplicates(classes: Iterable[object]) -> None:
    """Point out labels that are one word in two spellings, and so would be two classes."""
    if groups := near_duplicates(classes):
        warn(
            f"y holds the labels {' and '.join(map(repr, groups[0]))}, which differ only in letter "
            "case, spaces or Unicode form, and count as different classes. If they are one class, "
            "spell them alike."
            + f" {len(groups) - 1} more label(s) are like this."
            * (len(groups) > 1)
        )


def _indices(y: Any, classes: list[str]) -> Array:
    labels, index = np.asarray(y), {label: i for i, label in enumerate(classes)}
    try:
        return np.reshape([index[x] for x in labels.ravel().tolist()], labels.shape)
    except KeyError as error:
        raise ValueError(f"the label {error} is not among those of y: {classes}") from None


def as_numbers(name: str, data: Any) -> Array:
    """Users' rows as an array, or an error that calls them `name`."""
    if hasattr(data, "toarray"):
        raise TypeError(
            f"{name} is sparse: pass {name}.toarray(), or an iterable of dense batches. The "
            "estimators, such as nn.MLPClassifier, take it as it is."
        )
    try:
        array = as_array(data.numpy() if isinstance(data, Tensor) else data)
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
        refuse_dask(given[0])
        if classes is not None:
            given = [given[0], _indices(given[1], classes), *given[2:]]
        arrays = [as_numbers(name, data) for name, data in zip(NAMES, given, strict=False)]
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

    def rows_per_chunk(self) -> int:
        row_bytes = sum(math.prod(array.shape[1:]) * array.itemsize for array in self.arrays)
        return max(1, CHUNK_BYTES // max(row_bytes, 1))


class Source(ABC):
    """What the training loop reads: batches of `(X,)`, `(X, y)` or `(X, y, weights)`.

    steps: the number of batches in an epoch, if it is known.
    repeatable: whether the batches can be read more than once.
    """

    steps: int | None
    repeatable = True

    @abstractmethod
    def chunks(self) -> Iterator[tuple[Array, Sequence[Any]]]:
        """One epoch in runs of equal batches: their row numbers, and a tuple of arrays for each."""

    @abstractmethod
    def steps_like(self, batch: Sequence[Array]) -> int:
        """How many steps of an epoch would gain if the step for such a batch were compiled."""

    @abstractmethod
    def stored(self) -> Iterator[tuple[Array, Sequence[Array]]]:
        """Row numbers and their arrays, before any cast, to look for a bad number in."""

    def __iter__(self) -> Iterator[Sequence[Array]]:
        return (batch for _, chunk in self.chunks() for batch in chunk)

    def _first(self, is_bad: Callable[[Array], Array]) -> str | None:
        for rows, arrays in self.stored():
            for name, array in zip(NAMES, arrays, strict=False):
                if (bad := is_bad(array)).any():
                    at = np.argwhere(bad)[0]
                    value = f"{float(array[tuple(at)]):.3g}".replace("nan", "NaN")
                    column = f", column {at[1]}" if array.ndim == 2 else ""
                    return f"{name} holds {value} in row {rows[min(at[0], len(rows) - 1)]}{column}"
        return None

    def first_beyond(self, limit: float) -> str | None:
        """The first float of a size above `limit`, and its place, in words."""
        return self._first(lambda x: (abs(x) > np.float64(limit)) & (x.dtype.kind == "f"))

    def require_finite(self, prefix: str = "") -> None:
        """Name the first NaN or infinity, if there is one."""
        if entry := self._first(lambda x: ~np.isfinite(x)):
            cure = "Drop such rows, or fill the gaps, as nn.TableEncoder does."
            raise ValueError(f"{prefix}{entry}. {cure}") from None


class Batches(Source):
    """A data set in batches of `size` rows, or in one batch if that is None.

    With `pairs`, a last batch of a single row joins the one before, since it has no variance.
    """

    def __init__(self, data: Dataset, size: int | None, shuffle: bool, pairs: bool = False) -> None:
        self.data, self.shuffle = data, shuffle
        self.size = min(size or len(data), len(data))
        self._lone_row = pairs and len(data) % self.size == 1
        self.steps = self._count = math.ceil(len(data) / self.size) - self._lone_row
        self._whole: list[tuple[Array, ...]] = []

    def __len__(self) -> int:
        return self._count

    def steps_like(self, batch: Sequence[Array]) -> int:
        return len(self) if len(batch[0]) == self.size else min(SHORT_BATCH, len(self) - 1 or 1)

    def stored(self) -> Iterator[tuple[Array, Sequence[Array]]]:
        data = replace(self.data, dtype=None)
        for rows in np.split(data.rows, range(size := data.rows_per_chunk(), len(data), size)):
            yield rows, data.gather(rows)

    def chunks(self) -> Iterator[tuple[Array, Sequence[Any]]]:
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
