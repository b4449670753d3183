"""Skewed axes, and the diagonals of their tiles."""

from dataclasses import replace

from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.schedule.nest import Axis

SKEW_LIMIT = 4


def plus(axis: Axis, others: list[Axis], factor: int) -> Axis:
    values = dict(axis.values)
    for other in others:
        values = {s: build.add(values[s], build.scale(other.values[s], factor)) for s in values}
    return replace(axis, values=values)


def diagonals(first: Axis, second: Axis) -> Axis:
    """The sum of two tiles' numbers."""
    values = {}
    for statement, value in second.values.items():
        assert isinstance(value, ir.Op) and (size := build.constant_of(value.args[1]))
        moved = build.add(value.args[0], build.scale(first.index, size))
        values[statement] = build.op("floordiv", moved, size)
    return replace(second, index=ir.Var("diagonal"), values=values)
