"""Replaying a recording: the Python function that checks the guards and runs the program."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextvars import copy_context
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.core.node import Node, next_serial
from autograd.core.tensor import Tensor
from autograd.jit.audit import Audit
from autograd.jit.guards.names import Names
from autograd.jit.interpreter import on_numpy
from autograd.jit.native.memory import Block, private, private_copy
from autograd.jit.program import Program, Slot
from autograd.jit.record.arguments import is_tree, result_tensor
from autograd.jit.record.cells import UNTOUCHED, Result
from autograd.jit.record.recording import TensorRecording
from autograd.memory.ownership import _ALONE as ALONE
from autograd.ops import random
from autograd.ops.operands import quiet
from autograd.support import trees

if TYPE_CHECKING:
    from autograd.jit.native.executable import Executable


class Signal(Enum):
    """What a replay gives in place of a result. It has then changed nothing."""

    MISS = auto()  # a guard does not hold
    FAILED = auto()  # an op raised or gave another shape
    DUE = auto()  # the guards hold, but it is time to check the program against a new recording


MISS, FAILED, DUE = Signal


@dataclass(eq=False)
class Replay:
    """The lines of a replay: test the guards, load the inputs, run, and store the results.

    `feed` is the part of the loading that concerns the arguments, if it can be repeated alone.
    """

    recording: TensorRecording
    program: Program
    tests: list[str]
    load: list[str]
    run: list[str]
    store: list[str]
    feed: list[str] | None = None

    def __post_init__(self) -> None:
        names = self.recording.names
        self.audit = Audit(self.recording.ran_users_code)
        self.load[:0] = self.audit.lines(names, f"return {names.of(DUE)}")
        start = self._start(self.tests, [*self.load, *(self.feed or ())])
        result, wrap = _expression(self.recording.template, names), []
        for x in _results(self.recording):
            wrap += _wrapped(x, names)
        # A function of `args` and `kwargs` that gives the step's result, or a Signal.
        self.call = names.function([*start, *self._finish(), *wrap, f"return {result}"])

    @cached_property
    def stream(self) -> Callable[[Any, Any], Iterator[Any]]:
        """A generator of the losses for a deque of argument tuples, which it takes while it can.

        All but the guards on the arguments are tested once, since no Python runs between steps.
        """
        recording, loss = self.recording, self.recording.template
        steady = all(cell.grad_before is UNTOUCHED and not cell.path for cell in recording.cells)
        if self.feed is None or not steady or not isinstance(loss, Result):
            return lambda batches, kwargs: iter(())
        each = self._start([guard.test for guard in recording.signature], self.feed)
        each += [*self._finish(), "batches.popleft()", f"yield r{loss.position}.item()"]
        start = ["batches, args = args, args[0]", *self._start(self.tests, self.load)]
        loop = ["while batches:", *_indented(["args = batches[0]", *each])]
        return recording.names.function([*start, *loop])

    def _start(self, tests: list[str], load: list[str]) -> list[str]:
        miss = f"return {self.recording.names.of(MISS)}"
        lines = [*(f"if not ({test}): {miss}" for test in tests), *load]
        return ["try:", *_indented(lines), f"except GONE: {miss}"]

    def _finish(self) -> list[str]:
        name, remember, rewind = self.recording.names.of, [], []
        if any(isinstance(step.op, random.Draw) for step in self.program.steps):
            state = f"{name(random.generator)}().bit_generator.state"
            remember, rewind = [f"before = {state}"], [f"{state} = before"]
        fail = _indented([*rewind, f"return {name(FAILED)}"])
        return [*remember, "try:", *_indented(self.run), "except Exception:", *fail, *self.store]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines or ["pass"]]


def replay_on_numpy(recording: TensorRecording, program: Program) -> Replay:
    """A replay that calls each op's forward function."""
    name = recording.names.of
    sources = recording.sources | recording.arrays()
    function, inputs = on_numpy(program), ", ".join(sources[x] for x in program.inputs)
    # As `quiet` does, with a context that is made only once if no op of the user's could tell.
    if all(step.op.builtin for step in program.steps):
        run = [f"out = {name(quiet(copy_context)())}.copy().run({name(function)}, {inputs})"]
    else:
        run = [f"out = {name(quiet(function))}({inputs})"]
    # A result may be an argument or a view of one, which the caller is free to overwrite.
    keep = [
        f"r{i} = out[{i}].copy() if out[{i}].base is not None or {_held(f'out[{i}]')} else out[{i}]"
        for i in range(len(program.results))
    ]
    store = []  # assignments only: Ctrl-C takes effect at a call, and must not split an update
    for cell in recording.cells:
        holder, grad = recording.holder(cell), cell.grad_after
        if cell.data_after is not UNTOUCHED:
            store.append(f"{holder}._data, {holder}._copy_on_write = r{cell.data_after}, True")
        if isinstance(grad, int):
            keep.append(f"r{grad} = {name(cell.grad_type._leaf)}(r{grad})")
        if grad is not UNTOUCHED:
            store.append(f"{holder}._grad = {'None' if grad is None else f'r{grad}'}")
    tests = [guard.test for guard in (*recording.guards, *recording.array_guards.values())]
    return Replay(recording, program, tests, [], run, keep + store)


