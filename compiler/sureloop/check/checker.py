"""Checks a function: its ledger, and its body with only the guards that must stay."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from sureloop.autodiff.guards import without_proved_guards
from sureloop.check import ledger
from sureloop.check.effects import effects_of
from sureloop.check.facts import Fact
from sureloop.check.foreign import Trial, foreign_facts, resting_on
from sureloop.check.ledger import Entry, Ledger
from sureloop.check.numerics import narrow_accumulators, numerics_facts
from sureloop.check.safety.initialisation import decide_initialisation
from sureloop.check.safety.removal import add_barriers, remove_guards
from sureloop.check.safety.shadows import add_shadows
from sureloop.check.safety.verdicts import reach_verdicts
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.cooperative import is_cooperative
from sureloop.ir.foreign import foreign_call
from sureloop.ir.inline import inline_calls
from sureloop.ir.nodes import Block, Stmt

_Done = dict[ir.Function, tuple[ir.Function, Entry]]


@dataclass(frozen=True)
class Checked:
    """`function` has no calls left. It means nothing unless the ledger is ok."""

    function: ir.Function
    ledger: Ledger


def check_function(
    function: ir.Function, trials: Mapping[ir.Function, Trial] | None = None
) -> Checked:
    """`trials` says what is known of the foreign functions that it reaches."""
    done: _Done = {}
    _check(function, done, function, trials or {})
    strict = {callee for caller in done if caller.strict for callee in _reach(caller)}
    entries = {f: ledger.strictly(e) if f in strict else e for f, (_, e) in done.items()}
    named = {entry.name: entry for entry in (entries[function], *entries.values())}
    return Checked(done[function][0], Ledger(tuple(named.values())))


def _calls(function: ir.Function) -> list[ir.Call]:
    return [s for s in walk.statements(function.entry + function.body) if isinstance(s, ir.Call)]


def _reach(function: ir.Function) -> list[ir.Function]:
    found = [function]
    for caller in found:
        found += {call.callee: 0 for call in _calls(caller) if call.callee not in found}
    return found


def _check(
    function: ir.Function, done: _Done, root: ir.Function, trials: Mapping[ir.Function, Trial]
) -> None:
    facts = []
    for call in _calls(function):
        if call.callee not in done:
            _check(call.callee, done, root, trials)
        facts.append(_call_fact(call, done[call.callee][1], function))

    verdicts = reach_verdicts(function, lambda callee: done[callee][1])
    entry, body = (remove_guards(verdicts.proved, b) for b in (function.entry, function.body))
    body = without_proved_guards(body)
    if function.foreign:
        body, unproved = (foreign_call(function),), list[ir.Array]()
        own_facts = foreign_facts(function, trials.get(function, Trial()))
    else:
        own_facts, unproved = decide_initialisation(replace(function, entry=entry, body=body))
    facts += verdicts.facts + own_facts + numerics_facts(function)
    facts = resting_on(facts, {f: done[f][1] for f in _reach(function)[1:] if f.foreign})
    whole = add_shadows(entry + body, unproved, function.position)
    if any(fact.status == "guarded" for fact in facts):
        whole = add_barriers(whole, verdicts.ordered_loops, verdicts.relied_on)
    inlined = partial(inline_calls, body_of=lambda callee: _as_callee(done[callee][0]))
    whole = inlined(whole)
    if is_cooperative(whole):
        from sureloop.check.cooperative.facts import region_facts  # few first calls need it

        facts += region_facts(function, inlined(entry + body), whole)
    warnings = tuple(narrow_accumulators(function))
    effects = effects_of(function, whole)
    # Kernels from different modules or factories may share a name. The root keeps its own.
    taken = {entry.name: entry for _, entry in done.values()}
    for number in count(1 if function is root or function.name != root.name else 2):
        name = function.name + f"#{number}" * (number > 1)
        record = Entry(name, ledger.numbered(name, facts), warnings, effects)
        if taken.get(name, record) == record:
            break
    done[function] = replace(function, entry=(), body=whole), record


def _as_callee(function: ir.Function) -> Block:
    """Its caller has checked its preconditions."""

    def keep(statement: Stmt) -> Block:
        checked = isinstance(statement, ir.Check) and statement.guard.kind == "precondition"
        return () if checked else (statement,)

    return walk.rewrite_statements(function.body, keep)


def _call_fact(call: ir.Call, callee: Entry, caller: ir.Function) -> Fact:
    safety = [fact for fact in callee.facts if fact.kind != "numerics"]
    at = next((view.cell.position for view in call.views if view.cell.position), caller.position)
    rests_on = tuple(fact.id for fact in safety)
    statement = f"{callee.name} keeps its contract"
    return Fact("call", ledger.weakest(safety), "call", statement, at, rests_on=rests_on)
