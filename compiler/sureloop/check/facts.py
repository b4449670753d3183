"""One obligation of a kernel, and what became of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sureloop.errors import Diagnostic, Position

# From the strongest to the weakest.
STATUSES = ("proved", "tested", "guarded", "assumed", "undecided", "refuted")
FAILURES = ("undecided", "refuted")


@dataclass(frozen=True)
class Fact:
    """One obligation. `code`, `fault`, `fix` and `notes` are for a fact that fails."""

    kind: str
    status: str
    by: str
    statement: str
    position: Position
    code: str | None = None
    witness: Mapping[str, int] = field(default_factory=dict)
    fix: str = ""
    notes: tuple[str, ...] = ()
    id: str = ""
    rests_on: tuple[str, ...] = ()
    checked_by: tuple[str, ...] = ()
    fault: str = ""
    is_status: bool = False  # as its guard is

    @property
    def fails(self) -> bool:
        """Whether it stops the kernel from compiling. A guarded fact does so in strict mode."""
        return self.status in FAILURES or self.code is not None

    @property
    def file(self) -> str:
        return self.position.shown_file

    @property
    def line(self) -> int:
        return self.position.line

    def diagnostic(self) -> Diagnostic:
        code, message = self.code or self.kind, self.fault or self.statement
        return Diagnostic(code, message, self.position, self.fix, self.witness, self.notes)

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "kind": self.kind,
            "status": self.status,
            "by": self.by,
            "checked_by": list(self.checked_by),
            "rests_on": list(self.rests_on),
            "file": self.file,
            "line": self.line,
            "code": self.code,
            "statement": self.statement,
            "witness": dict(self.witness) if self.status == "refuted" else None,
        }


def leniently(fact: Fact) -> Fact:
    """Where only some calls would break it, it is left to a check at run time."""
    is_refuted = fact.status == "refuted"
    return Fact(fact.kind, "guarded", "run", fact.statement, fact.position) if is_refuted else fact
