"""The derivative of a running maximum or minimum, with no tape. Cells that tie share it."""

from dataclasses import replace
from itertools import takewhile

from sureloop.autodiff.offsets import cancels
from sureloop.autodiff.ties import EXTREMES, candidates, is_identity
from sureloop.autodiff.values import number, standing_for
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import APPROXIMATE

_INEXACT = (*APPROXIMATE, "pow", "erf", "erfc")


def share_extremes(block: Block, is_fast: bool, scope: Block = ()) -> Block:
    """`scope` is the body of the innermost loop around the block."""

    def visit(statement: Stmt) -> Block:
        if isinstance(statement, ir.For) and (
            new := _shared(statement, is_fast, block, scope or block)
        ):
            return new
        within = () if isinstance(statement, ir.For | ir.Forever) else scope or block
        return (walk.map_blocks(statement, lambda inner: share_extremes(inner, is_fast, within)),)

    return tuple(new for statement in block for new in visit(statement))


def _shared(nest: ir.For, is_fast: bool, block: Block, scope: Block) -> Block:
    """The term is computed again and compared, so it must give the same bits each time."""
    *around, store = walk.statements((nest,))
    if not isinstance(store, ir.Store) or not store.target.type.is_float:
        return ()
    if not all(isinstance(loop, ir.For) and len(loop.body) == 1 for loop in around):
        return ()
    top, step, type = store.target, store.value, store.target.type
    if top.indices or not isinstance(step, ir.Op) or step.name not in EXTREMES:
        return ()
    terms = [arg for arg in candidates(step) if arg != top]
    parts = list(walk.subexpressions(*terms))
    if len(terms) != 1 or top in parts or any(getattr(p, "name", "") in _INEXACT for p in parts):
        return ()
    term = walk.rewrite(terms[0], lambda e: replace(e, loose=False) if isinstance(e, ir.Op) else e)
    best, ties, total = (
        ir.Load(ir.Array(name, type, is_artificial=True)) for name in ("best", "ties", "total")
    )

    def loops(target: ir.Load, value: Expr) -> Block:
        changed = ir.Store(target, value)
        return walk.clone(
            walk.rewrite_statements((nest,), lambda s: (changed if s is store else s,))
        )

    def summing(target: ir.Load, first: Expr, each: Expr, loose: bool) -> Block:
        start, more = (
            ir.Op("select", (build.compare("eq", candidate, best), value, number(0, type)), type)
            for candidate, value in ((top, first), (term, each))
        )
        return ir.Store(target, start), *loops(
            target, ir.Op("add", (target, more), type, None, loose)
        )

    one, operands = number(1, type), tuple(best if arg == top else term for arg in step.args)
    search = ir.Store(best, top), *loops(best, replace(step, args=operands))
    if cancels(top.array, nest, scope):
        constant = ir.Store(top, standing_for(best, number(0, type)))
        return (ir.Local((best.array,), (*search, constant)),)
    earlier = takewhile(lambda statement: statement is not nest, block)
    starts = [statement for statement in earlier if top.array in walk.written_arrays((statement,))]
    is_fresh = any(isinstance(s, ir.Store) and is_identity(s.value) for s in starts[-1:])
    body = (
        *search,
        *summing(ties, number(not is_fresh, type), one, loose=is_fast),
        *summing(total, top, term, loose=False),
        ir.Store(top, standing_for(best, ir.Op("div", (total, ties), type))),
    )
    return (ir.Local((best.array, ties.array, total.array), body),)
