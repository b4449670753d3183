"""Proposes skeletons that deal independent iterations to threads, for `check/gpu/threads.py`.

A thread does `lanes` neighbouring iterations, `copies` times. Jammed loops around a leaf ask for
its iterations to run together, with their loads first.
"""

from sureloop.check.gpu.threads import BLOCK, SIZE, START, STOP, THREAD, Axis, Team, leaf
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.build import parts
from sureloop.ir.nodes import Block, Expr, Stmt


def _jammed(index: ir.Var, count: int, *body: Stmt) -> ir.For:
    return ir.For(index, build.ZERO, build.integer(count), body, ir.Tag(ir.Mode.JAM))


def propose_axis(lanes: int, copies: int) -> Axis:
    """All of a thread's iterations together, or at an edge those that exist, one by one.

    Its copies lie a block's width apart, so that a warp's accesses stay together.
    """
    first, index, copy, lane = map(ir.Var, ("{}", "{}", "copy", "lane"))
    threads = parts(build.op("max", build.subtract(STOP, START), 0), lanes * copies)
    before = build.add(build.scale(build.op("mul", BLOCK, SIZE), copies), THREAD)
    spacing = build.scale(SIZE, lanes)
    last = build.add(build.add(first, build.scale(spacing, copies - 1)), lanes - 1)
    start = build.add(first, build.op("mul", copy, spacing)) if copies > 1 else first
    whole = _jammed(copy, copies, _jammed(lane, lanes, leaf(build.add(start, lane))))
    edge = ir.For(index, start, build.op("min", build.add(start, lanes), STOP), (leaf(index),))
    if copies > 1:
        edge = ir.For(copy, build.ZERO, build.integer(copies), (edge,))
    value, is_whole = build.add(START, build.scale(before, lanes)), build.compare("lt", last, STOP)
    choice = ir.If(is_whole, (whole,), (edge,))
    return Axis(threads, parts(threads, SIZE), ir.Let(first, value, (choice,)))


def propose_team(team: Team, loads_first: bool) -> Block:
    """If it `loads_first`, a thread's last few iterations are unrolled."""
    (lanes, copies, skips, slots), base = team, team.base
    first, step, copy, lane = map(ir.Var, ("{}_first", "step", "copy", "lane"))

    def place(number: Expr, offset: Expr | int = 0) -> Expr:
        return build.add(build.add(first, build.product(number, build.scale(SIZE, lanes))), offset)

    def at(number: Expr, offset: Expr) -> Stmt:
        slot = build.add(build.scale(number, lanes), offset)
        return leaf(place(number, offset), *[slot] * bool(slots))

    def exist(low: Expr, high: Expr) -> Expr:
        begun = build.compare("ge", low, START) if skips else build.TRUE
        return build.all_of([begun, build.compare("lt", high, STOP)])

    low, high, index = place(step), place(step, lanes - 1), ir.Var("{}")
    if slots:
        # A register's number must be a constant, so each lane has its own code.
        edge = _jammed(lane, lanes, ir.If(exist(*[place(step, lane)] * 2), (at(step, lane),)))
    else:
        ends = build.op("max", low, START), build.op("min", build.add(high, 1), STOP)
        edge = ir.For(index, *ends, (leaf(index),))
    one_step = ir.If(
        exist(low, high), (_jammed(lane, lanes, at(step, lane)),), (edge,) * (lanes > 1)
    )

    trips = build.op("max", build.subtract(STOP, base), 0)
    steps = parts(parts(trips, lanes), SIZE)
    body: Block = (ir.For(step, build.ZERO, steps, (one_step,)),)
    if slots:
        body = (ir.For(step, build.ZERO, build.integer(slots), (one_step,), ir.Tag(copies=slots)),)
    elif copies > 1 and not skips:
        # Rounds in which every thread has all its copies need no tests, so their loads overlap.
        rounds, round = ir.Var("rounds"), ir.Var("round")
        whole = build.op("floordiv", build.op("floordiv", trips, lanes * copies), SIZE)
        one = at(build.add(build.scale(round, copies), copy), lane)
        main = ir.For(
            round, build.ZERO, rounds, (_jammed(copy, copies, _jammed(lane, lanes, one)),)
        )
        taken = build.scale(rounds, copies)
        rest = ir.For(step, taken, steps, (one_step,))
        if lanes == 1 and loads_first:
            last = place(build.add(taken, copy))
            rest = _jammed(copy, copies, ir.If(exist(last, last), (leaf(last),)))
        body = (ir.Let(rounds, whole, (main, rest)),)
    return (ir.Let(first, build.add(base, build.scale(THREAD, lanes)), body),)
