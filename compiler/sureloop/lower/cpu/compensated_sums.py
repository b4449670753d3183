"""Compensated summation, which makes a long sum in f64 as accurate as NumPy's pairwise one.

    for i in 0..n:  ->  for each run of 16:
      s = s + x[i]        part = sum of the run
                          s, lost = two_sum(s, part); error = error + lost
                        s = s + error

Each lane of a vector loop has runs of its own.
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.updates import reduced_scalars
from sureloop.language.types import BOOL, F64

_RUN = 16  # as in NumPy
_NOTHING = ir.Const(-0.0, F64)


def compensate_sums(block: Block) -> Block:
    return tuple(new for statement in block for new in _statement(statement))


def _statement(loop: Stmt) -> Block:
    if not isinstance(loop, ir.For) or loop.tag.mode is ir.Mode.THREADS:
        return (walk.map_blocks(loop, compensate_sums),)
    private = walk.declared_arrays(loop.body)
    written = [a for a in walk.written_arrays(loop.body) if a.is_pairwise and a not in private]
    totals = [a for a in reduced_scalars(loop) if a in written] if written else []
    is_last = loop.tag.lanes > 1 or not walk.contains_loop(loop.body)
    run = _RUN * loop.tag.lanes * loop.tag.copies if is_last else loop.tag.copies
    count = build.subtract(loop.stop, loop.start)
    if not totals or (isinstance(count, ir.Const) and count.value <= max(run, _RUN)):
        return (walk.map_blocks(loop, compensate_sums),)
    long = _in_runs(loop, totals, run, is_last)
    return (ir.If(build.compare("gt", count, run), long, (loop,)),) if is_last else long


def _in_runs(loop: ir.For, totals: list[ir.Array], run: int, is_last: bool) -> Block:
    parts = {total: replace(total, name="part", is_pairwise=not is_last) for total in totals}
    errors = {total: ir.Load(ir.Array("error", F64)) for total in totals}
    number = ir.Var("run")
    start = build.add(loop.start, build.scale(number, run))
    own = replace(loop, start=start, stop=build.op("min", build.add(start, run), loop.stop))
    (own_copy,) = walk.replace_arrays(walk.clone((own,)), parts)
    body = (
        *(ir.Store(ir.Load(part), _NOTHING) for part in parts.values()),
        walk.map_blocks(own_copy, compensate_sums),
        *(_added(ir.Load(total), ir.Load(parts[total]), errors[total]) for total in totals),
    )
    runs = build.op("floordiv", build.add(build.subtract(loop.stop, loop.start), run - 1), run)
    whole = (
        *(ir.Store(error, _NOTHING) for error in errors.values()),
        ir.For(number, build.ZERO, runs, (ir.Local(tuple(parts.values()), body),)),
        *(_corrected(ir.Load(total), error) for total, error in errors.items()),
    )
    return (ir.Local(tuple(error.array for error in errors.values()), whole),)


def _op(name: str, *args: Expr) -> Expr:
    return ir.Op(name, args, F64)


def _added(total: ir.Load, part: ir.Load, error: ir.Load) -> Stmt:
    """Knuth's two-sum."""
    new, taken = (ir.Load(ir.Array(name, F64)) for name in ("sum", "taken"))
    lost = _op("add", _op("sub", total, _op("sub", new, taken)), _op("sub", part, taken))
    steps = (
        ir.Store(new, _op("add", total, part)),
        ir.Store(taken, _op("sub", new, total)),
        ir.Store(error, _op("add", error, lost)),
        ir.Store(total, new),
    )
    return ir.Local((new.array, taken.array), steps)


def _corrected(total: ir.Load, error: ir.Load) -> Stmt:
    """The error of an infinite sum is NaN."""
    is_number = ir.Op("eq", (error, error), BOOL)
    return ir.Store(total, _op("select", is_number, _op("add", total, error), total))
