"""Deals independent iterations to threads, by filling in a skeleton that has been validated.

for i in 0..n team: body  ->  for step: let i = step * threads + thread
                                if i < n: body
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial, reduce
from typing import NamedTuple

from sureloop.check.gpu import threads
from sureloop.ir import build, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import is_loop
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.lower.gpu.packs import together
from sureloop.lower.unroll_and_jam import renamed
from sureloop.rewrites.proposals import first_accepted, insisting
from sureloop.schedule.gpu.loads import cells_of_sum, loading_first
from sureloop.schedule.gpu.threads import propose_axis, propose_team


class Place(NamedTuple):
    block: Expr
    size: Expr
    thread: Expr


@cache
def _axis(lanes: int, copies: int) -> threads.Axis:
    with insisting("the threads of a grid"):
        threads.validate_axis(axis := propose_axis(lanes, copies), lanes * copies > 1)
    return axis


@cache
def _team(team: threads.Team, loads_first: bool) -> Block:
    with insisting("the threads of a team"):
        threads.validate_team(team, skeleton := propose_team(team, loads_first))
    return walk.rewrite_block(skeleton, _by_shifting)


def _by_shifting(expr: Expr) -> Expr:
    match expr:
        case ir.Op("floordiv", (count, threads.SIZE)):
            return build.op("cuda_shapes::for_each_thread", count)
    return expr


def deal(loop: ir.For, slot: ir.Var | None = None) -> Block:
    """A TEAM loop. `slot` numbers a thread's own iterations, if it has only a few steps."""
    base, slots = (build.ZERO, places.STEPS_PER_THREAD) if slot else (places.base_of(loop), 0)
    team = threads.Team(loop.tag.lanes, loop.tag.copies, base != loop.start, slots)
    skeleton = _team(team, loads_first=not slot and bool(cells_of_sum(loop.body)))
    place = Place(build.ZERO, places.threads(0), places.thread(0))
    return _filled(_placed(skeleton, loop, place), loop, [loop.index, *filter(None, [slot])])


def counts_along(loop: ir.For, size: Expr, is_along_x: bool) -> tuple[Expr, Expr]:
    """Of the threads, and of the blocks of that size."""
    axis, rule = _axis_of(loop, is_along_x), _placing(loop, Place(build.ZERO, size, build.ZERO))
    return walk.rewrite(axis.threads, rule), walk.rewrite(axis.blocks, rule)


def deal_box(loops: Sequence[ir.For], own: Sequence[Place]) -> Block:
    """The product of the loops' skeletons. A thread is whole along every one, or at an edge."""
    firsts, choices = dict[ir.Var, Expr](), []
    for loop, place in zip(loops, own, strict=True):
        (first,) = _placed(((axis := _axis_of(loop, loop is loops[-1])).first,), loop, place)
        assert isinstance(first, ir.Let)
        firsts[first.var] = first.value
        choices.append(axis._replace(first=first).choice)
    whole, edge = (reduce(_product, side) for side in zip(*map(walk.blocks, choices), strict=True))
    has_edge = any(loop.tag.lanes * loop.tag.copies > 1 for loop in loops)
    choice = ir.If(build.all_of(each.condition for each in choices), whole, edge * has_edge)
    return _filled(build.with_values(firsts, (choice,)), loops[-1], [loop.index for loop in loops])


def _product(outer: Block, inner: Block) -> Block:
    def at_leaves(block: Block, code: Callable[[tuple[Expr, ...]], Block]) -> Block:
        return walk.rewrite_statements(block, lambda s: code(s.args) if threads.is_leaf(s) else [s])

    return at_leaves(outer, lambda a: at_leaves(inner, lambda b: (threads.leaf(*a, *b),)))


def _axis_of(loop: ir.For, is_along_x: bool) -> threads.Axis:
    """Along y and z, a thread's copies are neighbours."""
    lanes, copies = loop.tag.lanes, loop.tag.copies
    return _axis(lanes, copies) if is_along_x else _axis(lanes * copies, 1)


def _placing(loop: ir.For, place: Place) -> Callable[[Expr], Expr]:
    names = threads.START, threads.STOP, threads.BLOCK, threads.SIZE, threads.THREAD
    values = dict[Expr, Expr](zip(names, (loop.start, loop.stop, *place), strict=True))
    return lambda expr: values.get(expr) or build.folded(expr)


def _placed(skeleton: Block, loop: ir.For, place: Place) -> Block:
    own = walk.clone(skeleton, lambda name: name.format(loop.index.name))
    return walk.rewrite_block(own, _placing(loop, place))


def _filled(skeleton: Block, loop: ir.For, indices: list[ir.Var]) -> Block:
    def fill(statement: Stmt) -> Block:
        copies = list(_unrolled(statement))
        leaves = [s.args for s in walk.statements(copies) if threads.is_leaf(s)]
        if all(map(threads.is_leaf, copies)):
            points = [dict(zip(indices, values, strict=True)) for values in leaves]
            return (
                together(loop.body, points)
                if points[1:]
                else renamed(loop.body, dict(points[0].items()))
            )
        plain = tuple(walk.map_blocks(c, lambda b: _filled(b, loop, indices)) for c in copies)
        if not copies[1:] or indices[1:]:
            return plain
        last = [index for (index,) in leaves]
        validate = partial(threads.validate_early_loads, loop, last, plain)
        return first_accepted("an early load", [loading_first(loop, last)], validate) or plain

    return tuple(new for statement in skeleton for new in fill(statement))


def _unrolled(loop: Stmt) -> Iterator[Stmt]:
    if not is_loop(loop, ir.Mode.JAM):
        yield loop
        return
    for number in range(*build.constants_of(loop.start, loop.stop)):
        copy = walk.substitute_block(loop.body, {loop.index: build.integer(number)})
        yield from (new for s in walk.rewrite_block(copy, build.folded) for new in _unrolled(s))
