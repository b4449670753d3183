"""Runs the pinned linters."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.bootstrap import conda
from tools.bootstrap.process import exit_on_setup_error
from tools.bootstrap.pypi import install_wheels
from tools.bootstrap.store import LOCKS, ROOT, install_once

_UNTRACKED_FOLDERS = {"build", "dist", "venv"}


def source_files() -> Iterator[Path]:
    """Yields paths from the root. Walking, not asking git, lets an exported tree be linted too."""
    for folder, subfolders, files in os.walk(ROOT):
        skipped = {"__pycache__", *(_UNTRACKED_FOLDERS if Path(folder) == ROOT else ())}
        subfolders[:] = sorted(
            name for name in subfolders if name[0] != "." and name not in skipped
        )
        yield from (Path(folder, name).relative_to(ROOT) for name in sorted(files))


_PORTS = "plain_jax.py", "plain_numba.py", "structures_numba.py"


def is_typed_source(path: Path) -> bool:
    """Like the examples that they mirror, the ports to Numba and JAX have no annotations."""
    is_source = not path.name.endswith(("_test.py", *_PORTS))
    return path.parts[0] in ("compiler", "tools") and is_source


def python_linters() -> Path:
    lock = LOCKS / "lint.txt"

    def fill(prefix: Path) -> None:
        conda.install("python", prefix)
        install_wheels(prefix / "bin" / "python", lock, "--ignore-installed")

    return install_once("linters", conda.read_lock("python") + lock.read_text(), fill) / "bin"


def commands(files: list[Path], fix: bool) -> Iterator[tuple[str, list[str | Path]]]:
    """Yields the name and command of each linter that has something to read."""
    tools = python_linters()
    python = [path for path in files if path.suffix in (".py", ".pyi")]
    cpp = [path for path in files if path.suffix in (".c", ".cc", ".cu", ".h")]
    starlark = [path for path in files if path.suffix in (".bazel", ".bzl")]
    if python:
        ruff = tools / "ruff"
        check: list[str | Path] = [ruff, "check", "--quiet", "--force-exclude", *python]
        if fix:
            yield "ruff fixes", [*check, "--fix-only"]
        mode = [] if fix else ["--check"]
        yield "ruff format", [ruff, "format", "--quiet", "--force-exclude", *mode, *python]
        yield "ruff check", check
    if typed := list(filter(is_typed_source, python)):
        # A cache from another tree can hide an error that a fresh checkout shows.
        yield "mypy", [tools / "mypy", "--no-error-summary", f"--cache-dir={os.devnull}", *typed]
    if any(path.parts[0] == "compiler" for path in python):
        yield "import-linter", [tools / "lint-imports", "--no-cache"]
    if cpp:
        mode = ["-i"] if fix else ["--dry-run", "--Werror"]
        yield "clang-format", [tools / "clang-format", *mode, *cpp]
    if starlark:
        buildifier = conda.environment("buildifier") / "bin" / "buildifier"
        if fix:
            yield "buildifier fixes", [buildifier, "--lint=fix", *starlark]
        yield "buildifier", [buildifier, "--mode=check", "--lint=warn", *starlark]


def lint(files: list[Path], fix: bool = False) -> list[str]:
    """Returns the names of the linters that object."""
    environment = os.environ | {"PYTHONPATH": "compiler", "PYTHONDONTWRITEBYTECODE": "1"}
    failed = []
    for name, command in commands(files, fix):
        print(f"-- {name}", flush=True)
        if subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode != 0:
            failed.append(name)
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files or folders")
    parser.add_argument("--fix", action="store_true", help="first repair what the tools can")
    arguments = parser.parse_args()
    files: set[Path] = set()
    for path in arguments.paths:
        below = [file for file in source_files() if (ROOT / file).is_relative_to(path.resolve())]
        if not below:
            parser.error(f"{path} holds no file of this checkout")
        files.update(below)
    if failed := lint(sorted(files), arguments.fix):
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    with exit_on_setup_error():
        main()
