"""Splits a function into launches, and the control around them, which the host runs.

    for t in 0..steps:         ->  for t in 0..steps:
      for i in 0..n grid: ...        launch: i = this thread; if i < n: ...

Every array is in the device's memory. So is each scalar that a launch writes; the host keeps the
rest, and passes them by value.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.foreign import foreign_calls, has_foreign_call
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.language.types import INT
from sureloop.lower.gpu.grids import launch_grid
from sureloop.lower.gpu.tags import TASKS, is_loop, loops_in
from sureloop.lower.gpu.teams import launch_teams
from sureloop.lower.gpu.temporaries import needs_allocating, written_by_teams


def split_host_from_device(function: ir.Function) -> Block:
    body = _with_local_result(function)
    host = _Host(function)
    for call in foreign_calls(body):
        addresses = (
            e
            for e in walk.subexpressions(*call.args)
            if isinstance(e, ir.Op) and e.name == "address"
        )
        host.on_device.update(
            cell.array for e in addresses for cell in e.args if isinstance(cell, ir.Load)
        )
    known = -1
    while known < len(host.on_device):
        known = len(host.on_device)
        host.on_device.update(walk.written_arrays(host.device_code(body)))
    return _scalars_in_memory(host.block(body), host.on_device)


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
    def __init__(self, function: ir.Function) -> None:
        self.at = function.position
        self.result = function.arrays[-1] if function.signature.result else None
        self.on_device: set[ir.Array] = set()

    def is_remote(self, array: ir.Array) -> bool:
        return bool(array.shape or array.intent) or array in self.on_device

    def is_launched(self, statement: Stmt) -> bool:
        """Whether it goes to the device whole, on one thread or one team."""
        if has_foreign_call((statement,)):
            return False
        for inner in walk.statements((statement,)):
            allocates = isinstance(inner, ir.Local) and any(map(needs_allocating, inner.arrays))
            if allocates or is_loop(inner, *TASKS) or isinstance(inner, ir.Launch):
                return False
        arrays = {cell.array for cell in walk.cells((statement,))}
        if self.result in arrays:
            return False
        if written_by_teams((statement,)).intersection(walk.declared_arrays((statement,))):
            return False
        return any(map(self.is_remote, arrays)) or bool(loops_in((statement,), Mode.TEAM))

    def device_code(self, block: Block) -> Iterator[Stmt]:
        for statement in block:
            if (
                is_loop(statement, *TASKS)
                or isinstance(statement, ir.Launch)
                or self.is_launched(statement)
            ):
                yield statement
            else:
                yield from (s for inner in walk.blocks(statement) for s in self.device_code(inner))

    def block(self, block: Block) -> Block:
        done: list[Stmt] = []
        for is_launched, group in groupby(block, self.is_launched):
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
        cells = _cells_read(expr)
        if not any(self.is_remote(cell.array) for cell in cells):
            return then(expr)
        # That an array's cell exists may rest on a check that the device has yet to run.
        if cells == [expr] and not cells[0].indices:
            return _read(cells[0], then)
        cell = ir.Load(ir.Array("value", expr.type, (build.ONE,)), (build.ZERO,))
        return (
            ir.Local((cell.array,), (*self.in_turn((ir.Store(cell, expr),)), *_read(cell, then))),
        )

    def in_turn(self, block: Block) -> Block:
        """One launch. The host learns from a cell which of its own labels to go to."""
        order = dict.fromkeys(s.label for s in walk.statements(block) if isinstance(s, ir.Exit))
        if not (labels := [label for label in order if label in walk.escaping_labels(block)]):
            return _one_block(block)
        way, done = ir.Array("way_out", INT), ir.Label("done")
        self.on_device.add(way)

        def leave(exit: Stmt) -> Block:
            if isinstance(exit, ir.Exit) and exit.label in labels:
                return ir.Store(ir.Load(way), build.integer(labels.index(exit.label))), ir.Exit(
                    done
                )
            return (exit,)

        def follow(taken: Expr) -> Block:
            tests = (build.compare("eq", taken, number) for number in range(len(labels)))
            return tuple(ir.If(t, (ir.Exit(to),)) for t, to in zip(tests, labels, strict=True))

        stay = ir.Store(ir.Load(way), build.integer(-1))
        launch = _one_block((stay, ir.Labelled(done, walk.rewrite_statements(block, leave))))
        return (ir.Local((way,), (*launch, *_read(ir.Load(way), follow))),)


def _cells_read(expr: Expr) -> list[ir.Load]:
    """Taking a cell's address reads only its indices."""
    parts = walk.operands(expr)
    if isinstance(expr, ir.Op) and expr.name == "address":
        parts = walk.operands(parts[0])
    inner = [cell for part in parts for cell in _cells_read(part)]
    return [expr, *inner] if isinstance(expr, ir.Load) else inner


def _read(cell: ir.Load, then: Callable[[Expr], Block]) -> Block:
    var = ir.Var(f"{cell.array.name}_value", cell.type)
    return (ir.Let(var, ir.Op("read", (cell,), cell.type), then(var)),)


def _one_block(block: Block) -> Block:
    if walk.contains_loop(block):
        block = _with_scalars_in_registers(block)
    if loops_in(block, Mode.TEAM):
        return launch_teams(block, None)
    return (ir.Launch("in_turn", (build.ONE,) * 3, (build.ONE,) * 2, 1, block),)


def _with_scalars_in_registers(block: Block) -> Block:
    """A bool stays in memory, since a cell that was never written may not be one."""
    kept = {*walk.declared_arrays(block), *written_by_teams(block)}
    own = {
        scalar: replace(scalar)
        for scalar in walk.written_arrays(block)
        if not (scalar.shape or scalar.intent or scalar.type.is_bool or scalar in kept)
    }
    loads = [ir.Store(ir.Load(copy), ir.Load(scalar)) for scalar, copy in own.items()]
    stores = [
        ir.Store(load.value, load.target) for load in loads if isinstance(load.value, ir.Load)
    ]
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
