"""No training: as many multiply-adds as a step's matrix products have, at the processor's peak.

Each core runs a loop that touches no memory, on enough vectors to hide the latency of one.
"""

import ctypes
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from autograd.jit.native.host import HOST
from autograd.jit.native.isolation import isolated
from autograd.jit.native.llvm import Library
from benchmarks.workloads import Workload

LANES, SUMS = HOST.vector_bytes // 4, 24 if HOST.registers > 16 else 12


def _source() -> str:
    vector, sums = f"<{LANES} x float>", range(SUMS)
    fma, bits = f"@llvm.fmuladd.v{LANES}f32", 8 * HOST.vector_bytes
    return "\n".join(
        [
            f"declare {vector} {fma}({vector}, {vector}, {vector})",
            f'define void @spin(ptr %zeros, i64 %rounds) "min-legal-vector-width"="{bits}" {{',
            "entry:",
            *(f"%first{i} = load volatile {vector}, ptr %zeros, align 4" for i in sums),
            f"%x = load volatile {vector}, ptr %zeros, align 4",
            "br label %loop",
            "loop:",
            "%left = phi i64 [%rounds, %entry], [%fewer, %loop]",
            *(f"%sum{i} = phi {vector} [%first{i}, %entry], [%next{i}, %loop]" for i in sums),
            *(
                f"%next{i} = call {vector} {fma}({vector} %x, {vector} %x, {vector} %sum{i})"
                for i in sums
            ),
            "%fewer = sub i64 %left, 1",
            "%more = icmp sgt i64 %fewer, 0",
            "br i1 %more, label %loop, label %done",
            "done:",
            *(f"store volatile {vector} %next{i}, ptr %zeros, align 4" for i in sums),
            "ret void",
            "}",
        ]
    )


def prepare(work: Workload, variant: str) -> tuple[Any, Any]:
    library = isolated(lambda: Library(_source()))
    spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(library.address("spin"))
    rounds = work.multiply_adds() // (LANES * SUMS * HOST.threads)
    pool = ThreadPoolExecutor(HOST.threads)

    def step(library: Library) -> float:  # which has to outlive `spin`
        list(pool.map(spin, [(ctypes.c_float * LANES)() for _ in cores], [rounds] * len(cores)))
        return math.nan

    cores = range(HOST.threads)
    return step, [(library,)]
