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
from sureloop.certify.certificate import Certificate, certificate_of
from sureloop.certify.chain import parts_of, trusted_rewrites
from sureloop.certify.expressions import position_of
from sureloop.certify.lean_certificates import as_lean
from sureloop.certify.lean_files import Section
from sureloop.certify.lowering import guard_theorems
from sureloop.certify.parts import Part
from sureloop.certify.program import Outside
from sureloop.certify.reductions import LOOSE
from sureloop.certify.rounding import Unbounded
from sureloop.certify.rounding_claims import Bounds
from sureloop.check.facts import Fact
from sureloop.check.ledger import Entry, Gap
from sureloop.check.safety.lean_goals import Goal
from sureloop.check.safety.verdicts import open_goals
from sureloop.errors import Position
from sureloop.frontend.translate import translate
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.dynamic import obstacle_in
from sureloop.ir.foreign import foreign_in
from sureloop.ir.targets import MACHINES
from sureloop.language.steps import Steps
from sureloop.passes import Unit
from sureloop.pipeline import lower

_SCHEDULE = "as scheduled for {}, these loops compute what the source's own loops do"
_BUT_FOR = ", if the passes that are assumed are right"
_TRUSTED = "the pass {} has rewritten these loops, and no certificate covers it"


@dataclass(frozen=True, eq=False)
class Claim:
    """One part of one variant. `text` is its certificate, if it is in the model."""

    part: Part
    position: Position
    text: str | None
    bounds: Bounds | None = None
    trusted: Sequence[str] = ()  # the passes that its function went through with no certificate


def claims_of(
    kernel: Snapshot, variants: Sequence[Variant], instruction_set: str, steps: Steps
) -> list[Claim]:
    function = compilation.checked(kernel, variants[0]).outlined
    if MACHINES[instruction_set].capability and (obstacle := obstacle_in(function)):
        return [Claim(Part(function.body, Outside(obstacle.reason)), obstacle.position, None)]
    with within_depth(kernel):
        each = (
            compilation.scheduled(kernel, v, instruction_set, steps, traced=True) for v in variants
        )
        return [claim for scheduled in each for claim in claims_about(scheduled)]


def claims_about(scheduled: Unit) -> list[Claim]:
    """A traced schedule, and the helpers that it calls."""
    if opaque := foreign_in(scheduled.function):
        outside = Outside(f"{opaque.name} is foreign code")
        return [Claim(Part(scheduled.body, outside), opaque.position, None)]
    units = scheduled, *scheduled.callees.values()
    return [claim for unit in units for claim in _claims(unit, has_bounds=len(units) == 1)]


def _claims(unit: Unit, has_bounds: bool) -> Iterator[Claim]:
    function, trusted = unit.function, trusted_rewrites(unit)
    for part in _with_guards(unit, parts_of(unit)):
        at = next(filter(None, map(position_of, part.source)), function.position)
        if isinstance(certificate := part.outcome, Certificate):
            is_bounded = has_bounds and part.is_whole and not certificate.has_prophecies
            bounds = Bounds(certificate, function.sizes) if is_bounded else None
            yield Claim(part, at, as_lean(certificate, bounds, part.theorems), bounds, trusted)
        else:
            yield Claim(part, certificate.position or at, None)


def _with_guards(unit: Unit, parts: list[Part]) -> list[Part]:
    """The theorems on the lowering of guards go with the last certificate, to spare a process."""
    if not unit.guards:
        lower(unit)
    assert unit.guards
    try:
        theorems = guard_theorems(*unit.guards)
    except Outside as reason:
        return [Part(unit.source, reason, rewrite="flatten_guards"), *parts]
    last = [part for part in parts if isinstance(part.outcome, Certificate)][-1:]
    if theorems and not last:
        last = [Part(unit.source, certificate_of((), (), ()), rewrite="flatten_guards")]
        parts = [*last, *parts]
    return [
        replace(p, theorems=(*p.theorems, *theorems)) if any(p is q for q in last) else p
        for p in parts
    ]


def goals_of(kernel: Snapshot) -> list[Goal]:
    """What a user would have to prove, for the kernel's own guards to go."""
    with within_depth(kernel):
        return open_goals(translate(kernel), compilation.judged(kernel, ()).ledger.kernels[0])


