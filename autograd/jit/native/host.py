"""This machine: its vector registers, its threads, and LLVM's way from IR to its code."""

from __future__ import annotations

import threading
import weakref
from dataclasses import dataclass
from typing import Any

from llvmlite import binding as llvm

from autograd.jit.native.threads import thread_limit

SCRATCH_BYTES = 1 << 20  # for each thread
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
        with _LLVM_LOCK:
            # A context keeps every constant that it has seen, so each library has its own. An
            # engine owns its target machine and frees it, so that cannot be shared either.
            self._context = llvm.create_context()
            module = llvm.parse_assembly(source, self._context)
            module.verify()
            target = llvm.Target.from_triple(llvm.get_process_triple())
            machine = target.create_target_machine(HOST.cpu, HOST.features, opt=2, jit=True)
            self._engine: Any = llvm.create_mcjit_compiler(module, machine)
            # The finalizer holds both, so no collector can free the context before the engine.
            weakref.finalize(self, _close, self._engine, self._context).atexit = False
            self._engine.finalize_object()

    def address(self, function: str) -> int:
        """Where a function starts."""
        return int(self._engine.get_function_address(function))


def _close(engine: Any, context: Any) -> None:
    engine.close()  # first, since its module lives in the context
    context.close()
