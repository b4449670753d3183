"""Gives every cell one index, its offset in memory, and stores bools as bytes.

y[i, j] = mask[i]  ->  y[i * y_stride0 + j] = u8(mask[i] != 0)
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from sureloop.ir import build, domains, heap, views, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.types import BOOL, Type
from sureloop.lower.packing import Packing

_BYTE = Type("u", 8)


def flatten_layout(
    function: ir.Function,
    unit_axes: Mapping[ir.Array, int | None],
    callee: Callable[[ir.Call], ir.Function],
) -> ir.Function:
    """`callee` lowers what a call calls, for the layouts of its arguments."""
    layout, supplied, body = _Layout(callee), {}, function.body
    for array in function.arrays:
        if domains.is_flat(array):
            layout.packings[array] = Packing(array)
            body = layout.packings[array].around(body)
        merged = domains.merged_axes(array)
        layout.strides[array] = strides = [build.ONE] * (len(array.shape) - merged)
        for axis in range(len(strides) - array.interleaved):
            if axis + merged != unit_axes.get(array):
                strides[axis] = stride = ir.Var(f"{array.name}_stride{axis}")
                supplied[stride] = array.name, axis
            strides[axis] = build.scale(strides[axis], 1 + array.interleaved)
    arrays = tuple(map(layout.stored, function.arrays))
    return replace(function, arrays=arrays, body=layout.block(body), strides=supplied)


class _Layout:
    def __init__(self, callee: Callable[[ir.Call], ir.Function]) -> None:
        self.callee = callee
        self.strides: dict[ir.Array, list[Expr]] = {}
        self.packings: dict[ir.Array, Packing] = {}
        self.as_bytes: dict[ir.Array, ir.Array] = {}

    def stored(self, array: ir.Array) -> ir.Array:
        if array.type.is_bool and array.shape:
            return self.as_bytes.setdefault(array, replace(array, type=_BYTE))
        return array

    def cell(self, load: ir.Load) -> ir.Load:
        if not load.indices:
            return load
        if load.array.field:
            index = heap.address(self.stored(load.array), *map(self.expression, load.indices))
            return ir.Load(self.stored(load.array), (index,), load.position)
        strides = self.strides.get(load.array) or _row_major(load.array.shape)
        packing = self.packings.get(load.array)
        indices = packing.indices(load.indices) if packing else load.indices
        terms = [
            build.product(self.expression(index), stride)
            for index, stride in zip(indices, strides, strict=True)
        ]
        terms = [term for term in terms if term != build.ZERO] or [build.ZERO]
        return ir.Load(
            self.stored(load.array), (reduce(partial(build.op, "add"), terms),), load.position
        )

    def expression(self, expr: Expr) -> Expr:
        match expr:
            case ir.Op("address", (ir.Load() as addressed,)):
                return replace(expr, args=(self.cell(addressed),))
        if not isinstance(expr, ir.Load):
            return walk.with_operands(expr, tuple(map(self.expression, walk.operands(expr))))
        cell = self.cell(expr)
        return cell if cell.type == expr.type else ir.Op("ne", (cell, ir.Const(0, _BYTE)), BOOL)

    def block(self, block: Block) -> Block:
        """A prefetch may name a row that does not exist, and so has no start to look up."""
        kept = [
            s for s in block if not (isinstance(s, ir.Prefetch) and s.cell.array in self.packings)
        ]
        return tuple(map(self.statement, kept))

    def call(self, call: ir.Call) -> ir.Call:
        callee, firsts, steps = self.callee(call), [], dict[str, list[Expr]]()
        for array, view in zip(callee.arrays, call.views, strict=True):
            flat = replace(view, cell=self.cell(view.cell))
            starts = tuple(views.start_of(flat, offset) for offset in flat.cell.indices)
            firsts.append(ir.View(replace(flat.cell, indices=starts), (), ()))
            steps[array.name] = views.steps_of(flat, flat.cell.indices[0]) or [] if starts else []
        strides = (steps[name][axis] for name, axis in (callee.strides or {}).values())
        values, roots = (*map(self.expression, call.values), *strides), call.roots
        return ir.Call(callee, values, tuple(firsts), roots=roots, position=call.position)

    def statement(self, statement: Stmt) -> Stmt:
        if isinstance(statement, ir.Call):
            return self.call(statement)
        if isinstance(statement, ir.Store):
            target, value = self.cell(statement.target), self.expression(statement.value)
            same = target.type == statement.target.type
            return ir.Store(target, value if same else ir.Op("cast", (value,), _BYTE))
        if isinstance(statement, ir.Atomic) and statement.cell.type.is_bool:
            operands = (ir.Op("cast", (self.expression(e),), _BYTE) for e in statement.operands)
            return replace(statement, cell=self.cell(statement.cell), operands=tuple(operands))
        if isinstance(statement, ir.Prefetch):
            return ir.Prefetch(self.cell(statement.cell))
        if isinstance(statement, ir.Intrinsic) and statement.foreign:
            args, writes = map(self.expression, statement.args), map(self.cell, statement.writes)
            return replace(statement, args=(*args,), writes=(*writes,))
        if isinstance(statement, ir.Move):
            return replace(statement, source=statement.source and self.cell(statement.source))
        if isinstance(statement, ir.HeapOp):
            args = map(self.expression, statement.operands)
            reads, writes = map(self.cell, statement.reads), map(self.cell, statement.writes)
            return replace(statement, operands=(*args,), reads=(*reads,), writes=(*writes,))
        if isinstance(statement, ir.Borrow) and statement.array.is_window:
            self.strides[array := statement.array] = list(statement.strides)
            first = self.cell(statement.slot)
            body = self.block(statement.body)
            return ir.Borrow(self.stored(array), first, body, writes=statement.writes)
        if isinstance(statement, ir.Borrow):
            statement = replace(statement, array=self.stored(statement.array))
        if isinstance(statement, ir.Local):
            statement = ir.Local(tuple(map(self.stored, statement.arrays)), statement.body)
        return walk.map_blocks(walk.map_expressions(statement, self.expression), self.block)


def _row_major(shape: Sequence[Expr]) -> list[Expr]:
    """These are evaluated only for a cell that exists, and so cannot overflow."""
    return [reduce(build.product, shape[axis + 1 :], build.ONE) for axis in range(len(shape))]
