"""Compiles modules of the Lean library to machine code, which Lean otherwise interprets."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from sureloop.build import cache
from sureloop.build.toolchain import ToolchainError, find_toolchain

C_FILE = "module.c"

_LIBRARY = "modules.so"
_FLAGS = ("-x", "c", "-O1", "-w", "-shared", "-fPIC", "-DLEAN_EXPORTING")


def native_library(modules: Sequence[Path], include: Path) -> Path | None:
    """From their folders in the cache. Where no compiler can build it, proofs only take longer."""

    def build(entry: Path) -> None:
        sources = (str(module / C_FILE) for module in modules)
        command = [compiler, *_FLAGS, f"-I{include}", *sources, "-o", str(entry / _LIBRARY)]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)

    try:
        compiler = find_toolchain("sse2").command[0]
        with cache.taking_turns("lean"):
            return (
                cache.fetch(repr((_FLAGS, [str(module) for module in modules])), build) / _LIBRARY
            )
    except (ToolchainError, OSError, subprocess.CalledProcessError):
        return None
