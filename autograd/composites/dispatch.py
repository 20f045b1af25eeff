"""Runs a formula op by op, or as one node on a kernel."""

from __future__ import annotations

import functools
import importlib.util
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from autograd.composites.closures import MutableError, fingerprint
from autograd.composites.schedule import kernel_for
from autograd.core.node import next_serial
from autograd.core.tensor import Tensor
from autograd.memory.ownership import data_to_save
from autograd.modes import local, scope
from autograd.transforms.recompute import collapsed, inner_nodes

if TYPE_CHECKING:
    from autograd.jit.derived import Kernel

__all__ = ["composite"]

P = ParamSpec("P")
R = TypeVar("R")

LARGE = 1 << 14  # entries of all inputs; below this, a formula's own ops are worth seeing
HEAVY = 1 << 23  # bytes of a formula's inner values, from which they are not kept for backward()
_LEAST_WORK = 1 << 12  # entries that take as long as the Python of a small update


def composite(formula: Callable[P, R]) -> Callable[P, R]:
    """A decorator that makes a formula of ops count as one op. It needs no gradient rule.

    Drawings show it as one box. Once eager code has called it often enough on large Tensors, it
    runs on forward and backward kernels that the compiler derives from it, and the graph keeps
    only its inputs and its result. Higher derivatives, `vmap` and `compile` get the formula.

    A kernel needs llvmlite, and a function that computes one Tensor from Tensors and plain
    settings. One that draws random numbers, branches on values or uses anything mutable from
    outside its arguments is just as right, and always runs op by op.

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
    name: str, least: int | None = None, is_trusted: bool = True
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """`composite` without the box, for inputs of at `least` so many entries; by default `LARGE`.

    A formula that `is_trusted` is known to depend on its arguments alone.
    """

    def decorated(formula: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(formula, updated=())
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            entries = 0
            for x in (*args, *kwargs.values()) if kwargs else args:
                if isinstance(x, Tensor) and type(data := x._data) is np.ndarray:
                    entries += data.size
            if entries < (least or LARGE) or local.modes.observer is not None or not _has_llvm():
                return formula(*args, **kwargs)
            return cast(R, _Call(name, formula, args, kwargs, is_trusted).result(entries))

        return call

    return decorated


@functools.cache
def _has_llvm() -> bool:
    """Whether llvmlite is installed. Importing it, and the compiler, waits for the first build."""
    return importlib.util.find_spec("llvmlite") is not None


class _Call:
    """One call of a formula on large Tensors."""

    __slots__ = ("args", "arrays", "formula", "inputs", "is_trusted", "kwargs", "name")

    def __init__(
        self,
        name: str,
        formula: Callable[..., Any],
        args: Sequence[object],
        kwargs: Mapping[str, object],
        is_trusted: bool,
    ) -> None:
        self.name, self.formula, self.is_trusted = name, formula, is_trusted
        self.args, self.kwargs = args, kwargs
        self.inputs: list[Tensor] = []
        self.arrays: list[NDArray[Any]] = []

    def _signature(self) -> Hashable:
        """All that a kernel is specialised to. This also collects the inputs and their data."""
        formula = self.formula if self.is_trusted else fingerprint(self.formula)
        parts: list[Hashable] = [formula, local.modes.tracking, *self.kwargs]
        for x in (*self.args, *self.kwargs.values()):
            if not isinstance(x, Tensor):
                parts.append(x if x is None else fingerprint(x))
                continue
            if x._view is not None:
                x._refresh()
            data = x._data if x._copy_on_write else data_to_save(x)
            is_repeated = not self.is_trusted and any(x is y for y in self.inputs)
            if type(data) is not np.ndarray or is_repeated:  # a formula might ask whether `a is b`
                raise MutableError
            parts.append((data.shape, data.strides, data.dtype, x._tracked, x._result_type))
            self.inputs.append(x)
            self.arrays.append(data)
        return tuple(parts)

    def result(self, entries: int) -> object:
        try:
            signature = self._signature()
        except MutableError:
            return self._op_by_op()
        kernel = kernel_for(signature, entries, self._derived)
        if kernel is None or (results := kernel.run(self.arrays)) is None:
            return self._op_by_op()  # which also raises the error of a check that has failed
        if kernel.is_tracked:
            node = kernel.node(kernel.kind, results[0], self.inputs, self.arrays)
        else:
            node = kernel.kind._leaf(results[0])
        node._layout = kernel.layout
        return node

    def _op_by_op(self) -> object:
        since = next_serial()
        result = self.formula(*self.args, **self.kwargs)
        if not isinstance(result, Tensor) or any(result is x for x in self.inputs):
            return result
        graph = inner_nodes(result, since)
        if sum(x._data.nbytes for x in graph[:-1] if _owns_data(x)) < HEAVY:
            return result
        return collapsed(
            self.name, graph, since, dict(zip(self.inputs, self._names(), strict=False))
        )

    def _names(self) -> list[str]:
        """The name of the parameter that each input is given for."""
        names = _parameters(self.formula) + [""] * len(self.args)
        given = [*zip(names, self.args, strict=False), *self.kwargs.items()]
        return [name for name, x in given if isinstance(x, Tensor)]

    def _on(self, inputs: list[Tensor]) -> Tensor:
        """The formula, with other Tensors in place of its own."""
        given = iter(inputs)
        args = [next(given) if isinstance(x, Tensor) else x for x in self.args]
        kwargs = {k: next(given) if isinstance(x, Tensor) else x for k, x in self.kwargs.items()}
        result: Tensor = self.formula(*args, **kwargs)
        return result

    def _derived(self) -> Kernel | None:
        from autograd.jit.derived import derive

        recordings = 1 if self.is_trusted else 2
        return derive(self.name, self._names(), self._on, self.inputs, self.arrays, recordings)


def _owns_data(node: object) -> bool:
    return isinstance(node, Tensor) and node._view is None and type(node._data) is np.ndarray


def update_on_kernel(
    formula: Callable[[list[Tensor]], Sequence[Tensor]],
    structure: Hashable,
    arrays: Sequence[NDArray[Any]],
    settings: Mapping[str, Any],
) -> list[NDArray[Any]] | None:
    """The results of an optimiser's `formula` on these arrays, or None while it has no kernel.

    The formula reads numbers with `setting(settings, key)`. Whatever else decides which ops it
    runs has to be in `structure`.
    """

    def derived() -> Callable[..., list[NDArray[Any]] | None] | None:
        from autograd.jit.derived import derive_update

        return derive_update(formula, arrays)

    if not _has_llvm():
        return None
    signature = structure, *[(x.shape, x.strides, x.dtype) for x in arrays]
    entries = max(_LEAST_WORK, sum([x.size for x in arrays]) // 4)
    kernel = kernel_for(signature, entries, derived)
    return None if kernel is None else kernel(arrays, settings)
