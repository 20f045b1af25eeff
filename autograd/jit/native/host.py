"""This machine: its vector registers, its threads, and LLVM's way from IR to its code."""

from __future__ import annotations

import ctypes
import threading
import weakref
from dataclasses import dataclass
from typing import Any

import llvmlite
from llvmlite import binding as llvm

from autograd.jit.native import disk
from autograd.jit.native.threads import thread_limit

SCRATCH_BYTES = 1 << 21  # for each thread
KERNEL_SCRATCH = 1 << 20  # the part of it that is for products; the rest is for chains
_LLVM_LOCK = threading.Lock()


@dataclass
class Host:
    """What the kernels are shaped for."""

    cpu: str
    features: str
    vector_bytes: int
    registers: int
    threads: int


def _this_host() -> Host:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    has = llvm.get_host_cpu_features()
    vector_bytes = 64 if has.get("avx512f") else 32 if has.get("avx") else 16
    registers = 32 if has.get("avx512f") or not IS_X86 else 16
    return Host(llvm.get_host_cpu_name(), has.flatten(), vector_bytes, registers, thread_limit())


IS_X86 = llvm.get_process_triple().startswith("x86")
HOST = _this_host()


class Library:
    """Machine code, which stays in memory for as long as this object is held."""

    def __init__(self, source: str) -> None:
        triple = llvm.get_process_triple()
        versions = llvmlite.__version__, llvm.llvm_version_info
        with _LLVM_LOCK:
            # An engine owns its target machine and frees it, so that cannot be shared.
            target = llvm.Target.from_triple(triple)
            machine = target.create_target_machine(HOST.cpu, HOST.features, opt=2, jit=True)
            description = f"{versions} {triple} {HOST.cpu} {HOST.features}\n{source}"
            self._code = disk.cached(description, lambda: _translated(source, machine))
            self._engine: Any = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
            weakref.finalize(self, self._engine.close).atexit = False
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(self._code))
            self._engine.finalize_object()

    def address(self, function: str) -> int:
        """Where a function starts."""
        return int(self._engine.get_function_address(function))


def _translated(source: str, machine: Any) -> bytes:
    """An object file."""
    # A context keeps every constant that it has seen, so each module has its own.
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        return bytes(machine.emit_object(module))


def provide(function: str, library: ctypes.CDLL) -> None:
    """Let native code call a function of a shared library by its name."""
    llvm.add_symbol(function, ctypes.cast(library[function], ctypes.c_void_p).value)
