"""The things whose gradient can be checked: one op, a whole function, a gradient of either."""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.check.slopes import EPS, Line
from autograd.core.backward import sweep
from autograd.core.node import Node, raw
from autograd.core.tensor import Tensor
from autograd.core.value import Value
from autograd.modes import switch
from autograd.ops import matrices
from autograd.ops.op import Op, dtype_of, like_numpy, shape_of

Array = NDArray[Any]
Point = Sequence[Array]
Direction = dict[int, Array]  # a movement of some of the variables, by their number

# These read one triangle of a matrix that stands for a symmetric one, and give a symmetric
# gradient. That is right only for steps that keep the matrix symmetric.
SYMMETRIC_OPS = (matrices.triangular_root, matrices.eigenvalues, matrices.eigenvectors)

# Joins any number of outputs under one root, and hands each its upstream gradient.
_outputs = Op("outputs", lambda *ys, upstream: 0.0, vjp=lambda *_, upstream: upstream)


def flat(parts: Iterable[Any]) -> Array:
    """Nodes, arrays and numbers as one float64 vector."""
    return np.concatenate([np.zeros(0), *(np.ravel(raw(part)) for part in parts)])


def length(x: Any) -> float:
    """The Euclidean length of the finite entries, safe from overflow."""
    x = np.abs(np.ravel(x))
    x = x[np.isfinite(x)]
    peak = float(x.max(initial=0))
    return peak and peak * float(np.linalg.norm(x / peak))


def in_float64(data: Any) -> Any:
    """A float array in float64; anything else as it is."""
    floats = isinstance(data, np.ndarray) and data.dtype.kind == "f"
    return data.astype(np.float64, copy=False) if floats else data


def as_data_of(like: Any, array: Array) -> Any:
    """`array` as a float, where it takes the place of one."""
    return float(array) if type(like) is float else array


def tracked_leaf(data: Any) -> Node:
    return Value._leaf(data) if type(data) is float else Tensor._restore(data, True)


def pull_back(
    outputs: Sequence[Any], upstream: Sequence[Any], leaves: Sequence[Node], graph: bool = False
) -> dict[Node, Any]:
    """The gradient of each node between `leaves` and `outputs`. No `.grad` is touched."""
    pairs = [(y, g) for y, g in zip(outputs, upstream, strict=True) if isinstance(y, Node)]
    if not any(y.requires_grad for y, _ in pairs):
        return {}
    root = _outputs(*(y for y, _ in pairs), upstream=[g for _, g in pairs])
    found = sweep(root, 1.0, sources=leaves, create_graph=graph)
    del found[root]
    return found


