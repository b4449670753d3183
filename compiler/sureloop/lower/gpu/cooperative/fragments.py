"""Matrices in the registers of warps, and their products on tensor cores.

A warp's tile is cut into parts of 16 by 16, and those into four squares of 8 by 8. Of each square,
lane l holds two cells of row l // 4, from column l % 4 * 2.
"""

from collections.abc import Sequence
from dataclasses import replace

from sureloop.ir import build, cooperative, walk
from sureloop.ir import nodes as ir
from sureloop.ir.build import with_values
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.language.cooperative import WARP
from sureloop.language.types import Type

_PART, _SQUARE = 16, 8
_WORD = Type("u", 32)
_FORMATS = {"decode_f16": "kF16", "decode_bf16": "kBf16"}


def own_shape(array: ir.Array) -> tuple[Expr, ...]:
    assert isinstance(array.layout, ir.Fragments)
    tile = cooperative.warp_tile(array.layout, cooperative.lengths(array.shape))
    return tuple(map(build.integer, (tile[0] // _PART, tile[1] // _PART, 8)))


def _corner(layout: ir.Fragments, tile: Sequence[int], thread: Expr) -> list[Expr]:
    warp = cooperative.unflat(build.op("floordiv", thread, WARP), layout.warps)
    return [build.scale(*pair) for pair in zip(warp, tile, strict=True)]


def _unrolled(counts: dict[ir.Var, int], body: Block) -> Block:
    for index, count in reversed(counts.items()):
        body = (ir.For(index, build.ZERO, build.integer(count), body, ir.Tag(Mode.UNROLLED)),)
    return body


def each_fragment_cell(
    loops: list[ir.For], layout: ir.Fragments, body: Block, thread: Expr
) -> Block:
    """A thread takes its cells in the order that the loops do."""
    tile = cooperative.warp_tile(layout, cooperative.counts(loops))
    (top, left), (row, pair) = _corner(layout, tile, thread), _lane(thread, [_SQUARE, 4])
    down, across, side = map(ir.Var, ("down", "across", "side"))
    (part_down, lower), (part_across, right) = (
        cooperative.unflat(v, [0, 2]) for v in (down, across)
    )
    own = part_down, part_across, cooperative.flat([right, lower, side], [2, 2, 2])

    def held(cell: Expr) -> Expr:
        if isinstance(cell, ir.Load) and cell.array.layout == layout:
            return replace(cell, indices=own)
        return cell

    values = {
        loops[0].index: build.add(top, cooperative.flat([down, row], [0, _SQUARE])),
        loops[1].index: build.add(left, cooperative.flat([across, pair, side], [0, 4, 2])),
    }
    counts = {down: tile[0] // _SQUARE, across: tile[1] // _SQUARE, side: 2}
    return _unrolled(counts, with_values(values, walk.rewrite_block(body, held)))


def _lane(thread: Expr, shape: list[int]) -> list[Expr]:
    return cooperative.unflat(build.op("mod", thread, WARP), shape)


def multiply(loops: list[ir.For], thread: Expr) -> tuple[ir.Fragments, Block]:
    total, left, right = cooperative.product_parts(loops[0])
    layout, (*shape, depth) = total.array.layout, cooperative.counts(loops)
    assert isinstance(layout, ir.Fragments)
    tile = cooperative.warp_tile(layout, shape)
    (i, j, k), corner = (loop.index for loop in loops), _corner(layout, tile, thread)
    step, parts = ir.Var("step"), (ir.Var("down"), ir.Var("across"))
    counts = {part: length // _PART for part, length in zip(parts, tile, strict=True)}
    starts = {
        index: build.add(c, build.scale(p, _PART))
        for index, c, p in zip((i, j), corner, parts, strict=True)
    }
    starts[k] = build.scale(step, _PART)

    words, loads = list[ir.Load](), list[Stmt]()
    for cell, axes, part in zip((left, right), ((i, k), (k, j)), parts, strict=True):
        lengths = build.integer(counts[part]), build.integer(4)
        words.append(
            ir.Load(ir.Array(f"{cell.array.name}_part", _WORD, lengths), (part, build.ZERO))
        )
        along = next(axis for axis in axes if axis in walk.variables(cell.indices[-1]))
        # Lane l names line l % 8 of square l // 8.
        second, first, line = _lane(thread, [2, 2, _SQUARE])
        place = {
            axis: build.add(
                starts[axis],
                cooperative.flat([half, build.ZERO if axis is along else line], [2, _SQUARE]),
            )
            for axis, half in zip(axes, (first, second), strict=True)
        }
        name = f"fragments::load<{str(along is not k).lower()}>"
        load = ir.Intrinsic(name, _addresses(words[-1], walk.substitute(cell, place)), (words[-1],))
        loads += walk.clone(_unrolled({part: counts[part]}, (load,)))

    names = (e.name for e in walk.all_expressions(loops[-1].body) if isinstance(e, ir.Op))
    format = next(_FORMATS[name] for name in names if name in _FORMATS)
    sums = ir.Load(total.array, (*parts, build.ZERO))
    name = f"fragments::add_product<sl::cuda::tensor::Format::{format}>"
    products = _unrolled(counts, (ir.Intrinsic(name, _addresses(sums, *words), (sums,)),))
    body = (ir.Local(tuple(cell.array for cell in words), (*loads, *products)),)
    return layout, (*_checks(loops[0], total.array), *_unrolled({step: depth // _PART}, body))


def _addresses(*cells: Expr) -> tuple[Expr, ...]:
    return tuple(build.op("address", cell) for cell in cells)


def _checks(product: ir.For, total: ir.Array) -> Block:
    """Where it is not proved that the operands were written, their flags are tested first."""

    def without_sums(statement: Stmt) -> Block:
        if isinstance(statement, ir.For):
            return (
                (replace(statement, tag=ir.Tag(Mode.ROLLED), role=None),) if statement.body else ()
            )
        return () if total in walk.written_arrays((statement,)) else (statement,)

    return walk.clone(walk.rewrite_statements((product,), without_sums))
