"""Loop-invariant code motion for the heap's fields, so that the scheduler sees plain arrays.

    for i:                          ->   let p = storage[xs, 0], n = length[xs, 0]:
      let p = storage[xs, 0]               for i:
      item[p, within(i, length[xs, 0])]      item[p, within(i, n)]

A field with no stride has a value in every object, and a var that indexes one is never null. So
reading it early cannot fail. A field is not read again until it has been written.
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt

_Known = dict[Expr, ir.Var]


def hoist_fields(block: Block) -> tuple[Block, dict[ir.Var, Expr]]:
    """Also gives what stands for each var that was dropped."""
    motion = _Motion()
    return motion.block(block, {}), motion.renamed


def _is_field(expr: Expr) -> bool:
    match expr:
        case ir.Load(ir.Array(field=ir.Field(stride=0)), (ir.Var(), build.ZERO)):
            return True
    return False


class _Motion:
    def __init__(self) -> None:
        self.renamed: dict[ir.Var, Expr] = {}

    def expression(self, expr: Expr, known: _Known) -> Expr:
        def rule(part: Expr) -> Expr:
            return (
                self.renamed.get(part, part) if isinstance(part, ir.Var) else known.get(part, part)
            )

        return walk.rewrite(expr, rule)

    def block(self, block: Block, known: _Known) -> Block:
        done: list[Stmt] = []
        for statement in block:
            done += self.statement(statement, known)
            known = _surviving(known, statement)
        return tuple(done)

    def statement(self, statement: Stmt, known: _Known) -> Block:
        targets = walk.targets(statement)
        kept: _Known = {
            load: var
            for load, var in known.items()
            if isinstance(load, ir.Load) and not any(load.array is t.array for t in targets)
        }
        kept = {} if isinstance(statement, ir.HeapOp) else kept  # its cells only mark its effects
        own = walk.map_expressions(statement, lambda e: self.expression(e, kept))
        if isinstance(own, ir.For | ir.Forever):
            return self.loop(own, _surviving(known, own))
        if isinstance(own, ir.Let) and isinstance(statement, ir.Let):
            is_field = isinstance(statement.value, ir.Load) and statement.value.array.field
            if is_field and isinstance(own.value, ir.Var):
                self.renamed[own.var] = own.value
                return self.block(own.body, known)
            known = known | {own.value: own.var} if _is_field(own.value) else known
        return (walk.map_blocks(own, lambda inner: self.block(inner, known)),)

    def loop(self, loop: ir.For | ir.Forever, known: _Known) -> Block:
        written, inside = set(walk.written_arrays(loop.body)), list(walk.statements((loop,)))
        bound = {
            s.var if isinstance(s, ir.Let) else s.index
            for s in inside
            if isinstance(s, ir.Let | ir.For)
        }
        hoisted: _Known = {}
        for statement in (s for s in inside[1:] if not isinstance(s, ir.HeapOp)):
            loads = (e for e in walk.subexpressions(*walk.expressions(statement)) if _is_field(e))
            for load in loads:
                own = self.expression(load, known | hoisted)
                if (
                    isinstance(own, ir.Load)
                    and own.array not in written
                    and own.indices[0] not in bound
                ):
                    hoisted[own] = ir.Var(own.array.name.rpartition(" ")[2], own.type)
            if (
                isinstance(statement, ir.Let)
                and _is_field(statement.value)
                and isinstance(var := self.expression(statement.value, known | hoisted), ir.Var)
            ):
                self.renamed[statement.var] = var
        made: Block = (replace(loop, body=self.block(loop.body, known | hoisted)),)
        for load, var in reversed(hoisted.items()):
            made = (ir.Let(var, load, made),)
        return made


def _surviving(known: _Known, statement: Stmt) -> _Known:
    written = set(walk.written_arrays((statement,))) if known else set()
    return {load: var for load, var in known.items() if load.array not in written}  # type: ignore[union-attr]
