"""Finding loops in a sequence of ops or module calls, as periodic runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

_SHORT_PERIODS, _LONG_PERIODS = 24, 40


class Loop(NamedTuple):
    """From `start` on, `period` entries come `count` times in a row."""

    start: int
    period: int
    count: int  # type: ignore[assignment]


def find_loops(kinds: Sequence[Hashable], least: int) -> list[Loop]:
    """Runs of at least `least` iterations, in order. Where two overlap, the longer one wins.

    >>> find_loops("xababababy", 3)
    [Loop(start=1, period=2, count=4)]
    """
    positions: dict[Hashable, list[int]] = {}
    for i, kind in enumerate(kinds):
        positions.setdefault(kind, []).append(i)
    codes = np.empty(len(kinds), int)
    gaps = Counter[int]()  # a long period shows in the distances between the rare kinds in it
    for code, found in enumerate(positions.values()):
        codes[found] = code
        for stride in (1, 2, 3, 4):
            for a, b in pairwise(found[::stride]):
                gaps[b - a] += b - a if b - a > _SHORT_PERIODS else 0
    periods = {*range(1, _SHORT_PERIODS + 1), *dict(gaps.most_common(_LONG_PERIODS))}

    runs = []
    for period in (p for p in periods if p * least <= len(codes)):
        same = np.concatenate([[False], codes[period:] == codes[:-period], [False]])
        starts, ends = np.flatnonzero(np.diff(same)).reshape(-1, 2).T
        long = ends - starts >= (least - 1) * period
        runs += [
            (a, b + period, period)
            for a, b in zip(starts[long].tolist(), ends[long].tolist(), strict=True)
        ]

    taken, chosen = np.zeros(len(codes), bool), []
    for start, end, period in sorted(runs, key=lambda run: (run[0] - run[1], run[2], run[0])):
        free = np.flatnonzero(~taken[start:end])  # a longer run can only have taken its ends
        if (count := len(free) // period) >= least and free[-1] - free[0] < len(free):
            start += int(free[0])
            taken[start : start + period * count] = True
            chosen.append(Loop(start, period, count))
    return sorted(chosen)
