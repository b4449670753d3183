"""Runs independent iterations in one thread, loads first, and widens accesses to neighbours.

y[i] = x[i] * 2  ->  v = one 16-byte load of x[i:i + 4]
... up to i + 3      one 16-byte store of v * 2 to y[i:i + 4]
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.lower.gpu.places import with_values
from sureloop.lower.unroll_and_jam import jam

_PACK_BYTES = 16


class _InRun(ir.Var):
    """A cell that one of some iterations loads, beside that of another."""


class _Result(ir.Var):
    """The value of one store, in one of some independent iterations."""


def together(body: Block, points: Sequence[Mapping[ir.Var, Expr]]) -> Block:
    """The copies share nothing but the scalars that they reduce."""
    named = walk.rewrite_statements(walk.clone(body), partial(_with_named_cells, points))
    return jam(named, [dict(point.items()) for point in points])


def _is_in_run(cell: ir.Load, points: Sequence[Mapping[ir.Var, Expr]]) -> bool:
    axes = ([walk.substitute(index, point) for point in points] for index in cell.indices)
    return any(build.subtract(other, first) == build.ONE for first, *rest in axes for other in rest)


def _with_named_cells(points: Sequence[Mapping[ir.Var, Expr]], store: Stmt) -> Block:
    """Jammed, every copy then loads before any stores, and the stores stand in a row."""
    if not isinstance(store, ir.Store):
        return (store,)
    certain, names = walk.certain_loads(store.value), dict[Expr, ir.Var]()
    values: dict[ir.Var, Expr] = {}

    def named(expr: Expr) -> Expr:
        if expr not in names:
            inner = walk.with_operands(expr, tuple(map(named, walk.operands(expr))))
            if not (isinstance(expr, ir.Load) and expr.indices and expr in certain):
                return inner
            kind = _InRun if _is_in_run(expr, points) else ir.Var
            names[expr] = kind(f"{expr.array.name}_cell", expr.type)
            values[names[expr]] = inner
        return names[expr]

    value = named(store.value)
    if store.target.indices:
        values[result := _Result(f"{store.target.array.name}_new", store.target.type)] = value
        value = result
    return with_values(values, (ir.Store(store.target, value),))


def widen_accesses(block: Block) -> Block:
    def widen(launch: Stmt) -> Block:
        if not isinstance(launch, ir.Launch):
            return (launch,)
        return (walk.map_blocks(launch, _Widener(launch).block),)

    return walk.rewrite_statements(block, widen)


class _Widener:
    def __init__(self, launch: ir.Launch) -> None:
        self.private = set(walk.declared_arrays(launch.body))

    def block(self, block: Block) -> Block:
        done: list[Stmt] = []
        for _, group in groupby(block, _row_of):
            run = tuple(group)
            done += self.stores(run) if _row_of(run[0]) else (n for s in run for n in self.one(s))
        return tuple(done)

    def one(self, statement: Stmt) -> Block:
        if not isinstance(statement, ir.Let):
            return (walk.map_blocks(statement, self.block),)
        chain, body = [statement], statement.body
        while len(body) == 1 and isinstance(body[0], ir.Let):
            chain.append(body[0])
            body = body[0].body
        cells = [
            o.value if isinstance(o.var, _InRun) and isinstance(o.value, ir.Load) else None
            for o in chain
        ]
        packs = self.packs(cells)
        body, packed = self.block(body), {number for pack in packs for number in pack}
        held = {n: ir.Load(ir.Array(chain[n].var.name, chain[n].var.type)) for n in sorted(packed)}
        # Nothing in a chain writes, so a pack may stand where its first member did.
        for number, let in reversed(list(enumerate(chain))):
            if number not in packed:
                body = (ir.Let(let.var, let.value, body),)
            for pack in (pack for pack in packs if min(pack) == number):
                own = tuple(held[member] for member in pack)
                load = ir.Intrinsic("load", (_address(chain[pack[0]].value), *own), own)
                body = (ir.Local(tuple(cell.array for cell in own), (load, *body)),)
        return walk.substitute_block(body, {chain[n].var: cell for n, cell in held.items()})

    def stores(self, run: Block) -> Block:
        """They are the copies of one store, so their cells differ and their order is free."""
        stores = [store for store in run if isinstance(store, ir.Store)]
        packs = self.packs([store.target for store in stores])
        done: list[Stmt] = []
        for number, store in enumerate(stores):
            if not (pack := next((pack for pack in packs if number in pack), None)):
                done.append(store)
            elif number == min(pack):
                first, values = stores[pack[0]].target, (stores[n].value for n in pack)
                done.append(ir.Intrinsic("store", (_address(first), *values), (first,)))
        return tuple(done)

    def packs(self, cells: Sequence[ir.Load | None]) -> list[list[int]]:
        """The numbers of neighbouring cells, in the order of their addresses."""
        rows: dict[object, dict[int, int]] = {}
        for number, cell in enumerate(cells):
            if cell and cell.indices and cell.array not in self.private:
                terms = build.linear_terms(cell.indices[0])
                offset = terms.pop(build.ONE, 0)
                row = rows.setdefault((cell.array, frozenset(terms.items())), {})
                row.setdefault(offset, number)
        found = []
        for row in rows.values():
            cell = cells[next(iter(row.values()))]
            assert cell
            count = _PACK_BYTES // cell.type.bytes
            while count > 1:
                for first in [offset for offset in sorted(row) if offset % count == 0]:
                    if all(first + lane in row for lane in range(count)):
                        found.append([row.pop(first + lane) for lane in range(count)])
                count //= 2
        return found


def _row_of(statement: Stmt) -> ir.Array | None:
    match statement:
        case ir.Store(ir.Load(array, (index,)), _Result()) if not walk.reads_memory(index):
            return array
    return None


def _address(cell: Expr) -> Expr:
    return build.op("address", cell)
