"""Vectorised search: tests 32 iterations at once, and skips them if none would do anything.

    for i in 0..n:                        ->  for each stretch of 32:
      if x[i] > best: best, at = x[i], i        if any(x[stretch] > best):
                                                  for i in stretch: ...

Until an iteration has an effect, each sees the memory that the first saw. So a stretch with no
trigger changes nothing, and any other runs as it was written.
"""

from dataclasses import replace

from sureloop.ir import build, intervals, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.targets import Setting
from sureloop.ir.triggers import triggers
from sureloop.language.annotations import Intent
from sureloop.language.types import BOOL
from sureloop.polyhedral.affine import is_affine
from sureloop.polyhedral.region import Surroundings
from sureloop.polyhedral.sets import OutOfBudget, budget
from sureloop.transform.if_conversion import always_exists, wrapping
from sureloop.transform.regions import descend

_STRETCH = 32
_STREAK, _RETESTED_EVERY = 8, 64
_SAFE_BOUNDS = -(1 << 61), 1 << 61
_OPERATIONS_PER_LOOP = 200_000


def vectorise_searches(block: Block, known: Surroundings, setting: Setting) -> Block:
    def inner(body: Block, known: Surroundings) -> Block:
        return vectorise_searches(body, known, setting)

    done: list[Stmt] = []
    for statement in block:
        mode = statement.tag.mode if isinstance(statement, ir.For) else ir.Mode.SERIAL
        if mode not in (ir.Mode.VECTOR, ir.Mode.JAM) and _has_search(statement):
            within = replace(known, threaded=known.threaded or mode is not ir.Mode.SERIAL)
            statement = _vectorised(statement, known, setting) or descend(statement, within, inner)
        elif isinstance(statement, ir.Check):
            known = known.given(statement.condition)
        done.append(statement)
    return tuple(done)


def _has_search(outer: Stmt) -> bool:
    loops = (s for s in walk.statements((outer,)) if isinstance(s, ir.For) and s.tag == ir.Tag())
    return any(triggers(loop.body, loop.index) for loop in loops)


def _vectorised(loop: Stmt, known: Surroundings, setting: Setting) -> Stmt | None:
    if not isinstance(loop, ir.For) or loop.tag != ir.Tag():
        return None
    if not has_safe_bounds(loop, known, 2 * _STRETCH):
        return None
    conditions = triggers(loop.body, loop.index)
    if not conditions or not setting.knob("skim", 1):
        return None
    cells = [e for e in walk.subexpressions(*conditions) if isinstance(e, ir.Load)]
    moving = [cell for cell in cells if loop.index in walk.variables(cell)]
    if not moving or not all(setting.is_in_a_run(cell, loop.index) for cell in moving):
        return None
    # The first iteration reads these in any case.
    certain = walk.certain_loads(conditions[0]).difference(moving)
    if not may_read_early([cell for cell in cells if cell not in certain], loop, known):
        return None
    values = [e for c in conditions for e in walk.subexpressions(c) if e.type.is_float]
    widest = max(e.type.bytes for e in (*values, *moving) if loop.index in walk.variables(e))
    lanes = min(setting.machine.vector_bytes // widest, _STRETCH)
    inside, written = walk.statements(loop.body), walk.written_arrays(loop.body)
    is_filter = not any(isinstance(s, ir.Exit) for s in inside) and all(
        c.array not in written for c in cells
    )
    return _in_stretches(loop, walk.rewrite(build.any_of(conditions), wrapping), lanes, is_filter)


def has_safe_bounds(loop: ir.For, known: Surroundings, trips: int) -> bool:
    """Whether it may have that many iterations, and its bounds are far from overflow."""
    if not is_affine(loop.start, loop.stop):
        return False
    ends = [intervals.interval(end, known.range_of) for end in (loop.start, loop.stop)]
    is_safe = all(intervals.contains(_SAFE_BOUNDS, end) for end in ends)
    return is_safe and ends[1][1] - ends[0][0] >= trips


def may_read_early(cells: list[ir.Load], loop: ir.For, known: Surroundings) -> bool:
    """In every iteration of the loop, whether or not the source gets there."""
    inside = known.inside(loop.index, loop.start, loop.stop)
    try:
        with budget(_OPERATIONS_PER_LOOP):
            return all(_is_steady(cell, inside) for cell in cells)
    except OutOfBudget:
        return False


def _is_steady(cell: ir.Load, known: Surroundings) -> bool:
    """Another thread may write a cell that the source does not read."""
    may_change = known.threaded and bool(cell.indices) and cell.array.intent is not Intent.IN
    return not may_change and always_exists(cell, known.facts)


def _in_stretches(loop: ir.For, trigger: Expr, lanes: int, is_filter: bool) -> Stmt:
    """A filter may want most iterations. After a streak of stretches that it did, it tests few."""
    number, index = ir.Var(f"{loop.index.name}_stretch"), replace(loop.index)
    start = build.add(loop.start, build.scale(number, _STRETCH))
    stop = build.add(start, _STRETCH)
    wanted = ir.Load(ir.Array("wanted", BOOL))
    trigger = walk.substitute(trigger, {loop.index: index})
    note = ir.Store(wanted, ir.Op("or", (wanted, trigger), BOOL))
    tag = ir.Tag(ir.Mode.VECTOR, lanes, min(_STRETCH // lanes, 4))
    test = ir.For(index, start, stop, (note,), tag, ((wanted.array, "or"),))
    steps: Block = (
        ir.Store(wanted, build.compare("gt", stop, loop.stop)),
        ir.If(build.negate(wanted), (test,)),
        ir.If(wanted, (replace(loop, start=start, stop=build.op("min", stop, loop.stop)),)),
    )
    span = build.add(build.subtract(loop.stop, loop.start), _STRETCH - 1)
    count = build.op("floordiv", span, _STRETCH)
    if not is_filter:
        return ir.For(number, build.ZERO, count, (ir.Local((wanted.array,), steps),))
    streak = ir.Load(ir.Array("streak", number.type))
    is_trusted = build.compare("ge", build.op("mod", streak, _RETESTED_EVERY), _STREAK)
    steps = (
        ir.Store(wanted, build.any_of([is_trusted, build.compare("gt", stop, loop.stop)])),
        *steps[1:],
        ir.Store(streak, build.op("select", wanted, build.op("add", streak, 1), 0)),
    )
    stretches = ir.For(number, build.ZERO, count, (ir.Local((wanted.array,), steps),))
    return ir.Local((streak.array,), (ir.Store(streak, build.ZERO), stretches))
