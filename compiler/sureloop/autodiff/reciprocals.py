"""Multiplies by the reciprocal of a loop-invariant divisor, where that is a normal float.

    for j: d[j] += seed_div(g[j], b)

    if tiny <= abs(b) <= 1 / tiny:     r = 1 / b;  for j: d[j] += g[j] * r
    else:                              for j: d[j] += seed_div(g[j], b)

Only slopes change, by a rounding. A value of the kernel's own, which a test may read, stays.
"""

from collections.abc import Iterator

import numpy as np

from sureloop.autodiff.seeds import SEED_DIV, SEED_MUL
from sureloop.autodiff.values import number
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.polyhedral.affine import if_it_passes


def with_reciprocals(block: Block) -> Block:
    return walk.rewrite_statements(block, _versions)


def _versions(loop: Stmt) -> Block:
    if not isinstance(loop, ir.For) or not all(isinstance(s, ir.Store) for s in loop.body):
        return (loop,)
    if isinstance(loop.stop, ir.Const) or not (divisors := list(_invariant_divisors(loop))):
        return (loop,)
    divisor = divisors[0]
    reciprocal = ir.Var("reciprocal", divisor.type)

    def multiplied(quotient: Expr, name: str) -> Expr:
        if isinstance(quotient, ir.Op) and quotient.name == name and quotient.args[1] == divisor:
            return ir.Op("mul", (quotient.args[0], reciprocal), quotient.type)
        return quotient

    def visit(expr: Expr) -> Expr:
        if isinstance(expr, ir.Op) and expr.name == SEED_MUL:
            return walk.with_operands(expr, (expr.args[0], multiplied(expr.args[1], "div")))
        return multiplied(expr, SEED_DIV)

    tiny = float(np.finfo(f"f{divisor.type.bytes}").tiny)
    size = ir.Op("abs", (divisor,), divisor.type)
    least, most = (number(bound, divisor.type) for bound in (tiny, 1 / tiny))
    has_run = build.compare("lt", if_it_passes(loop.start), if_it_passes(loop.stop))
    tests = has_run, build.compare("le", least, size), build.compare("le", size, most)
    inverse = ir.Op("div", (number(1, divisor.type), divisor), divisor.type)
    quick = ir.Let(reciprocal, inverse, walk.rewrite_block((loop,), visit))
    return (ir.If(build.all_of(tests), (quick,), walk.clone((loop,))),)


def _invariant_divisors(loop: ir.For) -> Iterator[Expr]:
    """Those that can be read before the loop with no guard."""
    written = set(walk.written_arrays(loop.body))
    for op in walk.all_expressions(loop.body):
        if isinstance(op, ir.Op) and op.name == SEED_DIV and op.type.bits >= 32:
            match divisor := op.args[1]:
                case ir.Var():
                    yield divisor
                case ir.Load(array, indices) if array not in written:
                    if all(isinstance(part, ir.Const) for part in (*indices, *array.shape)):
                        yield divisor
