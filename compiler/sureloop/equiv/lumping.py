"""An array that is written, and indexed by data, is followed as one value."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from sureloop.equiv.flattening import Program, Step
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import is_affine

AT, PUT = "at", "put"  # on such a value, then the indices, and then what to put there


def lumps_of(programs: Iterable[Program]) -> set[ir.Array]:
    steps = [step for program in programs for step in program.steps]
    targets = [step.target for step in steps if step.target]
    cells = targets + [load for step in steps for load in step.loads()]
    return {c.array for c in targets} & {c.array for c in cells if not is_affine(*c.indices)}


def lumped(step: Step, program: Program, lumps: Collection[ir.Array]) -> Step:
    def parts(cell: ir.Load) -> tuple[ir.Load, tuple[Expr, ...]]:
        outer = program.outer.get(cell.array, 0)
        return ir.Load(cell.array, cell.indices[:outer]), cell.indices[outer:]

    def read(cell: Expr) -> Expr:
        if not isinstance(cell, ir.Load) or cell.array not in lumps:
            return cell
        whole, indices = parts(cell)
        return ir.Op(AT, (whole, *indices), cell.array.type)

    value = walk.rewrite(step.value, read)
    if not step.target or step.target.array not in lumps:
        return replace(step, value=value)
    whole, indices = parts(step.target)
    operands = whole, *(walk.rewrite(index, read) for index in indices), value
    return replace(step, target=whole, value=ir.Op(PUT, operands, whole.array.type))
