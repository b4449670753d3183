"""Finds Lean, builds the proof library into the cache, and checks one certificate."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sureloop.build import cache
from sureloop.build.lean_native import C_FILE, native_library
from sureloop.build.toolchain import INCLUDE_FOLDER

PROOFS_FOLDER = INCLUDE_FOLDER.with_name("proofs")

_LIBRARY = "Sureloop"
_CERTIFICATE = "Certificate"
_SEARCH = "Sureloop.Search.Cases"
_OLEAN = "module.olean"
_HOW_TO_GET = (
    "get it with `micromamba install -c conda-forge lean4=4.33.0` (or conda), or with "
    "`elan default leanprover/lean4:v4.33.0`, and put its `lean` on PATH"
)
# 4 GB of memory, and 1 GB of stack for each thread, which costs only what is used.
_LIMITS = ("--memory=4096", "--tstack=1048576")
_FLAGS = ("--json", "-DautoImplicit=false", *_LIMITS)
# In `--/` the last two characters close a comment.
_HEADER_TOKEN = re.compile(r"/-|-/|--(?!/)|\n|(?:(?!/-|-/|--(?!/))\S)+")
_LINES_OF_OUTPUT_SHOWN = 20


class LeanMissing(Exception):
    """There is no usable Lean 4.33 on PATH."""


@dataclass(frozen=True)
class Verdict:
    accepted: bool
    messages: tuple[str, ...]
    """Why it was not accepted: Lean's errors and warnings, and what the audit found."""


class _Rejected(Exception):
    """Its arguments are the verdict's messages."""


class _Module(NamedTuple):
    text: str
    imports: tuple[str, ...]
    """The library's modules that it imports, directly or not."""

    key: str
    """A digest of Lean's version, and of its source and theirs."""


@dataclass(frozen=True)
class Lean:
    program: str
    version: str
    """All that `lean --version` prints, which includes the commit."""

    def check(self, text: str) -> Verdict:
        """Accepts a certificate if Lean has no error or warning for it, and the audit passes.

        An `example` leaves no declaration to audit, so a claim must be a `theorem`.
        """
        try:
            for name in _imports(text):
                if not _is_in_library(name):
                    raise _Rejected(f"a certificate may import only {_LIBRARY}, not {name}")
            library: dict[str, _Module] = {}
            certificate = self._read(text, library, (_CERTIFICATE,))
            prebuilt = _prebuilt(library)
            # Modules that were built elsewhere may be of other sources, so they count too.
            evidence = [PROOFS_FOLDER / "Audit.lean", *(prebuilt or {}).values()]
            key = repr((certificate.key, [_digest(file.read_bytes()) for file in evidence]))
            # A rejection raises, so the cache holds only acceptances.
            cache.fetch(key, lambda _: self._certify(text, library, prebuilt))
        except _Rejected as rejection:
            return Verdict(False, rejection.args)
        return Verdict(True, ())

    def _read(self, text: str, library: dict[str, _Module], trail: tuple[str, ...]) -> _Module:
        """Adds what `text` imports to `library`, each module after those that it imports."""
        # Bazel's audit replays the library through the kernel. Here that would double the time.
        if "skipKernelTC" in text:
            raise _Rejected(f"{trail[-1]} names debug.skipKernelTC, which turns Lean's kernel off")
        imports: set[str] = set()
        for name in filter(_is_in_library, _imports(text)):
            if name in trail:
                raise _Rejected(f"{name} imports itself, through {trail[-1]}")
            if name not in library:
                source = PROOFS_FOLDER / _path(name, ".lean")
                if not source.is_file():
                    raise _Rejected(f"{trail[-1]} imports {name}, which is not in the library")
                library[name] = self._read(source.read_text("utf-8"), library, (*trail, name))
            imports |= {name, *library[name].imports}
        keys = sorted(library[name].key for name in imports)
        recipe = repr((self.version, _FLAGS, trail[-1], text, keys))
        return _Module(text, tuple(sorted(imports)), _digest(recipe.encode()))

    def _build(self, library: dict[str, _Module]) -> dict[str, Path]:
        """The compiled file of each module. The certificate's audit covers what it uses of them."""
        entries = {name: cache.lookup(module.key) for name, module in library.items()}
        if None not in entries.values():
            return {name: entry / _OLEAN for name, entry in entries.items() if entry}
        builds: dict[str, Future[Path]] = {}

        def build(name: str) -> Path:
            module = library[name]
            oleans = {imported: builds[imported].result() for imported in module.imports}
            entry = cache.fetch(module.key, lambda into: self._make(name, module, oleans, into))
            return entry / _OLEAN

        with cache.taking_turns("lean"), ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            if count := sum(cache.lookup(module.key) is None for module in library.values()):
                modules = "1 module" if count == 1 else f"{count} modules"
                print(f"sureloop: building {modules} of the Lean library, once", file=sys.stderr)
            # A module has more imports than any that it imports, so none waits for a later one.
            for name in sorted(library, key=lambda name: len(library[name].imports)):
                builds[name] = pool.submit(build, name)
            try:
                return {name: future.result() for name, future in builds.items()}
            finally:
                pool.shutdown(cancel_futures=True)

    def _make(self, name: str, module: _Module, oleans: dict[str, Path], entry: Path) -> None:
        with TemporaryDirectory(prefix="sureloop-lean-") as folder:
            as_c = f"--c={_path(name, '.c')}"
            errors, _ = self._compile(name, module.text, oleans, Path(folder), as_c)
            if errors:
                raise _Rejected(*(f"{name} does not build: {error}" for error in errors))
            shutil.move(folder / _path(name, ".olean"), entry / _OLEAN)
            shutil.move(folder / _path(name, ".c"), entry / C_FILE)

    def _native_search(self, library: dict[str, _Module], oleans: dict[str, Path]) -> list[str]:
        """Flags that make the search for proofs run as machine code, some twenty times faster."""
        if _SEARCH not in library:
            return []
        folders = [oleans[name].parent for name in (*library[_SEARCH].imports, _SEARCH)]
        found = native_library(folders, Path(self.program).resolve().parent.parent / "include")
        return [f"--load-dynlib={found}"] if found else []

    def _certify(
        self, text: str, library: dict[str, _Module], prebuilt: dict[str, Path] | None
    ) -> None:
        oleans = prebuilt or self._build(library)
        flags = [] if prebuilt else self._native_search(library, oleans)
        with TemporaryDirectory(prefix="sureloop-lean-") as folder:
            errors, warnings = self._compile(_CERTIFICATE, text, oleans, Path(folder), *flags)
            if errors:
                raise _Rejected(*errors)
            audit = ("--run", PROOFS_FOLDER / "Audit.lean", _path(_CERTIFICATE, ".olean"))
            run = _run(self.program, *_LIMITS, *audit, folder=Path(folder))
        faults = [*run.stdout.splitlines(), *warnings]
        if run.returncode != 0 and not run.stdout:
            faults.append(_failure("the audit", run))
        if faults:
            raise _Rejected(*faults)

    def _compile(
        self, name: str, text: str, oleans: dict[str, Path], folder: Path, *flags: str
    ) -> tuple[list[str], list[str]]:
        """Returns the errors and warnings. Lean wants all of a library in one folder."""
        for module in (*oleans, name):
            (folder / _path(module, "")).parent.mkdir(parents=True, exist_ok=True)
        for module, olean in oleans.items():
            (folder / _path(module, ".olean")).symlink_to(olean)
        (folder / _path(name, ".lean")).write_text(text, encoding="utf-8")
        files = ("-o", _path(name, ".olean"), _path(name, ".lean"))
        run = _run(self.program, *_FLAGS, *flags, *files, folder=folder)
        errors, warnings = _messages(run.stdout, "error"), _messages(run.stdout, "warning")
        if run.returncode != (1 if errors else 0):
            errors.append(_failure("Lean", run))
        return errors, warnings


