"""Lets a caller assume the asserts that end a callee.

For the proofs alone, each call is followed by a copy of the callee's last statements, in which the
callee's own variables start with unknown values.
"""

from dataclasses import dataclass, field, replace

from sureloop.check.safety.universals import universals_in, with_instances
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.inline import instantiate
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.annotations import Intent


@dataclass
class Promises:
    """`sources` has the call that each copied guard comes from, and the guard in the callee.

    `instances` has the guard of the `assert all(...)` that each of its instances stands for.
    """

    sources: dict[ir.Guard, tuple[ir.Call, ir.Guard]] = field(default_factory=dict)
    instances: dict[ir.Guard, ir.Guard] = field(default_factory=dict)

    def add_to(self, function: ir.Function) -> ir.Function:
        def copy(guard: ir.Guard) -> ir.Guard:
            self.instances[made := replace(guard)] = guard
            return made

        body = walk.rewrite_statements(function.entry + function.body, self.follow)
        return replace(function, entry=(), body=with_instances(body, copy))

    def has(self, guard: ir.Guard) -> bool:
        return guard in self.sources or guard in self.instances

    def follow(self, call: Stmt) -> Block:
        if not isinstance(call, ir.Call):
            return (call,)
        ending = _ending(call.callee.body)
        if not any(isinstance(s, ir.Check) for s in walk.statements(ending)):
            return (call,)

        def copy(guard: ir.Guard) -> ir.Guard:
            self.sources[made := replace(guard)] = call, guard
            return made

        def in_operation(expr: Expr) -> Expr:
            return (
                replace(expr, guard=copy(expr.guard))
                if isinstance(expr, ir.Op) and expr.guard
                else expr
            )

        def in_check(check: Stmt) -> Block:
            return (
                ir.Check(check.condition, copy(check.guard))
                if isinstance(check, ir.Check)
                else check,
            )

        ending = walk.rewrite_statements(instantiate(ending, call), in_check)
        return call, *walk.rewrite_block(ending, in_operation)


def _is_simple(statement: Stmt, tests: set[int]) -> bool:
    """Whether it only tests, and sets the callee's variables or its result.

    `tests` has the ids of the statements that work out an `all(...)`.
    """
    for part in (part for part in walk.statements((statement,)) if id(part) not in tests):
        if isinstance(part, ir.Store):
            if part.target.array.shape or part.target.array.intent is Intent.INOUT:
                return False
        elif not isinstance(part, ir.Check | ir.If | ir.Let | ir.Local):
            return False
    return True


def _ending(block: Block) -> Block:
    """The simple statements that run last on every way through the block."""
    steps = (step for each in universals_in(block) for step in each.steps)
    start, tests = len(block), set(map(id, walk.statements(steps)))
    while start and _is_simple(block[start - 1], tests):
        start -= 1
    if walk.escaping_labels(block[:start]):
        return ()
    rest, last = block[start:], block[start - 1] if start else None
    match last:
        case ir.Let(var, value, body) if walk.reads_memory(value):
            unknown = ir.Array(var.name, var.type)
            return ir.Local((unknown,), (ir.Let(var, ir.Load(unknown), _ending(body)),)), *rest
        case ir.Let(body=body) | ir.Local(body=body):
            return replace(last, body=_ending(body)), *rest
        case ir.If(condition, then, otherwise) if not walk.reads_memory(condition):
            return ir.If(condition, _ending(then), _ending(otherwise)), *rest
    return rest
