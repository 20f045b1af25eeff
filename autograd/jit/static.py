"""A step that needs no guards, so that its program can be shared and run on many batches a call.

`compile` has to find out what Python state a function depends on. The caller of `StaticStep` knows
that there is none, as an estimator does of the model that it has built. The step is still recorded,
once for each shape of batch, and the recorded ops are the key under which the process keeps what
was built of them. So a program serves another step only if that computes the very same thing.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from autograd.core.backward import HOOKS
from autograd.core.tensor import Tensor
from autograd.jit import native
from autograd.jit.errors import Reason
from autograd.jit.interpreter import on_numpy
from autograd.jit.native.memory import Block, private_copy
from autograd.jit.program import Program, Slot, Step, frozen, simplified
from autograd.jit.record.cells import Cell
from autograd.jit.record.recorder import Recorder
from autograd.jit.record.tracers import Number
from autograd.memory.ownership import held_elsewhere
from autograd.modes import Observer, local, switch

if TYPE_CHECKING:
    from autograd.jit.native.repeat import Repeat

MAX_PROGRAMS = 64  # that the process keeps
MAX_KEPT_BYTES = 1 << 22  # of one program's inputs and intermediate results

Array = NDArray[Any]
Place = tuple[Mapping[str, Any], str, int | None]  # of a setting, or of one number in a tuple


class _StaticRecorder(Recorder):
    """The program's inputs are the batch, and the `tensors` and `settings` that the step reads."""

    def __init__(self) -> None:
        super().__init__(Observer(), native=False)
        self.tensors: dict[Tensor, Slot] = {}
        self.settings: dict[Slot, Place] = {}
        self._tracers: dict[tuple[int, str], Any] = {}
        self._new_grads: set[Tensor] = set()

    def may_use_tracers(self) -> bool:
        return True

    def reads(self, tensor: Tensor, field: str) -> None:
        if tensor.serial > self._start:
            return
        if field == "grad" and tensor not in self._new_grads:
            self.refuse(Reason.SHARED_GRAD)
        elif field == "data" and tensor not in self.tensors:
            if tensor._view is not None or not tensor._copy_on_write or tensor.serial in HOOKS:
                self.refuse(Reason.SHARED_MEMORY, "a view, an array or a hook")
            else:
                tensor._data = tensor._data.view()  # two tensors may share an array for now
                self.tensors[tensor] = self.add_input(tensor)

    def writes(self, tensor: Tensor, field: str) -> None:
        if field == "grad":
            self._new_grads.add(tensor)
        else:
            self.reads(tensor, field)

    def setting(self, holder: Mapping[str, Any], key: str) -> Any:
        def tracer(value: float, index: int | None = None) -> Number:
            number = Number._leaf(float(value))
            self.settings[self.add_input(number)] = holder, key, index
            return number

        if (place := (id(holder), key)) not in self._tracers:
            value = holder[key]
            is_tuple = isinstance(value, tuple)
            made = tuple(map(tracer, value, range(len(value)))) if is_tuple else tracer(value)
            self._tracers[place] = made
        return self._tracers[place]


class _Shared:
    """A program, and what has been built of it. It holds no tensor and no data of a step.

    Its inputs are a batch's `arrays`, the tensors and the settings. Its results are the new data
    of the `written` tensors, and then what the step returns.
    """

    def __init__(self, program: Program, arrays: int, written: Sequence[Slot]) -> None:
        self.program, self.arrays, self.written = simplified(program), arrays, written
        self.idle: list[Repeat] = []  # each has one set of buffers, so threads take one each

    @cached_property
    def on_numpy(self) -> Callable[..., list[Array]]:
        return on_numpy(self.program)

    def take_native(self) -> Repeat:
        while self.idle:
            try:
                repeat = self.idle.pop()
            except IndexError:  # another thread was quicker
                break
            if repeat.is_for_this_host():
                return repeat
        nobody = Tensor(0.0)
        cells = [Cell(nobody, None, True, None, x, i) for i, x in enumerate(self.written)]
        return native.build_repeat(self.program, cells, self.arrays)


_programs: dict[object, _Shared] = {}  # the most recently used come last


def _key(step: Step) -> tuple[object, ...]:
    """Like `Step.key`, but quicker. The shape of a slot follows from the steps before it."""
    inputs = [x.number if type(x) is Slot else frozen(x) for x in step.inputs]
    return step.op, step.output.number, frozen(step.options) if step.options else (), *inputs


