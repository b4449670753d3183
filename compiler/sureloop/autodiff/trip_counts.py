"""Runs code on copies of what it writes, to learn how long its loops are."""

from dataclasses import replace

from sureloop.autodiff.dead_code import pruned
from sureloop.autodiff.values import copying, outer_writes
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt


def inspector(block: Block, counter: ir.Array, copied: set[ir.Array]) -> Block:
    """It changes only the counter. `copied` gains the arrays whose every cell it reads."""
    over = ir.Label("inspected")
    leaving = walk.escaping_labels(block)

    def contained(statement: Stmt) -> Block:
        if isinstance(statement, ir.Exit) and statement.label in leaving:
            return (ir.Exit(over),)
        if isinstance(statement, ir.Check):  # the real run reports it
            return (ir.If(build.negate(statement.condition), (ir.Exit(over),)),)
        return (statement,)

    block = (ir.Labelled(over, walk.clone(walk.rewrite_statements(block, contained))),)
    block = pruned(block, {counter})
    copies = {array: replace(array) for array in outer_writes(block) if array is not counter}
    copied.update(copies)
    start = tuple(s for source, copy in copies.items() for s in copying(copy, source))
    body = start + walk.replace_arrays(block, copies)
    return (ir.Local(tuple(copies.values()), body),) if copies else body
