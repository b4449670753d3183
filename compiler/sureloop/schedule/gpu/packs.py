"""Joins a thread's accesses to neighbouring cells. `check/gpu/packs.py` judges the result.

let a = x[i]; let b = x[i + 1]  ->  load(&x[i], a, b)
y[i] = u; y[i + 1] = v              store(&y[i], u, v)
"""

from collections.abc import Mapping, Sequence
from itertools import groupby

from sureloop.check.gpu.packs import row_of
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt

_PACK_BYTES = 16


class InRun(ir.Var):
    """A cell that one of some iterations loads, beside that of another."""


def is_in_run(cell: ir.Load, points: Sequence[Mapping[ir.Var, Expr]]) -> bool:
    axes = ([walk.substitute(index, point) for point in points] for index in cell.indices)
    return any(build.subtract(other, first) == build.ONE for first, *rest in axes for other in rest)


def propose_widening(body: Block) -> tuple[Block, dict[Expr, ir.Var]]:
    """Of a launch. Also the var that each new register stands for."""
    widener = _Widener(body)
    return widener.block(body), widener.names


class _Widener:
    def __init__(self, body: Block) -> None:
        self.private, self.names = set(walk.declared_arrays(body)), dict[Expr, ir.Var]()

    def block(self, block: Block) -> Block:
        done: list[Stmt] = []
        for _, group in groupby(block, row_of):
            run = tuple(group)
            done += self.stores(run) if row_of(run[0]) else (n for s in run for n in self.one(s))
        return tuple(done)

    def one(self, statement: Stmt) -> Block:
        if not isinstance(statement, ir.Let):
            return (walk.map_blocks(statement, self.block),)
        chain, body = [statement], statement.body
        while len(body) == 1 and isinstance(body[0], ir.Let):
            chain.append(body[0])
            body = body[0].body
        cells = [
            o.value if isinstance(o.var, InRun) and isinstance(o.value, ir.Load) else None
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
        self.names |= {cell: chain[n].var for n, cell in held.items()}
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
        return _packs([cell if cell and cell.array not in self.private else None for cell in cells])


def _packs(cells: Sequence[ir.Load | None]) -> list[list[int]]:
    rows: dict[object, dict[int, int]] = {}
    for number, cell in enumerate(cells):
        if cell and cell.indices:
            terms = build.linear_terms(cell.indices[0])
            offset = terms.pop(build.ONE, 0)
            rows.setdefault((cell.array, frozenset(terms.items())), {}).setdefault(offset, number)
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


def _address(cell: Expr) -> Expr:
    return build.op("address", cell)
