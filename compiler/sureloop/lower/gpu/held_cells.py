"""Keeps the cells that every iteration of a loop touches in registers, and moves them in packs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.targets import Setting
from sureloop.lower.gpu.extents import mentions
from sureloop.lower.gpu.steps import straight

_PACK_BYTES = 16


@dataclass(frozen=True)
class Held:
    cell: ir.Load
    is_read: bool
    is_written: bool
    is_run: bool  # neighbouring iterations have neighbouring cells


def sure_cells(loop: ir.For, only_stores: bool = False) -> list[ir.Load]:
    """Each iteration touches them before any test, so they exist whatever the others have done."""
    found: list[ir.Load] = []
    for statement in straight(loop.body):
        if not only_stores:
            roots = walk.expressions(statement)[: 1 if isinstance(statement, ir.Check) else None]
            certain = {cell for root in roots for cell in walk.certain_loads(root)}
            found += (
                e for e in walk.subexpressions(*roots) if isinstance(e, ir.Load) and e in certain
            )
        found += [statement.target] if isinstance(statement, ir.Store) else []
        inside = list(walk.statements((statement,)))
        if walk.escaping_labels((statement,)) or any(map(_holds_back, inside)):
            break
    free, own = walk.free_variables(loop.body), walk.declared_arrays(loop.body)
    return [
        cell
        for cell in dict.fromkeys(found)
        if cell.indices and cell.array not in own
        if not walk.reads_memory(*cell.indices) and not walk.has_guard(*cell.indices)
        if all(var in free for var in walk.variables(*cell.indices))
    ]


def _holds_back(statement: ir.Stmt) -> bool:
    is_assert = isinstance(statement, ir.Check) and bool(statement.guard.claim)
    return is_assert or isinstance(statement, ir.Forever)


def held_cells(loop: ir.For, setting: Setting) -> list[Held]:
    """No other iteration may write what one touches."""
    written, stored = walk.written_arrays(loop.body), sure_cells(loop, only_stores=True)
    read, touched, found = set(walk.all_expressions(loop.body)), walk.cells(loop.body), []
    atomic = {s.cell.array for s in walk.statements(loop.body) if isinstance(s, ir.Atomic)}
    for cell in sure_cells(loop):
        is_written = cell.array in written
        is_alone = cell.array not in atomic and all(
            other == cell for other in touched if other.array is cell.array
        )
        if mentions([loop.index], cell) and (not is_written or (is_alone and cell in stored)):
            found.append(Held(cell, cell in read, is_written, is_run(cell, loop.index, setting)))
    return found


def is_run(cell: ir.Load, index: ir.Var, setting: Setting) -> bool:
    array = cell.array
    moving = [axis for axis, place in enumerate(cell.indices) if mentions([index], place)]
    if array.domain or array.interleaved or moving != [setting.unit_axis(array)]:
        return False
    terms = build.linear_terms(cell.indices[moving[0]])
    return terms.pop(index, 0) == 1 and not mentions([index], *terms)


def lanes_for(held: Sequence[Held]) -> int:
    """A pack of the narrowest cells, unless that is more than two of the widest."""
    widths = [each.cell.type.bytes for each in held if each.is_run]
    return min(_PACK_BYTES // min(widths), 2 * _PACK_BYTES // max(widths)) if widths else 1


class Run:
    """Neighbouring iterations of one thread, from `first` on. `exist` has a test for each."""

    def __init__(self, index: ir.Var, held: Sequence[Held], first: Expr, exist: list[Expr]) -> None:
        self.index, self.held, self.exist = index, held, exist
        self.places = [build.add(first, lane) for lane in range(len(exist))]
        self.registers = {
            each.cell: [
                ir.Load(ir.Array(f"{each.cell.array.name}_cell", each.cell.type)) for _ in exist
            ]
            for each in held
        }

    @property
    def arrays(self) -> list[ir.Array]:
        return [register.array for own in self.registers.values() for register in own]

    def loads(self) -> Block:
        return self._moves([each for each in self.held if each.is_read], is_load=True)

    def prefetches(self) -> Block:
        cells = (h.cell for h in self.held if h.is_run and not h.is_written)
        firsts = (walk.substitute(cell, {self.index: self.places[0]}) for cell in cells)
        calls = tuple(ir.Intrinsic("prefetch", (build.op("address", cell),)) for cell in firsts)
        return (ir.If(self.exist[0], calls),) if calls else ()

    def stores(self) -> Block:
        return self._moves([each for each in self.held if each.is_written], is_load=False)

    def in_order(self, body: Block, scalars: Mapping[ir.Array, ir.Array]) -> Block:
        """The body for each iteration, with other arrays in place of some scalars."""
        done = []
        for lane, (place, exists) in enumerate(zip(self.places, self.exist, strict=True)):
            moved: dict[Expr, Expr] = {cell: own[lane] for cell, own in self.registers.items()}
            own = walk.rewrite_block(
                body,
                lambda e, moved=moved: moved.get(e, e) if isinstance(e, ir.Load) else e,  # type: ignore[misc]
            )
            own = walk.substitute_block(walk.replace_arrays(own, scalars), {self.index: place})
            done.append(ir.If(exists, walk.clone(own)))
        return tuple(done)

    def _moves(self, held: list[Held], is_load: bool) -> Block:
        def at(cell: ir.Load, lane: int) -> ir.Load:
            along = {self.index: self.places[lane]}
            return replace(cell, indices=tuple(walk.substitute(e, along) for e in cell.indices))

        def move(cell: ir.Load, lane: int) -> ir.Store:
            register, home = self.registers[cell][lane], at(cell, lane)
            return ir.Store(register, home) if is_load else ir.Store(home, register)

        lanes, whole = range(len(self.exist)), list[ir.Stmt]()
        edge = tuple(ir.If(self.exist[n], tuple(move(h.cell, n) for h in held)) for n in lanes)
        if not held or len(lanes) == 1:
            return edge if held else ()
        for each in held:
            first, own = at(each.cell, 0), tuple(self.registers[each.cell])
            if each.is_run and not first.type.is_bool:
                name, written = ("load", own) if is_load else ("store", (first,))
                whole.append(ir.Intrinsic(name, (build.op("address", first), *own), written))
            else:
                whole += (move(each.cell, lane) for lane in lanes)
        return (ir.If(build.all_of([self.exist[0], self.exist[-1]]), tuple(whole), edge),)
