"""Reads a loop that only keeps the best so far, such as an argmin, as a search."""

from dataclasses import replace

from sureloop.check.gpu.searches import Search
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.language.types import INT
from sureloop.schedule.gpu.held_cells import holding
from sureloop.schedule.gpu.scans.carries import can_be_read
from sureloop.schedule.gpu.steps import as_extreme, as_extreme_or_nan, straight


def read_search(loop: ir.For) -> Search | None:
    """If one branch makes every store that outlives an iteration, and only its test reads one."""
    shared = set(walk.written_arrays(loop.body)).difference(walk.declared_arrays(loop.body))
    if not can_be_read(loop) or walk.can_fail(loop.body) or any(array.shape for array in shared):
        return None
    body = walk.rewrite_statements(loop.body, _one_test_each)
    for choice in _branches(body):
        stores = [s for s in straight(choice.then) if shared & set(walk.written_arrays((s,)))]
        if not all(isinstance(store, ir.Store) for store in stores):
            continue
        for store in (_through_temporaries(store, choice.then) for store in stores):
            if step := as_extreme(choice, store) or as_extreme_or_nan(choice, store):
                return _with_choice(loop, body, choice, step, shared)
    return None


def _one_test_each(choice: Stmt) -> Block:
    match choice:
        case ir.If(ir.Op("both", (first, second)), then, ()):
            return (ir.If(first, _one_test_each(ir.If(second, then))),)
    return (choice,)


def _branches(block: Block) -> list[ir.If]:
    """Those that an iteration meets at most once."""
    found: list[ir.If] = []
    for statement in block:
        found += [statement] if isinstance(statement, ir.If) else []
        if not isinstance(statement, ir.For | ir.Forever):
            found += (inner for part in walk.blocks(statement) for inner in _branches(part))
    return found


def _through_temporaries(store: Stmt, block: Block) -> Stmt:
    """An assignment of a tuple first copies each value to a scalar of its own."""
    if isinstance(store, ir.Store) and isinstance(store.value, ir.Load):
        own = store.value.array
        writes = [s for s in walk.statements(block) if any(t.array is own for t in walk.targets(s))]
        if own in walk.declared_arrays(block) and len(writes) == 1:
            return (
                replace(store, value=writes[0].value) if isinstance(writes[0], ir.Store) else store
            )
    return store


def _with_choice(
    loop: ir.For, body: Block, choice: ir.If, step: ir.Store, shared: set[ir.Array]
) -> Search | None:
    assert isinstance(step.value, ir.Op) and isinstance(test := choice.condition, ir.Op)
    best, term, mark = step.target, step.value.args[1], ir.Array("winner", INT)
    written = [t.array for s in walk.statements(choice.then) for t in walk.targets(s)]
    if best.array not in shared or written.count(best.array) > 1:
        return None
    # The rest of the iteration must not be able to tell whether the branch was taken.
    if set(written).difference(shared, walk.declared_arrays(choice.then)):
        return None
    if walk.escaping_labels(choice.then) or list(walk.statements(body)).count(choice) > 1:
        return None

    def instead(*new: Stmt) -> Block:
        return walk.rewrite_statements(body, lambda s: new if s == choice else (s,))

    unordered = instead(ir.If(term, ()))
    read = {
        e.array for e in walk.all_expressions(unordered + choice.then) if isinstance(e, ir.Load)
    }
    if shared & (read | set(walk.written_arrays(unordered))):
        return None
    comparison = test.args[0] if test.name == "either" else test
    is_strict = isinstance(comparison, ir.Op) and comparison.name in ("lt", "gt")
    # Otherwise `no_mark` lies before the start, which must not be the least integer.
    if not is_strict and build.constant_of(loop.start) in (None, INT.lowest):
        return None
    combine = step.value.name.removeprefix("first_")
    search = Search(loop, loop, (), best.array, mark, combine, is_strict)
    finding, held = holding(replace(loop, body=instead(search.choice(term))))
    return replace(search, loop=finding, held=held)
