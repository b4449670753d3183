"""Vectorises a sum of integers that must raise at the very step where it overflows.

    for i in 0..n:          ->  for each block of 1024:
      s = add!(s, x[i])           part = wrapping sum of x[block];  risky = any large term, or s
                                  if risky: for i in block: s = add!(s, x[i])
                                  else: s = s + part

No running total of small terms can overflow. Any other block runs as it was written.
"""

from dataclasses import replace
from functools import partial

from sureloop.check.validator.vectors import obstacle_to_vectors
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.targets import Setting
from sureloop.language.types import BOOL, I64
from sureloop.polyhedral.region import Surroundings
from sureloop.transform.if_conversion import wrapping
from sureloop.transform.regions import descend
from sureloop.transform.vectorised_search import has_safe_bounds, may_read_early

_BLOCK, _TOTAL_LIMIT = 1 << 10, 1 << 62
_SHARED_BLOCK, _TASK = 1 << 20, 1 << 12
_LEAST_TRIPS, _NODE_LIMIT = 32, 200


def vectorise_guarded_sums(
    block: Block, known: Surroundings, setting: Setting, is_nested: bool = False
) -> Block:
    done: list[Stmt] = []
    for statement in block:
        mode = statement.tag.mode if isinstance(statement, ir.For) else ir.Mode.SERIAL
        inside = walk.statements((statement,))
        if mode not in (ir.Mode.VECTOR, ir.Mode.JAM) and any(map(_term_of, inside)):
            within = replace(known, threaded=known.threaded or mode is not ir.Mode.SERIAL)
            repeats = is_nested or isinstance(statement, ir.For | ir.Forever)
            inner = partial(vectorise_guarded_sums, setting=setting, is_nested=repeats)
            is_shared = not is_nested and not known.threaded
            statement = _vectorised(statement, known, setting, is_shared) or descend(
                statement, within, inner
            )
        elif isinstance(statement, ir.Check):
            known = known.given(statement.condition)
        done.append(statement)
    return tuple(done)


def _raises(expr: Expr) -> bool:
    return isinstance(expr, ir.Op) and expr.guard is not None and expr.guard.raises


def _term_of(store: Stmt) -> Expr | None:
    match store:
        case ir.Store(ir.Load(total, ()), ir.Op("add" | "sub", (ir.Load(old, ()), term)) as step):
            return term if total is old and total.type.strong == I64 and _raises(step) else None
    return None


