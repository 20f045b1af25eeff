"""Machine code on disk, so that the next process need not build it again.

A file is named by a hash of everything that the code depends on, and begins with a hash of its
name and content. So one that is damaged, or from another version or processor, is never used.
The cache only saves time: whatever goes wrong with it, the code is built.
"""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 32 << 20
_SUFFIX = ".kernels"


def folder() -> Path | None:
    """Where the files lie. None if the cache is switched off, or if others could write to it."""
    name = os.environ.get("GLASSGRAD_CACHE")
    if name == "":
        return None
    with suppress(OSError, RuntimeError):  # there may be no home
        usual = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
        path = Path(name or Path(usual or "~/.cache", "glassgrad")).expanduser()
        path.mkdir(0o700, parents=True, exist_ok=True)
        status = path.stat()
        if os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o022):
            return path
    return None


def cached(description: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gives, or once gave for the same description."""
    if (directory := folder()) is None:
        return build()
    key = hashlib.sha256(description.encode()).digest()
    file = directory / (key.hex() + _SUFFIX)
    with suppress(OSError):
        stored = file.read_bytes()
        checksum, code = stored[: len(key)], stored[len(key) :]
        if checksum == hashlib.sha256(key + code).digest():
            with suppress(OSError):
                file.touch()  # the least recently used go first
            return code
    code = build()
    with suppress(OSError):
        _evict(directory, len(code))
        handle, temporary = tempfile.mkstemp(_SUFFIX, dir=directory)
        with open(handle, "wb") as stream:
            stream.write(hashlib.sha256(key + code).digest() + code)
        os.replace(temporary, file)  # in one step, so that no other process sees a part of it
    return code


def _evict(directory: Path, needed: int) -> None:
    files = []
    for entry in os.scandir(directory):
        with suppress(OSError):  # another process may be clearing up too
            if entry.name.endswith(_SUFFIX):
                files.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    for _, size, path in sorted(files, reverse=True):
        needed += size
        if needed > MAX_BYTES:
            with suppress(OSError):
                os.remove(path)
