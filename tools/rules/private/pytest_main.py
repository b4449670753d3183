"""Runs pytest under Bazel's test protocol."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest


class Sharding:
    """Keeps this shard's share of the tests."""

    def __init__(self) -> None:
        self.index = int(os.environ.get("TEST_SHARD_INDEX", "0"))
        self.count = int(os.environ.get("TEST_TOTAL_SHARDS", "1"))
        self.tests_in_all_shards = 0
        if status_file := os.environ.get("TEST_SHARD_STATUS_FILE"):
            Path(status_file).touch()

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if os.environ.get("SURELOOP_TEST_FULL") != "1":
            items[:] = _sample(items)
        self.tests_in_all_shards = len(items)
        items[:] = items[self.index :: self.count]


def _sample(items: list[pytest.Item]) -> Iterator[pytest.Item]:
    seen = Counter[str]()
    for item in items:
        test, mark = item.nodeid.partition("[")[0], item.get_closest_marker("one_in")
        if not mark or seen[test] % mark.args[0] == 0:
            yield item
        seen[test] += 1


def use_pinned_lean(program: Path) -> None:
    os.environ["PATH"] = os.pathsep.join([str(program.absolute().parent), *os.get_exec_path()])
    if any(Path("proofs").rglob("*.olean")):
        os.environ["SURELOOP_LEAN_PATH"] = os.path.abspath("proofs")


def use_pinned_mpi(launcher: Path) -> None:
    """Its ranks keep to loopback and shared memory."""
    prefix = launcher.absolute().parents[1]
    os.environ["PATH"] = os.pathsep.join([str(prefix / "bin"), *os.get_exec_path()])
    os.environ["MPI4PY_LIBMPI"] = str(prefix / "lib" / "libmpi.so.12")
    os.environ.update(HYDRA_IFACE="lo", UCX_TLS="self,sm")


def main() -> int:
    scratch = Path(os.environ["TEST_TMPDIR"])
    os.environ["SURELOOP_CACHE"] = str(scratch / "sureloop-cache")
    os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(scratch / "hypothesis")
    # A child Python finds the same packages, and also its script's folder, as outside Bazel.
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    os.environ.pop("PYTHONSAFEPATH", None)
    # Plugins are slow to import, and OpenBLAS's idle threads would spin on another test's core.
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", OPENBLAS_NUM_THREADS="1")
    os.environ["SURELOOP_PASSES"] = "verify"
    # As in pyproject.toml, for the tests that compile in a child.
    os.environ["PYTHONWARNINGS"] = "error:a fault in sureloop"
    compiler = os.environ["NVCC_CCBIN"] = os.path.abspath(os.environ["SURELOOP_TEST_CXX"])
    os.environ["CXX"] = compiler
    if nvcc := os.environ.get("SURELOOP_TEST_NVCC"):
        os.environ["CUDACXX"] = os.path.abspath(nvcc)
    if lean := os.environ.get("SURELOOP_TEST_LEAN"):
        use_pinned_lean(Path(lean))
    if launcher := os.environ.get("SURELOOP_TEST_MPIEXEC"):
        use_pinned_mpi(Path(launcher))

    arguments = ["-p", "no:cacheprovider", f"--basetemp={scratch / 'pytest'}"]
    if report := os.environ.get("XML_OUTPUT_FILE"):
        arguments.append(f"--junitxml={report}")
    if wanted := os.environ.get("TESTBRIDGE_TEST_ONLY"):
        arguments += ["-k", wanted]
    sharding = Sharding()
    status = pytest.main(arguments + sys.argv[1:], plugins=[sharding])
    is_spare_shard = status == pytest.ExitCode.NO_TESTS_COLLECTED and sharding.tests_in_all_shards
    return pytest.ExitCode.OK if is_spare_shard else status


if __name__ == "__main__":
    sys.exit(main())
