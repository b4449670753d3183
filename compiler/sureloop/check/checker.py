"""Checks a function: its ledger, and its body with only the guards that must stay."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from sureloop.autodiff.guards import without_proved_guards
from sureloop.check import ledger
from sureloop.check.effects import effects_of
from sureloop.check.facts import Fact, leniently
from sureloop.check.foreign import Trial, foreign_facts, resting_on
from sureloop.check.ledger import Entry, Ledger
from sureloop.check.numerics import accidental_doubles, narrow_accumulators, numerics_facts
from sureloop.check.safety.initialisation import decide_initialisation
from sureloop.check.safety.removal import add_barriers, remove_guards, without_claims
from sureloop.check.safety.shadows import add_shadows
from sureloop.check.safety.verdicts import reach_verdicts
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.cooperative import is_cooperative
from sureloop.ir.foreign import foreign_call
from sureloop.ir.inline import (
    calls_in,
    inline_calls,
    reached_by,
    without_calls,
    without_preconditions,
)
from sureloop.ir.nodes import Block, Stmt

_Done = dict[ir.Function, tuple[ir.Function, Entry]]
_Knots = dict[ir.Recursion, ir.Recursion]  # that of each checked function, by its original's


@dataclass(frozen=True)
class Checked:
    """`outlined` still calls its outlined helpers. It means nothing unless the ledger is ok."""

    outlined: ir.Function
    ledger: Ledger

    @cached_property
    def function(self) -> ir.Function:
        """With no calls left."""
        return without_calls(self.outlined)


def check_function(
    function: ir.Function, trials: Mapping[ir.Function, Trial] | None = None
) -> Checked:
    """`trials` says what is known of the foreign functions that it reaches."""
    done: _Done = {}
    knots: _Knots = {}
    for each in [function, *(f for f in reached_by(function) if f.recursion)]:
        if each not in done:
            _check(each, done, knots, function, trials or {})
    strict = {callee for caller in done if caller.strict for callee in reached_by(caller)}
    entries = {f: ledger.strictly(e) if f in strict else e for f, (_, e) in done.items()}
    named = {entry.name: entry for entry in (entries[function], *entries.values())}
    return Checked(done[function][0], Ledger(tuple(named.values())))


def _calls(function: ir.Function) -> list[ir.Call]:
    return calls_in(function.entry + function.body)


def _check(
    function: ir.Function,
    done: _Done,
    knots: _Knots,
    root: ir.Function,
    trials: Mapping[ir.Function, Trial],
) -> None:
    facts = []
    # By induction, a call through a declaration keeps its contract if the definition does.
    for call in (call for call in _calls(function) if not call.callee.is_declaration):
        if call.callee not in done:
            _check(call.callee, done, knots, root, trials)
        facts.append(_call_fact(call, done[call.callee][1], function))

    verdicts = reach_verdicts(function, lambda callee: done[callee][1])
    entry, body = (remove_guards(verdicts.proved, b) for b in (function.entry, function.body))
    body = without_claims(without_proved_guards(body), verdicts.unclaimed)
    if function.foreign:
        body, unproved = (foreign_call(function),), list[ir.Array]()
        own_facts = foreign_facts(function, trials.get(function, Trial()))
    else:
        own_facts, unproved = decide_initialisation(replace(function, entry=entry, body=body))
    if function.is_outlined:
        # Its caller may never read what it leaves unwritten, or never pass the sizes that do so.
        if partly := [array for array in unproved if array.intent and array.shape]:
            body = (*(s for array in partly for s in _zeros(array)), *body)
            own_facts, unproved = decide_initialisation(replace(function, entry=entry, body=body))
        own_facts = list(map(leniently, own_facts))
    facts += verdicts.facts + own_facts + numerics_facts(function)
    reached = reached_by(function)
    foreign = {f: e for f, (_, e) in done.items() if f.foreign and not f.foreign.is_routine}
    facts = resting_on(facts, {f: entry for f, entry in foreign.items() if f in reached})
    whole = add_shadows(entry + body, unproved, function.position)
    if any(fact.status == "guarded" for fact in facts):
        whole = add_barriers(whole, verdicts.ordered_loops, verdicts.relied_on)
    whole = _linked(whole, done, knots)
    if is_cooperative(whole):
        from sureloop.check.cooperative.facts import region_facts  # few first calls need it

        plain, whole = (
            without_calls(replace(function, body=b)).body
            for b in (_linked(entry + body, done, knots), whole)
        )
        facts += region_facts(function, plain, whole)
    warnings = *narrow_accumulators(function), *accidental_doubles(function)
    warnings += tuple(map(_in_order, verdicts.unclaimed.values()))
    effects = effects_of(function, whole, {f: record.effects for f, record in done.values()})
    # Kernels from different modules or factories may share a name. The root keeps its own.
    taken = {entry.name: entry for _, entry in done.values()}
    for number in count(1 if function is root or function.name != root.name else 2):
        name = function.name + f"#{number}" * (number > 1)
        record = Entry(name, ledger.numbered(name, facts), warnings, effects)
        if taken.get(name, record) == record:
            break
    knot = function.recursion and knots.setdefault(function.recursion, ir.Recursion())
    done[function] = replace(function, entry=(), body=whole, recursion=knot), record
    if knot:
        knot.definition = done[function][0]


def _in_order(race: Fact) -> str:
    return f"{race.file}:{race.line}: {race.fault}, so they run in order"


def _linked(block: Block, done: _Done, knots: _Knots) -> Block:
    """Each call is now of a checked function, or has become its body."""

    def link(call: Stmt) -> Block:
        if not isinstance(call, ir.Call):
            return (call,)
        if (callee := call.callee).is_declaration and callee.recursion:
            knot = knots.setdefault(callee.recursion, ir.Recursion())
            return (replace(call, callee=replace(callee, recursion=knot)),)
        return (replace(call, callee=done[callee][0]),)

    return inline_calls(
        walk.rewrite_statements(block, link),
        lambda callee: None if callee.is_outlined else without_preconditions(callee.body),
    )


def _zeros(array: ir.Array) -> Block:
    view, zero = build.whole(array), ir.Const(array.type.python.constructor(0), array.type)
    return build.loops_over(view.axes, view.shape, (ir.Store(view.cell, zero),))


def _call_fact(call: ir.Call, callee: Entry, caller: ir.Function) -> Fact:
    safety = [fact for fact in callee.facts if fact.kind != "numerics"]
    places = (call.position, *(view.cell.position for view in call.views))
    at = next(filter(None, places), caller.position)
    rests_on = tuple(fact.id for fact in safety)
    statement = f"{callee.name} keeps its contract"
    return Fact("call", ledger.weakest(safety), "call", statement, at, rests_on=rests_on)
