"""Turns each cooperative region into a launch. It adds a barrier only after a run-time check.

for b in blocks(n):           ->  launch n blocks of 128:
  for t in threads(128): ...        let b = cuda_block(0), t = cuda_thread(0): ...
"""

import math

from sureloop.ir import build, cooperative, places, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Role, Stmt
from sureloop.language.cooperative import WARP
from sureloop.lower.gpu.cooperative.arrays import place_arrays
from sureloop.lower.gpu.cooperative.copies import start_copy
from sureloop.lower.gpu.cooperative.fragments import each_fragment_cell, multiply
from sureloop.lower.gpu.failures import caught, leave_if_any_failed
from sureloop.lower.guards import flatten_guards


def launch_regions(block: Block) -> Block:
    return tuple(
        _Region(s).launch() if cooperative.is_region(s) else walk.map_blocks(s, launch_regions)
        for s in block
    )


class _Region:
    def __init__(self, region: ir.For) -> None:
        self.axes = cooperative.nest(region)
        self.size = cooperative.block_size(region)
        self.own = set(walk.declared_arrays(region.body))
        self.thread, self.done = ir.Var("thread"), ir.Label("done", catches=True)

    def launch(self) -> ir.Launch:
        body: Block = (ir.Labelled(self.done, self.uniform(self.axes[-1].body)),)
        if any(isinstance(s, ir.Intrinsic) and "copy" in s.name for s in walk.statements(body)):
            # No copy may land in memory that the next block has been given.
            body += ir.Intrinsic(cooperative.COMMIT), ir.Intrinsic(cooperative.WAIT)
        values = {loop.index: places.block(axis) for axis, loop in enumerate(self.axes[::-1])}
        body = build.with_values({self.thread: places.thread(0), **values}, place_arrays(body))
        body = walk.rewrite_statements(body, _without_unused_index)
        x, y, z, *_ = *(build.op("max", o.stop, 0) for o in self.axes[::-1]), build.ONE, build.ONE
        name = "_".join(["blocks", *(loop.index.name for loop in self.axes)])
        return ir.Launch(name, (x, y, z), (build.integer(self.size), build.ONE), self.size, body)

    def uniform(self, block: Block) -> Block:
        return tuple(new for statement in block for new in self.statement(statement))

    def statement(self, statement: Stmt) -> Block:
        match statement:
            case ir.For() if statement.role:
                return self.apart(self.dealt(cooperative.nest(statement)))
            case ir.Intrinsic(cooperative.WAIT, pending):
                return (ir.Intrinsic(f"{cooperative.WAIT}<{sum(cooperative.lengths(pending))}>"),)
        return (walk.map_blocks(statement, self.uniform),)

    def apart(self, block: Block) -> Block:
        block = flatten_guards(block)
        checks = (s for s in walk.statements(block) if isinstance(s, ir.Check))
        if all(check.condition == build.TRUE for check in checks):
            return block
        return caught(block), leave_if_any_failed(self.done)

    def dealt(self, loops: list[ir.For]) -> Block:
        role, shape = loops[0].role, cooperative.counts(loops)
        if isinstance(role, ir.Copy):
            return start_copy(loops, self.own, self.thread, self.size)
        if role is Role.PRODUCT:
            layout, body = multiply(loops, self.thread)
            return self.first(cooperative.holders(layout), body)
        body = self.alone(loops[-1].body)
        if isinstance(role, ir.Fragments):
            body = each_fragment_cell(loops, role, body, self.thread)
            return self.first(cooperative.holders(role), body)
        indices = zip(loops, cooperative.unflat(self.thread, shape), strict=True)
        body = _shuffle(body) if role is Role.SHUFFLE else body
        body = build.with_values({loop.index: index for loop, index in indices}, body)
        return self.first(math.prod(shape), body)

    def first(self, count: int, body: Block) -> Block:
        if count < self.size:
            return (ir.If(build.compare("lt", self.thread, count), body),)
        return (ir.Labelled(ir.Label("part"), body),)  # only for its braces

    def alone(self, block: Block) -> Block:
        done: list[Stmt] = []
        for statement in block:
            if cooperative.is_dealt(statement):
                done += start_copy(cooperative.nest(statement), self.own, build.ZERO, 1)
            else:
                done.append(walk.map_blocks(statement, self.alone))
        return tuple(done)


def _without_unused_index(let: Stmt) -> Block:
    """nvcc warns of one, and a thread's registers need none."""
    if isinstance(let, ir.Let) and not (walk.has_guard(let.value) or walk.reads_memory(let.value)):
        return (let,) if let.var in walk.all_expressions(let.body) else let.body
    return (let,)


def _shuffle(body: Block) -> Block:
    (store,) = body
    assert isinstance(store, ir.Store)
    assert isinstance(given := store.value, ir.Load)
    lane = build.op("mod", given.indices[0], WARP)
    return (ir.Store(store.target, ir.Op("cuda_shuffle", (given, lane), given.type)),)
