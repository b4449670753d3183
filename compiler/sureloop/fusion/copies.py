"""Recognises a whole-array loop nest that stores into a box of an array, one cell at a time."""

from dataclasses import dataclass

from sureloop.fusion.steps import Step
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr


@dataclass(frozen=True)
class Box:
    """The store's cell is the loops' indices plus `corner`. `body` is the innermost loop's."""

    loops: tuple[ir.For, ...]
    body: Block
    store: ir.Store
    corner: tuple[Expr, ...]

    @property
    def indices(self) -> tuple[ir.Var, ...]:
        return tuple(loop.index for loop in self.loops)

    @property
    def shape(self) -> tuple[Expr, ...]:
        return tuple(loop.stop for loop in self.loops)

    @property
    def margins(self) -> list[tuple[int, int]] | None:
        """The cells that it leaves at both ends of each axis, if their counts are constants."""
        found = []
        for start, length, whole in zip(
            self.corner, self.shape, self.store.target.array.shape, strict=True
        ):
            rest = build.subtract(whole, build.add(start, length))
            low, high = build.constant_of(start), build.constant_of(rest)
            if low is None or high is None:
                return None
            found.append((low, high))
        return found

    @property
    def source(self) -> ir.Array | None:
        """The array that it copies whole, if it does nothing else."""
        value = self.store.value
        if self.body != (self.store,) or not isinstance(value, ir.Load):
            return None
        if value.indices != self.indices or not is_same_shape(value.array.shape, self.shape):
            return None
        return value.array


def is_same_shape(first: tuple[Expr, ...], second: tuple[Expr, ...]) -> bool:
    return list(map(build.linear_terms, first)) == list(map(build.linear_terms, second))


def box_of(step: Step, array: ir.Array) -> Box | None:
    """If each iteration surely stores one cell of the array, and the step stores no other."""
    loops: list[ir.For] = []
    body: Block = (step.statement,)
    for _ in array.shape:
        loop = body[0]
        if (
            body[1:]
            or not isinstance(loop, ir.For)
            or not loop.operation
            or loop.start != build.ZERO
        ):
            return None
        loops, body = [*loops, loop], loop.body
    stores = [s for s in step.parts if isinstance(s, ir.Store) and s.target.array is array]
    if not loops or step.is_fixed or len(stores) != 1 or not _is_sure(stores[0], body):
        return None
    indices = [loop.index for loop in loops]
    corner = tuple(map(build.subtract, stores[0].target.indices, indices))
    fixed = *corner, *(loop.stop for loop in loops)
    if walk.reads_memory(*fixed) or walk.has_guard(*fixed):
        return None
    if not {*indices, *step.inner}.isdisjoint(walk.variables(*fixed)):
        return None
    return Box(tuple(loops), body, stores[0], corner)


def copy_in(step: Step) -> Box | None:
    box = box_of(step, next(iter(step.written))) if len(step.written) == 1 else None
    return box if box and box.source else None


def _is_sure(store: ir.Store, body: Block) -> bool:
    return any(s is store or (isinstance(s, ir.Local) and _is_sure(store, s.body)) for s in body)
