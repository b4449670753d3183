"""Computes a temporary's cells where they are read, if that repeats no real work.

for i: t[i] = x[i] + 1      ->  for i: y[i] = x[n - 1 - i] + 1
for i: y[i] = t[n - 1 - i]
"""

from sureloop.fusion.steps import Step
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.polyhedral.affine import is_affine

_NODE_LIMIT = 150


def inline_temporaries(steps: list[Step], declared: list[ir.Array]) -> list[Step]:
    number = 0
    while number < len(steps):
        if (later := _inlined(steps, number, declared)) is None:
            number += 1
        else:
            steps = steps[:number] + later
    return steps


def _inlined(steps: list[Step], number: int, declared: list[ir.Array]) -> list[Step] | None:
    """The steps after this one, if they can do without it."""
    step, later = steps[number], steps[number + 1 :]
    if len(step.written) != 1 or (array := next(iter(step.written))) not in declared:
        return None
    if len(step.cells[array]) != 1 or not (formula := _formula(step, array)):
        return None
    axes, value = formula
    readers = [k for k, other in enumerate(later) if array in other.cells]
    meanwhile = later[: readers[-1] + 1] if readers else []
    if any(array in other.cells for other in steps[:number]):
        return None
    if any(other.written & step.cells.keys() for other in meanwhile):
        return None
    cells = [cell for other in meanwhile for cell in other.cells.get(array, ())]
    indices = [index for cell in cells for index in cell.indices]
    if walk.has_guard(*indices) or walk.reads_memory(*indices):
        return None
    is_cheap = is_affine(value)
    if isinstance(value, ir.Load) and is_affine(*value.indices):
        # A copy that transposes may be there for the cache's sake.
        is_cheap = axes[-1] not in walk.variables(*value.indices[:-1])
    if (
        not is_cheap
        and cells
        and not (len(cells) == 1 and _is_read_once(later[readers[0]], cells[0]))
    ):
        return None

    def compute(expr: Expr) -> Expr:
        if isinstance(expr, ir.Load) and expr.array is array:
            return walk.substitute(value, dict(zip(axes, expr.indices, strict=True)))
        return expr

    return [
        Step(walk.rewrite_block((other.statement,), compute)[0]) if k in readers else other
        for k, other in enumerate(later)
    ]


def _formula(step: Step, array: ir.Array) -> tuple[list[ir.Var], Expr] | None:
    """If the step gives every cell of the array a value that cannot fail: its indices, and that."""
    axes: list[ir.Var] = []
    body: Block = (step.statement,)
    for length in array.shape:
        loop = body[0]
        if length == build.ONE:
            axes.append(ir.Var("unit"))
        elif isinstance(loop, ir.For) and loop.operation and not body[1:] and _covers(loop, length):
            axes, body = [*axes, loop.index], loop.body
        else:
            return None
    *held, last = [s for s in walk.statements(body) if type(s) is not ir.Local] or [step.statement]
    values: dict[Expr, Expr] = {}
    for store in (*held, last):
        if not isinstance(store, ir.Store) or (store is not last and store.target.indices):
            return None
        value = values[store.target] = walk.rewrite(store.value, lambda e: values.get(e, e))
        if walk.size(value) > _NODE_LIMIT or walk.has_guard(value):
            return None
    whole = tuple(
        build.ZERO if n == build.ONE else a for a, n in zip(axes, array.shape, strict=True)
    )
    is_whole = isinstance(last, ir.Store) and last.target == ir.Load(array, whole)
    return (axes, value) if is_whole and array.shape else None


def _covers(loop: ir.For, length: Expr) -> bool:
    return loop.start == build.ZERO and build.subtract(loop.stop, length) == build.ZERO


def _is_read_once(reader: Step, cell: ir.Load) -> bool:
    """Whether only whole-array loops are around it, and each moves it along its own axis."""
    moving = [walk.variables(index) for index in cell.indices if is_affine(index)]
    around = [
        part
        for part in reader.parts
        if isinstance(part, ir.For | ir.Forever) and cell in walk.cells(part.body)
    ]
    indices = {loop.index for loop in around if isinstance(loop, ir.For) and loop.operation}
    alone = {own[0] for used in moving if len(own := [v for v in used if v in indices]) == 1}
    return len(moving) == len(cell.indices) and len(alone) == len(around)
