"""Makes atomics on a thread's own arrays plain, as a device has none and needs none.

local t[4]: atomic_add(t[k], 1)  ->  local t[4]: t[k] = t[k] + 1
"""

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.atomics import as_plain
from sureloop.ir.nodes import Block, Stmt


def make_own_atomics_plain(block: Block) -> Block:
    launches = [s for s in walk.statements(block) if isinstance(s, ir.Launch)]
    own = {array for array in walk.declared_arrays(launches) if not array.shared}

    def plain(statement: Stmt) -> Block:
        if isinstance(statement, ir.Atomic) and statement.cell.array in own:
            return as_plain(statement)
        return (statement,)

    return walk.rewrite_statements(block, plain)
