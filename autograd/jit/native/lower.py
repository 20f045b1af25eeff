"""What each op becomes in native code. An op that is not here, or declines, runs on NumPy."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.jit.native import draws, indexing, lower_products, lower_windows, maths
from autograd.jit.native.donation import can_donate
from autograd.jit.native.tasks import BOOL, Tasks
from autograd.jit.native.views import Buffer, Task, View
from autograd.jit.program import Program, Slot, Step
from autograd.ops import index
from autograd.ops.operands import Shape
from autograd.ops.random import Draw

# Each takes the task list, the output's slot, the inputs and the options; None declines.
Lowering = Callable[..., View | None]
DTYPES = frozenset(map(np.dtype, ["?", "u1", "i1", "i2", "i4", "i8", "f4", "f8"]))
_FEW = 256  # up to this many entries, a call to the C library for each beats a trip to NumPy


def lower(tasks: Tasks, program: Program, views: dict[Slot, View]) -> None:
    """Append the tasks for a program. `views` has its inputs and constants, and gets the rest."""
    last_use = {x: at for at, step in enumerate(program.steps) for x in _slots(step)}
    last_use |= dict.fromkeys(program.results, len(program.steps))
    sharing: dict[Buffer, list[Slot]] = defaultdict(list)
    for at, step in enumerate(program.steps):
        if step.op is index.put and can_donate(old := views[step.inputs[0]]):
            # Slices of the old version that are still needed get copies, which frees its buffer.
            live = [x for x in sharing[old.buffer] if last_use.get(x, 0) >= at]
            sharing[old.buffer], slices = live, [x for x in live if x != step.inputs[0]]
            if last_use[step.inputs[0]] == at and sum(views[x].size for x in slices) < old.size:
                views |= {x: tasks.copy(views[x]) for x in slices}
        inputs = [views[x] if isinstance(x, Slot) else x for x in step.inputs]
        views[step.output] = _lower_step(tasks, step, inputs)
        sharing[views[step.output].buffer].append(step.output)


def _slots(step: Step) -> list[Slot]:
    return [x for x in step.inputs if isinstance(x, Slot)]


def _lower_step(tasks: Tasks, step: Step, inputs: list[Any]) -> View:
    """Append the tasks for one step, whose inputs are given as views and numbers."""
    out, result = step.output, None
    fits = all(x.dtype in DTYPES and 0 not in x.shape for x in (out, *_slots(step)))
    if fits and step.op.builtin:
        name = step.op.name
        if name in COMPARISONS:
            result = _compare(tasks, step, inputs)
        elif name in ELEMENTWISE:
            result = _elementwise(tasks, name, out, inputs)
        elif name == "power":
            result = _power(tasks, step, *inputs)
        elif name in maths.FROM_LIBM:
            result = _from_libm(tasks, name, out, *inputs)
        elif isinstance(step.op, Draw):
            result = draws.lower(tasks, step)
        elif name in LOWERINGS:
            result = LOWERINGS[name](tasks, out, *inputs, **step.options)
    if result is None:
        if hasattr(step.op, "native_stage"):  # a loop, which walks along its arrays
            inputs = [tasks.laid_out(x) for x in inputs]
        result = View.new(out.shape, out.dtype)
        tasks.tasks.append(Task("numpy", result, tuple(inputs), out.dtype, step))
    assert (result.shape, result.dtype) == (out.shape, out.dtype), step
    return result


# Elementwise ops, with the kinds of dtype that have native code.

COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
ELEMENTWISE = {
    **dict.fromkeys(["add", "subtract", "multiply", "negative", "square", "abs"], "fiu"),
    **dict.fromkeys(["sign", "relu", "maximum", "minimum", "clip"], "fiu"),
    **dict.fromkeys(["where", "gate"], "fiub"),
    **dict.fromkeys(["bitwise_and", "bitwise_or", "bitwise_xor", "invert"], "iub"),
    **dict.fromkeys(["divide", "reciprocal", "sqrt", "floor", "ceil", "exp", "expm1"], "f"),
    **dict.fromkeys(["log", "log1p", "tanh", "sigmoid", "softplus", "erf"], "f"),
    **dict.fromkeys(["sin", "cos", "tan", "logistic_loss"], "f"),
    "logical_not": "b",
}


def _elementwise(tasks: Tasks, name: str, out: Slot, inputs: list[Any]) -> View | None:
    if out.dtype.kind not in ELEMENTWISE[name] or not _representable(inputs, out.dtype):
        return None
    return tasks.map(name, *inputs, dtype=out.dtype)


def _compare(tasks: Tasks, step: Step, inputs: list[Any]) -> View | None:
    kinds = [(0.0 if x.weak else x.dtype) if isinstance(x, Slot) else x for x in step.inputs]
    dtype = np.result_type(*kinds)
    return tasks.test(step.op.name, *inputs, dtype=dtype) if _representable(inputs, dtype) else None


def _representable(inputs: list[Any], dtype: np.dtype[Any]) -> bool:
    numbers = [x for x in inputs if not isinstance(x, View)]
    return dtype.kind not in "iu" or all(
        np.iinfo(dtype).min <= x <= np.iinfo(dtype).max for x in numbers
    )


def _power(tasks: Tasks, step: Step, a: View | float, b: View | float) -> View | None:
    out = step.output
    if out.dtype.kind != "f":
        return None
    if isinstance(a, View) and not isinstance(b, View) and b in (1, 2, 3, 4, -1):
        a = tasks.cast(a, out.dtype)
        result = a if b >= 1 else tasks.map("reciprocal", a)
        for _ in range(int(b) - 1):
            result = tasks.map("multiply", result, a)
        return result
    if isinstance(b, View) and math.prod(out.shape) <= _FEW:
        return _from_libm(tasks, "power_or_sqrt" if _takes_sqrt(step) else "power", out, a, b)
    if b == 0.5:
        return tasks.map("sqrt" if _takes_sqrt(step) else "power_half", a, dtype=out.dtype)
    return _from_libm(tasks, "power", out, a, b)


def _takes_sqrt(step: Step) -> bool:
    """Whether the eager op computes x ** 0.5 by sqrt, which gives NaN at -inf, and not by pow.

    NumPy's choice depends on its version and on the shapes, so it is tried on these operands.
    """

    def like(x: Slot | float, number: float) -> NDArray[np.floating[Any]] | float:
        if not isinstance(x, Slot) or x.weak:
            return number
        dtype = x.dtype if x.dtype.kind == "f" else step.output.dtype
        return np.full([min(n, 2) for n in x.shape], number, dtype)

    a, b = step.inputs
    return bool(np.isnan(step.op.forward(like(a, -math.inf), like(b, 0.5))).any())


def _from_libm(tasks: Tasks, name: str, out: Slot, *inputs: Any) -> View | None:
    fits = out.dtype.kind == "f" and math.prod(out.shape) <= _FEW
    return tasks.map(name, *inputs, dtype=out.dtype) if fits else None


def _astype(tasks: Tasks, out: Slot, x: View, dtype: Any) -> View | None:
    # What NaN or a huge float becomes as an integer is left undefined by LLVM.
    return None if x.dtype.kind == "f" and out.dtype.kind in "iu" else tasks.cast(x, out.dtype)


def _magnitude_test(kind: str) -> Lowering:
    def lowering(tasks: Tasks, out: Slot, x: View) -> View | None:
        return tasks.test(kind, tasks.map("abs", x), math.inf) if x.dtype.kind == "f" else None

    return lowering


def _within(tasks: Tasks, out: Slot, x: View, low: float, high: float, message: str) -> View:
    above, below = (
        tasks.test(kind, x, bound, dtype=np.result_type(x.dtype, 0.0))
        for kind, bound in (("greater_equal", low), ("less_equal", high))
    )
    tasks.check(tasks.test("logical_not", tasks.test("bitwise_and", above, below)))
    return tasks.constant(np.array(True))


# Reductions


def _reduction(kind: str) -> Lowering:
    def lowering(tasks: Tasks, out: Slot, x: View, axis: Shape, keepdims: bool) -> View:
        return tasks.reshape(tasks.reduce(kind, x, axis, out.dtype), out.shape)

    return lowering


def _mean(tasks: Tasks, out: Slot, x: View, axis: Shape, keepdims: bool) -> View:
    total = tasks.reduce("sum", x, axis, out.dtype)
    return tasks.reshape(tasks.map("divide", total, x.size // total.size), out.shape)


def _softmax(tasks: Tasks, out: Slot, x: View, axis: Shape) -> View:
    x = tasks.cast(x, out.dtype)
    weights = tasks.map("exp", tasks.map("subtract", x, tasks.reduce("max", x, axis)))
    return tasks.map(
        "multiply", weights, tasks.map("reciprocal", tasks.reduce("sum", weights, axis))
    )


def _log_sum_exp(tasks: Tasks, shifted: View, axis: Shape) -> View:
    return tasks.map("log", tasks.reduce("sum", tasks.map("exp", shifted), axis))


def _log_softmax(tasks: Tasks, out: Slot, x: View, axis: Shape) -> View:
    x = tasks.cast(x, out.dtype)
    shifted = tasks.map("subtract", x, tasks.reduce("max", x, axis))
    return tasks.map("subtract", shifted, _log_sum_exp(tasks, shifted, axis))


def _logsumexp(tasks: Tasks, out: Slot, x: View, axis: Shape, keepdims: bool) -> View:
    x = tasks.cast(x, out.dtype)
    peak = tasks.reduce("max", x, axis)
    peak = tasks.map("gate", peak, tasks.test("less", tasks.map("abs", peak), math.inf))
    total = tasks.map("add", _log_sum_exp(tasks, tasks.map("subtract", x, peak), axis), peak)
    return tasks.reshape(total, out.shape)


# Arrays made of pieces


def _concatenate(tasks: Tasks, out: Slot, *parts: Any, axis: int) -> View:
    result, start = View.new(out.shape, out.dtype), 0
    for part in parts:
        tasks.fill(result[*(slice(None),) * axis, start : start + part.shape[axis]], part)
        start += part.shape[axis]
    return result


def _stack(tasks: Tasks, out: Slot, *parts: Any, axis: int) -> View:
    result = View.new(out.shape, out.dtype)
    for i, part in enumerate(parts):
        tasks.fill(result[*(slice(None),) * axis, i], part)
    return result


def _index(tasks: Tasks, out: Slot, x: View, *arrays: Any, key: Any) -> View | None:
    if not indexing.are_integers(arrays):
        return None
    return indexing.gather(tasks, x, key, arrays, out.shape) if arrays else x[key]


def _scatter(tasks: Tasks, out: Slot, *inputs: Any, keys: Any, shape: Shape) -> View | None:
    rest = iter(inputs)
    pieces = [(key, next(rest), [*islice(rest, key.count(index.ARRAY))]) for key in keys]
    if out.dtype == BOOL or not all(indexing.are_integers(arrays) for _, _, arrays in pieces):
        return None
    hits = np.zeros(shape, np.int32)
    if any(arrays for _, _, arrays in pieces):
        hits += 2  # an index array may hit any place twice
    for key, _, arrays in pieces:
        if not arrays:
            hits[key] += 1
    result = View.new(out.shape, out.dtype)
    if not hits.all() or hits.max() > 1:
        tasks.fill(result, 0)
    for key, part, arrays in pieces:
        if arrays:
            indexing.scatter(tasks, "accumulate", result, key, arrays, part)
        elif hits[key].max() > 1:
            tasks.write("add", result[key], result[key], part)
        else:
            tasks.fill(result[key], part)
    return result


def _set(tasks: Tasks, out: Slot, x: View, values: Any, *arrays: Any, key: Any) -> View | None:
    if not indexing.are_integers(arrays):
        return None
    result = View.new(out.shape, out.dtype)
    if can_donate(x):
        tasks.tasks.append(Task("move", result.squeezed(), (x.squeezed(),), x.dtype))
    else:
        tasks.fill(result, x)
    if arrays:
        indexing.scatter(tasks, "put", result, key, arrays, values)
    else:
        tasks.fill(result[key], values)
    return result


LOWERINGS: dict[str, Lowering] = {
    "identity": lambda tasks, out, x: x,
    "reshape": lambda tasks, out, x, shape: tasks.reshape(x, out.shape),
    "transpose": lambda tasks, out, x, axes: x.transposed(axes),
    "broadcast_to": lambda tasks, out, x, shape: x.broadcast(out.shape),
    "index": _index,
    "astype": _astype,
    "isnan": lambda tasks, out, x: tasks.test("not_equal", x, x),
    "isinf": _magnitude_test("equal"),
    "isfinite": _magnitude_test("less"),
    "within": _within,
    "sum": _reduction("sum"),
    "max": _reduction("max"),
    "min": _reduction("min"),
    "any": _reduction("max"),
    "all": _reduction("min"),
    "mean": _mean,
    "softmax": _softmax,
    "log_softmax": _log_softmax,
    "logsumexp": _logsumexp,
    "concatenate": _concatenate,
    "stack": _stack,
    "scatter": _scatter,
    "set": _set,
    "matmul": lower_products.matmul,
    "linear": lower_products.linear,
    "conv2d": lower_windows.conv2d,
    "conv2d_input": lower_windows.conv2d_input,
    "conv2d_weight": lower_windows.conv2d_weight,
    "max_pool2d": lower_windows.max_pool2d,
    "max_unpool2d": lower_windows.max_unpool2d,
}
