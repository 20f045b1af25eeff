"""The programs of one function: when to record a call, when to build, and when to stay eager."""

import sys
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from autograd.jit import backends
from autograd.jit.errors import CompileError, CompileWarning, Reason, Refusal
from autograd.jit.guards.names import Names
from autograd.jit.program import simplified
from autograd.jit.record.arguments import Args, Arguments, Kwargs, as_tensor_result, mapped
from autograd.jit.record.call import Function, make_call
from autograd.jit.record.recording import ANOTHER_ANSWER, Recording, TensorRecording
from autograd.jit.replay import Replay, Signal
from autograd.jit.scalars.recording import ValueRecording
from autograd.jit.scalars.replay import ValueReplay
from autograd.support.console import console_safe
from autograd.support.site import warn

MOST_RECORDINGS = 8  # of programs, of refusals, and of attempts in a row that lead to no replay
MOST_REPLAYS = 16  # sets of guards, which may share a program
MOST_SETUP_CALLS = 2  # in a row that may change Python state, such as an optimiser's
MOST_NEW_SHAPES = 100  # calls in a row that may run eagerly, without a word, for a new shape

_STALE_RESULTS = Refusal(Reason.STALE, ("its results",))
AnyReplay = Replay | ValueReplay


class Report(str):
    """Text that a notebook shows without quotes."""

    @console_safe
    def __str__(self) -> str:
        return super().__str__()

    def __repr__(self) -> str:
        return str(self)


