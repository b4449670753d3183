"""Prints the model's programs as Lean. Users' names reach it only in comments, as plain letters."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sureloop.certify import program as model
from sureloop.certify.program import Buffer, Cell, Stmt, Value
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

_CONSTRUCTORS = {"floordiv": "div", "both": "and", "either": "or"}

Loops = Sequence[ir.Var]


def comment(text: str) -> str:
    return "-- " + re.sub(r"[^\w .,:!~+-]", "?", text, flags=re.ASCII)


def listed(items: Iterable[object]) -> str:
    return f"[{', '.join(map(str, items))}]"


@dataclass
class Printer:
    """Gives operations and buffers their numbers and names, as it meets them."""

    sizes: Sequence[ir.Var]
    tables: Sequence[ir.Array]
    operations: dict[str, int] = field(default_factory=dict)
    buffers: dict[Buffer, str] = field(default_factory=dict)

    def operation(self, name: str) -> int:
        return self.operations.setdefault(name, len(self.operations))

    def index(self, expr: Expr, loops: Loops) -> str:
        """Or a condition."""
        match expr:
            case ir.Const(value):
                if expr in (build.TRUE, build.FALSE):
                    return ".always" if value else ".never"
                return f"(.const {value})" if value >= 0 else f"(.const ({value}))"
            case ir.Var():
                is_loop = expr in loops
                return (
                    f"(.var {loops.index(expr)})"
                    if is_loop
                    else f"(.size {self.sizes.index(expr)})"
                )
            case ir.Load(table, indices):
                name, operands = (
                    f"entry {self.tables.index(table)}",
                    (*indices, build.ZERO, build.ZERO)[:2],
                )
            case ir.Op(name, operands):
                name = _CONSTRUCTORS.get(name, name)
        return f"(.{name} {' '.join(self.index(operand, loops) for operand in operands)})"

    def indices(self, exprs: Iterable[Expr], loops: Loops) -> str:
        return listed(self.index(expr, loops) for expr in exprs)

    def cell(self, cell: Cell, loops: Loops) -> str:
        name = self.buffers.setdefault(cell.buffer, f"buffer{len(self.buffers)}")
        return f"⟨{name}, {self.indices(cell.indices, loops)}⟩"

    def declarations(self) -> list[str]:
        """Of the buffers that have been met."""
        return [
            f"def {name} : Buffer := ⟨{b.id}, {len(b.loops)}, {self.indices(b.shape, b.loops)}⟩"
            f" {comment(b.name)}"
            for b, name in self.buffers.items()
        ]

    def value(self, value: Value, loops: Loops) -> str:
        match value:
            case model.Number(index):
                return f"(.index {self.index(index, loops)})"
            case Cell():
                return f"(.load {self.cell(value, loops)})"
            case model.Apply(name, operands):
                head = f"{('literal', 'unary', 'binary')[len(operands)]} {self.operation(name)}"
            case model.Choose():
                head = "choose"
        return f"(.{' '.join([head, *(self.value(operand, loops) for operand in value.operands)])})"

    def lines(self, statement: Stmt, loops: tuple[ir.Var, ...] = ()) -> list[str]:
        note, parts = "", model.children(statement)
        match statement:
            case model.Skip():
                return [".skip"]
            case model.Lookup(cell):
                return [f"(.lookup {self.cell(cell, loops)})"]
            case model.Store(id, target, value, guarded):
                fields = (
                    id,
                    self.cell(target, loops),
                    self.value(value, loops),
                    str(guarded).lower(),
                )
                return [f"(.store ⟨{', '.join(map(str, fields))}⟩)"]
            case model.Seq():
                head = ".seq"
            case model.Staged(_, fill, body, drain):
                head, parts = ".seq", (fill, model.Seq(body, drain))
            case model.When(test):
                head = f".when {self.index(test, loops)}"
            case model.Loop(index, start, stop, _, combined):
                mode = (
                    ".serial"
                    if combined is None
                    else f"(.parallel {listed(b.id for b in combined)})"
                )
                mode = ".inStep" if statement.in_step else mode
                head = f".loop {mode} {self.index(start, loops)} {self.index(stop, loops)}"
                note, loops = f" {comment(f'var {len(loops)} is {index.name}')}", (*loops, index)
        *inner, last = (f"  {line}" for part in parts for line in self.lines(part, loops))
        return [f"({head}{note}", *inner, f"{last})"]