def sections_of(claims: Iterable[Claim]) -> list[Section]:
    return [
        Section(c.position.line, c.text if not _fault(c) else None, _fault(c) or "") for c in claims
    ]


def with_verdicts(entry: Entry, verdicts: Mapping[Claim, Verdict | None], target: str) -> Entry:
    """A claim that is outside the model has no verdict. `target` says what was scheduled for."""
    gaps = {claim: gap for claim, verdict in verdicts.items() if (gap := _gap(claim, verdict))}
    # A pass before scheduling has no say in whether the scheduled loops are safe.
    scheduled = [claim for claim in verdicts if not claim.part.rewrite]
    missed = {at for claim in scheduled if claim in gaps for at in _positions(claim.part.source)}
    whole = (c for c in scheduled if c not in gaps and missed.isdisjoint(_positions(c.part.source)))
    certified = {claim: claim.part.outcome for claim in whole}
    is_chain_whole = not any(claim.part.rewrite for claim in gaps)
    covered: set[tuple[str, Position]] = set()
    added: dict[tuple[str, str, str, Position], None] = {}
    for claim, certificate in certified.items():
        assert isinstance(certificate, Certificate)
        covered.update(("bounds", position) for position in _positions(claim.part.source))
        covered.update(("race", at) for at, is_parallel in _loops(certificate) if is_parallel)
        missed.update(filter(None, certificate.unproved))
        if is_chain_whole:
            said = _SCHEDULE.format(target) + _BUT_FOR * bool(claim.trusted)
            added["schedule", "proved", said, claim.position] = None
        for name in claim.trusted:
            added["schedule", "assumed", _TRUSTED.format(name), claim.position] = None
        added |= dict.fromkeys(_rounding(claim) if not gaps else ())
    # One fact stands for every copy of a helper's loop, and each of them must be covered.
    for outcome in (claim.part.outcome for claim in scheduled):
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
    for kind, status, statement, position in added:
        name = f"{entry.name}.{kind}.{1 + sum(fact.kind == kind for fact in facts)}"
        fact = Fact(kind, "assumed", "type", statement, position, id=name)
        if (kind, status) == ("schedule", "proved"):
            fact = replace(fact, status="proved", by="isl", checked_by=("lean",))
        elif kind == "rounding":
            fact = replace(fact, status="proved", by="lean", checked_by=("lean",))
        facts.append(fact)
    return replace(entry, facts=tuple(facts), gaps=tuple(dict.fromkeys(gaps.values())))


def _gap(claim: Claim, verdict: Verdict | None) -> Gap | None:
    outcome = claim.part.outcome
    if isinstance(outcome, Certificate) and verdict and not verdict.accepted:
        reason = "; ".join(_in_own_words(message, outcome) for message in verdict.messages)
        if not outcome.is_linear:
            reason += "; its indices multiply or divide by variables, so a proof may be missed"
        return Gap(claim.position, _in_pass(claim) + reason, in_model=True)
    assert verdict or not claim.text
    return Gap(claim.position, fault, bool(claim.text)) if (fault := _fault(claim)) else None


def _fault(claim: Claim) -> str | None:
    """Why it is not certified, whatever Lean says."""
    if not isinstance(outcome := claim.part.outcome, Certificate):
        return _in_pass(claim) + str(outcome)
    for total in claim.part.totals:
        type = total.type.strong
        if f"add{LOOSE * type.is_float} {type} {type}" not in outcome.reorders:
            return f"the sum in {total.name} is split, but the source does not allow that"
    return None


def _in_pass(claim: Claim) -> str:
    return f"in the pass {claim.part.rewrite}, " if claim.part.rewrite else ""


def _in_own_words(message: str, certificate: Certificate) -> str:
    """Lean knows sizes, buffers and stores only by their numbers."""
    if "Lowering" in message:
        return "not proved: that a statement's checks, or a search's test, keep its meaning"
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


def _rounding(claim: Claim) -> Iterator[tuple[str, str, str, Position]]:
    for output in claim.bounds.outputs if claim.bounds else ():
        assert claim.bounds
        is_open = isinstance(output.outcome, Unbounded)
        kind, status = ("numerics", "assumed") if is_open else ("rounding", "proved")
        yield kind, status, claim.bounds.statement(output), output.position or claim.position
