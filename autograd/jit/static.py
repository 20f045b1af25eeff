"""A step that needs no guards, so that its program can be shared and run on many batches a call.

`compile` has to find out what Python state a function depends on. The caller of `StaticStep` knows,
as an estimator does of the model that it has built, and describes it as the step's structure. The
process records and builds a step once for each structure and shape of batch.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from autograd.core import backward
from autograd.core.tensor import Tensor
from autograd.jit import native
from autograd.jit.errors import Reason
from autograd.jit.interpreter import on_numpy, with_fixed_inputs
from autograd.jit.native.memory import Block, private_copy
from autograd.jit.program import simplified
from autograd.jit.record.recorder import Recorder
from autograd.jit.record.tracers import Number
from autograd.memory.ownership import held_elsewhere, is_held_by_user
from autograd.modes import Observer, local, switch

if TYPE_CHECKING:
    from autograd.jit.native.repeat import Repeat

MAX_PROGRAMS = 64  # that the process keeps
MAX_KEPT_BYTES = 1 << 23  # a program with a larger batch and intermediate results is not cached

Array = NDArray[Any]
Settings = Mapping[str, Any]
Place = tuple[int, str, int | None]  # which settings, the key, and the index if it holds a tuple


class _StaticRecorder(Recorder):
    """The program's inputs are the batch, the `tensors`, and the settings that the step reads."""

    def __init__(
        self, batch: Sequence[Tensor], tensors: Sequence[Tensor], settings: Sequence[Settings]
    ) -> None:
        super().__init__(Observer(), native=False)
        self.slots = {x: self.add_input(x) for x in (*batch, *tensors)}
        self.places: list[Place] = []
        self._positions = {id(x): i for i, x in enumerate(settings)}
        self._tracers: dict[tuple[int, str], Any] = {}
        self._new_grads: set[Tensor] = set()

    def may_use_tracers(self) -> bool:
        return True

    def reads(self, tensor: Tensor, field: str) -> None:
        known = self._new_grads if field == "grad" else self.slots
        if tensor.serial < self._start and tensor not in known:
            self.refuse(Reason.SHARED_MEMORY, "a tensor that the step was not given")

    def writes(self, tensor: Tensor, field: str) -> None:
        if field == "grad":
            self._new_grads.add(tensor)
        self.reads(tensor, field)

    def setting(self, holder: Settings, key: str) -> Any:
        def tracer(value: float, index: int | None = None) -> Number:
            self.add_input(number := Number._leaf(float(value)))
            self.places.append((*place, index))
            return number

        if (place := (self._positions[id(holder)], key)) not in self._tracers:
            value = holder[key]
            is_tuple = isinstance(value, tuple)
            made = tuple(map(tracer, value, range(len(value)))) if is_tuple else tracer(value)
            self._tracers[place] = made
        return self._tracers[place]


class _Shared:
    """A recorded step, with its NumPy and native forms. It holds no tensor and no data of a fit.

    The program's results are the new data of each tensor that the step updates (`written` has their
    positions in `tensors`), and then what the step returns.
    """

    def __init__(
        self, recorder: _StaticRecorder, tensors: Sequence[Tensor], returned: Sequence[Tensor]
    ) -> None:
        program, slots = recorder.program, recorder.slots
        self.written = [i for i, x in enumerate(tensors) if recorder.slot_of(x) != slots[x]]
        written = [tensors[i] for i in self.written]
        program.results = [recorder.slot_of(x) for x in (*written, *returned)]
        self.program, self.places = simplified(program), recorder.places
        self.arrays, self._replaced = len(slots) - len(tensors), [slots[x] for x in written]
        self.entries = sum(prod(step.output.shape) for step in self.program.steps)
        self._ops = {step.op for step in program.steps}
        self.is_pure = not written and all(op.pure for op in self._ops)
        self._made_by = self._functions()
        self.idle: list[Repeat] = []  # each has one set of buffers, so threads take one each

    def _functions(self) -> list[object]:
        return [Tensor.backward, backward.sweep, *[(op.forward, op.rules) for op in self._ops]]

    def is_current(self) -> bool:
        """Whether nobody has replaced the sweep, an op's function or a rule since the recording."""
        return self._functions() == self._made_by

    @cached_property
    def on_numpy(self) -> Callable[..., list[Array]]:
        return on_numpy(self.program)

    @cached_property
    def on_one_batch(self) -> Callable[..., Callable[..., list[Array]]]:
        inputs = self.program.inputs
        return with_fixed_inputs(
            self.program, inputs[: self.arrays] + [x for x in inputs if x.weak]
        )

    def take_native(self) -> Repeat:
        while self.idle:
            try:
                repeat = self.idle.pop()
            except IndexError:  # another thread was quicker
                break
            if repeat.is_for_this_host():
                return repeat
        return native.build_repeat(self.program, self._replaced, self.arrays)


_programs: dict[Hashable, _Shared] = {}  # the most recently used come last