def replay_natively(recording: TensorRecording, executable: Executable) -> Replay:
    """A replay that hands the arrays to native code.

    That updates a tensor's array in place. So an array that anything else holds, such as a view, a
    graph or a snapshot, is first replaced by a private copy.
    """
    names, program = recording.names, executable.program
    name, miss = names.of, recording.names.of(MISS)
    tests = [guard.test for guard in recording.guards]
    load, feed, store, variables = [], [], [], []
    targets = {position: f"r{position}" for position in range(len(program.results))}

    def contiguous(slot: Slot, source: str) -> list[str]:
        x = f"s{slot.number}"
        return [f"{x} = {source}", f"if not {x}.flags.c_contiguous: {x} = {x}.copy()"]

    def remembered() -> str:
        """A weak reference to the array of the last call, which needs no second check."""
        variables.append(names.variable(lambda: None))
        return variables[-1]

    for slot, source in recording.sources.items():
        if slot.weak:
            feed.append(f"{name(executable.numbers)}[{executable.number_at[slot]}] = {source}")
        else:
            feed += contiguous(slot, source)

    for cell in recording.cells:
        holder = recording.holder(cell)
        if cell.data_after is not UNTOUCHED:
            x, last = f"s{cell.data_before.number}", remembered()
            data = f"{holder}._data"
            load += [
                f"if {_held(data)} or {data} is not {last}():",
                f"    if not ({recording.array_guards[cell.data_before].test}): return {miss}",
                f"    if {_held(data)} or type({data}.base) is not {name(Block)}:",
                f"        {data}, {holder}._copy_on_write = {name(private_copy)}({data}), True",
                f"    {last} = {name(weakref.ref)}({data})",
                f"{x} = {data}",
            ]
            targets[cell.data_after] = x
        elif cell.data_before is not UNTOUCHED:
            tests.append(recording.array_guards[cell.data_before].test)
            load += contiguous(cell.data_before, f"{holder}._data")

        reads_grad = isinstance(cell.grad_before, Slot)
        if reads_grad:
            tests.append(recording.array_guards[cell.grad_before].test)
        if isinstance(cell.grad_after, int):
            slot, last, g = program.results[cell.grad_after], remembered(), f"g{cell.grad_after}"
            x = f"s{cell.grad_before.number}" if reads_grad else targets[cell.grad_after]
            fresh = f"{name(private)}({slot.shape}, {name(slot.dtype)})"
            fresh = f"{name(private_copy)}({holder}._grad._data)" if reads_grad else fresh
            load += [
                f"if {_held(f'{holder}._grad')} or ({g} := {holder}._grad) is None"
                f" or {_held(f'{g}._data')} or ({x} := {g}._data) is not {last}():",
                f"    {x} = {fresh}",
                f"    {g}, {last} = {name(cell.grad_type._leaf)}({x}), {name(weakref.ref)}({x})",
            ]
            targets[cell.grad_after] = x
            store.append(f"{holder}._grad = {g}")
            continue
        if reads_grad:
            load += contiguous(cell.grad_before, f"{holder}._grad._data")
        if cell.grad_after is None:
            store.append(f"{holder}._grad = None")

    for position in [x.position for x in _results(recording)]:
        slot = program.results[position]
        load.append(f"r{position} = {name(np.empty)}({slot.shape}, {name(slot.dtype)})")
    arrays = [
        f"s{x.number}" if isinstance(x, Slot) else targets[x] if isinstance(x, int) else name(x)
        for x in executable.externals
    ]
    workspace = f"{name(executable)}.workspace"  # this name also keeps the code alive
    run = [f"arrays = ({', '.join([name(executable.arena), workspace, *arrays])},)"]
    run += [f"if {name(stage)}(arrays): raise ValueError" for stage in executable.stages]
    load[:0] = [f"global {', '.join(variables)}"] if variables else []
    return Replay(recording, program, tests, load, run, store, feed)


def _results(recording: TensorRecording) -> list[Result]:
    return [x for x in trees.leaves(recording.template) if type(x) is Result]


def _wrapped(result: Result, names: Names) -> list[str]:
    """Lines that do what `result_tensor` does, without the cost of its three calls."""
    r, like = f"r{result.position}", result_tensor(np.empty(0), result.kind)
    slots = [x for x in (*Node.__slots__, *Tensor.__slots__) if x[:2] != "__" and hasattr(like, x)]
    fields = {x: names.literal(getattr(like, x)) for x in slots}
    fields |= {"_data": r, "serial": f"{names.of(next_serial)}()"}
    lines = [f"new.{field} = {value}" for field, value in fields.items()]
    return [f"new = {names.of(object.__new__)}({names.of(result.kind)})", *lines, f"{r} = new"]


def _held(attribute: str) -> str:
    """A test that others may hold an attribute's value. A debugger upsets a variable's count."""
    return f"holders({attribute}) > {ALONE}"


def _expression(template: Any, names: Names) -> str:
    if isinstance(template, Result):
        return f"r{template.position}"
    if type(template) is dict:
        pairs = (f"{names.literal(key)}: {_expression(x, names)}" for key, x in template.items())
        return f"{{{', '.join(pairs)}}}"
    if is_tree(template):
        make = getattr(template, "_make", type(template))
        return f"{names.of(make)}([{', '.join(_expression(x, names) for x in template)}])"
    return names.literal(template)
