"""Deals a TEAM loop's iterations to the threads in turn, `lanes` at a time."""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.lower.gpu import places
from sureloop.lower.gpu.packs import together
from sureloop.lower.unroll_and_jam import renamed

# Up to the limit, a team has enough threads for each to take at most so many steps of any loop.
TEAM_LIMIT, STEPS_PER_THREAD = 512, 4
_NEAR_ZERO = 32


def starts_near_zero(loop: ir.For) -> bool:
    start = build.constant_of(loop.start)
    return start is not None and 0 <= start < _NEAR_ZERO


def dealing_of(loop: ir.For, slot: ir.Var | None = None) -> tuple[Expr, int]:
    """Counting from 0 keeps wide accesses aligned, and loops over one row on the same threads."""
    from_zero = starts_near_zero(loop) and (loop.tag.lanes > 1 or slot)
    return build.ZERO if from_zero else loop.start, loop.tag.lanes


def deal(loop: ir.For, slot: ir.Var | None = None) -> Block:
    """`slot` numbers a thread's own iterations, in a loop that is short enough to unroll."""
    (base, lanes), copies = dealing_of(loop, slot), loop.tag.copies
    first, step = ir.Var(f"{loop.index.name}_first"), ir.Var("step")
    spacing = build.scale(places.threads(0), lanes)

    def points(number: Expr) -> list[dict[ir.Var, Expr]]:
        place = build.add(first, build.product(number, spacing))
        taken = build.scale(number, lanes)
        return [
            {
                loop.index: build.add(place, lane),
                **({slot: build.add(taken, lane)} if slot else {}),
            }
            for lane in range(lanes)
        ]

    def exist(low: Expr, high: Expr) -> Expr:
        begun = build.TRUE if base == loop.start else build.compare("ge", low, loop.start)
        return build.all_of([begun, build.compare("lt", high, loop.stop)])

    own = points(step)
    low, high = own[0][loop.index], own[-1][loop.index]
    if lanes == 1:
        one_step = ir.If(exist(low, low), renamed(loop.body, dict(own[0].items())))
    elif slot:
        # A register's number must be a constant, so each lane has its own code.
        edge = (
            ir.If(exist(*[p[loop.index]] * 2), renamed(loop.body, dict(p.items()))) for p in own
        )
        one_step = ir.If(exist(low, high), together(loop.body, own), tuple(edge))
    else:
        ends = build.op("max", low, loop.start), build.op("min", build.add(high, 1), loop.stop)
        index = replace(loop.index)
        edges = ir.For(index, *ends, renamed(loop.body, {loop.index: index}))
        one_step = ir.If(exist(low, high), together(loop.body, own), (edges,))

    trips = build.op("max", build.subtract(loop.stop, base), 0)
    steps = build.op("cuda_shapes::per_thread", places.parts(trips, lanes))
    body: Block = (ir.For(step, build.ZERO, steps, (one_step,)),)
    if slot:
        count = STEPS_PER_THREAD
        body = (ir.For(step, build.ZERO, build.integer(count), (one_step,), ir.Tag(copies=count)),)
    elif copies > 1 and base == loop.start:
        # Rounds in which every thread has all its copies need no tests, so their loads overlap.
        rounds, round = ir.Var("rounds"), ir.Var("round")
        whole = build.op(
            "cuda_shapes::for_each_thread", build.op("floordiv", trips, lanes * copies)
        )
        all_points = [
            p for n in range(copies) for p in points(build.add(build.scale(round, copies), n))
        ]
        main = ir.For(round, build.ZERO, rounds, together(loop.body, all_points))
        taken = build.scale(rounds, copies)
        rest: Block = (ir.For(step, taken, steps, (one_step,)),)
        if lanes == 1:
            last = [points(build.add(taken, n))[0][loop.index] for n in range(copies)]
            rest = _loading_first(loop, last) or rest
        body = (ir.Let(rounds, whole, (main, *rest)),)
    return (ir.Let(first, build.add(base, build.scale(places.thread(0), lanes)), body),)


def _loading_first(loop: ir.For, indices: list[Expr]) -> Block:
    """A sum's last steps, whose loads overlap. One past the end loads the last one's cells."""
    match loop.body:
        case (ir.Store(ir.Load(_, ()) as total, value),) if not walk.has_guard(value):
            certain = walk.certain_loads(value)
            loads = (e for e in dict.fromkeys(walk.subexpressions(value)) if e in certain)
            cells = [cell for cell in loads if isinstance(cell, ir.Load) and cell.indices]
        case _:
            return ()
    if any(total in walk.subexpressions(cell) for cell in cells):
        return ()
    values, steps = dict[ir.Var, Expr](), []
    for index in indices:
        names = {cell: ir.Var(f"{cell.array.name}_cell", cell.type) for cell in cells}
        nearest = {loop.index: build.op("min", index, build.subtract(loop.stop, 1))}
        values |= {name: walk.substitute(cell, nearest) for cell, name in names.items()}
        step = ir.Store(total, walk.substitute(_named(value, names), {loop.index: index}))
        steps.append(ir.If(build.compare("lt", index, loop.stop), (step,)))
    used = set(walk.all_expressions(steps))
    body = places.with_values({var: values[var] for var in values if var in used}, tuple(steps))
    return (ir.If(build.compare("lt", indices[0], loop.stop), body),)


def _named(expr: Expr, names: dict[ir.Load, ir.Var]) -> Expr:
    if isinstance(expr, ir.Load) and expr in names:
        return names[expr]
    return walk.with_operands(expr, tuple(_named(part, names) for part in walk.operands(expr)))
