"""Sums of products of narrow floats, which tensor cores take as two matrices of 16-bit cells."""

import itertools
from dataclasses import dataclass

from sureloop.check.gpu.contractions import Contraction
from sureloop.ir import build, domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.axes import Group, location
from sureloop.ir.build import parts
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.targets import Setting
from sureloop.ir.tiles import COLUMNS, ROWS, Place
from sureloop.language.types import BOOL, F32, Type
from sureloop.lower.gpu.contractions.staging import Copy
from sureloop.lower.gpu.contractions.tiles import Tile
from sureloop.schedule.gpu.contractions.choices import runs_down
from sureloop.schedule.gpu.contractions.shapes import TensorShape

_BITS = Type("u", 16)
_FORMATS = {"bf16": "sl::cuda::tensor::Format::kBf16", "f16": "sl::cuda::tensor::Format::kF16"}
_SLICE = 64  # steps, and the cells of a line in shared memory
_PADDING, _ALIGNMENT_BYTES = 8, 1024  # as tensor_cores.h has them


@dataclass(frozen=True)
class Matrix:
    """An operand, in place if `direct` and else in its copy. Lines lie `pitch` bytes apart."""

    is_down: bool  # a line runs along the depth
    direct: ir.Var
    pitch: ir.Var
    values: dict[ir.Var, Expr]  # of those two, on the host
    start: Expr
    copy: Copy


@dataclass(frozen=True)
class Product:
    format: str
    matrices: tuple[Matrix, Matrix]
    combine: str


def as_product(contraction: Contraction, setting: Setting) -> Product | None:
    nest = contraction.nest
    match nest.step:
        case (ir.Store(total, ir.Op("add" | "sub" as combine, (rest, term), loose=True)),):
            if combine == "add" and term == total:
                rest, term = term, rest
        case _:
            return None
    if rest != total or total.type.strong != F32 or nest.reach or len(contraction.operands) != 2:
        return None
    operands = sorted(contraction.operands, key=lambda operand: operand.side)
    for format in _FORMATS:
        # A fused multiply-add does not round its product, to whatever type.
        product = _inner(_inner(term, f"decode_{format}"), f"encode_{format}") or term
        if not isinstance(product, ir.Op) or product.name != "mul" or not product.loose:
            continue
        a, b = (_bits(operand.value, format) for operand in operands)
        if a and b and set(product.args) == {operand.var for operand in operands}:
            matrices = (
                _matrix(a, ROWS, contraction, setting),
                _matrix(b, COLUMNS, contraction, setting),
            )
            return Product(format, matrices, combine)
    return None


def _inner(expr: Expr | None, name: str) -> Expr | None:
    return expr.args[0] if isinstance(expr, ir.Op) and expr.name == name else None


def _bits(value: Expr, format: str) -> Expr | None:
    """The value in the format, if that is exact. Both formats hold any number of 8 bits."""
    if bits := _inner(value, f"decode_{format}"):
        return bits
    is_conversion = isinstance(value, ir.Op) and value.name.startswith(("cast", "decode_"))
    if is_conversion and walk.operands(value)[0].type.bits == 8:
        return ir.Op(f"encode_{format}", (value,), _BITS)
    return None


def _matrix(bits: Expr, side: int, contraction: Contraction, setting: Setting) -> Matrix:
    lanes, depth = contraction.sides[side], contraction.nest.depth
    batch = contraction.batch.only(walk.variables(bits))
    is_down = runs_down(bits, contraction, setting)
    lines, cells = (lanes, depth) if is_down else (depth, lanes)
    name = next((cell.array.name for cell in walk.cells((ir.If(bits, ()),))), "term")
    direct, pitch = ir.Var(f"{name}_is_direct", BOOL), ir.Var(f"{name}_pitch")

    length = build.scale(parts(cells.size, _SLICE), _SLICE)
    count = build.op("select", direct, 0, batch.size)
    array = ir.Array(f"{name}_copy", _BITS, (count, lines.size, length))
    place = batch.position, lines.position, cells.position
    copy = Copy(batch | lines | cells, ir.Load(array, place), bits)
    start = location(ir.Load(array, (batch.position, build.ZERO, build.ZERO)))
    values: dict[ir.Var, Expr] = {direct: build.FALSE, pitch: build.scale(length, _BITS.bytes)}
    if isinstance(bits, ir.Load) and _is_linear(bits, copy.loops):
        values[direct], own_pitch = _in_place(bits, batch, lines, cells)
        values[pitch] = build.op("select", direct, own_pitch, values[pitch])
        start = build.op("select", direct, _place(bits, lines | cells), start)
    return Matrix(is_down, direct, pitch, values, start, copy)


