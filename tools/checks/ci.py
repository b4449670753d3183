"""Runs every check, even after one fails, and ends with the count of tests."""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from tools.bootstrap.process import exit_on_setup_error
from tools.bootstrap.store import ROOT
from tools.checks import downstream, lint, pip_install
from tools.checks.tally import Outcome, count_cases


def announce(step: str) -> None:
    print(f"\n== {step}", flush=True)


def bazel_tests() -> tuple[bool, Counter[Outcome]]:
    with TemporaryDirectory() as folder:
        events = Path(folder, "events.json")
        events.touch()
        command = [
            *("tools/bazelw", "test", "//...", "--keep_going", "--show_progress_rate_limit=30"),
            # The count is of tests that ran, so none may be answered from the cache.
            "--nocache_test_results",
            f"--build_event_json_file={events}",
        ]
        status = subprocess.run(command, cwd=ROOT, check=False).returncode
        return status == 0, count_cases(events.read_text().splitlines())


def downstream_checks() -> Iterator[tuple[str, bool]]:
    announce("a module that depends on this one")
    yield from downstream.checks()


def pip_installs() -> Iterator[tuple[str, bool]]:
    announce(step := "pip install from the checkout, and a user's CMake project and wheel")
    python = pip_install.users_python()
    yield step, pip_install.installs_and_runs_tour(python, ROOT.as_uri(), pip_install.BUILDS)
    if os.environ.get("SURELOOP_TEST_FULL") != "1":
        return
    for name, peers in pip_install.PEERS.items():
        announce(step := f"the tests with {name}")
        yield step, pip_install.passes_with(pip_install.users_python(), peers)
    for version, python in pip_install.supported_pythons().items():
        announce(step := f"pip install from git, on Python {version}")
        # Older versions of pip take no URL without a host.
        url = ROOT.as_uri().replace("file://", "git+file://localhost")
        yield step, pip_install.installs_and_runs_tour(python, url, pip_install.BY_VERSION)
        announce(step := f"pip install of the wheel, on Python {version}")
        with TemporaryDirectory(prefix="sureloop-wheel-") as folder:
            wheel = pip_install.wheel_from_sdist(python, Path(folder))
            yield step, wheel is not None and pip_install.installs_and_runs_tour(python, wheel)


def main() -> None:
    # Bazel first spends minutes on downloads, which leave the processors to the other steps.
    with TemporaryFile() as log:
        command = "tools/bazelw", "build", "//...", "--keep_going", "--noshow_progress"
        with subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log):
            announce("lint")
            failed_steps = lint.lint(list(lint.source_files()))
            installs = list(pip_installs())
        announce("tools/bazelw build //...")
        log.seek(0)
        print(log.read().decode(errors="replace"), flush=True)

    announce("tools/bazelw test //...")
    succeeded, cases = bazel_tests()
    if not succeeded:
        failed_steps.append("Bazel")

    for step, has_passed in chain(installs, downstream_checks()):
        cases["passed" if has_passed else "failed"] += 1
        failed_steps += [] if has_passed else [step]

    announce(f"FAILED: {', '.join(failed_steps)}" if failed_steps else "every step succeeded")
    if cases["skipped"]:
        print(f"{cases['skipped']} skipped")
    print(f"{cases['passed']} passed, {cases['failed']} failed")
    sys.exit(1 if failed_steps or cases["failed"] else 0)


if __name__ == "__main__":
    with exit_on_setup_error():
        main()