class Cache:
    """The replays of a function, and what becomes of the calls that none of them fits."""

    def __init__(
        self, function: Callable[..., Any], backend: str, strict: bool, as_numpy: bool
    ) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self.replays: list[AnyReplay] = []  # the most recently used comes first
        self.latest: AnyReplay | None = None  # that of the last call, if it was replayed
        self._function = Function(function, native=backend == "native")
        self._backend, self._strict, self._as_numpy = backend, strict, as_numpy
        self._on_values = False  # then NumPy's scalars among its results are left as they are
        self._built: list[tuple[TensorRecording, backends.Built, str]] = []
        self._refused: deque[Recording] = deque(maxlen=MOST_RECORDINGS)
        self._waiting: deque[TensorRecording] = deque(maxlen=MOST_RECORDINGS)  # for a second call
        self._shapes: deque[tuple[object, ...]] = deque(maxlen=MOST_NEW_SHAPES)
        self._unused: AnyReplay | None = None  # the newest replay, until it has served a call
        self._misses = 0  # calls that found no replay, since a new one last served a call
        self._next_attempt = self._setup_calls = self._new_shapes = 0
        self._notes: Counter[str] = Counter()
        self._warned = False

    def prefer(self, replay: AnyReplay) -> None:
        """Try `replay` first from now on."""
        self.replays = [replay, *(other for other in self.replays if other is not replay)]
        self.latest, self._setup_calls, self._new_shapes = replay, 0, 0

    def on_miss(self, args: Args, kwargs: Kwargs) -> Any:
        """Run a call that no replay fits."""
        self.latest = None
        for refused in self._refused:
            if not refused.first_broken_argument(args, kwargs):
                return self._on_refused(refused, args, kwargs)
        if self._unused and self._unused.audit.calls:
            self._unused, self._misses, self._next_attempt = None, 0, 0
        self._misses += 1
        first = next((r for r in self._waiting if not r.first_broken(args, kwargs)), None)
        if first is not None:
            self._waiting.remove(first)
            if first.ran_users_code or len(self._built) >= MOST_RECORDINGS:
                return self._learn(args, kwargs, first)
            # The library's own code has no state out of sight, so a second recording would agree.
            self._add(self._build(first).replay(first))
            result = self.replays[0].call(args, kwargs)
            return self._eagerly(args, kwargs) if type(result) is Signal else result

        recent: list[Recording] = [replay.recording for replay in self.replays]
        if any(not recording.first_broken(args, kwargs) for recording in recent):
            return self._eagerly(args, kwargs, "a setting is not a number")
        recent += [*reversed(self._waiting), *self._refused]
        alike = [r for r in recent if not r.first_broken_argument(args, kwargs)]
        change = (alike or recent)[0].first_broken(args, kwargs) if recent else None
        if change and self._misses > MOST_RECORDINGS:
            # Recording is slow. It is tried at growing intervals, and not for a shape that is new.
            if self._is_new_shape(args, kwargs) and self._new_shapes < MOST_NEW_SHAPES:
                return self._eagerly(args, kwargs, "its shapes were new")
            if self._new_shapes or self._misses < self._next_attempt:
                result = self._eagerly(args, kwargs)
                self._say(Refusal(Reason.TOO_MANY, (MOST_RECORDINGS, change)))
                return result
            self._next_attempt = 2 * self._misses
        if change:
            self._notes[f"recorded again: {change}"] += 1
        return self._learn(args, kwargs)

    def _on_refused(self, refused: Recording, args: Args, kwargs: Kwargs) -> Any:
        """The cause may go, as a hook may, so the 4th call is recorded, the 8th and so on."""
        refusal, count = refused.refusal, refused.eager_calls + 1
        assert refusal is not None
        refused.eager_calls = count
        is_due = (count >= 4 and count.bit_count() == 1) or refused.debugger is not sys.gettrace()
        if is_due and not refusal.is_final:
            self._refused.remove(refused)
            return self._learn(args, kwargs, count=count)
        result = self._eagerly(args, kwargs)
        self._say(refusal)
        return result

    def _is_new_shape(self, args: Args, kwargs: Kwargs) -> bool:
        shapes = Arguments(args, kwargs, Names()).shapes()
        is_new = shapes not in self._shapes
        self._new_shapes = self._new_shapes + 1 if is_new else 0
        self._shapes.append(shapes)
        return is_new

    def _learn(
        self, args: Args, kwargs: Kwargs, first: TensorRecording | None = None, count: int = 0
    ) -> Any:
        """Record a call, and build its program if an earlier recording agrees.

        `first` is that recording, if one has guards that hold for this call. `count` calls of this
        kind have run eagerly before.
        """
        recording, result = self._record(args, kwargs, compares=first is None)
        recording.eager_calls = count
        self._shapes.append(recording.shapes)
        if first and (where := first.disagreement(recording)):
            recording.refuse(Reason.CALLS_DIFFER, where)
        if recording.refusal:
            self._reject(recording)
            return result
        self._setup_calls = 0
        if isinstance(recording, ValueRecording):
            self._add(ValueReplay(recording, self._backend))
            return result
        # A change that leaves the program as it was needs new guards, and nothing else.
        built = next((b for r, b, _ in self._built if not recording.disagreement(r)), None)
        if built is None and len(self._built) >= MOST_RECORDINGS:
            self._misses = max(self._misses, MOST_RECORDINGS)
            self._say(Refusal(Reason.TOO_MANY, (MOST_RECORDINGS, "it needs one more program")))
        elif built is None and first is None:
            self._waiting.append(recording)
        else:
            self._add((built or self._build(recording)).replay(recording))
        return result

    def _reject(self, recording: Recording) -> None:
        """Keep calls like a refused one eager, unless it may only have set something up."""
        assert recording.refusal is not None
        self._setup_calls += 1
        if not recording.refusal.may_be_setup or self._setup_calls > MOST_SETUP_CALLS:
            self._refused.append(recording)
            self._say(recording.refusal)

    def _add(self, replay: AnyReplay) -> None:
        self._unused, self.replays = replay, [replay, *self.replays[: MOST_REPLAYS - 1]]

    def _record(
        self, args: Args, kwargs: Kwargs, compares: bool, watched: bool = True
    ) -> tuple[TensorRecording | ValueRecording, Any]:
        for _, built, _ in self._built:
            built.rest()
        call = make_call(self._function, args, kwargs, watched)
        self._function = call.step
        self._on_values = call.journal.met_values
        if self._on_values:
            return ValueRecording(call), call.result
        recording = TensorRecording(call, not self._as_numpy, compares)
        if recording.refusal:
            return recording, mapped(as_tensor_result, call.result)
        return recording, recording.as_replayed(call.result)

    def on_signal(self, replay: AnyReplay, signal: Signal, args: Args, kwargs: Kwargs) -> Any:
        """Run a call that `replay` fits, but has not made."""
        if signal is Signal.FAILED:  # so that it raises whatever the plain function raises
            return self._eagerly(args, kwargs, "an op raised, or gave another shape")
        self._notes["ran eagerly: to check the program"] += 1
        if isinstance(replay, ValueReplay):
            result, agrees = replay.checked(self._function, args, kwargs)
            if not agrees:
                self._withdraw(replay, _STALE_RESULTS if replay.audit.calls else ANOTHER_ANSWER)
            return result
        recording, result = self._record(args, kwargs, compares=False, watched=False)
        replay.audit.passed()
        if recording.refusal and not recording.refusal.is_final:  # such as an error that it caught
            self.replays = [other for other in self.replays if other is not replay]
            self._reject(recording)
        elif recording.refusal:
            self._withdraw(replay, _STALE_RESULTS)
        elif where := replay.recording.disagreement(recording, any_shapes=True):
            self._withdraw(replay, Refusal(Reason.STALE, (where,)))
        return result

    def _withdraw(self, replay: AnyReplay, refusal: Refusal) -> None:
        """Stop replaying for good. If replays may have been wrong, that is an error."""
        self.replays = [other for other in self.replays if other is not replay]
        replay.recording.refusal = refusal
        self._refused.append(replay.recording)
        if refusal.reason is Reason.STALE:
            self.replays, self._warned = [], True
            raise CompileError(f"{self.name} runs eagerly from now on: {refusal}")
        self._say(refusal)

    def _eagerly(self, args: Args, kwargs: Kwargs, note: str | None = None) -> Any:
        if note:
            self._notes[f"ran eagerly: {note}"] += 1
        result = self._function(*args, **kwargs)
        return result if self._on_values else mapped(as_tensor_result, result)

    def _say(self, refusal: Refusal) -> None:
        """Tell the user why a call has run eagerly."""
        self._notes[f"ran eagerly: {refusal}"] += 1
        if self._strict:
            raise CompileError(f"{self.name} cannot be compiled: {refusal}")
        if not self._warned:
            self._warned = True
            warn(f"{self.name} runs eagerly: {refusal}", CompileWarning)

    def _build(self, recording: TensorRecording) -> backends.Built:
        start = time.perf_counter()
        program = simplified(recording.program)
        built = backends.BUILDERS[self._backend](program, recording.cells)
        shapes = ", ".join(str(x.shape) for x in recording.sources if not x.weak)
        title = (
            f"program {len(self._built) + 1}{shapes and ' for '}{shapes}: "
            f"{len(recording.program.steps)} ops recorded, {len(program.steps)} kept, "
            f"built in {time.perf_counter() - start:.2f} s"
        )
        self._built.append((recording, built, title))
        return built

    def report(self) -> Report:
        """See `Compiled.report`."""
        lines = [f"{self.name}, {self._backend} back end"]
        lines += ["\n  ".join([title, *built.description]) for _, built, title in self._built]
        tapes = [r.description for r in self.replays if isinstance(r, ValueReplay)]
        lines += ["\n  ".join(description) for description in tapes if description]
        if len(lines) == 1:
            lines.append("nothing is built: that takes two calls whose recordings agree")
        lines += [f"{n} call{'s' * (n > 1)} {note}" for note, n in self._notes.items()]
        return Report("\n".join(lines))
