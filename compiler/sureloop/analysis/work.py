"""What one instance of a statement does: its operations on data, and the bytes that it touches."""

from collections import Counter
from collections.abc import Iterator

from sureloop.analysis.data import Data
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr, Stmt
from sureloop.ir.operations import CHANGE_TYPE, LAZY, PREDICATES, REQUIREMENTS

# Keys that are no operation's name.
INSTANCES, BYTES = "#instances", "#bytes"

_FREE = {*CHANGE_TYPE, *LAZY, *REQUIREMENTS, "not"} - {"ratio"}
_KINDS = {
    "sub": "add",
    "ratio": "div",
    "floordiv": "div",
    **dict.fromkeys((*PREDICATES, "min", "max", "minimum", "maximum"), "compare"),
    **dict.fromkeys(("and", "or", "xor", "invert", "shl", "shr"), "bitwise"),
}


def is_instance(statement: Stmt) -> bool:
    """Whether it is an assignment that the user wrote."""
    if not isinstance(statement, ir.Store):
        return isinstance(statement, ir.Atomic)
    only_carries = statement.join and walk.reads_memory(statement.value)
    return not only_carries and not statement.target.array.is_artificial


def work_of(statement: Stmt, data: Data) -> Counter[str]:
    """Both sides of a conditional expression are counted."""
    if isinstance(statement, ir.Check | ir.Local):
        return Counter()
    work = Counter(op for root in _values(statement) for op in _operations(root, data))
    if isinstance(statement, ir.Atomic):
        work[_KINDS.get(statement.name, statement.name)] += 1
    reads = [e for e in walk.subexpressions(*walk.expressions(statement)) if isinstance(e, ir.Load)]
    targets = walk.targets(statement)
    work[BYTES] = sum(cell.type.bytes for cell in (*reads, *targets) if cell.indices)
    is_second_part = any(c.array.interleaved and c.indices[-1] == build.ONE for c in targets)
    work[INSTANCES] = is_instance(statement) and not is_second_part
    return +work


def may_skip_work(statement: Stmt, data: Data) -> bool:
    parts = walk.subexpressions(*_values(statement))
    sides = [side for e in parts if isinstance(e, ir.Op) and e.name in LAZY for side in e.args[1:]]
    return any(any(_operations(side, data)) for side in sides)


def _values(statement: Stmt) -> tuple[Expr, ...]:
    match statement:
        case ir.Store(value=value) | ir.Let(value=value) | ir.If(condition=value):
            return (value,)
    return statement.operands if isinstance(statement, ir.Atomic) else ()


def _operations(expr: Expr, data: Data) -> Iterator[str]:
    """Those in an index are not counted, nor those on constants."""
    if isinstance(expr, ir.Op):
        is_constant = not walk.variables(expr) and not walk.reads_memory(expr)
        if expr.name not in _FREE and data(expr) and not is_constant:
            yield _KINDS.get(expr.name, expr.name)
        for operand in expr.args:
            yield from _operations(operand, data)
