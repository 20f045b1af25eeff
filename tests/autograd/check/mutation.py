"""Random ten-op functions, and faults to plant in their ops.

The mutation test and benchmarks/gradcheck.py both draw from here, so they count the same things.
"""

from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np

from autograd import Op, Tensor, topological_order
from autograd.core.backward import sweep
from autograd.ops import windows
from autograd.ops.shape import astype_p
from tests.autograd.op_cases import CASES, apart, case, real

STEPS = 10
_CONV = {"stride": (1, 1), "padding": (1, 0), "dilation": (1, 1), "groups": 1}
_POOL = {"kernel": (2, 2), "stride": (1, 1), "padding": (0, 0)}


def _window(name, shapes, *domains, **options):
    op = getattr(windows, name)
    return case(name, lambda m, *xs: op(*xs, **options), shapes, *domains)


# The table of cases reaches these ops only through the rules of others.
WINDOWS = [
    _window("conv2d_input", "1242,2222", size=(3, 3), **_CONV),
    _window("conv2d_weight", "1242,1233", kernel=(2, 2), **_CONV),
    _window("max_unpool2d", "1222,1233", real, apart, **_POOL),
    _window("max_pick2d", "1233,1233", real, apart, **_POOL),
]
CAST = case("cast", lambda m, x: astype_p(x, dtype=x.dtype))  # `astype` skips a cast that is idle
ALL_CASES = [*CASES, *WINDOWS, CAST]
_TAKE_ANYTHING = {"relu", "abs", "maximum", "minimum", "clip", "clip_below", "hypot"}

# Carries one result into the shape and the domain that the next op needs. It is not in the op
# table, so no fault is ever planted in it.
bridge = Op(
    "bridge",
    lambda x, matrix, shift: (matrix @ np.ravel(x)).reshape(shift.shape) + shift,
    lambda g, out, x, matrix, shift: (g.ravel() @ matrix).reshape(x.shape),
)


@dataclass
class RandomFunction:
    """Ten cases of the op table, each fed by earlier results. It returns the last of them."""

    inputs: list
    steps: list  # (case, [(number of an earlier value, options of its bridge or None)])

    def __call__(self, *inputs):
        values = list(inputs)
        for step in self.steps:
            values.append(_run(step, values))
        return values[-1]


def _run(step, values):
    chosen, feeds = step
    return chosen.function(*[bridge(values[i], **how) if how else values[i] for i, how in feeds])


def _feed(rng, chosen, values, bridged):
    """A step that applies `chosen` to the latest value and to others before it."""
    last = values[-1]
    shapes = [last.shape if last.size <= 12 else (2, 3)] * len(chosen.domains)
    targets = chosen.arrays(rng, shapes=shapes if chosen.elementwise else None)
    feeds = []
    for domain, target in zip(chosen.domains, targets, strict=True):
        i = int(rng.integers(len(values))) if feeds else len(values) - 1
        x = values[i].numpy()
        # Where it can, an op takes a result as it is, with its zeros, ties and saturation.
        free = domain is real or chosen.name in _TAKE_ANYTHING
        if free and not bridged and x.shape == target.shape and np.abs(x).max() < 20:
            feeds.append((i, None))
        else:
            matrix = rng.normal(size=(target.size, x.size)) / np.sqrt(x.size + np.sum(x**2))
            shift = target - (matrix @ x.ravel()).reshape(target.shape)
            feeds.append((i, {"matrix": matrix, "shift": np.asarray(shift)}))
    return chosen, feeds


def random_function(seed, containing=None):
    """A right function. One of its steps is the case `containing`, if that is given."""
    rng = np.random.default_rng(seed)
    inputs = [rng.uniform(-2, 2, (2, 3)), rng.uniform(-2, 2, (2, 3))]
    values, steps = [Tensor(x, requires_grad=True) for x in inputs], []
    slot = rng.integers(STEPS) if containing else None
    while len(steps) < STEPS:
        planted = len(steps) == slot
        chosen = containing if planted else ALL_CASES[rng.integers(len(ALL_CASES))]
        step = _feed(rng, chosen, values, bridged=planted)
        result = _run(step, values)
        if planted or result.requires_grad:
            steps.append(step)
            values.append(result)
    return RandomFunction(inputs, steps)


