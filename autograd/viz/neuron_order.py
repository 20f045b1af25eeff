"""Puts the neurons of a layer in order. Graphviz has no attribute for that within a cluster.

So a layout is computed, the neurons' positions are exchanged, and all positions are then fixed.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from autograd.viz.cluster_titles import CLUSTER
from autograd.viz.data import Array

MARK = 'comment="row"'  # in the DOT text, on each cluster whose members are to be sorted
_GAP = 16  # between two neurons, in points


def in_order(source: str, layout: dict[str, Any]) -> str:
    """DOT text that fixes everything as in a `layout` in JSON, but with the marked rows sorted.

    The arrows are left out: they are straight, so the "nop" engine can draw them anew.
    """
    objects = layout["objects"]
    corners = {i: _corners(x) for i, x in enumerate(objects) if "pos" in x or "bb" in x}
    shifts = {i: np.zeros(2) for i in corners}
    # `flow` is the coordinate along which arrows run (0 is x), and `across` the other.
    flow = int(layout["rankdir"] in ("TB", "BT"))
    across, sign = 1 - flow, 1 if flow else -1  # from left to right, or from the top down
    for row in (x for x in objects if x.get("comment") == "row" and "nodes" in x):
        members = {i: _within(objects, i) for i in row.get("subgraphs", [])}
        nested = {j for inner in members.values() for j in inner}
        members |= {i: [i] for i in row["nodes"] if i not in nested}
        last = {i: max(inner, key=lambda j: _number(objects[j])) for i, inner in members.items()}
        edge = min(min(sign * corners[i][:, across]) for i in members)
        middles = [corners[j][:, flow].mean() for j in last.values()]
        column = max(middles) if layout["rankdir"] in ("LR", "BT") else min(middles)
        for i in sorted(members, key=lambda i: _number(objects[last[i]])):
            near, far = sorted(sign * corners[i][:, across])
            for j in members[i]:
                shifts[j][across] += sign * (edge - near)
                shifts[j][flow] += column - corners[last[i]][:, flow].mean()
            edge += far - near + _GAP

    def moved(i: int, key: str) -> str:
        points = _points(objects[i][key]) + shifts[i]
        return f'{key}="{",".join(f"{x:.2f}" for x in points.flat)}"'

    clusters = {
        x["name"]: f"{moved(i, 'bb')} {moved(i, 'lp')}" for i, x in enumerate(objects) if "lp" in x
    }
    source = CLUSTER.sub(lambda line: f"{line[0]} graph [{clusters[line[1]]}]", source)
    boxes = [
        f"{_quoted(x['name'])} [{moved(i, 'pos')}]" for i, x in enumerate(objects) if "pos" in x
    ]
    whole = " ".join(f'{key}="{layout[key]}"' for key in ("bb", "lp") if key in layout)
    return "\n".join([source.rstrip().removesuffix("}"), *boxes, f"graph [{whole}]", "}"])


def _within(objects: list[Any], i: int) -> list[int]:
    """The indices of a cluster, of the clusters inside it and of its nodes."""
    found = [i]
    for j in found:  # the list grows as it is read
        found += objects[j].get("subgraphs", [])
    return [*found, *objects[i].get("nodes", [])]


def _number(thing: dict[str, Any]) -> int:
    """Boxes are numbered in the order of their computation."""
    return int(thing["name"][1:]) if "pos" in thing else -1


def _points(numbers: str) -> Array:
    return np.array(numbers.split(","), float).reshape(-1, 2)


def _corners(thing: dict[str, Any]) -> Array:
    if "pos" not in thing:
        return _points(thing["bb"])
    half = 36 * np.array([thing["width"], thing["height"]], float)  # an inch is 72 points
    corners: Array = _points(thing["pos"]) + np.array([-half, half])
    return corners


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '\\"') + '"'
