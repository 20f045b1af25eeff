"""Writing a file whole or not at all."""

import os


def write_whole(path: str | os.PathLike[str], data: bytes) -> None:
    """Put `data` at `path`. If that fails, or the process is killed, the old file stays whole.

    The data goes beside the target, which it replaces only when all of it is on the disk. A link
    is followed, and the old file's permissions are kept.
    """
    import shutil
    from pathlib import Path

    path = Path(path).expanduser().resolve()
    if path.exists() and not path.is_file():
        raise IsADirectoryError(f"cannot save to {path}, which is a folder or a device")
    if path.exists() and not os.access(path, os.W_OK):  # a rename would not ask
        raise PermissionError(f"cannot save to {path}, which is write-protected")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: the folder {path.parent} does not exist")
    draft = path.with_name(f".glassgrad-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
