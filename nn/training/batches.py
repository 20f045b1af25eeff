"""Users' data as arrays, and the batches that an epoch is cut into."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor
from autograd.extend import as_array, generator
from nn.utils.spelling import require_clean_labels

Array = NDArray[Any]
Batch = tuple[Array, ...]  # (X,), (X, y) or (X, y, sample_weight)
Chunk = tuple[Array, Sequence[Batch]]  # equally shaped batches, after a table of their row numbers
NAMES = ("X", "y", "sample_weight")
BAD_WEIGHTS = "sample_weight must be finite, 0 or more, and not all 0"

# Rows are gathered a chunk at a time: enough of them to hide the cost of indexing, and few enough
# to stay in the cache and to leave a memory-mapped array on its disk.
CHUNK_BYTES = 1 << 20
CHUNK_BATCHES = 1024
SHORT_BATCH = 5  # one eager step among compiled ones costs this many, since its CPU caches are cold

# While a partition of a larger table is checked: its first row's number, or else its own number.
PARTITION: ContextVar[tuple[int | None, int]] = ContextVar("PARTITION", default=(0, 0))


def row_name(row: int) -> str:
    """A row's place in the user's whole table, for an error message."""
    start, partition = PARTITION.get()
    return f"row {row} in partition {partition}" if start is None else f"row {start + row}"


def is_dask(data: object) -> bool:
    """Whether `data` is one of Dask's collections."""
    return hasattr(type(data), "dask") and hasattr(data, "__dask_graph__")


def refuse_dask(data: object) -> None:
    """Refuse a Dask collection, all of whose rows NumPy would quietly fetch into this process."""
    if is_dask(data):
        raise TypeError(
            "X is a Dask collection, but this needs all the rows in one process. Pass X.compute() "
            "if they fit in its memory, or else a sample of them."
        )


def count_labels(y: object) -> tuple[Counter[str], list[object]]:
    """How often each text label occurs in `y`, and a list with the first label that is no text."""
    labels = np.asarray(y)
    if labels.dtype.kind not in "OUT":
        return Counter(), labels.flat[:1].tolist()
    # In a list of text, NumPy has turned a NaN into "nan".
    cells = (np.asarray(y, object) if isinstance(y, list | tuple) else labels).ravel().tolist()
    others = [cell for cell in cells if not isinstance(cell, str)]
    return Counter(cell for cell in cells if isinstance(cell, str)), others[:1]


def classes_from(counts: Counter[str], others: list[object]) -> list[str] | None:
    """The text labels that `count_labels` has found, checked and sorted; None if there are none."""
    if counts and others:
        raise ValueError(f"y holds text labels, but also {others[0]!r}: drop or label those rows")
    require_clean_labels(counts)
    return sorted(counts) or None


def text_classes(y: object) -> list[str] | None:
    """The distinct labels in sorted order, if they are text."""
    is_numeric = isinstance(y, Tensor) or getattr(getattr(y, "dtype", None), "kind", "O") in "fiub"
    return None if is_numeric else classes_from(*count_labels(y))


def _indices(y: object, classes: list[str]) -> Array:
    labels, index = np.asarray(y), {label: i for i, label in enumerate(classes)}
    try:
        return np.reshape([index[x] for x in labels.ravel().tolist()], labels.shape)
    except KeyError as error:
        raise ValueError(f"the label {error} is not among those of y: {classes}") from None


def as_numbers(name: str, data: object) -> Array:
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


def rows_to_hold_out(fraction: float, rows: int) -> int:
    held = round(fraction * rows) if 0 < fraction < 1 else 0
    if not 0 < held < rows:
        raise ValueError(
            f"validation={fraction} must be a fraction between 0 and 1 that leaves some of "
            f"the {rows} rows on each side"
        )
    return held


def as_weights(given: object, rows: int) -> Array:
    """`sample_weight` as a float for each of so many rows. They may all be 0."""
    array = as_numbers("sample_weight", given)
    weights = array.astype(np.float64).ravel()
    if len(weights) != rows:
        raise ValueError(f"sample_weight needs one number a row, not {array.shape}")
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise ValueError(BAD_WEIGHTS)
    return weights


def _take(array: Array, rows: Array) -> Array:
    """`array[rows]`. `take` is faster, but first copies all of an array that is not contiguous."""
    return array.take(rows, 0) if array.flags.c_contiguous and array.flags.aligned else array[rows]


