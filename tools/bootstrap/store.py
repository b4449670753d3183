"""The private folder where tools are installed, each one once."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from tools.bootstrap.process import SetupError, note

ROOT = Path(__file__).parents[2]
LOCKS = ROOT / "tools" / "locks"
# Where Bazel's downloader leaves packages, in the repository that is being filled.
DOWNLOADS = Path("sureloop-downloads")


def store_folder() -> Path:
    if chosen := os.environ.get("SURELOOP_TOOLS"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sureloop-tools"


def install_once(name: str, recipe: str, fill: Callable[[Path], object]) -> Path:
    """Returns the folder that `fill` made for this recipe, calling it only if none is complete.

    Folders are filled in place, since conda prefixes cannot be renamed. A marker written last
    tells a finished one from what a killed process left behind.
    """
    folder = store_folder() / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    complete = folder / ".complete"
    if complete.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = folder.with_name(f"{folder.name}.lock").open("w")
    except OSError as error:
        raise SetupError(f"{error}. Set SURELOOP_TOOLS to a writable folder.") from error
    with lock:
        os.set_inheritable(lock.fileno(), True)
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            note(f"installing {name} in {folder}")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            complete.touch()
    return folder
