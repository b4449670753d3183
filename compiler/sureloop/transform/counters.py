"""Drops the overflow guard of a count that the loops around it keep far below its type's limit.

    for b: bins[b] = 0                 ->  for b: bins[b] = 0
    for i: bins[k[i]] = bins[k[i]] +! 1    for i: bins[k[i]] = bins[k[i]] + 1

Every store to the array is a constant, or adds a constant or a bool to one of its cells. So no
cell is larger than the sum of those constants, each times the most that its store can run.
"""

import math
from collections import defaultdict
from dataclasses import replace

from sureloop.ir import build, intervals, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.language.annotations import Intent
from sureloop.polyhedral.region import Surroundings


def drop_counters_guards(function: ir.Function, known: Surroundings) -> Block:
    most: dict[ir.Array, float] = defaultdict(int)
    _bound(function.body, known, 1, most)
    fresh = {a for s in walk.statements(function.body) if type(s) is ir.Local for a in s.arrays}
    fresh |= {array for array in function.arrays if array.intent is Intent.OUT}
    safe = {a for a in fresh if a.type.kind == "i" and most.get(a, math.inf) <= a.type.highest}

    def unguarded(store: Stmt) -> Block:
        if isinstance(store, ir.Store) and store.target.array in safe and _step(store):
            assert isinstance(store.value, ir.Op)
            return (replace(store, value=replace(store.value, guard=build.WRAPS)),)
        return (store,)

    return walk.rewrite_statements(function.body, unguarded) if safe else function.body


def _step(store: ir.Store) -> int | None:
    match store.value:
        case ir.Op("add" | "sub", (ir.Load(array), term)) if array is store.target.array:
            if isinstance(term, ir.Op) and term.name == "cast" and term.args[0].type.is_bool:
                return 1
            return abs(build.constant_of(term) or 0) or None
    return None


def _bound(block: Block, known: Surroundings, runs: float, most: dict[ir.Array, float]) -> None:
    """The block runs at most `runs` times."""
    for statement in block:
        for cell in walk.targets(statement):
            if not isinstance(statement, ir.Store):
                most[cell.array] = math.inf
            elif (value := build.constant_of(statement.value)) is not None:
                most[cell.array] += abs(value)
            else:
                most[cell.array] += (_step(statement) or math.inf) * runs
        inside, count = known, math.inf if isinstance(statement, ir.Forever) else runs
        if isinstance(statement, ir.For):
            low = intervals.interval(statement.start, known.range_of)[0]
            high = intervals.interval(statement.stop, known.range_of)[1]
            inside, count = (
                known.ranging({statement.index: (low, max(low, high))}),
                runs * max(high - low, 1),
            )
        for inner in walk.blocks(statement):
            _bound(inner, inside, count, most)
