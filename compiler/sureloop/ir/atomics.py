"""What an atomic computes, and which atomics give the same result in either order."""

from sureloop.ir import build, intervals, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import F32, F64, I64, INT

SWAPS = ("exchange", "compare_exchange")


def atomics_in(block: Block) -> list[ir.Atomic]:
    return [statement for statement in walk.statements(block) if isinstance(statement, ir.Atomic)]


def updated(atomic: ir.Atomic, old: Expr, operands: tuple[Expr, ...]) -> Expr:
    """The cell's new value. `old` and the operands may be evaluated twice."""
    name, type, value = atomic.name, old.type, operands[-1]
    if name == "exchange":
        return value
    if name == "compare_exchange":
        return ir.Op(
            "select", (build.compare("eq", _bits(old), _bits(operands[0])), value, old), type
        )
    if not atomic.narrow:
        wraps = build.WRAPS if name == "add" and type.kind == "i" else None
        return ir.Op(name, (old, value), type, atomic.guard or wraps)
    wide = tuple(ir.Op(f"decode_{atomic.narrow}", (bits,), F32) for bits in (old, value))
    return ir.Op(f"encode_{atomic.narrow}", (ir.Op(name, wide, F32),), type)


def _bits(value: Expr) -> Expr:
    if not value.type.is_float:
        return value
    return ir.Op("float_bits", (ir.Op("cast", (value,), F64),), I64)


def as_plain(atomic: ir.Atomic) -> Block:
    """The same, for a cell that nothing else touches meanwhile."""
    operands = tuple(ir.Var("operand", operand.type) for operand in atomic.operands)
    indices = tuple(ir.Var("index", INT) for _ in atomic.cell.indices)
    cell, old = ir.Load(atomic.cell.array, indices), ir.Var("old", atomic.cell.type)
    block: Block = (ir.Store(cell, updated(atomic, old, operands)),)
    block += (ir.Store(atomic.old, old),) if atomic.old else ()
    values = (*atomic.operands, *atomic.cell.indices, cell)
    for var, value in reversed(list(zip((*operands, *indices, old), values, strict=True))):
        block = (ir.Let(var, value, block),)
    return block


def why_order_matters(first: ir.Atomic, second: ir.Atomic) -> str | None:
    """To the values that the two leave and return, if they meet in one cell."""
    if first.name in SWAPS or second.name in SWAPS:
        return "which exchange comes first decides what the cell keeps"
    if first.name != second.name:
        return f"{first.name} and {second.name} do not commute"
    if first.old or second.old:
        return "the value that an atomic returns depends on those before it"
    if first.name == "add" and (first.narrow or first.cell.type.is_float):
        return "float sums round differently in each order"
    return None


def step_range(atomic: ir.Atomic) -> intervals.Interval:
    return intervals.of_any_value(atomic.operands[0])


def commuting_kind(atomic: ir.Atomic) -> str | None:
    """Atomics of one kind give the same cells, and overflow or not, in any order."""
    if atomic.name == "exchange" and not atomic.old and isinstance(atomic.operands[0], ir.Const):
        return f"set to {atomic.operands[0].spelling}"
    if why_order_matters(atomic, atomic):
        return None
    if not atomic.guard:
        return atomic.name
    low, high = step_range(atomic)
    return "increase" if low >= 0 else "decrease" if high <= 0 else None


def only_commutes(block: Block, array: ir.Array) -> bool:
    """Whether the block mentions the array in atomics of one commuting kind, and nowhere else."""
    own = [atomic for atomic in atomics_in(block) if atomic.cell.array is array]
    kinds, mentions = set(map(commuting_kind, own)), [cell.array for cell in walk.cells(block)]
    return len(kinds) == 1 and None not in kinds and mentions.count(array) == 2 * len(own)
