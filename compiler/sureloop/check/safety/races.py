"""Decides the claim of each `sl.parallel` loop: no iteration writes a cell that another touches.

Only atomics may share a cell.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from sureloop.check.facts import Fact
from sureloop.check.safety import terms
from sureloop.check.safety.atomic_order import distinct_tickets, order_fact
from sureloop.check.safety.guards import OPERATIONS_PER_FACT
from sureloop.check.safety.presburger import Cases, smallest_witness
from sureloop.check.safety.primed import Primed, facts_of_inputs, spell
from sureloop.check.safety.prover import Prover, has_lemma
from sureloop.check.safety.replay import replay
from sureloop.check.safety.small_cases import small_witness, value_of, without_lemmas
from sureloop.check.safety.terms import Claim, Origin, Symbol, Touch
from sureloop.errors import Position
from sureloop.ir import build, heap, walk
from sureloop.ir import nodes as ir
from sureloop.ir.freshness import shared_writes
from sureloop.ir.inline import calls_in
from sureloop.ir.nodes import Expr
from sureloop.ir.updates import reduced_scalars
from sureloop.polyhedral.sets import OutOfBudget, budget

_FIX = "use range, which runs in parallel wherever that is safe"
_BLOCKS_FIX = "give each block cells of its own, or start another loop over sl.blocks"


def decide_claim(
    claim: Claim, function: ir.Function, inputs: Mapping[str, Symbol], prover: Prover
) -> list[Fact]:
    loop, at = claim.loop, claim.loop.position
    assert at
    statement = f"the iterations of {at.text} are independent"
    if walk.escaping_labels(loop.body):
        note = "break, return or an except clause makes each iteration depend on those before it"
        fault = f"the loop over {at.text} can be left early"
        fix = "use continue, or an if" if loop.role else _FIX
        return [
            Fact("race", "refuted", "type", statement, at, "race", {}, fix, (note,), fault=fault)
        ]
    private = set(walk.declared_arrays(loop.body))
    private.update(reduced_scalars(loop))
    judge = _Judge(claim, function, inputs, prover, statement)
    failures, orders, shared = [], [], shared_writes(loop.body)
    called = heap.regions_in(tuple(heap.with_callees(tuple(calls_in(loop.body)))))
    if "draw" in heap.operations_in(loop.body):
        return [replace(judge.undecided(at), notes=("each draw changes its random generator",))]
    for array in walk.written_arrays(loop.body):
        if array in shared and array in called:
            note = f"a recursive call may touch {array.name}, which an iteration writes"
            failures.append(replace(judge.undecided(at), notes=(note,)))
        elif array in shared if array.field else array not in private:
            pairs = list(_pairs(claim, array))
            plain = [(a, b) for a, b in pairs if not (a.atomic and b.atomic)]
            found = [fact for pair in plain if (fact := judge.conflict(*pair))]
            orders += [fact for pair in pairs if (fact := judge.order(*pair))]
            failures += sorted(found, key=lambda fact: fact.status != "refuted")[:1]
    return failures or [Fact("race", "proved", judge.by, statement, at), *orders]


def _pairs(claim: Claim, array: ir.Array) -> Iterator[tuple[Touch, Touch]]:
    distinct = {
        (touch.cell, touch.writes, touch.atomic, touch.path.parent, touch.path.conditions): touch
        for touch in reversed(claim.touches)
        if touch.cell.array is array
    }
    touches = list(distinct.values())[::-1]
    if any(
        _is_own_slice(claim, set(axis))
        for axis in zip(*(t.cell.indices for t in touches), strict=True)
    ):
        return iter(())
    ordered = sorted(touches, key=lambda touch: not touch.writes)
    return ((a, b) for a in ordered for b in ordered if a.writes or b.writes)


def _is_own_slice(claim: Claim, indices: set[Expr]) -> bool:
    """Whether all accesses have one index on an axis, and no two iterations have the same."""
    parts = build.linear_terms(next(iter(indices)))
    if len(indices) > 1 or not parts.pop(claim.index, 0):
        return False
    return set(claim.own).isdisjoint(terms.symbols(*parts))


class _Judge:
    def __init__(
        self,
        claim: Claim,
        function: ir.Function,
        inputs: Mapping[str, Symbol],
        prover: Prover,
        statement: str,
    ) -> None:
        self.claim, self.function, self.inputs = claim, function, inputs
        self.prover, self.solver, self.statement = prover, prover.isl, statement
        self.by, self.primed = "isl", Primed(claim.own)
        self.later = self.primed.of
        self.fix = _BLOCKS_FIX if claim.loop.role else _FIX
        private = set(walk.declared_arrays(claim.loop.body))
        self.shared = [touch for touch in claim.touches if touch.cell.array not in private]

    def undecided(self, at: Position) -> Fact:
        fault = f"cannot prove that {self.statement}"
        return Fact(
            "race", "undecided", "isl", self.statement, at, "race", {}, self.fix, fault=fault
        )

    def conflict(self, first: Touch, second: Touch) -> Fact | None:
        at = (first if first.writes else second).cell.position or self.claim.loop.position
        assert at
        undecided = self.undecided(at)
        try:
            with budget(OPERATIONS_PER_FACT):
                return self.search(first, second, undecided)
        except OutOfBudget:
            return undecided

    def order(self, first: Touch, second: Touch) -> Fact | None:
        if not (
            first.atomic and second.atomic and (fact := order_fact(first.atomic, second.atomic))
        ):
            return None
        with suppress(OutOfBudget), budget(OPERATIONS_PER_FACT):
            if not self.meeting(first, second)[1].possible():
                return None
        return fact

    def meeting(self, first: Touch, second: Touch) -> tuple[list[Expr], Cases]:
        """What holds if an earlier and a later iteration touch one cell."""
        index = self.claim.index
        conditions = [
            *map(self.later, second.path.hypotheses()),
            build.compare("lt", index, self.later(index)),
            *(
                build.compare("eq", a, self.later(b))
                for a, b in zip(first.cell.indices, second.cell.indices, strict=True)
            ),
            *distinct_tickets(self.shared, first.path, second.path, self.primed.symbols),
        ]
        cases = self.solver.along(first.path) & self.solver.where(conditions)
        if cases.points:
            cases &= self.solver.where(facts_of_inputs(cases.symbols))
        return conditions, cases

    def search(self, first: Touch, second: Touch, undecided: Fact) -> Fact | None:
        index, (conditions, cases) = self.claim.index, self.meeting(first, second)
        if not (found := cases.possible()):
            return None
        inputs, conditions = list(self.inputs.values()), [*conditions, *first.path.hypotheses()]
        if (not cases.exact or has_lemma(conditions)) and self.z3_refutes(conditions):
            return None
        small = None if cases.exact else small_witness(without_lemmas(conditions), inputs)
        values = small or smallest_witness(found, inputs, cases)
        exact = cases.exact or small is not None
        free = not any(
            s.origin not in (Origin.INPUT, Origin.INDEX)
            for s in terms.symbols(*without_lemmas(conditions))
        )
        certain = first.path.exact and second.path.exact and exact and free
        filler = None if certain else replay(self.function, self.inputs, values, "race")
        if not certain and filler is None:
            note = f"two iterations may touch one cell of {first.cell.array.name}"
            return replace(undecided, notes=(note,))
        witness = self.witness(first, second, values)
        notes: tuple[str, ...] = (_story(first, second, values, index.name, witness),)
        if not certain:
            notes += (f"found in a run where all other data holds {filler}, and indices hold 0",)
        who = "blocks" if self.claim.loop.role else "iterations of a parallel loop"
        fault = f"two {who} can race on {first.cell.array.name}"
        return replace(undecided, status="refuted", witness=witness, notes=notes, fault=fault)

    def z3_refutes(self, conditions: list[Expr]) -> bool:
        if refutes := self.primed.z3_refutes(self.prover, conditions):
            self.by = "z3"
        return refutes

    def witness(self, first: Touch, second: Touch, values: dict[ir.Var, int]) -> dict[str, int]:
        shown = dict(first.path.shown)
        shown.update({f"{n}'": self.later(t) for n, t in second.path.shown if self.later(t) != t})
        for var in values:
            if isinstance(var, Symbol) and var.cell and var.cell.indices:
                shown[spell(var.cell, values)] = var
        found = {name: value_of(term, values) for name, term in shown.items()}
        return {name: value for name, value in found.items() if value is not None}


def _story(
    first: Touch, second: Touch, values: dict[ir.Var, int], name: str, witness: dict[str, int]
) -> str:
    does, then_does = (
        "updates" if t.atomic else "writes" if t.writes else "reads" for t in (first, second)
    )
    earlier, later = witness.get(name, "..."), witness.get(f"{name}'", "...")
    return (
        f"iteration {name} = {earlier} {does} {spell(first.cell, values)}, "
        f"and iteration {name} = {later} {then_does} it"
    )
