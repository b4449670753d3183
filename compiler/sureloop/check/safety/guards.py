"""Decides each guard: it is proved and removed, or refuted, or it stays."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from sureloop.check.facts import Fact
from sureloop.check.safety import terms
from sureloop.check.safety.presburger import Presburger, smallest_witness
from sureloop.check.safety.prover import Prover, has_lemma
from sureloop.check.safety.small_cases import small_witness, value_of, without_lemmas
from sureloop.check.safety.terms import Obligation, Origin, Path
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import is_affine
from sureloop.polyhedral.sets import OutOfBudget, budget

OPERATIONS_PER_FACT = 2_000_000
_HYPOTHESIS_LIMIT = 400

_REFUTED_BY_ONE_WITNESS = ("bounds", "range", "assert", "shape", "alias", "broadcast")
_REFUSALS = {
    "bounds": ("out-of-bounds", "narrow the loop, or assert what the sizes must satisfy"),
    "range": ("index-range", "store a value below the bound, or widen the Index type"),
    "assert": ("assertion", "assert at the top of the kernel what its arguments must satisfy"),
    "precondition": ("assertion", "correct the precondition: no arguments satisfy it"),
    "shape": ("negative-shape", "assert what the sizes must satisfy, or use max(..., 0)"),
    "broadcast": ("shape-mismatch", "give both axes one size, or assert that they are equal"),
    "alias": ("overlapping-arguments", "pass arrays that do not overlap, or copy one first"),
    "overflow": ("overflow", 'use a wider or unsigned type, or overflow="wrap"'),
    "division": ("division-by-zero", "test the divisor first"),
    "conversion": ("conversion", "use a wider type, or clamp the value first"),
    "operand": ("negative-operand", "test the operand first, or use floats"),
}


def decide(obligation: Obligation, prover: Prover) -> Fact:
    guard, path, goal = obligation.guard, obligation.path, obligation.goal
    fact = Fact(guard.kind, "proved", "type", guard.claim, guard.position)
    if terms.interval(goal.term)[0]:
        return fact
    try:
        with budget(OPERATIONS_PER_FACT):
            decided, exact = _with_isl(obligation, prover.isl, fact)
    except OutOfBudget:
        decided, exact = None, False
    if decided:
        return decided
    hypotheses = [*goal.facts, *islice(path.hypotheses(), _HYPOTHESIS_LIMIT)]
    if (not exact or has_lemma(hypotheses)) and not _is_hopeless(obligation, hypotheses):
        if prover.z3_proves(goal.term, hypotheses):
            return replace(fact, by="z3")
        if guard.kind in _REFUTED_BY_ONE_WITNESS and (values := _small_case(obligation)):
            return _refuted(obligation, replace(fact, by="run"), values)
    return replace(fact, status="guarded", by="run")


def _with_isl(obligation: Obligation, solver: Presburger, fact: Fact) -> tuple[Fact | None, bool]:
    """Also says whether isl saw the question as it is, so that no solver could do better."""
    guard, path, goal = obligation.guard, obligation.path, obligation.goal
    reached = solver.along(path) & solver.where(goal.facts)
    failing = reached & solver.where([build.negate(goal.term)])
    if not (found := failing.possible()):
        subject = obligation.subject[0] if obligation.subject else None
        typed = isinstance(subject, terms.Symbol) and subject.origin is Origin.CELL and goal.facts
        return replace(fact, by="type" if typed else "isl"), True
    if not guard.raises:
        return None, failing.exact
    if guard.kind in _REFUTED_BY_ONE_WITNESS:
        if not (path.exact and failing.exact) or failing.depend_on_data:
            return None, failing.exact
    elif (reached & solver.where([goal.term])).possible():
        return None, failing.exact
    values = smallest_witness(found, terms.symbols(*(term for _, term in path.shown)), failing)
    return _refuted(obligation, replace(fact, by="isl"), values), True


def _is_hopeless(obligation: Obligation, hypotheses: list[Expr]) -> bool:
    """Whether it is about a value that nothing constrains. Z3 takes long to load, for nothing."""
    subject = obligation.subject[0] if obligation.subject else obligation.goal.term
    if not obligation.subject and not obligation.goal.facts and is_affine(subject):
        cells = {symbol for symbol in terms.symbols(subject) if symbol.origin is Origin.CELL}
        if cells and cells.isdisjoint(terms.symbols(*hypotheses)):
            return True
    if isinstance(subject, ir.Op) and subject.name in ("add", "sub", "mul"):
        operands = subject.args
    else:
        operands = (subject,)
    constrained = terms.symbols(*hypotheses)
    for value in operands:
        if isinstance(value, terms.Symbol) and value not in constrained:
            width = value.range[1] - value.range[0]
            free = value.origin is Origin.CELL or not has_lemma(hypotheses)
            if free and (value is subject or (obligation.guard.kind == "overflow" and width >> 31)):
                return True
    return False


def _small_case(obligation: Obligation) -> dict[ir.Var, int] | None:
    path, goal = obligation.path, obligation.goal
    if not path.exact:
        return None
    conditions = without_lemmas([*path.hypotheses(), *goal.facts, build.negate(goal.term)])
    if any(s.origin not in (Origin.INPUT, Origin.INDEX) for s in terms.symbols(*conditions)):
        return None
    return small_witness(conditions, terms.symbols(*(term for _, term in path.shown)))


def _refuted(obligation: Obligation, fact: Fact, values: Mapping[ir.Var, int]) -> Fact:
    code, fix = _REFUSALS[fact.kind]
    notes = _explain(fact.kind, [value_of(term, values) for term in obligation.subject])
    notes = () if obligation.guard.of_domain else notes
    fact = replace(fact, status="refuted", fault=obligation.guard.fault, code=code, fix=fix)
    return replace(fact, witness=witness_on(obligation.path, values), notes=notes)


def witness_on(path: Path, values: Mapping[ir.Var, int]) -> dict[str, int]:
    shown = {name: value_of(term, values) for name, term in path.shown}
    return {name: value for name, value in shown.items() if value is not None}


def _explain(kind: str, subject: list[int | None]) -> tuple[str, ...]:
    if kind not in ("bounds", "range") or len(subject) != 3 or None in subject:
        return ()
    value, limit = subject[0], (subject[2] or 0) + 1
    if kind == "bounds":
        return (f"the index is {value}, and the axis has length {limit}",)
    return (f"the value is {value}, and the bound is {limit}",)
