"""Moving the titles of clusters away from arrows, which Graphviz routes straight over them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograd.viz.data import Array

CLUSTER = re.compile(r"^\tsubgraph (cluster_\d+) \{ graph \[label=<.*$", re.MULTILINE)
_CORNERS = [("t", "l"), ("t", "r"), ("b", "l"), ("b", "r")]  # top or bottom, left or right
_CLEARANCE = 4  # points
_MOST_TRIES, _MOST_STRETCH = 6, 3
# The Bernstein polynomials at 200 points, which turn four control points into points on the curve.
_ALONG = np.linspace(0, 1, 200)[:, None]
_BEZIER = np.hstack([n * (1 - _ALONG) ** (3 - i) * _ALONG**i for i, n in enumerate([1, 3, 3, 1])])


@dataclass
class _Title:
    """A cluster's title. If no corner is free, it takes two lines, and then its cluster widens."""

    corners: list[tuple[str, str]] = field(default_factory=lambda: [*_CORNERS])  # yet to be tried
    stretch: int = 0  # 0: one line; 1: two lines; more: also that many times as wide as the text
    label: str = ""
    width: float = 0.0  # of the text, in points

    def attributes(self) -> str:
        end, side = self.corners[0]
        label = ""
        if self.stretch:
            align, width = "left" if side == "l" else "right", self.stretch * (self.width + 16)
            cell = f'<TD ALIGN="{align}" BALIGN="{align}">{self.label}</TD>'
            size = f' WIDTH="{width:.0f}"' if self.stretch > 1 else ""
            label = f' label=<<TABLE BORDER="0" CELLPADDING="0"{size}><TR>{cell}</TR></TABLE>>'
        return f' graph [labelloc="{end}" labeljust="{side}"{label}]'

    def move_clear(self, cluster: dict[str, Any], points: Array) -> bool:
        """Move away from the arrows, and tell whether that changes the layout."""
        if self.stretch < 2:
            self.width = 72 * float(cluster["lwidth"])
        end = self.corners[0][0]
        if free := [
            corner for corner in self.corners if not self._is_crossed(cluster, corner, points)
        ]:
            self.corners = self.corners[self.corners.index(free[0]) :]
            return free[0][0] != end
        if self.stretch == _MOST_STRETCH:
            return False
        self.label = self.label or re.sub(
            r"(</FONT>)(<FONT[^>]*>) *", r"\1<BR/>\2", cluster["label"]
        )
        self.stretch, self.corners = self.stretch + 1, [*_CORNERS]
        return True

    def _is_crossed(self, cluster: dict[str, Any], corner: tuple[str, str], points: Array) -> bool:
        left, bottom, right, top = map(float, cluster["bb"].split(","))
        across, up = self.width / 2 + _CLEARANCE, 36 * float(cluster["lheight"]) + _CLEARANCE
        x = left + _CLEARANCE + across if corner[1] == "l" else right - _CLEARANCE - across
        y = top - up if corner[0] == "t" else bottom + up
        return bool((np.abs(points - (x, y)) < (across, up)).all(axis=1).any())


def clear_of_edges(source: str, lay_out: Callable[[str], Any]) -> str:
    """DOT text in which each cluster has its title where trial layouts, in JSON, show no arrow."""
    titles = {name: _Title() for name in CLUSTER.findall(source)}

    def placed() -> str:
        return CLUSTER.sub(lambda line: line[0] + titles[line[1]].attributes(), source)

    for _ in range(_MOST_TRIES if titles else 0):
        layout = lay_out(placed())
        points = _arrow_points(layout)
        clusters = [
            cluster
            for cluster in layout["objects"]
            if cluster["name"] in titles and "bb" in cluster
        ]
        if not sum(titles[cluster["name"]].move_clear(cluster, points) for cluster in clusters):
            break
    return placed()


def _arrow_points(layout: dict[str, Any]) -> Array:
    """Points along all arrows, closer together than a title is high."""
    points = [np.empty((0, 2))]
    for edge in layout.get("edges", []):
        words = [word for word in edge.get("pos", "").split() if word[0] not in "se"]
        controls = np.array([word.split(",") for word in words], float)
        points += [_BEZIER @ controls[i : i + 4] for i in range(0, len(controls) - 3, 3)]
    return np.concatenate(points)
