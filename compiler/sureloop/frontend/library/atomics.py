"""Calls of `sl.atomic_add` and its like."""

from collections.abc import Callable
from functools import partial

from sureloop.frontend.building.values import Ragged, Value, describe
from sureloop.frontend.indexing import arrays, ragged, slices
from sureloop.frontend.library.entries import Site
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import SWAPS
from sureloop.ir.nodes import Expr

_BITWISE = ("and", "or", "xor")
_KEEP_AN_OPERAND = ("minimum", "maximum", *SWAPS)


def _update(name: str, site: Site, array: Value, index: Value, value: Value) -> Value:
    return _atomic(name, site, _cell(site, array, index), [], value)


def _compare_exchange(
    site: Site, array: Value, index: Value, expected: Value, value: Value
) -> Value:
    return _atomic("compare_exchange", site, _cell(site, array, index), [expected], value)


def _cell(site: Site, array: Value, index: Value) -> ir.Load:
    frame, node = site.frame, site.node
    cell: Value
    if isinstance(array, ir.View):
        cell = slices.subscript(frame, array, index, node)
    elif isinstance(array, Ragged):
        cell = ragged.subscript(frame, array, index, node)
    else:
        message = f"{frame.at(node).text} updates {describe(array)}"
        raise frame.refuse("wrong-type", message, node, "pass an array that has a name")
    if not isinstance(cell, ir.Load) or not cell.indices:
        message = f"{frame.at(node).text} does not name one cell of an array with axes"
        raise frame.refuse("wrong-rank", message, node, "give an integer for each axis")
    return cell


def _atomic(name: str, site: Site, cell: ir.Load, expected: list[Value], value: Value) -> Value:
    frame, node, type = site.frame, site.node, cell.type
    calculus, number = frame.arithmetic(node), frame.number(value, node)
    compared = [frame.number(each, node) for each in expected]
    if problem := _misfit(name, cell.array, [*compared, number]):
        raise frame.refuse("wrong-type", f"{calculus.at.text} {problem[0]}", node, problem[1])
    operands = [calculus.convert(each, type) for each in compared]
    operands.append(arrays.as_stored(frame, cell, number, node))
    guard = calculus.overflow(type) if name == "add" else None
    old = ir.Load(ir.Array("old", type))
    raising = guard if guard and guard.raises else None
    frame.builder.emit(ir.Atomic(name, cell, tuple(operands), old, raising, calculus.options.fast))
    return old


def _misfit(name: str, array: ir.Array, operands: list[Expr]) -> tuple[str, str] | None:
    """What is wrong with the types, and its fix."""
    type = array.type
    if type.is_bool or type.is_complex:
        fix = "use an array of u8" if type.is_bool else "update .real and .imag apart"
        return f"updates an array of {type}", fix
    if type.is_float and name in _BITWISE:
        return f"needs integers, not {type}", "use an array of integers"
    if array.bound is not None and name not in _KEEP_AN_OPERAND:
        return "could take an Index out of its range", "use an array of plain integers"
    if type.is_integer and any(operand.type.is_float for operand in operands):
        return f"has a float for an array of {type}", "convert it with int()"
    return None


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{
        f"sureloop.atomic_{name}": partial(_update, name) for name in ("add", "exchange", *_BITWISE)
    },
    "sureloop.atomic_min": partial(_update, "minimum"),
    "sureloop.atomic_max": partial(_update, "maximum"),
    "sureloop.atomic_compare_exchange": _compare_exchange,
}
