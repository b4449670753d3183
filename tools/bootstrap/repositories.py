"""Fills the Bazel repositories of tools/toolchain/extension.bzl, in the working directory.

Their files are inputs of actions, so none may depend on where or when it was installed.
"""

import json
import os
import re
import shutil
import sys
from importlib.metadata import Distribution, distributions
from pathlib import Path

from tools.bootstrap import compilers, conda
from tools.bootstrap.process import exit_on_setup_error, run
from tools.bootstrap.pypi import install_wheels
from tools.bootstrap.store import DOWNLOADS, LOCKS


def fill_python_repository() -> None:
    prefix = Path("prefix").absolute()
    conda.install("python", prefix, written_prefix="/opt/sureloop")
    library = Path("prefix/lib/python3.12")
    for unused in ("idlelib", "lib2to3", "test", "tkinter", "turtledemo"):
        shutil.rmtree(library / unused, ignore_errors=True)
    _precompile(prefix / "bin" / "python3.12", library)


def fill_pypi_repository(python: Path, lock: str) -> None:
    """Installs the wheels in site/, and writes wheels.bzl with the files and needs of each."""
    site = Path("site")
    files = map(json.loads, conda.read_lock(lock).splitlines()) if lock == "wheels" else None
    is_downloaded = files and all((DOWNLOADS / file["path"]).exists() for file in files)
    source = ["--no-index", f"--find-links={DOWNLOADS}"] if is_downloaded else []
    install_wheels(python, LOCKS / f"{lock}.txt", *source, "--no-compile", "--target", site)
    for tests in list(site.glob("*/**/tests")):
        shutil.rmtree(tests, ignore_errors=True)
    _precompile(python, site)
    installed = {_target_name(wheel.name): wheel for wheel in distributions(path=[str(site)])}
    wheels = {
        name: {"roots": _roots(wheel), "needs": sorted(_needs(wheel) & installed.keys())}
        for name, wheel in sorted(installed.items())
    }
    Path("wheels.bzl").write_text(f"WHEELS = {json.dumps(wheels, indent=4)}\n")


def fill_lean_repository() -> None:
    """Keeps only what checks proofs: nothing to link programs, build packages or serve editors."""
    whole = Path("whole").absolute()
    conda.install("lean", whole, written_prefix="/opt/sureloop")
    patterns = ["bin/cadical", "bin/lean", "lib/lean/libleanshared.so"]
    patterns += [f"lib/lib{name}.so.*" for name in ("cadical", "gcc_s", "gmp", "stdc++", "uv")]
    for library in ("Init", "Lean", "Std"):
        patterns += [f"lib/lean/{library}.*", f"lib/lean/{library}/**/*.*"]
    for file in [file for pattern in patterns for file in whole.glob(pattern)]:
        if file.suffix not in (".ilean", ".py"):
            kept = "prefix" / file.relative_to(whole)
            kept.parent.mkdir(parents=True, exist_ok=True)
            file.rename(kept)
    shutil.rmtree(whole)


def _precompile(python: Path, folder: Path) -> None:
    """Writes bytecode that holds no timestamp and no absolute path, so it is never rewritten."""
    for cache in list(folder.rglob("__pycache__")):
        shutil.rmtree(cache)
    run(
        *(python, "-B", "-s", "-m", "compileall", "-q", "--invalidation-mode=unchecked-hash"),
        *("-x", "site-packages", folder),
        env={"PATH": os.defpath, "PYTHONHASHSEED": "0"},
    )


def _target_name(requirement: str) -> str:
    return re.sub(r"[-.]", "_", re.split(r"[^\w.-]", requirement)[0]).lower()


def _roots(wheel: Distribution) -> list[str]:
    """Returns the wheel's top-level files and folders, except scripts, which name their Python."""
    paths = (line.split(",")[0] for line in (wheel.read_text("RECORD") or "").splitlines())
    return sorted({path.split("/")[0] for path in paths} - {".."})


def _needs(wheel: Distribution) -> set[str]:
    return {
        _target_name(line) for line in wheel.requires or [] if not re.search(r"extra *==", line)
    }


if __name__ == "__main__":
    with exit_on_setup_error():
        match sys.argv[1:]:
            case ["python"]:
                fill_python_repository()
            case ["pypi" | "wheels" as lock, python]:
                fill_pypi_repository(Path(python), lock)
            case ["lean"]:
                fill_lean_repository()
            case ["gcc"]:
                compilers.fill_gcc_repository("gcc", "x86_64")
            case ["gcc_aarch64"]:
                compilers.fill_gcc_repository("gcc_aarch64", "aarch64")
            case ["cuda"]:
                compilers.fill_cuda_repository()
            case ["mpi"]:
                compilers.fill_mpi_repository()
            case ["qemu"]:
                compilers.fill_qemu_repository()
            case _:
                sys.exit("usage: repositories KIND [INTERPRETER]")
