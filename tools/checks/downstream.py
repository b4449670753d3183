"""Builds tests/e2e as a user's module would be: from a folder, and then from git and a cache.

python -m tools.checks.downstream
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tools.bootstrap import conda
from tools.bootstrap.process import exit_on_setup_error, run
from tools.bootstrap.pypi import install_wheels
from tools.bootstrap.store import LOCKS, ROOT, install_once
from tools.checks.services import webdav_cache

_PLAIN = "--build_tag_filters=-cuda,-lean", "--test_tag_filters=-cuda,-lean"
_PINNED_CUDA = "--@sureloop//toolchains:cuda=pinned"
_ON_AARCH64 = (
    "--platforms=@sureloop//toolchains:linux_aarch64",
    "--run_under=@sureloop//toolchains:qemu_aarch64",
    *("//solver:solver_test", "//controller:bare_test"),
)


@dataclass(frozen=True)
class Checkout:
    """A copy of the module, with an output base of its own."""

    folder: Path
    cache: str

    @property
    def output_base(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}-output")

    def bazel(self, command: str, *words: str) -> bool:
        startup = [str(ROOT / "tools" / "bazelw"), f"--output_base={self.output_base}"]
        if command in ("build", "test"):
            words = f"--remote_cache={self.cache}", "--show_progress_rate_limit=30", *words
        environment = os.environ | {"DOWNSTREAM_PYTHON": str(_users_python())}
        return not subprocess.call([*startup, command, *words], cwd=self.folder, env=environment)

    def executed(self, command: str, *words: str) -> Counter[tuple[str, str]] | None:
        """The mnemonic and target of each action that no cache answered, unless it failed."""
        log = self.folder.with_name("actions.json")
        if not self.bazel(command, f"--execution_log_json_file={log}", *words):
            return None
        actions = json.loads("[" + log.read_text().replace("\n}{", "\n},{") + "]")
        return Counter((a["mnemonic"], a["targetLabel"]) for a in actions if not a["cacheHit"])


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
def _checkout(folder: Path, source: Path, override: str, cache: str) -> Iterator[Checkout]:
    shutil.copytree(source / "tests" / "e2e", folder)
    guides = "".join(
        (source / "docs" / page).read_text() for page in ("guides/bazel.md", "tutorial.md")
    )
    for text, name in re.findall(
        r"^```\w+\n(\S+ ((?:hello|filters)/\S+)\n.*?)^```", guides, re.M | re.S
    ):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    module = folder / "MODULE.bazel"
    text = re.sub(r"local_path_override\(.*?\)", lambda _: override, module.read_text(), flags=re.S)
    module.write_text(text)
    checkout = Checkout(folder, cache)
    try:
        yield checkout
    finally:
        checkout.bazel("clean", "--expunge")


def _from_a_folder(module: Checkout) -> Iterator[tuple[str, bool]]:
    yield "the rules for the CPU", module.bazel("test", *_PLAIN, "//...", "//hello:vectors_test")
    fetched = [path.name for path in (module.output_base / "external").iterdir()]
    large = [name for name in fetched if re.search("sureloop_(lean|pinned_cuda)", name)]
    yield "neither CUDA nor Lean is fetched", not large
    yield (
        "the rules for CUDA and Lean",
        module.bazel("test", _PINNED_CUDA, "//...", "//filters:certified"),
    )

    kernel = module.folder / "controller" / "control.py"
    text = kernel.read_text()
    kernel.write_text(text.replace("np.floor", "np.ceil"))
    rerun = module.executed("build", _PINNED_CUDA, "//...") or Counter()
    targets = {target.partition(":")[0].lstrip("@") for _, target in rerun}
    is_own = targets == {"//controller", "//solver"} and all(
        target.endswith(":solver_test") for _, target in rerun if "//solver" in target
    )
    yield "an edit reruns only its own kernels and what links them", is_own
    kernel.write_text(text)
    yield "AArch64 under qemu", module.bazel("test", *_ON_AARCH64)


def _from_git(module: Checkout) -> Iterator[tuple[str, bool]]:
    ran = module.executed("test", _PINNED_CUDA, "//...")
    yield "git_override", ran is not None
    print(f"not from the cache: {dict(ran or {})}")
    # It copies the headers of a Python that is outside the build.
    is_cached = ran is not None and {mnemonic for mnemonic, _ in ran} <= {"PythonHeaders"}
    yield "a second checkout compiles and tests nothing", is_cached


def checks() -> Iterator[tuple[str, bool]]:
    with TemporaryDirectory(prefix="sureloop-downstream-") as name:
        root, source = Path(name), Path(name, "sureloop")
        commit = snapshot(source)
        by_path = f'local_path_override(module_name = "sureloop", path = "{source}")'
        by_git = f'git_override(module_name = "sureloop", remote = "{source}", commit = "{commit}")'
        with webdav_cache(root / "cache") as cache:
            with _checkout(root / "first", source, by_path, cache) as module:
                yield from _from_a_folder(module)
            with _checkout(root / "deeper" / "second", source, by_git, cache) as module:
                yield from _from_git(module)


if __name__ == "__main__":
    with exit_on_setup_error():
        results = dict(checks())
    print(*(f"{'ok' if ok else 'FAILED':6} {what}" for what, ok in results.items()), sep="\n")
    sys.exit(not all(results.values()))
