"""Letting go of a cell's old graph when the cell runs again.

IPython keeps every displayed result in `Out`, and ipywidgets keeps every widget. Without this, each
run of a cell that ends in `explore`, `explain` or `gradcheck` would leave a whole graph behind.
"""

from __future__ import annotations

import sys
import weakref
from typing import Protocol


class HoldsGraph(Protocol):
    """A result that can drop its nodes and still be printed."""

    def _release_graph(self) -> None: ...


# For each cell: the execution count of its latest run, and the results that this run made.
_RUNS: dict[str, tuple[int, list[tuple[weakref.ref[HoldsGraph], bool]]]] = {}


def release_on_rerun(result: HoldsGraph, *, is_widget: bool = False) -> None:
    """Note that the running cell has made `result`, and release what its last run displayed."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    if not shell:
        return
    request = getattr(shell, "parent_header", None) or {}  # only a kernel's shell has one
    cell = request.get("metadata", {}).get("cellId") or shell.history_manager.input_hist_raw[-1]
    count, made = _RUNS.get(cell, (shell.execution_count, []))
    if count != shell.execution_count:
        displayed = {id(x) for x in shell.history_manager.output_hist.values()}
        for reference, was_widget in made:
            if (old := reference()) is not None and (was_widget or id(old) in displayed):
                old._release_graph()
        made = []
    made.append((weakref.ref(result), is_widget))
    _RUNS[cell] = shell.execution_count, made
