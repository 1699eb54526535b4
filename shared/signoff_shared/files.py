"""Write and rename files so that they survive a power cut, as the store's commits do."""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def sync(descriptor: int) -> None:
    """On macOS `fsync` stops at the drive's cache, and only F_FULLFSYNC reaches the disk."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # some file systems lack it, and SQLite then falls back too
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Make the creations, renames and deletions in a folder last."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


def rename(old: Path, new: Path) -> None:
    """Rename a file, over any that has the new name, and make that last."""
    old.replace(new)
    for folder in {old.parent, new.parent}:
        sync_folder(folder)


def write_private(path: Path, content: str | bytes) -> None:
    """Replace a file whole or not at all, readable by its owner alone."""
    _replace(path, content.encode() if isinstance(content, str) else content, None)


def rewrite(path: Path, content: bytes) -> None:
    """Replace a file whole or not at all. Its mode, its owner and a symbolic link to it stay."""
    _replace(path.resolve(), content, path.stat())


def _replace(path: Path, content: bytes, like: os.stat_result | None) -> None:
    descriptor, name = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            if like:
                os.fchown(descriptor, like.st_uid, like.st_gid)
                os.fchmod(descriptor, like.st_mode & 0o777)
            file.write(content)
            file.flush()
            sync(descriptor)
        rename(draft, path)
    finally:
        draft.unlink(missing_ok=True)
