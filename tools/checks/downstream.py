"""Builds tests/e2e as a user's module would be: from a folder, and then from git and a cache.

python -m tools.checks.downstream [BAZEL]
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tools.bootstrap import conda
from tools.bootstrap.process import exit_on_setup_error, run
from tools.bootstrap.pypi import install_wheels
from tools.bootstrap.store import LOCKS, ROOT, install_once
from tools.checks.services import webdav_cache

_PLAIN = "--build_tag_filters=-cuda,-lean", "--test_tag_filters=-cuda,-lean"
_PINNED_CUDA = "--@sureloop//toolchains:cuda=pinned"
# Lean's library takes minutes to build once more, so only a full run has it.
_HAS_LEAN = os.environ.get("SURELOOP_TEST_FULL") == "1"
_NO_LEAN = "--build_tag_filters=-lean", "--test_tag_filters=-lean"
_EVERYTHING = _PINNED_CUDA, "//...", *(() if _HAS_LEAN else _NO_LEAN)
_PORTABLE = "//portable:vectors"
_ON_AARCH64 = (
    "--platforms=@sureloop//toolchains:linux_aarch64",
    "--run_under=@sureloop//toolchains:qemu_aarch64",
    *("//solver:solver_test", "//controller:bare_test", f"{_PORTABLE}_test"),
)


class Action(NamedTuple):
    mnemonic: str
    target: str
    outputs: str


@dataclass(frozen=True)
class Checkout:
    """A copy of the module, with an output base of its own."""

    folder: Path
    cache: str
    program: str

    @property
    def output_base(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}-output")

    def bazel(self, command: str, *words: str) -> bool:
        if command in ("build", "run", "test"):
            words = f"--remote_cache={self.cache}", "--show_progress_rate_limit=30", *words
        return not self._start(command, *words).returncode

    def query(self, expression: str) -> list[str]:
        """Configured targets, so toolchains are among them."""
        found = self._start("cquery", expression, stdout=subprocess.PIPE)
        return found.stdout.splitlines()

    def _start(self, *words: str, stdout: int | None = None) -> subprocess.CompletedProcess[str]:
        command = self.program, f"--output_base={self.output_base}", *words
        environment = os.environ | {"DOWNSTREAM_PYTHON": str(_users_python())}
        return subprocess.run(
            command, cwd=self.folder, env=environment, stdout=stdout, text=True, check=False
        )

    def executed(self, command: str, *words: str) -> list[Action] | None:
        """Each action that no cache answered, unless the command failed."""
        log = self.folder.with_name("actions.json")
        if not self.bazel(command, f"--execution_log_json_file={log}", *words):
            return None
        actions = json.loads("[" + log.read_text().replace("\n}{", "\n},{") + "]")
        ran = (action for action in actions if not action["cacheHit"])
        return [Action(a["mnemonic"], a["targetLabel"], " ".join(a["listedOutputs"])) for a in ran]


def _users_python() -> Path:
    """Not the compiler's version, and with NumPy alone."""
    python, lock = conda.environment("python313") / "bin" / "python", LOCKS / "downstream.txt"

    def fill(folder: Path) -> None:
        run(python, "-m", "venv", folder)
        install_wheels(folder / "bin" / "python", lock)

    return install_once("downstream", f"{python} {lock.read_text()}", fill) / "bin" / "python"


