"""What each op becomes in native code. An op without a lowering runs on NumPy."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.jit.native import draws, indexing, lower_products, lower_windows, maths
from autograd.jit.native.builder import BOOL, Builder
from autograd.jit.native.donation import can_donate
from autograd.jit.native.ir import Buffer, BufferView, Dtype, Operand, Task
from autograd.jit.program import Program, Slot, Step
from autograd.ops import index
from autograd.ops.operands import Shape
from autograd.ops.random import Draw

# Each takes the builder, the output's slot, and the op's inputs and options. It returns the view
# of the result, or None to leave the op to NumPy.
Lowering = Callable[..., BufferView | None]
DTYPES = frozenset(map(np.dtype, ["?", "u1", "i1", "i2", "i4", "i8", "f4", "f8"]))
_FEW = 256  # up to this many entries, a call to the C library for each beats a trip to NumPy


def lower(builder: Builder, program: Program, views: dict[Slot, BufferView]) -> None:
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
                views |= {x: builder.copy(views[x]) for x in slices}
        inputs = [views[x] if isinstance(x, Slot) else x for x in step.inputs]
        views[step.output] = _lower_step(builder, step, inputs)
        sharing[views[step.output].buffer].append(step.output)


def _slots(step: Step) -> list[Slot]:
    return [x for x in step.inputs if isinstance(x, Slot)]


def _lower_step(builder: Builder, step: Step, inputs: list[Operand]) -> BufferView:
    """Append the tasks for one step, whose inputs are given as views and numbers."""
    out, result = step.output, None
    fits = all(x.dtype in DTYPES and 0 not in x.shape for x in (out, *_slots(step)))
    if fits and step.op.builtin:
        name = step.op.name
        if name in COMPARISONS:
            result = _compare(builder, step, inputs)
        elif name in ELEMENTWISE:
            result = _elementwise(builder, name, out, inputs)
        elif name == "power":
            result = _power(builder, step, *inputs)
        elif name in maths.FROM_LIBM:
            result = _from_libm(builder, name, out, *inputs)
        elif isinstance(step.op, Draw):
            result = draws.lower(builder, step)
        elif name in LOWERINGS:
            result = LOWERINGS[name](builder, out, *inputs, **step.options)
    if result is None:
        if hasattr(step.op, "native_stage"):  # a scan, which needs contiguous arrays
            inputs = [builder.contiguous(x) if isinstance(x, BufferView) else x for x in inputs]
        result = BufferView.new(out.shape, out.dtype)
        builder.tasks.append(Task("numpy", result, tuple(inputs), out.dtype, step))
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


def _elementwise(
    builder: Builder, name: str, out: Slot, inputs: list[Operand]
) -> BufferView | None:
    if out.dtype.kind not in ELEMENTWISE[name] or not _representable(inputs, out.dtype):
        return None
    return builder.map(name, *inputs, dtype=out.dtype)


def _compare(builder: Builder, step: Step, inputs: list[Operand]) -> BufferView | None:
    kinds = [(0.0 if x.weak else x.dtype) if isinstance(x, Slot) else x for x in step.inputs]
    dtype = np.result_type(*kinds)
    return (
        builder.predicate(step.op.name, *inputs, dtype=dtype)
        if _representable(inputs, dtype)
        else None
    )


def _representable(inputs: list[Operand], dtype: Dtype) -> bool:
    numbers = [x for x in inputs if not isinstance(x, BufferView)]
    return dtype.kind not in "iu" or all(
        np.iinfo(dtype).min <= x <= np.iinfo(dtype).max for x in numbers
    )


def _power(builder: Builder, step: Step, a: Operand, b: Operand) -> BufferView | None:
    out = step.output
    if out.dtype.kind != "f":
        return None
    if isinstance(a, BufferView) and not isinstance(b, BufferView) and b in (1, 2, 3, 4, -1):
        a = builder.cast(a, out.dtype)
        result = a if b >= 1 else builder.map("reciprocal", a)
        for _ in range(int(b) - 1):
            result = builder.map("multiply", result, a)
        return result
    if isinstance(b, BufferView) and math.prod(out.shape) <= _FEW:
        return _from_libm(builder, "power_or_sqrt" if _takes_sqrt(step) else "power", out, a, b)
    if b == 0.5:
        return builder.map("sqrt" if _takes_sqrt(step) else "power_half", a, dtype=out.dtype)
    return _from_libm(builder, "power", out, a, b)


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


def _from_libm(builder: Builder, name: str, out: Slot, *inputs: Operand) -> BufferView | None:
    fits = out.dtype.kind == "f" and math.prod(out.shape) <= _FEW
    return builder.map(name, *inputs, dtype=out.dtype) if fits else None


def _astype(builder: Builder, out: Slot, x: BufferView, dtype: Dtype) -> BufferView | None:
    # What NaN or a huge float becomes as an integer is left undefined by LLVM.
    return None if x.dtype.kind == "f" and out.dtype.kind in "iu" else builder.cast(x, out.dtype)


def _magnitude_test(kind: str) -> Lowering:
    def lowering(builder: Builder, out: Slot, x: BufferView) -> BufferView | None:
        return (
            builder.predicate(kind, builder.map("abs", x), math.inf)
            if x.dtype.kind == "f"
            else None
        )

    return lowering


def _within(
    builder: Builder, out: Slot, x: BufferView, low: float, high: float, message: str
) -> BufferView:
    above, below = (
        builder.predicate(kind, x, bound, dtype=np.result_type(x.dtype, 0.0))
        for kind, bound in (("greater_equal", low), ("less_equal", high))
    )
    builder.check(builder.predicate("logical_not", builder.predicate("bitwise_and", above, below)))
    return builder.constant(np.array(True))


# Reductions


def _reduction(kind: str) -> Lowering:
    def lowering(
        builder: Builder, out: Slot, x: BufferView, axis: Shape, keepdims: bool
    ) -> BufferView:
        return builder.reshape(builder.reduce(kind, x, axis, out.dtype), out.shape)

    return lowering


def _mean(builder: Builder, out: Slot, x: BufferView, axis: Shape, keepdims: bool) -> BufferView:
    total = builder.reduce("sum", x, axis, out.dtype)
    return builder.reshape(builder.map("divide", total, x.size // total.size), out.shape)


def _softmax(builder: Builder, out: Slot, x: BufferView, axis: Shape) -> BufferView:
    x = builder.cast(x, out.dtype)
    weights = builder.map("exp", builder.map("subtract", x, builder.reduce("max", x, axis)))
    return builder.map(
        "multiply", weights, builder.map("reciprocal", builder.reduce("sum", weights, axis))
    )


def _log_softmax(builder: Builder, out: Slot, x: BufferView, axis: Shape) -> BufferView:
    x = builder.cast(x, out.dtype)
    shifted = builder.map("subtract", x, builder.reduce("max", x, axis))
    total = builder.reduce("sum", builder.map("exp", shifted), axis)
    return builder.map("subtract", shifted, builder.map("log", total))


def _logsumexp(
    builder: Builder, out: Slot, x: BufferView, axis: Shape, keepdims: bool
) -> BufferView:
    x = builder.cast(x, out.dtype)
    peak = builder.reduce("max", x, axis)
    peak = builder.map("gate", peak, builder.predicate("less", builder.map("abs", peak), math.inf))
    terms = builder.map("exp", builder.map("subtract", x, peak))
    # The ones are added apart, or a small rest would be rounded away.
    ones = builder.cast(builder.predicate("equal", terms, 1), out.dtype)
    rest = builder.reduce("sum", builder.map("subtract", terms, ones), axis)
    extra_ones = builder.map("subtract", builder.reduce("sum", ones, axis), 1)
    total = builder.map("add", builder.map("log1p", builder.map("add", rest, extra_ones)), peak)
    return builder.reshape(total, out.shape)


# Arrays made of pieces


def _concatenate(builder: Builder, out: Slot, *parts: BufferView, axis: int) -> BufferView:
    result, start = BufferView.new(out.shape, out.dtype), 0
    for part in parts:
        builder.fill(result[*(slice(None),) * axis, start : start + part.shape[axis]], part)
        start += part.shape[axis]
    return result


def _stack(builder: Builder, out: Slot, *parts: BufferView, axis: int) -> BufferView:
    result = BufferView.new(out.shape, out.dtype)
    for i, part in enumerate(parts):
        builder.fill(result[*(slice(None),) * axis, i], part)
    return result


def _index(
    builder: Builder, out: Slot, x: BufferView, *arrays: BufferView, key: index.Key
) -> BufferView | None:
    if not indexing.are_integers(arrays):
        return None
    return indexing.gather(builder, x, key, arrays, out.shape) if arrays else x[key]


def _scatter(
    builder: Builder, out: Slot, *inputs: Any, keys: Sequence[index.Key], shape: Shape
) -> BufferView | None:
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
    result = BufferView.new(out.shape, out.dtype)
    if not hits.all() or hits.max() > 1:
        builder.fill(result, 0)
    for key, part, arrays in pieces:
        if arrays:
            indexing.scatter(builder, "accumulate", result, key, arrays, part)
        elif hits[key].max() > 1:
            builder.write("add", result[key], result[key], part)
        else:
            builder.fill(result[key], part)
    return result


def _set(
    builder: Builder, out: Slot, x: BufferView, values: Operand, *arrays: BufferView, key: index.Key
) -> BufferView | None:
    if not indexing.are_integers(arrays):
        return None
    result = BufferView.new(out.shape, out.dtype)
    if can_donate(x):
        builder.tasks.append(Task("move", result.squeezed(), (x.squeezed(),), x.dtype))
    else:
        builder.fill(result, x)
    if arrays:
        indexing.scatter(builder, "put", result, key, arrays, values)
    else:
        builder.fill(result[key], values)
    return result


LOWERINGS: dict[str, Lowering] = {
    "identity": lambda builder, out, x: x,
    "copy": lambda builder, out, x, order: x,
    "reshape": lambda builder, out, x, shape: builder.reshape(x, out.shape),
    "transpose": lambda builder, out, x, axes: x.transposed(axes),
    "broadcast_to": lambda builder, out, x, shape: x.broadcast(out.shape),
    "index": _index,
    "astype": _astype,
    "to_integer": lambda builder, out, x, dtype: builder.cast(x, out.dtype),  # of whole numbers
    "fixed_point": lambda builder, out, x, *operands, **how: x,  # which is the solution
    "isnan": lambda builder, out, x: builder.predicate("not_equal", x, x),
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
