"""Replaces jumps by flags, for the passes that follow only loops and branches."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.language.types import BOOL

# Given an endless loop and its body without jumps, the statements that take its place.
Endless = Callable[[ir.Forever, Block], Block]


def without_jumps(block: Block, endless: Endless | None = None) -> Block:
    flags: dict[ir.Label, ir.Load] = {}

    def unless(labels: Iterable[ir.Label], body: Block) -> Block:
        raised = [flag for label, flag in flags.items() if label in labels]
        return (ir.If(build.negate(build.any_of(raised)), body),) if raised and body else body

    def convert(block: Block) -> Block:
        done: list[Stmt] = []
        for number, statement in enumerate(block):
            done += one(statement)
            if labels := walk.escaping_labels((statement,)):
                return *done, *unless(labels, convert(block[number + 1 :]))
        return tuple(done)

    def one(statement: Stmt) -> Block:
        match statement:
            case ir.Labelled(label, body):
                flag = flags[label] = ir.Load(ir.Array(label.name, BOOL, is_artificial=True))
                return (ir.Local((flag.array,), (ir.Store(flag, build.FALSE), *convert(body))),)
            case ir.Exit(label):
                return (ir.Store(flags[label], build.TRUE),)
            case ir.For(body=body):
                return (replace(statement, body=unless(walk.escaping_labels(body), convert(body))),)
            case ir.Forever(body):
                assert endless
                return endless(statement, convert(body))
        return (walk.map_blocks(statement, convert),)

    return convert(block)
