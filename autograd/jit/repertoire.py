"""What is known of one function: when to record a call, when to build, and when to stay eager."""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from autograd.jit import backends
from autograd.jit.errors import CompileError, CompileWarning
from autograd.jit.guards.names import Names
from autograd.jit.program import simplified
from autograd.jit.record.arguments import Arguments, call_eagerly
from autograd.jit.record.recording import ANOTHER_ANSWER, Recording
from autograd.jit.record.trial import MetValues
from autograd.jit.replay import DUE, Replay
from autograd.jit.scalars.recording import NeedsTensors, ValueRecording
from autograd.jit.scalars.replay import ValueReplay
from autograd.support.site import warn

MOST_RECORDINGS = 8  # of programs, of refusals, and of attempts in a row that lead to no replay
MOST_REPLAYS = 16  # sets of guards, which may share a program
MOST_UNSETTLED = 2  # calls in a row that may set up Python state, such as an optimiser's
MOST_NEW_SHAPES = 100  # calls in a row that may run eagerly, without a word, for a new shape
_UNSEEN = (
    "it has changed in a way that no guard sees: {}. "
    "Replays since the last check may have missed that"
)

AnyRecording = Recording | ValueRecording
AnyReplay = Replay | ValueReplay


class Report(str):
    """Text that a notebook shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


class Repertoire:
    """The replays of a function, and what becomes of the calls that none of them fits."""

    def __init__(
        self, function: Callable[..., Any], backend: str, strict: bool, as_numpy: bool
    ) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self.replays: list[AnyReplay] = []  # the most recently used comes first
        self.latest: AnyReplay | None = None  # that of the last call, if it was replayed
        self._function, self._backend, self._strict = function, backend, strict
        self._as_numpy = as_numpy
        self._built: list[tuple[Recording, backends.Built, str]] = []
        self._refused: deque[AnyRecording] = deque(maxlen=MOST_RECORDINGS)
        self._waiting: deque[Recording] = deque(maxlen=MOST_RECORDINGS)  # for a call that agrees
        self._shapes: deque[tuple[Any, ...]] = deque(maxlen=MOST_NEW_SHAPES)
        self._unproved: AnyReplay | None = None
        self._fruitless = 0  # calls that found no replay, since a new one last proved useful
        self._next_attempt = self._unsettled = self._new_shapes = self._hooked = 0
        self._notes: Counter[str] = Counter()
        self._warned = False

    def prefer(self, replay: AnyReplay) -> None:
        """Try `replay` first from now on."""
        self.replays = [replay, *(other for other in self.replays if other is not replay)]
        self.latest, self._unsettled, self._new_shapes = replay, 0, 0

    def learn(self, args: Any, kwargs: Any) -> Any:
        """Run a call that no replay fits."""
        self.latest = None
        for known in self._refused:
            if known.refusal and not known.first_broken_argument(args, kwargs):
                if known.refusal.startswith("a hook") and self._is_time_to_retry():
                    self._refused.remove(known)  # hooks come and go
                    break
                return self._eagerly(known.refusal, args, kwargs, [known])
        if self._unproved and self._unproved.audit.calls:
            self._unproved, self._fruitless, self._next_attempt = None, 0, 0
        self._fruitless += 1
        first = next((r for r in self._waiting if not r.first_broken(args, kwargs)), None)
        if first is not None:
            self._waiting.remove(first)
            return self._record(args, kwargs, first, "its guards are new")

        recent: list[AnyRecording] = [replay.recording for replay in self.replays]
        recent += reversed(self._waiting)
        if any(not replay.recording.first_broken(args, kwargs) for replay in self.replays):
            return self._once("a setting is not a number", args, kwargs)
        alike = [r for r in recent if not r.first_broken_argument(args, kwargs)]
        change = (alike or recent)[0].first_broken(args, kwargs) if recent else None
        if change and self._fruitless > MOST_RECORDINGS:
            # Recording is slow. It is tried at growing intervals, and not for a shape that is new.
            if self._is_new_shape(args, kwargs) and self._new_shapes < MOST_NEW_SHAPES:
                self._notes["ran eagerly: its shapes were new"] += 1
                return self._unrecorded(args, kwargs, recent)
            if self._new_shapes or self._fruitless < self._next_attempt:
                return self._eagerly(_too_often(change), args, kwargs, recent)
            self._next_attempt = 2 * self._fruitless
        if change:
            self._notes[f"recorded again: {change}"] += 1
        return self._record(args, kwargs, None, change)

    def _is_time_to_retry(self) -> bool:
        """True at the 4th time of asking, the 8th, the 16th and so on."""
        self._hooked += 1
        return self._hooked >= 4 and self._hooked.bit_count() == 1

    def _is_new_shape(self, args: Any, kwargs: Any) -> bool:
        shapes = Arguments(args, kwargs, Names()).shapes()
        is_new = shapes not in self._shapes
        self._new_shapes = self._new_shapes + 1 if is_new else 0
        self._shapes.append(shapes)
        return is_new

    def _record(self, args: Any, kwargs: Any, first: Recording | None, change: str | None) -> Any:
        """Record a call. `first` is an earlier recording whose guards hold for it."""
        # If only this library's code has run, a second watch would find the guards of the first.
        guarded = first if first and not first.ran_users_code else None
        recording: AnyRecording
        if guarded:
            recording, returned = self._recorded(args, kwargs, closely=False)
        else:
            recording, returned = self._recorded_either_way(args, kwargs)
        if recording.refusal is ANOTHER_ANSWER and self._shapes:
            recording.refusal += ". Earlier calls may differ from the plain function's"
        self._shapes.append(recording.shapes)
        self._unsettled = self._unsettled + 1 if recording.unsettled else 0
        if self._unsettled > MOST_UNSETTLED:
            recording.refuse(recording.unsettled)
        if first and isinstance(recording, Recording) and not recording.unsettled:
            where = recording.disagreement(first)
            recording.refuse(where and f"two calls with the same signature differ in {where}")
        if recording.refusal:
            self._refused.append(recording)
            self._refuse(recording.refusal)
        elif recording.unsettled:
            pass
        elif isinstance(recording, ValueRecording):
            self._add(ValueReplay(recording, self._backend))
        else:
            # A change that leaves the program as it was needs new guards, and nothing else.
            built = next((b for r, b, _ in self._built if not recording.disagreement(r)), None)
            if built is None and len(self._built) >= MOST_RECORDINGS:
                self._fruitless = max(self._fruitless, MOST_RECORDINGS)
                self._refuse(_too_often(change))
            elif built is None and first is None:
                self._waiting.append(recording)
            else:
                self._add((built or self._build(recording)).replay(guarded or recording))
        return returned

    def _add(self, replay: AnyReplay) -> None:
        self._unproved, self.replays = replay, [replay, *self.replays[: MOST_REPLAYS - 1]]

    def _recorded_either_way(self, args: Any, kwargs: Any) -> tuple[AnyRecording, Any]:
        with suppress(MetValues):
            return self._recorded(args, kwargs, values=True)
        with suppress(NeedsTensors):
            recording = ValueRecording(self._function, args, kwargs)
            returned, recording.returned = recording.returned, None
            return recording, returned
        return self._recorded(args, kwargs)

    def _recorded(
        self, args: Any, kwargs: Any, closely: bool = True, values: bool = False
    ) -> tuple[Recording, Any]:
        for _, built, _ in self._built:
            built.rest()
        options = self._as_numpy, closely, values, self._backend == "native"
        recording = Recording(self._function, args, kwargs, *options)
        returned, recording.returned = recording.returned, None
        return recording, returned

    def rerun(self, replay: AnyReplay, signal: Any, args: Any, kwargs: Any) -> Any:
        """Run a call that `replay` fits, but has answered with a signal."""
        if isinstance(replay, ValueReplay):
            return self._rerun_on_values(replay, signal, args, kwargs)
        if signal is not DUE:
            return self._once("an op raised, or gave another shape", args, kwargs)
        # The watch also answers type tests, so a step that makes some cannot do without it.
        recording, returned = self._recorded(args, kwargs, closely=replay.recording.bare)
        replay.audit.passed()
        self._notes["ran eagerly: to check the program against a new recording"] += 1
        if where := recording.refusal or recording.disagreement(replay.recording):
            self._withdraw(recording, _UNSEEN.format(where), args, kwargs)
        return returned

    def _rerun_on_values(self, replay: ValueReplay, signal: Any, args: Any, kwargs: Any) -> Any:
        if signal is not DUE:
            self._notes["ran eagerly: a number was out of range, or a .grad had a graph"] += 1
            return self._function(*args, **kwargs)
        returned, agrees = replay.checked(self._function, args, kwargs)
        self._notes["ran eagerly: to check the tape against the plain function"] += 1
        if not agrees:
            differs = "its tape gives another answer"
            reason = _UNSEEN.format(differs) if replay.audit.calls else differs
            self._withdraw(replay.recording, reason, args, kwargs)
        return returned

    def _withdraw(self, recording: AnyRecording, reason: str, args: Any, kwargs: Any) -> None:
        """Stop replaying calls with such arguments."""
        self.replays = [r for r in self.replays if r.recording.first_broken_argument(args, kwargs)]
        self._refused.append(recording)
        recording.refusal, self._warned = reason, False
        self._refuse(reason)

    def _once(self, reason: str, args: Any, kwargs: Any) -> Any:
        """Run this one call eagerly, so that it raises whatever the plain function raises."""
        self._notes[f"ran eagerly: {reason}"] += 1
        return self._recorded(args, kwargs)[1]

    def _unrecorded(self, args: Any, kwargs: Any, like: Sequence[AnyRecording]) -> Any:
        if all(isinstance(r, ValueRecording) for r in like):
            return self._function(*args, **kwargs)
        return call_eagerly(self._function, args, kwargs, any(r.bare for r in like))

    def _eagerly(self, reason: str, args: Any, kwargs: Any, like: Sequence[AnyRecording]) -> Any:
        returned = self._unrecorded(args, kwargs, like)
        self._refuse(reason)
        return returned

    def _refuse(self, reason: str) -> None:
        self._notes[f"ran eagerly: {reason}"] += 1
        if self._strict:
            raise CompileError(f"{self.name} cannot be compiled: {reason}")
        if not self._warned:
            self._warned = True
            warn(f"{self.name} runs eagerly: {reason}", CompileWarning)

    def _build(self, recording: Recording) -> backends.Built:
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


def _too_often(change: str | None) -> str:
    return f"it has been recorded {MOST_RECORDINGS} times, and now {change}"
