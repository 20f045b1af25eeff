"""Putting a surrogate in place of an op of this engine, as `check/surrogates.py` defines it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.check.surrogates import Surrogates, combined
from autograd.core.node import Node
from autograd.core.op import Op
from autograd.ops.operands import dtype_of, shape_of
from autograd.ops.reduce import sum as total


def _vjp(
    g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool], positions: Sequence[int]
) -> list[Any]:
    def gradient(x: Any) -> Any:
        return g if shape_of(x) == shape_of(out) else total(g) * np.ones(shape_of(x))

    return [gradient(x) if i in positions and needed[i] else None for i, x in enumerate(inputs)]


_surrogate = Op("surrogate", lambda *_, positions: 0.0, vjp=_vjp)  # only its rule is ever called


def substitute(surrogates: Surrogates, name: str, result: Node, saved: Sequence[Any]) -> None:
    """Turn a new node into the surrogate's, if `name` is in `inexact=`."""
    out, *inputs = saved
    if name not in surrogates.names or (kind := dtype_of(out).kind) not in "fc":
        return
    positions = [i for i in surrogates.positions.get(name, ()) if i < len(inputs)]
    positions = [i for i in positions if dtype_of(inputs[i]).kind == kind]
    x = combined([np.asarray(inputs[i]) for i in positions], shape_of(out))
    value = surrogates.value(name, x, np.asarray(out))
    result._data = float(value) if type(out) is float else value
    if result.op is not None:
        result.op, result.options = _surrogate, {"positions": positions}
        result.saved = (result._data, *inputs)
