"""Gives most of a sum down long columns to a grid, whose warps read along the rows.

    for j blocks:                  ->  for g, j grid: parts[g, j] = sum of a[g::groups, j]
      for i team: s = s + a[i, j]      for j blocks:
                                         for g team: s = s + parts[g, j]

Each thread folds some evenly spaced rows of its columns. The teams then fold only those results.
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Mode, Stmt
from sureloop.lower.gpu.places import parts, with_values
from sureloop.lower.gpu.tags import is_loop
from sureloop.lower.reductions import identity, joined
from sureloop.lower.threads import trip_count

_FEW_COLUMNS, _MANY_ROWS = 65536, 16384
_LEAST_ROWS = 32  # for each thread
_MOST_RESULTS = 1 << 20


def fold_columns_on_grids(block: Block) -> Block:
    done: list[Stmt] = []
    for statement in block:
        if not is_loop(statement, *ir.ON_GPU) and not isinstance(statement, ir.Launch):
            done.append(walk.map_blocks(statement, fold_columns_on_grids))
        elif is_loop(statement, Mode.BLOCKS) and (rows := _first_fold(statement)):
            done += _in_two_launches(statement, rows)
        else:
            done.append(statement)
    return tuple(done)


def _first_fold(columns: ir.For) -> ir.For | None:
    """A team's loop that cannot fail, and that needs nothing of its task but the column."""
    if columns.tag.lanes == 1 or columns.reductions:
        return None
    private = set(walk.declared_arrays(columns.body))
    for loop in walk.statements(columns.body):
        if is_loop(loop, Mode.TEAM):
            break
        is_start = isinstance(loop, ir.Store) and loop.target.array in private
        if not (is_start or isinstance(loop, ir.Local)) or walk.has_guard(*walk.expressions(loop)):
            return None
    else:
        return None
    own = {*walk.declared_arrays(loop.body), *(scalar for scalar, _ in loop.reductions)}
    written = set(walk.written_arrays(columns.body)) - own
    is_plain = all(
        isinstance(s, ir.Store | ir.If | ir.Let | ir.Local) for s in walk.statements(loop.body)
    )
    guards = (e.guard for e in walk.all_expressions(loop.body) if isinstance(e, ir.Op))
    if not is_plain or any(guard and guard.raises for guard in guards):
        return None
    is_alone = written.isdisjoint(cell.array for cell in walk.cells(loop.body))
    is_box = columns.index not in walk.variables(loop.start, loop.stop)
    return loop if loop.reductions and is_alone and is_box else None


def _in_two_launches(columns: ir.For, rows: ir.For) -> Block:
    height, width, groups = map(ir.Var, ("height", "width", "groups"))
    group, again, column, step = map(ir.Var, ("group", "group", "column", "step"))
    own = {scalar: ir.Array(scalar.name, scalar.type) for scalar, _ in rows.reductions}
    results = {s: ir.Array(f"{s.name}_parts", s.type, (groups, width)) for s in own}
    starts, saves, joins = [], [], []
    for scalar, combine in rows.reductions:
        starts.append(ir.Store(ir.Load(own[scalar]), identity(combine, scalar.type)))
        saves.append(ir.Store(ir.Load(results[scalar], (group, column)), ir.Load(own[scalar])))
        saved = ir.Load(results[scalar], (again, build.subtract(columns.index, columns.start)))
        joins.append(ir.Store(ir.Load(scalar), joined(combine, ir.Load(scalar), saved)))

    places = {
        rows.index: build.add(rows.start, build.add(group, build.op("mul", step, groups))),
        columns.index: build.add(columns.start, column),
    }
    body = walk.substitute_block(walk.replace_arrays(walk.clone(rows.body), own), places)
    count = parts(build.subtract(height, group), groups)
    steps = ir.For(step, build.ZERO, count, body, ir.Tag(copies=4))
    task = ir.Local(tuple(own.values()), (*starts, steps, *saves))
    lanes = ir.Tag(Mode.GRID, max(columns.tag.lanes // 2, 1))
    along = ir.For(column, build.ZERO, width, (task,), lanes)
    first = ir.For(group, build.ZERO, groups, (along,), ir.Tag(Mode.GRID))

    def shortened(loop: Stmt) -> Block:
        if isinstance(loop, ir.For) and loop.index is rows.index:
            return (replace(rows, index=again, start=build.ZERO, stop=groups, body=tuple(joins)),)
        return (loop,)

    second = walk.rewrite_statements((columns,), shortened)
    affordable = parts(build.integer(_MOST_RESULTS), build.op("max", width, 1))
    values = {height: trip_count(rows), width: trip_count(columns)}
    values[groups] = build.op("min", parts(height, _LEAST_ROWS), affordable)
    is_tall = build.compare("lt", width, _FEW_COLUMNS), build.compare("ge", height, _MANY_ROWS)
    both = walk.clone((ir.Local(tuple(results.values()), (first, *second)),))
    return with_values(values, (ir.If(build.all_of(is_tall), both, (columns,)),))
