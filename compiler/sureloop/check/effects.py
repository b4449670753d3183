"""What a checked function does to the world."""

from sureloop.check.ledger import Effects
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import atomics_in
from sureloop.ir.nodes import Block
from sureloop.language.annotations import Intent


def effects_of(function: ir.Function, body: Block) -> Effects:
    """`body` has its callees in place, and only the guards that stay."""
    expressions = list(walk.all_expressions(body))
    read = {expr.array for expr in expressions if isinstance(expr, ir.Load)}
    read -= {array for array in function.arrays if function.foreign and array.intent is Intent.OUT}
    written = set(walk.written_arrays(body))
    arguments = function.arrays[: len(function.signature.arrays)]
    temporaries = [array.name for array in walk.declared_arrays(body) if array.shape]
    checks = [s for s in walk.statements(body) if isinstance(s, ir.Check)]
    guards = [check.guard for check in checks if check.condition != build.TRUE]
    guards += [expr.guard for expr in expressions if isinstance(expr, ir.Op) and expr.guard]
    guards += [atomic.guard for atomic in atomics_in(body) if atomic.guard]
    errors = ["GuardError"] * any(g.raises and g.kind != "precondition" for g in guards)
    return Effects(
        tuple(array.name for array in arguments if array in read),
        tuple(array.name for array in arguments if array in written),
        tuple(dict.fromkeys(temporaries)),
        tuple(errors + ["MemoryError"] * bool(temporaries)),
    )
