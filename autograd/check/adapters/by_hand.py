"""Gradients that were derived by hand: a formula (`expected=`), or a backward function."""

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from autograd.check import quiet
from autograd.check.adapters.claims import Claims, matched, same_layout
from autograd.check.compare import Probe
from autograd.check.naming import argument_names, definition, parameter_names, raised_at
from autograd.check.program import Findings, Program
from autograd.check.report import Fault, listing
from autograd.check.subject import Array, Point, Pullback, flat, is_symmetric
from autograd.core.node import Node
from autograd.support import trees


class ByHand(Program):
    """The function of a `host`, which calls it, in the variables for which a gradient is given."""

    def _choose(self, host: Program, chosen: Sequence[int]) -> None:
        self.chosen = sorted(chosen)
        self.variables = [host.variables[i] for i in self.chosen]
        self.point = [host.point[i] for i in self.chosen]
        self.symmetric = [k for k, i in enumerate(self.chosen) if i in host.symmetric]
        self._around = host.point
        rest = [v for i, v in enumerate(host.variables) if i not in chosen]
        names = listing([variable.name for variable in rest])
        self.notes = [
            *host.notes,
            *[f"not checked, as no gradient is given: {names}"] * bool(names),
        ]

    def _full(self, point: Point) -> Point:
        moved = dict(zip(self.chosen, point, strict=True))
        return [moved.get(i, x) for i, x in enumerate(self._around)]

    def guesses(self, i: int) -> dict[str, Array]:
        if not is_symmetric(self.point[i]):
            return {}
        claim, name = self.analytic[i], self.variables[i].name
        both = claim + claim.swapaxes(-1, -2) - claim * np.eye(claim.shape[-1])
        return {
            f"it is right for symmetric changes, but the function reads only the {side} triangle. "
            f"Let it start with {name} = ({name} + {name}.T) / 2": triangle(both)
            for side, triangle in (("lower", np.tril), ("upper", np.triu))
        }

    def _explain_flat(self, i: int, fault: Fault, probe: Probe) -> None:
        if probe.slopes is not None and probe.slopes.flat and not probe.slopes.plateaus:
            way = np.full(self.point[i].shape, 1e-3)
            if not self.moved({i: way * np.arange(1, way.size + 1).reshape(way.shape)}, 1.0).any():
                name = self.variables[i].name
                fault.cause = f"the function's value does not change with {name}"
                if self.variables[i].argument is not None:
                    fault.cause += ". If it reads that array from elsewhere, pass it in params="