def snapshot(folder: Path) -> str:
    """Commits a copy of the working tree, edits included, and returns the commit."""
    for name in run("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = "-c", "user.name=check", "-c", "user.email=", "-c", "commit.gpgsign=false"
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Snapshot"]):
        run("git", *words, cwd=folder)
    return run("git", "rev-parse", "HEAD", cwd=folder).strip()


@contextmanager
def _filled(checkout: Checkout, source: Path, override: str) -> Iterator[Checkout]:
    folder = checkout.folder
    shutil.copytree(source / "tests" / "e2e", folder)
    guides = "".join(
        (source / "docs" / page).read_text() for page in ("guides/bazel.md", "tutorial.md")
    )
    for text, name in re.findall(
        r"^```\w+\n(\S+ ((?:hello|filters|portable)/\S+)\n.*?)^```", guides, re.M | re.S
    ):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    for name in ("vectors.py", "vectors_test.cc"):
        text = (folder / "hello" / name).read_text()
        (folder / "portable" / name).write_text(text.replace("hello/", "portable/"))
    module = folder / "MODULE.bazel"
    text = re.sub(r"local_path_override\(.*?\)", lambda _: override, module.read_text(), flags=re.S)
    module.write_text(text)
    try:
        yield checkout
    finally:
        checkout.bazel("clean", "--expunge")


def _from_a_folder(module: Checkout) -> Iterator[tuple[str, bool]]:
    yield "sources that are not checked in are missed", not module.bazel("build", _PORTABLE)
    yield "they are written", module.bazel("run", f"{_PORTABLE}_update")
    yield "the rules for the CPU", module.bazel("test", *_PLAIN, "//...", "//hello:vectors_test")
    fetched = [path.name for path in (module.output_base / "external").iterdir()]
    unneeded = [name for name in fetched if re.search("sureloop_(lean|pinned_cuda|pypi)", name)]
    yield "neither CUDA, Lean nor the tests' wheels are fetched", not unneeded
    needs = module.query("deps(//hello:vectors)")
    is_own = any("sureloop_python" in each for each in needs)
    yield "C++ needs no Python toolchain", is_own and not any("own_python" in n for n in needs)
    needs = module.query(f"deps({_PORTABLE})")
    yield "checked-in sources need no compiler", bool(needs) and "sureloop_python" not in str(needs)
    yield "the rules for CUDA", module.bazel("test", *_EVERYTHING)
    if _HAS_LEAN:
        yield "the rules for Lean", module.bazel("test", _PINNED_CUDA, "//filters:certified")

    with _edited(module.folder / "controller" / "control.py", "np.floor", "np.ceil"):
        rerun = module.executed("build", *_EVERYTHING) or []
    targets = {action.target.partition(":")[0].lstrip("@") for action in rerun}
    is_own = targets == {"//controller", "//solver"} and all(
        action.target.endswith(":solver_test") for action in rerun if "//solver" in action.target
    )
    yield "an edit reruns only its own targets and what links them", is_own
    objects = " ".join(action.outputs for action in rerun if action.mnemonic == "CppCompile")
    yield "it compiles no other kernel", "control_step" in objects and "_halve" not in objects
    with _edited(module.folder / "portable" / "vectors.py", "+=", "-="):
        is_built = module.bazel("build", f"{_PORTABLE}_is_current")
        is_noticed = is_built and not module.bazel("test", f"{_PORTABLE}_is_current")
    yield "stale sources fail their test", is_noticed
    with _edited(module.folder / "solver" / "BUILD.bazel", '["//shapes:geometry"]', "[]"):
        yield "a helper must be declared", not module.bazel("build", "//solver")
    yield "AArch64 under qemu", module.bazel("test", *_ON_AARCH64)


@contextmanager
def _edited(file: Path, old: str, new: str) -> Iterator[None]:
    text = file.read_text()
    file.write_text(text.replace(old, new))
    yield
    file.write_text(text)


def _from_git(module: Checkout) -> Iterator[tuple[str, bool]]:
    is_written = module.bazel("run", f"{_PORTABLE}_update")
    ran = module.executed("test", *_EVERYTHING)
    yield "git_override", is_written and ran is not None
    print("not from the cache:", *(ran or ()), sep="\n")
    # It copies the headers of a Python that is outside the build.
    is_cached = ran is not None and {action.mnemonic for action in ran} <= {"PythonHeaders"}
    yield "a second checkout compiles and tests nothing", is_cached


def checks(bazel: str = str(ROOT / "tools" / "bazelw")) -> Iterator[tuple[str, bool]]:
    with TemporaryDirectory(prefix="sureloop-downstream-") as name:
        root, source = Path(name), Path(name, "sureloop")
        commit = snapshot(source)
        by_path = f'local_path_override(module_name = "sureloop", path = "{source}")'
        by_git = f'git_override(module_name = "sureloop", remote = "{source}", commit = "{commit}")'
        with webdav_cache(root / "cache") as cache:
            with _filled(Checkout(root / "first", cache, bazel), source, by_path) as module:
                yield from _from_a_folder(module)
            with _filled(
                Checkout(root / "deeper" / "second", cache, bazel), source, by_git
            ) as module:
                yield from _from_git(module)


if __name__ == "__main__":
    with exit_on_setup_error():
        results = dict(checks(*sys.argv[1:2]))
    print(*(f"{'ok' if ok else 'FAILED':6} {what}" for what, ok in results.items()), sep="\n")
    sys.exit(not all(results.values()))
