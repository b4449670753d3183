"""Products in which a zero seed contributes zero, even times infinity or NaN.

That is how `np.where` masks a singularity. They are operations of their own until the last
derivative has been taken, since a test for zero would hide the product's slope in its seed.

    d_x += seed_mul(g, s)      ->      d_x += g * (0 if g == 0 else s)
"""

import math

from sureloop.autodiff.values import number
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import LAZY

SEED_MUL, SEED_DIV = "seed_mul", "seed_div"  # the seed comes first
SEEDS_MUL = "seeds_mul"  # either factor may be the zero
PLAIN = {SEED_MUL: "mul", SEED_DIV: "div", SEEDS_MUL: "mul"}


def exposures(op: ir.Op) -> list[tuple[Expr, Expr]]:
    """Each seed that may be zero, with the operand that would then make the plain result NaN."""
    pairs = [(op.args[0], op.args[1]), (op.args[1], op.args[0])][: 1 + (op.name == SEEDS_MUL)]

    def is_ordinary(expr: Expr) -> bool:
        return isinstance(expr, ir.Const) and 0 < abs(expr.value) < math.inf

    return [pair for pair in pairs if not any(map(is_ordinary, pair))]


def as_plain(op: ir.Op) -> Expr:
    return ir.Op(PLAIN[op.name], op.args, op.type, None, op.loose)


def with_zero_tests(block: Block) -> Block:
    """Leaves none of these operations."""
    return walk.rewrite_block(walk.rewrite_statements(block, _with_named_operands), _tested)


def _with_named_operands(store: Stmt) -> Block:
    """A seed is read twice, and a slope that waited for the test would need a masked load."""
    if not isinstance(store, ir.Store):
        return (store,)
    named: dict[Expr, ir.Var] = {}

    def name(operand: Expr) -> Expr:
        is_cheap = not isinstance(operand, ir.Op) and not walk.operands(operand)
        return operand if is_cheap else named.setdefault(operand, ir.Var("factor", operand.type))

    def visit(expr: Expr) -> Expr:
        if not isinstance(expr, ir.Op) or expr.name in LAZY:
            return expr
        args = tuple(map(visit, expr.args))
        is_tested = expr.name in PLAIN and exposures(expr)
        return walk.with_operands(expr, tuple(map(name, args)) if is_tested else args)

    block: Block = (ir.Store(store.target, visit(store.value)),)
    for value, var in reversed(named.items()):
        block = (ir.Let(var, value, block),)
    return block


def _tested(op: Expr) -> Expr:
    if not isinstance(op, ir.Op) or op.name not in PLAIN:
        return op
    zero = number(0, op.type)
    tests = [build.compare("eq", seed, zero) for seed, _ in exposures(op)]
    if not tests:
        return as_plain(op)
    if op.name != SEED_MUL:
        return ir.Op("select", (build.any_of(tests), zero, as_plain(op)), op.type)
    # The product stays outermost, so that it can be fused with a sum.
    slope = ir.Op("select", (tests[0], zero, op.args[1]), op.type)
    return ir.Op("mul", (op.args[0], slope), op.type, None, op.loose)
