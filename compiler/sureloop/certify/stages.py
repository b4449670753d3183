"""Hints for the buffers that are filled from other cells, and the program without them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sureloop.certify import program as model
from sureloop.certify.program import Buffer, Cell, Leaf, Stmt
from sureloop.certify.solving import placeholders, renamed, solve
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


@dataclass(frozen=True)
class Stage:
    """`home` and each copy's loops are in terms of the buffer's loops and `slot`."""

    buffer: Buffer
    path: tuple[bool, ...]
    slot: tuple[ir.Var, ...]
    home: Cell
    fills: list[tuple[Expr, ...]]
    drains: list[tuple[Expr, ...]]


def find_stages(statement: Stmt, path: tuple[bool, ...] = ()) -> Iterator[Stage]:
    """Inner ones first, so that taking one out changes no later one's path."""
    match statement:
        case model.Seq(first, second):
            yield from find_stages(first, (*path, False))
            yield from find_stages(second, (*path, True))
        case model.When(body=body) | model.Loop(body=body):
            yield from find_stages(body, path)
        case model.Staged(body=body):
            yield from find_stages(body, (*path, True, False))
            yield _stage(statement, path)


def _stage(staged: model.Staged, path: tuple[bool, ...]) -> Stage:
    slot = placeholders(len(staged.buffer.shape))

    def loops_at_slot(copy: Leaf) -> tuple[Expr, ...]:
        ends = copy.store.target, *model.loads(copy.store.value)
        own = next(cell for cell in ends if cell.buffer is staged.buffer)
        return solve(copy.loops, {}, list(zip(own.indices, slot, strict=True)))

    fills = model.leaves(staged.fill)
    (origin,) = model.loads(fills[0].store.value)
    indices = renamed(origin.indices, fills[0].indices, loops_at_slot(fills[0]))
    home = Cell(origin.buffer, tuple(map(build.tidy, indices)))
    drains = list(map(loops_at_slot, model.leaves(staged.drain)))
    return Stage(staged.buffer, path, slot, home, list(map(loops_at_slot, fills)), drains)


def unstaged(statement: Stmt, stages: list[Stage]) -> Stmt:
    """As Lean's function of that name."""
    homes = {stage.buffer: stage for stage in stages}

    def at_home(cell: Cell) -> Cell:
        while stage := homes.get(cell.buffer):
            indices = renamed(stage.home.indices, stage.slot, cell.indices)
            cell = Cell(stage.home.buffer, tuple(map(build.tidy, indices)))
        return cell

    def visit(inner: Stmt) -> Stmt:
        if isinstance(inner, model.Store):
            value = model.with_loads(inner.value, map(at_home, model.loads(inner.value)))
            return replace(inner, target=at_home(inner.target), value=value)
        return (
            visit(inner.body)
            if isinstance(inner, model.Staged)
            else model.map_children(inner, visit)
        )

    return visit(statement)
