"""Removes the types that only the frontend knows: complex numbers, and floats under 32 bits.

A complex array becomes a real one with another axis of 2, and a complex variable becomes two. A
narrow float is stored as its bits, and computed in f32 with a rounding after each operation.
"""

from dataclasses import dataclass, replace

from sureloop.capture.schemas import Cells
from sureloop.frontend.building.conversions import make, part
from sureloop.ir import build, operations, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.types import F32, F64, Type

_TWO = build.integer(2)
_EXACT = ("select", "neg", "abs", "min", "max", "minimum", "maximum", "copysign", "sign")


@dataclass(frozen=True)
class Window:
    """Where an array on the heap is: its first cell in its region, and its strides."""

    first: ir.Load
    strides: tuple[Expr, ...]
    schema: Cells


class Storage:
    def __init__(self) -> None:
        self.stored: dict[ir.Array, ir.Array] = {}
        self.originals: dict[ir.Array, ir.Array] = {}
        self.aliases: dict[ir.Array, ir.Array] = {}
        self.doubtful: set[ir.Array] = set()  # it may be a copy; see reshaping.py
        self.read_only: set[ir.Array] = set()
        self.variables: dict[tuple[ir.Array, int], ir.Array] = {}
        self.windows: dict[ir.Array, Window] = {}  # see indexing/windows.py

    def original(self, array: ir.Array) -> ir.Array:
        """Any two windows on one region may share cells, and so that region stands for them."""
        array = self.unaliased(array)
        return self.windows[array].first.array if array.is_window else array

    def unaliased(self, array: ir.Array) -> ir.Array:
        array = self.aliases.get(array, array)
        return self.originals.get(array, array)

    def alias(self, array: ir.Array, is_doubtful: bool = True) -> ir.Array:
        """Another name for an array, which marks the views made from it."""
        self.aliases[made := replace(array)] = self.aliases.get(array, array)
        self.doubtful.update([made] * (is_doubtful or array in self.doubtful))
        self.read_only.update([made] * (not is_doubtful or array in self.read_only))
        return made

    def array(self, array: ir.Array) -> ir.Array:
        if array.type.stored != array.type and array not in self.stored:
            made = replace(array, type=array.type.stored)
            if array.type.is_complex:
                is_numpys = bool(array.intent or array.is_window)
                shape = (*array.shape, _TWO) if is_numpys else (_TWO, *array.shape)
                made = replace(made, shape=shape, interleaved=is_numpys)
            self.stored[array], self.originals[made] = made, array
        return self.stored.get(array, array)

    def cell(self, cell: ir.Load, which: Expr = build.ZERO) -> ir.Load:
        """Where it is stored, or where one of its parts is. A temporary keeps its parts apart."""
        array, indices = self.aliases.get(cell.array, cell.array), cell.indices
        if _is_variable(array):
            return ir.Load(self.variable(array, build.constant_of(which) or 0), (), cell.position)
        if array.type.is_complex:
            indices = (*indices, which) if self.array(array).interleaved else (which, *indices)
        return ir.Load(self.array(array), indices, cell.position)

    def variable(self, array: ir.Array, which: int) -> ir.Array:
        if array.type.stored == array.type:
            return array
        type = F32 if array.type.is_narrow else array.type.stored
        return self.variables.setdefault((array, which), replace(array, type=type))

    def view(self, view: ir.View) -> ir.View:
        if not view.cell.type.is_complex:
            return replace(view, cell=self.cell(view.cell))
        which = ir.Var("part")
        return ir.View(self.cell(view.cell, which), (*view.axes, which), (*view.shape, _TWO))

    def block(self, block: Block) -> Block:
        plain = walk.replace_arrays(block, self.aliases) if self.aliases else block
        return walk.rewrite_statements(plain, self.statement)

    def statement(self, statement: Stmt) -> Block:
        match statement:
            case ir.Local(arrays, body):
                made = [
                    self.variable(a, which) if _is_variable(a) else self.array(a)
                    for a in arrays
                    for which in range(1 + a.type.is_complex)
                ]
                return (ir.Local(tuple(dict.fromkeys(made)), body),)
            case ir.Move(_, source):
                return (replace(statement, source=source and self.place(source)),)
            case ir.Borrow(array):
                return (replace(statement, array=self.array(array)),)
            case ir.Store(target, value, join) if target.type.is_complex:
                return self.complex_store(target, value, join)
            case ir.Store(target, value, join):
                value = self.value(value)
                if target.type.is_narrow and not _is_variable(target.array):
                    value = _bits(value, target.type)
                return (ir.Store(self.place(target), value, join),)
            case ir.Atomic(cell=cell, old=ir.Load() as old) if cell.type.is_narrow:
                return self.narrow_atomic(statement, old)
            case ir.Check(condition, guard, shown):
                shown = tuple((name, e) for name, e in shown if not e.type.is_complex)
                statement = ir.Check(condition, guard, shown)
        return (walk.map_expressions(statement, self.value),)

    def narrow_atomic(self, atomic: ir.Atomic, old: ir.Load) -> Block:
        type, bits = old.type, ir.Load(ir.Array("old", old.type.stored))
        operands = tuple(_bits(self.value(operand), type) for operand in atomic.operands)
        cell = self.place(atomic.cell)
        on_bits = replace(atomic, cell=cell, operands=operands, old=bits, narrow=type)
        return on_bits, ir.Store(self.place(old), _number(bits, type))

    def complex_store(self, target: ir.Load, value: Expr, join: bool) -> Block:
        """The store of the second part must not see that of the first."""
        real, imag = (
            ir.Store(self.place(target, k), self.value(part(value, k)), join) for k in (0, 1)
        )
        for axis, index in enumerate(target.indices):
            if _may_read(self.value(index), real.target):
                var = ir.Var("index")
                moved = replace(
                    target, indices=(*target.indices[:axis], var, *target.indices[axis + 1 :])
                )
                return (ir.Let(var, self.value(index), self.complex_store(moved, value, join)),)
        if not _may_read(imag.value, real.target):
            return real, imag
        held = ir.Load(ir.Array(target.array.name, real.target.type, is_artificial=True))
        return replace(imag, target=held), real, replace(imag, value=held)

    def place(self, cell: ir.Load, which: int = 0) -> ir.Load:
        indices = tuple(map(self.value, cell.indices))
        return self.cell(replace(cell, indices=indices), build.integer(which))

    def value(self, expr: Expr) -> Expr:
        match expr:
            case ir.Const(value, type) if type.is_narrow:
                return ir.Const(value, F32)
            case ir.Load(array) if array.type.is_narrow and not _is_variable(array):
                return _number(self.place(expr), array.type)
            case ir.Load():
                return self.place(expr)
            case ir.Op("real" | "imag" as name, (ir.Load() as cell,)):
                return self.place(cell, int(name == "imag"))
            case ir.Op(name, args, type):
                lowered = tuple(map(self.value, args))
                if name == "from_bits":
                    return _number(lowered[0], type)
                if name == "to_bits":
                    return _bits(lowered[0], args[0].type)
                if not type.is_narrow:
                    return walk.with_operands(expr, lowered)
                if name in operations.CASTS and not _fits_f32(source := lowered[0].type):
                    double = lowered[0] if source.is_float else make("cast", lowered, F64)
                    lowered = (make("round_to_odd", (double,), F32),)
                wide = replace(expr, args=lowered, type=F32)
                return wide if name in _EXACT else _rounded(wide, type)
        return expr


