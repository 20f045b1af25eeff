"""When to check a program against a new recording, in case its guards have missed a change."""

import sys
from typing import Any

from autograd.jit.guards.names import Names

FIRST = 16  # replays before the first audit
GROWTH = 4  # so the cost of audits grows only with the logarithm of the number of calls


class Audit:
    """Counts the calls of one replay. An audit is also due in each new cell of a notebook.

    None is ever due if only this library's code has run, which has no state that is out of sight.
    """

    def __init__(self, needed: bool) -> None:
        ipython = sys.modules.get("IPython") if needed else None
        self.shell: Any = ipython and ipython.get_ipython()
        self.cell = self.shell and self.shell.execution_count
        self.calls, self.due = 0, FIRST if needed else (1 << 62)

    def lines(self, names: Names, leave: str) -> list[str]:
        """Code that counts a call, or runs the statement `leave` if an audit is due."""
        me = names.of(self)
        new_cell = f" or {me}.shell.execution_count != {me}.cell" if self.shell else ""
        return [f"if {me}.calls >= {me}.due{new_cell}: {leave}", f"{me}.calls += 1"]

    def passed(self) -> None:
        """Put the next audit off."""
        self.due = max(self.due, GROWTH * self.calls)
        self.cell = self.shell and self.shell.execution_count
