"""Reads a sum that is split into blocks of rows as one running total for each column.

    for b, j:                                ->  for j: totals[j] = 0
      total = -0.0; add block b to total         for b, j: add block b to totals[j]
      parts[b, j] = total                        for j: y[j] = totals[j]
    for j: y[j] = 0 + the sum of parts[:, j]

The two differ only in the bracketing of a sum that may be reordered. That is checked here, and
trusted, as the partial results of threads are. Lean checks the blocks, and what has joined them.
"""

from dataclasses import replace

from sureloop.certify.program import Outside
from sureloop.fusion.steps import flattened
from sureloop.ir import build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt


def as_running_totals(block: Block) -> Block:
    """Raises Outside."""
    return walk.rewrite_statements(block, _split_sum)


def _require(holds: object) -> None:
    if not holds:
        raise Outside("its partial sums are not joined as they were made")


def _split_sum(local: Stmt) -> Block:
    """Of all stores, only those that the pass has added have no origin."""
    if not isinstance(local, ir.Local):
        return (local,)
    added = [s for s in walk.statements(local.body) if isinstance(s, ir.Store) and not s.origin]
    own = (s.target.array for s in added if s.target.indices and s.target.array in local.arrays)
    if not (parts := next(own, None)):
        return (local,)
    steps, declared = flattened(local.body)
    users = [step for step in steps if any(cell.array is parts for cell in walk.cells((step,)))]
    _require(len(users) == 2 and all(isinstance(user, ir.For) for user in users))
    summing, rest = users
    assert isinstance(summing, ir.For) and isinstance(rest, ir.For)
    totals = replace(parts, shape=parts.shape[1:])
    first, joined = _joined(rest, summing, parts, totals)
    new = {id(summing): (first, _summed(summing, parts, totals)), id(rest): (joined,)}
    body = tuple(inner for step in steps for inner in new.get(id(step), (step,)))
    return (ir.Local((*local.arrays, *declared, totals), body),)


def _columns(nest: Stmt, count: int) -> tuple[list[ir.For], Block]:
    loops: list[ir.For] = []
    body: Block = (nest,)
    for _ in range(count):
        _require([type(loop) for loop in body] == [ir.For])
        assert isinstance(loop := body[0], ir.For)
        loops, body = [*loops, loop], loop.body
    return loops, body


def _around(loops: list[ir.For], body: Block) -> Stmt:
    for loop in reversed(loops):
        body = (replace(loop, body=body),)
    return body[0]


def _in_cell(block: Block, total: ir.Load, cell: ir.Load) -> Block:
    return walk.rewrite_block(block, lambda expr: cell if expr == total else expr)


def _term(store: Stmt, total: ir.Load) -> Expr | None:
    """If it adds one to the total, in an order that is left open."""
    match store:
        case ir.Store(target, ir.Op("add", (old, term), loose=True)) if target == old == total:
            return term if total not in walk.subexpressions(term) else None
    return None


def _summed(summing: ir.For, parts: ir.Array, totals: ir.Array) -> Stmt:
    loops, body = _columns(summing.body[-1], len(totals.shape))
    cell = tuple(loop.index for loop in loops)
    match body:
        case (ir.Local(_, (ir.Store(total, ir.Const(spelling="-0.0")), ir.For() as rows, save)),):
            _require(save == ir.Store(ir.Load(parts, (summing.index, *cell)), total))
            steps = [s for s in walk.statements(rows.body) if total in walk.targets(s)]
            uses = walk.cells(rows.body).count(total)
            _require(all(_term(step, total) for step in steps) and uses == 2 * len(steps))
            nest = _around(loops, _in_cell((rows,), total, ir.Load(totals, cell)))
            return replace(summing, body=(*summing.body[:-1], nest))
    raise Outside("the compiler has rewritten this statement")


def _joined(rest: ir.For, summing: ir.For, parts: ir.Array, totals: ir.Array) -> tuple[Stmt, Stmt]:
    """The loops that start the totals, and those that use them."""
    loops, body = _columns(rest, len(totals.shape))
    cell = ir.Load(totals, tuple(loop.index for loop in loops))
    steps, declared = flattened(body)
    join = next(s for s in steps if isinstance(s, ir.For) and not origins.numbers_in((s,)))
    _require((join.start, join.stop) == (summing.start, summing.stop) and len(join.body) == 1)
    (total,), at = walk.targets(join.body[0]), steps.index(join)
    _require(_term(join.body[0], total) == ir.Load(parts, (join.index, *cell.indices)))
    # Every column's blocks are summed, since the certificate covers each of its terms.
    starts = [step for step in steps[:at] if total in walk.cells((step,))]
    _require(len(starts) == 1 and isinstance(starts[0], ir.Store) and summing.start == build.ZERO)
    others = tuple(step for step in steps if step is not join and step is not starts[0])
    first = walk.clone((_around(loops, _in_cell((starts[0],), total, cell)),))[0]
    return first, _around(loops, (ir.Local(tuple(declared), _in_cell(others, total, cell)),))
