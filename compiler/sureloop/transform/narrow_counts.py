"""Counts narrow cells in 16 bits, a block at a time, so that a vector takes more of them.

for i in 0..n: total += flags[i]  ->  for each block of 16384:
                                        for i in block: part += i16(flags[i])
                                        total += part
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.language.types import Type

_BLOCK, _PART = 1 << 14, Type("i", 16)


def narrow_counts(block: Block) -> Block:
    """Only a loop that no other is around, which is likely to be long."""
    return tuple(
        _in_blocks(s) if isinstance(s, ir.For) else walk.map_blocks(s, narrow_counts) for s in block
    )


def _in_blocks(loop: ir.For) -> Stmt:
    match loop.body:
        case (
            ir.Store(ir.Load(_, ()) as total, ir.Op("add", (old, ir.Op("cast", (flag,)))) as step),
        ):
            if old != total or not flag.type.is_bool or total.type.kind != "i":
                return loop
        case _:
            return loop
    is_bytes = all(part.type.bytes <= 2 and part != total for part in _values(flag))
    if (
        not loop.operation
        or loop.start != build.ZERO
        or not is_bytes
        or (step.guard and step.guard.raises)
    ):
        return loop
    part, number = ir.Load(ir.Array("part", _PART)), ir.Var("block")
    first = build.scale(number, _BLOCK)
    count = ir.Store(part, ir.Op("add", (part, ir.Op("cast", (flag,), _PART)), _PART))
    inner = replace(
        loop, start=first, stop=build.op("min", build.add(first, _BLOCK), loop.stop), body=(count,)
    )
    joined = ir.Store(total, replace(step, args=(total, ir.Op("cast", (part,), total.type))))
    body = ir.Local((part.array,), (ir.Store(part, ir.Const(0, _PART)), inner, joined))
    blocks = build.op("floordiv", build.add(loop.stop, _BLOCK - 1), _BLOCK)
    return replace(loop, index=number, stop=blocks, body=(body,), shown=None)


def _values(expr: ir.Expr) -> list[ir.Expr]:
    """All its parts but the indices."""
    return (
        [expr, *(part for arg in expr.args for part in _values(arg))]
        if isinstance(expr, ir.Op)
        else [expr]
    )
