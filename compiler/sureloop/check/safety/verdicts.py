"""Decides a function's guards and claims. A guard goes only if the prover and the audit agree."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sureloop.check import ledger
from sureloop.check.audit.statements import Hint, audit
from sureloop.check.facts import Fact, leniently
from sureloop.check.ledger import Entry
from sureloop.check.safety.guards import decide
from sureloop.check.safety.invariants import Invariant
from sureloop.check.safety.lean_goals import Goal, goal_of, proved_by_user
from sureloop.check.safety.postconditions import Promises
from sureloop.check.safety.prover import Prover
from sureloop.check.safety.races import decide_claim
from sureloop.check.safety.skolemisation import skolemised
from sureloop.check.safety.symbolic import collect_conditions
from sureloop.check.safety.universals import Universal, universals_in
from sureloop.ir import nodes as ir
from sureloop.ir import walk


@dataclass(frozen=True)
class Verdicts:
    """A proof may rest on a guard in an earlier iteration of one of `ordered_loops`, or in one of
    the callees in `relied_on`, although no value flows from that guard."""

    facts: list[Fact]
    proved: set[ir.Guard]
    ordered_loops: set[ir.Var]
    relied_on: set[ir.Function]
    unclaimed: dict[ir.Var, Fact]  # the loops that were to be parallel only if that is proved


def reach_verdicts(function: ir.Function, entry_of: Callable[[ir.Function], Entry]) -> Verdicts:
    promises = Promises()
    assuming = promises.add_to(function)
    conditions = collect_conditions(assuming)
    prover = Prover(conditions)
    decided: dict[ir.Guard, list[Fact]] = {}
    for obligation in conditions.obligations:
        if not promises.has(obligation.guard):
            fact = decide(obligation, prover)
            fact = leniently(fact) if function.is_lenient or obligation.guard.is_raise else fact
            decided.setdefault(obligation.guard, []).append(fact)
    races, unclaimed = [], {}
    for claim in conditions.claims:
        facts = decide_claim(claim, function, conditions.inputs, prover)
        if claim.loop.claim is ir.Claim.PREFERRED and ledger.weakest(facts) == "undecided":
            unclaimed[claim.loop.index] = facts[0]
        else:
            races += facts
    invariants = list(prover.invariants.used.values())
    claimed = {guard: 0 for guard, facts in decided.items() if ledger.weakest(facts) == "proved"}
    confirmed = audit(assuming, claimed, _hints(prover))
    for universal in universals_in(function.entry + function.body):
        guard = universal.check.guard
        if guard.kind == "assert" and ledger.weakest(decided.get(guard, ())) == "guarded":
            decided[guard], more = _for_all(function, universal, promises) or (decided[guard], {})
            confirmed |= more
    confirmed = {
        guard: list(dict.fromkeys(promises.instances.get(need, need) for need in needs))
        for guard, needs in confirmed.items()
    }
    left = {guard for guard in decided.keys() - confirmed.keys() if guard.raises}
    left = {guard for guard in left if ledger.weakest(decided[guard]) != "refuted"}
    by_user = proved_by_user(function, (o for o in conditions.obligations if o.guard in left))

    settled: dict[ir.Guard, list[Fact]] = {}
    for number, (guard, facts) in enumerate(decided.items()):
        if guard in confirmed:
            facts = [replace(fact, checked_by=("audit",)) for fact in facts]
        elif guard in by_user:
            facts = [replace(f, status="proved", by="lean", checked_by=("lean",)) for f in facts]
        else:
            facts = [
                replace(f, status="guarded", by="run") if f.status == "proved" else f for f in facts
            ]
        if guard.raises:
            listed = [f for f in facts if guard.kind != "precondition" or f.status == "refuted"]
            settled[guard] = [
                replace(fact, id=f"#{number}", is_status=guard.is_status) for fact in listed
            ]
    for guard, (call, source) in promises.sources.items():
        facts = list(entry_of(call.callee).facts) if source.kind == "assert" else []
        settled[guard] = [
            f for f in facts if (f.kind, f.position) == (source.kind, source.position)
        ]
    own = [guard for guard in settled if guard in decided]
    supports = {guard: [g for g in confirmed.get(guard, ()) if g is not guard] for guard in own}
    _weaken(settled, supports)

    needed = {guard for needs in confirmed.values() for guard in needs}
    needed |= set(promises.sources) if conditions.claims else set()
    return Verdicts(
        [fact for guard in own for fact in settled[guard]] + races,
        {*confirmed, *by_user},
        {index for each in invariants if (index := _needs_order(each))},
        {call.callee for guard, (call, _) in promises.sources.items() if guard in needed},
        unclaimed,
    )


def open_goals(function: ir.Function, entry: Entry) -> list[Goal]:
    """For the guards that stay."""
    promises = Promises()
    stay = {(f.kind, f.position) for f in entry.facts if (f.status, f.by) == ("guarded", "run")}
    own = (
        o
        for o in collect_conditions(promises.add_to(function)).obligations
        if not promises.has(o.guard)
    )
    return list(filter(None, (goal_of(o) for o in own if (o.guard.kind, o.guard.position) in stay)))


def _hints(prover: Prover) -> list[Hint]:
    return [
        Hint(each.cycle.loop, each.condition, {var: array for array, var in each.starts.items()})
        for each in prover.invariants.used.values()
    ]


def _for_all(
    function: ir.Function, universal: Universal, promises: Promises
) -> tuple[list[Fact], dict[ir.Guard, list[ir.Guard]]] | None:
    """The facts of an `assert all(...)` and the audit's answer, if both find that it holds."""
    whole = replace(function, entry=(), body=function.entry + function.body)
    if not (found := skolemised(whole, universal)):
        return None
    scalar, guard = promises.add_to(found[0]), universal.check.guard
    conditions = collect_conditions(scalar)
    for cycle in conditions.cycles:
        cycle.wanted = found[1]
    prover = Prover(conditions)
    facts = [decide(each, prover) for each in conditions.obligations if each.guard is guard]
    is_proved = facts and ledger.weakest(facts) == "proved"
    confirmed = audit(scalar, [guard], _hints(prover)) if is_proved else {}
    return (facts, confirmed) if confirmed else None


def _weaken(facts: dict[ir.Guard, list[Fact]], supports: dict[ir.Guard, list[ir.Guard]]) -> None:
    """A fact is worth no more than the weakest that it rests on."""
    changed = True
    while changed:
        changed = False
        for guard, needs in supports.items():
            if under := [fact for need in needs for fact in facts.get(need, ())]:
                # A refuted assert is reported once, and would be checked like a guarded one.
                status = "proved" if ledger.weakest(under) == "proved" else "guarded"
                ids = tuple(dict.fromkeys(fact.id for fact in under))
                changed |= any(fact.status != status for fact in facts[guard])
                facts[guard] = [replace(f, status=status, rests_on=ids) for f in facts[guard]]


def _needs_order(invariant: Invariant) -> ir.Var | None:
    """The loop's index, if a statement can use the invariant without reading all that is in it."""
    cycle = invariant.cycle
    if not isinstance(cycle.loop, ir.For):
        return None
    scalars = {e.array for e in walk.subexpressions(invariant.condition) if isinstance(e, ir.Load)}
    asserts = any(isinstance(s, ir.Check) for s in walk.statements(cycle.loop.body))
    return cycle.loop.index if asserts or len(scalars.union(cycle.changed)) > 1 else None
