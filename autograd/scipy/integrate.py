"""Ordinary differential equations and sums of samples, as in `scipy.integrate`."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.tensor import Tensor, as_tensor
from autograd.modes import local, no_grad, switch
from autograd.ops import reduce
from autograd.ops.arrange import pad
from autograd.ops.elementwise import absolute, clip, identity, maximum, minimum, select, sqrt
from autograd.ops.logic import isfinite, isnan, require_within
from autograd.ops.operands import stack_if_list
from autograd.ops.shape import astype, concatenate, moveaxis, operand, reshape
from autograd.ops.statistics import cumsum
from autograd.transforms.control import Tensors, WhileLoop, as_floats, as_results
from autograd.transforms.loops import copied
from autograd.transforms.trace import leaves, rebuilt

__all__ = ["cumulative_trapezoid", "odeint", "trapezoid"]

Slope = Callable[[Tensor, Tensor], Tensor]

# The Runge-Kutta pair of Dormand and Prince. Each row has the weights of the slopes so far, which
# add up to the fraction of the step at which the next slope is taken. The last gives the result.
_STAGES = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
_HUGE = 1e300  # in place of infinity, which `detect_anomaly` would report
_FRACTIONS = 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1.0, 1.0
_ERROR = 71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40


def odeint(
    func: Callable[..., ArrayLike],
    y0: ArrayLike,
    t: ArrayLike,
    args: Sequence[object] = (),
    *,
    rtol: float | None = None,
    atol: ArrayLike | None = None,
    hmax: float = 0.0,
    mxstep: int = 0,
    tfirst: bool = False,
) -> Tensor:
    """The solution of dy/dt = func(y, t, *args) at the times `t`, with a row for each.

    It is differentiable by `y0`, `t`, `args` and whatever else `func` uses, such as a module's
    weights. The backward pass calls `func` again instead of keeping the graph of each step. The
    method is the adaptive, explicit one of Dormand and Prince, so a stiff problem takes many steps.

    Args:
        func: the slope, in the shape of `y`. It gets Tensors.
        y0: the state at `t[0]`. A number counts as a vector of one.
        t: the times, in rising or falling order.
        args: further arguments of `func`.
        rtol: the relative error that a step may have. None is 1.5e-8, or 1e-5 in float32.
        atol: likewise the absolute error, as one number or one for each entry.
        hmax: the longest step. 0 sets no limit.
        mxstep: the most steps between two times, beyond which it raises. 0 stands for 10,000.
        tfirst: whether the function is `func(t, y, *args)`.

    >>> odeint(lambda y, t, k: -k * y, 1.0, [0.0, 1.0], args=(2.0,)).round(5)
    array([[1.     ],
           [0.13534]])
    """
    if not isinstance(args, tuple | list):
        raise TypeError("the further arguments of odeint's function go in a tuple: args=(k,)")
    given = y0, t, args
    y, times = (identity(as_floats(as_tensor(stack_if_list(x)))) for x in (y0, t))
    y, times = y if y.ndim else reshape(y, (1,)), astype(times, np.float64)
    if times.ndim != 1 or not times.size:
        raise ValueError(f"odeint needs a vector of times, got shape {times.shape}")
    args = rebuilt(args, map(copied, leaves(args)))  # the caller may change them before backward()

    def slope(y: Tensor, time: Tensor) -> Tensor:
        pair = identity(y), astype(time, np.finfo(y.dtype).dtype)
        result = as_tensor(stack_if_list(func(*(pair[::-1] if tfirst else pair), *args)))
        if result.shape != y.shape and (result.size, y.size) != (1, 1):
            raise ValueError(f"the function of odeint gives shape {result.shape} for {y.shape}")
        return identity(result) if result.shape == y.shape else reshape(result, y.shape)

    first = slope(y, times[0])
    rows = [y[None]]
    y = select(True, y, first)  # as wide and as tracked as the slope, like all later states
    if len(times) > 1 and y.size:
        usual = max(1.49012e-8, 100 * float(np.finfo(y.dtype).eps))
        method = _Method(
            slope, usual if rtol is None else rtol, usual if atol is None else atol, hmax, mxstep
        )
        spans, zero = times[1:] - times[:-1], as_tensor(0.0)
        with no_grad():
            require_within(isfinite(spans), 1, 1, "the times of odeint must be finite")
            turns = reduce.any(spans > 0) & reduce.any(spans < 0)
            require_within(turns, 0, 0, "the times of odeint must be in rising or falling order")
            limit = _limit_at_rest(slope, y, first, times)
        init = [y, astype(first, y.dtype), zero, limit, limit, as_tensor(_HUGE), zero]
        xs, sample = [times[:-1], spans], partial(slope, y, times[0])
        loop = WhileLoop(method.step, init, as_tensor(True), xs, [func], True, sample)
        rows += loop.run()[1]
    solution: Tensor = as_results([concatenate(rows if y.size else rows * len(times))], given)[0]
    return solution


def _limit_at_rest(slope: Slope, y: Tensor, first: Tensor, times: Tensor) -> Tensor:
    """The longest step for as long as the solution has hardly moved.

    At an equilibrium every step has an error of 0, however long it is, but its derivative is right
    only if it is short. So it is set by the time, and by how fast a small disturbance changes.
    """
    size = (1 + reduce.max(absolute(y))) * math.sqrt(np.finfo(y.dtype).eps)
    direction: Any = (np.arange(1, y.size + 1) * 0.618034 % 1).reshape(y.shape).astype(y.dtype)
    rate: Any = 1.0
    for _ in range(2):  # a power iteration: one round would be misled by entries of unlike units
        change = (slope(y + size * direction, times[0]) - first) / size
        gain = reduce.max(absolute(change))
        direction, rate = change / select(gain > 0, gain, 1.0), rate * sqrt(gain)
    span = absolute(times[-1] - times[0])
    span = select(span > 0, span, 1.0)
    return span / clip(select(isnan(rate), 0.0, 3 * rate * span), 100.0, 5000.0)


def _weighted(weights: Sequence[float], slopes: Tensors) -> Tensor:
    terms = [weight * k for weight, k in zip(weights, slopes, strict=True) if weight]
    return sum(terms[1:], terms[0])


class _Attempt(NamedTuple):
    """The six states at which a step takes a slope, and the slopes with the first in front."""

    states: Tensors  # the last is the result
    slopes: Tensors


class _Method:
    """Adaptive steps between two times."""

    def __init__(self, slope: Slope, rtol: float, atol: Any, hmax: float, mxstep: int) -> None:
        self.slope, self.rtol, self.atol = slope, rtol, stack_if_list(atol)
        self.hmax, self.mxstep = hmax or _HUGE, mxstep or 10_000

    def attempt(self, y: Tensor, first: Tensor, time: Tensor, h: Tensor) -> _Attempt:
        """A step of length `h` from the state `y`, whose slope is `first`."""
        states, slopes, narrow = [], [first], astype(h, np.finfo(y.dtype).dtype)
        for weights, fraction in zip(_STAGES, _FRACTIONS, strict=True):
            states.append(y + narrow * _weighted(weights, slopes))
            slopes.append(astype(self.slope(states[-1], time + fraction * h), y.dtype))
        return _Attempt(states, slopes)

    def measure(self, y: Tensor, attempt: _Attempt, h: Tensor) -> tuple[Tensor, Tensor]:
        """The estimated error of a step, and how far it has moved, in units of the tolerance."""
        new = attempt.states[-1]
        scale = self.atol + self.rtol * maximum(absolute(y), absolute(new))
        scale = maximum(scale, float(np.finfo(y.dtype).tiny))
        error = h * reduce.max(absolute(_weighted(_ERROR, attempt.slopes)) / scale)
        return select(isnan(error), _HUGE, error), reduce.max(absolute(new - y) / scale)

    def step(self, carry: Tensors, interval: Tensors) -> tuple[Tensors, Tensor]:
        """Try one step, and say whether the interval needs more.

        `done` is the fraction of the interval that lies behind, and `h` the length to try. Steps
        are constant fractions to the gradient, which so reaches the times too.
        """
        (y, first, done, h, at_rest, stable, tries), (start, span) = carry, interval
        observer = local.modes.observer
        can_branch = observer is None or not (observer.maps or observer.is_speculative)
        with no_grad():
            length, h = absolute(span), minimum(h, self.hmax)
            is_last = h >= length * (1 - done)
            share = select(is_last, 1 - done, h / maximum(length, h))
        time = start + done * span
        with switch("tracking", local.modes.tracking and can_branch):
            attempt = self.attempt(y, first, time, share * span)
        with no_grad():
            taken = share * length
            error, motion = self.measure(y, attempt, taken)
            accepted = error <= 1
            ends = accepted & is_last
            at_rest = select(motion > 1e-3, _HUGE, at_rest)
            stable = select(accepted, _stable_limit(attempt, taken, stable), stable)
            better = taken * clip(0.9 * maximum(error, 1e-10) ** -0.2, 0.2, 10.0)
            h = minimum(select(ends, maximum(h, better), better), minimum(at_rest, stable))
            share = select(accepted, share, 0.0)
            done, tries = select(ends, 0.0, done + share), select(ends, 0.0, tries + 1)
            self._require_progress(tries, h * 1e16 > length * done, h > length * 1e-100)
        if can_branch:
            y, first = (attempt.states[-1], attempt.slopes[-1]) if accepted else (y, first)
        elif local.modes.tracking:
            # `vmap` and `compile` cannot skip a rejected step, whose graph may hold NaN. So the
            # step is taken again for the graph, with the length 0 if it was rejected.
            (*_, y), (*_, first) = self.attempt(y, first, time, share * span)
        else:
            y = select(accepted, attempt.states[-1], y)
            first = select(accepted, attempt.slopes[-1], first)
        return [y, first, done, h, at_rest, stable, tries], ~ends

    def _require_progress(self, tries: Tensor, moves: Tensor, is_long: Tensor) -> None:
        require_within(
            moves & is_long,
            1,
            1,
            "odeint's steps have shrunk to nothing: the solution or its slope is NaN or grows "
            "without bound, or rtol and atol are too small.",
        )
        require_within(
            tries,
            0,
            self.mxstep,
            f"odeint needs more than mxstep={self.mxstep} steps between two times. The problem may "
            "be stiff. Raise mxstep, or write an implicit method with scan and a linear solve.",
        )


def _stable_limit(attempt: _Attempt, taken: Tensor, before: Tensor) -> Tensor:
    """The longest step that still damps a disturbance as the equation does.

    Near a steady state the error alone lets steps grow to the edge of stability, where the state is
    right but its derivative is not. The last two slopes are taken at one time, so their difference
    tells how fast a disturbance changes, unless it is lost in rounding.
    """
    (*_, y6, y7), (*_, k6, k7) = attempt
    apart = reduce.max(absolute(y7 - y6))
    is_known = apart > 100 * float(np.finfo(y7.dtype).eps) * reduce.max(absolute(y7))
    change = reduce.max(absolute(k7 - k6))
    limit = maximum(apart / maximum(astype(change, np.float64), 1e-100), taken / 4)
    return select(is_known, minimum(limit, 1.2 * before), before)


def _areas(y: Any, x: Any, dx: Any, axis: int) -> Tensor:
    """The area of each trapezoid, along the last axis."""
    y = moveaxis(operand(y), axis, -1)
    if x is not None:
        x = operand(x)
        x = x if x.ndim == 1 else moveaxis(x, axis, -1)
        if x.shape[-1] != y.shape[-1]:
            raise ValueError(f"there are {x.shape[-1]} points in x for {y.shape[-1]} values in y")
        dx = x[..., 1:] - x[..., :-1]
    areas: Tensor = dx * (y[..., 1:] + y[..., :-1]) / 2
    return areas


def trapezoid(
    y: ArrayLike, x: ArrayLike | None = None, dx: ArrayLike = 1.0, axis: int = -1
) -> Tensor:
    """The integral of the straight lines between samples.

    Args:
        y: the samples.
        x: where they were taken.
        dx: their spacing, if there is no `x`.
        axis: the axis along which they lie.
    """
    return reduce.sum(_areas(y, x, dx, axis), -1)


def cumulative_trapezoid(
    y: ArrayLike,
    x: ArrayLike | None = None,
    dx: ArrayLike = 1.0,
    axis: int = -1,
    initial: float | None = None,
) -> Tensor:
    """`trapezoid`, up to each sample after the first.

    Args:
        y: the samples.
        x: where they were taken.
        dx: their spacing, if there is no `x`.
        axis: the axis along which they lie.
        initial: 0 puts a 0 in front, for the first sample.
    """
    if initial not in (None, 0):
        raise ValueError(f"initial must be None or 0, got {initial!r}")
    sums = cumsum(_areas(y, x, dx, axis), -1)
    sums = sums if initial is None else pad(sums, [(0, 0)] * (sums.ndim - 1) + [(1, 0)])
    return moveaxis(sums, -1, axis)
