"""Rows that are ready to train on, and how so many of them are drawn from all partitions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nn.dask.cluster import Cluster, Task
from nn.training.batches import Array

SAMPLED = 16  # the most tasks that a look at a few rows takes
SLICE_BYTES = 1 << 21  # of X in one forward pass, so that its graph stays small


class Part(NamedTuple):
    """Some rows: their numbers in the user's table, and `(X,)`, `(X, y)` or `(X, y, weights)`.

    It is a tuple of arrays, since Dask can tell the size of those.
    """

    rows: Array
    arrays: tuple[Array, ...]

    def at(self, index: Any) -> "Part":
        return Part(self.rows[index], tuple(array[index] for array in self.arrays))


def joined(parts: Sequence[Part]) -> Part:
    """The rows of all the parts."""
    arrays = zip(*(part.arrays for part in parts), strict=True)
    return Part(np.concatenate([part.rows for part in parts]), tuple(map(np.concatenate, arrays)))


def slices(parts: Iterable[Part]) -> Iterator[Part]:
    """The same rows in pieces of a handy size, none of them empty."""
    for part in parts:
        rows = len(part.rows)
        count = -(-max(part.arrays[0].nbytes, 256 * rows) // SLICE_BYTES)
        for i in range(count := min(count, rows)):
            yield part.at(slice(i * rows // count, (i + 1) * rows // count))


@dataclass
class Table:
    """Tasks that each give a list of Parts. At first that is one Part, from one partition.

    lengths: the rows of each of those first parts.
    row_bytes: about how much memory a row takes.
    """

    cluster: Cluster
    bundles: list[Task]
    lengths: list[int]
    row_bytes: int
    is_kept: bool = False

    def __len__(self) -> int:
        return sum(self.lengths)

    @property
    def nbytes(self) -> int:
        return len(self) * self.row_bytes

    def keep(self, beside: int = 0) -> None:
        """Keep the rows in memory, if they fit there `beside` so many bytes of others.

        If not, each pass over them reads them anew.
        """
        if not self.is_kept and self.nbytes + beside <= self.cluster.room:
            self.bundles, self.is_kept = self.cluster.keep(self.bundles), True

    def sample(self) -> list[Task]:
        """A few bundles from all over the table."""
        spaced = np.linspace(0, len(self.bundles) - 1, min(SAMPLED, len(self.bundles)))
        return [self.bundles[i] for i in spaced.round().astype(int)]


def deal(held: Array, count: int, chance: np.random.Generator | None) -> Array:
    """How many of `count` rows each partition gives, if they have `held` rows.

    Each gives its share, rounded up or down by `chance`. Without it, the first rows are taken.
    """
    ends = np.cumsum(held)
    if chance is None or not count:
        return np.asarray(np.diff(np.minimum(ends, count), prepend=0))
    # As Python's integers, since the product can be too large for NumPy's.
    shares = (ends.astype(object) * count + int(chance.integers(ends[-1]))) // int(ends[-1])
    return np.asarray(np.diff(shares, prepend=0), np.int64)


def chosen(among: Array, count: int, seed: Sequence[int]) -> Array:
    """A mask with `count` of the rows in the mask `among`, which the `seed` picks."""
    mask = np.zeros(len(among), bool)
    mask[np.random.default_rng(seed).permutation(np.flatnonzero(among))[:count]] = True
    return mask
