"""All that is claimed of a function's regions, but for what `races.py` decides between blocks."""

from dataclasses import replace

from sureloop.check.cooperative.events import Recorder
from sureloop.check.cooperative.hazards import Hazards
from sureloop.check.cooperative.owners import owner_facts
from sureloop.check.cooperative.structure import structure_facts
from sureloop.check.facts import Fact
from sureloop.check.safety.prover import Prover
from sureloop.check.safety.symbolic import collect_conditions
from sureloop.ir import cooperative
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block


def region_facts(function: ir.Function, inlined: Block, whole: Block) -> list[Fact]:
    """Both blocks have their callees in place. Only `whole` has flags for unwritten cells.

    A flag is used just where its cell is, so it races only if that does.
    """
    facts = structure_facts(whole)
    if any(fact.fails for fact in facts):
        return facts
    own = {
        cooperative.nest(o)[-1].index for o in cooperative.regions(function.entry + function.body)
    }
    function = replace(function, entry=(), body=inlined)
    recorder = Recorder(function, own)
    conditions = collect_conditions(function, recorder)
    prover = Prover(conditions)
    for trace in recorder.traces:
        hazards = Hazards(trace, prover, conditions.inputs)
        for array in dict.fromkeys(access.cell.array for access in trace.accesses if access.writes):
            if array.layout == ir.Registers():
                facts += owner_facts(array, trace, prover.isl, conditions.inputs)
            else:
                facts += hazards.facts(array)
    return facts
