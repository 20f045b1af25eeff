"""A large array in a few figures."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from autograd.ops.operands import quiet
from autograd.viz import text
from autograd.viz.data import Array, real_view


class Summary(NamedTuple):
    """`figures` and a histogram's `counts`, of the finite entries; `flaws` tells the rest."""

    figures: dict[str, str]
    counts: list[int]
    flaws: str


@quiet
def summary(data: Array, bins: int) -> Summary:
    """The mean, spread, range and share of zeros. Of complex entries, those of |z|."""
    data = real_view(data)
    finite = data[np.isfinite(data)].astype(np.float64)
    figures, counts = dict.fromkeys(("mean", "std", "min", "max"), "–"), []
    if finite.size:
        least, most = finite.min(), finite.max()
        peak = max(-least, most) or 1.0
        scaled = finite / peak  # so that squares neither overflow nor vanish
        found = scaled.mean() * peak, scaled.std() * peak, least, most
        figures = {name: text.number(x, 3) for name, x in zip(figures, found, strict=True)}
        spread = most / peak - least / peak or 1.0
        counts = np.histogram((scaled - least / peak) / spread, bins, (0, 1))[0].tolist()
    flaws = ""
    if finite.size < data.size:
        kinds = {"NaN": np.isnan(data).sum(), "infinite": np.isinf(data).sum()}
        flaws = ", ".join(f"{n:,} {kind}" for kind, n in kinds.items() if n) + f" of {data.size:,}"
    return Summary(figures | {"zeros": _share(data == 0)}, counts, flaws)


def _share(mask: Array) -> str:
    """A percentage that is 0 or 100 only if that is exact."""
    share = 100 * float(mask.mean())
    return "<1%" if 0 < share < 1 else ">99%" if 99 < share < 100 else f"{share:.0f}%"
