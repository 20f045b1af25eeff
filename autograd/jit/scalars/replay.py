"""Replaying a step on Values: load the registers, run the tape, and store the results."""

import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from autograd.core.node import COMPILED, raw
from autograd.core.value import Value
from autograd.jit import audit, native
from autograd.jit.exclusive import without_gc
from autograd.jit.record.arguments import contents, is_tree, mapped
from autograd.jit.record.compare import are_close
from autograd.jit.replay import DUE, FAILED, MISS
from autograd.jit.scalars.recording import FlatArguments, Output, ValueRecording
from autograd.jit.scalars.symbols import EXACT
from autograd.jit.scalars.tape import Registers, on_numpy

Store = tuple[Value, str, Any]  # a field, and what it is to hold
_ROUNDING = 1e-9  # of the largest number: only exp, tanh and their kin may differ at all
_STALE = 1e-4  # a later mismatch is an error, which rounding that has grown must not cause


class ValueReplay:
    """What a `Replay` is for Tensors. Its first call is a check against the plain function."""

    def __init__(self, recording: ValueRecording, backend: str) -> None:
        self.recording, self._backend = recording, backend
        self.description: list[str] = []  # for `report()`, once it is built
        self.audit = audit.Audit(needed=True)
        self.audit.due = 0
        names, recorder = recording.names, recording.recorder
        self._registers = recorder.tape.registers()
        self._inputs = np.array([*recording.inputs, *recorder.loads.values()], np.intp)
        self._bounded = np.array(recorder.bounded, np.intp)
        # A Value among the arguments is known by its position there.
        self._positions = {x: i for i, x in enumerate(recording.parts.values)}
        fields, loads = recorder.fields.items(), recorder.loads
        changed = {field: x for field, x in fields if x is None or x.register != loads.get(field)}
        self._cleared = [field for field, x in changed.items() if x is None]
        self._stored = {field: x.register for field, x in changed.items() if x is not None}
        self._outputs = np.array([*self._stored.values()], np.intp)
        miss = f"if {names.of(recording.first_broken)}(args, kwargs): return {names.of(MISS)}"
        due = self.audit.lines(names, f"return {names.of(DUE)}")
        self.call = names.function([miss, *due, f"return {names.of(self._replay)}(args, kwargs)"])

    @cached_property
    def _run(self) -> Callable[[Registers], None]:
        tape, run, start = self.recording.recorder.tape, None, time.perf_counter()
        if self._backend == "native":
            run = native.build_tape(tape)
        how, run = ("one native loop", run) if run else ("NumPy", on_numpy(tape))
        self.description = [
            f"a tape of {len(tape):,} ops on Values, built in {time.perf_counter() - start:.2f} s",
            f"run by {how}: {', '.join(op.name for op in tape.ops)}",
        ]
        return run

    def _outcome(self, args: Any, kwargs: Any) -> tuple[Any, list[Store]] | None:
        """What a call would return and store. None if only the plain function can tell."""
        recording, registers = self.recording, self._registers
        parts = FlatArguments((args, kwargs), recording.integers)
        now = {old: parts.values[i] for old, i in self._positions.items()}.get
        loaded = [getattr(now(x, x), word) for x, word in recording.recorder.loads]
        if Value in map(type, loaded):  # a .grad with a graph
            return None
        registers[self._inputs] = parts.numbers + [0.0 if x is None else x for x in loaded]
        self._run(registers)
        if not (abs(registers[self._bounded]) < EXACT).all():
            return None

        def result(x: Any) -> Any:
            if type(x) is not Output:
                return now(x, x) if type(x) is Value else x
            if x.kind is not Value:
                return x.kind(registers[x.register])
            value = object.__new__(Value)._start(registers.item(x.register), saved=None)
            value._grad, value.scope = registers.item(x.grad), COMPILED
            return value

        numbers = zip(self._stored, registers[self._outputs].tolist(), strict=True)
        stores: list[Store] = [(now(x, x), word, number) for (x, word), number in numbers]
        stores += [(now(x, x), word, None) for x, word in self._cleared]
        return mapped(result, recording.template), stores

    def _replay(self, args: Any, kwargs: Any) -> Any:
        if (outcome := self._outcome(args, kwargs)) is None:
            return FAILED
        returned, stores = outcome
        if stores:  # in one call, so that Ctrl-C cannot split an update
            list(map(setattr, *zip(*stores, strict=True)))
        return returned

    def checked(self, function: Callable[..., Any], args: Any, kwargs: Any) -> tuple[Any, bool]:
        """Call the plain function. Give its result, and whether a replay would have agreed."""
        outcome = self._outcome(args, kwargs)
        returned = without_gc(partial(function, *args, **kwargs))
        if outcome is None:
            return returned, True
        self.audit.due = max(self.audit.due, audit.FIRST)
        self.audit.passed()
        ours, theirs = contents(outcome[0]), contents(returned)
        if list(map(type, ours)) != list(map(type, theirs)):
            return returned, False
        pairs = [(raw(a), raw(b)) for a, b in zip(ours, theirs, strict=True) if not is_tree(a)]
        pairs += [(x, getattr(value, word)) for value, word, x in outcome[1]]
        share = _STALE if self.audit.calls else _ROUNDING
        return returned, are_close([a for a, _ in pairs], [b for _, b in pairs], share)
