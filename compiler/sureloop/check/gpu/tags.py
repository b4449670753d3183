"""Validates the passes that only choose how the same loops run.

A loop may always run in order, and one whose iterations are independent may go to any threads.
Some statements may get a second version, and a test may go if it only skips an empty loop.
"""

from dataclasses import replace

from sureloop.check.refinement.claims import require_same
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import in_order, is_loop
from sureloop.ir.nodes import Block, Mode, Stmt
from sureloop.ir.origins import head_of
from sureloop.language.types import BOOL
from sureloop.rewrites.proposals import require
from sureloop.rewrites.sites import is_pure

_INDEPENDENT = Mode.THREADS, *ir.ON_GPU


def validate_retagging(old: Block, new: Block) -> None:
    """Raises Rejected."""
    pending = list(old)
    for statement in new:
        require(pending, "a statement is added")
        if _is_alike(pending[0], statement):
            for blocks in zip(walk.blocks(pending.pop(0)), walk.blocks(statement), strict=True):
                validate_retagging(*blocks)
        elif isinstance(statement, ir.If):
            count = len(statement.otherwise)
            require(is_pure(statement.condition), "a new test has effects")
            for side in walk.blocks(statement):
                validate_retagging(tuple(pending[:count]), side)
            del pending[:count]
        else:
            _validate_bare(pending.pop(0), statement)
    require(not pending, "a statement is left out")


def _is_alike(old: Stmt, new: Stmt) -> bool:
    old, new = head_of(old), head_of(new)
    if is_loop(old, *_INDEPENDENT) and is_loop(new, *_INDEPENDENT):
        return replace(old, tag=new.tag) == new and not new.tag.dealt
    return old == new or (isinstance(old, ir.For) and in_order(old) == new)


def _validate_bare(test: Stmt, loop: Stmt) -> None:
    is_around = isinstance(test, ir.If) and len(test.then) == 1 and not test.otherwise
    require(is_around and isinstance(loop, ir.For), "a statement is changed")
    validate_retagging(walk.blocks(test)[0], (loop,))
    ran = ir.Store(ir.Load(ir.Array("ran", BOOL)), build.TRUE)
    bare = (walk.map_blocks(loop, lambda _: (ran,)),)
    require_same((ir.If(walk.expressions(test)[0], bare),), bare)
