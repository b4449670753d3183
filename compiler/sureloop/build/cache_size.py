"""Keeps the cache under its limit, by removing the entries that were read longest ago."""

import contextlib
import math
import os
import re
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from sureloop.errors import CompileError

CHECKSUM = ".checksum"
MEGABYTE = 1 << 20
_TOTAL = "total-bytes"
_DEFAULT_MEGABYTES = 2048
# Whoever has just built or read an entry may not have loaded it yet.
_SPARED_SECONDS = 600
_ENTRY_NAME = re.compile(r"[0-9a-f]{40}")


class Entry(NamedTuple):
    last_read: float
    size: int
    folder: Path


def limit() -> int:
    """In bytes."""
    text = os.environ.get("SURELOOP_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not (text.isascii() and text.isdigit()):
        raise CompileError(f"SURELOOP_CACHE_MB must be a whole number of megabytes, not {text!r}")
    return int(text) * MEGABYTE


def entries(root: Path) -> list[Entry]:
    """The oldest first. Whatever else is in the folder is the user's, and is never touched."""
    found = []
    for folder in root.iterdir() if root.is_dir() else ():
        with contextlib.suppress(OSError):  # Another process may remove it first.
            if _ENTRY_NAME.fullmatch(folder.name):
                status = (folder / CHECKSUM).stat()
                found.append(Entry(max(status.st_atime, status.st_mtime), _size(folder), folder))
    return sorted(found)


def make_room(newest: Path) -> None:
    """The caller holds the folder's lock. A running total saves a scan at each new entry."""
    root, most = newest.parent, limit()
    total = math.inf
    with contextlib.suppress(OSError, ValueError):
        total = int((root / _TOTAL).read_text()) + _size(newest)
    if total > most:
        present = entries(root)
        total = sum(entry.size for entry in present)
        wanted = 0.8 * most if total > most else most
        for entry in present:
            if total > wanted and time.time() - entry.last_read > _SPARED_SECONDS:
                shutil.rmtree(entry.folder, ignore_errors=True)
                total -= entry.size
    (root / _TOTAL).write_text(str(total))


def clear(root: Path) -> None:
    for entry in entries(root):
        shutil.rmtree(entry.folder)
    (root / _TOTAL).unlink(missing_ok=True)


def _size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*"))
