"""When the body of a search, such as an argmax, does anything at all."""

from dataclasses import dataclass, field

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.costs import operation_cost
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.operations import APPROXIMATE
from sureloop.language.types import BOOL

_COST_LIMIT, _NODE_LIMIT = 60, 400
_REPLACES_WHEN = {"max": "gt", "min": "lt"}


def triggers(body: Block, index: ir.Var) -> list[Expr] | None:
    """If none of these holds when an iteration starts, it has no effect and fails no guard."""
    finder = _Finder(index)
    if not finder.block(body) or not finder.conditions:
        return None
    conditions = finder.conditions + finder.flags
    parts = list(walk.subexpressions(*conditions))
    is_cheap = sum(map(operation_cost, set(parts))) <= _COST_LIMIT
    is_exact = not any(isinstance(part, ir.Op) and part.name in APPROXIMATE for part in parts)
    return conditions if is_cheap and is_exact else None


@dataclass
class _Finder:
    """Follows the path on which no condition holds. `values` has the body's own scalars on it."""

    index: ir.Var
    conditions: list[Expr] = field(default_factory=list)
    flags: list[Expr] = field(default_factory=list)  # alone, these are a plain reduction
    values: dict[Expr, Expr | None] = field(default_factory=dict)

    def block(self, block: Block) -> bool:
        return all(map(self.statement, block))

    def statement(self, statement: ir.Stmt) -> bool:
        match statement:
            case ir.Local(arrays, body) if not any(array.shape for array in arrays):
                self.values.update(dict.fromkeys(map(ir.Load, arrays)))
                return self.block(body)
            case ir.Labelled(_, body):
                return self.block(body)
            case ir.Let(var, value, body):
                return self.name(var, value) and self.block(body)
            case ir.If(condition, _, otherwise):
                return self.trigger(condition) and self.block(otherwise)
            case ir.Store(target, value) if target in self.values:
                return self.name(target, value)
            case ir.Store(target, ir.Op("max" | "min" as name, (first, second))) if first == target:
                is_still = self.index not in walk.variables(target)
                replaces = ir.Op(_REPLACES_WHEN[name], (second, first), BOOL)
                return is_still and self.trigger(replaces)
            case ir.Store(ir.Load(_, ()) as flag, ir.Op("or", (old, step))) if old == flag:
                if flag.type.is_bool and (found := self.expanded(step)):
                    self.flags.append(ir.Op("and", (found, build.negate(flag)), BOOL))
                    return True
        return False

    def name(self, name: Expr, value: Expr) -> bool:
        self.values[name] = self.expanded(value)
        return self.values[name] is not None

    def trigger(self, condition: Expr) -> bool:
        if found := self.expanded(condition):
            self.conditions.append(found)
        return found is not None

    def expanded(self, expr: Expr) -> Expr | None:
        expr = walk.rewrite(expr, lambda part: self.values.get(part) or part)
        for count, part in enumerate(walk.subexpressions(expr)):
            may_fail = isinstance(part, ir.Op) and part.guard and part.guard.raises
            if may_fail or part in self.values or count > _NODE_LIMIT:
                return None
        return expr
