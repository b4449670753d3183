"""Validates a tile's skeleton, for every size and every thread. See `ir/tiles.py`.

Each leaf says which values it reads and writes. The tile then computes what the nest does if:

1. every cell and every value that a leaf names exists, and nothing negative is divided;
2. each read has a write of that value to that cell before it, and no other write can come between;
3. each cell of the output is finished once, after just the steps that it has;
4. threads that have failed can leave at a barrier, before anything uses what they left.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from sureloop.check.gpu.tiles.events import Clock, Event, Trace
from sureloop.ir import build, tiles, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.tiles import DEPTH, EVERY, LEFT, SLICES, SOME, STATE, THREAD, Task, Value
from sureloop.polyhedral.affine import between, equal, is_affine, points, relation
from sureloop.polyhedral.sets import ALL, NONE, Points, intersection, union
from sureloop.rewrites.proposals import Rejected, require

_STEPS = "step", "tested_step"
_LIMITS = *LEFT, DEPTH


@dataclass(frozen=True)
class _Access:
    """One side of an event, in variables of its own."""

    event: Event
    writes: bool
    variables: tuple[ir.Var, ...]
    domain: Points
    clock: Clock
    cell: tuple[Expr, ...]
    value: Value


def validate_tile(task: Task, skeleton: Block) -> None:
    """Raises Rejected."""
    trace = Trace(_known(task))
    trace.follow(skeleton, (THREAD,), between(build.ZERO, THREAD, build.integer(task.threads)), {})
    for event in trace.events:
        _check_ranges(task, event, trace.known & event.domain)
    for division, domain in trace.divisions:
        signs = map(partial(relation, "lt"), division.args, (0, 1))
        require(
            not any(trace.known & domain & each for each in signs), "it divides a negative number"
        )
    for kind in ("finish", *["start"] * (not task.starts_alike)) if task.sides else ("visit",):
        _check_once(task, [event for event in trace.events if event.leaf.kind == kind])
    for early, late in product(trace.events, repeat=2):
        may_fail = early.leaf.kind in (*_STEPS, *["start"] * (not task.starts_alike))
        if may_fail and late.leaf.kind in ("finish", *_STEPS * (early.leaf.kind == "start")):
            require(early.meetings < late.meetings, "a thread that has failed cannot leave")
    # To forget some of what is known is safe, and saves isl many cases.
    trace.known = trace.known.for_some([*SLICES, *SOME, *EVERY]).pruned()
    roughly = replace(trace, known=trace.known.hull()) if task.is_ragged else trace
    for event in trace.events:
        for cell, value in zip(event.leaf.sources, _read_by(task, event), strict=True):
            try:
                _check_read(task, roughly, event, cell, value)
            except Rejected:
                _check_read(task, trace, event, cell, value)


def _known(task: Task) -> Points:
    """A block has some of the depth, which it may share with others."""
    first, last = (build.scale(slice, task.depth) for slice in SLICES)
    known = intersection(relation("ge", limit, 1) for limit in _LIMITS)
    known &= between(build.ZERO, first, DEPTH) & between(first, last, build.add(DEPTH, task.depth))
    if not task.is_ragged:
        return known & equal([*SOME, *EVERY], [build.ZERO, DEPTH] * 2)
    known &= intersection(relation("ge", end, 0) for end in (*SOME, *EVERY))
    return known & relation("le", EVERY[1], DEPTH)


def _check_ranges(task: Task, event: Event, domain: Points) -> None:
    kind, value, sources, target = event.leaf
    cells = [*sources, *filter(None, [target])]
    require(is_affine(*value[1:], *(i for c in cells for i in c.indices)), "an index is not affine")
    require(bool(target) == (kind not in ("finish", "visit")), "a leaf has no place for its result")
    require(
        kind == "move" or (kind == "fetch") == (value.number != STATE), "a leaf has the wrong value"
    )
    require(kind != "fetch" or (target and target.array.shared), "a copy goes to a register")
    for cell in cells:
        for index, length in zip(cell.indices, cell.array.shape, strict=True):
            _require_within(domain, index, build.ZERO, length, f"it goes outside {cell.array.name}")
    for side, lane in enumerate(value.place):
        _require_within(domain, lane, build.ZERO, LEFT[side], "it goes past the output's edge")
    first, last = (build.scale(slice, task.depth) for slice in SLICES)
    if kind == "fetch" or kind in _STEPS:
        _require_within(domain, value.position, build.ZERO, DEPTH, "it goes past the last step")
    if kind in _STEPS:
        _require_within(domain, value.position, first, last, "it takes another block's step")
    if kind == "step":
        _require_within(domain, value.position, *EVERY, "a cell takes a step that it lacks")
    if kind in ("start", "finish"):
        step = ir.Var("step")
        needed = between(first, step, last) & between(SOME[0], step, SOME[1])
        beyond = relation("lt" if kind == "start" else "ge", step, value.position)
        needed &= relation("lt", step, DEPTH)
        require(not domain & needed & beyond, "a step is left out")


def _require_within(domain: Points, value: Expr, start: Expr, stop: Expr, problem: str) -> None:
    outside = relation("lt", value, start), relation("ge", value, stop)
    require(not any(domain & side for side in outside), problem)


def _check_once(task: Task, events: list[Event]) -> None:
    require(len(events) == 1, "the cells are not dealt out in one place")
    (event,) = events
    is_dealt = _covers(task, event, event.leaf.value.place)
    require(is_dealt, "a cell of the output is left out, or is taken twice")


def _covers(task: Task, event: Event, place: Sequence[Expr]) -> bool:
    """Whether the instances come once to each cell of the tile that exists, and stay in the tile.

    A whole tile has as many instances as cells, and no two share one. To count is much quicker
    than to solve for the thread that has a cell.
    """
    domain, variables = event.domain, event.variables
    whole = (domain & equal(LEFT, [*map(build.integer, task.lanes)])).for_some(LEFT)
    if len(place) != 2 or not whole.only(variables) <= whole:
        return False
    lanes = list(zip(place, task.lanes, LEFT, strict=True))
    if not all(set(variables).issuperset(walk.variables(lane)) for lane in place):
        return False
    if any(whole & (relation("lt", lane, 0) | relation("ge", lane, n)) for lane, n, _ in lanes):
        return False
    others = {var: ir.Var(var.name) for var in variables}
    twice = whole & whole.rename(others)
    twice &= equal(place, [walk.substitute(lane, dict(others.items())) for lane in place])
    if any(twice & relation("lt", *pair) for pair in others.items()):
        return False
    existing = whole & intersection(relation("lt", lane, left) for lane, _, left in lanes)
    return _least_count(task, event) == math.prod(task.lanes) and existing <= domain <= whole


def _least_count(task: Task, event: Event) -> int:
    """Of its instances in a whole tile."""
    count, trips = task.threads, ir.Var("trips")
    around = equal(LEFT, [*map(build.integer, task.lanes)])
    around &= between(build.ZERO, THREAD, build.integer(task.threads))
    for loop in event.loops:
        lengths = around & relation("eq", trips, build.subtract(loop.stop, loop.start))
        count *= max(lengths.lowest(trips) or 0, 0)
        around &= between(loop.start, loop.index, loop.stop)
    return count


def _read_by(task: Task, event: Event) -> list[Value]:
    kind, value = event.leaf[:2]
    if kind not in _STEPS:
        return [value] * (kind in ("move", "finish"))
    pairs = enumerate(task.sides)
    return [
        value,
        *(tiles.operand(n, side, value.place[side], value.position) for n, side in pairs),
    ]


def _access(trace: Trace, event: Event, cell: ir.Load, value: Value, writes: bool) -> _Access:
    names = {var: ir.Var(var.name) for var in event.variables}

    def own(*exprs: Expr) -> tuple[Expr, ...]:
        return tuple(walk.substitute(expr, dict(names.items())) for expr in exprs)

    return _Access(
        event,
        writes,
        tuple(names.values()),
        event.domain.rename(names) if writes else trace.known & event.domain.rename(names),
        Clock(*own(*event.clock)),
        own(*trace.scopes[cell.array], *cell.indices),
        Value(value.number, *own(*value[1:])),
    )


def _writes(trace: Trace, array: ir.Array) -> list[_Access]:
    found = []
    for event in trace.events:
        kind, value, _, target = event.leaf
        if target and target.array is array:
            value = value._replace(position=build.add(value.position, int(kind in _STEPS)))
            found.append(_access(trace, event, target, value, writes=True))
    return found


def _check_read(task: Task, trace: Trace, event: Event, cell: ir.Load, value: Value) -> None:
    read, array = _access(trace, event, cell, value, writes=False), cell.array
    writes, others = _writes(trace, array), _writes(trace, array)
    require(all(w.value.number == read.value.number for w in writes), "an array holds two values")
    too_early = f"a read of {array.name} may come before its value"
    if array.shared and len(writes) == 1 and read.value.number == STATE:
        tries = (_is_handed_over(task, writes[0], read, is_exact) for is_exact in (False, True))
        return require(any(tries), too_early)
    # Most values are alike before they are moved back from the edge, which is much quicker to see.
    for is_exact in False, True:
        sources = [
            read.domain
            & w.domain
            & equal(w.cell, read.cell)
            & _alike(w, read, is_exact)
            & _precedes(w, read)
            for w in writes
        ]
        pairs = zip(sources, writes, strict=True)
        if is_served := read.domain <= union(s.for_some(w.variables) for s, w in pairs):
            break
    require(is_served, too_early)
    for other in others:
        meeting = read.domain & other.domain & equal(other.cell, read.cell)
        if not (meeting := meeting & _precedes(read, other, holds=False)):
            continue
        require(not meeting & _precedes(other, read, holds=False), f"threads race on {array.name}")
        for source, write in zip(sources, writes, strict=True):
            if late := meeting & source & _precedes(other, write, holds=False):
                changes = late & _alike(other, read, is_exact, holds=False)
                require(not changes, f"a cell of {array.name} is overwritten before it is read")


def _is_handed_over(task: Task, write: _Access, read: _Access, is_exact: bool) -> bool:
    """Through an array that has a cell for each of the tile's, and is written in one place."""
    meeting = read.domain & write.domain & equal(write.cell, read.cell)
    if meeting & _alike(write, read, is_exact, False) or meeting & _precedes(write, read, False):
        return False
    ends = zip(read.cell * 2, (*map(build.integer, task.lanes), *LEFT), strict=False)
    is_inside = not any(read.domain & relation("ge", *pair) for pair in ends)
    assert (target := write.event.leaf.target)
    return _covers(task, write.event, target.indices) and is_inside