def find_lean() -> Lean:
    """The `lean` on PATH, if it is Lean 4.33."""
    found = shutil.which("lean")
    if found is None:
        raise LeanMissing(f"cannot find `lean` on PATH; proofs need Lean 4.33: {_HOW_TO_GET}")
    program = os.path.abspath(found)
    version = _answer(program, "--version")
    if not re.match(r"Lean \(version 4\.33\.\d", version):
        raise LeanMissing(f"{program} is {version!r}, but proofs need Lean 4.33: {_HOW_TO_GET}")
    # elan's proxy picks a toolchain by the working directory, and checks run in other folders.
    behind_proxy = shutil.which(os.path.join(_answer(program, "--print-prefix"), "bin", "lean"))
    return Lean(behind_proxy or program, version)


def _answer(program: str, option: str) -> str:
    run = _run(program, option)
    if run.returncode != 0:
        failure = _failure(f"`{program} {option}`", run)
        raise LeanMissing(f"{failure}\nproofs need Lean 4.33: {_HOW_TO_GET}")
    return run.stdout.strip()


def _run(*command: str | Path, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"LEAN_PATH": "."},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise LeanMissing(f"cannot run {command[0]}: {error.strerror}; {_HOW_TO_GET}") from error


def _failure(title: str, run: subprocess.CompletedProcess[str]) -> str:
    outcome = f"failed with status {run.returncode}"
    if run.returncode < 0:
        outcome = f"was ended by signal {-run.returncode} ({signal.strsignal(-run.returncode)})"
    if run.returncode == -signal.SIGKILL:
        outcome += ", perhaps because the machine ran out of memory"
    output = run.stderr.strip().splitlines()[:_LINES_OF_OUTPUT_SHOWN]
    return "\n".join([f"{title} {outcome}", *output])


def _messages(output: str, severity: str) -> list[str]:
    texts = []
    for line in output.split("\n"):
        try:
            message = json.loads(line)
        except ValueError:  # Blank, or cut short by a crash.
            continue
        if isinstance(message, dict) and message.get("severity") == severity:
            texts.append(message["data"])
    return texts


def _prebuilt(library: dict[str, _Module]) -> dict[str, Path] | None:
    """The modules' compiled files in the folder that SURELOOP_LEAN_PATH names, if it is set."""
    folder = os.environ.get("SURELOOP_LEAN_PATH")
    if not folder:
        return None
    oleans = {name: Path(folder).absolute() / _path(name, ".olean") for name in library}
    for name, olean in oleans.items():
        if not olean.is_file():
            raise _Rejected(f"SURELOOP_LEAN_PATH is {folder}, which has no built {name}")
    return oleans


def _imports(text: str) -> list[str]:
    """The modules that the header of a Lean source names. Block comments nest."""
    names: list[str] = []
    depth, in_line_comment, wants_name = 0, False, False
    for match in _HEADER_TOKEN.finditer(text):
        token = match[0]
        if in_line_comment:
            in_line_comment = token != "\n"
        elif depth or token == "/-":
            depth += (token == "/-") - (token == "-/")
        elif token in ("--", "\n"):
            in_line_comment = token == "--"
        elif wants_name:
            names.append(token)
            wants_name = False
        elif token == "import":
            wants_name = True
        else:
            break
    return names


def _is_in_library(name: str) -> bool:
    return re.fullmatch(rf"{_LIBRARY}(\.\w+)*", name) is not None


def _path(module: str, suffix: str) -> Path:
    return Path(module.replace(".", "/") + suffix)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
