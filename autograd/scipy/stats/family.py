"""What all families of one variable share: SciPy's arguments, the support, and freezing.

A family only states its formulas, at location 0 and scale 1. They are given float64, and values
inside the support, so that no NaN from outside it can reach a gradient.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from autograd.core.node import Node, raw
from autograd.core.tensor import Tensor, as_tensor
from autograd.ops.elementwise import exp, expm1, floor, log, log1p, select
from autograd.ops.logic import isinf, isnan
from autograd.ops.operands import dtype_of, quiet, stack_if_list
from autograd.ops.shape import astype

Formula = Callable[..., Any]  # of a value, and then the shape parameters


def in_doubles(formula: Formula, *inputs: Any) -> Tensor:
    """`formula` of the inputs in float64, since its terms may cancel, as the inputs' own dtype."""
    given = [stack_if_list(x) for x in inputs]
    dtypes = [dtype_of(x) for x in given if not isinstance(raw(x), float | int)]
    if any(dtype.kind == "c" for dtype in dtypes):
        raise TypeError("a distribution takes real numbers, not complex ones")
    dtype = np.result_type(*([x for x in dtypes if x.kind == "f"] or [np.dtype(np.float64)]))
    doubles = [
        astype(as_tensor(x), np.float64) if isinstance(x, Node) else np.asarray(x, np.float64)
        for x in given
    ]
    out = quiet(lambda: astype(formula(*doubles), dtype))()
    return out if isinstance(out, Node) else np.asarray(out)[()]


def log_complement(x: Tensor) -> Tensor:
    """log(1 - exp(x)), for `x` up to 0."""
    is_near = x > -math.log(2)
    return select(
        is_near, log(-expm1(select(is_near, x, -1.0))), log1p(-exp(select(is_near, -1.0, x)))
    )


