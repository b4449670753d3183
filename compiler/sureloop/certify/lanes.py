"""Finds the vector loops whose lanes are not independent, and rely on reading before they write."""

from dataclasses import replace

from sureloop.certify import program as model
from sureloop.certify.overlaps import Pair
from sureloop.certify.program import Leaf, Stmt


def with_lanes_in_step(program: Stmt) -> Stmt:
    loops = {leaf.loops[-1] for leaf in model.leaves(program) if _overwrites_reads(leaf)}

    def visit(statement: Stmt) -> Stmt:
        inner = model.map_children(statement, visit)
        if isinstance(inner, model.Loop) and statement in loops:
            return replace(inner, in_step=True)
        return inner

    return visit(program) if loops else program


def _overwrites_reads(leaf: Leaf) -> bool:
    target = leaf.store.target
    reads = [c for c in model.loads(leaf.store.value) if c.buffer is target.buffer and c != target]
    if not reads or not leaf.loops or not leaf.loops[-1].is_vector or leaf.loops[-1].combined:
        return False
    pair, outer, lane = Pair(leaf, leaf), leaf.indices[:-1], leaf.indices[-1:]
    later = pair.both & pair.equal(outer, outer) & pair.before(lane, lane)
    return any(later & pair.equal(read.position, target.position) for read in reads)
