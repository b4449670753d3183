"""Launches a box of GRID loops: the last along x, the one before along y, and the rest along z.

A thread does `lanes` neighbouring iterations of each loop, `copies` times. Its copies along x lie
a block's width apart, so that a warp's accesses stay together; along y and z they are neighbours.
"""

from dataclasses import replace
from functools import reduce
from itertools import product

from sureloop.errors import Position
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import INT
from sureloop.lower.gpu import places
from sureloop.lower.gpu.boxes import perfect_nest
from sureloop.lower.gpu.packs import together
from sureloop.lower.gpu.places import parts, with_values
from sureloop.lower.guards import flatten_guards
from sureloop.lower.threads import trip_count
from sureloop.lower.unroll_and_jam import renamed

# Threads along x, if a block has rows enough: to turn squares, to share neighbours, and otherwise.
_TURNING_WIDTH, _STENCIL_WIDTH = 8, 64


def launch_grid(nest: ir.For, at: Position) -> Block:
    loops = perfect_nest(nest)
    *outer, x = loops
    y, planes = (outer[-1], outer[:-1]) if outer else (None, [])
    needed = {loop.index: ir.Var(f"{loop.index.name}_threads") for loop in loops}
    values = {needed[o.index]: parts(trip_count(o), _each(o)) for o in loops}
    columns, rows = needed[x.index], needed[y.index] if y else build.ONE
    depth, size, width, height = map(ir.Var, ("depth", "block_size", "width", "height"))
    guard = ir.Guard("overflow", "the loops have fewer than 2**63 iterations", at)
    counts: list[Expr] = [needed[loop.index] for loop in planes] or [build.ONE]
    values[depth] = reduce(lambda a, b: ir.Op("mul", (a, b), INT, guard), counts)
    values[size] = build.op("cuda_shapes::block_size", columns, rows, depth)
    values[width] = build.op("cuda_shapes::block_width", size, columns, rows, _width(y))
    values[height] = build.op("floordiv", size, width) if y else build.ONE

    starts: dict[ir.Var, Expr] = {}
    plane = places.block(2)
    for loop in reversed(planes):
        count = needed[loop.index]
        starts[loop.index] = plane if loop is planes[0] else build.op("mod", plane, count)
        plane = build.op("floordiv", plane, count)
    for axis, loop in enumerate([x, *outer[-1:]]):
        before = build.op("mul", places.block(axis), places.threads(axis))
        starts[loop.index] = build.add(build.scale(before, _apart(loop, x)), places.thread(axis))
    firsts = {loop.index: replace(loop.index) for loop in loops}
    placed = {
        firsts[o.index]: build.add(o.start, build.scale(starts[o.index], _side_by_side(o, x)))
        for o in loops
    }
    body = with_values(placed, _one_thread(loops, firsts))
    blocks = parts(columns, width), parts(rows, height) if y else build.ONE, depth
    name = "over_" + "_".join(loop.index.name for loop in loops)
    launch = ir.Launch(name, blocks, (width, height), places.BLOCK_THREADS, body)
    return flatten_guards(with_values(values, (launch,)))


def _each(loop: ir.For) -> int:
    return loop.tag.lanes * loop.tag.copies


def _apart(loop: ir.For, x: ir.For) -> int:
    return loop.tag.copies if loop is x else 1


def _side_by_side(loop: ir.For, x: ir.For) -> int:
    return _each(loop) // _apart(loop, x)


def _width(y: ir.For | None) -> int:
    if y and y.tag.lanes > 1:
        return _TURNING_WIDTH
    return _STENCIL_WIDTH if y and y.tag.copies > 1 else places.BLOCK_THREADS


def _one_thread(loops: list[ir.For], firsts: dict[ir.Var, ir.Var]) -> Block:
    """All of its iterations together, or at an edge those that exist, one by one."""
    x = loops[-1]
    spacing = build.scale(places.threads(0), x.tag.lanes)
    own = [
        [
            build.add(firsts[loop.index], build.add(build.scale(spacing, copy), lane))
            for copy in range(_apart(loop, x))
            for lane in range(_side_by_side(loop, x))
        ]
        for loop in loops
    ]
    whole = build.all_of(
        build.compare("lt", indices[-1], loop.stop)
        for loop, indices in zip(loops, own, strict=True)
    )
    points = [dict(zip(firsts, point, strict=True)) for point in product(*own)]
    if len(points) == 1:
        return (ir.If(whole, renamed(x.body, dict(points[0].items()))),)
    edge = renamed(x.body, {})
    for loop in reversed(loops):
        copy, first = ir.Var("copy"), firsts[loop.index]
        start = build.add(first, build.op("mul", copy, spacing)) if _apart(loop, x) > 1 else first
        stop = build.op("min", build.add(start, _side_by_side(loop, x)), loop.stop)
        edge = (ir.For(loop.index, start, stop, edge),)
        if _apart(loop, x) > 1:
            edge = (ir.For(copy, build.ZERO, build.integer(_apart(loop, x)), edge),)
    return (ir.If(whole, together(x.body, points), edge),)
