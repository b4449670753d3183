"""Linear facts about the integers in scope, which keep slices simple and spare temporaries.

Where they simplify a bound or spare a copy, the checker must prove that again. They also rule out
cases of unions, and there they are trusted like the rest of the frontend.
"""

from collections.abc import Collection, Iterable
from functools import lru_cache
from math import gcd

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import I64, INT

Row = dict[Expr, int]  # a sum of multiples that is not negative
_Factors = tuple[int, ...]  # of a row, with its constant last

_ROW_LIMIT, _SPLIT_LIMIT = 200, 5
_OPPOSITE = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}


class Facts:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.definitions: dict[Expr, Expr] = {}

    def plain(self, expr: Expr) -> Expr:
        """What it equals once its guards have passed."""

        def strip(part: Expr) -> Expr:
            if isinstance(part, ir.Op) and part.guard and part.guard.raises:
                passes_on = part.name in ("within", "nonzero")
                type = INT if part.type == I64 else part.type
                return part.args[0] if passes_on else ir.Op(part.name, part.args, type)
            if isinstance(part, ir.Op) and part.name == "cast" and part.type.strong == I64:
                return part.args[0] if part.args[0].type.strong == I64 else part
            return self.definitions.get(part, part) if isinstance(part, ir.Var) else part

        return walk.rewrite(expr, strip)

    def simplest(self, expr: Expr) -> Expr:
        terms = build.linear_terms(self.plain(expr))
        is_linear = all(isinstance(t, ir.Var | ir.Const) and t.type == INT for t in terms)
        return build.from_terms(terms) if is_linear else build.tidy(expr)

    def define(self, var: ir.Var, value: Expr) -> None:
        if var.type != INT:
            return
        if not walk.reads_memory(value):
            self.definitions[var] = self.plain(value)
        while isinstance(value, ir.Op) and value.name == "cast" and _keeps_value(value):
            value = value.args[0]
        if isinstance(value, ir.Load) and value.array.bound is not None:
            last = build.subtract(value.array.bound, int(not value.array.offsets))
            self.rows += [self.gap(build.ZERO, var), self.gap(var, last)]

    def gap(self, low: Expr | int, high: Expr | int, least: int = 0) -> Row:
        """The row that says `low + least <= high`."""
        plain = self.plain(build.op("sub", build.op("sub", high, low), least))
        row = build.linear_terms(plain)
        is_linear = not any(isinstance(term, ir.Op) for term in row)
        return row if is_linear else build.linear_terms(walk.rewrite(plain, _with_tidy_dividend))

    def counting(self, index: Expr, start: Expr, stop: Expr) -> list[Row]:
        return [self.gap(start, index), self.gap(index, stop, 1)]

    def learn(self, condition: Expr, holds: bool = True) -> None:
        if not isinstance(condition, ir.Op):
            return
        name, args = condition.name, condition.args
        if name == "not":
            self.learn(args[0], not holds)
        elif name in ("both" if holds else "either", "cast"):
            for part in args:
                self.learn(part, holds)
        elif name in _OPPOSITE and args[0].type.strong == I64 and not walk.reads_memory(condition):
            name = name if holds else _OPPOSITE[name]
            if name in ("lt", "le", "eq"):
                self.rows.append(self.gap(args[0], args[1], int(name == "lt")))
            if name in ("gt", "ge", "eq"):
                self.rows.append(self.gap(args[1], args[0], int(name == "gt")))

    def at_most(self, low: Expr | int, high: Expr | int) -> bool:
        return self.rule_out([self.gap(high, low, 1)])

    def is_natural(self, expr: Expr) -> bool:
        """Whether it is never negative. This also sees through products and remainders."""
        if expr.type.kind in "bu":
            return True
        match expr := self.definitions.get(expr, expr):
            case ir.Op(guard=ir.Guard(raises=False)):
                pass
            case ir.Op("add" | "mul" | "floordiv" | "min", args) if all(map(self.is_natural, args)):
                return True
            case ir.Op("mod", (_, divisor)):
                return self.is_natural(divisor)
            case ir.Op("max", args) if any(map(self.is_natural, args)):
                return True
            case ir.Op("within" | "nonzero", (operand, *_)) if self.is_natural(operand):
                return True
            case ir.Op("cast", (operand,)) if _keeps_value(expr):
                return self.is_natural(operand)
        return self.at_most(0, expr)

    def truth(self, condition: Expr) -> bool | None:
        match condition:
            case ir.Const(value):
                return bool(value)
            case ir.Op("cast", (operand,)) if operand.type.is_bool:
                return self.truth(operand)
            case ir.Op("not", (operand,)):
                holds = self.truth(operand)
                return None if holds is None else not holds
            case ir.Op("both" | "either" as name, parts):
                found, settles = set(map(self.truth, parts)), name == "either"
                return settles if settles in found else None if None in found else not settles
            case ir.Op("eq" | "ne" as name, (left, right)) if left.type == INT:
                if self.equal(left, right):
                    return name == "eq"
        for holds in (True, False):
            supposed = Facts()
            supposed.definitions = self.definitions
            supposed.learn(condition, holds)
            if supposed.rows and self.rule_out(supposed.rows):
                return not holds
        return None

    def equal(self, left: Expr, right: Expr) -> bool:
        return left == right or self.at_most(left, right) and self.at_most(right, left)

    def least(self, left: Expr, right: Expr) -> Expr:
        if self.at_most(left, right):
            return left
        return right if self.at_most(right, left) else build.op("min", left, right)

    def greatest(self, left: Expr, right: Expr) -> Expr:
        if self.at_most(right, left):
            return left
        return right if self.at_most(left, right) else build.op("max", left, right)

    def rule_out(self, rows: Iterable[Row]) -> bool:
        """Whether the rows surely cannot all hold here."""
        return _contradict(list(rows), self.rows, frozenset(), _SPLIT_LIMIT)


