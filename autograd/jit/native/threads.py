"""How many threads native code may use."""

from __future__ import annotations

import math
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Protocol

from autograd.jit.native.isolation import isolated

MAX_THREADS = 8
_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"


def thread_limit() -> int:
    """The cores that this process may use, within the limits that also hold for NumPy's BLAS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [os.environ.get(name, "").partition(",")[0] for name in _VARIABLES]
    return min(cores or 1, MAX_THREADS, *quotas(), *(int(n) or 1 for n in limits if n.isdigit()))


def quotas(root: Path = Path("/")) -> list[int]:
    """The CPU quotas, in cores, of this process's control group and of those above it."""
    top, found = root / "sys/fs/cgroup", []
    groups = {Path()}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            groups |= {group, *group.parents}
    for group in groups:
        version_1 = [top / "cpu" / group / f"cpu.cfs_{x}_us" for x in ("quota", "period")]
        for files in ([top / group / "cpu.max"], version_1):
            with suppress(OSError):
                quota, period = " ".join(file.read_text() for file in files).split()
                if quota.isdigit():  # no limit is "max" or -1
                    found.append(math.ceil(int(quota) / int(period)))
    return found


def allowed_now(most: int) -> int:
    """`most`, or fewer while `threadpoolctl` holds BLAS to fewer."""
    if "threadpoolctl" not in sys.modules:
        return most
    return min([most, *(library.num_threads or most for library in _blas())])


class _Blas(Protocol):
    num_threads: int | None


@cache
def _blas() -> list[_Blas]:
    def find() -> list[_Blas]:
        # This waits, if another thread is still importing it.
        import threadpoolctl  # type: ignore[import-untyped]

        return list(threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers)

    return isolated(find)  # it holds the dynamic loader's lock, and its callback would eat Ctrl-C
