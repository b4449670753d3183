"""What a checked function does to the world."""

from collections.abc import Mapping

from sureloop.capture.class_names import shown_class
from sureloop.check.ledger import Effects
from sureloop.ir import build, heap, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import atomics_in
from sureloop.ir.guard_errors import errors_of
from sureloop.ir.inline import calls_in
from sureloop.ir.nodes import Block
from sureloop.language.annotations import Intent


def effects_of(
    function: ir.Function, body: Block, callees: Mapping[ir.Function, Effects | None]
) -> Effects:
    """`body` has only the guards that stay, and the calls."""
    expressions, calls = list(walk.all_expressions(body)), calls_in(body)
    inner = [callees.get(call.callee) or _of_a_declaration(call.callee) for call in calls]
    read = {expr.array for expr in expressions if isinstance(expr, ir.Load)}
    for call, effects in zip(calls, inner, strict=True):
        passed = zip(call.callee.arrays, call.views, strict=True)
        read |= {view.cell.array for array, view in passed if array.name in effects.reads}
    read -= {array for array in function.arrays if function.foreign and array.intent is Intent.OUT}
    written = set(walk.written_arrays(body))
    arguments = function.arrays[: len(function.signature.arrays)]
    temporaries = [a.name for a in walk.declared_arrays(body) if a.shape and not a.is_window]
    operations = [s for s in walk.statements(body) if isinstance(s, ir.HeapOp)]
    temporaries += (each.texts[0] for each in operations if each.name in heap.MAKERS)
    temporaries += (name for effects in inner for name in effects.allocates)
    checks = [s for s in walk.statements(body) if isinstance(s, ir.Check)]
    guards = [check.guard for check in checks if check.condition != build.TRUE]
    guards += [expr.guard for expr in expressions if isinstance(expr, ir.Op) and expr.guard]
    guards += [atomic.guard for atomic in atomics_in(body) if atomic.guard]
    guards = [guard for guard in guards if guard.raises and guard.kind != "precondition"]
    errors = ["GuardError"] * bool(guards)
    errors += (
        shown_class(errors_of(guard)[0]) for guard in guards if guard.is_raise or guard.is_status
    )
    errors += (error for each in inner for error in each.may_fail if error != "MemoryError")
    errors += ["RecursionError"] * heap.recurses(body)
    errors += ["MemoryError"] * bool(temporaries or heap.allocates(body))
    objects = dict(function.objects)
    outside = {"print": "sys.stdout", "draw": "a random generator"}
    prints = [what for name, what in outside.items() if name in heap.operations_in(body)]
    return Effects(
        (*(array.name for array in arguments if array in read), *objects),
        (*(a.name for a in arguments if a in written), *filter(objects.get, objects), *prints),
        tuple(dict.fromkeys(temporaries)),
        tuple(dict.fromkeys(errors)),
    )


def _of_a_declaration(callee: ir.Function) -> Effects:
    """Its definition has the rest."""
    return Effects(tuple(array.name for array in callee.arrays), (), (), ())
