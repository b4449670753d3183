"""Checks that a pip install works outside the checkout, with no Bazel."""

import os
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tools.bootstrap import conda, debian
from tools.bootstrap.store import ROOT


class Peers(NamedTuple):
    """Libraries that are too large for the lock, so that their tests need a venv of their own."""

    libraries: tuple[str, ...]
    tests: tuple[str, ...]
    extras: str = ""


PEERS = {
    "PyTorch and JAX": Peers(
        ("torch==2.13.0", "jax==0.10.2"),
        (
            "tests/gradients/torch_test.py",
            "tests/gradients/torch_inferred_test.py",
            "tests/arguments/libraries_test.py",
        ),
    ),
    "Numba, pandas and xarray": Peers(
        ("numba==0.68.1", "pandas", "xarray"),
        (
            "tests/plain/numba_test.py",
            "tests/objects/numba_test.py",
            "tests/objects/frames_test.py",
        ),
    ),
    "joblib, dask, Zig and qemu": Peers(
        ("joblib", "dask[distributed]", "threadpoolctl"),
        ("tests/shipping/workers_test.py", "tests/shipping/cross_test.py"),
        "[compiler]",
    ),
}
# What differs between versions of Python: its syntax trees, bytecode and annotations.
BY_VERSION = Peers(
    ("cloudpickle", "scipy"),
    (
        *("tests/api/kernel_test.py", "tests/api/pickling_test.py"),
        *("tests/globals/sources_test.py", "tests/objects/functions_test.py"),
        "tests/objects/records_test.py",
    ),
)
BUILDS = Peers(
    ("cmake", "scikit-build-core"), ("tests/shipping/cmake_test.py", "tests/shipping/wheel_test.py")
)
_BUILD_EMITTED = (
    "${CXX:-c++} -std=c++20 -shared -fPIC -Wl,--no-undefined -Isureloop_runtime/include"
    " tour.cc sureloop_runtime/src/*.cc -o tour.so"
)


def pinned_python(lock: str = "python") -> Path:
    return conda.environment(lock) / "bin" / "python"


def supported_pythons() -> dict[str, Path]:
    locks = {"3.11": "python311", "3.12": "python", "3.13": "python313", "3.14": "python314"}
    return {version: pinned_python(lock) for version, lock in locks.items()}


def wheel_from_sdist(python: Path, folder: Path) -> str | None:
    """Builds both as a release does, and returns the wheel's URL."""
    builder, dist = folder / "builder" / "bin" / "python", folder / "dist"
    steps: list[list[str | Path]] = [
        [python, "-m", "venv", builder.parents[1]],
        [builder, "-m", "pip", "install", "--quiet", "build"],
        [builder, "-m", "build", "--quiet", "--outdir", dist, ROOT],
    ]
    is_built = not any(subprocess.call(step, cwd=folder) for step in steps)
    return next(dist.glob("*.whl")).as_uri() if is_built else None


def users_python() -> Path:
    """Returns the machine's Python if it can build the package, or else the pinned one."""
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    if sys.version_info >= (3, 11) and has_headers and find_spec("ensurepip"):
        return Path(sys.executable)
    return pinned_python()


def installs_and_runs_tour(python: Path, url: str, then: Peers | None = None) -> bool:
    """The same venv `then` runs some tests."""
    with TemporaryDirectory(prefix="sureloop-install-") as folder:
        scripts = Path(folder, "venv", "bin")
        environment = os.environ | {"SURELOOP_CACHE": str(Path(folder, "cache"))}
        environment.pop("PYTHONPATH", None)
        steps: list[list[str | Path]] = [
            [python, "-m", "venv", scripts.parent],
            [scripts / "python", "-m", "pip", "install", "--quiet", f"sureloop[io] @ {url}"],
            [scripts / "sureloop", "--help"],
            [scripts / "python", "-m", "sureloop.examples.tour", "--grid", "64"],
            [scripts / "sureloop", "emit", ROOT / "examples" / "tour.py", "--out=.", "--runtime"],
            ["sh", "-c", _BUILD_EMITTED],
            ["sh", "-c", "test -f venv/lib/python*/site-packages/sureloop/proofs/Audit.lean"],
        ]
        if then:
            install: list[str | Path] = [
                scripts / "python",
                "-m",
                "pip",
                "install",
                "--quiet",
                "pytest",
            ]
            tests: list[str | Path] = [
                scripts / "python",
                "-m",
                "pytest",
                "--quiet",
                "-pno:cacheprovider",
            ]
            steps.append([*install, *then.libraries])
            steps.append([*tests, *(ROOT / name for name in then.tests)])
        return all(
            subprocess.run(step, cwd=folder, env=environment, check=False).returncode == 0
            for step in steps
        )


def passes_with(python: Path, peers: Peers) -> bool:
    with TemporaryDirectory(prefix="sureloop-peers-") as folder:
        own = Path(folder, "venv", "bin", "python")
        environment = os.environ | {"SURELOOP_CACHE": str(Path(folder, "cache")), "PYTHONPATH": ""}
        if peers.extras:
            environment["QEMU_ARM"] = str(debian.program("qemu-user", "bin/qemu-arm"))
        steps: list[list[str | Path]] = [
            [python, "-m", "venv", own.parents[1]],
            [
                own,
                "-m",
                "pip",
                "install",
                "--quiet",
                "pytest",
                *peers.libraries,
                f"{ROOT}{peers.extras}",
            ],
            [own, "-m", "pytest", "--quiet", *peers.tests],
        ]
        return not any(subprocess.call(step, cwd=ROOT, env=environment) for step in steps)
