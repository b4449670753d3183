"""The kernels that work in registers, as plain loops over blocks and threads, for certificates.

They come from the code that makes the real ones. `docs/reference/trust.md` lists what differs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sureloop.certify.tile_phases import in_phases
from sureloop.check.gpu.contractions import Contraction
from sureloop.ir import build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.build import parts, with_values
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.targets import Setting
from sureloop.lower.gpu.contractions.registers import in_registers, work_of
from sureloop.lower.gpu.contractions.staging import in_memory
from sureloop.lower.gpu.contractions.tensor import as_product
from sureloop.lower.gpu.contractions.tiles import BARRIER, Tile
from sureloop.lower.gpu.contractions.tiling import (
    lowered,
    partial_sums,
    shape_for_splits,
)
from sureloop.schedule.gpu.contractions.choices import read_contraction, repays_tiles
from sureloop.schedule.gpu.contractions.shapes import RegisterShape, register_shapes

_DIVISIONS = {"div": "floordiv", "cuda_tiles::quotient": "floordiv", "cuda_tiles::remainder": "mod"}

Range = tuple[Expr, Expr]


@dataclass(frozen=True)
class PlainKernel:
    """Where `known` holds, `loops` should compute `source`. A split sums a part of `totals`."""

    source: Block
    loops: Block
    known: tuple[Expr, ...]
    totals: tuple[ir.Array, ...] = ()


def plain_kernels(grid: ir.For, setting: Setting, fast: bool) -> list[PlainKernel]:
    """Every kernel that the host may launch in the grid's place, or none if any is not plain."""
    (code, *_), reading = lowered(grid, setting, fast) or (grid,), read_contraction(grid)
    is_whole = isinstance(code, ir.If) and code.otherwise == (grid,)
    if not is_whole or not reading or (fast and as_product(reading, setting)):
        return []
    known, (contraction, copies) = (
        (*reading.tests, *repays_tiles(reading)),
        in_memory(reading, setting),
    )
    if copies or not _has_plain_axes(contraction):
        return []
    shapes = register_shapes(work_of(contraction))
    kernels = [_kernel(contraction, shape, None, known, setting) for shape in shapes]
    if shape := shape_for_splits(contraction.nest, shapes, fast):
        # It is certified for any slices that a split could be given.
        split, splits, first, last = map(ir.Var, ("split", "splits", "first_slice", "last_slice"))
        count = parts(contraction.nest.depth.size, shape.depth)
        known += tuple(build.compare("lt", *pair) for pair in [(split, splits), (first, count)])
        in_order = (0, split), (0, first), (first, last), (last, count)
        known += tuple(build.compare("le", *pair) for pair in in_order)
        one_split, totals = partial_sums(contraction, splits, split)
        kernel = _kernel(one_split, shape, (first, last), known, setting)
        kernels.append(replace(kernel, totals=tuple(totals)))
    return kernels


def _has_plain_axes(contraction: Contraction) -> bool:
    nest = contraction.nest
    is_single = all(len(group.extents) == 1 for group in (*contraction.sides, nest.depth))
    # The proof follows an operand's cells through shared memory in their order in its array.
    indices = (index for o in contraction.operands for index in walk.operands(o.value))
    terms = (term for index in indices for term in build.linear_terms(index))
    is_linear = not any(nest.depth.is_in(term) for term in terms if not isinstance(term, ir.Var))
    return is_single and is_linear and nest.wanted == build.TRUE and not nest.reach


def _kernel(
    contraction: Contraction,
    shape: RegisterShape,
    slices: Range | None,
    known: tuple[Expr, ...],
    setting: Setting,
) -> PlainKernel:
    nest, ((depth, size),) = contraction.nest, contraction.nest.depth.extents.items()
    start, stop = build.ZERO, size
    if slices:
        start, stop = (build.scale(slice, shape.depth) for slice in slices)
        stop = build.op("min", stop, size)
    one_cell = *nest.before, ir.For(depth, start, stop, nest.step), *nest.after
    one_cell = origins.traced(one_cell, tuple(nest.grid.extents))
    before, (steps, *after) = one_cell[: len(nest.before)], one_cell[len(nest.before) :]
    assert isinstance(steps, ir.For)
    nest = replace(nest, before=before, step=steps.body, after=tuple(after))
    tile = _PlainTile(replace(contraction, nest=nest), shape, slices, start)
    source = walk.substitute_block(one_cell, {o.var: o.value for o in contraction.operands})
    source = (ir.Local(nest.scalars, source),)
    source = build.loops_over([*nest.grid.extents], [*nest.grid.extents.values()], source)
    return PlainKernel(source, in_registers(tile, shape, setting), known)


class _PlainTile(Tile):
    is_plain = True

    def __init__(
        self, contraction: Contraction, shape: RegisterShape, slices: Range | None, start: Expr
    ) -> None:
        super().__init__(contraction, shape)
        self.slices, self.first_step = slices, start

    def launch(self, body: Block) -> Block:
        tiles = ir.Var("tile_row"), ir.Var("tile_column")
        axes = list(zip(tiles, self.corner, self.contraction.sides, self.shape.lanes, strict=True))
        body = walk.rewrite_statements(walk.rewrite_block(body, _floored), _synchronous)
        body = in_phases(body, self.shape.threads)
        body = with_values({edge: build.scale(tile, lanes) for tile, edge, _, lanes in axes}, body)
        for tile, _, side, lanes in reversed(axes):
            blocks = ir.Tag(ir.Mode.BLOCKS)
            body = (ir.For(tile, build.ZERO, parts(side.size, lanes), body, blocks),)
        return self.contraction.batch.loops(body)

    def steps_taken(self, count: Expr) -> Range:
        return self.slices or (build.ZERO, count)

    def carry(self, to: ir.Load, source: ir.Load, meant: Expr, is_late: bool = False) -> ir.Store:
        assert isinstance(meant, ir.Load)
        nest = self.contraction.nest
        origin = ir.Origin(0, ())
        if meant.array in nest.scalars:
            number = min(origins.numbers_in(nest.after if is_late else nest.step))
            origin = ir.Origin(number, (*nest.grid.extents, *[self.first_step] * (not is_late)))
        return ir.Store(to, source, origin=replace(origin, moves=meant.array, cell=meant.indices))

    def leave_if_failed(self) -> Block:
        return (BARRIER,)


def _floored(expr: Expr) -> Expr:
    """Only a tile divides integers in these ways, and only those that are not negative."""
    if isinstance(expr, ir.Op) and expr.name in _DIVISIONS and expr.type.is_integer:
        return replace(expr, name=_DIVISIONS[expr.name])
    return expr


def _synchronous(statement: Stmt) -> Iterator[Stmt]:
    """Here a copy is complete at once, so nothing waits for it."""
    if not (isinstance(statement, ir.Intrinsic) and "_copies" in statement.name):
        yield statement
