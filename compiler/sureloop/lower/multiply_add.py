"""Fuses a loose product into the loose sum that takes it.

    s = s +~ a[i] *~ b[i]  ->  s = fma(a[i], b[i], s)

A loose operation, printed with `~`, is one that may be fused and reassociated.
"""

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr


def fuse_multiply_add(block: Block) -> Block:
    return walk.rewrite_block(block, _fuse)


def _fuse(expr: Expr) -> Expr:
    if not isinstance(expr, ir.Op) or not expr.loose or expr.name not in ("add", "sub"):
        return expr

    def signed(term: Expr) -> Expr:
        return ir.Op("neg", (term,), term.type) if expr.name == "sub" else term

    match expr.args:
        case (rest, ir.Op("mul", (a, b), loose=True)):
            return ir.Op("fma", (signed(a), b, rest), expr.type)
        case (ir.Op("mul", (a, b), loose=True), rest):
            return ir.Op("fma", (a, b, signed(rest)), expr.type)
    return expr
