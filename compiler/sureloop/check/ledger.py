"""The ledger: every obligation of a kernel, and what became of it."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from sureloop.check.facts import STATUSES, Fact
from sureloop.check.ledger_html import Lines, ledger_html
from sureloop.errors import Diagnostic, Position

SCHEMA = "sureloop.ledger/1"
_METHODS = ("type", "isl", "z3", "algebra", "lean", "call", "run")
_STRICT_FIX = "test the values first, or narrow their types"
_STRICT_FIXES = {
    "bounds": "test the index first, or give its array an Index type",
    "overflow": 'use a wider or unsigned type, or overflow="wrap"',
    "init": "write every cell in a plain loop first, or start from np.zeros",
    "assert": "move it to the top of the kernel, where it is a precondition",
}


def weakest(facts: Iterable[Fact]) -> str:
    return max((fact.status for fact in facts), key=STATUSES.index, default="proved")


def numbered(kernel: str, facts: Iterable[Fact]) -> tuple[Fact, ...]:
    """Copies of one obligation become one fact, as weak as the weakest of them."""
    copies: dict[object, list[Fact]] = {}
    for fact in sorted(facts, key=_place):
        copies.setdefault((fact.kind, fact.position, fact.statement), []).append(fact)
    counts: Counter[str] = Counter()
    result, ids = [], {}
    for same in copies.values():
        fact = max(same, key=_weakness)
        counts[fact.kind] += 1
        id = f"{kernel}.{fact.kind}.{counts[fact.kind]}"
        ids.update({copy.id: id for copy in same})
        result.append(replace(fact, id=id, rests_on=tuple(r for c in same for r in c.rests_on)))
    return tuple(
        replace(
            f,
            rests_on=tuple(
                r for r in dict.fromkeys(ids.get(r, r) for r in f.rests_on) if r != f.id
            ),
        )
        for f in result
    )


def _place(fact: Fact) -> tuple[bool, int, int]:
    return fact.kind == "agreement", fact.position.line, fact.position.column


def strictly(entry: "Entry") -> "Entry":
    """The entry with each run-time check as a refusal, but for a status that it declares."""

    def refuse(fact: Fact) -> Fact:
        if (fact.status, fact.by) != ("guarded", "run") or fact.is_status:
            return fact
        fault = f"strict mode allows no run-time check that {fact.statement}"
        return replace(
            fact, code="guard", fault=fault, fix=_STRICT_FIXES.get(fact.kind, _STRICT_FIX)
        )

    return replace(entry, facts=tuple(map(refuse, entry.facts)))


def _weakness(fact: Fact) -> tuple[int, bool, int]:
    return STATUSES.index(fact.status), not fact.checked_by, _METHODS.index(fact.by)


@dataclass(frozen=True)
class Effects:
    """The arguments that a kernel reads and writes, its temporaries, and what a call may raise."""

    reads: tuple[str, ...]
    writes: tuple[str, ...]
    allocates: tuple[str, ...]
    may_fail: tuple[str, ...]

    def __str__(self) -> str:
        parts = [
            f"{k.replace('_fail', ' raise')} {', '.join(v)}" for k, v in vars(self).items() if v
        ]
        return "; ".join(parts) or "none"


@dataclass(frozen=True)
class Gap:
    """A part of a kernel with no certificate. If it is in the model, Lean did not accept one."""

    position: Position
    reason: str
    in_model: bool = False

    def to_dict(self) -> dict[str, Any]:
        place = {"file": self.position.shown_file, "line": self.position.line}
        return place | {
            "status": "undecided" if self.in_model else "outside",
            "reason": self.reason,
        }


@dataclass(frozen=True)
class Entry:
    """One kernel's part of a ledger."""

    name: str
    facts: tuple[Fact, ...]
    warnings: tuple[str, ...] = ()
    effects: Effects | None = None  # none are known of a kernel that is outside the language
    gaps: tuple[Gap, ...] | None = None  # only once Lean has been asked

    def __str__(self) -> str:
        counts = Counter(fact.status for fact in self.facts)
        summary = ", ".join(f"{counts[s]} {s}" for s in STATUSES if counts[s]) or "nothing to prove"
        lines = [f"{self.name}: {summary}"]
        proofs = Counter(f.kind for f in self.facts if f.status == "proved")
        if proofs:
            lines.append("  proved    " + ", ".join(f"{n} {kind}" for kind, n in proofs.items()))
        if certified := Counter(f.kind for f in self.facts if "lean" in f.checked_by):
            kinds = ", ".join(f"{n} {kind}" for kind, n in certified.items())
            lines.append(f"  lean      {kinds}; the certificates start after fusion")
        for gap in self.gaps or ():
            where = "not certified" if gap.in_model else "outside Lean's model"
            place = f"{gap.position.shown_file}:{gap.position.line}"
            lines.append(f"  no lean   {where}, {place}: {gap.reason}")
        for fact in self.facts:
            if fact.status != "proved" or fact.kind == "rounding":
                place = f"{fact.file}:{fact.line}"
                lines.append(f"  {fact.status:9} {fact.kind}, {place}: {fact.statement}")
        lines += [f"  effects   {self.effects}"] if self.effects else []
        return "\n".join([*lines, *(f"  warning   {warning}" for warning in self.warnings)])


@dataclass(frozen=True)
class Ledger:
    """The facts of some kernels, and of the kernels that they call."""

    kernels: tuple[Entry, ...]

    @property
    def facts(self) -> tuple[Fact, ...]:
        return tuple(fact for kernel in self.kernels for fact in kernel.facts)

    @property
    def ok(self) -> bool:
        """Whether the kernels compile."""
        return not any(fact.fails for fact in self.facts)

    def diagnostics(self) -> list[Diagnostic]:
        return [f.diagnostic() for f in self.facts if f.fails and f.kind != "call"]

    def to_dict(self) -> dict[str, Any]:
        kernels = [
            {
                "name": k.name,
                "facts": [f.to_dict() for f in k.facts],
                "warnings": list(k.warnings),
                "effects": k.effects and {name: list(v) for name, v in vars(k.effects).items()},
            }
            | ({} if k.gaps is None else {"uncertified": [gap.to_dict() for gap in k.gaps]})
            for k in self.kernels
        ]
        return {"schema": SCHEMA, "kernels": kernels}

    def _repr_html_(self) -> str:
        return self._html({})

    def _html(self, source: Lines) -> str:
        notes = [*self.diagnostics(), *(w for entry in self.kernels for w in entry.warnings)]
        return ledger_html(self.facts, notes, source)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False)

    def __str__(self) -> str:
        return "\n\n".join(["\n".join(map(str, self.kernels)), *map(str, self.diagnostics())])
