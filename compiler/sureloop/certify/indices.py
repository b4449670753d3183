"""IR integers and conditions as the model's `Index` and `Cond`, where they are such.

An index is left with add, sub, mul, floordiv, mod, min, max, pick and loads from tables. A
condition is left with le, both and either.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.intervals import contains, range_of
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.operations import CASTS, COMPARISONS
from sureloop.language.annotations import Intent

_EXACT = {"min": "min", "minimum": "min", "max": "max", "maximum": "max"}
_EXACT |= {"floordiv": "floordiv", "mod": "mod"}
_NAMED_NODE_LIMIT = 500


class NotAnIndex(Exception):
    """It depends on what the kernel writes, or on a float, or it may wrap."""


@dataclass(frozen=True)
class Read:
    """Where `path` holds, this cell of a table is read."""

    path: Expr
    cell: ir.Load


@dataclass(frozen=True)
class Require:
    """The run fails unless this holds."""

    test: Expr


@dataclass(frozen=True)
class Foresee:
    """Where `path` holds, the run fails unless the value is the entry."""

    path: Expr
    value: Expr
    entry: Expr


def negated(test: Expr) -> Expr:
    match test:
        case ir.Op("le", (low, high)):
            return less(high, low)
        case ir.Op("both", parts):
            return build.any_of(map(negated, parts))
        case ir.Op("either", parts):
            return build.all_of(map(negated, parts))
    return build.FALSE if test == build.TRUE else build.TRUE


def less(low: Expr, high: Expr) -> Expr:
    return build.compare("le", build.op("add", low, 1), high)


def within(value: Expr, low: Expr | int, high: Expr | int) -> Expr:
    return build.all_of([build.compare("le", low, value), build.compare("le", value, high)])


def is_table(array: ir.Array) -> bool:
    is_constant = array.intent is Intent.IN or array.contents is not None
    return is_constant and not array.type.is_float and len(array.shape) <= 2 and not array.domain


def feeding_indices(block: Block) -> set[ir.Array | ir.Var]:
    """The arrays, scalars and names that some index, loop bound or shape is computed from."""
    pending: list[Expr] = [index for cell in walk.cells(block) for index in cell.indices]
    values: dict[ir.Array | ir.Var, list[Expr]] = {}
    for statement in walk.statements(block):
        match statement:
            case ir.For() | ir.Local():
                pending += walk.expressions(statement)
            case ir.Let(name, value) | ir.Store(ir.Load(name, ()), value):
                values.setdefault(name, []).append(value)
    found: set[ir.Array | ir.Var] = set()
    while pending:
        for part in walk.subexpressions(pending.pop()):
            source = part.array if isinstance(part, ir.Load) else part
            if isinstance(source, ir.Array | ir.Var) and source not in found:
                found.add(source)
                pending += values.get(source, [])
    return found


@dataclass
class Indices:
    """`known` has names and scalars, each with its index, or with None if it is not one.

    `steps` gathers what evaluating the expressions does besides, in order. With a `prophecy` for
    each part that is no index, nothing raises NotAnIndex.
    """

    tables: Collection[ir.Array]
    known: Mapping[Expr, Expr | None]
    prophecy: Callable[[Expr, Expr], Expr] | None = None
    steps: list[Read | Require | Foresee] = field(default_factory=list)

    def index(self, expr: Expr, path: Expr = build.TRUE) -> Expr:
        count = len(self.steps)
        try:
            return self._index(expr, path)
        except NotAnIndex:
            if not self.prophecy or expr.type.is_float:
                raise
        del self.steps[count:]
        return self.foreseen(expr, path)

    def foreseen(self, expr: Expr, path: Expr = build.TRUE) -> Expr:
        assert self.prophecy
        self.steps.append(Foresee(path, expr, entry := self.prophecy(expr, path)))
        return entry

    def _index(self, expr: Expr, path: Expr) -> Expr:
        if expr.type.is_float:
            raise NotAnIndex
        if isinstance(expr, ir.Const):
            return build.integer(int(expr.value))
        if isinstance(expr, ir.Op):
            if expr.type.is_bool:
                return _flag(self.test(expr, path))
            return self._operation(expr, path)
        if isinstance(expr, ir.Load) and expr.array in self.tables:
            cell = ir.Load(expr.array, tuple(self.index(index, path) for index in expr.indices))
            self.steps.append(Read(path, cell))
            return cell
        found = self.known.get(expr, expr if isinstance(expr, ir.Var) else None)
        # Names that each use the last one twice would grow without end.
        if not found or walk.size(found) > _NAMED_NODE_LIMIT:
            raise NotAnIndex
        return found

    def test(self, expr: Expr, path: Expr = build.TRUE) -> Expr:
        match expr:
            case ir.Const(value):
                return build.TRUE if value else build.FALSE
            case ir.Op("not", (operand,)):
                return negated(self.test(operand, path))
            case ir.Op("both" | "either" | "and" | "or" as name, (left, right)):
                first, is_both = self.test(left, path), name in ("both", "and")
                if name in ("both", "either"):
                    path = build.all_of([path, first if is_both else negated(first)])
                return (build.all_of if is_both else build.any_of)([first, self.test(right, path)])
            case ir.Op(name, (left, right)) if name in COMPARISONS:
                return _compared(name, self.index(left, path), self.index(right, path))
            case ir.Op(name, (operand,), guard=None) if name in CASTS:
                return _compared("ne", self.index(operand, path), build.ZERO)
            case ir.Op("select"):
                return less(build.ZERO, self._operation(expr, path))
            case ir.Op():
                raise NotAnIndex
        return less(build.ZERO, self.index(expr, path))

    def _require(self, path: Expr, test: Expr) -> None:
        self.steps.append(Require(build.any_of([negated(path), test])))

    def _operation(self, op: ir.Op, path: Expr) -> Expr:
        if op.name == "select":
            test = self.test(op.args[0], path)
            chosen = self.index(op.args[1], build.all_of([path, test]))
            return _pick(test, chosen, self.index(op.args[2], build.all_of([path, negated(test)])))
        operands = [self.index(operand, path) for operand in op.args]
        if op.guard and not op.guard.raises:
            raise NotAnIndex
        if op.name in ("within", "nonzero"):
            value, *ends = operands
            if op.guard:
                self._require(
                    path, within(value, *ends) if ends else _compared("ne", value, build.ZERO)
                )
            return value
        value = _exactly(op, operands)
        if op.guard:
            self._require(path, within(value, op.type.lowest, op.type.highest))
        return value


def _exactly(op: ir.Op, operands: list[Expr]) -> Expr:
    """Over unbounded integers. Signed arithmetic has a guard unless it cannot overflow."""
    first, last, is_signed = operands[0], build.constant_of(operands[-1]), op.type.kind == "i"
    match op.name:
        case "cast" if op.guard or contains(range_of(op.type), range_of(op.args[0].type)):
            return first
        case name if name in _EXACT:
            return build.op(_EXACT[name], *operands)
        case "add" | "sub" if is_signed:
            return build.op(op.name, *operands)
        case "mul" if is_signed:
            return build.op("mul", *(operands if last is None else operands[::-1]))
        case "neg" if is_signed:
            return build.op("sub", 0, first)
        case "abs":
            return build.op("max", first, build.op("sub", 0, first))
        case "shl" if is_signed and last is not None and 0 <= last < op.type.bits:
            return build.op("mul", 1 << last, first)
        case "shr" if last is not None and 0 <= last < op.type.bits:
            return build.op("floordiv", first, 1 << last)
        case "and" if last is not None and last >= 0 and not last & (last + 1):
            return build.op("mod", first, last + 1)
    raise NotAnIndex


def _compared(name: str, left: Expr, right: Expr) -> Expr:
    match name:
        case "eq":
            return within(left, right, right)
        case "ne":
            return negated(within(left, right, right))
        case "gt" | "ge":
            left, right = right, left
    return less(left, right) if name in ("lt", "gt") else build.compare("le", left, right)


def _pick(test: Expr, chosen: Expr, other: Expr) -> Expr:
    match test:
        case ir.Op("le", (low, high)):
            return build.op("pick", low, high, chosen, other)
        case ir.Op():
            return build.op("pick", 1, _flag(test), chosen, other)
    return chosen if test == build.TRUE else other


def _flag(test: Expr) -> Expr:
    """1 if it holds, and otherwise 0."""
    if isinstance(test, ir.Op) and test.name in ("both", "either"):
        return build.op("min" if test.name == "both" else "max", *map(_flag, test.args))
    return _pick(test, build.ONE, build.ZERO)
