"""`record_lines`: note the line of the program at which each node is made."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from autograd.modes import Observer, local, observing
from autograd.support.site import user_line

__all__ = ["record_lines"]


@contextmanager
def record_lines() -> Iterator[None]:
    """Note for each op in a `with` block the line of your program, which `explore` then shows.

    Ops do not look for it unasked, because that takes longer than a small op itself.

    >>> from autograd import Value, explore
    >>> with record_lines():
    ...     y = Value(3.0) * 2
    >>> explorer = explore(y)
    """
    if local.modes.observer is not None:  # gradcheck and detect_anomaly note the lines themselves
        yield
        return
    with observing(_Noter()):
        yield


class _Noter(Observer):
    def forward(
        self,
        op: Any,
        inputs: Sequence[Any],
        saved: Sequence[Any],
        options: Mapping[str, Any],
        result: Any,
    ) -> None:
        result.site = user_line()
