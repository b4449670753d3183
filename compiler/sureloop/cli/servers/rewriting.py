"""Puts a new body in a kernel's place, if the file still checks and the two are proved equal."""

import ast
import hashlib
import io
import textwrap
import tokenize
from dataclasses import dataclass, replace
from pathlib import Path

from sureloop.api.equivalence import compare_kernels
from sureloop.api.kernel import as_kernel
from sureloop.capture.snapshot import Snapshot
from sureloop.cli.kernel_files import Kernels, kernel_named, kernels_in
from sureloop.cli.ledgers import joint_ledger
from sureloop.cli.output_files import write_together
from sureloop.cli.status import UsageError
from sureloop.equiv.verdicts import PROVED


@dataclass(frozen=True)
class Saved:
    """A file as it was read."""

    path: Path
    content: bytes

    @staticmethod
    def read(path: Path) -> "Saved":
        try:
            return Saved(path.absolute(), path.read_bytes())
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None

    @property
    def revision(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def encoding(self) -> str:
        return tokenize.detect_encoding(io.BytesIO(self.content).readline)[0]

    def lines(self, newline: str | None = None) -> list[str]:
        try:
            return io.StringIO(self.content.decode(self.encoding), newline).readlines()
        except (SyntaxError, UnicodeError) as error:
            raise UsageError(f"{self.path} is not valid Python: {error}") from None

    def kernels(self) -> Kernels:
        return kernels_in(self.path, "".join(self.lines()))

    def require(self, revision: str) -> None:
        if revision != self.revision:
            raise UsageError(f"{self.path} has changed since it was read; read the kernel again")


def read_kernel(file: Path, name: str) -> dict[str, str]:
    saved = Saved.read(file)
    node = _own(kernel_named(saved.kernels(), name, file)._snapshot, saved).source.definition
    source = "".join(saved.lines()[_first_line(node) - 1 : node.end_lineno])
    return {"source": source, "revision": saved.revision}


def proved_rewrite(file: Path, name: str, source: str, revision: str) -> tuple[Saved, str]:
    """The file as it would be, and the verdict."""
    (saved := Saved.read(file)).require(revision)
    before = saved.kernels()
    old = kernel_named(before, name, file)
    node = _own(old._declared("a rewrite")._snapshot, saved).source.definition
    # All are read now, since the next import changes the text that the file's name stands for.
    passing = [name for name, kernel in before if joint_ledger([(name, kernel)]).ok]
    _require_same_meaning(before, old._snapshot)
    rewritten = _with_body(saved, node, source)
    after = rewritten.kernels()
    ledger = joint_ledger([(n, kernel) for n, kernel in after if n in (name, *passing)])
    if not ledger.ok:
        raise UsageError("\n\n".join(["it does not check", *map(str, ledger.diagnostics())]))
    # A fast path would hide a change to the body at its sizes.
    bodies = (replace(k._snapshot, fast_paths=()) for k in (old, kernel_named(after, name, file)))
    verdict = compare_kernels(
        [*zip(("the original", "the rewrite"), map(as_kernel, bodies), strict=True)]
    )
    if verdict.status != PROVED:
        raise UsageError(str(verdict))
    return rewritten, str(verdict)


def save(rewritten: Saved, revision: str) -> None:
    Saved.read(rewritten.path).require(revision)
    write_together({rewritten.path: rewritten.content})


def _require_same_meaning(kernels: Kernels, kernel: Snapshot) -> None:
    """The proof is of one kernel, so no other may be made from its `def` with other options."""
    for name, other in kernels:
        is_twin = other.__wrapped__.__code__ is kernel.function.__code__
        if is_twin and not other._snapshot.primal and other._snapshot.digest != kernel.digest:
            raise UsageError(f"{name} is made from the same def, with other options")


def _own(kernel: Snapshot, saved: Saved) -> Snapshot:
    is_top_level = kernel.source.definition.col_offset == 0 and not kernel.primal
    if kernel.source.file != str(saved.path) or not is_top_level:
        raise UsageError(f"{kernel.name} has no def of its own at the top level of {saved.path}")
    return kernel


def _first_line(node: ast.FunctionDef) -> int:
    return min([node.lineno, *(mark.lineno for mark in node.decorator_list)])


def _with_body(saved: Saved, old: ast.FunctionDef, source: str) -> Saved:
    lines = io.StringIO(textwrap.dedent(source).rstrip() + "\n", None).readlines()
    try:
        new, *others = ast.parse("".join(lines)).body or [ast.Pass()]
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"the source is not valid Python: {error}") from None

    def head(node: ast.FunctionDef) -> list[str]:
        marks = node.decorator_list or old.decorator_list
        return [node.name, *(ast.dump(part) for part in (node.args, node.returns, *marks) if part)]

    if others or not isinstance(new, ast.FunctionDef) or head(new) != head(old):
        raise UsageError(f"give one def of {old.name}, with its signature and decorators unchanged")
    kept = saved.lines(newline="")
    ending = "\r\n" if kept[0].endswith("\r\n") else "\n"
    kept[old.lineno - 1 : old.end_lineno] = (
        line.replace("\n", ending) for line in lines[new.lineno - 1 :]
    )
    try:
        return Saved(saved.path, "".join(kept).encode(saved.encoding))
    except UnicodeError as error:
        raise UsageError(f"the source does not fit the file's encoding: {error}") from None
