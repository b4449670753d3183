"""Splits the sums down long columns into blocks of rows, which threads can share.

    for j in 0..32:                    ->  for b in 0..(n + 511) // 512:
      total = 0                              for j in 0..32:
      for k in 0..n: total += a[k, j]          parts[b, j] = the sum of a[k, j] over block b
      y[j] = total                         for j in 0..32: y[j] = the sum of parts[b, j]

That is done where the columns are few, or where a neighbouring loop goes along the same matrix's
rows. That loop joins the blocks, so that the matrix is read from memory once. Only a sum that may
be reordered is split, and the blocks depend on the lengths alone.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from sureloop.fusion.merging import is_free
from sureloop.fusion.steps import Step, declaring, flattened, is_operation, own_axis
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.ir.updates import update_of
from sureloop.polyhedral.affine import is_affine

# A block's rows, for a few sums, a small matrix of them, and any number of them.
_FOR_A_ROW, _FOR_A_MATRIX, _FOR_ANY = 512, 2048, 32
_COLUMN_LIMIT = 64


@dataclass(frozen=True)
class _Sums:
    """Each iteration of `loops` adds `total` up in the loop `rows`."""

    loops: tuple[ir.For, ...]
    rows: ir.For
    total: ir.Load

    @property
    def are_few(self) -> bool:
        return all(1 < (build.constant_of(loop.stop) or 0) <= _COLUMN_LIMIT for loop in self.loops)


def split_column_sums(block: Block, sizes: Collection[ir.Var]) -> Block:
    """Inside another whole-array loop there are iterations enough to share."""
    flat, declared = flattened(block)
    inside = partial(split_column_sums, sizes=sizes)
    if not any(is_operation(statement) and _sums_of(statement, sizes) for statement in flat):
        return tuple(s if is_operation(s) else walk.map_blocks(s, inside) for s in block)
    done: list[Stmt] = []
    while flat:
        statement = flat.pop(0)
        if not (sums := _sums_of(statement, sizes)):
            done.append(
                statement if is_operation(statement) else walk.map_blocks(statement, inside)
            )
        elif done and _goes_along(done[-1], sums):
            done.append(_split(sums, done.pop()))
        elif flat and _goes_along(flat[0], sums) and not Step(flat[0]).shared_with(Step(statement)):
            done.append(_split(sums, flat.pop(0)))
        else:
            done.append(_split(sums, None) if sums.are_few else statement)
    return declaring(list(map(Step, done)), declared)


def _sums_of(nest: Stmt, sizes: Collection[ir.Var]) -> _Sums | None:
    if not isinstance(nest, ir.For) or not nest.body or (whole := Step(nest)).is_fixed:
        return None
    loops = (
        (nest, inner)
        if isinstance(inner := nest.body[0], ir.For) and not nest.body[1:]
        else (nest,)
    )
    if not all(loop.operation and loop.start == build.ZERO for loop in loops):
        return None
    flat, own = flattened(loops[-1].body)
    for rows in (part for part in flat if isinstance(part, ir.For)):
        total = _total(rows, loops[-1].index, {*own, *whole.written})
        ends = rows.stop, *(loop.stop for loop in loops)
        if total and is_affine(*ends) and all(var in sizes for var in walk.variables(*ends)):
            return _Sums(loops, rows, total)
    return None


def _goes_along(other: Stmt, sums: _Sums) -> bool:
    """Whether it has the sums' rows, shares a matrix with them, and gives each row all it needs."""
    if sums.loops[1:] or not isinstance(other, ir.For) or not is_free(step := Step(other), other):
        return False
    if build.subtract(other.stop, sums.rows.stop) != build.ZERO:
        return False
    terms = walk.substitute_block(sums.rows.body, {sums.rows.index: other.index})
    read = Step(replace(sums.loops[0], body=terms))
    both, inner = (
        step.cells.keys() & read.cells.keys(),
        {sums.loops[0].index, *step.inner, *read.inner},
    )
    axes = {a: own_axis(step.cells[a] + read.cells[a], other.index, inner) for a in both}
    is_shared = any(len(array.shape) > 1 and axis == 0 for array, axis in axes.items())
    return is_shared and all(axes[array] is not None for array in step.shared_with(read))


def _split(sums: _Sums, partner: Stmt | None) -> Stmt:
    loops, rows, total, nest = sums.loops, sums.rows, sums.total, sums.loops[0]
    length = _FOR_A_MATRIX if loops[1:] else _FOR_A_ROW if sums.are_few else _FOR_ANY
    blocks = build.op("floordiv", build.add(rows.stop, length - 1), length)
    shape = (
        build.op("max", n, 0) if walk.variables(n) else n
        for n in (blocks, *(loop.stop for loop in loops))
    )
    parts = ir.Array(f"{total.array.name}_parts", total.type, tuple(shape))
    number, again, cell = ir.Var("block"), ir.Var("block"), tuple(loop.index for loop in loops)
    first = build.scale(number, length)

    def in_block(loop: ir.For) -> ir.For:
        body = walk.substitute_block(loop.body, {loop.index: build.add(first, loop.index)})
        return replace(
            loop, stop=build.op("min", length, build.subtract(loop.stop, first)), body=body
        )

    start, save = (
        ir.Store(total, ir.Const(-0.0, total.type)),
        ir.Store(ir.Load(parts, (number, *cell)), total),
    )
    body: Block = (ir.Local((total.array,), (start, in_block(rows), save)),)
    for loop in reversed(loops):
        body = (replace(loop, body=body),)
    body = (
        (in_block(partner), *walk.clone(body)) if isinstance(partner, ir.For) else walk.clone(body)
    )
    summing = ir.For(number, build.ZERO, blocks, body, operation=ir.Operation.MAP)

    joined = ir.Op("add", (total, ir.Load(parts, (again, *cell))), total.type, loose=True)
    joining = replace(rows, index=again, stop=blocks, body=(ir.Store(total, joined),))
    rest = walk.rewrite_statements((nest,), lambda s: (joining if s is rows else s,))
    split = ir.Local((parts,), (summing, *walk.clone(rest)))
    # A matrix of parts is too much for a product that turns out small.
    return ir.If(build.compare("gt", rows.stop, length), (split,), (nest,)) if loops[1:] else split


def _total(rows: ir.For, column: ir.Var, changing: set[ir.Array]) -> ir.Load | None:
    """The one scalar that the loop adds to, if its terms come from columns that do not change."""
    step = Step(rows)
    if not rows.operation or rows.start != build.ZERO or len(step.written) != 1:
        return None
    if (
        not is_affine(rows.stop)
        or isinstance(rows.stop, ir.Const)
        or column in walk.variables(rows.stop)
    ):
        return None
    total = ir.Load(next(iter(step.written)))
    if (
        total.array.shape
        or not total.type.is_float
        or changing & step.cells.keys() != {total.array}
    ):
        return None
    update = update_of(rows.body, total)
    if not update or update.combine != "add" or not update.reorderable:
        return None
    if walk.contains_loop(rows.body) or walk.has_guard(*walk.all_expressions(rows.body)):
        return None
    cells = (cell for own in step.cells.values() for cell in own if len(cell.indices) > 1)
    is_down = any(
        column in walk.variables(c.indices[-1]) and rows.index in walk.variables(c) for c in cells
    )
    return total if is_down else None
