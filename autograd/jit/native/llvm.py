"""From LLVM IR to machine code in memory. All of this must run inside `isolated`."""

from __future__ import annotations

import ctypes
import weakref

import llvmlite
from llvmlite import binding

from autograd.jit.native import disk
from autograd.jit.native.host import HOST

# Each engine, with the object file that it points into. A finalizer could run in any thread and
# be interrupted, so it is the next build that frees the engines of dead libraries.
_engines: dict[weakref.ref[Library], tuple[binding.ExecutionEngine, bytes]] = {}


class Library:
    """A compiled module. The addresses of its functions are valid while this object is held."""

    def __init__(self, source: str) -> None:
        for dead in [library for library in _engines if library() is None]:
            _engines[dead][0].close()
            del _engines[dead]
        triple = binding.get_process_triple()
        versions = llvmlite.__version__, binding.llvm_version_info
        # An engine owns its target machine and frees it, so that cannot be shared.
        target = binding.Target.from_triple(triple)
        machine = target.create_target_machine(HOST.cpu, HOST.features, opt=2, jit=True)
        description = f"{versions} {triple} {HOST.cpu} {HOST.features}\n{source}"
        code = disk.cached(description, lambda: _object_file(source, machine))
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
        _engines[weakref.ref(self)] = self._engine, code
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, function: str) -> int:
        """Where a function starts."""
        return int(self._engine.get_function_address(function))


def _object_file(source: str, machine: binding.TargetMachine) -> bytes:
    # A context keeps every constant that it has seen, so each module has its own.
    with _new_context() as context, binding.parse_assembly(source, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        return bytes(machine.emit_object(module))


def _new_context() -> binding.ContextRef:
    """A context that takes opaque pointers (`ptr`)."""
    if binding.llvm_version_info >= (16,):
        return binding.create_context()
    # llvmlite 0.44 has a switch for the whole process, but numba needs it off.
    return binding.ContextRef(binding.ffi.lib.LLVMPY_ContextCreate(True))


def provide(function: str, library: ctypes.CDLL) -> None:
    """Let native code call a function of a shared library by its name."""
    binding.add_symbol(function, ctypes.cast(library[function], ctypes.c_void_p).value)