def _is_linear(cell: ir.Load, loops: Group) -> bool:
    def is_linear(expr: Expr) -> bool:
        moving = [part for part in walk.operands(expr) if loops.is_in(part)]
        if isinstance(expr, ir.Var) or not moving:
            return True
        is_sum = isinstance(expr, ir.Op) and expr.name in ("add", "sub", "neg")
        scales = isinstance(expr, ir.Op) and expr.name == "mul" and len(moving) == 1
        return (is_sum or scales) and all(map(is_linear, moving))

    is_pure = not (walk.reads_memory(*cell.indices) or walk.has_guard(*cell.indices))
    return is_pure and not domains.is_flat(cell.array) and all(map(is_linear, cell.indices))


def _place(cell: ir.Load, loops: Group, moved: ir.Var | None = None) -> Expr:
    """Its location where one index is 1 and the others are 0."""
    values = {index: build.integer(int(index is moved)) for index in loops.extents}
    indices = (build.tidy(walk.substitute(index, values)) for index in cell.indices)
    return location(ir.Load(cell.array, tuple(indices)))


def _in_place(cell: ir.Load, batch: Group, lines: Group, cells: Group) -> tuple[Expr, Expr]:
    """Whether the cells lie in evenly spaced lines that start on 16 bytes, and how far apart."""
    loops = batch | lines | cells
    start = _place(cell, loops)
    strides = {index: build.op("sub", _place(cell, loops, index), start) for index in loops.extents}
    pitch, step = (strides[list(group.extents)[-1]] for group in (lines, cells))
    tests = [build.compare("eq", step, _BITS.bytes)]
    for group in lines, cells:
        for outer, inner in itertools.pairwise(group.extents):
            whole = build.op("mul", strides[inner], group.extents[inner])
            tests.append(build.compare("eq", strides[outer], whole))
    for offset in start, pitch, *(strides[index] for index in batch.extents):
        tests.append(build.compare("eq", build.op("mod", offset, 16), 0))
    return build.all_of(tests), pitch


def on_tensor_cores(tile: Tile, shape: TensorShape, product: Product, setting: Setting) -> Block:
    """The sum of the products comes first, and then joins each cell's start value."""
    nest, (rows, columns) = tile.contraction.nest, shape.lanes
    pitch = columns + _PADDING
    staged = shape.stages * (rows + columns) * _SLICE * _BITS.bytes + _ALIGNMENT_BYTES
    lines = max(rows, -(-staged // (pitch * F32.bytes)))
    sums = ir.Array("sums", F32, (build.integer(lines), build.integer(pitch)), shared=True)
    first = ir.Load(sums, (build.ZERO,) * 2)
    start, stop = tile.steps_taken(parts(nest.depth.size, _SLICE))

    arguments = [build.op("address", first), build.scale(start, _SLICE)]
    arguments.append(build.op("min", build.scale(stop, _SLICE), nest.depth.size))
    for side, matrix in enumerate(product.matrices):
        kind = "lines_down" if matrix.is_down else "lines_across"
        where = matrix.start, matrix.pitch, tile.corner[side], tile.contraction.sides[side].size
        arguments.append(build.op(f"cuda_tensor::{kind}<{shape.lanes[side]}>", *where))
    engine = "Warpgroups" if setting.machine.capability == 90 else "Warps"
    template = f"sl::cuda::tensor::{engine}", _FORMATS[product.format], shape.threads, shape.stages
    name = f"tensor::multiply<{', '.join(map(str, template))}, {lines * pitch}>"

    (step,) = nest.step
    assert isinstance(step, ir.Store)

    def finish(place: Place) -> Block:
        joined = ir.Op(product.combine, (step.target, ir.Load(sums, place)), step.value.type)
        return (ir.Local(nest.scalars, (*nest.before, ir.Store(step.target, joined), *nest.after)),)

    multiply = ir.Intrinsic(name, tuple(arguments), (first,))
    return tile.launch((ir.Local((sums,), (multiply, *tile.each_cell(finish))),))
