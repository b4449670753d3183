"""Gives most of a sum down long columns to a grid, whose warps read along the rows.

    for j blocks:                  ->  for g, j grid: parts[g, j] = sum of a[g::groups, j]
      for i team: s = s + a[i, j]      for j blocks:
                                         for g team: s = s + parts[g, j]

Each thread folds some evenly spaced rows of its columns. The teams then fold only those results.
"""

from dataclasses import replace
from functools import partial

from sureloop.check.gpu.folds import validate_column_sum
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import rewrite_nests, trip_count
from sureloop.ir.nodes import Block, Mode
from sureloop.ir.reductions import partials
from sureloop.rewrites.proposals import first_accepted
from sureloop.schedule.gpu.columns import first_fold, plan_for


def fold_columns_on_grids(block: Block) -> Block:
    return rewrite_nests(block, Mode.BLOCKS, _in_two_launches)


def _in_two_launches(columns: ir.For) -> Block | None:
    validate = partial(validate_column_sum, columns)
    if not (rows := first_accepted("a column sum", first_fold(columns), validate)):
        return None
    height, width, groups = map(ir.Var, ("height", "width", "groups"))
    group, again, column, step = map(ir.Var, ("group", "group", "column", "step"))
    wanted, is_tall, tag = plan_for(columns, height, width)
    own_part = again, build.subtract(columns.index, columns.start)
    parts = partials(rows.reductions, (groups, width), (group, column), own_part, False)

    row = build.add(rows.start, build.add(group, build.op("mul", step, groups)))
    places = {rows.index: row, columns.index: build.add(columns.start, column)}
    count = build.parts(build.subtract(height, group), groups)
    steps = ir.For(step, build.ZERO, count, rows.body, ir.Tag(copies=4))
    along = ir.For(column, build.ZERO, width, walk.substitute_block(parts.task(steps), places), tag)
    first = walk.clone((ir.For(group, build.ZERO, groups, (along,), ir.Tag(Mode.GRID)),))

    short = replace(rows, index=again, start=build.ZERO, stop=groups, body=parts.joins)
    second = walk.rewrite_statements((columns,), lambda s: (short if s == rows else s,))
    both = walk.clone((ir.Local(parts.arrays, (*first, *second)),))
    values = {height: trip_count(rows), width: trip_count(columns)}
    values[groups] = build.op("max", wanted, 1)
    return build.with_values(values, (ir.If(is_tall, both, (columns,)),))
