"""Decides, for each pair of accesses in a block, that the later one waits for the earlier.

Then every thread reads what it would if the loops ran in order.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, permutations, product

from sureloop.check.cooperative.events import Access, Event, Trace
from sureloop.check.cooperative.order import Between, is_plain, shared_loops
from sureloop.check.cooperative.witnesses import find_witness, named
from sureloop.check.facts import Fact
from sureloop.check.safety import terms
from sureloop.check.safety.atomic_order import distinct_tickets, order_fact
from sureloop.check.safety.guards import OPERATIONS_PER_FACT
from sureloop.check.safety.presburger import Cases
from sureloop.check.safety.primed import Primed, facts_of_inputs, spell
from sureloop.check.safety.prover import Prover, has_lemma
from sureloop.check.safety.small_cases import value_of
from sureloop.check.safety.terms import Symbol
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.sets import OutOfBudget, Points, budget

_OPERATIONS_PER_PAIR = 8 * OPERATIONS_PER_FACT
_FLIP_LIMIT = 4


@dataclass(frozen=True)
class _Pair:
    """The second comes later. They are in one iteration of their first `level` loops."""

    first: Access
    second: Access
    level: int


class Hazards:
    def __init__(self, trace: Trace, prover: Prover, inputs: Mapping[str, Symbol]) -> None:
        self.trace, self.prover, self.solver = trace, prover, prover.isl
        self.inputs = list(inputs.values())
        self.atomics = [
            a for a in trace.accesses if a.atomic and a.cell.array.layout != ir.Registers()
        ]
        self.by = "isl"
        self.primed: dict[int, Primed] = {}
        self.orders: dict[object, Between] = {}

    def facts(self, array: ir.Array) -> list[Fact]:
        accesses = [access for access in self.trace.accesses if access.cell.array is array]
        at, self.by = self.trace.region.position, "isl"
        assert at
        claims = {"race": f"threads that share a cell of {array.name} have a barrier between them"}
        if any(access.is_async for access in accesses):
            claims["copy"] = f"each copy is waited for before its cells of {array.name} are used"
        failures, orders = dict[Event, Fact](), list[Fact]()
        for pair in _pairs(accesses):
            one, other, known = (
                pair.first.atomic,
                pair.second.atomic,
                failures.get(pair.second.part),
            )
            if one and other:
                if (fact := order_fact(one, other)) and self.judge(pair, claims):
                    orders.append(fact)
            elif not (known and known.status == "refuted") and (fact := self.judge(pair, claims)):
                failures[pair.second.part] = fact if fact.status == "refuted" else known or fact
        proofs = [Fact(kind, "proved", self.by, claim, at) for kind, claim in claims.items()]
        return list(failures.values()) or proofs + orders

    def judge(self, pair: _Pair, claims: dict[str, str]) -> Fact | None:
        try:
            with budget(_OPERATIONS_PER_PAIR):
                return self.search(pair, claims)
        except OutOfBudget:
            fault = f"cannot prove that {claims['race']}"
            fact = Fact("race", "undecided", "isl", claims["race"], pair.second.at, fault=fault)
            return replace(fact, code="missing-barrier", fix="use simpler indices")

    def search(self, pair: _Pair, claims: dict[str, str]) -> Fact | None:
        first, second, primed = pair.first, pair.second, self.primed_past(pair.level)
        other = primed.of(second.thread)
        if other == first.thread and not first.is_async:
            return None
        places = zip(first.cell.indices, map(primed.of, second.cell.indices), strict=True)
        meet = [
            *map(primed.of, second.path.hypotheses()),
            *(build.compare("eq", *p) for p in places),
        ]
        if pair.level < shared_loops(first, second):
            index = first.loops[pair.level]
            meet.append(build.compare("lt", index, primed.of(index)))
        meet += _facts_of_partners([*meet, *first.path.hypotheses()])
        apart = [*meet, build.compare("ne", first.thread, other)]
        if not first.is_async:
            # With no barrier between them, a store to their counter would itself be a race.
            apart += distinct_tickets(self.atomics, first.path, second.path, primed.symbols)
        key = first.part, second.part, pair.level
        between = Between(self.trace, self.solver, first.part, second.part, primed)
        between = self.orders.setdefault(key, between)
        questions = [("copy", meet, "wait"), ("race", apart, "wait_then_barrier")]
        for kind, conditions, needs in (
            questions if first.is_async else [("race", apart, "barrier")]
        ):
            cases = self.solver.along(first.path) & self.solver.where(conditions)
            if cases.points:
                cases &= self.solver.where(facts_of_inputs(cases.symbols))
            if not cases.points:
                continue
            found = replace(cases, points=cases.points - getattr(between, needs)).possible()
            whole = [*conditions, *first.path.hypotheses()]
            if not found:
                continue
            if (not cases.exact or has_lemma(whole)) and primed.z3_refutes(self.prover, whole):
                self.by = "z3"
                continue
            return self.refusal(pair, kind, claims[kind], found, cases & self.solver.where(whole))
        return None

    def primed_past(self, level: int) -> Primed:
        if level not in self.primed:
            homes = self.trace.homes
            self.primed[level] = Primed(symbol for symbol in homes if len(homes[symbol]) > level)
        return self.primed[level]

    def refusal(self, pair: _Pair, kind: str, claim: str, found: Points, cases: Cases) -> Fact:
        first, second, later = pair.first, pair.second, self.primed_past(pair.level).of
        threads: list[Expr] = [first.thread, later(second.thread)]
        cases &= Cases(cases.points, tuple(terms.symbols(*threads)), True)
        found = replace(cases, points=found & cases.points).possible() or found
        values, is_real = find_witness(found, cases, self.solver, self.inputs)
        is_real &= first.path.exact and second.path.exact
        is_real &= all(is_plain(sync, self.trace) for sync in self.trace.syncs)
        primed = [(f"{name}'", later(t)) for name, t in second.path.shown if later(t) != t]
        one, other = (value_of(thread, values) for thread in threads)
        cell, name = spell(first.cell, values), first.cell.array.name
        story = (
            f"thread {one} {_verb(first)} {cell} on line {first.at.line}, "
            f"and thread {other} {_verb(second)} it on line {second.at.line}"
        )
        code, fault = "missing-barrier", f"two threads can race on {name}"
        if kind == "copy":
            code, fault = "missing-wait", f"{name} can be used while a copy is under way"
        fact = Fact(
            kind, "refuted", "isl", claim, second.at, code, fix=_fix(pair, kind), fault=fault
        )
        if is_real:
            witness = named([*first.path.shown, *primed], values)
            return replace(fact, witness=witness, notes=(story,))
        note = f"as far as the checker can tell, {story}"
        return replace(fact, status="undecided", fault=f"cannot prove that {claim}", notes=(note,))


def _pairs(accesses: list[Access]) -> Iterator[_Pair]:
    """Those nearest in time come first, as they make the plainest witnesses."""
    for second in accesses:
        earlier = [access for access in accesses if access.number < second.number]
        for first in [*reversed(earlier), *accesses[len(earlier) :]]:
            if first.writes or second.writes:
                deepest = shared_loops(first, second) - (first.number >= second.number)
                yield from (_Pair(first, second, level) for level in range(deepest, -1, -1))


def _facts_of_partners(conditions: list[Expr]) -> Iterator[Expr]:
    """Flipping some bits pairs numbers off, as butterflies and sorting networks do threads."""
    found = walk.subexpressions(*conditions)
    flips = dict.fromkeys(e for e in found if isinstance(e, ir.Op) and e.name == "xor")
    for x, y in combinations(list(flips)[:_FLIP_LIMIT], 2):
        for (a, bits), (b, same_bits) in product(permutations(x.args), permutations(y.args)):
            for one, other in [((x, y), (a, b)), ((x, b), (y, a))] * (bits == same_bits):
                tests = build.compare("eq", *one), build.compare("eq", *other)
                yield build.any_of([build.all_of(tests), build.all_of(map(build.negate, tests))])


def _verb(access: Access) -> str:
    if access.is_async:
        return "starts a copy to" if access.writes else "starts a copy from"
    return "updates" if access.atomic else "writes" if access.writes else "reads"


def _fix(pair: _Pair, kind: str) -> str:
    part, line = pair.second.part, pair.second.part.at.line
    needed = "sl.commit_copies() and sl.wait_copies()" if kind == "copy" else "sl.barrier()"
    if part is pair.first.part and pair.level >= len(part.loops):
        if kind == "race" and pair.first is pair.second:
            return "give each thread a cell of its own, or use an atomic update"
        return f"split the loop on line {line} in two, with {needed} between them"
    if kind == "copy":
        return f"put {needed} before line {line}, or leave fewer groups pending"
    return f"put {needed} before line {line}" + ", after the wait" * pair.first.is_async
