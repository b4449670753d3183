"""What is known at a statement while a program is read into the model."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sureloop.certify.indices import Indices, NotAnIndex, negated
from sureloop.certify.program import Buffer, Cell, Outside
from sureloop.certify.prophecy import Prophecies
from sureloop.errors import Position
from sureloop.ir import build, domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


@dataclass
class Shared:
    """By both programs. Whatever neither declares is an argument."""

    tables: Collection[ir.Array]
    known: Sequence[Expr] = ()  # of the input
    definitions: Mapping[ir.Array, ir.Store] = field(default_factory=dict)  # see `forwarded.py`
    arguments: dict[ir.Array | ir.Var, Buffer] = field(default_factory=dict)
    declared: dict[ir.Array, Buffer] = field(default_factory=dict)  # as the source has them
    flags: dict[ir.Label, ir.Array] = field(default_factory=dict)  # of the labels outside
    forwarded: set[Buffer] = field(default_factory=set)  # those that hold the definitions
    all: list[Buffer] = field(default_factory=list)
    prophecies: Prophecies = field(default_factory=Prophecies)
    answers: dict[Hashable, object] = field(default_factory=dict)  # how the source was read
    unproved: set[Position | None] = field(default_factory=set)  # accesses whose bounds are guards

    def new(self, name: str, loops: tuple[ir.Var, ...], shape: tuple[Expr, ...] = ()) -> Buffer:
        self.all.append(Buffer(len(self.all), name, loops, shape))
        return self.all[-1]

    def argument(self, outer: ir.Array | ir.Var) -> Buffer:
        if outer not in self.arguments:
            lengths: tuple[Expr, ...] = ()
            if isinstance(outer, ir.Array):
                lengths = domains.stored_shape(outer) if domains.is_ragged(outer) else outer.shape
            try:
                shape = tuple(map(Indices((), {}).index, lengths))
            except NotAnIndex:
                raise Outside(f"the shape of {outer.name} depends on data") from None
            self.arguments[outer] = self.new(outer.name, (), shape)
        return self.arguments[outer]

    def is_newer(self, cell: Cell, other: Cell) -> bool:
        """Whether it was declared later."""
        return cell.buffer.id > other.buffer.id and cell.buffer not in self.arguments.values()


@dataclass(frozen=True)
class Mask:
    """`cell` holds the test on data of a branch around. `name` is the same in both programs."""

    name: Hashable
    cell: Cell
    side: bool


@dataclass(frozen=True)
class Scope:
    """`turns` has the counter of each `while` around, and the count of `for` loops outside it."""

    shared: Shared
    is_source: bool
    ids: Iterator[int]
    loops: tuple[ir.Var, ...] = ()
    turns: tuple[tuple[ir.Var, int], ...] = ()
    facts: tuple[Expr, ...] = ()
    indices: dict[Expr, Expr | None] = field(default_factory=dict)
    held: dict[ir.Array | ir.Var, Buffer] = field(default_factory=dict)
    masks: tuple[Mask, ...] = ()

    def reader(self, prophecy: Callable[[Expr, Expr], Expr] | None = None) -> Indices:
        return Indices(self.shared.tables, self.indices, prophecy)

    def buffer(self, name: ir.Array | ir.Var) -> Buffer:
        return self.held.get(name) or self.shared.argument(name)

    def given(self, *tests: Expr) -> "Scope":
        return replace(self, facts=(*self.facts, *(test for test in tests if test != build.TRUE)))

    def knowing(self, name: Expr, index: Expr | None) -> "Scope":
        return replace(self, indices={**self.indices, name: index})

    def holding(self, name: ir.Array | ir.Var, buffer: Buffer) -> "Scope":
        return replace(self, held={**self.held, name: buffer})

    def placed(self, origin: ir.Origin | None) -> ir.Origin | None:
        """In the model's terms, where a `while` has an index too."""
        if not origin:
            return None
        index = self.reader().index
        equations = tuple((index(left), index(right)) for left, right in origin.equations)
        indices, cell = (list(map(index, exprs)) for exprs in (origin.indices, origin.cell))
        for counter, place in reversed(self.turns) if indices or not origin.moves else ():
            indices.insert(place, counter)
        return replace(origin, indices=tuple(indices), equations=equations, cell=tuple(cell))

    def implied(self, test: Expr, holds: bool) -> Expr:
        """What follows for the indices, if a test on data comes out this way."""
        with suppress(NotAnIndex):
            if not walk.has_guard(test):
                found = self.reader().test(test)
                return found if holds else negated(found)
        match test:
            case ir.Op("not", (operand,)):
                return self.implied(operand, not holds)
            case ir.Op("both" | "either" as name, operands):
                parts = [self.implied(operand, holds) for operand in operands]
                if (name == "both") == holds:
                    return build.all_of(parts)
                return build.TRUE if build.TRUE in parts else build.any_of(parts)
        return build.TRUE