class Subject:
    """A function of some float64 arrays, at the `point` where it is to be checked.

    Its outputs are folded into one number by random `weights`, the upstream gradient. With all
    weights 1, the errors of a softmax's rule would cancel, and a rule could ignore `g` unseen.
    """

    point: Point
    shapes: list[Any]  # for each output, raw data of its kind and shape
    symmetric: Collection[int] = ()  # the variables that stand for symmetric matrices

    def run(self, point: Point) -> tuple[list[Node], list[Any]]:
        """Build the graph at `point`: the variables' nodes, and the outputs."""
        raise NotImplementedError

    def values(self, point: Point) -> Array:
        """All outputs at `point`, as one vector."""
        return flat(self.run(point)[1])

    def gradients(self, point: Point, weights: Array | None = None) -> list[Array]:
        """The graph's gradient of the weighted outputs, for each variable."""
        return self._swept(point, self.weights if weights is None else weights)[0]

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

    def _swept(self, point: Point, weights: Array) -> tuple[list[Array], dict[Node, Any]]:
        leaves, outputs = self.run(point)
        found = pull_back(outputs, self.upstream(weights), leaves)
        return [
            np.zeros(x.shape) if found.get(leaf) is None else np.asarray(found[leaf], np.float64)
            for leaf, x in zip(leaves, point, strict=True)
        ], found

    @cached_property
    def base(self) -> Array:
        return self.values(self.point)

    @cached_property
    def finite(self) -> Array:
        """Which outputs have a slope to measure."""
        return np.isfinite(self.base)

    @cached_property
    def weights(self) -> Array:
        weights = random_signed(np.random.default_rng(0), self.base.shape)
        weights[:1] = -np.abs(weights[:1])  # a lone weight must expose a rule that drops its sign
        # The round-off of a huge output must not drown the slopes of the others.
        sizes = np.where(self.finite, np.abs(self.base), 0)
        usual = max(1.0, np.sort(sizes)[sizes.size // 4]) if sizes.size else 1.0
        scaled: Array = weights * self.finite / np.maximum(1, sizes / (100 * usual))
        return scaled

    @cached_property
    def _first_sweep(self) -> tuple[list[Array], float, float]:
        analytic, found = self._swept(self.point, self.weights)
        # Rounding a node moves the result by its gradient times its last digit.
        errors, coarsest = [EPS * length(self.weights * self.base)], EPS
        for node, g in found.items():
            if g is not None:
                data = node.seen[0] if node.seen else node._data
                eps = EPS if type(data) is float else float(np.finfo(dtype_of(data)).eps)
                errors.append(eps * (abs(g * data) if type(data) is float else length(g * data)))
                coarsest = max(coarsest, eps)
        analytic = [self._allowed(i, gradient) for i, gradient in enumerate(analytic)]
        return analytic, 2 * length(errors), coarsest

    @property
    def analytic(self) -> list[Array]:
        """The graph's gradients at the point."""
        return self._first_sweep[0]

    @property
    def noise(self) -> float:
        """The round-off in the weighted sum of the outputs."""
        return self._first_sweep[1]

    @property
    def precision(self) -> float:
        """The machine epsilon of the narrowest dtype in the graph."""
        return self._first_sweep[2]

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
        noise = self.noise if weights is None else 2 * EPS * length(w * self.base)

        def change(step: float) -> float:
            total = float(w @ self.moved(direction, step))
            return total if math.isfinite(total) else math.nan

        return Line(change, noise, longest=1.0, shortest=1e-13)

    def along_entry(self, i: int, entry: int, weights: Array | None = None) -> Line:
        """The weighted outputs as a function of one entry of variable `i`."""
        way = np.zeros(self.point[i].shape)
        way.flat[entry] = 1
        size = abs(float(self.point[i].flat[entry]))
        line = self.line({i: way}, weights)
        line.longest, line.shortest = max(size, 1.0), max(1e-13 * (size or 1.0), 1e-300)
        return line


def random_signed(rng: "np.random.Generator", shape: tuple[int, ...]) -> Array:
    """Random numbers of either sign, of which none is so small that its entry goes unchecked."""
    draws = rng.uniform(-1, 1, shape)
    return np.array(draws + np.copysign(0.5, draws))


class OneOp(Subject):
    """The op of a node, alone, as a function of the inputs that it saw at `positions`."""

    def __init__(self, node: Node, positions: Sequence[int]) -> None:
        assert node.op is not None and node.seen is not None
        self.op, self.options, self.positions = node.op, node.options, positions
        self.inputs = [in_float64(x) for x in node.seen[1:]]
        self.point = [np.asarray(self.inputs[i]) for i in positions]
        self.shapes = [node.seen[0]]
        self.symmetric = [0] if node.op in SYMMETRIC_OPS else []

    def _arguments(self, point: Point) -> list[Any]:
        arguments = list(self.inputs)
        for i, x in zip(self.positions, point, strict=True):
            arguments[i] = as_data_of(arguments[i], x)
        return arguments

    def run(self, point: Point) -> tuple[list[Node], list[Any]]:
        arguments = self._arguments(point)
        for i in self.positions:
            arguments[i] = tracked_leaf(arguments[i])
        return [arguments[i] for i in self.positions], [self.op(*arguments, **self.options)]

    def values(self, point: Point) -> Array:
        out = like_numpy(self.op.forward, self._arguments(point), self.options)
        return np.array(out, np.float64).ravel()


class GradientOf(Subject):
    """The gradient of another subject, whose own gradient holds the second derivatives.

    With `by_upstream`, the upstream gradient is one more variable, the last: in a longer graph
    it depends on the inputs too.
    """

    def __init__(self, first: Subject, by_upstream: bool = False) -> None:
        self.first, self.by_upstream = first, by_upstream
        self.point = list(first.point)
        self.shapes = list(first.point)
        self.symmetric = first.symmetric
        if by_upstream:
            self.point.append(first.weights.reshape(shape_of(first.shapes[0])))

    def run(self, point: Point) -> tuple[list[Node], list[Any]]:
        leaves, outputs = self.first.run(point[: len(self.first.point)])
        extra: list[Node] = []
        if self.by_upstream:
            extra = [tracked_leaf(as_data_of(self.first.shapes[0], point[-1]))]
        with switch("tracking", True):
            upstream: Sequence[Any] = extra or [
                g if type(g) is float else Tensor._leaf(g)
                for g in self.first.upstream(self.first.weights)
            ]
            found = pull_back(outputs, upstream, leaves, graph=True)
        gradients = [
            np.zeros(x.shape) if found.get(leaf) is None else found[leaf]
            for leaf, x in zip(leaves, point, strict=False)
        ]
        self.shapes = [raw(g) for g in gradients]
        return leaves + extra, gradients

    def values(self, point: Point) -> Array:
        weights = point[-1].ravel() if self.by_upstream else None
        return flat(self.first.gradients(point[: len(self.first.point)], weights))
