"""The processor that kernels are compiled for: its vector registers and its usable cores."""

from __future__ import annotations

from dataclasses import dataclass

from llvmlite import binding

from autograd.jit.native.threads import thread_limit

SCRATCH_BYTES = 1 << 21  # of temporary memory, for each thread
KERNEL_SCRATCH = 1 << 20  # the part of it for matrix products; the rest is for `chains`


@dataclass
class Host:
    """LLVM's names for the processor, and what decides the sizes of vectors and tiles."""

    cpu: str
    features: str
    vector_bytes: int
    registers: int
    threads: int


def _this_host() -> Host:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    has = binding.get_host_cpu_features()
    vector_bytes = 64 if has.get("avx512f") else 32 if has.get("avx") else 16
    registers = 32 if has.get("avx512f") or not IS_X86 else 16
    return Host(binding.get_host_cpu_name(), has.flatten(), vector_bytes, registers, thread_limit())


IS_X86 = binding.get_process_triple().startswith("x86")
HOST = _this_host()
