"""Drops the old values of atomics that nothing reads, which makes those atomics commute.

old = atomic_add(x[0], 1)   ->  atomic_add(x[0], 1)
"""

from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.atomics import atomics_in
from sureloop.ir.nodes import Block, Stmt


def drop_unread_results(block: Block) -> Block:
    """An old value that is only copied about is not used, and so cannot depend on an order."""
    copies = {atomic.old.array for atomic in atomics_in(block) if atomic.old}
    if not copies:
        return block

    def is_copy(store: ir.Store) -> bool:
        read = [e for e in walk.subexpressions(store.value) if isinstance(e, ir.Load)]
        is_variable = not store.target.indices and not store.target.array.intent
        only_copies = bool(read) and all(cell.array in copies for cell in read)
        return is_variable and only_copies and not walk.has_guard(store.value)

    for store in walk.statements(block):
        if isinstance(store, ir.Store) and is_copy(store):
            copies.add(store.target.array)

    def drop(statement: Stmt) -> Block:
        match statement:
            case ir.Store(target) if target.array in unread and is_copy(statement):
                return ()
            case ir.Atomic(old=ir.Load(array)) if array in unread:
                return (replace(statement, old=None),)
        return (statement,)

    unread: set[ir.Array] = set()
    while more := copies - unread - _read_arrays(block):
        unread |= more
        block = walk.rewrite_statements(block, drop)
    return walk.without_locals(block, unread.difference(walk.written_arrays(block)))


def _read_arrays(block: Block) -> set[ir.Array]:
    read = {expr.array for expr in walk.all_expressions(block) if isinstance(expr, ir.Load)}
    calls = (statement for statement in walk.statements(block) if isinstance(statement, ir.Call))
    return read.union(view.cell.array for call in calls for view in call.views)
