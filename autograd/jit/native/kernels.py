"""Machine code for kernels, kept so that other steps and later fits need not build it again."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from autograd.jit.native.emit import Code
from autograd.jit.native.host import HOST
from autograd.jit.native.ir import BufferView
from autograd.jit.native.isolation import isolated
from autograd.jit.native.llvm import Library

MAX_LIBRARIES = 24  # the cache's bound; a program also holds the libraries that it uses


class Kernel(Protocol):
    """A hashable description of a native function. Equal ones share their machine code.

    Its work consists of `units` independent parts, which threads can share: a call does those
    from `%start` to `%stop`. `cycles` is a rough cost of all of them.
    """

    @property
    def units(self) -> int: ...

    @property
    def cycles(self) -> float: ...

    def emit(self, code: Code) -> None: ...


Call = tuple[Kernel | None, list[BufferView]]  # the kernel is None for a "check" or "numpy" task
_built: dict[Library, dict[Kernel, int]] = {}  # the most recently used come last


def build(kernels: Iterable[Kernel]) -> tuple[dict[Kernel, int], list[Library]]:
    """The address of each kernel, and the libraries that must be held while they are used."""
    wanted = list(dict.fromkeys(kernels))
    return isolated(lambda: _build(wanted))


def _build(missing: list[Kernel]) -> tuple[dict[Kernel, int], list[Library]]:
    addresses: dict[Kernel, int] = {}
    libraries = []
    for library, known in reversed(_built.items()):
        if found := {kernel: known[kernel] for kernel in missing if kernel in known}:
            addresses |= found
            libraries.append(library)
            missing = [kernel for kernel in missing if kernel not in found]
    if missing:
        libraries.append(library := Library(_source(missing)))
        _built[library] = {k: library.address(f"kernel{i}") for i, k in enumerate(missing)}
        addresses |= _built[library]
    for library in libraries:
        _built[library] = _built.pop(library)
    while len(_built) > MAX_LIBRARIES:
        del _built[next(iter(_built))]
    return addresses, libraries


def _source(kernels: list[Kernel]) -> str:
    """A module that defines `kernel0`, `kernel1` and so on, and then the kernels that they call."""
    lines, declarations = [], set()
    queue, numbers = list(kernels), {kernel: i for i, kernel in enumerate(kernels)}

    def name_of(kernel: Kernel) -> str:
        if kernel not in numbers:
            numbers[kernel] = len(queue)
            queue.append(kernel)
        return f"@kernel{numbers[kernel]}"

    for i, kernel in enumerate(queue):  # it grows meanwhile
        kernel.emit(code := Code(name_of))
        head = f"define void @kernel{i}(ptr %arrays, i64 %start, i64 %stop, ptr %scratch) #0 {{"
        lines += [head, *code.lines, "ret void", "}"]
        declarations |= code.declarations
    bits = 8 * HOST.vector_bytes
    attributes = f'nounwind "min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}"'
    return "\n".join([*lines, *sorted(declarations), f"attributes #0 = {{ {attributes} }}"])
