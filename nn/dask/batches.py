"""The steps of an epoch. The training loop gets a number for each, and the rows stay away."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd import extend
from nn.dask.cluster import Task, gather, home_of, task, urgent
from nn.dask.tables import Part, Table, deal, joined
from nn.training.batches import Array, Source

ROWS_PER_THREAD = 2048  # in a batch; for fewer, a second task on a worker costs more than it saves
SPILLED_SHARE = 1 / 4  # of the room in memory for one round, if the others wait on the disk


class Pick(NamedTuple):
    """Rows of each part of a bundle: `count` of them, from the `first` on, a `stride` apart."""

    first: Array
    count: Array  # type: ignore[assignment]
    stride: Array

    def of(self, parts: list[Part]) -> Part:
        each = zip(parts, *self, strict=True)
        return joined([p.at((a + d * np.arange(n)) % len(p.rows)) for p, a, n, d in each if n])


Request = list[tuple[Task, Pick | None]]  # bundles, and which of their rows; None is all


class Whole(Source):
    """All the rows of a table as one batch.

    request: the rows of the step that is being taken.
    rows: where their numbers are noted, if anybody wants them.
    """

    def __init__(self, table: Table, numbered: bool = False) -> None:
        self.table, self.numbered = table, numbered
        self.steps, self.size = 1, len(table)
        self.request: Request = []
        self.rows: Array | None = None
        self._only = (np.array([0]),)  # always the same object, as L-BFGS's steps expect

    def everything(self) -> Request:
        return [(bundle, None) for bundle in self.table.bundles]

    def _step(self, request: Request, size: int, batch: Any) -> tuple[Array, Sequence[Any]]:
        self.request, self.rows = request, np.zeros(size, int) if self.numbered else None
        return np.broadcast_to(0, (1, size)) if self.rows is None else self.rows[None], [batch]

    def chunks(self) -> Iterator[tuple[Array, Sequence[Any]]]:
        yield self._step(self.everything(), len(self.table), self._only)

    def steps_like(self, batch: Sequence[Array]) -> int:
        return 0

    def stored(self) -> Iterator[tuple[Array, Sequence[Array]]]:
        return iter(())  # `_first` looks where the rows are

    def _first(self, is_bad: Callable[[Array], Array]) -> str | None:
        found = gather([task(_first_in, bundle, is_bad=is_bad) for bundle in self.table.bundles])
        return next(filter(None, found), None)


class _Held(Whole):
    """Parts that are in this process."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts

    def stored(self) -> Iterator[tuple[Array, Sequence[Array]]]:
        return iter(self.parts)


def _first_in(parts: list[Part], is_bad: Callable[[Array], Array]) -> str | None:
    return Source._first(_Held(parts), is_bad)


class Dealt(Whole):
    """Batches of `size` rows, to which each partition gives its share, so that a table that is
    sorted by label trains as a shuffled one does.

    The partitions are gathered in lanes, so a step is a task for each worker however many there
    are. A table that does not fit in memory is cut across into rounds that do: each has some rows
    of every partition. Workers keep the waiting rounds on their disks, and without workers each
    round is read from the source.
    """

    def __init__(self, table: Table, size: int, shuffle: bool, numbered: bool) -> None:
        super().__init__(table, numbered)
        cluster, self.shuffle = table.cluster, shuffle
        self.size, self.steps = size, (steps := math.ceil(len(table) / size))
        count = table.nbytes / cluster.room
        count = min(
            steps, math.ceil(count / SPILLED_SHARE if cluster.client and count > 1 else count)
        )
        ends = np.minimum(len(table), size * (steps * np.arange(count + 1) // count))
        left, chance = np.array(table.lengths), self._chance()
        seed = None if chance is None else int(chance.integers(2**63))
        self.lanes = self._lanes()
        self.lengths: list[Array] = []  # for each round, the rows that each partition has in it
        bundles = []
        for rows in np.diff(ends).tolist():
            first, taken = table.lengths - left, deal(left, rows, chance)
            cuts = [
                urgent(task(_cut, bundle, start=start, stop=start + n, seed=seed, number=i))
                for i, (bundle, start, n) in enumerate(
                    zip(table.bundles, first, taken, strict=True)
                )
            ]
            bundles += [task(_lane, *(cuts[i] for i in lane)) for _, lane in self.lanes]
            self.lengths.append(taken)
            left = left - taken
        self.is_kept = cluster.client is not None or count == 1
        if self.is_kept:
            bundles = cluster.keep(bundles, [place for place, _ in self.lanes] * count)
            table.bundles, table.is_kept = bundles, True  # so that the rows are held only once
        self.bundles = bundles

    def _chance(self) -> np.random.Generator | None:
        return extend.generator() if self.shuffle else None

    def _lanes(self) -> list[tuple[str | None, Array]]:
        """Each lane's worker and partitions: those that it holds, or else a run of the table."""
        table, workers = self.table, self.table.cluster.workers
        middles = (np.cumsum(table.lengths) - np.array(table.lengths) / 2) / len(table)
        homes = [home_of(bundle) for bundle in table.bundles]
        if not set(homes) <= set(workers):
            homes = [list(workers)[int(x * len(workers))] for x in middles]
        lanes = []
        for home in dict.fromkeys(homes):
            mine = np.flatnonzero([place == home for place in homes])
            threads = min(workers[home][0], self.size // (len(workers) * ROWS_PER_THREAD))
            lanes += [(home, lane) for lane in np.array_split(mine, max(1, threads)) if len(lane)]
        return lanes

    def chunks(self) -> Iterator[tuple[Array, Sequence[Any]]]:
        chance, width, number = self._chance(), len(self.lanes), 0
        for i, lengths in enumerate(self.lengths):
            bundles = self.bundles[i * width : (i + 1) * width]
            bundles = bundles if self.is_kept else self.table.cluster.keep(bundles)
            # The rows were shuffled when they were cut. Going round them from a new start and with
            # a new stride gives other batches in each epoch, and a few numbers describe each.
            first, stride = np.array([_walk(n, chance) for n in lengths.tolist()]).T
            left = lengths
            while size := min(self.size, int(left.sum())):
                taken = deal(left, size, chance)
                request: Request = [
                    (bundle, Pick(first[lane], taken[lane], stride[lane]))
                    for bundle, (_, lane) in zip(bundles, self.lanes, strict=True)
                    if taken[lane].any()
                ]
                yield self._step(request, size, (np.array([number := number + 1]),))
                first, left = (first + taken * stride) % np.maximum(lengths, 1), left - taken
            self.request = request = bundles = []  # before the next round is read


def _walk(rows: int, chance: np.random.Generator | None) -> tuple[int, int]:
    """A start and a stride that lead to each of the rows once."""
    if chance is None or rows < 2:
        return 0, 1
    while math.gcd(stride := int(chance.integers(1, rows)), rows) > 1:
        pass
    return int(chance.integers(rows)), stride


def _cut(parts: list[Part], start: int, stop: int, seed: int | None, number: int) -> Part:
    (part,) = parts
    rows = len(part.rows)
    order = (
        np.arange(rows) if seed is None else np.random.default_rng([seed, number]).permutation(rows)
    )
    return part.at(order[start:stop])


def _lane(*parts: Part) -> list[Part]:
    return list(parts)
