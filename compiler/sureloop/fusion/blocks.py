"""Loop fusion of whole-array statements. Their temporaries then shrink or vanish.

for i: t[i] = exp(x[i])    ->  for i:
for i: y[i] = t[i] * t[i]        t = exp(x[i])
                                 y[i] = t * t
"""

from dataclasses import replace

from sureloop.fusion.blending import blended
from sureloop.fusion.inlining import inline_temporaries
from sureloop.fusion.merging import merge_loops
from sureloop.fusion.simplify import simplify
from sureloop.fusion.steps import Step, own_axis
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.types import INT


def fuse(block: Block, blends: bool = True) -> Block:
    """Loops that the user wrote stay as they are."""
    if not any(_is_operation(statement) for statement in walk.statements(block)):
        return block
    plain = walk.rewrite_block(walk.rewrite_statements(block, _without_unit_loop), _tidied)
    return simplify(_fused(walk.rewrite_statements(plain, blended) if blends else plain))


def _is_operation(statement: Stmt) -> bool:
    return isinstance(statement, ir.For) and statement.operation is not None


def _without_unit_loop(loop: Stmt) -> Block:
    if isinstance(loop, ir.For) and loop.operation and loop.stop == build.ONE:
        return walk.substitute_block(loop.body, {loop.index: build.ZERO})
    return (loop,)


def _tidied(expr: Expr) -> Expr:
    is_sum = isinstance(expr, ir.Op) and expr.name in ("add", "sub") and not expr.guard
    return build.tidy(expr) if is_sum and expr.type == INT and _is_small(expr) else expr


def _is_small(expr: Expr) -> bool:
    """Regrouping its terms cannot make it overflow, as it has only one that is not a constant."""
    return len(build.linear_terms(expr).keys() - {build.ONE}) <= 1


def _flattened(block: Block, declared: list[ir.Array]) -> list[Stmt]:
    flat: list[Stmt] = []
    for statement in block:
        if isinstance(statement, ir.Local):
            declared += statement.arrays
            flat += _flattened(statement.body, declared)
        else:
            flat.append(statement)
    return flat


def _fused(block: Block) -> Block:
    declared: list[ir.Array] = []
    flat = _flattened(block, declared)
    if not any(map(_is_operation, flat)):
        return tuple(walk.map_blocks(statement, _fused) for statement in block)
    steps = merge_loops(inline_temporaries(list(map(Step, flat)), declared))
    users: dict[ir.Array, list[int]] = {array: [] for array in declared}
    for number, step in enumerate(steps):
        for array in users.keys() & step.cells.keys():
            users[array].append(number)
    for array in declared:
        if len(users[array]) == 1 and (loop := _with_own(steps[users[array][0]], array)):
            steps[users.pop(array)[0]] = Step(loop)
    spans = {array: (numbers[0], numbers[-1]) for array, numbers in users.items() if numbers}
    return _declaring([walk.map_blocks(step.statement, _fused) for step in steps], spans, 0)


def _with_own(step: Step, array: ir.Array) -> Stmt | None:
    """If each iteration keeps to its own part of the array, it gets an array for that part."""
    loop = step.statement
    if not isinstance(loop, ir.For) or not loop.operation:
        return None
    if (axis := own_axis(step.cells[array], loop.index, step.inner)) is None:
        return None
    part = replace(array, shape=array.shape[:axis] + array.shape[axis + 1 :])

    def narrow(expr: Expr) -> Expr:
        if isinstance(expr, ir.Load) and expr.array is array:
            return ir.Load(part, expr.indices[:axis] + expr.indices[axis + 1 :], expr.position)
        return expr

    return replace(loop, body=(ir.Local((part,), walk.rewrite_block(loop.body, narrow)),))


def _declaring(flat: list[Stmt], spans: dict[ir.Array, tuple[int, int]], offset: int) -> Block:
    """Each array lasts from its first use until every array that starts meanwhile has ended."""
    done: list[Stmt] = []
    while flat:
        opening, end = [array for array, (first, _) in spans.items() if first == offset], offset
        if opening:
            for first, last in sorted(spans.values()):
                end = max(end, last) if offset <= first <= end else end
            inner = {array: span for array, span in spans.items() if offset < span[0] <= end}
            done.append(
                ir.Local(tuple(opening), _declaring(flat[: end + 1 - offset], inner, offset))
            )
        else:
            done.append(flat[0])
        flat, offset = flat[end + 1 - offset :], end + 1
    return tuple(done)
