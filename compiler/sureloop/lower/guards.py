"""Turns each guard into a `Check` before its statement, so that no expression can fail.

y[i] = x[within!(k, 0, n - 1)]  ->  check bounds 0 <= k and k <= n - 1
                                    y[i] = x[k]
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import LAZY
from sureloop.language.types import BOOL

_RING, _BLENDED_NODE_LIMIT = ("add", "sub", "mul"), 12


def flatten_guards(block: Block, in_vector: bool = False) -> Block:
    """In a vector loop a conditional read becomes a branch too, as it will need a mask."""
    return tuple(new for statement in block for new in _statement(statement, in_vector))


def _statement(statement: Stmt, in_vector: bool) -> Block:
    is_vector = isinstance(statement, ir.For) and statement.tag.mode is ir.Mode.VECTOR
    statement = walk.map_blocks(statement, lambda b: flatten_guards(b, in_vector or is_vector))
    prelude = _Prelude(in_vector)
    if isinstance(statement, ir.Store):
        value = prelude.expression(statement.value)
        indices = tuple(map(prelude.expression, statement.target.indices))
        return prelude.around(ir.Store(replace(statement.target, indices=indices), value))
    if isinstance(statement, ir.Atomic) and statement.guard:
        return flatten_guards(_checked_afterwards(statement, statement.guard))
    if isinstance(statement, ir.For):
        statement = replace(statement, shown=None)
    return prelude.around(walk.map_expressions(statement, prelude.expression))


def _checked_afterwards(add: ir.Atomic, guard: ir.Guard) -> Block:
    """The sum wraps, and then whoever made it wrap fails."""
    step, old = ir.Var("step", add.cell.type), ir.Load(ir.Array("old", add.cell.type))
    kept = (ir.Store(add.old, old),) if add.old else ()
    check, _ = _guarded(ir.Op("add", (old, step), old.type), guard)
    wrapping = replace(add, operands=(step,), old=old, guard=None)
    return (ir.Let(step, add.operands[0], (ir.Local((old.array,), (wrapping, check, *kept)),)),)


class _Prelude:
    """What must run before one statement."""

    def __init__(self, in_vector: bool) -> None:
        self.in_vector = in_vector
        self.steps: list[Callable[[Block], Block]] = []
        self.checked: dict[tuple[Expr, ...], Expr] = {}  # each index, by the operands of `within`

    def around(self, statement: Stmt) -> Block:
        block: Block = (statement,)
        for step in reversed(self.steps):
            block = step(block)
        return block

    def name(self, expr: Expr) -> Expr:
        if not walk.operands(expr):
            return expr
        var = ir.Var("t", expr.type)
        self.steps.append(lambda rest: (ir.Let(var, expr, rest),))
        return var

    def expression(self, expr: Expr) -> Expr:
        if isinstance(expr, ir.Op) and expr.name in LAZY and self.needs_branch(expr):
            return self.branch(expr) if self.in_vector or not _is_cheap(expr) else self.blend(expr)
        expr = walk.with_operands(expr, tuple(map(self.expression, walk.operands(expr))))
        if not isinstance(expr, ir.Op) or not expr.guard or not expr.guard.raises:
            return expr
        if expr.name == "within" and expr.args in self.checked:  # as on both sides of `+=`
            return self.checked[expr.args]
        check, value = _guarded(replace(expr, args=tuple(map(self.name, expr.args))), expr.guard)
        self.steps.append(lambda rest: (check, *rest))
        self.checked.update({expr.args: value} if expr.name == "within" else {})
        return value

    def needs_branch(self, lazy: ir.Op) -> bool:
        parts = list(walk.subexpressions(*lazy.args[1:]))
        if any(isinstance(e, ir.Op) and e.guard and e.guard.raises for e in parts):
            return True
        read = walk.certain_loads(lazy.args[0])
        return self.in_vector and any(
            isinstance(e, ir.Load) and e.indices and e not in read for e in parts
        )

    def blend(self, select: ir.Op) -> Expr:
        """Both sides are computed, and an overflow fails only if its side is the one chosen.

        That tests the overflow first, which the processor predicts, and the condition hardly ever.
        """
        condition = self.name(self.expression(select.args[0]))

        def wrapped(is_idle: Expr, op: Expr) -> Expr:
            if not isinstance(op, ir.Op) or op.name not in _RING:
                return op
            if (guard := op.guard) and guard.raises:
                op = replace(op, args=tuple(map(self.name, op.args)))
                check, _ = _guarded(op, guard)
                check = replace(check, condition=build.any_of([check.condition, is_idle]))
                self.steps.append(lambda rest: (check, *rest))
            return replace(op, guard=build.WRAPS)

        sides = zip(select.args[1:], (build.negate(condition), condition), strict=True)
        values = [self.name(walk.rewrite(side, partial(wrapped, idle))) for side, idle in sides]
        return replace(select, args=(condition, *values))

    def branch(self, lazy: ir.Op) -> Expr:
        condition, cell = self.expression(lazy.args[0]), ir.Load(ir.Array("t", lazy.type))
        sides = {"both": (lazy.args[1], build.FALSE), "either": (build.TRUE, lazy.args[1])}
        stores = [ir.Store(cell, value) for value in sides.get(lazy.name, lazy.args[1:])]
        choice = ir.If(condition, *(_statement(store, self.in_vector) for store in stores))
        self.steps.append(lambda rest: (ir.Local((cell.array,), (choice, *rest)),))
        return cell


def _is_cheap(select: ir.Op) -> bool:
    """Whether its sides are a little integer arithmetic, which can fail only by overflowing."""

    def is_plain(expr: Expr) -> bool:
        match expr:
            case ir.Op("floordiv" | "mod", (_, ir.Const(divisor))):
                return divisor > 0 and not expr.guard
            case ir.Op():
                return expr.name in _RING
        return not walk.operands(expr)

    parts = list(walk.subexpressions(*select.args[1:]))
    is_small = select.name == "select" and len(parts) <= _BLENDED_NODE_LIMIT
    return is_small and all(part.type.is_integer and is_plain(part) for part in parts)


def _guarded(op: ir.Op, guard: ir.Guard) -> tuple[ir.Check, Expr]:
    """An operation's check, and its value once that has passed."""
    value = op.args[0]
    if op.name == "within":
        _, low, high = op.args
        holds = build.all_of([build.compare("le", low, value), build.compare("le", value, high)])
        shown: tuple[tuple[str, Expr], ...] = (("value", value),)
        if guard.of_domain:
            shown = (("last index", value),)
        elif guard.kind in ("bounds", "range"):
            words = ("index", "length") if guard.kind == "bounds" else ("value", "bound")
            shown = tuple(zip(words, (value, build.add(high, 1)), strict=True))
        return ir.Check(holds, guard, shown), value
    if op.name == "nonzero":
        holds = build.compare("ne", value, ir.Const(0.0 if value.type.is_float else 0, value.type))
        return ir.Check(holds, guard, (("divisor", value),) * (guard.kind == "division")), value
    if op.name == "cast":
        holds = ir.Op(f"fits_{op.type.strong}", op.args, BOOL)
    else:
        holds = build.negate(ir.Op(f"{op.name}_overflows", op.args, BOOL))
    names = ("left", "right") if len(op.args) == 2 else ("value",)
    return ir.Check(holds, guard, tuple(zip(names, op.args, strict=True))), replace(op, guard=None)
