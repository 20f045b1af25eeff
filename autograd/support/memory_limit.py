"""A quick refusal for a result that would fill the memory piece by piece."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path


def _memory() -> float:
    """The bytes that this process could hold at most: the machine's, or its container's."""
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own size, then the machine's bytes
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return status[1]
    limits = [float("inf")]
    with suppress(AttributeError, ValueError):  # a browser does not tell
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):  # there is no container, or its limit is "max"
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def require_room(size: int, what: str, way_out: str) -> None:
    """Raise `MemoryError` unless `size` bytes could fit."""
    if size > 1 << 26 and size > (limit := _memory()):
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, and there are {limit / 1e9:,.1f}. {way_out}"
        )
