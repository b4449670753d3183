"""Regenerates the lock files in tools/locks."""

import argparse
import asyncio
import json
import sys
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from tools.bootstrap import conda
from tools.bootstrap.process import SetupError, exit_on_setup_error, note, run
from tools.bootstrap.pypi import host_packages
from tools.bootstrap.store import LOCKS, ROOT

_BAZEL_VERSION = (ROOT / ".bazelversion").read_text().strip()
_CUDA_PACKAGES = ("cuda-nvcc-impl", "cuda-cudart-static")
_CONDA_LOCKS = {
    "bazel": ([f"bazel =={_BAZEL_VERSION}"], ["linux-64"]),
    "buildifier": (["buildifier"], ["linux-64"]),
    "cuda": ([f"{name} 13.0.*" for name in _CUDA_PACKAGES], ["linux-64"]),
    "gcc": (["gxx_impl_linux-64 14.3.*", "sysroot_linux-64 2.28.*"], ["linux-64"]),
    "gcc_aarch64": (
        ["gxx_impl_linux-aarch64 14.3.*", "sysroot_linux-aarch64 2.28.*"],
        ["linux-64"],
    ),
    "mpi": (["mpich"], ["linux-64"]),
    "postgresql": (["postgresql"], ["linux-64"]),
    "python311": (["python 3.11.*", "pip"], ["linux-64"]),
    "python313": (["python 3.13.*", "pip"], ["linux-64"]),
    "python314": (["python 3.14.* *_cp314", "pip"], ["linux-64"]),
    "qemu": (["qemu-execve-aarch64"], ["linux-64"]),
    "lean": (["lean4 ==4.33.0"], ["linux-64"]),
    "python": (["python 3.12.*", "pip"], ["linux-64", "linux-aarch64"]),
}
# Lock name: the packages kept of its solution. Lean needs its C compiler only to link programs.
_KEPT_PACKAGES = {"lean": {"cadical", "gmp", "lean4", "libgcc", "libstdcxx", "libuv"}}
# The oldest system that the locks serve, whatever machine makes them.
_OLDEST_SYSTEM = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}
# Lock name: the oldest Python that installs it. One that includes another comes after it.
_PYPI_LOCKS = {
    "rattler": "3.10",
    "uv": "3.10",
    "wheels": "3.12",
    "pypi": "3.12",
    "lint": "3.12",
    "downstream": "3.13",
    "buildgrid": "3.12",
}


def lock_conda(name: str, specs: list[str], subdir: str) -> None:
    conda.make_rattler_importable()
    import rattler
    from rattler.exceptions import GatewayError, SolverError

    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(feature), rattler.Version(version), rattler.BuildString("0")
        )
        for feature, version in _OLDEST_SYSTEM.items()
    ]
    platforms = [rattler.Subdir(subdir), rattler.Subdir("noarch")]
    try:
        records = asyncio.run(
            rattler.solve([conda.CHANNEL], specs, platforms=platforms, virtual_packages=system)
        )
    except (GatewayError, SolverError) as error:
        raise SetupError(f"could not lock {name} for {subdir}: {error}") from error
    lines = []
    for record in records:
        if name in _KEPT_PACKAGES and record.name.normalized not in _KEPT_PACKAGES[name]:
            continue
        if record.sha256 is None:
            raise SetupError(f"{record.file_name} has no SHA-256 in the channel's index.")
        package = conda.LockedPackage(
            path=f"{record.subdir}/{record.file_name}",
            sha256=record.sha256.hex(),
            noarch_python=record.noarch.python,
        )
        lines.append(json.dumps(package) + "\n")
    conda.lock_path(name, subdir).write_text("".join(sorted(lines)))


def lock_pypi(name: str, upgrade: bool) -> None:
    run(
        host_packages("uv") / "bin" / "uv",
        *("pip", "compile", f"{name}.in", f"--output-file={name}.txt", "--generate-hashes"),
        *("--no-config", "--no-header", "--no-annotate", "--only-binary=:all:"),
        *("--python-platform=x86_64-manylinux_2_28", f"--python-version={_PYPI_LOCKS[name]}"),
        *(["--upgrade"] if upgrade else []),
        cwd=LOCKS,
    )


def lock_wheel_files(subdir: str, processor: str) -> None:
    """Bazel's repository cache goes by hash, so each host's files are chosen here."""
    glibc = 38 if processor == "aarch64" else 28  # Z3's wheel needs it
    tags = [f"manylinux_2_{minor}" for minor in range(17, glibc + 1)] + ["manylinux2014"]
    with TemporaryDirectory() as folder:
        run(
            *(sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"),
            *(f"--platform={tag}_{processor}" for tag in tags),
            *(f"--python-version={_PYPI_LOCKS['wheels']}", f"--dest={folder}"),
            *("--require-hashes", "-r", LOCKS / "wheels.txt"),
        )
        lines = [
            json.dumps({"path": file.name, "sha256": sha256(file.read_bytes()).hexdigest()}) + "\n"
            for file in sorted(Path(folder).iterdir())
        ]
    conda.lock_path("wheels", subdir).write_text("".join(lines))


def main() -> None:
    known = [*_PYPI_LOCKS, *_CONDA_LOCKS]
    parser = argparse.ArgumentParser(prog="tools/relock", description=__doc__)
    parser.add_argument("locks", nargs="*", metavar="LOCK", help=f"any of {', '.join(known)}")
    parser.add_argument("--upgrade", action="store_true", help="also move existing PyPI pins")
    arguments = parser.parse_args()
    if unknown := set(arguments.locks) - set(known):
        parser.error(f"no such lock: {', '.join(sorted(unknown))}")
    for name in arguments.locks or known:
        note(f"locking {name}")
        if name in _PYPI_LOCKS:
            lock_pypi(name, arguments.upgrade)
            for (_, processor), subdir in conda.SUBDIRS.items() if name == "wheels" else ():
                lock_wheel_files(subdir, processor)
        else:
            specs, subdirs = _CONDA_LOCKS[name]
            for subdir in subdirs:
                lock_conda(name, specs, subdir)


if __name__ == "__main__":
    with exit_on_setup_error():
        main()
