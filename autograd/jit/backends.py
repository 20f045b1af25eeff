"""The back ends: which one is used, and how each turns a program into replays."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from autograd.jit import native
from autograd.jit.errors import CompileWarning
from autograd.jit.native import layout
from autograd.jit.program import Program
from autograd.jit.record.cells import Cell
from autograd.jit.record.recording import TensorRecording
from autograd.jit.replay import Replay, replay_natively, replay_on_numpy
from autograd.support.site import warn


class Built(NamedTuple):
    """A program that is ready to run. Recordings with other guards can share it."""

    replay: Callable[[TensorRecording], Replay]
    description: list[str]  # for `report()`
    rest: Callable[[], None] = lambda: None  # frees what it can, since a recording needs room


def _on_numpy(program: Program, cells: Sequence[Cell]) -> Built:
    description = [f"{len(program.steps)} calls to NumPy"]
    return Built(partial(replay_on_numpy, program=program), description)


def _natively(program: Program, cells: Sequence[Cell]) -> Built:
    executable = native.build_program(program, cells)
    replay = partial(replay_natively, executable=executable)
    return Built(replay, executable.description, executable.rest)


BUILDERS = {"numpy": _on_numpy, "native": _natively}


def chosen(backend: str) -> str:
    """The key in `BUILDERS` that serves for the back end that the user has asked for."""
    if backend not in ("auto", *BUILDERS):
        raise ValueError(f"backend must be 'auto', 'numpy' or 'native', got {backend!r}")
    if backend == "numpy":
        return backend
    if (missing := native.missing_requirement()) is not None:
        if backend == "native":
            raise ImportError(f"the native back end needs {missing}")
        return "numpy"
    if mismatch := layout.mismatch():
        warn(f"the native back end is replaced by NumPy's, since {mismatch}", CompileWarning)
        return "numpy"
    return "native"