def _alike(one: _Access, other: _Access, is_exact: bool, holds: bool = True) -> Points:
    found = list(zip(one.value[1:], other.value[1:], strict=True))
    # A state may be past the last step, and is then another than the one before that step.
    for k, end in enumerate(() if is_exact else LEFT if one.value.number == STATE else _LIMITS):
        found[k] = _unclamped(found[k][0], end), _unclamped(found[k][1], end)
    return points(build.all_of(build.compare("eq", *pair) for pair in found), holds)


def _unclamped(coordinate: Expr, limit: Expr) -> Expr:
    match coordinate:
        case ir.Op("min", (raw, last)) if build.subtract(limit, last) == build.ONE:
            return raw
    return coordinate


def _precedes(first: _Access, second: _Access, holds: bool = True) -> Points:
    """Whether the first is over before the second begins. A leaf reads before it writes."""
    one, other = first.event, second.event
    is_same_thread = build.compare("eq", first.variables[0], second.variables[0])
    if one.leaf.kind == "fetch":
        group, clock = first.clock.commits, second.clock
        has_landed = build.all_of([is_same_thread, build.compare("lt", group, clock.landed)])
        return points(
            build.any_of([build.compare("lt", group, clock.published), has_landed]), holds
        )
    in_order: Expr = (
        build.TRUE if (one.number, first.writes) < (other.number, second.writes) else build.FALSE
    )
    shared = [
        k
        for k, (a, b) in enumerate(zip(one.variables, other.variables, strict=False))
        if k and a is b
    ]
    for k in reversed(shared):
        a, b = first.variables[k], second.variables[k]
        tied = build.all_of([build.compare("eq", a, b), in_order])
        in_order = build.any_of([build.compare("lt", a, b), tied])
    parted = build.compare("lt", first.clock.barriers, second.clock.barriers)
    if not first.domain & second.domain & points(parted, holds=False):
        return ALL if holds else NONE
    return points(build.any_of([parted, build.all_of([is_same_thread, in_order])]), holds)
