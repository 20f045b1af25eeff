"""Anything whose gradient can be checked: one op, a whole function, a gradient of either."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograd.check.slopes import EPS, Line
from autograd.core.node import raw
from autograd.ops.operands import dtype_of, shape_of

Array = NDArray[Any]
Point = Sequence[Array]
Direction = dict[int, Array]  # a movement of some of the variables, by their number
Pullback = Callable[[Sequence[Any]], Sequence[Any]]

SINGLE = float(np.finfo(np.float32).eps)


def flat(parts: Iterable[Any]) -> Array:
    """Nodes, arrays and numbers as one float64 vector."""
    return np.concatenate([np.zeros(0), *(np.ravel(np.asarray(raw(part))) for part in parts)])


def length(x: Any) -> float:
    """The Euclidean length of the finite entries, safe from overflow."""
    x = np.abs(np.ravel(x))
    x = x[np.isfinite(x)]
    peak = float(x.max(initial=0))
    return peak and peak * float(np.linalg.norm(x / peak))


def as_data_of(like: Any, array: Array) -> Any:
    """`array` as a float, where it takes the place of one."""
    return float(array) if type(like) is float else array


def random_signed(rng: "np.random.Generator", shape: tuple[int, ...]) -> Array:
    """Random numbers of either sign, of which none is so small that its entry goes unchecked."""
    draws = rng.uniform(-1, 1, shape)
    return np.array(draws + np.copysign(0.5, draws))


def is_symmetric(x: Array) -> bool:
    return x.ndim >= 2 and x.shape[-1] == x.shape[-2] and np.allclose(x, x.swapaxes(-1, -2))


def epsilon(arrays: Iterable[Any]) -> float:
    """The machine epsilon of the narrowest floats among some arrays, or that of float64."""
    dtypes = {dtype_of(x) for x in arrays}
    return max([EPS, *(float(np.finfo(dtype).eps) for dtype in dtypes if dtype.kind == "f")])


class Lapse(NamedTuple):
    """What a rule must not do, whether or not its numbers are right."""

    problem: str  # completes "the rule ..."
    cause: str
    variable: int | None = None  # if it is the rule of one input alone


class Sweep(NamedTuple):
    """The gradients at a point, and how exact they and the values there can be."""

    gradients: list[Array]
    noise: float
    precision: float
    resolution: float  # the machine epsilon of the values alone


class Subject:
    """A function of some float64 arrays, at the `point` where it is to be checked.

    Its outputs are folded into one number by random `weights`, the upstream gradient. With all
    weights 1, the errors of a softmax's rule would cancel, and a rule could ignore `g` unseen.
    """

    point: Point
    symmetric: Collection[int] = ()  # the variables that stand for symmetric matrices
    upstream_name = ""  # what a rule calls the upstream gradient, if the subject is a rule
    whole = False  # it is the user's function, and no rule that gets an upstream gradient
    pinned = False  # its gradient is known at the point alone

    # What an adapter gives

    def outputs(self, point: Point) -> list[Any]:
        """The arrays of floats that the function gives at `point`."""
        raise NotImplementedError

    def pullback(self, point: Point) -> Pullback:
        """Run forward. The result takes each output's gradient to each variable's, or None."""
        raise NotImplementedError

    def pullback_twice(self, point: Point, upstream: Sequence[Any]) -> Pullback:
        """The pullback of the gradients, to the variables and then to the `upstream` gradients."""
        raise NotImplementedError

    def derivative(self, by_upstream: bool = False) -> "Subject":
        """The gradient as a subject, whose own gradient holds the second derivatives."""
        return GradientOf(self, by_upstream)

    def lapse(self) -> Lapse | None:
        """What the rules do wrong, apart from their numbers."""
        return None

    def guesses(self, i: int) -> dict[str, Array]:
        """Mistakes that only this kind of code can make, each with the gradient if mended."""
        return {}

    # What follows from that

    def values(self, point: Point) -> Array:
        """All outputs at `point`, as one vector."""
        return flat(self.outputs(point))

    def gradients(self, point: Point, weights: Array | None = None) -> list[Array]:
        """The claimed gradient of the weighted outputs, for each variable."""
        upstream = self.upstream(self.weights if weights is None else weights)
        return self.filled(self.pullback(point)(upstream))

    def filled(self, gradients: Sequence[Any]) -> list[Array]:
        """A float64 array for each variable, of zeros where no gradient arrived."""
        return [
            np.zeros(x.shape) if g is None else np.asarray(g, np.float64)
            for g, x in zip(gradients, self.point, strict=True)
        ]

    def upstream(self, weights: Array) -> list[Any]:
        """A vector of weights, cut into a gradient for each output."""
        parts = np.split(weights, np.cumsum([np.size(y) for y in self.shapes])[:-1])
        return [
            as_data_of(y, part.reshape(shape_of(y)))
            for y, part in zip(self.shapes, parts, strict=True)
        ]

    def _allowed(self, i: int, way: Array) -> Array:
        """The part of a movement of variable `i` that keeps it in its domain."""
        return (way + way.swapaxes(-1, -2)) / 2 if i in self.symmetric else way

    @cached_property
    def shapes(self) -> list[Any]:
        """For each output, raw data of its kind and shape."""
        return self.outputs(self.point)

    @cached_property
    def base(self) -> Array:
        return self.values(self.point)

    @cached_property
    def finite(self) -> Array:
        """Which outputs have a slope to measure."""
        return np.isfinite(self.base)

    @cached_property
    def weights(self) -> Array:
        if self.base.size == 1 and self.whole:  # the report's numbers are then the gradient itself
            return 1.0 * self.finite
        weights = random_signed(np.random.default_rng(0), self.base.shape)
        weights[:1] = -np.abs(weights[:1])  # a lone weight must expose a rule that drops its sign
        # The round-off of a huge output must not drown the slopes of the others.
        sizes = np.where(self.finite, np.abs(self.base), 0)
        usual = max(1.0, np.sort(sizes)[sizes.size // 4]) if sizes.size else 1.0
        scaled: Array = weights * self.finite / np.maximum(1, sizes / (100 * usual))
        return scaled

    @cached_property
    def _first_sweep(self) -> Sweep:
        return self._sweep()

    def _sweep(self) -> Sweep:
        """The first sweep, for code whose insides cannot be seen."""
        gradients = self.pullback(self.point)(self.upstream(self.weights))
        analytic = [self._allowed(i, g) for i, g in enumerate(self.filled(gradients))]
        # Rounding an input or an output moves the result by its gradient times its last digit.
        sizes = [length(g * x) for g, x in zip(analytic, self.point, strict=True)]
        size = length([length(self.weights * self.base), *sizes])
        scatter, steepness, eps = self._roughness()
        # A cast to float32 shows as scatter. At a minimum, only the slopes nearby give it a scale.
        hidden = SINGLE if scatter > 1e6 * EPS * max(size, steepness) else EPS
        return Sweep(
            analytic,
            noise=max(2 * EPS * size, eps * size / 2, scatter),
            precision=max(eps, hidden, epsilon(g for g in gradients if g is not None)),
            resolution=max(eps, hidden),
        )

    def _roughness(self) -> tuple[float, float, float]:
        """The round-off and the slope that show along a few tiny steps, and the outputs' epsilon.

        Fourth differences cancel what is smooth (Moré and Wild, "Estimating computational
        noise"), and their median is deaf to a kink on the way.
        """
        rng = np.random.default_rng(3)
        way = {
            i: random_signed(rng, x.shape) * np.nan_to_num(x, posinf=0, neginf=0)
            for i, x in enumerate(self.point)
        }
        changes = [self.moved(way, 3e-7 * k) for k in range(1, 12)]
        totals = [self.weights @ change for change in changes]
        rough = np.abs(np.diff(totals, 4))
        scatter = float(np.median(rough)) if np.isfinite(rough).all() else 0.0
        # A Python float may have come from a float32, whose 24 bits it then fills.
        digits = np.frexp((self.base + changes[-1])[self.finite])[0]
        narrow = not (digits * 2**24 % 1).any() and (digits * 2**12 % 1).any()
        steepness = float(np.median(np.abs(np.diff(totals)))) / 3e-7
        return scatter, steepness, max(epsilon(self.shapes), SINGLE if narrow else EPS)

    @property
    def analytic(self) -> list[Array]:
        """The claimed gradients at the point."""
        return self._first_sweep.gradients

    @property
    def noise(self) -> float:
        """The round-off in the weighted sum of the outputs."""
        return self._first_sweep.noise

    @property
    def precision(self) -> float:
        """The machine epsilon of the narrowest floats in the computation."""
        return self._first_sweep.precision

    @property
    def coarse(self) -> bool:
        """Whether the values carry the round-off of float32, although the point is in float64."""
        return self._first_sweep.resolution > EPS

    def repeatable(self, times: int = 1) -> bool:
        """Whether the same point gives the same outputs again."""
        return all(
            np.array_equal(self.base, self.values(self.point), equal_nan=True) for _ in range(times)
        )

    def moved(self, direction: Direction, step: float) -> Array:
        """The change in each output after a step; NaN if the step leaves the domain."""
        point = list(self.point)
        for i, way in direction.items():
            point[i] = np.asarray(point[i] + step * self._allowed(i, way))
        try:
            values = self.values(point)
        except Exception:  # a function may guard its domain with any error, or an assert
            self.values(self.point)  # if this raises too, the step was not to blame
            return np.full(self.base.shape, np.nan)
        if values.shape != self.base.shape:  # a mask has picked other entries
            return np.full(self.base.shape, np.nan)
        return np.where(self.finite, values - self.base, 0)

    def line(self, direction: Direction, weights: Array | None = None) -> Line:
        """The weighted outputs along a direction that is in units of the variables' sizes."""
        w = self.weights if weights is None else weights
        noise = (
            self.noise
            if weights is None
            else 2 * self._first_sweep.resolution * length(w * self.base)
        )

        def change(step: float) -> float:
            total = float(w @ self.moved(direction, step))
            return total if math.isfinite(total) else math.nan

        return Line(change, noise, 1.0, 1e-7 if self.coarse else 1e-13, self.coarse)

    def along_entry(self, i: int, entry: int, weights: Array | None = None) -> Line:
        """The weighted outputs as a function of one entry of variable `i`."""
        way = np.zeros(self.point[i].shape)
        way.flat[entry] = 1
        size = abs(float(self.point[i].flat[entry]))
        line = self.line({i: way}, weights)
        line.longest, line.shortest = max(size, 1.0), max(line.shortest * (size or 1.0), 1e-300)
        return line


class GradientOf(Subject):
    """The gradient of another subject.

    With `by_upstream`, the upstream gradients are more variables, the last ones: in a longer
    graph they depend on the inputs too.
    """

    def __init__(self, first: Subject, by_upstream: bool) -> None:
        self.first, self.symmetric = first, first.symmetric
        upstream = first.upstream(first.weights) if by_upstream else []
        self.point = [*first.point, *map(np.asarray, upstream)]

    def parted(self, point: Point) -> tuple[Point, Array]:
        """The first subject's point, and its weights."""
        count = len(self.first.point)
        return point[:count], flat(point[count:]) if point[count:] else self.first.weights

    def outputs(self, point: Point) -> list[Any]:
        return self.first.gradients(*self.parted(point))

    def pullback(self, point: Point) -> Pullback:
        inner, weights = self.parted(point)
        pull = self.first.pullback_twice(inner, self.first.upstream(weights))
        return lambda upstream: pull(upstream)[: len(point)]
