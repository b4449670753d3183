"""A thread that fails must still reach its next barrier. After that, all of them may leave."""

from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.language.types import BOOL


def caught(block: Block) -> Stmt:
    """A thread that fails in the block goes on after it."""
    return ir.Labelled(ir.Label("meet", catches=True), block)


def leave_if_any_failed(done: ir.Label, vote: str = "cuda_barrier_any") -> Stmt:
    return ir.If(ir.Op(vote, (ir.Op("failed", (), BOOL),), BOOL), (ir.Exit(done),))
