"""Finds the regions in which a block writes only to objects that the same run of it has made.

Another iteration of a parallel loop can reach such an object only through some cell that both
touch, and that is a race by itself. So these regions need no proof of their own.

The analysis ignores the order of statements. It starts from every reference being fresh, and marks
as old each variable and region that may get one from outside the block.
"""

from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.heap import MAKERS
from sureloop.ir.inline import calls_in, definition_of, reached_by
from sureloop.ir.nodes import Block, Expr

# A recursive function may be around the block and also be called from it.
_Owner = ir.Function | None


def shared_writes(block: Block) -> set[ir.Array]:
    """The regions in which it, or a callee, may write to an object that is older than it."""
    callees = (definition_of(call.callee) for call in calls_in(block))
    bodies: dict[_Owner, Block] = {None: block}
    bodies |= {f: f.body for callee in callees for f in reached_by(callee)}
    analysis = _Analysis(block)
    inside = [(owner, s) for owner, body in bodies.items() for s in walk.statements(body)]
    count = -1
    while count < len(analysis.old):
        count = len(analysis.old)
        for owner, statement in inside:
            analysis.visit(owner, statement)
    return {
        cell.array
        for owner, statement in inside
        for cell in _written(statement)
        if cell.array.field and analysis.is_old(owner, cell.indices[0])
    }


def _written(statement: ir.Stmt) -> list[ir.Load]:
    """A callee's own statements tell which regions it writes."""
    own = replace(statement, stores=()) if isinstance(statement, ir.Call) else statement
    return walk.targets(own)


class _Analysis:
    def __init__(self, block: Block) -> None:
        outside = {cell.array for cell in walk.cells(block) if not cell.array.field}
        outside -= set(walk.declared_arrays(block))
        self.old: set[object] = {(None, thing) for thing in (*walk.free_variables(block), *outside)}

    def is_old(self, owner: _Owner, expr: Expr) -> bool:
        match expr:
            case ir.Const():
                return False
            case ir.Var():
                return (owner, expr) in self.old
            case ir.Load(array, ()):
                return (owner, array) in self.old
            case ir.Load(array, (reference, _)) if array.field:
                return array in self.old or self.is_old(owner, reference)
            case ir.Op("select", (_, *sides)) | ir.Op("nonzero" | "cast", sides):
                return any(self.is_old(owner, side) for side in sides)
        return True

    def visit(self, owner: _Owner, statement: ir.Stmt) -> None:
        match statement:
            case ir.Let(var, value) if self.is_old(owner, value):
                self.old.add((owner, var))
            case ir.Store(ir.Load(array), value) if self.is_old(owner, value):
                self.old.add(array if array.field else (owner, array))
            case ir.HeapOp(name, result=ir.Load(array)) if name not in MAKERS:
                self.old.add((owner, array))
            case ir.Call(callee, values, views):
                callee = definition_of(callee)
                for var, value in zip(callee.sizes + callee.scalars, values, strict=False):
                    self.old.update([(callee, var)] * self.is_old(owner, value))
                for array, view in zip(callee.arrays, views, strict=True):
                    self.old.update([(owner, view.cell.array)] * ((callee, array) in self.old))
                if callee.is_declaration:  # its body is not known
                    self.old.update((owner, view.cell.array) for view in views)
