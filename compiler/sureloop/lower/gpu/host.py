"""Splits a function into launches, and the control around them, which the host runs.

    for t in 0..steps:         ->  for t in 0..steps:
      for i in 0..n grid: ...        launch: i = this thread; if i < n: ...

Every array is in the device's memory. So is each scalar that a launch writes; the host keeps the
rest, and passes them by value.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from sureloop.check.gpu.placement import cells_read, validate_placement
from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import TASKS, is_loop, loops_in
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.language.types import INT
from sureloop.lower.gpu.grids import launch_grid
from sureloop.lower.gpu.teams import launch_teams
from sureloop.rewrites.proposals import insisting
from sureloop.schedule.gpu.placement import Placement, scalars_for_registers


def split_host_from_device(function: ir.Function) -> Block:
    body = _with_local_result(function)
    result = function.arrays[-1] if function.signature.result else None
    host = _Host(Placement(body, result), function.position)
    body = _scalars_in_memory(host.block(body), host.places.on_device)
    with insisting("the places of variables"):
        validate_placement(body, result)
    return body


def _with_local_result(function: ir.Function) -> Block:
    """Only the host can write the result, which it does last."""
    if not function.signature.result:
        return function.body
    result = function.arrays[-1]
    own = replace(result, intent=None)
    places = [(build.ZERO,), (build.ONE,)] if result.shape else [()]
    copies = [ir.Store(ir.Load(result, place), ir.Load(own, place)) for place in places]
    return (ir.Local((own,), (*walk.replace_arrays(function.body, {result: own}), *copies)),)


class _Host:
    def __init__(self, places: Placement, at: Position) -> None:
        self.places, self.at = places, at

    def block(self, block: Block) -> Block:
        done: list[Stmt] = []
        for is_launched, group in groupby(block, self.places.is_launched):
            run = tuple(group)
            done += self.in_turn(run) if is_launched else (n for s in run for n in self.control(s))
        return tuple(done)

    def control(self, statement: Stmt) -> Block:
        if is_loop(statement, *TASKS):
            assert not walk.reads_memory(statement.start, statement.stop)
            if statement.tag.mode is Mode.GRID:
                return launch_grid(statement, self.at)
            return launch_teams(statement.body, statement)
        if not isinstance(statement, ir.Launch):
            statement = walk.map_blocks(statement, self.block)
        if isinstance(statement, ir.Store):
            target = statement.target
            return self.fetch(statement.value, lambda value: (ir.Store(target, value),))
        return self.with_operands(statement, list(walk.expressions(statement)))

    def with_operands(self, statement: Stmt, pending: list[Expr]) -> Block:
        if not pending:
            return (statement,)
        first, *rest = pending

        def then(value: Expr) -> Block:
            changed = walk.map_expressions(statement, lambda e: value if e == first else e)
            return self.with_operands(changed, rest)

        return self.fetch(first, then)

    def fetch(self, expr: Expr, then: Callable[[Expr], Block]) -> Block:
        """Waits for the device, if the value is there."""
        cells = cells_read(expr)
        if not any(self.places.is_remote(cell.array) for cell in cells):
            return then(expr)
        # That an array's cell exists may rest on a check that the device has yet to run.
        if cells == [expr] and not cells[0].indices:
            return _read(cells[0], then)
        cell = ir.Load(ir.Array("value", expr.type, (build.ONE,)), (build.ZERO,))
        launch = self.in_turn((ir.Store(cell, expr),))
        return (ir.Local((cell.array,), (*launch, *_read(cell, then))),)

    def in_turn(self, block: Block) -> Block:
        """One launch. The host learns from a cell which of its own labels to go to."""
        order = dict.fromkeys(s.label for s in walk.statements(block) if isinstance(s, ir.Exit))
        if not (labels := [label for label in order if label in walk.escaping_labels(block)]):
            return _one_block(block)
        way, done = ir.Array("way_out", INT), ir.Label("done")
        self.places.on_device.add(way)

        def leave(exit: Stmt) -> Block:
            if isinstance(exit, ir.Exit) and exit.label in labels:
                number = build.integer(labels.index(exit.label))
                return ir.Store(ir.Load(way), number), ir.Exit(done)
            return (exit,)

        def follow(taken: Expr) -> Block:
            tests = (build.compare("eq", taken, number) for number in range(len(labels)))
            return tuple(ir.If(t, (ir.Exit(to),)) for t, to in zip(tests, labels, strict=True))

        stay = ir.Store(ir.Load(way), build.integer(-1))
        launch = _one_block((stay, ir.Labelled(done, walk.rewrite_statements(block, leave))))
        return (ir.Local((way,), (*launch, *_read(ir.Load(way), follow))),)


def _read(cell: ir.Load, then: Callable[[Expr], Block]) -> Block:
    var = ir.Var(f"{cell.array.name}_value", cell.type)
    return (ir.Let(var, ir.Op("read", (cell,), cell.type), then(var)),)


def _one_block(block: Block) -> Block:
    block = _with_scalars_in_registers(block)
    if loops_in(block, Mode.TEAM):
        return launch_teams(block, None)
    return (ir.Launch("in_turn", (build.ONE,) * 3, (build.ONE,) * 2, 1, block),)


def _with_scalars_in_registers(block: Block) -> Block:
    """Only a failure leaves the block early."""
    own = {scalar: replace(scalar) for scalar in scalars_for_registers(block)}
    loads = [ir.Store(ir.Load(copy), ir.Load(scalar)) for scalar, copy in own.items()]
    stores = [ir.Store(ir.Load(scalar), ir.Load(copy)) for scalar, copy in own.items()]
    body = *loads, *walk.replace_arrays(block, own), *stores
    return (ir.Local(tuple(own.values()), body),) if own else block


def _scalars_in_memory(block: Block, on_device: set[ir.Array]) -> Block:
    """The scalars that the host declares and the device writes become arrays of one cell."""
    launches = [s for s in walk.statements(block) if isinstance(s, ir.Launch)]
    outer = on_device.difference(walk.declared_arrays(launches))
    cells = {a: replace(a, shape=(build.ONE,)) for a in outer if not a.shape and not a.intent}

    def move(expr: Expr) -> Expr:
        if isinstance(expr, ir.Load) and expr.array in cells:
            return ir.Load(cells[expr.array], (build.ZERO,))
        return expr

    def declare(local: Stmt) -> Block:
        if isinstance(local, ir.Local):
            return (ir.Local(tuple(cells.get(a, a) for a in local.arrays), local.body),)
        return (local,)

    return walk.rewrite_statements(walk.rewrite_block(block, move), declare)
