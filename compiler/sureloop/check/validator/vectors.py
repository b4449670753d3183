"""What vector lowering cannot build, although it would be correct."""

import math
from collections.abc import Collection

from sureloop.check.validator.placement import Invalid
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block
from sureloop.ir.varying import Varying

PRIVATE_CELL_LIMIT = 1024


def obstacle_to_vectors(body: Block, index: ir.Var, reduced: Collection[ir.Array]) -> str | None:
    varying = Varying(body, [index, *reduced])
    for array in walk.declared_arrays(body):
        lengths = [build.constant_of(length) for length in array.shape]
        if None in lengths or math.prod(n or 1 for n in lengths) > PRIVATE_CELL_LIMIT:
            return f"each lane would need its own {array.name}, which is not small and constant"
    for cell in walk.cells(body):
        if cell.array in varying.private and varying(*cell.indices):
            return f"the lanes would use different cells of their own {cell.array.name}"
    for statement in walk.statements(body):
        match statement:
            case ir.For(start=start, stop=stop) if varying(start, stop):
                return f"the bounds of the {statement.index.name} loop differ between lanes"
            case ir.For(tag=ir.Tag(ir.Mode.VECTOR | ir.Mode.THREADS)):
                return f"the {statement.index.name} loop inside it is already parallel"
            case ir.Atomic(cell=cell):
                return f"vectors have no atomic update of {cell.array.name}"
            case ir.Store(target) if not varying(target) and target.array not in varying.private:
                return f"every lane would write one cell of {target.array.name}"
    return None


def check_vectorisable(block: Block) -> None:
    for loop in walk.statements(block):
        if isinstance(loop, ir.For) and loop.tag.mode is ir.Mode.VECTOR:
            reduced = [scalar for scalar, _ in loop.reductions]
            if obstacle := obstacle_to_vectors(loop.body, loop.index, reduced):
                raise Invalid(obstacle)
