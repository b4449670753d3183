"""Takes a loop-invariant factor out of a sum that may be reordered, and its test for zero too.

for j: d += seed_mul(g[j], r)      ->      sum = 0;  for j: sum += g[j];  d += seed_mul(sum, r)
"""

from dataclasses import replace

from sureloop.autodiff.seeds import SEED_MUL
from sureloop.autodiff.values import number
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.polyhedral.affine import if_it_passes


def factored(block: Block) -> Block:
    return walk.rewrite_statements(block, _loop)


def _loop(loop: Stmt) -> Block:
    match loop:
        case ir.For(body=(ir.Store(cell, ir.Op("add" | "sub", (old, term), loose=True) as step),)):
            if cell.indices or old != cell or cell in walk.subexpressions(term):
                return (loop,)
        case _:
            return (loop,)
    assert isinstance(loop, ir.For)
    total = ir.Load(ir.Array("sum", cell.type, is_artificial=True))

    def split(product: Expr) -> tuple[Expr, Expr]:
        """What stays in the loop, and the whole in terms of its sum."""
        match product:
            case ir.Op(name, (seed, factor), loose=True) if name == SEED_MUL:
                if loop.index not in walk.variables(factor):
                    inner, outer = split(seed)
                    return inner, replace(product, args=(outer, factor))
        return product, total

    inner, outer = split(term)
    if outer == total:
        return (loop,)
    summing = replace(loop, body=(ir.Store(total, replace(step, name="add", args=(total, inner))),))
    has_run = build.compare("lt", if_it_passes(loop.start), if_it_passes(loop.stop))
    last = ir.If(has_run, (ir.Store(cell, replace(step, args=(cell, outer))),))
    return (ir.Local((total.array,), (ir.Store(total, number(0, cell.type)), summing, last)),)
