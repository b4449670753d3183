"""`math.fsum`: the terms are added as one long integer, which is rounded once.

The integer counts in units of 2**-1074, in digits of 32 bits that each have room for carries. Each
block of terms has digits of its own, so the blocks can run on threads.
"""

import ast
from collections.abc import Callable

import numpy as np

from sureloop.frontend.building.conversions import select
from sureloop.frontend.building.values import Sequence
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import elementwise
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent
from sureloop.language.types import BOOL, FLOAT, INT

_BLOCK = 1 << 15
_DIGITS = 69  # for 2,098 bits of one term, and 64 more for their count
_MASK = (1 << 32) - 1
# The square root of the unit of the digit that lies two below each one.
_HALF_UNITS = np.ldexp(1.0, 16 * (np.arange(_DIGITS) - 2) - 537).tobytes()

Adder = Callable[[Expr], None]


def exact_sum(
    frame: Frame, items: Sequence, run: Callable[[Sequence, Adder], None], node: ast.AST
) -> Expr:
    """`run` emits a loop over some of the items, in which it adds any terms."""
    builder, at = frame.builder, frame.at(node)
    span = builder.pin(frame.arithmetic(node).binary("sub", items.stop, items.start), "count")
    blocks = build.op("max", build.add(build.op("floordiv", build.subtract(span, 1), _BLOCK), 1), 0)
    width = build.integer(_DIGITS)
    digits = ir.Array("digits", INT, (blocks, width), position=at)
    endless = ir.Array("endless", FLOAT, (blocks,), position=at)
    total = ir.Array("sum", INT, (width,), position=at)
    for array in (digits, endless, total):
        builder.declare(array)
    steps = _Steps(frame, node)

    with elementwise.loops(frame, (blocks,), node, "block") as (block,):
        with elementwise.loops(frame, (width,), node) as (k,):
            steps.store(ir.Load(digits, (block, k)), build.ZERO)
        steps.store(ir.Load(endless, (block,)), ir.Const(0.0, FLOAT))
        start = build.add(items.start, build.scale(block, _BLOCK))
        stop = build.add(start, build.op("min", build.subtract(items.stop, start), _BLOCK))
        run(
            Sequence(start, stop, items.item),
            lambda term: steps.add(term, digits, ir.Load(endless, (block,))),
        )
    special = steps.variable(ir.Const(0.0, FLOAT))
    with elementwise.loops(frame, (width,), node) as (k,):
        steps.store(ir.Load(total, (k,)), build.ZERO)
    with elementwise.loops(frame, (blocks,), node, "block", ir.Operation.REDUCE) as (block,):
        steps.store(special, _real("add", special, ir.Load(endless, (block,))))
        with elementwise.loops(frame, (width,), node) as (k,):
            cell = ir.Load(total, (k,))
            steps.store(cell, _wrapping("add", cell, ir.Load(digits, (block, k))))
    is_finite = ir.Op("eq", (special, ir.Const(0.0, FLOAT)), BOOL)
    return steps.variable(select(is_finite, steps.rounded(total), special))


def _wrapping(name: str, *args: Expr | int) -> Expr:
    """No digit comes near overflow, and the checker need not know why."""
    return ir.Op(name, tuple(map(build.integer, args)), INT, build.WRAPS)


def _real(name: str, *args: Expr | float) -> Expr:
    return ir.Op(
        name, tuple(ir.Const(a, FLOAT) if isinstance(a, float) else a for a in args), FLOAT
    )


class _Steps:
    def __init__(self, frame: Frame, node: ast.AST) -> None:
        self.frame, self.node = frame, node

    def store(self, cell: ir.Load, value: Expr) -> None:
        self.frame.builder.emit(ir.Store(cell, value))

    def variable(self, value: Expr) -> ir.Load:
        cell = ir.Load(ir.Array("t", value.type))
        self.store(cell, value)
        return cell

    def add(self, term: Expr, digits: ir.Array, endless: ir.Load) -> None:
        """An infinity or a NaN spoils the digits, but then they are not used."""
        op, let = build.op, self.variable
        term = let(self.frame.arithmetic(self.node).convert(term, FLOAT))
        is_endless = build.negate(ir.Op("isfinite", (term,), BOOL))
        self.frame.builder.emit(
            ir.If(is_endless, (ir.Store(endless, _real("add", endless, term)),))
        )
        bits = let(ir.Op("float_bits", (term,), INT))
        exponent = let(op("and", op("shr", bits, 52), 0x7FF))
        position = let(op("max", op("sub", exponent, 1), 0))
        size = _wrapping("sub", op("and", bits, INT.highest), _wrapping("mul", position, 1 << 52))
        sign = let(op("shr", bits, 63))
        signed = let(_wrapping("sub", op("xor", size, sign), sign))
        first = ir.Var("digit")
        self.frame.builder.let(first, op("and", op("shr", position, 5), 63))
        shift = let(op("and", position, 31))
        pieces = [
            _wrapping("shl", piece, shift)
            for piece in (op("and", signed, _MASK), op("shr", signed, 32))
        ]
        low = let(pieces[0])
        high = let(_wrapping("add", pieces[1], op("shr", low, 32)))
        last: Expr = build.ZERO
        for k, piece in enumerate(
            (op("and", low, _MASK), op("and", high, _MASK), op("shr", high, 32))
        ):
            cell = ir.Load(digits, (endless.indices[0], build.add(first, k)))
            carried = _wrapping("add", piece, op("shr", last, 32))
            last = let(_wrapping("add", cell, carried))
            self.store(cell, op("and", last, _MASK))
        cell = ir.Load(digits, (endless.indices[0], build.add(first, 3)))
        self.store(cell, _wrapping("add", cell, op("shr", last, 32)))

    def carry(self, total: ir.Array, factor: Expr) -> Expr:
        """Multiply by 1 or -1, and bring each digit into range. Gives -1 if that is negative."""
        carried = self.variable(build.ZERO)
        with elementwise.loops(self.frame, total.shape, self.node, "i", ir.Operation.SCAN) as at:
            cell = ir.Load(total, at)
            self.store(carried, _wrapping("add", carried, _wrapping("mul", cell, factor)))
            self.store(cell, build.op("and", carried, _MASK))
            self.store(carried, build.op("shr", carried, 32))
        return carried

    def rounded(self, total: ir.Array) -> Expr:
        op, let = build.op, self.variable
        sign = let(op("or", self.carry(total, build.ONE), 1))
        self.carry(total, sign)
        units = ir.Array("half_units", FLOAT, total.shape, Intent.IN, contents=_HALF_UNITS)
        result, below, k = let(ir.Const(0.0, FLOAT)), let(build.ZERO), ir.Var("k")
        high, middle, low = (ir.Load(total, (build.subtract(k, back),)) for back in range(3))

        # The top three digits as two exact floats, with a last bit that stands for all the rest.
        upper = op("or", _wrapping("mul", high, 1 << 16), op("shr", middle, 16))
        lower = op("or", _wrapping("mul", op("and", middle, 0xFFFF), 1 << 32), low)
        lower = op("or", lower, op("min", below, 1))
        value = _real("add", _real("mul", _real("cast", upper), 2.0**48), _real("cast", lower))
        value = _real("mul", _real("mul", value, ir.Load(units, (k,))), ir.Load(units, (k,)))
        leads = build.any_of([build.compare("ne", high, 0), build.compare("eq", k, 2)])
        body = ir.If(leads, (ir.Store(result, value),)), ir.Store(below, op("or", below, low))
        self.frame.builder.emit(ir.For(k, build.integer(2), total.shape[0], body))
        return _real("mul", result, _real("cast", sign))
