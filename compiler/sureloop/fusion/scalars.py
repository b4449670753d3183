"""Scalar propagation: computes a cheap scalar in the whole-array loops that read it.

    t = a[i, k]                        ->  for j: c[i, j] += a[i, k] * b[k, j]
    for j: c[i, j] += t * b[k, j]

The loops around become a perfect nest. The C++ compiler hoists the value again.
"""

from sureloop.fusion.steps import Step, declaring, flattened, is_operation
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.costs import operation_cost
from sureloop.ir.nodes import Block, Expr
from sureloop.polyhedral.affine import is_affine

_COST_LIMIT = 14  # a division, and a few steps more


def propagate_scalars(block: Block) -> Block:
    flat, declared = flattened(block)
    if not any(map(is_operation, flat)):
        return tuple(walk.map_blocks(statement, propagate_scalars) for statement in block)
    steps = [Step(walk.map_blocks(statement, propagate_scalars)) for statement in flat]
    number = 0
    while number < len(steps):
        if (later := _propagated(steps, number, declared)) is None:
            number += 1
        else:
            steps[number:] = later
    return declaring(steps, declared)


def _propagated(steps: list[Step], number: int, declared: list[ir.Array]) -> list[Step] | None:
    """The steps after this one, if they can do without it."""
    step, later = steps[number], steps[number + 1 :]
    if not isinstance(store := step.statement, ir.Store) or not _is_cheap(store.value):
        return None
    scalar = store.target
    if scalar.indices or not scalar.type.is_float or scalar.array not in declared:
        return None
    readers = [k for k, other in enumerate(later) if scalar.array in other.cells]
    if not readers or len(step.cells[scalar.array]) > 1:
        return None
    if any(scalar.array in other.cells for other in steps[:number]):
        return None
    if any(_may_change(other, step) for other in later[: readers[-1] + 1]):
        return None
    # The C++ compiler may not see that a cell stays the same, and would divide again and again.
    is_costly = any(operation_cost(part) > 1 for part in walk.subexpressions(store.value))
    if is_costly and any(array.shape for array in step.cells):
        return None
    if not all(_takes_values(later[k], store.value) for k in readers):
        return None

    def compute(expr: Expr) -> Expr:
        return store.value if expr == scalar else expr

    return [
        Step(walk.rewrite_block((other.statement,), compute)[0]) if k in readers else other
        for k, other in enumerate(later)
    ]


def _may_change(writer: Step, reader: Step) -> bool:
    """A slice that starts past a cell, as those below a pivot do, leaves that cell alone."""
    if not (arrays := writer.written & reader.cells.keys()) or writer.is_fixed:
        return bool(arrays)
    counters = {s.index for s in writer.parts if isinstance(s, ir.For) and s.start == build.ZERO}

    def is_past(index: Expr, read: Expr) -> bool:
        terms = build.linear_terms(build.subtract(index, read)) if is_affine(index, read) else {}
        return terms.pop(build.ONE, 0) > 0 and all(
            t in counters and n > 0 for t, n in terms.items()
        )

    return not all(
        any(map(is_past, target.indices, cell.indices))
        for part in writer.parts
        for target in walk.targets(part)
        if target.array in arrays
        for cell in reader.cells[target.array]
    )


def _is_cheap(value: Expr) -> bool:
    """A loose operation could round in another way in each place."""
    parts = list(walk.subexpressions(value))
    is_plain = not any(isinstance(e, ir.Op) and (e.guard or e.loose) for e in parts)
    return is_plain and len(parts) <= _COST_LIMIT and sum(map(operation_cost, parts)) <= _COST_LIMIT


def _takes_values(reader: Step, value: Expr) -> bool:
    if isinstance(store := reader.statement, ir.Store):
        return store.value.type == value.type and isinstance(store.value, ir.Load)
    return is_operation(reader.statement) and not reader.is_fixed
