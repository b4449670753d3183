"""Decides that the first index of `sl.registers` is the number of the thread that uses it."""

from collections.abc import Mapping
from dataclasses import replace

from sureloop.check.cooperative.events import Access, Trace
from sureloop.check.cooperative.structure import refusal
from sureloop.check.cooperative.witnesses import find_witness, named
from sureloop.check.facts import Fact
from sureloop.check.safety.guards import OPERATIONS_PER_FACT
from sureloop.check.safety.presburger import Presburger
from sureloop.check.safety.primed import spell
from sureloop.check.safety.small_cases import value_of
from sureloop.check.safety.terms import Symbol
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.polyhedral.sets import OutOfBudget, budget

_FIX = "pass values between threads through sl.shuffle or sl.shared"


def owner_facts(
    array: ir.Array, trace: Trace, solver: Presburger, inputs: Mapping[str, Symbol]
) -> list[Fact]:
    fault = f"a thread can use another's cell of {array.name}"
    fact = refusal("not-private", f"cells of {array.name}", array.position, fault, _FIX)
    fact = replace(fact, by="isl")
    accesses = [access for access in trace.accesses if access.cell.array is array]
    failures = [found for each in accesses if (found := _stranger(each, fact, solver, inputs))]
    return failures or [Fact(fact.kind, "proved", "isl", fact.statement, fact.position)]


def _stranger(
    access: Access, fact: Fact, solver: Presburger, inputs: Mapping[str, Symbol]
) -> Fact | None:
    fact = replace(fact, position=access.at)
    undecided = replace(fact, status="undecided", fault=f"cannot prove that {fact.statement}")
    try:
        with budget(OPERATIONS_PER_FACT):
            other = build.compare("ne", access.cell.indices[0], access.thread)
            cases = solver.along(access.path) & solver.where([other])
            if not (found := cases.possible()):
                return None
            values, is_real = find_witness(found, cases, solver, list(inputs.values()))
    except OutOfBudget:
        return undecided
    if not (is_real and access.path.exact):
        return undecided
    note = f"thread {value_of(access.thread, values)} uses {spell(access.cell, values)}"
    return replace(fact, witness=named(access.path.shown, values), notes=(note,))
