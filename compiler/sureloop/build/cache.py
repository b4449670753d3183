"""A folder of build results, which any number of processes may share.

An entry is built in a private folder and published by one rename, with a checksum of its files.
Those who want the same entry wait for the first. Where there are no locks each builds it, and the
first one wins.
"""

import contextlib
import errno
import fcntl
import functools
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sureloop.build.cache_folders import cache_folder, writable_folder
from sureloop.build.cache_size import CHECKSUM, make_room
from sureloop.build.forks import without_forks
from sureloop.errors import CompileError

_STAGING = "staging"
_LOCK = "lock"
_ABANDONED_AFTER_SECONDS = 24 * 60 * 60
_STORAGE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
_KEY_DIGITS, _MAKER_DIGITS = 32, 8


class CacheError(CompileError, OSError):
    """The cache folder cannot be written."""


def fetch(key: str, build: Callable[[Path], object], maker: str = "") -> Path:
    """The folder of the entry for `key`. If it is missing or damaged, `build` fills a new one.

    `key` is any text that holds everything on which the result depends, but for the tool that is
    named by `maker`. A hit writes nothing. The folder that `build` is given moves afterwards, so
    nothing may keep its path.
    """
    if found := lookup(key, maker):
        return found
    entry = writable_folder() / _name(key, maker)
    with taking_turns(entry.name):
        try:
            if not _is_intact(entry):
                _build(entry, build)
        finally:
            with contextlib.suppress(OSError):
                entry.with_suffix(f".{_LOCK}").unlink()
    return entry


def lookup(key: str, maker: str | None = "") -> Path | None:
    """The folder of the entry for `key`, unless it is missing or damaged. It writes nothing.

    With a `maker` of None, any will do.
    """
    name = _name(key, maker or "")
    for root in (find() for find in (cache_folder, writable_folder)):
        found = sorted(root.glob(f"{name[:_KEY_DIGITS]}*")) if maker is None else [root / name]
        if entry := next(filter(_is_intact, found), None):
            return entry
    return None


@contextlib.contextmanager
def taking_turns(name: str) -> Iterator[None]:
    """Waits for others who gave the same name."""
    root = writable_folder()
    with contextlib.ExitStack() as held:
        with _explaining_failures(root):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            held.enter_context(_locked(root / f"{name}.{_LOCK}"))
        yield


def _build(entry: Path, build: Callable[[Path], object]) -> None:
    root = entry.parent
    workspace = root / _STAGING / os.urandom(12).hex()
    fresh = workspace / "entry"
    try:
        with _explaining_failures(root):
            fresh.mkdir(parents=True)
            _remove_abandoned(root / _STAGING)
        with _explaining_failures(root, only=_STORAGE_ERRORS), without_forks():
            build(fresh)
        with _explaining_failures(root):
            (fresh / CHECKSUM).write_bytes(_checksum(fresh, entry.name))
            _publish(fresh, entry)
    finally:
        shutil.rmtree(workspace, ignore_errors=True)


@functools.cache
def installation_digest() -> str:
    """A digest of sureloop's own Python sources and headers, wherever they are installed."""
    return _digest_files(Path(__file__).parent.parent, "", suffixes=(".py", ".h"))


def digest_of_files(folders: Iterable[Path], suffixes: tuple[str, ...]) -> str:
    """Of the names and contents below some folders, wherever those are."""
    digest = ""
    for folder in folders:
        digest = _digest_files(folder, digest, suffixes)
    return digest


def _name(key: str, maker: str) -> str:
    parts = (key, _KEY_DIGITS), (maker, _MAKER_DIGITS)
    return "".join(
        hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:digits]
        for text, digits in parts
    )


def _digest_files(folder: Path, seed: str, suffixes: tuple[str, ...] = ("",)) -> str:
    digest = hashlib.sha256(seed.encode())
    top = str(folder)
    for parent, folders, names in os.walk(top, followlinks=True):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(names):
            if name.endswith(suffixes) and not (parent == top and name == CHECKSUM):
                with open(os.path.join(parent, name), "rb", buffering=0) as file:
                    content = file.read()
                digest.update(os.fsencode(f"{parent[len(top) :]}/{name}\0{len(content)}\0"))
                digest.update(content)
    return digest.hexdigest()


def _checksum(folder: Path, entry_name: str) -> bytes:
    return _digest_files(folder, entry_name).encode()


def _is_intact(entry: Path) -> bool:
    try:
        return (entry / CHECKSUM).read_bytes() == _checksum(entry, entry.name)
    except OSError:
        return False


def _publish(fresh: Path, entry: Path) -> None:
    # The lock keeps a slow repairer from removing the good entry that a quick one just returned.
    with _locked(entry.with_name(_LOCK)):
        if _is_intact(entry):
            return
        with contextlib.suppress(FileNotFoundError):
            entry.rename(fresh.with_name("damaged"))
        try:
            fresh.rename(entry)
        except OSError:
            if not _is_intact(entry):  # Where there are no locks, another writer may have won.
                raise
        make_room(entry)


def _remove_abandoned(staging: Path) -> None:
    for workspace in staging.iterdir():
        with contextlib.suppress(OSError):  # Its writer may remove it first.
            if time.time() - workspace.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(workspace)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Goes on unlocked where the file system has no locks. A killed holder leaves none behind."""
    with path.open("ab") as file:
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # Closing is not enough if a child that was forked meanwhile shares the descriptor.
            with contextlib.suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_UN)


@contextlib.contextmanager
def _explaining_failures(root: Path, only: tuple[int, ...] | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if only is not None and error.errno not in only:
            raise
        cause = "Not a directory" if isinstance(error, FileExistsError) else error.strerror
        raise CacheError(
            f"cannot write to the cache folder {root}: {cause}; "
            "set SURELOOP_CACHE to a folder that you can write to"
        ) from error
