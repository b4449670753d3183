"""Expressions whose value comes from one place, and whose derivative flows to another."""

from collections.abc import Callable, Sequence

from sureloop.ir import build, domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.inline import calls_in
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import Type
from sureloop.polyhedral.affine import if_it_passes

STANDS_FOR = "stands_for"  # it never leaves this package


def standing_for(value: Expr, original: Expr) -> Expr:
    return ir.Op(STANDS_FOR, (value, original), original.type)


def chosen(expr: Expr) -> Expr:
    return expr.args[0] if isinstance(expr, ir.Op) and expr.name == STANDS_FOR else expr


def value_of(expr: Expr) -> Expr:
    return walk.rewrite(expr, chosen)


def original_of(expr: Expr) -> Expr:
    return expr.args[1] if isinstance(expr, ir.Op) and expr.name == STANDS_FOR else expr


def bare(expr: Expr) -> Expr:
    """For telling whether two mentions in one statement are of the same cell."""
    return if_it_passes(walk.rewrite(expr, original_of))


def number(value: float, type: Type) -> Expr:
    return ir.Const(type.python.constructor(type.dtype.type(value)), type)


def for_cells(array: ir.Array, make: Callable[[tuple[Expr, ...]], Block]) -> Block:
    axes = [ir.Var(f"k{axis}") for axis in range(len(array.shape))]
    return domains.for_each_cell(array, axes, make(tuple(axes)))


def zeroing(*arrays: ir.Array) -> Block:
    def zero(array: ir.Array) -> Block:
        return for_cells(array, lambda at: (ir.Store(ir.Load(array, at), number(0, array.type)),))

    return tuple(statement for array in arrays for statement in zero(array))


def copying(target: ir.Array, source: ir.Array, first: Sequence[Expr] = ()) -> Block:
    return for_cells(
        target, lambda at: (ir.Store(ir.Load(target, at), ir.Load(source, (*first, *at))),)
    )


def read_arrays(block: Block) -> set[ir.Array]:
    """A routine's outputs count too, since it needs them all to be declared."""
    passed = {view.cell.array for call in calls_in(block) for view in call.views}
    return passed | {e.array for e in walk.all_expressions(block) if isinstance(e, ir.Load)}


def outer_writes(block: Block) -> list[ir.Array]:
    private = set(walk.declared_arrays(block))
    return [array for array in walk.written_arrays(block) if array not in private]


def own_axes(loop: ir.For) -> set[tuple[ir.Array, int]]:
    """The axes of written arrays along which each iteration touches only the cell at its index."""
    axes = {(array, axis) for array in outer_writes(loop.body) for axis in range(len(array.shape))}
    return axes - {
        (cell.array, axis)
        for cell in walk.cells(loop.body)
        for axis, index in enumerate(cell.indices)
        if (cell.array, axis) in axes and bare(index) is not loop.index
    }


def is_real(expr: Expr | ir.Array) -> bool:
    return expr.type.is_float


def trips_of(loop: ir.For) -> Expr:
    return build.subtract(if_it_passes(loop.stop), if_it_passes(loop.start))
