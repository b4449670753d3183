"""Turns jumps into plain branches where it can, since those can be scheduled."""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt


def structure_exits(block: Block) -> Block:
    return walk.rewrite_statements(block, _narrow)


def _narrow(statement: Stmt) -> Block:
    """Shrink a labelled block to the part that jumps."""
    if not isinstance(statement, ir.Labelled):
        return (statement,)
    label = statement.label
    body = _drop_tail_exits(statement.body, label)
    first = _first_jump(body, label)
    if first is None:
        return body
    last = body[-1]
    if first == len(body) - 1 and isinstance(last, ir.Let | ir.Local | ir.Borrow):
        return *body[:-1], replace(last, body=_narrow(ir.Labelled(label, last.body)))
    return *body[:first], ir.Labelled(label, body[first:])


def _first_jump(block: Block, label: ir.Label) -> int | None:
    return next((n for n, s in enumerate(block) if label in walk.escaping_labels((s,))), None)


def _drop_tail_exits(block: Block, label: ir.Label) -> Block:
    """The end of `block` is where the label's jumps go."""
    first = _first_jump(block, label)
    if first is None:
        return block
    before, statement, rest = block[:first], block[first], block[first + 1 :]
    if statement == ir.Exit(label):
        return before
    if isinstance(statement, ir.Let | ir.Local | ir.Borrow):
        return *before, replace(statement, body=_drop_tail_exits(statement.body + rest, label))
    if not isinstance(statement, ir.If):
        return block
    then, otherwise = statement.then, statement.otherwise
    if _always_jumps(then):
        otherwise += rest
    elif _always_jumps(otherwise):
        then += rest
    elif rest:
        return block
    then, otherwise = _drop_tail_exits(then, label), _drop_tail_exits(otherwise, label)
    if not then:
        return *before, ir.If(build.negate(statement.condition), otherwise)
    return *before, ir.If(statement.condition, then, otherwise)


def _always_jumps(block: Block) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ir.If | ir.Let | ir.Local | ir.Borrow):
        return all(map(_always_jumps, walk.blocks(last)))
    return isinstance(last, ir.Exit)