class Formula(ByHand):
    """`expected=`: a gradient or a Jacobian, or a function of the inputs that gives it."""

    source, claimed = "your formula", "the expected gradient"

    def __init__(self, host: Program, expected: Any, witness: Program | None = None) -> None:
        self.host, self.expected, self.witness = host, expected, witness
        self.shapes, self.pinned = host.shapes, not callable(expected)
        self.jacobian = self.host.base.size > 1
        self.claimed = "the expected Jacobian" if self.jacobian else self.claimed
        self._at_point = claims = self._claims(host.point)
        self._choose(host, list(claims))
        for i, claim in claims.items():
            self._check_shape(i, claim.shape)

    def _claims(self, point: Point) -> Claims:
        given = self.expected if self.pinned else self.host.formula(self.expected, point)
        claims = matched(given, self.host, self._fits, "expected=")
        # A function gives the gradient of its first argument, as in SciPy. An array may be any's.
        inputs = [i for i, v in enumerate(self.host.variables) if v.argument is not None]
        if self.pinned and len(claims) == 1 and not trees.is_container(given):
            (claim,) = claims.values()
            if len(fitting := [i for i in inputs if self._fits(i, claim.shape)]) > 1:
                names = listing([self.host.variables[i].name for i in fitting])
                raise ValueError(
                    f"expected= must give a gradient for each of {names}, or be a dict by name"
                )
        return claims

    def _layouts(self, i: int) -> list[tuple[int, ...]]:
        x, outputs = self.host.point[i], self.host.base.size
        out = np.shape(self.shapes[0]) if len(self.shapes) == 1 else (outputs,)
        return [(*out, *x.shape), *([(outputs, *x.shape), (outputs, x.size)] * self.jacobian)]

    def _is_diagonal(self, i: int, shape: tuple[int, ...]) -> bool:
        """Whether `shape` is that of the slopes of a function that works entry by entry."""
        x = self.host.point[i]
        return self.jacobian and x.size == self.host.base.size and same_layout(shape, x.shape)

    def _fits(self, i: int, shape: tuple[int, ...]) -> bool:
        return self._is_diagonal(i, shape) or any(same_layout(shape, s) for s in self._layouts(i))

    def _check_shape(self, i: int, shape: tuple[int, ...]) -> None:
        if not self._fits(i, shape):
            name, x, wanted = self.host.variables[i].name, self.host.point[i], self._layouts(i)[0]
            need = f", so its Jacobian has shape {wanted}, outputs first" if self.jacobian else ""
            hint = " Is it transposed?" if same_layout(shape[::-1], wanted) else ""
            if len(self.shapes) > 1 and np.size(self.shapes[0]) == 1:
                hint += " If the function returns (value, gradient), pass expected=True."
            notes = "".join(f" Note: {note}." for note in self.host.notes)
            raise ValueError(
                f"{self.claimed} of {name} has shape {shape}, "
                f"but {name} has shape {x.shape}{need}.{hint}{notes}"
            )

    def outputs(self, point: Point) -> list[Any]:
        return self.host.outputs(self._full(point))

    def pullback(self, point: Point) -> Pullback:
        here = point is self.point or self.pinned
        claims = self._at_point if here else self._claims(self._full(point))
        return lambda upstream: [self._times(flat(upstream), i, claims[i]) for i in self.chosen]

    def _times(self, weights: Array, i: int, claim: Any) -> Array:
        """The weights times a Jacobian, in its dtype, which tells how exact it can be."""
        x, used = self.host.point[i], np.flatnonzero(weights)  # 0 times an infinite slope is NaN
        if self._is_diagonal(i, claim.shape):
            product = np.where(weights != 0, weights * np.ravel(claim), 0)
        elif hasattr(claim, "tocsr"):
            product = claim.reshape(weights.size, x.size).tocsr()[used].T @ weights[used]
        elif hasattr(claim, "rmatvec"):
            product = claim.rmatvec(weights)
        else:
            product = weights[used] @ claim.reshape(weights.size, x.size)[used]
        dtype = claim.dtype if claim.dtype.kind == "f" else np.float64
        return np.asarray(product, dtype).reshape(x.shape)

    def guesses(self, i: int) -> dict[str, Array]:
        claim = self._at_point[self.chosen[i]]
        guesses = super().guesses(i)
        if self.jacobian and claim.shape == (self.base.size, self.base.size):
            transposed = self._times(self.weights, self.chosen[i], claim.T)
            guesses["the Jacobian is transposed"] = transposed
        return guesses

    def explain(self, i: int, fault: Fault, probe: Probe, findings: Findings, kind: str) -> bool:
        name = self.variables[i].name
        fault.title = f"{self.claimed} of {name} is wrong"
        fault.defined = "" if self.pinned else definition(self.expected)
        if self._is_diagonal(self.chosen[i], self._at_point[self.chosen[i]].shape):
            fault.cause = (
                f"it has the shape of {name}, so it stands for the diagonal of the Jacobian. That "
                "is all of it only if the function works entry by entry"
            )
        self._explain_flat(i, fault, probe)
        return True

    def second_opinion(self, i: int, entry: int, probe: Probe) -> str:
        """What the function's own graph gives, if it has one that agrees with the differences."""
        if self.witness is not None and not self.jacobian:
            with suppress(Exception):  # the graph is not what the user asked about
                slope = self.witness.analytic[self.chosen[i]].flat[entry]
                if abs(slope - probe.numeric) < probe.miss / 100:
                    return f"the graph and finite differences agree with each other: {slope:.6g}"
        return ""

    def root(self, faults: Sequence[Fault]) -> Node | None:
        return self.witness.root(faults) if self.witness else None


