"""Anything whose gradient can be checked: one op, a whole function, a gradient of either."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd.check.differences import EPS, Line
from autograd.core.node import raw
from autograd.ops.operands import dtype_of, shape_of

Array = NDArray[Any]
Point = Sequence[Array]
Direction = dict[int, Array]  # a movement of some of the variables, by their number
Data = Array | float  # a Value's data is a float
Pullback = Callable[[Sequence[Data]], Sequence[Data | None]]  # a vector-Jacobian product

EPS32 = float(np.finfo(np.float32).eps)


def flat(parts: Iterable[Any]) -> Array:
    """Nodes, arrays and numbers as one float64 vector."""
    return np.concatenate([np.zeros(0), *(np.ravel(np.asarray(raw(part))) for part in parts)])


def norm(x: ArrayLike) -> float:
    """The Euclidean norm of the finite entries, safe from overflow."""
    sizes = np.abs(np.ravel(x))
    sizes = sizes[np.isfinite(sizes)]
    peak = float(sizes.max(initial=0))
    return peak and peak * float(np.linalg.norm(sizes / peak))


def as_data_of(like: object, array: Data) -> Data:
    """`array` as a float or as complex numbers, where it takes the place of those."""
    if isinstance(like, np.ndarray) and like.dtype.kind == "c":
        return np.asarray(np.matmul(array, [1, 1j]))
    return float(array) if type(like) is float else array


def random_signed(rng: "np.random.Generator", shape: tuple[int, ...]) -> Array:
    """Random numbers of either sign, of which none is so small that its entry goes unchecked."""
    draws = rng.uniform(-1, 1, shape)
    return np.array(draws + np.copysign(0.5, draws))


def entry_sizes(x: Array) -> Array:
    """How far to move each entry: by its own size, but by no less than the root mean square."""
    size = np.abs(np.where(np.isfinite(x), x, 0))
    usual = norm(size) / math.sqrt(x.size or 1) or 1.0
    sizes: Array = np.maximum(size, usual) * np.isfinite(x)
    return sizes


def as_real(x: Array) -> Array:
    """A float64 array. Complex numbers get a last axis for their real and imaginary parts."""
    return np.array(real_data(np.asarray(x)), np.float64)


def real_data(x: Any) -> Any:
    """Complex numbers laid out as by `as_real`, in their own precision; all else as it is."""
    return (
        np.stack([x.real, x.imag], -1)
        if isinstance(x, np.ndarray | np.generic) and x.dtype.kind == "c"
        else x
    )


def conjugate(x: Data) -> Array:
    """The complex conjugate of an array that `as_real` gave."""
    return np.multiply(x, [1.0, -1.0])


def is_symmetric(x: Array) -> bool:
    """Whether `x` holds symmetric matrices, or Hermitian ones if it is complex."""
    square = x.ndim >= 2 and x.shape[-1] == x.shape[-2]
    return square and np.allclose(x, x.swapaxes(-1, -2).conj())


def epsilon(arrays: Iterable[Any]) -> float:
    """The machine epsilon of the narrowest floats among some arrays, or that of float64."""
    dtypes = {dtype_of(x) for x in arrays}
    return max([EPS, *(float(np.finfo(dtype).eps) for dtype in dtypes if dtype.kind == "f")])


class Violation(NamedTuple):
    """A fault of a rule other than a wrong number, such as a write to its argument."""

    problem: str  # completes "the rule ..."
    cause: str
    variable: int | None = None  # if it is the rule of one input alone


class Baseline(NamedTuple):
    """The gradients at a point, and how exact they and the values there can be."""

    gradients: list[Array]
    noise: float  # the round-off in the weighted sum of the outputs
    precision: float  # the machine epsilon of the narrowest floats, gradients included
    resolution: float  # the machine epsilon of the values alone


class Differentiable:
    """A function of some float64 arrays, at the `point` where it is to be checked.

    Its outputs are folded into one number by random `weights`, the upstream gradient. With all
    weights 1, the errors of a softmax's rule would cancel, and a rule could ignore `g` unseen.
    """

    point: Point
    symmetric: Collection[int] = ()  # the variables that stand for symmetric matrices
    complex_inputs: Collection[int] = ()  # the variables in the layout of `as_real`
    complex_outputs: Collection[int] = ()
    upstream_name = ""  # what the rule calls the upstream gradient, if this is one op
    whole = False  # True for a loss or a model, whose gradient takes no upstream gradient
    point_only = False  # True if the gradient is a given array, and so unknown at other points

    # What each kind of code implements

    def outputs(self, point: Point) -> list[Data]:
        """The arrays of floats that the function gives at `point`."""
        raise NotImplementedError

    def pullback(self, point: Point) -> Pullback:
        """Run forward. The result takes each output's gradient to each variable's, or None."""
        raise NotImplementedError

    def pullback_twice(self, point: Point, upstream: Sequence[Data]) -> Pullback:
        """The pullback of the gradients, to the variables and then to the `upstream` gradients."""
        raise NotImplementedError

    def derivative(self, by_upstream: bool = False) -> "Differentiable":
        """The gradient as a function, whose own gradient holds the second derivatives."""
        return GradientOf(self, by_upstream)

    def pushforward(self, direction: Direction) -> Array | None:
        """The Jacobian-vector product at the point, as one vector; None with no forward rule."""
        return None

    def violation(self) -> Violation | None:
        """What the rules do wrong, apart from their numbers."""
        return None

    def returned_shapes(self) -> dict[int, tuple[int, ...]]:
        """The shape of what the rule returns for each variable, before its library checks it."""
        return {}

    def corrections(self, i: int) -> dict[str, Array]:
        """Mistakes that only this kind of code can make, each with the gradient once corrected."""
        return {}

    # What is derived from that

    def values(self, point: Point) -> Array:
        """All outputs at `point`, as one vector."""
        return flat(self.outputs(point))

    def gradients(self, point: Point, weights: Array | None = None) -> list[Array]:
        """The analytic gradient of the weighted outputs, for each variable."""
        upstream = self.upstream(self.weights if weights is None else weights)
        return self.filled(self.pullback(point)(upstream))

    def gradients_after(self, other: Self) -> list[Array]:
        """The gradients at the point, with both passes of `other` between forward and backward."""
        pull = self.pullback(self.point)
        other.gradients(other.point)
        return self.filled(pull(self.upstream(self.weights)))

    def filled(self, gradients: Sequence[Data | None]) -> list[Array]:
        """A float64 array for each variable, of zeros where no gradient arrived."""
        return [
            np.zeros(x.shape) if g is None else np.asarray(g, np.float64)
            for g, x in zip(gradients, self.point, strict=True)
        ]

    def upstream(self, weights: Array) -> list[Data]:
        """A vector of weights, cut into a gradient for each output."""
        parts = np.split(weights, np.cumsum([np.size(y) for y in self.base_outputs])[:-1])
        return [
            as_data_of(y, part.reshape(shape_of(y)))
            for y, part in zip(self.base_outputs, parts, strict=True)
        ]

    def _allowed(self, i: int, delta: Array) -> Array:
        """The part of a movement of variable `i` that keeps it symmetric, if it must be."""
        if i not in self.symmetric:
            return delta
        is_complex = i in self.complex_inputs
        mirrored = conjugate(delta.swapaxes(-2, -3)) if is_complex else delta.swapaxes(-1, -2)
        return np.asarray((delta + mirrored) / 2)

    @cached_property
    def base_outputs(self) -> list[Data]:
        """The outputs at the point."""
        return self.outputs(self.point)

    @cached_property
    def base(self) -> Array:
        """The outputs at the point, as one vector."""
        return self.values(self.point)

    @cached_property
    def finite(self) -> Array:
        """Which outputs have a slope to measure."""
        return np.isfinite(self.base)

    @cached_property
    def weights(self) -> Array:
        """The upstream gradient, as one vector."""
        if self.base.size == 1 and self.whole:  # the report's numbers are then the gradient itself
            return 1.0 * self.finite
        weights = random_signed(np.random.default_rng(0), self.base.shape)
        weights[:1] = -np.abs(weights[:1])  # a lone weight must expose a rule that drops its sign
        # The round-off of a huge output must not hide the slopes of the others.
        sizes = np.where(self.finite, np.abs(self.base), 0)
        usual = max(1.0, np.sort(sizes)[sizes.size // 4]) if sizes.size else 1.0
        scaled: Array = weights * self.finite / np.maximum(1, sizes / (100 * usual))
        return scaled

    @cached_property
    def _baseline(self) -> Baseline:
        return self._measure_baseline()

    def _measure_baseline(self) -> Baseline:
        """Take the gradient at the point, and estimate the round-off from the outputs alone."""
        gradients = self.pullback(self.point)(self.upstream(self.weights))
        analytic = [self._allowed(i, g) for i, g in enumerate(self.filled(gradients))]
        # Rounding an input or an output moves the result by its gradient times its last digit.
        sizes = [norm(g * x) for g, x in zip(analytic, self.point, strict=True)]
        size = norm([norm(self.weights * self.base), *sizes])
        scatter, steepness, eps = self._measure_noise()
        # A cast to float32 shows as scatter. At a minimum, only the slopes nearby give it a scale.
        hidden = EPS32 if scatter > 1e6 * EPS * max(size, steepness) else EPS
        return Baseline(
            analytic,
            noise=max(2 * EPS * size, eps * size / 2, scatter),
            precision=max(eps, hidden, epsilon(g for g in gradients if g is not None)),
            resolution=max(eps, hidden),
        )

    def _measure_noise(self) -> tuple[float, float, float]:
        """The round-off and the slope that show along a few tiny steps, and the outputs' epsilon.

        Fourth differences cancel what is smooth (Moré and Wild, "Estimating computational
        noise"), and their median ignores a kink on the way.
        """
        rng = np.random.default_rng(3)
        delta = {
            i: random_signed(rng, x.shape) * np.nan_to_num(x, posinf=0, neginf=0)
            for i, x in enumerate(self.point)
        }
        changes = [self.moved(delta, 3e-7 * k) for k in range(1, 12)]
        totals = [self.weights @ change for change in changes]
        rough = np.abs(np.diff(totals, 4))
        scatter = float(np.median(rough)) if np.isfinite(rough).all() else 0.0
        # A Python float may have come from a float32, whose 24 bits it then fills.
        digits = np.frexp((self.base + changes[-1])[self.finite])[0]
        narrow = not (digits * 2**24 % 1).any() and (digits * 2**12 % 1).any()
        steepness = float(np.median(np.abs(np.diff(totals)))) / 3e-7
        return scatter, steepness, max(epsilon(self.base_outputs), EPS32 if narrow else EPS)

    @property
    def analytic(self) -> list[Array]:
        """The analytic gradients at the point."""
        return self._baseline.gradients

    @property
    def noise(self) -> float:
        """The round-off in the weighted sum of the outputs."""
        return self._baseline.noise

    @property
    def precision(self) -> float:
        """The machine epsilon of the narrowest floats in the computation."""
        return self._baseline.precision

    @property
    def low_precision(self) -> bool:
        """Whether the values carry the round-off of float32, although the point is in float64."""
        return self._baseline.resolution > EPS

    def repeatable(self, times: int = 1) -> bool:
        """Whether the same point gives the same outputs again."""
        return all(
            np.array_equal(self.base, self.values(self.point), equal_nan=True) for _ in range(times)
        )

    def moved(self, direction: Direction, step: float) -> Array:
        """The change in each output after a step; NaN if the step leaves the domain."""
        point = list(self.point)
        for i, delta in direction.items():
            point[i] = np.asarray(point[i] + step * self._allowed(i, delta))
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
            self.noise if weights is None else 2 * self._baseline.resolution * norm(w * self.base)
        )

        def change(step: float) -> float:
            total = float(w @ self.moved(direction, step))
            return total if math.isfinite(total) else math.nan

        return Line(change, noise, 1.0, 1e-7 if self.low_precision else 1e-13, self.low_precision)

    def along_entry(self, i: int, entry: int, weights: Array | None = None) -> Line:
        """The weighted outputs as a function of one entry of variable `i`."""
        delta = np.zeros(self.point[i].shape)
        delta.flat[entry] = 1
        size = abs(float(self.point[i].flat[entry]))
        line = self.line({i: delta}, weights)
        line.longest, line.shortest = max(size, 1.0), max(line.shortest * (size or 1.0), 1e-300)
        return line


class GradientOf(Differentiable):
    """The gradient of another function.

    With `by_upstream`, the upstream gradients are more variables, the last ones: in a longer
    graph they depend on the inputs too.
    """

    def __init__(self, first: Differentiable, by_upstream: bool) -> None:
        self.first, self.symmetric = first, first.symmetric
        upstream = first.upstream(first.weights) if by_upstream else []
        self.point = [*first.point, *map(np.asarray, upstream)]

    def parted(self, point: Point) -> tuple[Point, Array]:
        """The first function's point, and its weights."""
        count = len(self.first.point)
        return point[:count], flat(point[count:]) if point[count:] else self.first.weights

    def outputs(self, point: Point) -> list[Data]:
        return [*self.first.gradients(*self.parted(point))]

    def pullback(self, point: Point) -> Pullback:
        inner, weights = self.parted(point)
        pull = self.first.pullback_twice(inner, self.first.upstream(weights))
        return lambda upstream: pull(upstream)[: len(point)]
