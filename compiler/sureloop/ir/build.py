"""Short ways to make integer expressions that are known not to overflow."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce

from sureloop.errors import Position
from sureloop.ir import nodes as ir
from sureloop.ir import operations
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import BOOL, INT

TRUE, FALSE = ir.Const(True, BOOL), ir.Const(False, BOOL)
WRAPS = ir.Guard("wrap", "", Position("", 0, 0, 0, "", ""))  # for arithmetic that lowering adds


def integer(value: Expr | int) -> Expr:
    return _constant(value) if isinstance(value, int) else value


@lru_cache(maxsize=1024, typed=True)
def _constant(value: int) -> Expr:
    return ir.Const(value, INT)


ZERO, ONE = integer(0), integer(1)


def constant_of(expr: Expr) -> int | None:
    return int(expr.value) if isinstance(expr, ir.Const) and expr.type.is_integer else None


def constants_of(*exprs: Expr) -> list[int]:
    assert all(isinstance(expr, ir.Const) for expr in exprs)
    return [constant_of(expr) or 0 for expr in exprs]


def op(name: str, *args: Expr | int) -> Expr:
    return ir.Op(name, tuple(map(integer, args)), INT)


def compare(name: str, left: Expr | int, right: Expr | int) -> Expr:
    return ir.Op(name, (integer(left), integer(right)), BOOL)


def negate(condition: Expr) -> Expr:
    if isinstance(condition, ir.Op) and condition.name == "not":
        return condition.args[0]
    return ir.Op("not", (condition,), BOOL)


def all_of(conditions: Iterable[Expr]) -> Expr:
    needed = [condition for condition in conditions if condition != TRUE]
    return reduce(lambda a, b: ir.Op("both", (a, b), BOOL), needed) if needed else TRUE


def any_of(conditions: Iterable[Expr]) -> Expr:
    needed = [condition for condition in conditions if condition != FALSE]
    return reduce(lambda a, b: ir.Op("either", (a, b), BOOL), needed) if needed else FALSE


def linear_terms(expr: Expr) -> dict[Expr, int]:
    """The expression as a sum of multiples of other expressions. `ONE` carries the constant."""
    terms: dict[Expr, int] = {}
    _add_terms(terms, expr, 1)
    return terms


def _add_terms(terms: dict[Expr, int], expr: Expr, factor: int) -> None:
    """A term that cancels is dropped."""
    if isinstance(expr, ir.Op) and not expr.guard and expr.type == INT:
        name, args = expr.name, expr.args
        if name in ("add", "sub"):
            _add_terms(terms, args[0], factor)
            return _add_terms(terms, args[1], factor if name == "add" else -factor)
        if name == "neg":
            return _add_terms(terms, args[0], -factor)
        for side in (0, 1) if name == "mul" else ():
            if (by := constant_of(args[side])) is not None:
                return _add_terms(terms, args[1 - side], factor * by)
    elif (value := constant_of(expr)) is not None:
        expr, factor = ONE, factor * value
    if total := terms.get(expr, 0) + factor:
        terms[expr] = total
    else:
        terms.pop(expr, None)


def from_terms(terms: dict[Expr, int]) -> Expr:
    total: Expr | None = None
    for term, coefficient in sorted(terms.items(), key=lambda item: (item[1] < 0, item[0] == ONE)):
        if coefficient == 0:
            continue
        size = coefficient if total is None else abs(coefficient)
        part = integer(size) if term == ONE else term if size == 1 else op("mul", size, term)
        total = part if total is None else op("add" if coefficient > 0 else "sub", total, part)
    return total or ZERO


def add(left: Expr | int, right: Expr | int) -> Expr:
    return from_terms(linear_terms(op("add", left, right)))


def subtract(left: Expr | int, right: Expr | int) -> Expr:
    return from_terms(linear_terms(op("sub", left, right)))


def scale(expr: Expr, factor: int) -> Expr:
    return from_terms(linear_terms(op("mul", factor, expr)))


def parts(count: Expr, size: Expr | int) -> Expr:
    """How many parts of some size it takes to hold a count, which is not negative."""
    if integer(size) == ONE:
        return count
    return op("floordiv", add(count, subtract(size, 1)), size)


def digits(number: Expr, radices: Sequence[Expr]) -> list[Expr]:
    """The last changes fastest. The first has no limit."""
    found = []
    for radix in radices[:0:-1]:
        found.append(op("mod", number, radix))
        number = op("floordiv", number, radix)
    return [number, *reversed(found)]


def with_values(values: Mapping[ir.Var, Expr], body: Block) -> Block:
    for var, value in reversed(list(values.items())):
        body = (ir.Let(var, value, body),)
    return body


def loops_over(axes: Sequence[ir.Var], shape: Sequence[Expr], body: Block) -> Block:
    for axis, length in reversed(list(zip(axes, shape, strict=True))):
        body = (ir.For(axis, ZERO, length, body),)
    return body


def whole(array: ir.Array) -> ir.View:
    axes = tuple(ir.Var(f"i{axis}") for axis in range(len(array.shape)))
    return ir.View(ir.Load(array, axes), axes, array.shape)


def tidy(expr: Expr) -> Expr:
    return from_terms(linear_terms(expr))


def folded(expr: Expr) -> Expr:
    """A rule that tidies a sum, a product with a constant, or a division by 1."""
    if isinstance(expr, ir.Op) and expr.name == "floordiv" and expr.args[1] == ONE:
        return expr.args[0]
    is_linear = isinstance(expr, ir.Op) and expr.name in ("add", "sub", "mul")
    return tidy(expr) if is_linear else expr


def product(left: Expr, right: Expr) -> Expr:
    a, b = constant_of(left), constant_of(right)
    if a is not None and b is not None:
        return integer((a * b - INT.lowest) % 2**64 + INT.lowest)
    return right if a == 1 else left if b == 1 else ZERO if 0 in (a, b) else op("mul", left, right)


def wrapping(name: str, *args: Expr) -> Expr:
    """An addition, subtraction, negation or product that may overflow, folded where it can be."""
    values = [constant_of(arg) for arg in args]
    if None not in values:
        return integer(int(operations.apply(name, values, INT, INT, guarded=False)))
    neutral = int(name == "mul")
    if len(args) == 2 and values[1] == neutral:
        return args[0]
    if name in ("add", "mul") and values[0] == neutral:
        return args[1]
    return ir.Op(name, args, INT, WRAPS)


def as_int(expr: Expr) -> Expr:
    return expr if expr.type.strong == INT.strong else ir.Op("cast", (expr,), INT)
