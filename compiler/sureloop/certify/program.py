"""The language of `Semantics.lean`.

    Value = Number | Cell | Apply | Choose
    Stmt = Skip | Store | Lookup | Seq | When | Loop | Staged | Jump

Indices and conditions stay IR expressions, in the few operations that `indices.py` leaves.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from sureloop.errors import Position
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


class Outside(Exception):
    """Some code has no meaning in the model. The message says why."""

    def __init__(self, reason: str, position: Position | None = None) -> None:
        super().__init__(reason)
        self.position = position


@dataclass(eq=False)
class Buffer:
    """Each iteration of `loops` has its own. One that stays in place takes the source's id."""

    id: int
    name: str
    loops: tuple[ir.Var, ...]
    shape: tuple[Expr, ...]


@dataclass(frozen=True)
class Cell:
    buffer: Buffer
    indices: tuple[Expr, ...] = ()

    @property
    def position(self) -> tuple[Expr, ...]:
        return *self.buffer.loops, *self.indices


@dataclass(frozen=True)
class Number:
    index: Expr


@dataclass(frozen=True)
class Apply:
    """With no operands it is a constant. `name` includes the types."""

    name: str
    operands: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Choose:
    operands: tuple[Value, Value, Value]


@dataclass(frozen=True)
class Skip:
    pass


@dataclass(frozen=True, eq=False)
class Store:
    """It is number `part` of those that its origin became. A buffer's copies have no origin."""

    id: int
    target: Cell
    value: Value
    guarded: bool
    origin: ir.Origin | None
    part: int
    position: Position | None


@dataclass(frozen=True)
class Lookup:
    cell: Cell


@dataclass(frozen=True)
class Seq:
    first: Stmt
    second: Stmt


@dataclass(frozen=True)
class When:
    test: Expr
    body: Stmt


@dataclass(frozen=True, eq=False)
class Loop:
    """`combined` is None in a serial loop. A parallel one updates those buffers by `operations`."""

    index: ir.Var
    start: Expr
    stop: Expr
    body: Stmt
    combined: tuple[Buffer, ...] | None = None
    operations: tuple[str, ...] = ()
    position: Position | None = None
    is_vector: bool = False
    in_step: bool = False  # its lanes overwrite what earlier ones read, so they need their order


@dataclass(frozen=True)
class Staged:
    """To Lean it is only the three in a row."""

    buffer: Buffer
    fill: Stmt
    body: Stmt
    drain: Stmt


@dataclass(frozen=True)
class Jump:
    """It lasts only until its label has been read. See `exits.py`."""

    label: ir.Label


Value: TypeAlias = Number | Cell | Apply | Choose
Stmt: TypeAlias = Skip | Store | Lookup | Seq | When | Loop | Staged | Jump


def sequence(statements: Iterable[Stmt]) -> Stmt:
    """Balanced, so that a store's time is short."""
    kept = [part for statement in statements for part in _in_turn(statement)]
    if len(kept) < 2:
        return kept[0] if kept else Skip()
    return Seq(sequence(kept[: len(kept) // 2]), sequence(kept[len(kept) // 2 :]))


def _in_turn(statement: Stmt) -> list[Stmt]:
    if isinstance(statement, Seq):
        return _in_turn(statement.first) + _in_turn(statement.second)
    return [] if isinstance(statement, Skip) else [statement]


def loads(value: Value) -> list[Cell]:
    if isinstance(value, Cell | Number):
        return [value] if isinstance(value, Cell) else []
    return [cell for operand in value.operands for cell in loads(operand)]


def with_loads(value: Value, cells: Iterator[Cell]) -> Value:
    """The same operations on other cells."""
    if isinstance(value, Cell | Number):
        return next(cells) if isinstance(value, Cell) else value
    return replace(value, operands=tuple(with_loads(each, cells) for each in value.operands))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Leaf:
    """A store, with the loops and the conditions around it."""

    store: Store
    loops: tuple[Loop, ...]
    tests: tuple[Expr, ...]

    @property
    def indices(self) -> tuple[ir.Var, ...]:
        return tuple(loop.index for loop in self.loops)


def children(statement: Stmt) -> tuple[Stmt, ...]:
    match statement:
        case Seq(first, second):
            return first, second
        case When(body=body) | Loop(body=body):
            return (body,)
        case Staged(_, fill, body, drain):
            return fill, body, drain
    return ()


def statements(root: Stmt) -> Iterator[Stmt]:
    yield root
    for child in children(root):
        yield from statements(child)


def leaves(root: Stmt, loops: tuple[Loop, ...] = (), tests: tuple[Expr, ...] = ()) -> list[Leaf]:
    if isinstance(root, Store):
        return [Leaf(root, loops, tests)]
    loops += (root,) if isinstance(root, Loop) else ()
    tests += (root.test,) if isinstance(root, When) else ()
    return [leaf for child in children(root) for leaf in leaves(child, loops, tests)]


def map_children(statement: Stmt, change: Callable[[Stmt], Stmt]) -> Stmt:
    match statement:
        case Seq(first, second):
            return Seq(change(first), change(second))
        case When(body=body) | Loop(body=body):
            return replace(statement, body=change(body))
        case Staged(buffer, fill, body, drain):
            return Staged(buffer, change(fill), change(body), change(drain))
    return statement
