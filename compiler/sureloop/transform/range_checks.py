"""Range check elimination: tests an index that is linear in a loop at the loop's two ends alone.

    for j in a..b:                   ->  if 0 <= s + a * d < n and 0 <= s + (b - 1) * d < n:
      t += x[within!(s +! j *! d)]         for j in a..b: t += x[s + j * d]
                                         else: the loop as it was

What is linear and in range at both ends is in range between them, and so is each part of it.
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.types import BOOL, I64
from sureloop.transform.if_conversion import wrapping

_ARITHMETIC = ("add", "sub", "mul", "neg")
_NODE_LIMIT = 300


def eliminate_range_checks(block: Block) -> Block:
    def versions(statement: Stmt) -> Stmt:
        if isinstance(statement, ir.For) and statement.tag.mode in (ir.Mode.VECTOR, ir.Mode.JAM):
            return statement
        if isinstance(statement, ir.For) and _is_straight(statement):
            return _versions(statement)
        return walk.map_blocks(statement, eliminate_range_checks)

    return tuple(map(versions, block))


def _versions(loop: ir.For) -> Stmt:
    ends, hoister = (loop.start, loop.stop), _Hoister(loop)
    if walk.has_guard(*ends) or walk.reads_memory(*ends) or not walk.variables(*ends):
        return loop
    body = hoister.block(loop.body)
    if not hoister.has_index:
        return loop
    tests = (
        walk.substitute(test, {loop.index: end})
        for end in (loop.start, build.op("sub", loop.stop, 1))
        for test in hoister.tests
    )
    holds = build.all_of([build.compare("lt", loop.start, loop.stop), *dict.fromkeys(tests)])
    return ir.If(holds, walk.clone((replace(loop, body=body),)), (loop,))


def _is_straight(loop: ir.For) -> bool:
    """Whether it is a short serial loop that runs to its end, unless a guard fails."""
    kinds = ir.Store | ir.If | ir.Let | ir.Local
    if loop.tag != ir.Tag() or not all(isinstance(s, kinds) for s in walk.statements(loop.body)):
        return False
    return sum(1 for _ in walk.all_expressions(loop.body)) <= _NODE_LIMIT


class _Hoister:
    """Where all of `tests` hold, no guard that it has taken out would fail. No test can fail."""

    def __init__(self, loop: ir.For) -> None:
        self.index, self.written = loop.index, walk.written_arrays(loop.body)
        self.outer = set(walk.free_variables(loop.body))
        stores = [s.target for s in walk.statements(loop.body) if isinstance(s, ir.Store)]
        own = walk.declared_arrays(loop.body)
        self.named = {cell for cell in stores if cell.array in own and stores.count(cell) == 1}
        self.values: dict[Expr, Expr] = {}  # of the body's own vars, and scalars with one store
        self.tests: dict[Expr, None] = {}
        self.has_index = False

    def degree(self, expr: Expr) -> int | None:
        """In the loop's index, unless it is above 1, or may change otherwise, or may wrap."""
        if expr.type.strong != I64:
            return None
        if isinstance(expr, ir.Load):
            return None if expr.indices or expr.array in self.written else 0
        if not isinstance(expr, ir.Op):
            is_known = isinstance(expr, ir.Const) or expr in self.outer
            return int(expr is self.index) if is_known else None
        degrees = [own for arg in expr.args if (own := self.degree(arg)) is not None]
        if expr.name not in _ARITHMETIC or expr.guard or len(degrees) < len(expr.args):
            return None
        degree = sum(degrees) if expr.name == "mul" else max(degrees)
        return degree if degree <= 1 else None

    def block(self, block: Block) -> Block:
        """A scalar's value is known in the rest of the block that stores it."""
        before, done = dict(self.values), []
        for old in block:
            statement = walk.map_expressions(old, lambda e: walk.rewrite(e, self._unguarded))
            match statement:
                case ir.Let(name, value) | ir.Store(ir.Load(indices=()) as name, value):
                    is_named = isinstance(name, ir.Var) or name in self.named
                    if is_named and (own := self._known(value)):
                        self.values[name] = own
            done.append(walk.map_blocks(statement, self.block))
        self.values = before
        return tuple(done)

    def _known(self, expr: Expr) -> Expr | None:
        expanded = walk.rewrite(expr, lambda part: self.values.get(part, part))
        return (
            expanded
            if walk.size(expanded) <= _NODE_LIMIT and self.degree(expanded) is not None
            else None
        )

    def _unguarded(self, op: Expr) -> Expr:
        if not isinstance(op, ir.Op) or not op.guard or not op.guard.raises:
            return op
        if op.name in _ARITHMETIC and (own := self._known(replace(op, guard=None))):
            self._require_exact(own)
            return replace(op, guard=None)
        if op.name != "within":
            return op
        index, low, high = _before_wrap(op.args[0]), *op.args[1:]
        value, last = self._known(index), self._known(high)
        if not value or not last or low != build.ZERO:
            return op
        self._require_exact(value, last)
        value, last = walk.rewrite(value, wrapping), walk.rewrite(last, wrapping)
        self.tests |= dict.fromkeys(
            [build.compare("le", 0, value), build.compare("le", value, last)]
        )
        self.has_index = True
        return index

    def _require_exact(self, *values: Expr) -> None:
        """What was proved not to overflow may have been proved only on its own path."""
        for op in (part for part in walk.subexpressions(*values) if isinstance(part, ir.Op)):
            args = tuple(walk.rewrite(arg, wrapping) for arg in op.args)
            self.tests[build.negate(ir.Op(f"{op.name}_overflows", args, BOOL))] = None


def _before_wrap(index: Expr) -> Expr:
    match index:
        case ir.Op("select", (ir.Op("lt", (tested, build.ZERO)), _, kept)) if tested == kept:
            return kept
    return index
