"""Gives an integer product a version with no guards, for operands that are too small to overflow.

    for i, k, j:                       ->  top_a = the largest |a[i, k]|, and likewise top_b, top_c
      c[i, j] +!= a[i, k] *! b[k, j]       if top_c + count of k * top_a * top_b is in range:
                                             for i, k, j: c[i, j] += a[i, k] * b[k, j]
                                           else: the nest as it was

Each operand has fewer loops than the nest, so finding its largest cell is a small part of the work.
"""

from dataclasses import replace
from functools import reduce

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.types import F64, Type
from sureloop.polyhedral.affine import is_affine

_ROUNDING = 0.999  # the bounds are floats


def version_by_magnitude(block: Block) -> Block:
    return tuple(_versions(s) or walk.map_blocks(s, version_by_magnitude) for s in block)


def _versions(nest: Stmt) -> Stmt | None:
    inside = list(walk.statements((nest,)))
    loops = [part for part in inside if isinstance(part, ir.For)]
    if not isinstance(nest, ir.For) or len(loops) < 3 or not _is_a_box(nest, loops):
        return None
    stores = [part for part in inside if isinstance(part, ir.Store)]
    guarded = [store for store in stores if walk.has_guard(*walk.expressions(store))]
    if len(guarded) != 1 or (step := guarded[0]) not in loops[-1].body:
        return None
    if any(array.shape for array in walk.declared_arrays((nest,))):
        return None
    match step.value:
        case ir.Op("add" | "sub", (ir.Load() as total, term), type, ir.Guard(raises=True)) if (
            total == step.target and type.kind == "i"
        ):
            pass
        case _:
            return None
    if walk.has_guard(*total.indices):
        return None
    bounds = _Bounds(loops, walk.written_arrays((nest,)))
    others = [
        store.value
        for store in stores
        if store is not step and store.target.array is step.target.array
    ]
    if total.array in walk.declared_arrays((nest,)):
        # It is a scalar that each cell's sum starts from a constant.
        starts = [bounds.of(value) if isinstance(value, ir.Const) else None for value in others]
        start, repeats = starts[0] if len(starts) == 1 else None, _inside_scope(nest, total.array)
    else:
        start = None if others else bounds.scanned(step.target)
        repeats = [loop for loop in loops if loop.index not in step.target.indices]
    if start is None or (each := bounds.of(term)) is None:
        return None
    counts = (ir.Op("cast", (loop.stop,), F64) for loop in repeats)
    bounds.require_in_range(
        _op("add", start, reduce(lambda a, b: _op("mul", a, b), counts, each)), type
    )
    plain = walk.clone(walk.rewrite_block((nest,), _wrapping))
    is_small = ir.Load(ir.Array("is_small", build.TRUE.type))
    has_work = build.all_of(build.compare("gt", loop.stop, 0) for loop in loops)
    judging = ir.Local(
        tuple(bounds.scalars), (*bounds.scans, ir.Store(is_small, build.all_of(bounds.tests)))
    )
    choice = ir.If(is_small, plain, (nest,))
    return ir.Local(
        (is_small.array,), (ir.Store(is_small, build.FALSE), ir.If(has_work, (judging,)), choice)
    )


def _is_a_box(nest: ir.For, loops: list[ir.For]) -> bool:
    """Whether each loop is inside the one before, and runs its whole fixed range."""
    if not all(isinstance(part, ir.For | ir.Store | ir.Local) for part in walk.statements((nest,))):
        return False
    stops, indices = [loop.stop for loop in loops], {loop.index for loop in loops}
    return (
        all(
            inner in walk.statements(outer.body)
            for outer, inner in zip(loops, loops[1:], strict=False)
        )
        and all(loop.start == build.ZERO and loop.tag == ir.Tag() for loop in loops)
        and is_affine(*stops)
        and indices.isdisjoint(walk.variables(*stops))
        and not all(isinstance(stop, ir.Const) for stop in stops)
    )


def _inside_scope(nest: Stmt, scalar: ir.Array) -> list[ir.For]:
    scope = next(
        s for s in walk.statements((nest,)) if isinstance(s, ir.Local) and scalar in s.arrays
    )
    return [part for part in walk.statements(scope.body) if isinstance(part, ir.For)]


def _op(name: str, *args: Expr) -> Expr:
    return ir.Op(name, args, F64)


def _wrapping(expr: Expr) -> Expr:
    return replace(expr, guard=build.WRAPS) if isinstance(expr, ir.Op) and expr.guard else expr


class _Bounds:
    """Floats that no value's magnitude exceeds, once `scans` have run."""

    def __init__(self, loops: list[ir.For], written: list[ir.Array]) -> None:
        self.loops, self.written = loops, written
        self.scalars: list[ir.Array] = []
        self.scans: list[Stmt] = []
        self.tests: list[Expr] = []

    def of(self, expr: Expr) -> Expr | None:
        if not expr.type.is_integer:
            return None
        if isinstance(expr, ir.Const):
            return ir.Const(float(abs(expr.value)), F64)
        if isinstance(expr, ir.Load):
            return None if expr.array in self.written else self.scanned(expr)
        if not isinstance(expr, ir.Op) or expr.name not in ("add", "sub", "mul", "cast"):
            return None
        parts = [found for arg in expr.args if (found := self.of(arg))]
        if (
            len(parts) < len(expr.args)
            or expr.type.kind != "i"
            or (expr.name == "cast" and expr.guard)
        ):
            return None
        bound = (
            parts[0] if expr.name == "cast" else _op("mul" if expr.name == "mul" else "add", *parts)
        )
        self.require_in_range(bound, expr.type)
        return bound

    def require_in_range(self, bound: Expr, type: Type) -> None:
        self.tests.append(build.compare("lt", bound, ir.Const(type.highest * _ROUNDING, F64)))

    def scanned(self, cell: ir.Load) -> Expr | None:
        """It reads the cells that the nest does, each once."""
        loops = [loop for index in cell.indices for loop in self.loops if loop.index is index]
        if not len({*cell.indices}) == len(cell.indices) == len(loops) < len(self.loops):
            return None
        top = ir.Load(ir.Array(f"{cell.array.name}_top", F64))
        size = _op("abs", ir.Op("cast", (cell,), F64))
        scan: Block = (ir.Store(top, _op("maximum", top, size)),)
        for loop in reversed(loops):
            scan = (replace(loop, body=scan, operation=ir.Operation.REDUCE),)
        self.scalars.append(top.array)
        self.scans += (ir.Store(top, ir.Const(0.0, F64)), *walk.clone(scan))
        return top
