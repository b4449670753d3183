"""What a checked function does to the world."""

from collections.abc import Mapping

from sureloop.check.ledger import Effects
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import atomics_in
from sureloop.ir.inline import calls_in
from sureloop.ir.nodes import Block
from sureloop.language.annotations import Intent


def effects_of(
    function: ir.Function, body: Block, callees: Mapping[ir.Function, Effects | None]
) -> Effects:
    """`body` has only the guards that stay, and the calls."""
    expressions, calls = list(walk.all_expressions(body)), calls_in(body)
    inner = [effects for call in calls if (effects := callees[call.callee])]
    read = {expr.array for expr in expressions if isinstance(expr, ir.Load)}
    for call, effects in zip(calls, inner, strict=True):
        passed = zip(call.callee.arrays, call.views, strict=True)
        read |= {view.cell.array for array, view in passed if array.name in effects.reads}
    read -= {array for array in function.arrays if function.foreign and array.intent is Intent.OUT}
    written = set(walk.written_arrays(body))
    arguments = function.arrays[: len(function.signature.arrays)]
    temporaries = [array.name for array in walk.declared_arrays(body) if array.shape]
    temporaries += (name for effects in inner for name in effects.allocates)
    checks = [s for s in walk.statements(body) if isinstance(s, ir.Check)]
    guards = [check.guard for check in checks if check.condition != build.TRUE]
    guards += [expr.guard for expr in expressions if isinstance(expr, ir.Op) and expr.guard]
    guards += [atomic.guard for atomic in atomics_in(body) if atomic.guard]
    may_fail = any(guard.raises and guard.kind != "precondition" for guard in guards)
    errors = ["GuardError"] * (may_fail or any("GuardError" in each.may_fail for each in inner))
    return Effects(
        tuple(array.name for array in arguments if array in read),
        tuple(array.name for array in arguments if array in written),
        tuple(dict.fromkeys(temporaries)),
        tuple(errors + ["MemoryError"] * bool(temporaries)),
    )
