"""Saves the values that a statement reads, where they are overwritten before it is reversed."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from sureloop.autodiff.overwrites import Spot, Writes, spots
from sureloop.autodiff.preparing import COSTLY
from sureloop.autodiff.trip_counts import inspector
from sureloop.autodiff.values import bare, chosen, standing_for, trips_of, value_of, zeroing
from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.sequential import operand_conditions
from sureloop.language.types import INT
from sureloop.polyhedral.affine import if_it_passes, is_affine


@dataclass
class Taping:
    """For one statement of a block that declares `own`, after which `later` runs.

    Arrays from further out are already taped, if they need to be, and so are not written again.
    """

    statement: Stmt
    own: Collection[ir.Array]
    later: Block
    live: Collection[ir.Array]
    at: Position
    tapes: list[tuple[ir.Array, bool]] = field(default_factory=list)  # and whether it has gaps
    lengths: dict[ir.Var, tuple[ir.Var, Expr | None]] = field(default_factory=dict)  # by index

    def __post_init__(self) -> None:
        """A store that nothing reads is skipped, which leaves the older value for the reversal."""
        self.writes = Writes((self.statement, *self.later))
        self.skipped = {a for a in walk.written_arrays((self.statement,)) if a in self.own}
        # The order of stores is known only in counted loops.
        endless = (s for s in walk.statements((self.statement,)) if isinstance(s, ir.Forever))
        self.skipped -= {*self.live, *walk.written_arrays(endless)}
        for part, spot in spots((self.statement,), Spot()):
            for cell in walk.subexpressions(*walk.expressions(part)):
                if not isinstance(cell, ir.Load) or cell.array not in self.skipped:
                    continue
                if self.writes.meet(cell, spot, "before"):
                    self.skipped.remove(cell.array)
        for array in self.skipped:
            stores = self.writes.stores.get(array, [])
            stores[:] = [(cell, spot) for cell, spot in stores if spot.path[0]]

    def split(self) -> tuple[Block, Stmt]:
        """The statement as it runs forward, and as it is reversed."""
        forward, (resolved,) = self._block((self.statement,), Spot())
        kept = {*self.own, *walk.declared_arrays(forward), *dict(self.tapes)} - self.skipped
        return _only_to(walk.rewrite_block(forward, chosen), kept), resolved

    def around(self, body: Block, copied: set[ir.Array]) -> Block:
        """Declares the tapes that the body uses."""
        mentioned = {cell.array for cell in walk.cells(body)}
        used = [(tape, has_gaps) for tape, has_gaps in self.tapes if tape in mentioned]
        if used:
            zeros = zeroing(*(tape for tape, has_gaps in used if has_gaps))
            body = (ir.Local(tuple(dict(used)), zeros + body),)
        for index, (length, bound) in self.lengths.items():
            if any(length in tape.shape for tape, _ in used):
                body = (
                    (ir.Let(length, bound, body),) if bound else self._measured(index, body, copied)
                )
        return body

    def _measured(self, index: ir.Var, body: Block, copied: set[ir.Array]) -> Block:
        longest = ir.Load(ir.Array("longest", INT, is_artificial=True))

        def measure(loop: Stmt) -> Block:
            if isinstance(loop, ir.For) and loop.index is index:
                return ir.Store(longest, build.op("max", longest, trips_of(loop))), loop
            return (loop,)

        plain = walk.rewrite_block((self.statement,), chosen)
        plain = _only_to(plain, {*self.own, *walk.declared_arrays(plain)})
        run = inspector(walk.rewrite_statements(plain, measure), longest.array, copied)
        rest = ir.Let(self.lengths[index][0], longest, body)
        return (ir.Local((longest.array,), (ir.Store(longest, build.ZERO), *run, rest)),)

    def _block(self, block: Block, spot: Spot) -> tuple[Block, Block]:
        parts = [self._statement(statement, spot.at(n)) for n, statement in enumerate(block)]
        return tuple(s for forward, _ in parts for s in forward), tuple(s for _, s in parts)

    def _statement(self, statement: Stmt, spot: Spot) -> tuple[Block, Stmt]:
        if isinstance(statement, ir.Labelled):  # an inspector, which is never reversed
            return (statement,), statement
        saves: list[Stmt] = []
        taped: dict[Expr, ir.Load] = {}

        def resolve(expr: Expr, tests: tuple[Expr, ...] = ()) -> Expr:
            operands = walk.operands(expr)
            conditions = [tests + more for more in operand_conditions(expr)]
            new = walk.with_operands(expr, tuple(map(resolve, operands, conditions)))
            if not isinstance(expr, ir.Load) or not self._changes(expr, spot, "from"):
                return new
            if tests or (slot := taped.get(bare(expr))) is None:
                slot = self._slot(expr, spot, bool(tests))
                save = ir.Store(slot, expr)
                saves.append(ir.If(build.all_of(tests), (save,)) if tests else save)
                taped.update({} if tests else {bare(expr): slot})
            return standing_for(slot, new)

        resolved: Stmt
        if isinstance(statement, ir.Store):
            target = replace(
                statement.target, indices=tuple(map(resolve, statement.target.indices))
            )
            value = resolve(statement.value)
            is_costly = isinstance(value, ir.Op) and value.name in COSTLY
            is_kept = target.array in self.own and target.array in self.live
            if is_costly and is_kept and not self._changes(statement.target, spot, "after"):
                value = standing_for(value_of(target), value)
            resolved = ir.Store(target, value)
        else:
            resolved = walk.map_expressions(statement, resolve)
        parts = list(map(self._block, walk.blocks(statement), spot.inside(statement)))
        forward, backward = iter([p[0] for p in parts]), iter([p[1] for p in parts])
        ahead = walk.map_blocks(statement, lambda _: next(forward))
        return (*saves, ahead), walk.map_blocks(resolved, lambda _: next(backward))

    def _changes(self, cell: ir.Load, spot: Spot, when: str) -> bool:
        return cell.array in self.own and self.writes.meet(cell, spot, when)

    def _slot(self, cell: ir.Load, spot: Spot, is_lazy: bool) -> ir.Load:
        at, indices, shape = cell.position or self.at, [], []
        for depth, loop in enumerate(spot.loops):
            if loop.index not in self.lengths:
                self.lengths[loop.index] = ir.Var("length"), _most_trips(spot, depth)
            shape.append(length := self.lengths[loop.index][0])
            guard = ir.Guard("bounds", f"the tape of {cell.array.name} has room", at)
            step = build.subtract(loop.index, if_it_passes(loop.start))
            ends = build.ZERO, build.subtract(length, 1)
            indices.append(ir.Op("within", (step, *ends), INT, guard))
        tape = ir.Array(f"{cell.array.name}_tape", cell.type, tuple(shape), position=at)
        tape = replace(tape, bound=cell.array.bound, is_artificial=True)
        is_ragged = any(self.lengths[loop.index][1] is None for loop in spot.loops)
        self.tapes.append((tape, is_lazy or is_ragged or bool(spot.tests)))
        return ir.Load(tape, tuple(indices), at)


def _only_to(block: Block, arrays: Collection[ir.Array]) -> Block:
    def keep(store: Stmt) -> Block:
        return () if isinstance(store, ir.Store) and store.target.array not in arrays else (store,)

    return walk.rewrite_statements(block, keep)


def _most_trips(spot: Spot, depth: int) -> Expr | None:
    """None if only a run can tell."""
    trips = trips_of(spot.loops[depth])
    for loop in reversed(spot.loops[:depth]):
        slope = build.linear_terms(trips).get(loop.index, 0)
        end = build.subtract(if_it_passes(loop.stop), 1) if slope > 0 else if_it_passes(loop.start)
        trips = build.add(trips, build.scale(build.subtract(end, loop.index), slope))
    inner = {*spot.lets, *(loop.index for loop in spot.loops)}
    may_fail = any(
        getattr(e, "name", "") in ("floordiv", "mod") for e in walk.subexpressions(trips)
    )
    if not inner.isdisjoint(walk.variables(trips)) or (may_fail and not is_affine(trips)):
        return None
    return build.op("max", trips, 0)