class Pair(ByHand):
    """`backward=`: forward gives its outputs and a cache, and backward the inputs' gradients."""

    source, claimed, upstream_name, whole = "backward", "the backward function", "dout", False

    def __init__(self, host: Program, backward: Callable[..., Any]) -> None:
        self.host, self.backward, self.f = host, backward, host.f
        self.lapses: dict[str, Fault] = {}
        self.overwritten: set[str] = set()
        self._choose(host, range(len(host.point)))
        self.claims: Claims = {}
        self.error = ""
        with quiet.heard():
            host.explore(lambda *inputs: self._arguments(host.f(*inputs), None) and None)
            if self.base.size:
                self._first_call()
        self._choose(host, list(self.claims or self.chosen))
        if self.overwritten:
            self.notes = [*self.notes, f"forward writes to {listing(sorted(self.overwritten))}"]

    def _first_call(self) -> None:
        try:
            given = self._run(self.point, self.upstream(self.weights), watching=True)
        except Exception as error:  # which is as wrong as a wrong number
            self.error = f"it raised {type(error).__name__}: {error}, at {raised_at(error)}"
        else:
            self.claims = matched(given, self.host, self._fits, "backward=")

    def _fits(self, i: int, shape: tuple[int, ...]) -> bool:
        return same_layout(shape, self.host.point[i].shape)

    # The calling conventions

    @cached_property
    def _needs(self) -> int | None:
        """How many arguments backward must be given, if its signature tells."""
        with suppress(TypeError, ValueError):
            parameters = inspect.signature(self.backward).parameters.values()
            if all(p.kind is not p.VAR_POSITIONAL for p in parameters):
                return sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)
        return None

    def _split(self, result: Any) -> tuple[Any, list[Any]]:
        """The outputs, and a list with the cache; an object's methods may keep theirs to itself."""
        paired = isinstance(result, tuple | list) and len(result) > 1
        if paired == (self._needs == 1):
            raise TypeError(
                "with backward=, the function must return (out, cache), and backward must take "
                f"(dout, cache). Here it returns a {type(result).__name__}"
                + ", and backward takes one argument"
                * paired
            )
        if not paired:
            return result, []
        return result[0] if len(result) == 2 else tuple(result[:-1]), [result[-1]]

    def _arguments(self, result: Any, upstream: Sequence[Any] | None) -> list[Any]:
        """What backward is called with: the gradients of several outputs go together or apart."""
        out, cache = self._split(result)
        rest = iter(upstream or ())
        douts = trees.mapped(lambda y: next(rest, None) if self._floats(y) else None, out)
        several = isinstance(out, tuple | list) and cache
        apart = several and (len(result) > 2 if self._needs is None else self._needs > 2)
        arguments = [*(douts if apart else [douts]), *cache]
        if self._needs is not None and self._needs > len(arguments):
            raise TypeError(
                f"backward takes {self._needs} arguments, but there are {len(arguments)}: the "
                "gradient of each output, and the cache. Bind the others with a lambda."
            )
        return arguments

    def _floats(self, tree: Any) -> list[Array]:
        arrays = [np.array(self.host.lowered(x)) for x in trees.leaves(tree)]
        return [x for x in arrays if x.dtype.kind == "f"]

    def outputs(self, point: Point) -> list[Any]:
        def forward(*arguments: Any) -> list[Array]:
            return self._floats(self._split(self.f(*arguments))[0])

        outputs: list[Array] = self.host.call(forward, self._full(point))
        return outputs

    def _run(self, point: Point, upstream: Sequence[Any], watching: bool = False) -> Any:
        """What backward returns. When `watching`, writes to the caller's arrays are noted."""

        def contents(names: Sequence[str], arguments: Sequence[Any]) -> set[tuple[str, bytes]]:
            named = zip(names, arguments, strict=True) if watching else ()
            arrays = (
                (n, x) for n, tree in named for x in trees.leaves(tree) if hasattr(x, "shape")
            )
            return {(name, flat(self._floats(x)).tobytes()) for name, x in arrays}

        def both(*inputs: Any) -> Any:
            names = argument_names(self.f, len(inputs))
            given = contents(names, inputs)
            result = self.f(*inputs)
            before = contents(names, inputs)
            # A dict of settings may gain entries, such as running means: that is no write.
            self.overwritten |= {name for name, _ in given - before}
            arguments = self._arguments(result, [*map(self.host.lifted, upstream)])
            douts = arguments[:-1] or arguments
            own = [name or "dout" for name in parameter_names(self.backward, len(douts))]
            sent = contents(own, douts)
            gradients = trees.mapped(self.host.lowered, self.backward(*arguments))
            for name, _ in sent - contents(own, douts):
                self._lapse(f"its argument {name}", "the caller may pass it to another branch too")
            for name, _ in before - contents(names, inputs):
                self._lapse(f"the input {name}", "the cache holds the caller's own array")
            return gradients

        return self.host.call(both, self._full(point))

    def _lapse(self, what: str, why: str) -> None:
        cause = f"{why}. Copy the array before you change it"
        self.lapses[what] = self._fault(f"backward writes to {what}", cause=cause)

    def _fault(self, title: str, **details: Any) -> Fault:
        return Fault(title, defined=definition(self.backward), **details)

    def pullback(self, point: Point) -> Pullback:
        def pull(upstream: Sequence[Any]) -> list[Any]:
            claims = self.claims and matched(self._run(point, upstream), self.host, self._fits, "")
            fitting = {i: claim for i, claim in claims.items() if self._fits(i, claim.shape)}
            return [
                fitting[i].reshape(x.shape) if i in fitting else None
                for i, x in zip(self.chosen, point, strict=True)
            ]

        return pull

    def other_faults(self, measured: bool) -> list[Fault]:
        if self.error:
            names = [variable.name for variable in self.variables]
            return [self._fault("backward raises an error", cause=self.error, affected=names)]
        faults = []
        for i, claim in self.claims.items():
            name, shape = self.host.variables[i].name, self.host.point[i].shape
            if not self._fits(i, claim.shape):
                title = f"backward's gradient of {name} has shape {claim.shape}, not {shape}"
                pattern = _misfit(claim.shape, shape)
                if not pattern and any(self._fits(j, claim.shape) for j in self.claims):
                    pattern = "that is another input's shape: return them in the inputs' order"
                position = self.host.variables[i].argument
                faults.append(
                    self._fault(title, position=position, pattern=pattern, affected=[name])
                )
        return [*faults, *self.lapses.values()]

    def explain(self, i: int, fault: Fault, probe: Probe, findings: Findings, kind: str) -> bool:
        fault.title = f"backward's gradient of {self.variables[i].name} is wrong"
        fault.position, fault.defined = self.variables[i].argument, definition(self.backward)
        self._explain_flat(i, fault, probe)
        return True


def _misfit(given: tuple[int, ...], wanted: tuple[int, ...]) -> str:
    """The usual reasons for a gradient of the wrong shape."""
    if given == (*wanted[:-2], *wanted[:-3:-1]):
        return "the gradient is transposed"
    if math.prod(given) == math.prod(wanted):
        return "it was not reshaped to the input's shape"
    with suppress(ValueError):
        if np.broadcast_shapes(given, wanted) == given:
            return "it was not summed over the axes along which the input was broadcast"
    return ""
