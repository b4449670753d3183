"""Guards the reads that are not proved to follow a write, by keeping a flag for each cell."""

from sureloop.check.safety.initialisation import must_be_filled, read_guard, whole_guard
from sureloop.errors import Position
from sureloop.ir import build, cooperative, domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.inline import for_each_passed
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.annotations import Intent
from sureloop.language.types import BOOL

_FLAG = BOOL.strong


def add_shadows(block: Block, unproved: list[ir.Array], at: Position) -> Block:
    """Each output among the arrays is checked as a whole at the end of the block."""
    # Fragments start as zeros.
    unproved = [array for array in unproved if not isinstance(array.layout, ir.Fragments)]
    if not unproved:
        return block
    flags = {array: _flags_of(array) for array in unproved}
    shadows = _Shadows(flags, at)
    block = walk.rewrite_statements(block, shadows.statement)
    for array in (array for array in unproved if array.intent):
        view = build.whole(array)
        guard = whole_guard(array)
        shown = tuple((f"index {n}", axis) for n, axis in enumerate(view.axes))
        check = ir.Check(shadows.flag(view.cell), guard, shown)
        block += domains.for_each_cell(array, view.axes, (check,)) if must_be_filled(array) else ()
        block = shadows.declare((array,), block)
    return block


def _flags_of(array: ir.Array) -> ir.Array:
    shape = domains.stored_shape(array) if domains.is_ragged(array) else array.shape
    layout = ir.Shared() if isinstance(array.layout, ir.Shared) else array.layout
    return ir.Array(f"{array.name}_written", _FLAG, shape, layout=layout)


class _Shadows:
    def __init__(self, flags: dict[ir.Array, ir.Array], at: Position) -> None:
        self.flags, self.at = flags, at

    def flag(self, cell: ir.Load) -> ir.Load:
        array, indices = cell.array, cell.indices
        if domains.is_ragged(array):
            rest = indices[1 + domains.merged_axes(array) :]
            indices = domains.ragged_place(array, indices), *rest
        return ir.Load(self.flags[array], indices)

    def declare(self, arrays: tuple[ir.Array, ...], body: Block) -> Block:
        flags = [self.flags[array] for array in arrays if array in self.flags]
        for view in map(build.whole, flags):
            body = (*cooperative.filling(view, ir.Const(False, _FLAG)), *body)
        return (ir.Local(tuple(flags), body),) if flags else body

    def checks(self, expr: Expr) -> Block:
        """What must hold before the expression is evaluated."""
        parts = [self.checks(operand) for operand in walk.operands(expr)]
        if isinstance(expr, ir.Op) and expr.name in ("select", "both", "either") and any(parts[1:]):
            test = build.negate(expr.args[0]) if expr.name == "either" else expr.args[0]
            return *parts[0], ir.If(test, *parts[1:])
        found = tuple(check for part in parts for check in part)
        if isinstance(expr, ir.Load) and expr.array in self.flags:
            shown = tuple((f"index {n}", index) for n, index in enumerate(expr.indices))
            found += (ir.Check(self.flag(expr), read_guard(expr, self.at), shown),)
        return found

    def statement(self, statement: Stmt) -> Block:
        if isinstance(statement, ir.Local):
            return (ir.Local(statement.arrays, self.declare(statement.arrays, statement.body)),)
        before = tuple(check for e in walk.expressions(statement) for check in self.checks(e))
        written = ir.Const(True, _FLAG)
        if isinstance(statement, ir.Store) and statement.target.array in self.flags:
            # First, since the store may change what its own indices read.
            before += (ir.Store(self.flag(statement.target), written),)
        if isinstance(statement, ir.Move) and statement.slot.array in self.flags:
            before += (ir.Store(self.flag(statement.slot), written),)
        if isinstance(statement, ir.Move) and statement.source and statement.source.indices:
            view = build.whole(statement.source.array)
            if step := self.checks(view.cell):
                before += build.loops_over(view.axes, view.shape, step)
        if isinstance(statement, ir.Call):
            passed = list(zip(statement.callee.arrays, statement.views, strict=True))
            for parameter, view in sorted(passed, key=lambda pair: pair[0].intent is Intent.OUT):
                if view.cell.array in self.flags:
                    step = (ir.Store(self.flag(view.cell), written),)
                    step = step if parameter.intent is Intent.OUT else self.checks(view.cell)
                    before += walk.clone(for_each_passed(statement, parameter, view, step))
        return *before, statement
