"""Calls of `sl.atomic_add` and its like."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sureloop.frontend.building.values import Ragged, Value, describe
from sureloop.frontend.indexing import arrays, ragged, slices
from sureloop.frontend.library.entries import Site
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.atomics import SWAPS, atomics_in
from sureloop.ir.nodes import Block, Expr, Stmt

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


def drop_unread_results(block: Block) -> Block:
    """An old value that is only copied about is not used, and so cannot depend on an order."""
    copies = {atomic.old.array for atomic in atomics_in(block) if atomic.old}
    if not copies:
        return block

    def is_copy(store: ir.Store) -> bool:
        read = [e for e in walk.subexpressions(store.value) if isinstance(e, ir.Load)]
        is_variable = not store.target.indices and not store.target.array.intent
        only_copies = bool(read) and all(cell.array in copies for cell in read)
        return is_variable and only_copies and not walk.has_guard(store.value)

    for store in walk.statements(block):
        if isinstance(store, ir.Store) and is_copy(store):
            copies.add(store.target.array)

    def drop(statement: Stmt) -> Block:
        match statement:
            case ir.Store(target) if target.array in unread and is_copy(statement):
                return ()
            case ir.Atomic(old=ir.Load(array)) if array in unread:
                return (replace(statement, old=None),)
        return (statement,)

    unread: set[ir.Array] = set()
    while more := copies - unread - _read_arrays(block):
        unread |= more
        block = walk.rewrite_statements(block, drop)
    unused = unread.difference(walk.written_arrays(block))

    def undeclare(local: Stmt) -> Block:
        if not isinstance(local, ir.Local):
            return (local,)
        kept = tuple(array for array in local.arrays if array not in unused)
        return (ir.Local(kept, local.body),) if kept else local.body

    return walk.rewrite_statements(block, undeclare)


def _read_arrays(block: Block) -> set[ir.Array]:
    read = {expr.array for expr in walk.all_expressions(block) if isinstance(expr, ir.Load)}
    calls = (statement for statement in walk.statements(block) if isinstance(statement, ir.Call))
    return read.union(view.cell.array for call in calls for view in call.views)
