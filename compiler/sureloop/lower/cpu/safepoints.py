"""Lets the collector run at the top of each loop and recursive function that allocates.

    forever:            ->  forever:
      ys = container()        collect(xs, ys)
      call f(ys)              ys = container()
                              call f(ys), with the roots xs, ys

The roots are all variables in scope that hold references. So none is ever stale, and nothing else
in the program need count or free.
"""

from dataclasses import replace

from sureloop.ir import heap, walk
from sureloop.ir import nodes as ir
from sureloop.ir.freshness import shared_writes
from sureloop.ir.nodes import Block, Expr, Stmt


def add_safepoints(function: ir.Function) -> Block:
    if not heap.allocates(function.body):
        return function.body
    holders, at = _holders(function), function.position

    def visit(statement: Stmt, roots: tuple[Expr, ...]) -> Stmt:
        match statement:
            case ir.Let(var) if var in holders:
                roots += (var,)
            case ir.Local(arrays):
                roots += tuple(ir.Load(array) for array in arrays if array in holders)
            case ir.Call() if heap.allocates((statement,)):
                return replace(statement, roots=roots)
        done = walk.map_blocks(statement, lambda block: tuple(visit(s, roots) for s in block))
        if not isinstance(done, ir.For | ir.Forever) or not heap.allocates(done.body):
            return done
        first = ir.HeapOp("collect", roots, at)
        if isinstance(done, ir.For) and done.tag.mode is ir.Mode.THREADS:
            # A thread traces only its own objects, and would miss those that it has handed over.
            written = walk.written_arrays(done.body)
            hands_over = any(region.holds_references for region in shared_writes(done.body))
            if hands_over or holders.intersection(written) - {*walk.declared_arrays(done.body)}:
                first = ir.HeapOp("never_collect", (), at)
        return replace(done, body=(first, *done.body))

    given = tuple(var for var in function.scalars if var.is_reference)
    start = [ir.HeapOp("collect", given, at)] * bool(function.recursion)
    return (*start, *(visit(statement, given) for statement in function.body))


def _holders(function: ir.Function) -> set[object]:
    """The vars and scalars that references flow to. No arithmetic is ever done on one."""
    found: set[object] = {var for var in function.scalars if var.is_reference}

    def is_reference(expr: Expr) -> bool:
        if isinstance(expr, ir.Load):
            return expr.array.holds_references or expr.array in found
        if isinstance(expr, ir.Op) and expr.name in ("select", "blend"):
            return any(map(is_reference, expr.args[1:]))
        return expr in found

    inside, count = list(walk.statements(function.body)), -1
    while count < len(found):
        count = len(found)
        for statement in inside:
            match statement:
                case ir.Let(var, value) if is_reference(value):
                    found.add(var)
                case ir.Store(ir.Load(array, ()), value) if is_reference(value):
                    found.add(array)
                case ir.HeapOp(name, result=ir.Load(array)) if name in heap.MAKERS:
                    found.add(array)
                case ir.Call(callee, _, views):
                    pairs = zip(callee.arrays, views, strict=True)
                    found.update(view.cell.array for own, view in pairs if own.holds_references)
    return found
