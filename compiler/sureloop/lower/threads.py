"""Merges nested threaded loops into one, and gives a threaded reduction its partial results.

for i in 0..n threads:  ->  for g in 0..groups threads:
  s = s + x[i]                part = 0; for i in group g: part = part + x[i]
                              parts[g] = part
                            for g in 0..groups: s = s + parts[g]
"""

from dataclasses import replace
from typing import TypeGuard

from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import trip_count
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.reductions import partials
from sureloop.language.types import INT

# The groups are the same for any number of threads, and so are the result's bits.
_GROUP_LIMIT = 256


def lower_threads(block: Block, at: Position) -> Block:
    return walk.rewrite_statements(merge_all(block, ir.Mode.THREADS, at), _split)


def merge_all(block: Block, mode: ir.Mode, at: Position) -> Block:
    flat: list[Stmt] = []
    for old in block:
        flat += merged(old, at) if isinstance(old, ir.For) and old.tag.mode is mode else (old,)
    return tuple(walk.map_blocks(new, lambda inner: merge_all(inner, mode, at)) for new in flat)


def _split(loop: Stmt) -> Block:
    if _is_threaded(loop) and loop.reductions:
        return in_groups(loop, _GROUP_LIMIT, ir.Tag())
    return (loop,)


def _is_threaded(loop: Stmt) -> TypeGuard[ir.For]:
    return isinstance(loop, ir.For) and loop.tag.mode is ir.Mode.THREADS


def merged(outer: ir.For, at: Position) -> Block:
    """One loop for this one and those straight inside it that run in the same way."""
    loops = [outer]
    while len(loops[-1].body) == 1 and isinstance(inner := loops[-1].body[0], ir.For):
        depends = {loop.index for loop in loops} & set(walk.variables(inner.start, inner.stop))
        differs = (inner.tag.mode, inner.reductions) != (outer.tag.mode, outer.reductions)
        if differs or depends or ir.Claim.TASKS in (inner.claim, outer.claim):
            break
        loops.append(inner)
    if len(loops) == 1:
        return (outer,)
    task, values = ir.Var("task"), dict[ir.Var, Expr]()
    guard = ir.Guard("overflow", "the loops have fewer than 2**63 iterations", at)
    counts: list[Expr] = []
    for loop in loops:
        if (trips := build.constant_of(build.subtract(loop.stop, loop.start)) or 0) > 0:
            counts.append(build.integer(trips))
        else:
            counts.append(var := ir.Var(f"{loop.index.name}_count"))
            values[var] = trip_count(loop)
    body, rest, total = loops[-1].body, build.as_int(task), build.as_int(build.ONE)
    for loop, count in reversed(list(zip(loops, counts, strict=True))):
        digit = rest if loop is outer else build.op("mod", rest, count)
        body = (ir.Let(loop.index, build.add(loop.start, digit), body),)
        rest = build.op("floordiv", rest, count)
        total = _times(count, total, guard)
    block: Block = (replace(outer, index=task, start=build.ZERO, stop=total, body=body),)
    for var, value in values.items():
        block = (ir.Let(var, value, block),)
    return block


def _times(count: Expr, total: Expr, guard: ir.Guard) -> Expr:
    product = (build.constant_of(count) or 0) * (build.constant_of(total) or 0)
    if 0 < product <= INT.highest:
        return build.integer(product)
    return count if total == build.ONE else ir.Op("mul", (count, total), INT, guard)


def in_groups(loop: ir.For, group_limit: int, joining: ir.Tag) -> Block:
    """Each group of iterations has its own partial results, and a second loop joins them."""
    count, length, groups = ir.Var("count"), ir.Var("group_length"), ir.Var("groups")
    group, again = ir.Var("group"), ir.Var("group")
    parts = partials(loop.reductions, (build.integer(group_limit),), (group,), (again,))
    first = build.op("mul", group, length)
    last = build.op("min", build.op("add", first, length), count)
    bounds = build.add(loop.start, first), build.add(loop.start, last)
    work = ir.For(
        group, build.ZERO, groups, parts.task(ir.For(loop.index, *bounds, loop.body)), loop.tag
    )
    reductions = () if joining == ir.Tag() else loop.reductions
    join = ir.For(again, build.ZERO, groups, parts.joins, joining, reductions)
    block: Block = (ir.Local(parts.arrays, (work, join)),)
    for var, value in (
        (groups, build.op("floordiv", build.add(count, build.subtract(length, 1)), length)),
        (length, build.add(build.op("floordiv", count, group_limit), 1)),
        (count, trip_count(loop)),
    ):
        block = (ir.Let(var, value, block),)
    return block
