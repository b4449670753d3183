"""Loop fusion of whole-array statements. Their temporaries then shrink or vanish.

for i: t[i] = exp(x[i])    ->  for i:
for i: y[i] = t[i] * t[i]        t = exp(x[i])
                                 y[i] = t * t
"""

from dataclasses import replace
from enum import Enum, auto
from functools import partial

from sureloop.fusion.forwarding import forward_scalars
from sureloop.fusion.in_place import update_in_place
from sureloop.fusion.inlining import inline_temporaries
from sureloop.fusion.merging import merge_loops
from sureloop.fusion.simplify import simplify, with_pure_bounds
from sureloop.fusion.steps import Step, declaring, flattened, is_operation, own_axis, with_axes
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.types import INT
from sureloop.rewrites.dataflow import validate_dataflow
from sureloop.rewrites.proposals import validated


class Goal(Enum):
    CPU = auto()
    GPU = auto()
    ADJOINT = auto()  # nothing is updated in place, which would overwrite what the adjoint reads


def fuse(block: Block, goal: Goal = Goal.CPU) -> Block:
    """Loops that the user wrote stay as they are."""
    if not any(is_operation(statement) for statement in walk.statements(block)):
        return block
    plain = walk.rewrite_block(walk.rewrite_statements(block, _without_unit_loop), _tidied)
    return forward_scalars(_fused(plain, goal))


def checked_fusion(block: Block, goal: Goal = Goal.CPU) -> Block:
    """For those who need it before the pipeline."""
    if not any(is_operation(statement) for statement in walk.statements(block)):
        return block
    change = partial(fuse, goal=goal)
    fused = simplify(validated("fuse", change, validate_dataflow, with_pure_bounds(block)))
    return validated("forward_scalars", forward_scalars, validate_dataflow, fused)


def _without_unit_loop(loop: Stmt) -> Block:
    if isinstance(loop, ir.For) and loop.operation and loop.stop == build.ONE:
        return walk.substitute_block(loop.body, {loop.index: build.ZERO})
    return (loop,)


def _tidied(expr: Expr) -> Expr:
    is_sum = isinstance(expr, ir.Op) and expr.name in ("add", "sub") and not expr.guard
    return build.tidy(expr) if is_sum and expr.type == INT and _is_small(expr) else expr


def _is_small(expr: Expr) -> bool:
    """Regrouping its terms cannot make it overflow, as it has only one that is not a constant."""
    return len(build.linear_terms(expr).keys() - {build.ONE}) <= 1 and not walk.reads_memory(expr)


def _fused(block: Block, goal: Goal) -> Block:
    inside = partial(_fused, goal=goal)
    flat, declared = flattened(block)
    if not any(map(is_operation, flat)):
        return tuple(walk.map_blocks(statement, inside) for statement in block)
    steps = inline_temporaries(list(map(Step, flat)), declared)
    steps = steps if goal is Goal.ADJOINT else update_in_place(steps, declared)
    steps = merge_loops(steps, on_gpu=goal is Goal.GPU)
    for array in declared:
        users = [number for number, step in enumerate(steps) if array in step.cells]
        if len(users) == 1 and (loop := _with_own(steps[users[0]], array)):
            steps[users[0]] = Step(loop)
    return declaring([Step(walk.map_blocks(step.statement, inside)) for step in steps], declared)


def _with_own(step: Step, array: ir.Array) -> Stmt | None:
    """If each iteration keeps to its own part of the array, it gets an array for that part."""
    loop = step.statement
    if not isinstance(loop, ir.For) or not loop.operation:
        return None
    if (axis := own_axis(step.cells[array], loop.index, step.inner)) is None:
        return None
    part = with_axes(array, [k for k in range(len(array.shape)) if k != axis])

    def narrow(expr: Expr) -> Expr:
        if isinstance(expr, ir.Load) and expr.array is array:
            return ir.Load(part, expr.indices[:axis] + expr.indices[axis + 1 :], expr.position)
        return expr

    return replace(loop, body=(ir.Local((part,), walk.rewrite_block(loop.body, narrow)),))
