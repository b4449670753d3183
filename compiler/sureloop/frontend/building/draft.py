"""Statements under construction. A join adds to a path after its block was read, hence lists."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from sureloop.errors import Diagnostic
from sureloop.frontend.building.facts import Facts
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr, Stmt

Draft: TypeAlias = "list[Stmt | Nested | Opens | Spare | Diagnostic | Skipped | Draft]"


@dataclass(frozen=True)
class Nested:
    """A statement that waits for its blocks."""

    make: Callable[..., Stmt]
    drafts: tuple[Draft, ...]


@dataclass(frozen=True)
class Opens:
    """A statement whose body is the rest of the draft that it stands in."""

    make: Callable[[Block], Stmt]


@dataclass(frozen=True)
class Spare:
    """Statements that are dropped, unless the rest of the draft uses what they declare."""

    draft: Draft
    declared: tuple[ir.Var | ir.Array, ...]


class Skipped:
    """Stands for a statement that was left out, because of a refusal of another."""


class Builder:
    def __init__(self, derivative_order: int = 0) -> None:
        self.derivative_order = derivative_order  # how many times its code will be differentiated
        self.draft: Draft = []
        self.scope: list[ir.Var | ir.Array] = []
        self.indices: list[ir.Var] = []  # of the counted loops that are open
        self.facts = Facts()

    def emit(self, item: "Stmt | Diagnostic | Draft") -> None:
        self.draft.append(item)

    def nest(self, make: Callable[..., Stmt], *drafts: Draft) -> None:
        self.draft.append(Nested(make, drafts))

    @contextmanager
    def inner(self, *declared: ir.Var) -> Iterator[Draft]:
        outer, depth, known = self.draft, len(self.scope), self.facts.rows
        self.facts.rows = list(known)
        self.draft = []
        self.scope += declared
        around, self.indices = self.indices, [*self.indices, *declared]
        try:
            yield self.draft
        finally:
            self.draft, self.facts.rows, self.indices = outer, known, around
            del self.scope[depth:]

    def declare(self, array: ir.Array) -> None:
        self.draft.append(Opens(lambda body: ir.Local((array,), body)))
        self.scope.append(array)

    def pin(self, expr: Expr, name: str = "t") -> Expr:
        """Evaluate now, into an expression that can neither change nor fail."""
        if not walk.has_guard(expr) and not walk.reads_memory(expr):
            return expr
        var = ir.Var(name, expr.type)
        self.let(var, expr)
        return var

    def let(self, var: ir.Var, expr: Expr) -> None:
        self.draft.append(Opens(lambda body: ir.Let(var, expr, body)))
        self.scope.append(var)
        self.facts.define(var, expr)

    def hold(self, expr: Expr, name: str = "t") -> Expr:
        """Evaluate now, into an expression that is cheap to repeat."""
        if is_static(expr):
            return expr
        if isinstance(expr, ir.Op) and expr.name == "complex":
            return ir.Op("complex", tuple(self.hold(part, name) for part in expr.args), expr.type)
        held = ir.Load(ir.Array(name, expr.type, is_artificial=True))
        self.emit(ir.Store(held, expr))
        return held


_STATIC_NODE_LIMIT = 40
_TOTAL = ("add", "sub", "mul", "neg", "min", "max", "cast", "select", "not", "both", "either")


def is_static(expr: Expr) -> bool:
    """Whether it is small integer arithmetic on things that never change.

    Such an expression is repeated where it is used, which keeps indices affine. It can fail only
    by overflow, where Python would have gone on.
    """
    if isinstance(expr, ir.Const | ir.Var):
        return True
    for count, part in enumerate(walk.subexpressions(expr)):
        if count > _STATIC_NODE_LIMIT or isinstance(part, ir.Load) or part.type.is_float:
            return False
        if isinstance(part, ir.Op) and part.name not in _TOTAL:
            compares = part.type.is_bool
            divides = part.name in ("floordiv", "mod") and isinstance(part.args[1], ir.Const)
            if not compares and not divides:
                return False
    return True


def finish(draft: Draft, problems: list[Diagnostic | Skipped]) -> Block:
    """The draft as IR. Its refusals are added to `problems`."""
    done: list[Stmt] = []
    for number, item in enumerate(draft):
        match item:
            case Diagnostic() | Skipped():
                problems.append(item)
            case list():
                done += finish(item, problems)
            case Nested(make, drafts):
                done.append(make(*[finish(inner, problems) for inner in drafts]))
            case Opens(make):
                return *done, make(finish(draft[number + 1 :], problems))
            case Spare(spare, declared):
                rest = finish(draft[number + 1 :], problems)
                used = {*walk.all_expressions(rest), *(cell.array for cell in walk.cells(rest))}
                is_needed = not used.isdisjoint(declared)
                return *done, *(finish([*spare, *rest], problems) if is_needed else rest)
            case _:
                done.append(item)
    return tuple(done)


def parts_of(draft: Draft) -> Iterator[Draft]:
    yield draft
    for item in draft:
        for inner in item.drafts if isinstance(item, Nested) else [item] * isinstance(item, list):
            yield from parts_of(inner)  # type: ignore[arg-type]


def is_empty(draft: Draft) -> bool:
    return all(
        is_empty(item)
        if isinstance(item, list)
        else isinstance(item, ir.Check) and item.guard.kind == ir.SPECULATIVE
        for item in draft
    )
