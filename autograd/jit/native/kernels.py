"""Machine code for kernels, kept so that other steps and later fits need not build it again."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from itertools import count, takewhile
from typing import Protocol

from autograd.jit.native.emit import Code
from autograd.jit.native.host import HOST, Library
from autograd.jit.native.views import View

MOST_LIBRARIES = 24  # the cache's bound; a program also holds the libraries that it uses


class Kernel(Protocol):
    """A hashable description of a function that does the units from `%start` to `%stop`."""

    @property
    def units(self) -> int: ...

    @property
    def cycles(self) -> float: ...

    def emit(self, code: Code) -> None: ...


Call = tuple[Kernel | None, list[View]]  # None is a check, or a step on NumPy
_built: dict[Library, dict[Kernel, int]] = {}  # the most recently used come last
_lock = threading.Lock()


def build(kernels: Iterable[Kernel]) -> tuple[dict[Kernel, int], list[Library]]:
    """The address of each kernel, and the libraries that must be held while they are used."""
    missing, libraries = dict.fromkeys(kernels), []
    addresses: dict[Kernel, int] = {}
    with _lock:
        for library, known in reversed(_built.items()):
            found = {kernel: known[kernel] for kernel in missing if kernel in known}
            if found:
                addresses |= found
                libraries.append(library)
                missing = {kernel: None for kernel in missing if kernel not in found}
        if missing:
            libraries.append(library := Library(_source(missing)))
            _built[library] = {k: library.address(f"kernel{i}") for i, k in enumerate(missing)}
            addresses |= _built[library]
        for library in libraries:
            _built[library] = _built.pop(library)
        while len(_built) > MOST_LIBRARIES:
            del _built[next(iter(_built))]
    return addresses, libraries


def _source(kernels: Iterable[Kernel]) -> str:
    lines, declarations = [], set()
    numbers = {kernel: i for i, kernel in enumerate(kernels)}
    for i in takewhile(lambda i: i < len(numbers), count()):  # a kernel may call further ones
        code = Code(numbers)
        list(numbers)[i].emit(code)
        head = f"define void @kernel{i}(ptr %arrays, i64 %start, i64 %stop, ptr %scratch) #0 {{"
        lines += [head, *code.lines, "ret void", "}"]
        declarations |= code.declarations
    bits = 8 * HOST.vector_bytes
    attributes = f'nounwind "min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}"'
    return "\n".join([*lines, *sorted(declarations), f"attributes #0 = {{ {attributes} }}"])
