"""The errors that users see, and the source positions that they point at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Position:
    """A span of a user's file. `text` is what it spells, on one line."""

    file: str
    line: int
    column: int
    width: int
    source_line: str
    text: str

    @property
    def shown_file(self) -> str:
        path, here = Path(self.file), Path.cwd()
        return str(path.relative_to(here)) if path.is_relative_to(here) else self.file


@dataclass(frozen=True)
class Diagnostic:
    """One refusal. docs/reference/errors.md explains each code."""

    code: str
    message: str
    position: Position
    fix: str
    witness: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        at = self.position
        indent = len(at.source_line[: at.column].expandtabs(4))
        margin = " " * len(str(at.line))
        lines = [
            f"{at.shown_file}:{at.line}:{at.column + 1}: error[{self.code}]: {self.message}",
            f" {at.line} | {at.source_line.expandtabs(4)}",
            f" {margin} | {' ' * indent}{'^' * at.width}",
        ]
        return "\n  ".join(["\n".join(lines), *self.details])

    @property
    def details(self) -> list[str]:
        values = ", ".join(f"{name} = {value}" for name, value in self.witness.items())
        return [*[f"when {values}"] * bool(values), *self.notes, f"fix: {self.fix}"]


class CompileError(Exception):
    """The kernel is outside the language, or one of its facts is refuted."""


class Refusal(CompileError):
    """A CompileError that points at the source."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = tuple(diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


def refusal(code: str, message: str, position: Position, fix: str) -> Refusal:
    return Refusal([Diagnostic(code, message, position, fix)])


class IllegalSchedule(CompileError):
    """A step of a schedule would change the result, or cannot be built."""


class ContractError(Exception):
    """The arguments do not fit the kernel's signature or preconditions. Nothing was written."""


class GuardError(Exception):
    """A run-time check failed. The contents of the outputs are unspecified."""


class InternalError(Exception):
    """A fault of sureloop's own, never of the user's."""