# Each fault turns the right vjp, `right(g, out, inputs)`, into a wrong one.


def _scaled(factor):
    def fault(right, g, out, inputs):
        return right(g * factor, out, inputs)

    return fault


def _dropped_term(right, g, out, inputs):
    """One term of the chain rule's sum over the outputs is missing."""
    return right(g * (np.arange(np.size(g)) != np.size(g) // 2).reshape(np.shape(g)), out, inputs)


def _swapped_inputs(right, g, out, inputs):
    swappable = len(inputs) > 1 and np.shape(inputs[-1]) == np.shape(inputs[-2])
    if not swappable or any(np.asarray(x).dtype.kind != "f" for x in inputs[-2:]):
        return right(g, out, inputs)
    return right(g, out, (*inputs[:-2], inputs[-1], inputs[-2]))


FAULTS = {
    "sign": _scaled(-1.0),
    "factor 1.001": _scaled(1.001),
    "dropped term": _dropped_term,
    "swapped inputs": _swapped_inputs,
}


@contextmanager
def planted(op, fault):
    """Give `op` wrong rules for the length of a block."""
    rules, vjp = op.rules, op.vjp

    def wrong_rule(rule):
        def wrong(g, out, *inputs, **options):
            return fault(lambda g, out, xs: rule(g, out, *xs, **options), g, out, inputs)

        return rule and wrong

    def wrong_vjp(g, out, inputs, needed, **options):
        return fault(lambda g, out, xs: vjp(g, out, xs, needed, **options), g, out, inputs)

    op.rules, op.vjp = tuple(map(wrong_rule, rules)), vjp and wrong_vjp
    try:
        yield
    finally:
        op.rules, op.vjp = rules, vjp


def _calls(function, op):
    out = function(*[Tensor(x, requires_grad=True) for x in function.inputs])
    return [node for node in topological_order(out) if node.op is op]


def _local_gradient(node):
    leaves = [
        Tensor(x, requires_grad=True) if needed else x
        for x, needed in zip(node.saved[1:], node.needed, strict=True)
    ]
    out = node.op(*leaves, **node.options)
    found = sweep(out, np.asarray(np.random.default_rng(0).normal(size=out.shape)))
    tracked = [x for x in leaves if isinstance(x, Tensor) and found.get(x) is not None]
    return np.concatenate([np.zeros(0), *(np.ravel(found[x]) for x in tracked)])


def changes_derivative(function, op, fault):
    """Whether the wrong rule gives other numbers than the right one, at any call of the op."""
    calls = _calls(function, op)
    right = [_local_gradient(node) for node in calls]
    with planted(op, fault):
        wrong = [_local_gradient(node) for node in calls]
    return not all(np.allclose(a, b, 1e-5, 1e-9) for a, b in zip(right, wrong, strict=True))


def whole_gradient(function):
    """The gradient of a random weighting of the function's outputs."""
    leaves = [Tensor(x, requires_grad=True) for x in function.inputs]
    out = function(*leaves)
    out.backward(np.random.default_rng(0).normal(size=out.shape))
    return np.array([np.zeros(x.shape) if x.grad is None else x.grad.numpy() for x in leaves])


@cache
def cases_by_op():
    """For each op with a rule, the cases whose graph holds it."""
    found = {}
    for chosen in ALL_CASES:
        arrays = chosen.arrays(np.random.default_rng(0))
        out = chosen.function(*[Tensor(x, requires_grad=True) for x in arrays])
        for op in {node.op for node in topological_order(out)} - {None}:
            found.setdefault(op, []).append(chosen)
    return dict(sorted(found.items(), key=lambda item: item[0].name))


def mutants(op):
    """(name of the fault, fault, function) for each fault that changes the op's derivative."""
    cases = cases_by_op()[op]
    for number, (name, fault) in enumerate(FAULTS.items()):
        for attempt in range(12):  # a swap needs a case with two like inputs
            seed = [*op.name.encode(), number, attempt]
            function = random_function(seed, cases[(number + attempt) % len(cases)])
            if changes_derivative(function, op, fault):
                yield name, fault, function
                break
