"""`with sl.tasks()`. A task and the rest of its block are two iterations of a parallel loop.

    tasks.spawn(f, a)    ->   for task in parallel(2):
    rest                        if task == 0: f(a)
                                else: rest

So the checker's proof that the iterations are independent is the proof that no lease is broken. A
loop that spawns is a parallel loop itself.
"""

import ast
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from sureloop.capture.snapshot import assigned_names
from sureloop.frontend.building import syntax
from sureloop.frontend.building.values import Broken, Static, Unreached
from sureloop.frontend.flow import joins, tuples
from sureloop.frontend.frame import Frame
from sureloop.frontend.inference.liveness import mentioned
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block
from sureloop.language.tasks import Tasks

GROUP = Static(Tasks)
_OF_A_TASK = Broken(
    "is set beside a spawn, and so only when the block ends", "set it before the block"
)


def read_with(frame: Frame, node: ast.With, name: str) -> None:
    frame.names[name] = GROUP
    loops = (part for part in syntax.own_nodes(*node.body) if isinstance(part, ast.For))
    frame.task_loops.update(loop for loop in loops if name in mentioned(loop))
    _read(frame, node.body, name)


def _read(frame: Frame, block: list[ast.stmt], name: str) -> None:
    count = next((k for k, node in enumerate(block[:-1]) if name in mentioned(node)), len(block))
    frame.run(block[:count])
    if count == len(block) or not frame.reachable:
        return
    first, rest, index = block[count], block[count + 1 :], ir.Var("task")
    start, before = _prepared(frame, first, name), frame.names
    frame.unit.claimed.add(index)
    frame.names = dict(before)
    with frame.nested(index) as task, suppress(Unreached):
        start()
    frame.names, frame.reachable = before | dict.fromkeys(assigned_names([first]), _OF_A_TASK), True
    with frame.nested(index) as others:
        _read(frame, rest, name)
        edges = frame.edge()

    def both(*sides: Block) -> ir.Stmt:
        body = (ir.If(build.compare("eq", index, 0), *sides),)
        loop = ir.For(index, build.ZERO, build.integer(2), body, ir.Tag(ir.Mode.CLAIMED))
        return replace(loop, position=frame.at(first), claim=ir.Claim.TASKS)

    frame.builder.nest(both, task, others)
    joins.meet(frame, edges, first, frame.liveness.after[block[-1]])


def _prepared(frame: Frame, node: ast.stmt, name: str) -> Callable[[], object]:
    """A spawn's arguments are evaluated by the block itself."""
    match node:
        case ast.Expr(
            ast.Call(ast.Attribute(ast.Name(own), "spawn"), [_, *_] as given, named) as spawn
        ) if own == name and all(each.arg for each in named):
            function, *values = map(
                frame.hold, tuples.spread(frame, [*given, *(k.value for k in named)])
            )
            count = len(values) - len(named)
            keywords = dict(zip((str(each.arg) for each in named), values[count:], strict=True))
            return lambda: frame.hold(frame.call(function, values[:count], spawn, keywords))
    return lambda: frame.run([node])
