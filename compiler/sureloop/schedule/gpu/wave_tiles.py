"""Tiles a sweep in which each cell waits for its neighbours, as in Gauss-Seidel or an alignment.

    for i:             ->  for each diagonal of tiles, a launch:
      for j: cell(i, j)      for each tile on it, a team:
                               for each diagonal of its cells, then a barrier:
                                 for i, a thread: cell(i, diagonal - i)

A barrier costs a small part of a launch. A third loop, over sweeps, is tiled too.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import product

from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Mode
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.gpu.costs import Option
from sureloop.schedule.gpu.orders import is_in_order
from sureloop.schedule.gpu.shapes import is_short
from sureloop.schedule.nest import Axis, Nest
from sureloop.schedule.plan import Plan
from sureloop.schedule.skewing import SKEW_LIMIT, diagonals, plus

_SIDE, _SWEEPS = 32, 8


def in_wave_tiles(
    analyst: Analyst, nest: Nest, on_thread: Callable[[Nest], Option]
) -> Option | None:
    axes = [axis for axis in nest.common if not is_short(axis)]
    if len(axes) not in (2, 3) or any(axis.limit for axis in axes):
        return None
    if not (skewed := _permutable(nest, axes)):
        return None
    wave = plus(skewed[-1], skewed[:-1], 1)
    front = nest.swapped(axes[-1], wave).exactly_inside(wave)
    if any(map(front.carried, axes[:-1])):
        return None
    for axis in axes[:-1]:
        front = front.inside(axis)
    if not all(map(is_short, (a for own in front.axes.values() for a in own))):
        return None
    if not is_in_order(front):
        return None

    knob = analyst.setting.knob
    sizes = [knob("wave_sweeps", _SWEEPS) for _ in axes[2:]]
    sizes += knob("wave_rows", _SIDE), knob("wave_columns", _SIDE)
    tiles = [axis.tiles(size) for axis, size in zip(skewed, sizes, strict=True)]
    *tasks, diagonal = tiles
    for axis in tasks:
        diagonal = diagonals(axis, diagonal)
    numbers: list[ir.Expr] = [axis.index for axis in tasks]
    numbers.append(reduce(build.subtract, numbers, build.as_int(diagonal.index)))
    *outer, last = map(_within_tile, skewed, numbers, sizes)

    cell = on_thread(front)
    plan = cell.plan
    for axis in reversed(outer):
        plan = _constant_loop(axis, plan, Mode.TEAM)
    step = cell.dealt(plan, math.prod(sizes[:-1]))
    steps = replace(plus(last, outer, 1), index=ir.Var("wave"), trips=sum(sizes) - len(outer))
    tile = step.repeated(_constant_loop(steps, plan, Mode.SERIAL), steps.trips)
    plan, count = tile.plan, sum(axis.trips for axis in tiles) - len(tasks)
    for axis in reversed(tasks):
        plan = axis.band(plan, ir.Tag(Mode.BLOCKS))
    launch = tile.launched(plan, math.prod(axis.trips for axis in tiles) / count)
    return launch.repeated(diagonal.band(plan), count)


def _permutable(nest: Nest, axes: list[Axis]) -> list[Axis] | None:
    """Each axis, skewed by the outer ones as little as lets nothing run backward along it."""
    skewed = []
    for depth, axis in enumerate(axes):
        for factors in sorted(product(range(SKEW_LIMIT + 1), repeat=depth), key=sum):
            tried = axis
            for outer, factor in zip(axes, factors, strict=False):
                tried = plus(tried, [outer], factor)
            if nest.runs_forward(tried):
                skewed.append(tried)
                break
        else:
            return None
    return skewed


def _within_tile(axis: Axis, number: ir.Expr, size: int) -> Axis:
    start = build.scale(number, size)
    values = {s: build.subtract(value, start) for s, value in axis.values.items()}
    return replace(axis, values=values, trips=size)


def _constant_loop(axis: Axis, body: Plan, mode: Mode) -> Plan:
    """Exact bounds would cost more than the idle threads, and a team shares only a box."""
    return replace(axis.band(body, ir.Tag(mode)), trips=axis.trips)