def _shared(program: Program, arrays: int, written: list[Slot]) -> _Shared:
    slots = [*program.inputs, *(step.output for step in program.steps)]
    if sum(x.dtype.itemsize * prod(x.shape) for x in slots) > MAX_KEPT_BYTES:
        return _Shared(program, arrays, written)
    key = (
        (arrays, local.modes.flush_subnormals, *program.inputs),
        (*written, None, *program.results),
        *((x, frozen(array)) for x, array in program.constants.items()),
        *map(_key, program.steps),
    )
    _programs[key] = shared = _programs.pop(key, None) or _Shared(program, arrays, written)
    for oldest in list(_programs)[:-MAX_PROGRAMS]:
        _programs.pop(oldest, None)
    return shared


class _Replay:
    """A shared program with the tensors and the settings of one step."""

    def __init__(self, recorder: _StaticRecorder, arrays: int, returned: Sequence[Tensor]) -> None:
        self.tensors, self.settings = list(recorder.tensors), list(recorder.settings.values())
        self.written = [x for x, slot in recorder.tensors.items() if recorder.slot_of(x) != slot]
        program = recorder.program
        program.inputs[arrays:] = [*recorder.tensors.values(), *recorder.settings]
        program.results = [recorder.slot_of(x) for x in (*self.written, *returned)]
        self.shared = _shared(program, arrays, [recorder.tensors[x] for x in self.written])

    def _inputs(self) -> list[Any]:
        numbers = [x[key] if i is None else x[key][i] for x, key, i in self.settings]
        return [*(x._data for x in self.tensors), *numbers]

    def on_numpy(self, batch: Sequence[Array]) -> list[Array]:
        """Take one step, unless an op raises, and give its results."""
        results = self.shared.on_numpy(*batch, *self._inputs())
        try:
            self._store(results)
        except KeyboardInterrupt:  # which must not split an update
            self._store(results)
            raise
        return results[len(self.written) :]

    def _store(self, results: list[Array]) -> None:
        for tensor, new in zip(self.written, results, strict=False):
            tensor._data, tensor._copy_on_write = new, True

    def natively(self, batches: Sequence[Array]) -> list[Array]:
        for x in self.written:  # they are updated in place, which nothing else may see
            if held_elsewhere(x) or type(x._data.base) is not Block:
                x._data, x._copy_on_write = private_copy(x._data), True
        repeat = self.shared.take_native()
        results = repeat.run([*batches, *self._inputs()])
        self.shared.idle.append(repeat)
        return results


class StaticStep:
    """A function from a batch of Tensors to several Tensors, which may update other tensors.

    The caller promises that it runs the same ops whenever its batch has the same shapes and dtypes,
    and has no other effect. Between calls, only the data of tensors may change, and the numbers
    that are read by `extend.setting`. A replay sets no `.grad`, and NumPy's warnings are the
    caller's to silence. A step that cannot be recorded runs eagerly. So does the first call of
    one that `sets_up` tensors for the later ones, such as an optimiser's state.
    """

    def __init__(self, function: Callable[..., Sequence[Tensor]], sets_up: bool) -> None:
        self._function = function
        self._sets_up = sets_up
        self._replays: dict[object, _Replay | None] = {}

    def run(self, batches: Sequence[Array], natively: bool) -> list[Array]:
        """Take a step on at least the first of some batches, and on as many as are quick to do.

        The batches lie along the first axis of each array, and the results do so too. Without
        llvmlite, `natively` has no effect.
        """
        kind = tuple([(x.shape[1:], x.dtype) for x in batches])
        replay, modes = self._replays.get(kind), local.modes
        is_watched = modes.observer is not None or modes.differentiating or not modes.tracking
        if replay is not None and not is_watched:
            if natively and native.is_usable():
                if len((results := replay.natively(batches))[0]):
                    return results
            else:
                return [x[None] for x in replay.on_numpy([x[0, ...] for x in batches])]
        # Also if native code took no step, as for a label out of range: the eager step then raises.
        if is_watched or self._sets_up or kind in self._replays:
            self._sets_up = False
            returned = self._function(*(Tensor._leaf(x[0, ...]) for x in batches))
        else:
            returned, self._replays[kind] = self._record(batches)
        return [x._data[None] for x in returned]

    def _record(self, batches: Sequence[Array]) -> tuple[Sequence[Tensor], _Replay | None]:
        recorder = _StaticRecorder()
        batch = [Tensor._leaf(x[0, ...]) for x in batches]
        for x in batch:
            recorder.add_input(x)
        with switch("observer", recorder):
            returned = self._function(*batch)
        is_plain = not recorder.refusal and all(x.op.builtin for x in recorder.program.steps)
        return returned, _Replay(recorder, len(batch), returned) if is_plain else None