@dataclass(frozen=True)
class Dataset:
    """X, then any targets, then any weights, of which only `rows` are used."""

    arrays: tuple[Array, ...]
    rows: Array
    dtype: np.dtype[np.generic] | None  # what floats in X become, chunk by chunk

    @classmethod
    def of(
        cls,
        given: Sequence[object],
        dtype: np.dtype[np.generic] | None,
        classes: list[str] | None = None,
    ) -> Self:
        """Check `(X,)`, `(X, y)` or `(X, y, sample_weight)`. Arrays are not copied."""
        refuse_dask(given[0])
        if classes is not None and len(given) > 1:
            given = [given[0], _indices(given[1], classes), *given[2:]]
        arrays = [as_numbers(name, data) for name, data in zip(NAMES, given, strict=False)]
        for name, array in zip(NAMES, arrays, strict=False):
            if len(array) != len(arrays[0]):
                raise ValueError(f"X has {len(arrays[0])} rows, but {name} has {len(array)}")
        if len(arrays) == len(NAMES):
            arrays[-1] = as_weights(arrays[-1], len(arrays[0]))
            if not arrays[-1].any():
                raise ValueError(BAD_WEIGHTS)
        floats = arrays[0].dtype.kind == "f"
        return cls(tuple(arrays), np.arange(len(arrays[0])), dtype if floats else None)

    def __len__(self) -> int:
        return len(self.rows)

    def split(self, fraction: float) -> tuple[Self, Self]:
        """The rows to train on, and those to hold out."""
        held = rows_to_hold_out(fraction, len(self))
        # Always the same rows, so that a continued run never trains on what it had held out.
        order = np.random.default_rng(0).permutation(self.rows)
        return replace(self, rows=np.sort(order[held:])), replace(self, rows=np.sort(order[:held]))

    def gather(self, rows: Array) -> Batch:
        """These rows of each array."""
        everything = rows is self.rows and len(rows) == len(self.arrays[0])
        X, *others = self.arrays if everything else [_take(array, rows) for array in self.arrays]
        return np.ascontiguousarray(X, self.dtype), *map(np.ascontiguousarray, others)

    def rows_per_chunk(self) -> int:
        row_bytes = sum([array.nbytes // len(array) for array in self.arrays])
        return max(1, CHUNK_BYTES // max(row_bytes, 1))


class Stacked(Sequence[Batch]):
    """Equally shaped batches, which lie along the first axis of `arrays`."""

    def __init__(self, arrays: Batch) -> None:
        self.arrays = arrays
        # Always the same arrays, by which L-BFGS knows that it has seen the batch.
        self._first = tuple([x[0] for x in arrays])

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __getitem__(self, index: Any) -> Any:
        return self._first if index == 0 else tuple(x[index] for x in self.arrays)

    def __iter__(self) -> Iterator[Batch]:
        return chain([self._first], zip(*(x[1:] for x in self.arrays), strict=True))


class Source(ABC):
    """What the training loop reads: the batches of an epoch.

    Attributes:
        steps: the number of batches in an epoch, if it is known.
        repeatable: whether the batches can be read more than once.
        is_remote: whether the rows are in other processes, so that a step cannot be compiled.
    """

    steps: int | None
    repeatable = True
    is_remote = False

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]:
        """One epoch, in runs of equally shaped batches."""

    @abstractmethod
    def steps_like(self, shape: tuple[int, ...]) -> int:
        """How many steps of an epoch would gain if the step for this shape of X were compiled."""

    @abstractmethod
    def find(self, is_bad: Callable[[Array], Array]) -> str | None:
        """The first entry that `is_bad` marks, before any cast, and its place, in words."""

    def extra_pass(self) -> AbstractContextManager[object]:
        """A block in which reading the batches does not change the order of later epochs."""
        return nullcontext()

    def __iter__(self) -> Iterator[Batch]:
        return (batch for _, chunk in self.chunks() for batch in chunk)

    def first_beyond(self, limit: float) -> str | None:
        """The first float of a size above `limit`, and its place, in words."""
        return self.find(lambda x: (abs(x) > np.float64(limit)) & (x.dtype.kind == "f"))

    def first_not_finite(self) -> str | None:
        """A message about the first NaN or infinity, if there is one."""
        entry = self.find(lambda x: ~np.isfinite(x))
        return entry and f"{entry}. Drop such rows, or fill the gaps, as nn.TableEncoder does."

    def require_finite(self, prefix: str) -> None:
        if message := self.first_not_finite():
            raise ValueError(prefix + message)


def find_in(parts: Iterable[tuple[Array, Batch]], is_bad: Callable[[Array], Array]) -> str | None:
    """`Source.find` over pairs of row numbers and arrays."""
    for rows, arrays in parts:
        for name, array in zip(NAMES, arrays, strict=False):
            if (bad := is_bad(array)).any():
                at = np.argwhere(bad)[0]
                value = f"{float(array[tuple(at)]):.3g}".replace("nan", "NaN")
                column = f", column {at[1]}" if array.ndim == 2 else ""
                return f"{name} holds {value} in row {rows[min(at[0], len(rows) - 1)]}{column}"
    return None


class Batches(Source):
    """A data set in batches of `size` rows, or in one batch if that is None.

    With `avoid_single_row`, a last batch of one row joins the one before: a batch norm could not
    take its variance.
    """

    def __init__(
        self, data: Dataset, size: int | None, shuffle: bool, avoid_single_row: bool = False
    ) -> None:
        self.data, self.shuffle = data, shuffle
        self.size = min(size or len(data), len(data))
        self._joins_last = avoid_single_row and len(data) % self.size == 1
        self.steps = self._count = math.ceil(len(data) / self.size) - self._joins_last
        self._per_chunk = min(max(1, data.rows_per_chunk() // self.size), CHUNK_BATCHES)
        self._whole: Stacked | None = None

    def __len__(self) -> int:
        return self._count

    def steps_like(self, shape: tuple[int, ...]) -> int:
        return len(self) if shape[0] == self.size else min(SHORT_BATCH, len(self) - 1 or 1)

    def find(self, is_bad: Callable[[Array], Array]) -> str | None:
        data = replace(self.data, dtype=None)
        pieces = np.split(data.rows, range(size := data.rows_per_chunk(), len(data), size))
        return find_in(((rows, data.gather(rows)) for rows in pieces), is_bad)

    def chunks(self) -> Iterator[Chunk]:
        data, size, rows = self.data, self.size, self.data.rows
        if self._count == 1:  # the order of rows means nothing in a single batch
            self._whole = self._whole or Stacked(tuple(x[None] for x in data.gather(rows)))
            yield rows[None], self._whole
            return
        if self.shuffle:
            generator().shuffle(rows := rows.copy())
        full = len(rows) // size - self._joins_last
        table, rest = rows[: full * size].reshape(full, size), rows[full * size :]
        for start in range(0, full, self._per_chunk):
            yield (run := table[start : start + self._per_chunk]), Stacked(data.gather(run))
        if len(rest):
            yield rest[None], Stacked(data.gather(rest[None]))
