"""Checked rows on the workers, and how a number of them is drawn from all partitions."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nn.training.batches import Array
from nn.training.dask.cluster import Cluster, Task, located, worker_of
from nn.training.dask.partitions import Aligned

SAMPLED = 16  # the most bundles that a sample of rows is taken from
SLICE_BYTES = 1 << 21  # of X in one forward pass, so that its graph stays small


class Part(NamedTuple):
    """Some rows: their numbers in the user's table, and `(X,)`, `(X, y)` or `(X, y, weights)`.

    It is a tuple of arrays, since Dask can tell the size of those.
    """

    rows: Array
    arrays: tuple[Array, ...]

    def at(self, index: Array | slice | list[int]) -> "Part":
        return Part(self.rows[index], tuple(array[index] for array in self.arrays))


def joined(parts: Sequence[Part]) -> Part:
    """The rows of all the parts."""
    arrays = zip(*(part.arrays for part in parts), strict=True)
    return Part(np.concatenate([part.rows for part in parts]), tuple(map(np.concatenate, arrays)))


def slices(parts: Iterable[Part]) -> Iterator[Part]:
    """The same rows in pieces of at most about `SLICE_BYTES`, none of them empty."""
    for part in parts:
        rows = len(part.rows)
        count = -(-max(part.arrays[0].nbytes, 256 * rows) // SLICE_BYTES)
        for i in range(count := min(count, rows)):
            yield part.at(slice(i * rows // count, (i + 1) * rows // count))


@dataclass
class Table:
    """Rows that are ready to train on.

    Attributes:
        bundles: tasks that each give a list of Parts. At first that is the one Part of a partition;
            `MiniBatches` regroups them.
        lengths: the rows of each partition.
        row_bytes: about how much memory a row takes.
    """

    cluster: Cluster
    bundles: list[Task]
    lengths: list[int]
    row_bytes: int
    is_persisted: bool = False

    @classmethod
    def of(
        cls, cluster: Cluster, data: Aligned, bundles: list[Task], lengths: Array, y_size: int
    ) -> Self:
        """From a task for each partition of `data`. A row has `y_size` numbers in its y."""
        used = np.flatnonzero(lengths).tolist()
        return cls(
            cluster,
            [located(bundles[i], worker_of(data.X[i])) for i in used],
            [int(lengths[i]) for i in used],
            math.prod(data.shape[1:]) * data.itemsize + 8 * (y_size + 2),  # a weight and a number
        )

    def __len__(self) -> int:
        return sum(self.lengths)

    @property
    def nbytes(self) -> int:
        return len(self) * self.row_bytes

    def persist(self, beside: int = 0) -> None:
        """Keep the rows in memory, if they fit there `beside` so many bytes of others.

        If not, each pass over them reads them anew.
        """
        if not self.is_persisted and self.nbytes + beside <= self.cluster.capacity:
            self.bundles, self.is_persisted = self.cluster.persist(self.bundles), True

    def sample(self) -> list[Task]:
        """A few bundles from all over the table."""
        spaced = np.linspace(0, len(self.bundles) - 1, min(SAMPLED, len(self.bundles)))
        return [self.bundles[i] for i in spaced.round().astype(int)]


def apportion(lengths: Array, count: int, rng: np.random.Generator | None) -> Array:
    """How many of `count` rows each partition gives, if they have these `lengths`.

    Each gives its share, rounded up or down at random. Without `rng`, the first rows are taken.
    """
    ends = np.cumsum(lengths)
    if rng is None or not count:
        return np.asarray(np.diff(np.minimum(ends, count), prepend=0))
    # As Python's integers, since the product can be too large for NumPy's.
    shares = (ends.astype(object) * count + int(rng.integers(ends[-1]))) // int(ends[-1])
    return np.asarray(np.diff(shares, prepend=0), np.int64)


def random_mask(among: Array, count: int, seed: Sequence[int]) -> Array:
    """A mask with `count` of the rows in the mask `among`, which the `seed` picks."""
    mask = np.zeros(len(among), bool)
    mask[np.random.default_rng(seed).permutation(np.flatnonzero(among))[:count]] = True
    return mask
