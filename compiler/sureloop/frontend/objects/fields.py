"""Makes objects and containers on the heap, and reads and writes their regions. See ir/heap.py."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sureloop.capture import schemas
from sureloop.capture.groups import Opaque, opaque
from sureloop.frontend.building.tags import Words
from sureloop.frontend.building.values import Value, describe
from sureloop.frontend.frame import Frame
from sureloop.frontend.inference.heap_typing import ITEMS, LENGTH, STORAGE
from sureloop.frontend.objects import words
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT


def new(
    frame: Frame,
    form: str,
    kind: str,
    node: ast.AST,
    item: schemas.Schema = schemas.NOTHING,
    is_typed: bool = False,
) -> Opaque:
    """An empty container, or an object with no attributes."""
    typing, at = frame.unit.typing, frame.at(node)
    entry = schemas.Entry(form, item, kind, is_typed or (frame.types_as_numba and form != "object"))
    number, result = typing.class_for(frame.place(node), entry), ir.Load(ir.Array(form, INT))

    def operation() -> ir.Stmt:  # with the layout that the class has in the end
        placed, name = (
            schemas.placement(typing.classes[number].item),
            typing.classes.described(number),
        )
        maker, sizes = (
            "object" if form == "object" else "container",
            (placed.stride, placed.references),
        )
        return ir.HeapOp(maker, (), at, result, sizes, texts=(f"a {name}",))

    frame.builder.nest(operation)
    tag = Words(schemas.Pointer(number), typing.classes)
    made = opaque(tag, [frame.builder.pin(result, form)])
    frame.unit.fresh.add(made[0])
    if form != "object":
        Referent(frame, number, made[0], node).set(LENGTH, build.ZERO)  # for the checker to know
    return made


def referent(frame: Frame, pointer: Value, node: ast.AST) -> "Referent":
    own = frame.hold(words.present(frame, pointer, node))
    assert isinstance(own, Opaque)
    return Referent(frame, own.tag.schema.target, own[0], node)


@dataclass(frozen=True)
class Referent:
    """One object of a class, as one place in the source uses it."""

    frame: Frame
    number: int
    reference: Expr
    node: ast.AST

    @property
    def form(self) -> str:
        return self.frame.unit.typing.classes[self.number].form

    @property
    def item(self) -> schemas.Schema:
        return self.frame.unit.typing.entry(self.number).item

    @property
    def casts(self) -> bool:
        return self.frame.unit.typing.classes[self.number].is_typed

    def regions(self, *parts: str) -> tuple[ir.Array, ...]:
        return tuple(r for part in parts for r in self.frame.unit.typing.regions(self.number, part))

    def cells(self, *parts: str) -> tuple[ir.Load, ...]:
        at = self.frame.at(self.node)
        return tuple(
            ir.Load(region, (self.reference, build.ZERO), at) for region in self.regions(*parts)
        )

    def get(self, part: str) -> Expr:
        return self.frame.builder.pin(self.cells(part)[0], part)

    def set(self, part: str, value: Expr) -> None:
        self.store(self.cells(part), [value])

    def item_cells(self, index: Expr) -> tuple[ir.Load, ...]:
        """The index is in bounds."""
        place, at = (self.get(STORAGE), index), self.frame.at(self.node)
        return tuple(ir.Load(region, place, at) for region in self.regions(ITEMS))

    def store(self, cells: Sequence[ir.Load], values: Iterable[Expr]) -> None:
        self._note(cells)
        self.frame.builder.draft += (ir.Store(*pair) for pair in zip(cells, values, strict=True))

    def _note(self, cells: Iterable[ir.Load]) -> None:
        unit = self.frame.unit
        for cell in cells:
            unit.through.update(
                {len(unit.written): self.reference} if self.reference in unit.fresh else {}
            )
            unit.written.append(cell.array)
        self.frame.unit.typing.changed.add(self.number)

    def widen(self, item: schemas.Schema) -> None:
        typing = self.frame.unit.typing
        before = typing.classes[self.number].item
        typing.classes.widen(
            self.number, _as_declared(before, item) if typing.is_fixed(self.number) else item
        )

    def run(self, name: str, *operands: Expr, writes: Sequence[str], **more: object) -> None:
        """A call of the runtime, which may write to these parts of any object of the class."""
        if cells := self.cells(*writes):
            self._note(cells)
        at, given = self.frame.at(self.node), (self.reference, *operands)
        self.frame.builder.emit(ir.HeapOp(name, given, at, writes=cells, **more))  # type: ignore[arg-type]


def _as_declared(declared: schemas.Schema, given: schemas.Schema) -> schemas.Schema:
    """Numba converts a number to the type that its container was made for."""
    match declared, given:
        case schemas.Numbers(), schemas.Numbers():
            return declared
        case schemas.Group(own), schemas.Group(items, kind, fields) if len(own) == len(items):
            return schemas.Group(tuple(map(_as_declared, own, items)), kind, fields)
    return given


def no_such(frame: Frame, what: str, owner: Value, node: ast.AST) -> Exception:
    message = f"{what} of {describe(owner)} is not supported"
    return frame.refuse("unsupported", message, node, "see the table of methods, or write a loop")
