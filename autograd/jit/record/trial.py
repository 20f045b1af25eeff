"""Running a call with stand-ins, and taking it back if they have changed what it means."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autograd.jit.guards.watch import Watch
from autograd.jit.record.arguments import LOST_WRITE, Arguments, call_eagerly
from autograd.jit.record.recorder import Recorder
from autograd.jit.record.type_tests import TypeTests
from autograd.modes import switch

# What code raises when it asks of a stand-in something that only an array or a float has.
_MISUSES = AttributeError, RuntimeError, TypeError, ValueError
_NO_SECOND_TRY = (
    "A compiled function gets Tensors for its arrays and floats. This call may have changed Python "
    "state, so it cannot be repeated with the arguments as they were."
)


class _Abandoned(BaseException):
    """Ends a call early, past any `except Exception` of the user's."""


class MetValues(BaseException):
    """The call computes with Values. It has been taken back, to be recorded in their way."""


class Trial:
    """Calls `function` under the recorder and the watch.

    `misunderstanding` says how the stand-ins have led it away from the plain function, and `undone`
    whether it was taken back. `bare` says that unrecorded calls must do without stand-ins.
    With `values`, a call that meets Values before it has done anything else raises `MetValues`.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        watch: Watch,
        recorder: Recorder,
        values: bool,
    ) -> None:
        self._function, self._watch, self._recorder = function, watch, recorder
        self.misunderstanding: str | None = None
        self.returned: Any = None
        self._abandoned = False
        self._error: BaseException | None = None
        tests = TypeTests()
        if arguments.arrays:
            recorder.lost_write = self._lost_write
        if values and not arguments.tensors:
            recorder.met_values = self._met_values
        try:
            with tests, switch("observer", recorder), watch.over_call(tests.entering):
                self.returned = arguments.call(function)
        except _Abandoned:
            pass
        except MetValues:
            recorder.undo()
            raise
        except BaseException as error:
            suspect = isinstance(error, _MISUSES) and arguments.inputs
            if not (suspect and self._can_undo()):
                arguments.write_back()
                recorder.restore()
                if suspect:
                    error.add_note(_NO_SECOND_TRY)
                raise
            self._error = error
            self.misunderstanding = f"a Tensor in place of an array or a float gives {error!r}"
        else:
            known = watch.names.identities()
            lost = arguments.missed_write(self.returned) or arguments.split(known)
            if lost or arguments.overlap(watch.arrays):
                self.misunderstanding = LOST_WRITE
            elif ... in watch.identities and (twin := arguments.twin(known)):
                self.misunderstanding = f"it uses `is`, and {twin} has a second name"
            elif arguments.doings.compared and watch.identities - {...}:
                self.misunderstanding = "it uses `is True` or `is False`, and compares a float"
        finally:
            recorder.lost_write, recorder.met_values = None, lambda: None

        self.bare = tests.asked or self.misunderstanding is not None
        self.undone = self.misunderstanding is not None and self._can_undo()
        if self.undone:
            recorder.undo()
            watch.undo()
        elif self.misunderstanding:
            self.misunderstanding += ". This first call may differ from the plain function's"

    def _can_undo(self) -> bool:
        return self._abandoned or (self._recorder.can_undo() and self._watch.is_untouched())

    def _lost_write(self) -> None:
        self.misunderstanding = LOST_WRITE
        if self._can_undo():
            self._abandoned = True
            raise _Abandoned

    def _met_values(self) -> None:
        recorder, watch = self._recorder, self._watch
        recorder.met_values = lambda: None
        if not (recorder.cells or watch.tensors or watch.has_side_effects()) and self._can_undo():
            raise MetValues

    def again(self, args: Any, kwargs: Any) -> Any:
        """Make the call that was undone, with the caller's own arguments."""
        try:
            return call_eagerly(self._function, args, kwargs, bare=True)
        except AttributeError as second:  # it is written for Tensors, so the first error counts
            raise (self._error or second) from None
