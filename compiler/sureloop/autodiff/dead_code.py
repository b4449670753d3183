"""Drops the statements that nothing needs."""

from dataclasses import replace

from sureloop.autodiff.values import own_axes, read_arrays
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Stmt


def pruned(block: Block, live: set[ir.Array]) -> Block:
    """`live` has the arrays that are read afterwards, and gains those that the block reads."""
    kept: Block = ()
    for statement in reversed(block):
        kept = _statement(statement, live) + kept
    return kept


def _statement(statement: Stmt, live: set[ir.Array]) -> Block:
    match statement:
        case ir.Store(target) if target.array not in live:
            return ()
        case ir.Call() if live.isdisjoint(walk.written_arrays((statement,))):
            return ()
        case ir.If(_, then, otherwise):
            other = set(live)
            then, otherwise = pruned(then, live), pruned(otherwise, other)
            live |= other
            if not then and not otherwise:
                return ()
            statement = replace(statement, then=then, otherwise=otherwise)
        case ir.For(body=body) | ir.Forever(body):
            sliced = own_axes(statement) if isinstance(statement, ir.For) else set()
            unshared = {array for array, _ in sliced} - live  # no later iteration reads these cells
            count = -1
            while count < len(live):
                count, read = len(live), live - unshared
                kept = pruned(body, read)
                live |= read
            if not kept:
                return ()
            statement = replace(statement, body=kept)
        case ir.Labelled(_, body):
            if live.isdisjoint(walk.written_arrays(body)) and not walk.escaping_labels(
                (statement,)
            ):
                return ()
            statement = replace(statement, body=pruned(body, live))
        case ir.Let(var, _, body):
            body = pruned(body, live)
            if var not in walk.free_variables(body):
                return body
            statement = replace(statement, body=body)
        case ir.Local(arrays, body):
            body = pruned(body, live)
            used = tuple(array for array in arrays if array in live)
            live -= set(arrays)
            return (ir.Local(used, body),) if used and body else body
    live |= read_arrays((walk.map_blocks(statement, lambda _: ()),))
    return (statement,)
