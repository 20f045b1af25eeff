"""`detect_anomaly`: stop where a NaN or an infinity first appears, and say why."""

import operator
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograd.core.node import Node, raw
from autograd.core.op import Op
from autograd.modes import Observer, escape, local, switch
from autograd.ops.operands import shape_of
from autograd.support.site import user_line

__all__ = ["detect_anomaly"]

_MASK_THE_INPUT = (
    "If a `where` discards this entry, its NaN slope still reaches the gradient. Mask the input "
    "as well: where(x > 0, sqrt(where(x > 0, x, 1)), 0)."
)
_OVERFLOW = "The result is too large for its dtype: scale the data, or lower the learning rate."
_STABLE_FORM = "logsumexp, softmax, sigmoid and softplus do not overflow; or lower the input."
# Ops that give an infinity only by overflow.
_GROWING = (
    "add", "subtract", "multiply", "square", "sinh", "cosh", "astype", "sum", "mean", "prod",
    "cumsum", "cumprod", "matmul", "linear", "einsum", "conv2d", "det",
)  # fmt: skip


def detect_anomaly() -> switch:
    """Raise `FloatingPointError` at the first NaN or infinity, forward or backward.

    The message names the op, the offending input and the line of your program. The -inf of a
    mask, which you pass in on purpose, is allowed until it turns into NaN or +inf.

    >>> from autograd import Value
    >>> with detect_anomaly():
    ...     Value(-1.0, label="x").sqrt()  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    FloatingPointError: sqrt gave nan in the forward pass...
    """
    return _Detecting("observer", _AnomalyObserver())


class _Detecting(switch):
    """Installs the observer, and silences the warnings of NumPy that its errors replace."""

    def __enter__(self) -> None:  # type: ignore[override]
        escape("another tool watches the ops")
        modes = vars(local.modes)
        undo = partial(modes.update, observer=modes["observer"]), partial(np.seterr, **np.geterr())
        # As in `switch`, no Python code runs before the observer is restored, even on Ctrl-C.
        vars(self)["close"] = partial(deque, map(operator.call, undo), 0)  # type: ignore[arg-type]
        try:
            np.seterr(all="ignore")
            modes |= self._changes
        except BaseException:
            self.close()
            raise


class _AnomalyObserver(Observer):
    def forward(
        self,
        op: Op,
        inputs: Sequence[Any],
        saved: Sequence[Any],
        options: Mapping[str, Any],
        result: Node,
    ) -> None:
        result.site = user_line()
        if local.modes.sweeping:  # a rule may pass through infinities; its result is checked
            return
        out, *data = map(np.asarray, saved)
        if out.dtype.kind not in "fc" or np.isfinite(out).all():
            return
        bad = ~np.isfinite(out)
        if any((x == -np.inf).any() for x in data):
            bad &= out != -np.inf
        if bad.any():
            place = _first(bad)
            raise FloatingPointError(
                f"{op.name} gave {out[place]} in the forward pass{_at(place)}\n"
                f"{_described(inputs, data, out.shape, place)}  line: {result.site}\n"
                + _cure(op, data)
            )

    def backward(self, node: Any, position: int, upstream: Any, contribution: Any) -> None:
        gradient = np.asarray(raw(contribution))
        if np.isfinite(gradient).all():
            return
        place = _first(~np.isfinite(gradient))
        raise FloatingPointError(
            f"{node.op.name} gave {gradient[place]} in the backward pass, as the gradient of "
            f"its input {position}{_at(place)}\n"
            f"{_described(node.inputs, node.saved[1:], gradient.shape, place)}"
            f"  line: {_line(node)}\n"
            f"The slope of {node.op.name} is not finite there. {_MASK_THE_INPUT}"
        )

    def summed(self, node: Node, gradient: Any) -> None:
        gradient = np.asarray(raw(gradient))
        if np.isfinite(gradient).all():
            return
        place = _first(~np.isfinite(gradient))
        name = repr(node.label) if node.label else node.op.name if node.op else "a leaf"
        raise FloatingPointError(
            f"the gradient of {name} is {gradient[place]} in the backward pass{_at(place)}\n"
            f"  line: {_line(node) if node.op else user_line()}\n"
            "No rule gave that: finite gradients overflowed in their sum, or it was passed in."
        )


def _line(node: Node) -> str:
    return str(getattr(node, "site", "not known: run the forward pass under detect_anomaly too"))


def _cure(op: Op, data: Sequence[Any]) -> str:
    """What to do about a result that is not finite."""
    if not all(np.isfinite(x).all() for x in data):
        return "An input was not finite already: check the data and the weights."
    if not all(x.size for x in data):
        return "An input has no entries: check the mask or the batch that picked them."
    if op.name in ("exp", "expm1"):
        return _STABLE_FORM
    if op.name in _GROWING or (op.name == "power" and np.all(data[0] > 0)):
        return _OVERFLOW
    return f"{op.name} has no finite value there. {_MASK_THE_INPUT}"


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