@dataclass(frozen=True, repr=False)
class _Family:
    name: str
    shapes: Sequence[str]  # the names of the shape parameters
    log_density: Formula
    log_tail: Formula  # with the keyword `upper`: the logarithm of the mass above or below a value
    tail: Formula | None = None  # likewise the mass itself, where that is quicker or more exact
    is_valid: Formula | None = None  # of the shape parameters; by default they must be positive
    _frozen: tuple[Sequence[ArrayLike], Mapping[str, ArrayLike]] | None = None

    def __call__(self, *args: ArrayLike, **kwargs: ArrayLike) -> Self:
        """The distribution with these parameters, whose methods then take only a value."""
        self._parameters(args, kwargs)
        return replace(self, _frozen=(args, kwargs))

    def __repr__(self) -> str:
        return f"<{'frozen ' * bool(self._frozen)}distribution {self.name}>"

    def _defaults(self) -> dict[str, float]:
        raise NotImplementedError

    def _parameters(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """The shape parameters, and then the location and the scale."""
        if self._frozen and (args or kwargs):
            raise TypeError(f"this {self.name} is frozen: it has its parameters already")
        args, kwargs = self._frozen or (args, kwargs)
        names = [*self.shapes, *self._defaults()]
        given = self._defaults() | dict(zip(names, args, strict=False)) | dict(kwargs)
        if len(args) > len(names) or set(given) != set(names) or kwargs.keys() & names[: len(args)]:
            raise TypeError(f"{self.name} takes a value, and then {', '.join(names)}")
        return [given[name] for name in names]

    def _or_nan(self, out: Any, shapes: Sequence[Any], scale: Any = 1.0) -> Any:
        """As in SciPy, invalid parameters give NaN."""
        valid = scale > 0
        for test in [self.is_valid(*shapes)] if self.is_valid else [x > 0 for x in shapes]:
            valid = valid & test
        return out * select(valid, 1.0, math.nan)  # a product makes the gradient NaN too

    def _mass(self, *values: Any, upper: bool, logarithm: bool) -> Any:
        raise NotImplementedError

    def _mass_inside(self, z: Any, shapes: Sequence[Any], upper: bool, logarithm: bool) -> Any:
        if self.tail and not logarithm:
            return self.tail(z, *shapes, upper=upper)
        logs = self.log_tail(z, *shapes, upper=upper)
        return logs if logarithm else exp(logs)

    def _tail(self, x: Any, args: Any, kwargs: Any, upper: bool, logarithm: bool) -> Tensor:
        def mass(*values: Any) -> Any:
            return self._mass(*values, upper=upper, logarithm=logarithm)

        return in_doubles(mass, x, *self._parameters(args, kwargs))

    def cdf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Tensor:
        """The probability of a value up to `x`. The parameters follow `x`."""
        return self._tail(x, args, kwargs, upper=False, logarithm=False)

    def logcdf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Tensor:
        """The logarithm of `cdf`, also where that is too small for a float."""
        return self._tail(x, args, kwargs, upper=False, logarithm=True)

    def sf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Tensor:
        """The probability of a value above `x`. The parameters follow `x`."""
        return self._tail(x, args, kwargs, upper=True, logarithm=False)

    def logsf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Tensor:
        """The logarithm of `sf`, also where that is too small for a float."""
        return self._tail(x, args, kwargs, upper=True, logarithm=True)


def _beyond(mass: Any, below: Any, above: Any, upper: bool, logarithm: bool) -> Any:
    """`mass`, with nothing or everything for the values outside the support."""
    nothing, everything = (-math.inf, 0.0) if logarithm else (0.0, 1.0)
    empty, full = (above, below) if upper else (below, above)
    return select(empty, nothing, select(full, everything, mass))


@dataclass(frozen=True, repr=False, kw_only=True)
class Continuous(_Family):
    """A family of densities, as in `scipy.stats`.

    Its methods take a value, and then as `*args` or `**kwargs` the parameters that `.shapes` names,
    `loc` and `scale`. Calling the family with the parameters fixes them.
    """

    quantile: Formula  # with the keyword `upper`: the value that has this mass above or below it
    support: tuple[float, float] = (-math.inf, math.inf)
    is_open: bool = False  # whether `log_density` cannot take the lower end of the support

    def _defaults(self) -> dict[str, float]:
        return {"loc": 0.0, "scale": 1.0}

    def _standardised(self, x: Any, loc: Any, scale: Any, with_ends: bool) -> tuple[Any, Any, Any]:
        """A value inside the support, and where the true one lies below and above it."""
        (low, high), is_finite = self.support, ~isinf(x)
        z = (select(is_finite, x, 0.0) - loc) / scale
        below, above = (z < low, z > high) if with_ends else (z <= low, z >= high)
        below, above = select(is_finite, below, x < 0), select(is_finite, above, x > 0)
        return select(below | above, max(low, 0.0) + 0.5, z), below, above

    def _logpdf(self, x: Any, *parameters: Any) -> Any:
        *shapes, loc, scale = parameters
        z, below, above = self._standardised(x, loc, scale, not self.is_open)
        logs = select(below | above, -math.inf, self.log_density(z, *shapes) - log(scale))
        return self._or_nan(select(isnan(z), math.nan, logs), shapes, scale)

    def _mass(self, *values: Any, upper: bool, logarithm: bool) -> Any:
        x, *shapes, loc, scale = values
        z, below, above = self._standardised(x, loc, scale, False)
        mass = self._mass_inside(z, shapes, upper, logarithm)
        return self._or_nan(_beyond(mass, below, above, upper, logarithm), shapes, scale)

    def _quantile(self, q: Any, args: Any, kwargs: Any, upper: bool) -> Tensor:
        def quantile(q: Any, *parameters: Any) -> Any:
            *shapes, loc, scale = parameters
            z = self.quantile(select((q > 0) & (q < 1), q, 0.5), *shapes, upper=upper)
            out = select((q > 0) & (q < 1), loc + scale * z, math.nan)
            for mass, end in enumerate(self.support[:: -1 if upper else 1]):
                out = select(q == mass, end if math.isinf(end) else loc + scale * end, out)
            return self._or_nan(out, shapes, scale)

        return in_doubles(quantile, q, *self._parameters(args, kwargs))

    def logpdf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Tensor:
        """The logarithm of the density at `x`. The parameters follow `x`."""
        return in_doubles(self._logpdf, x, *self._parameters(args, kwargs))

    def pdf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Tensor:
        """The density at `x`. The parameters follow `x`."""
        return in_doubles(lambda *all: exp(self._logpdf(*all)), x, *self._parameters(args, kwargs))

    def ppf(self, q: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Tensor:
        """The value at which `cdf` is `q`. The parameters follow `q`."""
        return self._quantile(q, args, kwargs, upper=False)

    def isf(self, q: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Tensor:
        """The value at which `sf` is `q`. The parameters follow `q`."""
        return self._quantile(q, args, kwargs, upper=True)


@dataclass(frozen=True, repr=False, kw_only=True)
class Discrete(_Family):
    """A family of distributions over whole numbers, as in `scipy.stats`.

    Its methods take a value, and then as `*args` or `**kwargs` the parameters that `.shapes` names,
    and `loc`. Calling the family with the parameters fixes them.
    """

    least: float = 0.0
    greatest: Formula = lambda *shapes: math.inf

    def _defaults(self) -> dict[str, float]:
        return {"loc": 0.0}

    def _logpmf(self, x: Any, *parameters: Any) -> Any:
        *shapes, loc = parameters
        k = x - loc
        outside = (k < self.least) | (k > self.greatest(*shapes)) | (k > floor(k)) | isinf(k)
        logs = select(outside, -math.inf, self.log_density(select(outside, self.least, k), *shapes))
        return self._or_nan(logs, shapes)

    def _mass(self, *values: Any, upper: bool, logarithm: bool) -> Any:
        x, *shapes, loc = values
        k = floor(x - loc)
        below, above = k < self.least, k >= self.greatest(*shapes)
        mass = self._mass_inside(select(below | above, self.least, k), shapes, upper, logarithm)
        return self._or_nan(_beyond(mass, below, above, upper, logarithm), shapes)

    def logpmf(self, k: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Tensor:
        """The logarithm of the probability of `k`. The parameters follow `k`."""
        return in_doubles(self._logpmf, k, *self._parameters(args, kwargs))

    def pmf(self, k: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Tensor:
        """The probability of `k`. The parameters follow `k`."""
        return in_doubles(lambda *all: exp(self._logpmf(*all)), k, *self._parameters(args, kwargs))
