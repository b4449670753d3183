"""Runs the device tests and then the benchmark on a GPU. docs/guides/cuda.md describes it."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tools.device import installing, testing

_SECONDS = 480
_SHARE_FOR_TESTS = 0.65


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tools.device", description=__doc__)
    add = parser.add_argument
    add("workloads", metavar="NAME", nargs="*", help="only these workloads, and no tests")
    add("--list", action="store_true", help="print the workloads' names")
    add("--only", choices=["tests", "benchmark"])
    add("-k", dest="tests", metavar="EXPRESSION", help="only the tests that pytest's -k selects")
    add("--awkward", action="store_true", help="sizes that no tile divides")
    add("--profile", action="store_true", help="also the time of each launch")
    add("--wheels", metavar="DIR", type=Path, help="install these in the temporary folder")
    add("--json", metavar="FILE", type=Path, help="save every figure")
    add("--seconds", type=float, default=_SECONDS, help="give up on what is left after this long")
    arguments = parser.parse_args()
    if arguments.wheels and not any(arguments.wheels.glob("*.whl")):
        parser.error(f"{arguments.wheels} holds no wheel")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"{arguments.json.parent} is not a folder")
    return arguments


def _run(arguments: argparse.Namespace, folder: Path, record: dict[str, Any]) -> bool:
    deadline = time.monotonic() + arguments.seconds
    installing.provide_sureloop(folder, arguments.wheels)
    from sureloop.build import devices, toolchain
    from tools.device import benchmark
    from tools.device.workloads import WORKLOADS

    if arguments.list:
        print(*WORKLOADS, sep="\n")
        return True
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        sys.exit(f"no workload is named {min(unknown)!r}; choose from {', '.join(WORKLOADS)}")
    try:
        toolchain.find_nvcc(devices.capability())
    except toolchain.ToolchainError as error:
        sys.exit(str(error))

    holds, has_benchmark = True, arguments.only != "tests"
    if arguments.only != "benchmark" and (not arguments.workloads or arguments.tests):
        seconds = (deadline - time.monotonic()) * (_SHARE_FOR_TESTS if has_benchmark else 1)
        record["tests"] = testing.run_tests(folder, arguments.tests, seconds)
        holds &= record["tests"]["status"] == 0
    if has_benchmark:
        names = arguments.workloads or list(WORKLOADS)
        holds &= benchmark.run(names, arguments.awkward, arguments.profile, deadline, record)
    if "tests" in record:
        print(f"\nTests: {record['tests']['summary']}")
    return holds


def main() -> int:
    arguments, start = _parse(), time.monotonic()
    record: dict[str, Any] = {"schema": "sureloop.device/1"}
    try:
        with tempfile.TemporaryDirectory(prefix="sureloop-device-") as folder:
            return 0 if _run(arguments, Path(folder), record) else 1
    finally:
        record["seconds"] = round(time.monotonic() - start, 1)
        if arguments.json:
            arguments.json.write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    sys.exit(main())
