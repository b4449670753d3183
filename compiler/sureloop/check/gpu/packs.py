"""Validates wide accesses, by taking each apart and comparing the code with what it was.

Nothing in a chain of names writes, so its loads may come in any order. Neither does the order of
neighbouring stores matter, if they are copies of one store in independent iterations.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import groupby

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.origins import head_of
from sureloop.rewrites.proposals import require


class Result(ir.Var):
    """The value of one store, in one of some independent iterations."""


def row_of(statement: Stmt) -> ir.Array | None:
    """The flat array, if it stores a `Result`."""
    match statement:
        case ir.Store(ir.Load(array, (index,)), Result()) if not walk.reads_memory(index):
            return array
    return None


def validate_widening(old: Block, proposal: tuple[Block, Mapping[Expr, ir.Var]]) -> None:
    """It comes with the var that each register of a wide load stands for. Raises Rejected."""
    new, names = proposal

    def narrowed(statement: Stmt) -> Block:
        match statement:
            case ir.Local(_, (ir.Intrinsic("load", (address, *cells)), *body)) if cells[0] in names:
                values = {names[cell]: _past(address, lane) for lane, cell in enumerate(cells)}
                return build.with_values(values, tuple(body))
            case ir.Intrinsic("store", (address, *stored)) if isinstance(stored[0], Result):
                return tuple(ir.Store(_past(address, lane), v) for lane, v in enumerate(stored))
        return (statement,)

    plain = walk.rewrite_block(walk.rewrite_statements(new, narrowed), lambda e: names.get(e, e))
    require(_normal(plain) == _normal(old), "a wide access has other cells")


def _past(address: Expr, lane: int) -> ir.Load:
    first, *_ = walk.cells_in(address)
    return ir.Load(first.array, (build.add(first.indices[0], lane),))


def _normal(block: Block) -> list[object]:
    found: list[object] = []
    for row, run in groupby(block, row_of):
        stores = Counter[object]()
        for statement in run:
            if row and isinstance(statement, ir.Store):
                stores[_place(statement.target), statement.value] += 1
                continue
            values, inner = set[object](), (statement,)
            while len(inner) == 1 and isinstance(let := inner[0], ir.Let):
                values.add((let.var, _place(let.value)))
                inner = let.body  # type: ignore[assignment]
            head, blocks = (
                (values, [inner]) if values else (head_of(statement), walk.blocks(statement))
            )
            found.append((head, *map(_normal, blocks)))
        found.append(stores)
    return found


def _place(value: Expr) -> object:
    if isinstance(value, ir.Load) and value.indices:
        return value.array, frozenset(build.linear_terms(*value.indices).items())
    return value
