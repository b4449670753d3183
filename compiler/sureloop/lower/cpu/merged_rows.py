"""Gives a loop through a flattened matrix a version for rows that follow one another in memory.

for i: y[i] = x[i // m * stride + i % m]  ->  if stride == m: for i: y[i] = x[i]
                                              else: the loop as it was
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt

_NODE_LIMIT = 600


def assume_merged_rows(block: Block) -> Block:
    def versions(statement: Stmt) -> Stmt:
        if isinstance(statement, ir.For) and statement.tag.mode is not ir.Mode.THREADS:
            is_whole = statement.tag != ir.Tag() or not walk.contains_loop(statement.body)
            if is_whole:
                return _versions(statement)
        return walk.map_blocks(statement, assume_merged_rows)

    return tuple(map(versions, block))


def _versions(loop: ir.For) -> Stmt:
    parts = list(walk.subexpressions(*walk.cells(loop.body)))
    if len(parts) > _NODE_LIMIT or not any(isinstance(e, ir.Op) and e.name == "mod" for e in parts):
        return loop
    outer, tests = set(walk.free_variables(loop.body)) - {loop.index}, dict[Expr, None]()

    def merged(expr: Expr) -> Expr:
        match expr:
            case ir.Op(
                "add",
                (
                    ir.Op(
                        "mul",
                        (ir.Op("floordiv", operands, guard=None), ir.Var() as stride),
                        guard=None,
                    ),
                    ir.Op("mod", (index, ir.Op("max", (ir.Var() as length, build.ONE)) as divisor)),
                ),
                guard=None,
            ) if operands == (index, divisor) and outer.issuperset((stride, length)):
                tests[build.compare("eq", stride, divisor)] = None
                return index
        return expr

    body = walk.rewrite_block(loop.body, merged)
    return (
        ir.If(build.all_of(tests), walk.clone((replace(loop, body=body),)), (loop,))
        if tests
        else loop
    )
