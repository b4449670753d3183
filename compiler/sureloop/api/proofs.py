"""A kernel's certificates, and its ledger once Lean has checked them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sureloop.api import compilation
from sureloop.api.depth import within_depth
from sureloop.build.lean import Verdict
from sureloop.build.variants import Variant
from sureloop.capture.snapshot import Snapshot
from sureloop.certify import program as model
from sureloop.certify.certificate import Certificate
from sureloop.certify.lean_certificates import HEADER, as_lean
from sureloop.certify.lean_programs import comment
from sureloop.certify.parts import Part, parts_of
from sureloop.certify.program import Outside
from sureloop.certify.reductions import LOOSE
from sureloop.certify.rounding import Unbounded
from sureloop.certify.rounding_claims import Bounds
from sureloop.certify.statements import position_of
from sureloop.check.facts import Fact
from sureloop.check.ledger import Entry, Gap
from sureloop.errors import Position
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.dynamic import obstacle_in
from sureloop.ir.foreign import foreign_in
from sureloop.language.steps import Steps

_SCHEDULE = (
    "as scheduled for {}, these loops compute what they did after fusion; "
    "the certificate starts there, and trusts the frontend and fusion"
)


@dataclass(frozen=True, eq=False)
class Claim:
    """One part of one variant. `text` is its certificate, if it is in the model."""

    part: Part
    position: Position
    text: str | None
    bounds: Bounds | None = None


def claims_of(
    kernel: Snapshot, variants: Sequence[Variant], instruction_set: str, steps: Steps
) -> list[Claim]:
    claims, function = [], compilation.checked(kernel, variants[0]).outlined
    if opaque := foreign_in(function):
        outside = Outside(f"{opaque.name} is foreign code")
        return [Claim(Part(function.body, outside), opaque.position, None)]
    if obstacle := obstacle_in(function):
        return [Claim(Part(function.body, Outside(obstacle.reason)), obstacle.position, None)]
    for variant in variants:
        with within_depth(kernel):
            scheduled = compilation.scheduled(kernel, variant, instruction_set, steps, traced=True)
            for part in parts_of(scheduled):
                at = next(filter(None, map(position_of, part.source)), scheduled.function.position)
                if isinstance(part.outcome, Certificate):
                    bounds = Bounds(part.outcome, function.sizes) if part.is_whole else None
                    claims.append(Claim(part, at, as_lean(part.outcome, bounds), bounds))
                else:
                    claims.append(Claim(part, part.outcome.position or at, None))
    return claims


def lean_source(claims: Iterable[Claim]) -> str:
    return _file((None, claim) for claim in claims)


def library_source(kernels: Iterable[tuple[str, Sequence[Claim]]]) -> str:
    """One file for several kernels, which also names what is outside the model."""
    return _file((name, claim) for name, claims in kernels for claim in claims)


def _file(claims: Iterable[tuple[str | None, Claim]]) -> str:
    sections: dict[tuple[str | None, str], str] = {}
    for name, claim in claims:
        title = comment(f"{name}, from line {claim.position.line}") + "\n" if name else ""
        space = f"Sureloop.Certified.Part{len(sections) + 1}"
        section = f"namespace {space}\n{claim.text}\nend {space}\n"
        if not claim.text:
            section = comment(f"Outside the model: {claim.part.outcome}") + "\n"
        sections.setdefault((name, claim.text or title + section), f"\n{title}{section}")
    return HEADER + "".join(sections.values())


def with_verdicts(entry: Entry, verdicts: Mapping[Claim, Verdict | None], target: str) -> Entry:
    """A claim that is outside the model has no verdict. `target` says what was scheduled for."""
    gaps = {claim: gap for claim, verdict in verdicts.items() if (gap := _gap(claim, verdict))}
    missed = {position for claim in gaps for position in _positions(claim.part.source)}
    whole = (c for c in verdicts if c not in gaps and missed.isdisjoint(_positions(c.part.source)))
    certified = {claim: claim.part.outcome for claim in whole}
    covered: set[tuple[str, Position]] = set()
    added: dict[tuple[str, str, Position], None] = {}
    for claim, certificate in certified.items():
        assert isinstance(certificate, Certificate)
        covered.update(("bounds", position) for position in _positions(claim.part.source))
        added["schedule", _SCHEDULE.format(target), claim.position] = None
        added |= dict.fromkeys(_rounding(claim) if not gaps else ())
        covered.update(("race", at) for at, is_parallel in _loops(certificate) if is_parallel)
    # One fact stands for every copy of a helper's loop, and each of them must be covered.
    for outcome in (claim.part.outcome for claim in verdicts):
        if isinstance(outcome, Certificate):
            covered -= {("race", at) for at, is_parallel in _loops(outcome) if not is_parallel}

    def is_covered(fact: Fact) -> bool:
        if fact.kind == "schedule":
            return not gaps
        return (fact.kind, fact.position) in covered and fact.position not in missed

    facts = [
        replace(f, checked_by=(*f.checked_by, "lean"))
        if f.status == "proved" and is_covered(f)
        else f
        for f in entry.facts
    ]
    for kind, statement, position in added:
        name = f"{entry.name}.{kind}.{1 + sum(fact.kind == kind for fact in facts)}"
        fact = Fact(kind, "assumed", "type", statement, position, id=name)
        if kind == "schedule":
            fact = replace(fact, status="proved", by="isl", checked_by=("lean",))
        elif kind == "rounding":
            fact = replace(fact, status="proved", by="lean", checked_by=("lean",))
        facts.append(fact)
    return replace(entry, facts=tuple(facts), gaps=tuple(dict.fromkeys(gaps.values())))


def _gap(claim: Claim, verdict: Verdict | None) -> Gap | None:
    outcome = claim.part.outcome
    if not isinstance(outcome, Certificate):
        return Gap(claim.position, str(outcome))
    assert verdict
    if not verdict.accepted:
        reason = "; ".join(_in_own_words(message, outcome) for message in verdict.messages)
        if not outcome.is_linear:
            reason += "; its indices multiply or divide by variables, so a proof may be missed"
        return Gap(claim.position, reason, in_model=True)
    for total in claim.part.totals:
        type = total.type.strong
        if f"add{LOOSE * type.is_float} {type} {type}" not in outcome.reorders:
            reason = f"the sum in {total.name} is split, but the source does not allow that"
            return Gap(claim.position, reason, in_model=True)
    return None


def _in_own_words(message: str, certificate: Certificate) -> str:
    """Lean knows sizes, buffers and stores only by their numbers."""
    names = {f"size {number}": size.name for number, size in enumerate(certificate.sizes)}
    for kind, program in (("source", certificate.source), ("store", certificate.scheduled)):
        for store in (leaf.store for leaf in model.leaves(program)):
            cells = store.target, *model.loads(store.value)
            names |= {f"buffer {cell.buffer.id}": cell.buffer.name for cell in cells}
            line = f" on line {store.position.line}" if store.position else ""
            names[f"{kind} {store.id}"] = f"the store to {store.target.buffer.name}{line}"
    return re.sub(r"\b(size|buffer|source|store) \d+", lambda m: names.get(m[0], m[0]), message)


def _positions(block: ir.Block) -> Iterator[Position]:
    loops = (s for s in walk.statements(block) if isinstance(s, ir.For))
    return filter(None, [*(c.position for c in walk.cells(block)), *(o.position for o in loops)])


def _loops(certificate: Certificate) -> Iterator[tuple[Position, bool]]:
    """Those of the source, and whether the theorem says that each has no race."""
    loops = (s for s in model.statements(certificate.source) if isinstance(s, model.Loop))
    return ((loop.position, loop.combined is not None) for loop in loops if loop.position)


def _rounding(claim: Claim) -> Iterator[tuple[str, str, Position]]:
    for output in claim.bounds.outputs if claim.bounds else ():
        assert claim.bounds
        kind = "numerics" if isinstance(output.outcome, Unbounded) else "rounding"
        yield kind, claim.bounds.statement(output), output.position or claim.position
