"""A watched call of a step, and the dry runs that may follow it.

The call that counts is always the plain function on the caller's own arguments. If it has changed
nothing but tensors, the step can be run again from the state before, with tracers for its arrays
and floats. All that such a dry run does is then taken back, so nobody can tell that it took place.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from traceback import walk_tb
from types import CodeType
from typing import Any, TypeVar

from autograd.core.checks import checked_parts
from autograd.core.tensor import Tensor
from autograd.core.value import Value
from autograd.jit.errors import Reason, Refusal, Untraceable
from autograd.jit.exclusive import without_gc
from autograd.jit.guards.names import Names
from autograd.jit.guards.watch import Watch
from autograd.jit.native.memory import trim_heap
from autograd.jit.record.arguments import Args, Arguments, Kwargs, contents
from autograd.jit.record.compare import Instructions, with_instructions
from autograd.jit.record.journal import Journal
from autograd.jit.record.step import StepRecorder
from autograd.jit.snapshot import Snapshot
from autograd.modes import switch
from autograd.ops.operands import quiet
from autograd.ops.random import generator

T = TypeVar("T")
_LOST_WRITE = "a step that uses its arrays as Tensors gets copies, so its write would be lost"
_ARRAY_HINT = "If this compiled step is written for Tensors, pass it Tensors, not arrays."
_RULE_HINT = "While a compiled step is recorded, gradient rules are given Tensors, not arrays."


@dataclass
class Function:
    """The function to compile. With `as_tensors`, it is given Tensors in place of arrays."""

    function: Callable[..., Any]
    native: bool
    as_tensors: bool = False

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self.as_tensors:
            return self.function(*args, **kwargs)
        arguments = Arguments(args, kwargs, Names())
        tensors = {path: Tensor(array) for path, array in arguments.arrays.items()}
        result, has_changed = arguments.call_with(self.function, tensors)
        if has_changed and tensors:
            raise TypeError(_LOST_WRITE)
        return result


class Call:
    """One call of a step. `refusal` says why it cannot be repeated.

    A call without arrays and floats needs no tracers, so it is recorded at once, by `recorder`.
    """

    def __init__(self, step: Function, args: Args, kwargs: Kwargs) -> None:
        self.step, self.names, self.journal = step, Names(), Journal(native=step.native)
        self.arguments = arguments = Arguments(args, kwargs, self.names)
        self.watch = Watch(self.names, step.function, arguments.objects)
        for x in contents((args, kwargs)):
            if isinstance(x, Value):
                self.watch.values.add(x)
        self.recorder = None
        if not (arguments.arrays or arguments.floats):
            self.recorder = StepRecorder(self.journal, arguments, step.native)
        self.result: Any = None
        self.refusal: Refusal | None = None
        self._generator = generator().bit_generator
        self._draws = self._generator.state
        self._instructions: Instructions | None = None

    def plain(self) -> Any:
        """The step's result for the caller's own arguments."""
        return self.step(*self.arguments.args, **self.arguments.kwargs)

    def run(self, watched: bool) -> None:
        """Make the call that counts. Unless it is `watched`, it is quick, but gives no guards."""
        try:
            with switch("observer", self.recorder or self.journal):
                self.result = self.watch.run(self.plain) if watched else self.plain()
        finally:
            self.journal.memory.close()
        self.refusal = self._obstacle() or self.watch.objection()

    def _obstacle(self) -> Refusal | None:
        """What the call has done to arguments or through the engine that cannot be undone."""
        if self.arguments.have_changed():
            return Refusal(Reason.CHANGES_ARGUMENT)
        for kind, nodes in (("tensor", self.journal.before), ("Value", self.watch.values)):
            if any(node.op is not None for node in nodes):
                return Refusal(Reason.OUTER_GRAPH, (kind,))
        return self.journal.refusal

    def take_back(self) -> bool:
        """Undo a call that has raised, and say whether that has left no trace of it."""
        journal, watch = self.journal, self.watch
        is_unseen = journal.met_values and watch.tensors  # the journal has stopped at the first
        if self._obstacle() or watch.effect or watch.refusal or journal.before.lent or is_unseen:
            return False
        journal.before.restore()
        watch.values.restore()
        watch.restore()
        self._generator.state = self._draws
        return watch.objection() is None

    def dry_run(self, run: Callable[[Journal], T], compares: bool) -> T:
        """`run(a new journal)`, from the state before the call. It raises only `Untraceable`.

        If it `compares`, the user's code must take the same branches as in the plain call. That
        costs one more run, since a debugger may have had the trace hook during the real one.
        """
        unread = {tensor for tensor, is_read in self.journal.reads_grad.items() if not is_read}
        self.journal.before.forget_gradients(unread)
        codes = self.watch.users_code if compares and self.watch.may_dispatch else []
        if codes and self._instructions is None:
            _, self._instructions = self._isolated(self._again, codes, None)
        return self._isolated(run, codes, self._instructions if codes else None)[0]

    def _again(self, journal: Journal) -> None:
        with switch("observer", journal):
            self.plain()

    def _isolated(
        self, run: Callable[[Journal], T], codes: list[CodeType], expected: Instructions | None
    ) -> tuple[T, Instructions]:
        if self.journal.memory.is_needed:
            trim_heap()  # the gaps that one large call leaves do not fit all arrays of the next
        after = Snapshot([*self.journal.before, *self.watch.values])
        journal, draws = Journal(self.journal), self._generator.state
        attempt = partial(with_instructions, partial(run, journal), codes, expected)
        try:
            self.journal.before.restore_apart()
            self._generator.state = self._draws
            result = without_gc(quiet(attempt))
        except Exception as error:
            raise Untraceable(Refusal(Reason.TRACER_FAILS, (repr(error),))) from None
        finally:
            try:
                journal.before.restore()
            finally:
                after.restore()
                self._generator.state = draws
                journal.memory.close()
                change = self.watch.restore()  # the step may have been stopped halfway
        if change:  # as in `self.last = x`, which the real call found to hold that very array
            raise Untraceable(Refusal(Reason.CHANGES_STATE, (change,)))
        return result


def make_call(step: Function, args: Args, kwargs: Kwargs, watched: bool) -> Call:
    """Make the real call. Where it fails in one of two ways, take it back and make it differently.

    A step that uses Tensors' methods on arrays, as in `x.relu()`, is given Tensors. A gradient rule
    that cannot take the Tensors which a recorder needs is given arrays, as in any eager sweep.
    """
    call = Call(step, args, kwargs)
    try:
        call.run(watched)
        return call
    except Exception as error:
        in_rule = any(f.f_code is checked_parts.__code__ for f, _ in walk_tb(error.__traceback__))
        lacks_method = isinstance(error, AttributeError | TypeError) and call.arguments.arrays
        if not (watched and (in_rule or (lacks_method and not step.as_tensors))):
            raise
        if not call.take_back():
            error.add_note(_RULE_HINT if in_rule else _ARRAY_HINT)
            raise
        first = error
    if in_rule:
        call.result, call.refusal = call.plain(), Refusal(Reason.RULE_FAILS, (repr(first),))
        return call
    try:
        return make_call(replace(step, as_tensors=True), args, kwargs, watched)
    except Exception:
        if isinstance(first, AttributeError) and hasattr(Tensor, first.name or ""):
            raise
        raise first from None
