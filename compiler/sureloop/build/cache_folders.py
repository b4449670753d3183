"""Where the cache is, for a user with a home folder or without one."""

import atexit
import functools
import os
import shutil
import stat
from pathlib import Path


def cache_folder() -> Path:
    """The one that the environment names. It may be read-only, or impossible to make."""
    if chosen := os.environ.get("SURELOOP_CACHE"):
        return Path(os.path.expanduser(chosen)).absolute()
    base = os.environ.get("XDG_CACHE_HOME", "")
    # The XDG specification says to ignore a relative path.
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.cache")) / "sureloop"


def writable_folder() -> Path:
    """`cache_folder`, or a private one if that is a default and cannot be written."""
    usual = cache_folder()
    if os.environ.get("SURELOOP_CACHE"):
        return usual
    nearest = next(path for path in (usual, *usual.parents) if os.path.lexists(path))
    # A user whom the system does not know has no home, and the path then starts with a tilde.
    if usual.is_absolute() and nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return usual
    import tempfile

    return _private_folder(tempfile.gettempdir())


@functools.cache
def _private_folder(parent: str) -> Path:
    """Its code gets loaded, so a folder that another user made, or can write to, will not do."""
    import tempfile

    folder = Path(parent, f"sureloop-{os.geteuid()}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if (
            stat.S_ISDIR(found.st_mode)
            and found.st_uid == os.geteuid()
            and not found.st_mode & 0o77
        ):
            return folder
    except OSError:
        pass
    made, owner = tempfile.mkdtemp(prefix="sureloop-", dir=parent), os.getpid()
    atexit.register(lambda: os.getpid() == owner and shutil.rmtree(made, ignore_errors=True))
    return Path(made)
