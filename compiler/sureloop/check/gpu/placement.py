"""Validates the split between host and device: each touches only what it can.

Arrays and parameters are in the device's memory, but for the result. The host keeps the other
scalars, and a launch gets them by value.
"""

from sureloop.check.refinement.claims import shared_arrays
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.foreign import has_foreign_call
from sureloop.ir.loops import loops_in
from sureloop.ir.nodes import Block, Expr
from sureloop.rewrites.proposals import require


def cells_read(expr: Expr) -> list[ir.Load]:
    """Taking a cell's address reads only its indices, as does fetching it from the device."""
    parts = walk.operands(expr)
    if isinstance(expr, ir.Op) and expr.name in ("address", "read"):
        parts = walk.operands(parts[0])
    inner = [cell for part in parts for cell in cells_read(part)]
    return [expr, *inner] if isinstance(expr, ir.Load) else inner


def validate_placement(block: Block, result: ir.Array | None) -> None:
    """Raises Rejected."""
    require(not loops_in(block, *ir.ON_GPU), "a parallel loop has no threads")
    for statement in block:
        touched = [cell for expr in walk.expressions(statement) for cell in cells_read(expr)]
        touched += walk.targets(statement) * (not isinstance(statement, ir.Intrinsic))
        for array in (cell.array for cell in touched if cell.array is not result):
            require(not array.shape and not array.intent, f"the host touches {array.name}")
        if isinstance(statement, ir.Launch):
            _validate_launch(statement.body, result)
        else:
            for inner in walk.blocks(statement):
                validate_placement(inner, result)


def _validate_launch(body: Block, result: ir.Array | None) -> None:
    for array in shared_arrays(body):
        require(
            (array.shape or array.intent) and array is not result,
            f"a store to {array.name} is lost",
        )
    is_nested = any(isinstance(s, ir.Launch) for s in walk.statements(body))
    lengths = (length for array in walk.declared_arrays(body) for length in array.shape)
    needs_host = is_nested or has_foreign_call(body) or walk.variables(*lengths)
    require(not needs_host and not walk.escaping_labels(body), "a launch needs the host")
