"""The steps of an epoch. The rows stay on the workers, so a "batch" is only the step's number."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from autograd import extend
from nn.training.batches import Array, Batch, Chunk, Source, find_in
from nn.training.dask.cluster import Task, gather, prioritised, task, worker_of
from nn.training.dask.tables import Part, Table, apportion, joined

ROWS_PER_THREAD = 2048  # in a batch; for fewer, a second task on a worker costs more than it saves
SPILLED_SHARE = 1 / 4  # of the capacity in memory for one round, if the others wait on the disk


class Stride(NamedTuple):
    """Rows of each part of a bundle: `count` of them, from the `first` on, a `stride` apart."""

    first: Array
    count: Array  # type: ignore[assignment]
    stride: Array

    def of(self, parts: list[Part]) -> Part:
        each = zip(parts, *self, strict=True)
        return joined([p.at((a + d * np.arange(n)) % len(p.rows)) for p, a, n, d in each if n])


Request = list[tuple[Task, Stride | None]]  # bundles, and which of their rows; None is all


class FullBatch(Source):
    """All the rows of a table as one batch.

    Attributes:
        request: the rows of the current step, which `DaskObjective` reads.
        rows: if `numbered`, an array that `DaskObjective` fills with the numbers of those rows.
    """

    is_remote = True

    def __init__(self, table: Table, numbered: bool = False) -> None:
        self.table, self.numbered = table, numbered
        self.steps, self.size = 1, len(table)
        self.request: Request = []
        self.rows: Array | None = None
        self._only = (np.array([0]),)  # one object, by which `quasi_newton` knows the batch again

    def everything(self) -> Request:
        return [(bundle, None) for bundle in self.table.bundles]

    def _step(self, request: Request, size: int, batch: Batch) -> Chunk:
        self.request, self.rows = request, np.zeros(size, int) if self.numbered else None
        return np.broadcast_to(0, (1, size)) if self.rows is None else self.rows[None], [batch]

    def chunks(self) -> Iterator[Chunk]:
        yield self._step(self.everything(), len(self.table), self._only)

    def steps_like(self, shape: tuple[int, ...]) -> int:
        return 0

    def find(self, is_bad: Callable[[Array], Array]) -> str | None:
        found = gather([task(find_in, bundle, is_bad=is_bad) for bundle in self.table.bundles])
        return next(filter(None, found), None)


class MiniBatches(FullBatch):
    """Batches of `size` rows, to which each partition gives its share, so that a table that is
    sorted by label trains as a shuffled one does.

    The partitions are grouped into shards, about one for each worker, and a step is one task for
    each shard. A table that does not fit in memory is split into rounds that do, each with some
    rows of every partition. Workers keep the waiting rounds on their disks. Without workers, each
    round is read from the source.
    """

    def __init__(self, table: Table, size: int, shuffle: bool, numbered: bool) -> None:
        super().__init__(table, numbered)
        cluster, self.shuffle = table.cluster, shuffle
        self.size, self.steps = size, (steps := math.ceil(len(table) / size))
        count = table.nbytes / cluster.capacity
        count = min(
            steps, math.ceil(count / SPILLED_SHARE if cluster.client and count > 1 else count)
        )
        ends = np.minimum(len(table), size * (steps * np.arange(count + 1) // count))
        left, rng = np.array(table.lengths), self._rng()
        seed = None if rng is None else int(rng.integers(2**63))
        self.shards = self._shards()
        self.lengths: list[Array] = []  # for each round, the rows that each partition has in it
        bundles = []
        for rows in np.diff(ends).tolist():
            first, taken = table.lengths - left, apportion(left, rows, rng)
            cuts = [
                prioritised(task(_cut, bundle, start=start, stop=start + n, seed=seed, number=i))
                for i, (bundle, start, n) in enumerate(
                    zip(table.bundles, first, taken, strict=True)
                )
            ]
            bundles += [task(_shard, *(cuts[i] for i in shard)) for _, shard in self.shards]
            self.lengths.append(taken)
            left = left - taken
        self.is_persisted = cluster.client is not None or count == 1
        if self.is_persisted:
            bundles = cluster.persist(bundles, [place for place, _ in self.shards] * count)
            table.bundles, table.is_persisted = bundles, True  # so that the rows are held only once
        self.bundles = bundles

    def _rng(self) -> np.random.Generator | None:
        return extend.generator() if self.shuffle else None

    def _shards(self) -> list[tuple[str | None, Array]]:
        """Each shard's worker and partitions: those that it holds, or else a run of the table."""
        table, workers = self.table, self.table.cluster.workers
        middles = (np.cumsum(table.lengths) - np.array(table.lengths) / 2) / len(table)
        holders = [worker_of(bundle) for bundle in table.bundles]
        if not set(holders) <= set(workers):
            holders = [list(workers)[int(x * len(workers))] for x in middles]
        shards = []
        for worker in dict.fromkeys(holders):
            mine = np.flatnonzero([place == worker for place in holders])
            threads = min(workers[worker][0], self.size // (len(workers) * ROWS_PER_THREAD))
            shards += [
                (worker, shard) for shard in np.array_split(mine, max(1, threads)) if len(shard)
            ]
        return shards

    def chunks(self) -> Iterator[Chunk]:
        rng, width, number = self._rng(), len(self.shards), 0
        for i, lengths in enumerate(self.lengths):
            bundles = self.bundles[i * width : (i + 1) * width]
            bundles = bundles if self.is_persisted else self.table.cluster.persist(bundles)
            # The rows were shuffled when they were cut. Going round them from a new start and with
            # a new stride gives other batches in each epoch, and a few numbers describe each.
            first, stride = np.array([_walk(n, rng) for n in lengths.tolist()]).T
            left = lengths
            while size := min(self.size, int(left.sum())):
                taken = apportion(left, size, rng)
                request: Request = [
                    (bundle, Stride(first[shard], taken[shard], stride[shard]))
                    for bundle, (_, shard) in zip(bundles, self.shards, strict=True)
                    if taken[shard].any()
                ]
                yield self._step(request, size, (np.array([number := number + 1]),))
                first, left = (first + taken * stride) % np.maximum(lengths, 1), left - taken
            self.request = request = bundles = []  # before the next round is read


def _walk(rows: int, rng: np.random.Generator | None) -> tuple[int, int]:
    """A start and a stride that lead to each of the rows once."""
    if rng is None or rows < 2:
        return 0, 1
    while math.gcd(stride := int(rng.integers(1, rows)), rows) > 1:
        pass
    return int(rng.integers(rows)), stride


def _cut(parts: list[Part], start: int, stop: int, seed: int | None, number: int) -> Part:
    (part,) = parts
    rows = len(part.rows)
    order = (
        np.arange(rows) if seed is None else np.random.default_rng([seed, number]).permutation(rows)
    )
    return part.at(order[start:stop])


def _shard(*parts: Part) -> list[Part]:
    return list(parts)
