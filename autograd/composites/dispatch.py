"""Runs a formula op by op, or as one node on a kernel."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from autograd.composites.blocks import Blockwise, can_split
from autograd.composites.closures import MutableError, fingerprint
from autograd.composites.products import take_over_products
from autograd.composites.schedule import is_too_early, kernel_for
from autograd.core.tensor import Tensor
from autograd.memory.ownership import data_to_save
from autograd.modes import local, scope, switch
from autograd.transforms.recompute import Formula

if TYPE_CHECKING:
    from autograd.jit.derived import Kernel

__all__ = ["composite"]

P = ParamSpec("P")
R = TypeVar("R")

LARGE = 1 << 14  # entries of all inputs; below this, a formula's own ops are worth seeing


def composite(formula: Callable[P, R]) -> Callable[P, R]:
    """A decorator that makes a formula of ops count as one op. It needs no gradient rule.

    Drawings show it as one box. Once eager code has called it often enough on large Tensors, it
    runs on forward and backward kernels that the compiler derives from it, and the graph keeps
    only its inputs and its result. Higher derivatives, `vmap` and `compile` get the formula.

    A kernel needs llvmlite, and a function that computes one Tensor from Tensors and plain
    settings. One that draws random numbers, branches on values or uses anything mutable from
    outside its arguments is just as right, and always runs op by op.

    So does one that writes to an argument, returns a view of one or a tuple, or takes a list, an
    array or a module. Pass Tensors as arguments. Numbers, strings and functions may come from
    outside, and a change in them is noticed.

    Args:
        formula: a function of Tensors, and of settings such as numbers and strings.

    >>> from autograd import Tensor
    >>> @composite
    ... def swish(x, beta=1.0):
    ...     return x * (beta * x).sigmoid()
    >>> x = Tensor([0.0], requires_grad=True)
    >>> swish(x, beta=2.0).sum().backward()
    >>> x.grad
    Tensor([0.5])
    """
    if not callable(formula):
        raise TypeError(f"composite takes a function, got a {type(formula).__name__}")
    name = getattr(formula, "__name__", type(formula).__name__)
    run, parameters = on_kernels(name, is_trusted=False)(formula), _parameters(formula)

    @functools.wraps(formula, updated=())
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        with scope(name, folded=True):
            name_operands(dict(zip(parameters, args, strict=False)) | kwargs)
            return run(*args, **kwargs)

    vars(call)["_formula"] = formula
    return call


def name_operands(operands: Mapping[str, object]) -> None:
    """Have drawings of the current scope show these Tensors under these names."""
    if local.modes.tracking and (current := local.modes.scope) is not None:
        tensors = {name: x for name, x in operands.items() if isinstance(x, Tensor)}
        current.operands = WeakValueDictionary(tensors)  # a scope outlives a freed graph


def _parameters(formula: Callable[..., object]) -> list[str]:
    """The names of the parameters that are given by position, as far as they are known."""
    code = getattr(inspect.unwrap(formula), "__code__", None)
    return [*code.co_varnames[inspect.ismethod(formula) : code.co_argcount]] if code else []


def on_kernels(
    name: str,
    least: int | None = None,
    core: Callable[..., int] | None = None,
    is_trusted: bool = True,
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """`composite` without the box, for inputs of at `least` so many entries; by default `LARGE`.

    If the formula works on the last few axes, and on each position before them by itself, `core`
    tells from its arguments on how many. One that `is_trusted` depends on its arguments alone,
    and may give a tuple of its result and further untracked Tensors, such as statistics.
    """

    def decorated(function: Callable[P, R]) -> Callable[P, R]:
        formula = _Formula(name, function, _parameters(function), core, is_trusted)

        @functools.wraps(function, updated=())
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            entries = 0
            for x in (*args, *kwargs.values()) if kwargs else args:
                if isinstance(x, Tensor) and type(data := x._data) is np.ndarray:
                    entries += data.size
            if entries < (least or LARGE) or local.modes.observer is not None:
                return function(*args, **kwargs)
            if entries < LARGE and core is None and is_too_early(entries):
                return function(*args, **kwargs)
            return cast(R, _Call(formula, args, kwargs).result(entries))

        return call

    return decorated


def if_on_kernel(name: str, function: Callable[..., Tensor]) -> Callable[..., Tensor | None]:
    """A trusted `function` of Tensors on its kernel. Until it has one, the result is None."""
    formula = _Formula(name, function, _parameters(function), None, True)

    def call(*inputs: Tensor) -> Tensor | None:
        entries = sum(x._data.size for x in inputs)
        return cast("Tensor | None", _Call(formula, inputs, {}).on_kernel(entries))

    return call


class _Formula(NamedTuple):
    name: str
    function: Callable[..., Any]
    parameters: list[str]
    core: Callable[..., int] | None
    is_trusted: bool


class _Call:
    """One call of a formula on large Tensors."""

    __slots__ = ("args", "arrays", "formula", "inputs", "kwargs")

    def __init__(
        self, formula: _Formula, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> None:
        self.formula, self.args, self.kwargs = formula, args, kwargs
        self.inputs: list[Tensor] = []
        self.arrays: list[NDArray[Any]] = []

    def _signature(self) -> Hashable:
        """All that a kernel is specialised to. This also collects the inputs and their data."""
        function, is_trusted = self.formula.function, self.formula.is_trusted
        parts: list[object] = [function if is_trusted else fingerprint(function)]
        parts += local.modes.tracking, *self.kwargs
        for x in (*self.args, *self.kwargs.values()):
            if not isinstance(x, Tensor):
                parts.append(x if x is None else fingerprint(x))
                continue
            if x._view is not None:
                x._refresh()
            data = x._data if x._copy_on_write else data_to_save(x)
            is_repeated = not is_trusted and any(x is y for y in self.inputs)
            if type(data) is not np.ndarray or is_repeated:  # a formula might ask whether `a is b`
                raise MutableError
            parts.append((data.shape, data.strides, data.dtype, x._tracked, x._result_type))
            self.inputs.append(x)
            self.arrays.append(data)
        return tuple(parts)

    def result(self, entries: int) -> object:
        if (result := self.on_kernel(entries)) is not None:
            return result
        name, function, _, core, _ = self.formula
        if not self.arrays:  # it can have no kernel
            return function(*self.args, **self.kwargs)
        with switch("multiply", None):  # its products will be part of its own kernel
            if core and can_split(self.arrays, axes := core(*self.args, **self.kwargs)):
                op = Blockwise(name, self._of_tensors(), self._names(), axes)
                return op.applied(self.inputs, self.arrays)
            return function(*self.args, **self.kwargs)  # it raises the error of a failed check too

    def on_kernel(self, entries: int) -> object:
        """Count the call, and give its result if a kernel can compute that by now."""
        try:
            signature = self._signature()
        except MutableError:
            self.arrays = []
            return None
        kernel = kernel_for(signature, entries, self._derived)
        if kernel is None or (results := kernel.run(self.arrays)) is None:
            return None
        take_over_products()
        kind, out = kernel.kind, results[0]
        node = (
            kernel.node(kind, out, self.inputs, self.arrays)
            if kernel.is_tracked
            else kind._leaf(out)
        )
        node._layout = kernel.layout
        return node if len(results) == 1 else (node, *map(kind._leaf, results[1:]))

    def _names(self) -> list[str]:
        """The name of the parameter that each input is given for."""
        names = self.formula.parameters + [""] * len(self.args)
        given = [*zip(names, self.args, strict=False), *self.kwargs.items()]
        return [name for name, x in given if isinstance(x, Tensor)]

    def _of_tensors(self) -> Formula:
        """The formula as a function of its Tensors alone. It holds none of this call's."""
        function, blank = self.formula.function, object()
        args = [blank if isinstance(x, Tensor) else x for x in self.args]
        kwargs = {key: blank if isinstance(x, Tensor) else x for key, x in self.kwargs.items()}

        def formula(inputs: Sequence[Tensor]) -> Tensor:
            given = iter(inputs)
            result: Tensor = function(
                *[next(given) if x is blank else x for x in args],
                **{key: next(given) if x is blank else x for key, x in kwargs.items()},
            )
            return result

        return formula

    def _derived(self) -> Kernel | None:
        from autograd.jit.derived import derive

        name, recordings = self.formula.name, 1 if self.formula.is_trusted else 2
        formula = self._of_tensors()
        if not self.formula.is_trusted:  # whose tuples might hold views or snapshots
            formula = functools.partial(_one_tensor, formula)
        return derive(name, self._names(), formula, self.inputs, self.arrays, recordings)


def _one_tensor(formula: Formula, inputs: Sequence[Tensor]) -> Tensor:
    if not isinstance(result := formula(inputs), Tensor):
        raise TypeError("a kernel gives one Tensor")
    return result
