"""Kernels for eager code, derived from a formula by recording it and its backward sweep."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.backward import sweep
from autograd.core.tensor import Tensor
from autograd.jit import native
from autograd.jit.errors import Reason
from autograd.jit.program import simplified
from autograd.jit.record.recorder import Recorder
from autograd.jit.record.tracers import Number
from autograd.jit.scans.body import Body
from autograd.memory.deferred import DeferredArray
from autograd.memory.layout import Layout, is_contiguous
from autograd.modes import Observer, local, switch
from autograd.ops.operands import Shape
from autograd.transforms.recompute import Composite

if TYPE_CHECKING:
    from autograd.jit.native.strided import StridedExecutable

Array = NDArray[Any]
Update = Callable[[Sequence[Array], Sequence[Mapping[str, Any]]], bool]
_MOST_BACKWARDS = 8  # kernels of one formula, which differ in the gradient's layout or targets


class _FormulaRecorder(Recorder):
    """Records a function of `arrays`, and refuses one that uses or changes anything else."""

    def __init__(
        self, kind: type[Tensor], arrays: Sequence[Array], tracked: Sequence[bool]
    ) -> None:
        self.given = [kind._leaf(x.view()) for x in arrays]
        super().__init__(Observer(), native=True)
        self.settings: dict[tuple[int, str], Any] = {}  # by the id of the dict, and the key
        for x, is_tracked in zip(self.given, tracked, strict=True):
            x._tracked = is_tracked
            self.add_input(x)

    def may_use_tracers(self) -> bool:
        return True

    def _require(self, condition: bool) -> None:
        if not condition:
            self.refuse(Reason.ESCAPES, "it is no function of its arguments alone")

    def reads(self, tensor: Tensor, field: str) -> None:
        is_given = any(tensor is x for x in self.given)
        self._require(field == "data" and (tensor.serial > self._start or is_given))

    def writes(self, tensor: Tensor, field: str) -> None:
        self._require(field == "data" and tensor.serial > self._start)

    def setting(self, holder: Mapping[str, Any], key: str) -> Any:
        if (id(holder), key) not in self.settings:
            value = holder[key]
            if not all(
                type(x) in (int, float) for x in (value if type(value) is tuple else [value])
            ):
                self._require(False)  # such as one of NumPy's scalars, which may widen float32
                return value
            numbers = tuple(map(Number._leaf, value if type(value) is tuple else [value]))
            for number in numbers:
                self.add_input(number)
            self.settings[id(holder), key] = numbers if type(value) is tuple else numbers[0]
        return self.settings[id(holder), key]

    def run(self, function: Callable[[list[Tensor]], Sequence[Tensor]]) -> Sequence[Tensor]:
        """Record one call. It has a generator of its own, so a seeded run does not notice it."""
        with switch("observer", self), switch("generator", np.random.default_rng(0)):
            results = function(self.given)
            self._require(all(isinstance(y, Tensor) and y.size > 0 for y in results))
            self._require(all(step.op.pure for step in self.program.steps))
            if not self.refusal:
                self.program.results = [self.slot_of(y) for y in results]
        return results

    def build(self, orders: Mapping[int, Shape], in_place: bool = False) -> StridedExecutable:
        """Native code for what has been recorded."""
        strides = {
            slot: tuple(s // x.dtype.itemsize for s in x._data.strides)
            for slot, x in zip(self.program.inputs, self.given, strict=False)
        }
        return native.build_strided(simplified(self.program), strides, orders, in_place)


def is_addressable(x: object) -> bool:
    """Whether native code can read `x` where it lies."""
    return (
        type(x) is np.ndarray
        and x.size > 0
        and x.flags.aligned
        and all(s >= 0 and s % x.itemsize == 0 for s in x.strides)
    )


class Kernel(Composite):
    """A composite for arrays of fixed shapes, strides and dtypes, which runs as native code."""

    _repeatable = True

    def __init__(
        self, name: str, operands: Sequence[str], recorder: _FormulaRecorder, result: Tensor
    ) -> None:
        body = Body(recorder.program, 0, 0, [], native=True)
        super().__init__(name, lambda inputs: body(inputs)[0], operands)
        self.kind, self.is_tracked = result._result_type, result._tracked
        # Whether a later reshape is a view must not depend on how the result was computed.
        self.layout = None if is_contiguous(result) else Layout(result._data)
        self.run = recorder.build({0: tuple(range(result.ndim))} if self.layout is None else {})
        self._strides = [x._data.strides for x in recorder.given]
        self._backwards: dict[object, tuple[StridedExecutable, list[int]] | None] = {}

    def _fits(self, arrays: Sequence[Any]) -> bool:
        return [type(x) is np.ndarray and x.strides for x in arrays] == self._strides

    def forward(self, *arrays: Array) -> Array:
        results = self.run(arrays) if self._fits(arrays) else None
        return super().forward(*arrays) if results is None else results[0]

    def vjp(self, g: Any, out: Any, inputs: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        inputs = [np.asarray(x) if type(x) is DeferredArray else x for x in inputs]
        if type(g) is np.ndarray and local.modes.observer is None and self._fits(inputs):
            key = g.strides, needed
            if key not in self._backwards and len(self._backwards) < _MOST_BACKWARDS:
                self._backwards[key] = self._backward(g, inputs, needed)
            if (backward := self._backwards.get(key)) and (parts := backward[0]((*inputs, g))):
                gradients: list[Any] = [None] * len(inputs)
                for position, part in zip(backward[1], parts, strict=True):
                    gradients[position] = part
                return gradients
        return super().vjp(g, out, inputs, needed)

    def _backward(
        self, g: Array, inputs: Sequence[Array], needed: Sequence[bool]
    ) -> tuple[StridedExecutable, list[int]] | None:
        """Code from the inputs and `g` to the gradients, and which inputs those are for."""
        positions: list[int] = []

        def gradients(given: list[Tensor]) -> list[Tensor]:
            with switch("tracking", True):
                root = self.formula(given[:-1])
            found = sweep(root, given[-1], sources=[x for x in given if x._tracked])
            positions.extend(i for i, x in enumerate(given) if found.get(x) is not None)
            return [found[given[i]] for i in positions]

        if not is_addressable(g):
            return None
        recorder = _FormulaRecorder(Tensor, [*inputs, g], [*needed, False])
        recorder.run(gradients)
        if recorder.refusal or not positions:
            return None
        # Laid out like its input, a gradient goes back through reshapes without a copy.
        orders = {at: Layout(inputs[i]).axes for at, i in enumerate(positions)}
        return recorder.build(orders), positions


def derive(
    name: str,
    operands: Sequence[str],
    formula: Callable[[list[Tensor]], Tensor | tuple[Tensor, ...]],
    inputs: Sequence[Tensor],
    arrays: Sequence[Array],
    recordings: int,
) -> Kernel | None:
    """The kernel for `formula` on Tensors like `inputs`, or None if its ops do not describe it.

    The formula is recorded so many times, and has to give the same program each time. In a tuple,
    its result may be followed by untracked Tensors, which the kernel computes as well.
    """
    if not native.is_usable() or not all(map(is_addressable, arrays)):
        return None
    kind, first = max(inputs, key=lambda x: x._rank)._result_type, None
    for _ in range(recordings):
        recorder = _FormulaRecorder(kind, arrays, [x._tracked for x in inputs])
        try:
            result, *by_products = recorder.run(lambda given: _as_tuple(formula(given)))
        except Exception:  # if the user's own call raises too, it does so next
            return None
        first = first or recorder.program
        if recorder.refusal or recorder.settings or first.difference(recorder.program) is not None:
            return None
    if any(x._tracked for x in by_products):
        return None
    view = result._view  # a result that is read-only or shows an input has to stay so
    if result.serial < recorder._start or not recorder.program.steps:
        return None
    if view is not None and (view.read_only or view.base.serial < recorder._start):
        return None
    return Kernel(name, operands, recorder, result)


def _as_tuple(result: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)


def derive_update(
    formula: Callable[[list[Tensor]], Sequence[Tensor]],
    arrays: Sequence[Array],
    settings: Sequence[Mapping[str, Any]],
) -> Update | None:
    """Native code that writes the results of `formula` over its first so many `arrays`.

    It takes the arrays and the `settings`, from which the formula reads with `extend.setting`,
    and tells whether it has run. There is none if the formula's ops do not describe it.
    """
    if not native.is_usable() or not all(map(is_addressable, arrays)):
        return None
    recorder = _FormulaRecorder(Tensor, arrays, [False] * len(arrays))
    results = recorder.run(formula)
    fits = all(
        (y.shape, y.dtype) == (x.shape, x.dtype) for x, y in zip(arrays, results, strict=False)
    )
    if recorder.refusal or not results or not fits:
        return None
    del results
    run, positions = recorder.build({}, in_place=True), [id(holder) for holder in settings]
    places = [(positions.index(holder), key) for holder, key in recorder.settings]

    def update(arrays: Sequence[Array], settings: Sequence[Mapping[str, Any]]) -> bool:
        numbers: list[float] = []
        for position, key in places:
            value = settings[position][key]
            numbers += value if type(value) is tuple else (value,)
        return run(arrays, numbers) is not None

    return update
