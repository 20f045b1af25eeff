"""`detect_anomaly`: stop where a NaN or an infinity first appears, and say why."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd.modes import Observer, local, observing
from autograd.node import Node, raw
from autograd.op import Op, shape_of
from autograd.site import user_line

_MASK_THE_INPUT = (
    "If a `where` discards this entry, its NaN slope still reaches the gradient. Mask the input "
    "as well: where(x > 0, sqrt(where(x > 0, x, 1)), 0)."
)
_OVERFLOW = "The result is too large for its dtype: scale the data, or lower the learning rate."
_STABLE_FORM = "logsumexp, softmax, sigmoid and softplus do not overflow; or lower the input."
_CURES = {
    **dict.fromkeys(("exp", "expm1"), _STABLE_FORM),
    **dict.fromkeys(
        ("add", "subtract", "multiply", "square", "sum", "mean", "prod", "matmul", "linear"),
        _OVERFLOW,
    ),
}


@contextmanager
def detect_anomaly() -> Iterator[None]:
    """Raise `FloatingPointError` at the first NaN or infinity, forward or backward.

    The message names the op, the offending input and the line of your program. The -inf of a
    mask, which you pass in on purpose, is allowed until it turns into NaN or +inf.

    >>> from autograd import Value
    >>> with detect_anomaly():
    ...     Value(-1.0, label="x").sqrt()  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    FloatingPointError: sqrt gave nan in the forward pass...
    """
    with observing(_Watcher()), np.errstate(all="ignore"):
        yield


class _Watcher(Observer):
    def forward(
        self,
        op: Op,
        inputs: Sequence[Any],
        seen: Sequence[Any],
        options: Mapping[str, Any],
        result: Any,
    ) -> None:
        result.site = user_line()
        if local.modes.sweeping:  # a rule may pass through infinities; its result is checked
            return
        out, *data = map(np.asarray, seen)
        if out.dtype.kind != "f" or np.isfinite(out).all():
            return
        bad = ~np.isfinite(out)
        if any(np.isneginf(x).any() for x in data):
            bad &= out != -np.inf
        if bad.any():
            place = _first(bad)
            inherited = any(not np.isfinite(x).all() for x in data)
            cure = "An input was not finite already: check the data and the weights."
            raise FloatingPointError(
                f"{op.name} gave {out[place]} in the forward pass{_at(place)}\n"
                f"{_described(inputs, data, out.shape, place)}  line: {result.site}\n"
                + (cure if inherited else _CURES.get(op.name, _MASK_THE_INPUT))
            )

    def backward(self, node: Any, position: int, upstream: Any, contribution: Any) -> None:
        gradient, upstream = np.asarray(raw(contribution)), np.asarray(raw(upstream))
        if np.isfinite(gradient).all():
            return
        place = _first(~np.isfinite(gradient))
        site = getattr(node, "site", "not known: run the forward pass under detect_anomaly too")
        if np.isfinite(upstream).all():
            cure = f"The slope of {node.op.name} is not finite there. {_MASK_THE_INPUT}"
        else:
            cure = "The gradient was not finite when it arrived: it overflowed, or was passed in."
        raise FloatingPointError(
            f"{node.op.name} gave {gradient[place]} in the backward pass, as the gradient of "
            f"its input {position}{_at(place)}\n"
            f"{_described(node.inputs, node.seen[1:], gradient.shape, place)}  line: {site}\n{cure}"
        )


def _first(mask: Any) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(mask), np.shape(mask))))


def _at(place: tuple[int, ...]) -> str:
    return f", at index {list(place)}" if place else ""


def _described(
    inputs: Sequence[Any], data: Sequence[Any], shape: tuple[int, ...], place: tuple[int, ...]
) -> str:
    """A line for each input: its entry at `place` if it has one, or else what it holds."""
    lines = []
    for i, (x, array) in enumerate(zip(inputs, map(np.asarray, data), strict=True)):
        fits = zip(array.shape[::-1], shape[::-1], strict=False)
        if array.ndim <= len(shape) and all(n in (1, m) for n, m in fits):
            text = str(np.broadcast_to(array, shape)[place])
        elif array.size:
            text = f"entries from {array.min()} to {array.max()}"
        else:
            text = "no entries"
        notes = [repr(x.label)] if isinstance(x, Node) and x.label else []
        notes += [f"from {x.op.name}"] if isinstance(x, Node) and x.op else []
        notes += [f"shape {shape_of(array)}"] if array.ndim else []
        lines.append(f"  input {i}: {text}" + (f" ({', '.join(notes)})" if notes else "") + "\n")
    return "".join(lines if len(lines) <= 8 else [*lines[:8], "  ...\n"])