def _with_tidy_dividend(expr: Expr) -> Expr:
    """So that `(n - 5 + 1) // 2` and `(n - 4) // 2` are one term."""
    match expr:
        case ir.Op("floordiv", (dividend, ir.Const() as by), guard=None) if expr.type == INT:
            return build.op("floordiv", build.tidy(dividend), by)
    return expr


def _keeps_value(cast: ir.Op) -> bool:
    """Whether it is between integers, and cannot wrap."""
    (operand,), to = cast.args, cast.type
    low, high = operand.type.lowest, operand.type.highest
    match operand:
        case ir.Op("within", (_, ir.Const(first), ir.Const(last))):
            low, high = int(first), int(last)
    return operand.type.kind in "biu" and to.is_integer and to.lowest <= low and high <= to.highest


def _at_most(low: Expr, high: Expr) -> Row:
    return build.linear_terms(build.op("sub", high, low))


def _contradict(rows: list[Row], known: list[Row], opened: frozenset[Expr], splits: int) -> bool:
    terms = dict.fromkeys(term for row in rows for term in row if term is not build.ONE)
    if related := [row for row in known if not terms.keys().isdisjoint(row)]:
        others = [row for row in known if terms.keys().isdisjoint(row)]
        return _contradict(rows + related, others, opened, splits)
    if _eliminate(tuple(tuple(row.get(t, 0) for t in (*terms, build.ONE)) for row in rows)):
        return True
    for term in terms:
        if splits and term not in opened and (cases := _cases(term)):
            return all(_contradict(rows + c, known, opened | {term}, splits - 1) for c in cases)
    return False


def _cases(term: Expr) -> list[list[Row]]:
    """Linear descriptions of a term that is not linear, one of which holds."""
    match term:
        case ir.Op("min" | "max" as name, (a, b)) if term.type == INT:
            return [
                [
                    _at_most(term, x),
                    _at_most(x, term),
                    _at_most(*(x, y)[:: 1 - 2 * (name == "max")]),
                ]
                for x, y in ((a, b), (b, a))
            ]
        case ir.Op("floordiv", (a, ir.Const(int(by))), guard=None) if by > 0 and term.type == INT:
            whole = build.scale(term, by)
            return [[_at_most(whole, a), _at_most(a, build.add(whole, by - 1))]]
    return []


@lru_cache(maxsize=4096)  # each reading of a function asks the same
def _eliminate(rows: Collection[_Factors]) -> bool:
    """Fourier and Motzkin's elimination. True if it ends in a contradiction."""
    while rows := dict.fromkeys(map(_tightened, rows)):
        if any(row[-1] < 0 and not any(row[:-1]) for row in rows):
            return True
        if len(rows) > _ROW_LIMIT or len(next(iter(rows))) == 1:
            break
        above, below = ([row for row in rows if sign * row[0] > 0] for sign in (1, -1))
        rows = [row[1:] for row in rows if not row[0]] + [
            tuple([x * -b[0] + y * a[0] for x, y in zip(a[1:], b[1:], strict=True)])
            for a in above
            for b in below
        ]
    return False


def _tightened(row: _Factors) -> _Factors:
    divisor = gcd(*row[:-1])
    return tuple([factor // divisor for factor in row]) if divisor > 1 else row
