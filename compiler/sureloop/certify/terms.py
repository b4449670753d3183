"""Prints IR expressions and straight code as the `Term`s and `Steps` of `Semantics.lean`."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from functools import reduce

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Expr
from sureloop.ir.operations import LAZY
from sureloop.language.types import BOOL

TRUE, FALSE = "(.bool true)", "(.bool false)"
SPLIT_LIMIT = 8  # on the choices in one theorem, each of which may double Lean's work


def choices_in(exprs: Iterable[Expr], opaque: Collection[Expr] = ()) -> int:
    inner = (choices_in(walk.operands(e), opaque) + _is_lazy(e) for e in exprs if e not in opaque)
    return sum(inner)


def _is_lazy(expr: Expr) -> bool:
    return isinstance(expr, ir.Op) and expr.name in LAZY


def in_turn(steps: Iterable[str]) -> str:
    return reduce(lambda rest, step: f"(.seq {step} {rest})", reversed(list(steps)), ".skip")


def theorem(name: str, steps: str, result: str, source: str) -> str:
    claim = f"Lowering.Steps.Compute\n    {steps}\n    {result}\n    {source}"
    return f"theorem {name} : {claim} :=\n  Lowering.Steps.compute (by decide +kernel)"


@dataclass
class Terms:
    """Each of `opaque` is only a name. With `may_crash`, a load may be out of bounds."""

    opaque: Collection[Expr] = ()
    may_crash: bool = True
    numbers: dict[Hashable, int] = field(default_factory=dict)

    def number(self, key: Hashable) -> int:
        return self.numbers.setdefault(key, len(self.numbers))

    def applied(self, key: Hashable, *operands: str) -> str:
        first, *others = operands or (FALSE,)
        rest = self.applied("pair", *others) if others[1:] else (*others, FALSE)[0]
        return f"(.apply {self.number(key)} {first} {rest})"

    def assigned(self, name: Hashable, value: str) -> str:
        return f"(.assign {self.number(name)} {value})"

    def checked(self, test: str) -> str:
        return self.assigned("unused", f"(.require .raised {test} {TRUE})")

    def term(self, expr: Expr) -> str:
        match expr:
            case ir.Const(bool(value)):
                return TRUE if value else FALSE
            case ir.Const() | ir.Var() | ir.Load(indices=()):
                return f"(.var {self.number(expr)})"
            case _ if expr in self.opaque:
                is_load = any(
                    isinstance(e, ir.Load) and e.indices for e in walk.subexpressions(expr)
                )
                return self._load(expr, FALSE) if is_load else f"(.var {self.number(expr)})"
            case ir.Load(array, indices):
                return self._load(array, self.applied("cell", *map(self.term, indices)))
        operands = list(map(self.term, expr.args))
        if expr.name in (*LAZY, "not"):
            test, last = operands[0], operands[-1]
            sides = {"both": (last, FALSE), "either": (TRUE, last), "not": (FALSE, TRUE)}
            return f"(.select {test} {' '.join(sides.get(expr.name, operands[1:]))})"
        if expr.guard and expr.guard.raises:
            return self._guarded(expr, operands)
        return self.applied(
            (expr.name, expr.args[0].type.strong, expr.type.strong, expr.loose), *operands
        )

    def _load(self, source: Hashable, position: str) -> str:
        if not self.may_crash:
            return self.applied(("load", source), position)
        at = f"(.var {self.number('position')})"
        exists, value = (self.applied((what, source), at) for what in ("exists", "load"))
        return (
            f"(.bind {self.number('position')} {position} (.require .outOfBounds {exists} {value}))"
        )

    def _guarded(self, op: ir.Op, operands: list[str]) -> str:
        names = [ir.Var("operand", arg.type) for arg in op.args]
        test, value = map(self.term, _meaning(op, names))
        found = f"(.require .raised {test} {value})"
        for name, operand in reversed(list(zip(names, operands, strict=True))):
            found = f"(.bind {self.number(name)} {operand} {found})"
        return found


def _meaning(op: ir.Op, operands: list[ir.Var]) -> tuple[Expr, Expr]:
    """What a guard tests, and the value if that holds. It shares no code with the pass."""

    def test(name: str, *args: Expr) -> Expr:
        return ir.Op(name, args, BOOL)

    value = operands[0]
    if op.name == "within":
        return test("both", test("le", operands[1], value), test("le", value, operands[2])), value
    if op.name == "nonzero":
        return test("ne", value, ir.Const(0.0 if value.type.is_float else 0, value.type)), value
    plain = ir.Op(op.name, tuple(operands), op.type, loose=op.loose)
    if op.name == "cast":
        return test(f"fits_{op.type.strong}", value), plain
    return test("not", test(f"{op.name}_overflows", *operands)), plain