def _vectorised(loop: Stmt, known: Surroundings, setting: Setting, is_shared: bool) -> Stmt | None:
    if not isinstance(loop, ir.For) or loop.tag != ir.Tag():
        return None
    inside, parts = list(walk.statements(loop.body)), list(walk.all_expressions(loop.body))
    if not all(isinstance(s, ir.Store | ir.If | ir.Let | ir.Local) for s in inside):
        return None
    own, cells = set(walk.declared_arrays(loop.body)), walk.cells(loop.body)
    totals = [array for array in walk.written_arrays(loop.body) if array not in own]
    steps = [s for s in inside if _term_of(s) and walk.targets(s)[0].array in totals]
    # Without AVX-512 a vector's product of 64 bits is slower than the scalars'.
    checkable = ("add", "sub", "neg", *["mul"] * setting.machine.has_masks)
    read = [cell for cell in cells if cell.indices]
    moving = [cell for cell in read if loop.index in walk.variables(cell)]
    if (
        not steps
        or len(parts) > _NODE_LIMIT
        or any(array.shape for array in own)
        or sum(cell.array in totals for cell in cells) != 2 * len(steps)
        or any(isinstance(e, ir.Op) and _raises(e) and e.name not in checkable for e in parts)
        or not moving
        or not all(setting.is_in_a_run(cell, loop.index) for cell in moving)
        or not has_safe_bounds(loop, known, 2 * _LEAST_TRIPS)
        or not may_read_early(read, loop, known)
    ):
        return None
    # Its loads are not aligned, and one of 64 bytes would then always straddle two cache lines.
    return _in_blocks(loop, totals, min(setting.machine.vector_bytes, 32) // 8, is_shared)


def _in_blocks(loop: ir.For, totals: list[ir.Array], lanes: int, is_shared: bool) -> Stmt | None:
    """Threads need longer blocks, whose terms must then be smaller."""
    length = _SHARED_BLOCK if is_shared else _BLOCK
    risky, bits = ir.Load(ir.Array("risky", BOOL)), ir.Load(ir.Array("bits", totals[0].type))
    steps_in_one = sum(bool(_term_of(s)) for s in walk.statements(loop.body))
    limit = _TOTAL_LIMIT // length >> (steps_in_one - 1).bit_length()  # a power of two
    sums = {total: ir.Array(f"{total.name}_part", total.type) for total in totals}

    def tested(statement: Stmt) -> Block:
        term = _term_of(statement)
        term = term if term and walk.targets(statement)[0].array in sums else None
        parts = walk.subexpressions(*([term] if term else walk.expressions(statement)))
        tests: list[Expr] = [
            ir.Op(f"{e.name}_overflows", e.args, BOOL)
            for e in parts
            if isinstance(e, ir.Op) and _raises(e)
        ]
        notes = [ir.Store(risky, ir.Op("or", (risky, test), BOOL)) for test in tests]
        if term:  # a small term, moved up by the limit, has no high bit
            moved = ir.Op("add", (term, ir.Const(limit, term.type)), term.type)
            notes.append(ir.Store(bits, ir.Op("or", (bits, moved), bits.type)))
        return *notes, statement

    number, index = ir.Var(f"{loop.index.name}_block"), replace(loop.index)
    body = walk.rewrite_block(walk.rewrite_statements(walk.clone(loop.body), tested), wrapping)
    body = walk.substitute_block(walk.replace_arrays(body, sums), {loop.index: index})
    if obstacle_to_vectors(body, index, [risky.array, bits.array, *sums.values()]):
        return None
    start = build.add(loop.start, build.scale(number, length))
    stop = build.op("min", build.add(start, length), loop.stop)
    reductions = (
        (risky.array, "or"),
        (bits.array, "or"),
        *((part, "add") for part in sums.values()),
    )
    trial = ir.For(index, start, stop, body, ir.Tag(ir.Mode.VECTOR, lanes, 2), reductions)
    if is_shared:
        task = ir.Var(f"{loop.index.name}_task")
        first = build.add(start, build.scale(task, _TASK))
        own = replace(trial, start=first, stop=build.op("min", build.add(first, _TASK), stop))
        tasks = build.op("floordiv", build.add(build.subtract(stop, start), _TASK - 1), _TASK)
        trial = ir.For(task, build.ZERO, tasks, (own,), ir.Tag(ir.Mode.THREADS), reductions)
    doubts = [build.compare("gt", build.add(start, _LEAST_TRIPS), loop.stop)]
    doubts += [
        test for total in totals for test in _beyond(ir.Load(total), -_TOTAL_LIMIT, _TOTAL_LIMIT)
    ]
    zeros = (
        ir.Store(ir.Load(part), ir.Const(0, part.type)) for part in (bits.array, *sums.values())
    )
    joins = tuple(
        ir.Store(ir.Load(total), wrapping(ir.Op("add", (ir.Load(total), ir.Load(p)), total.type)))
        for total, p in sums.items()
    )
    steps: Block = (
        *zeros,
        ir.Store(risky, build.any_of(doubts)),
        ir.If(build.negate(risky), (trial,)),
        ir.If(
            build.any_of([risky, *_beyond(bits, -1, 2 * limit)]),
            (replace(loop, start=start, stop=stop),),
            joins,
        ),
    )
    span = build.add(build.subtract(loop.stop, loop.start), length - 1)
    block = ir.Local((risky.array, bits.array, *sums.values()), steps)
    return ir.For(number, build.ZERO, build.op("floordiv", span, length), (block,))


def _beyond(value: Expr, low: int, high: int) -> list[Expr]:
    ends = ("le", low), ("ge", high)
    return [ir.Op(name, (value, ir.Const(end, value.type)), BOOL) for name, end in ends]