class Replay:
    """A shared program with the tensors and the settings of one step.

    `on_numpy` and `natively` take several batches, stacked along a new first axis of each array.
    `on_numpy` runs the step on the first batch only, and `natively` on as many as take a few
    milliseconds. The results are stacked likewise, so their length tells how many steps were taken.
    No `.grad` is set, and NumPy's warnings are the caller's to silence.

    Attributes:
        ops, entries: the size of the program: its ops, and the entries of all their results.
        is_pure: whether the step updates no tensor and draws no random numbers.
    """

    def __init__(
        self, shared: _Shared, tensors: Sequence[Tensor], settings: Sequence[Settings]
    ) -> None:
        self.ops, self.entries = len(shared.program.steps), shared.entries
        self._shared, self._tensors, self.is_pure = shared, tensors, shared.is_pure
        self._written = [tensors[i] for i in shared.written]
        self._places = [(settings[n], key, index) for n, key, index in shared.places]

    def _numbers(self) -> list[float]:
        return [x[key] if i is None else x[key][i] for x, key, i in self._places]

    def on_numpy(self, batches: Sequence[Array]) -> list[Array]:
        batch, data = [x[0, ...] for x in batches], [x._data for x in self._tensors]
        results = self._shared.on_numpy(*batch, *data, *self._numbers())
        try:
            self._store(results)
        except KeyboardInterrupt:  # which must not split an update
            self._store(results)
            raise
        return [x[None] for x in results[len(self._written) :]]

    def _store(self, results: list[Array]) -> None:
        for tensor, new in zip(self._written, results, strict=False):
            tensor._data, tensor._copy_on_write = new, True

    def natively(self, batches: Sequence[Array]) -> list[Array]:
        """Without llvmlite, this runs on NumPy too."""
        if not native.is_usable():
            return self.on_numpy(batches)
        for x in self._written:  # they are updated in place, which nothing else may see
            if held_elsewhere(x) or type(x._data.base) is not Block:
                x._data, x._copy_on_write = private_copy(x._data), True
        repeat = self._shared.take_native()
        results = repeat.run(batches, [x._data for x in self._tensors], self._numbers())
        self._shared.idle.append(repeat)
        # Native code takes no step that fails a check, as for a label out of range. NumPy raises.
        return results if len(results[0]) else self.on_numpy(batches)

    def on_one_batch(self, batch: Sequence[Array]) -> Callable[[], list[Array]]:
        """A pure step on NumPy, for this batch and these settings and the tensors' current data."""
        run, tensors = self._shared.on_one_batch(*batch, *self._numbers()), self._tensors
        return lambda: run(*[x._data for x in tensors])


class StaticStep:
    """A function from a batch of Tensors to several Tensors, which may update `tensors`.

    The caller promises that functions of equal `structure` run the same ops on batches of the same
    shapes and dtypes, and have no other effect. Only the data of `tensors` may differ, and the
    numbers in `settings`, which the function reads by `extend.setting`.
    """

    def __init__(
        self,
        function: Callable[..., Sequence[Tensor]],
        structure: Hashable,
        tensors: Sequence[Tensor],
        settings: Sequence[Settings],
    ) -> None:
        self._function, self._structure = function, structure
        self._tensors, self._settings = tensors, settings

    def replay(self, batch: Sequence[Array]) -> Replay | None:
        """The step for batches like this one. None if it has to run eagerly, as under a hook."""
        modes, tensors = local.modes, self._tensors
        is_watched = modes.observer is not None or modes.differentiating or not modes.tracking
        if is_watched or not all(map(_is_plain, tensors)):
            return None
        for x in tensors:
            x._copy_on_write = True  # so that ops take the array itself, and not a snapshot
        key = self._structure, modes.flush_subnormals, *[(x.shape, x.dtype) for x in batch]
        shared = _programs.pop(key, None)
        if shared is None or not shared.is_current():
            if (shared := self._record(batch)) is None:
                return None
            if (shared.entries + sum(x.size for x in batch)) * batch[0].itemsize > MAX_KEPT_BYTES:
                return Replay(shared, tensors, self._settings)
        _programs[key] = shared
        for oldest in list(_programs)[:-MAX_PROGRAMS]:
            _programs.pop(oldest, None)
        return Replay(shared, tensors, self._settings)

    def _record(self, arrays: Sequence[Array]) -> _Shared | None:
        """Record a step and take it back, so that no result depends on what was recorded before."""
        tensors, before = self._tensors, [x._data for x in self._tensors]
        try:
            for x in tensors:
                x._data = x._data.view()  # arrays are known by identity, and two may be the same
            batch = [Tensor._leaf(x.view()) for x in arrays]
            recorder = _StaticRecorder(batch, tensors, self._settings)
            with switch("generator", np.random.default_rng(0)), switch("observer", recorder):
                returned = self._function(*batch)
            is_plain = not recorder.refusal and all(x.op.builtin for x in recorder.program.steps)
            return _Shared(recorder, tensors, returned) if is_plain else None
        finally:
            for x, data in zip(tensors, before, strict=True):
                x._data = data


def _is_plain(x: Tensor) -> bool:
    """Whether a tensor has no hook, and an array of its own that a step may replace."""
    is_shared = x._view is not None or type(x._data) is not np.ndarray or is_held_by_user(x)
    return not is_shared and x.serial not in backward.HOOKS