def arguments_for(value: Expr) -> list[Expr]:
    """A scalar, as a function receives it."""
    if value.type.is_complex:
        return [part(value, 0), part(value, 1)]
    return [ir.Op("to_bits", (value,), value.type.stored)] if value.type.is_narrow else [value]


def parameter(name: str, type: Type) -> tuple[list[ir.Var], Expr]:
    """The vars in which a function receives a scalar, and its value."""
    names = [f"{name}.real", f"{name}.imag"] if type.is_complex else [name]
    received = [ir.Var(name, type.stored) for name in names]
    if type.stored == type:
        return received, received[0]
    return received, ir.Op("complex" if type.is_complex else "from_bits", tuple(received), type)


def _fits_f32(type: Type) -> bool:
    return type.bits <= (32 if type.is_float else 16)


def _is_variable(array: ir.Array) -> bool:
    return not array.shape and array.position is None


def _may_read(expr: Expr, cell: ir.Load) -> bool:
    return any(isinstance(e, ir.Load) and _may_be(e, cell) for e in walk.subexpressions(expr))


def _may_be(one: ir.Load, other: ir.Load) -> bool:
    return one.array is other.array and not any(
        isinstance(a, ir.Const) and isinstance(b, ir.Const) and a != b
        for a, b in zip(one.indices, other.indices, strict=True)
    )


def _number(bits: Expr, type: Type) -> Expr:
    return make(f"decode_{type}", (bits,), F32)


def _rounded(value: Expr, type: Type) -> Expr:
    return _number(_bits(value, type), type)


def _bits(value: Expr, type: Type) -> Expr:
    if isinstance(value, ir.Op) and value.name == f"decode_{type}":
        return value.args[0]
    return make(f"encode_{type}", (value,), type.stored)
