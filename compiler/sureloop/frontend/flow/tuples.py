"""Tuples and lists, whose lengths are constants, and comprehensions."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import NoReturn, TypeVar

from sureloop.capture.groups import Listed, Opaque, Origin
from sureloop.frontend.building import syntax
from sureloop.frontend.building.tags import Generator, is_a
from sureloop.frontend.building.values import SCALARS, AlreadyReported, Sequence, Value
from sureloop.frontend.flow import discovery, loops, splitting
from sureloop.frontend.flow.contexts import outer
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import F64

Comprehension = ast.ListComp | ast.GeneratorExp
_Node = TypeVar("_Node", bound=ast.expr)


def spread(frame: Frame, nodes: list[ast.expr]) -> list[Value]:
    """The values of a display's items or a call's arguments, of which `*` gives several."""
    values = frame.values([node.value if isinstance(node, ast.Starred) else node for node in nodes])
    return [
        item
        for node, value in zip(nodes, values, strict=True)
        for item in (items_of(frame, value, node) if isinstance(node, ast.Starred) else (value,))
    ]


def items_of(frame: Frame, value: Value, node: ast.AST) -> tuple[Value, ...]:
    if isinstance(value, tuple) and not isinstance(value, Opaque):
        return value
    sequence = loops.as_sequence(frame, value, node)
    if (count := loops.unrolled_count(frame, sequence)) is None:
        message = (
            f"{frame.at(node).text} needs a constant number of items, up to {loops.UNROLL_LIMIT}"
        )
        raise frame.refuse("unsupported", message, node, "use a list or an array")
    return tuple(frame.hold(sequence.item(build.add(sequence.start, k))) for k in range(count))


def few_items(frame: Frame, value: Value, node: ast.AST) -> tuple[Value, ...] | None:
    """None unless a new list of them is to be held by its parts."""
    if isinstance(value, tuple):
        return None if isinstance(value, Opaque) else value
    own = loops.as_sequence(frame, value, node)
    count = loops.short_count(frame, build.subtract(own.stop, own.start), loops.UNROLL_LIMIT, node)
    if count is None:
        return None
    return tuple(frame.hold(own.item(build.add(own.start, k))) for k in range(count))


def combined(frame: Frame, name: str, left: Value, right: Value, node: ast.AST) -> Value | None:
    """`+` and `*` of tuples."""
    are_tuples = [
        isinstance(s, tuple) and not isinstance(s, Listed | Opaque) for s in (left, right)
    ]
    if name == "add" and all(are_tuples):
        return tuple(map(frame.hold, left + right))  # type: ignore[operator]
    for items, count in ((left, right), (right, left)):
        if name == "mul" and isinstance(items, tuple) and isinstance(count, SCALARS):
            frame.needs_constant(count)
            times = build.constant_of(count)
            if times is None or times * len(items) > 32 * loops.UNROLL_LIMIT:
                message = f"{frame.at(node).text} needs a small constant count"
                raise frame.refuse("wrong-type", message, node, "use a list, np.full or np.tile")
            return tuple(map(frame.hold, items)) * times
    return None


def private(node: _Node) -> _Node:
    """A comprehension with its own names renamed, so that they do not disturb the function's."""
    clauses: list[ast.comprehension] = node.generators  # type: ignore[attr-defined]
    names = {n.id for c in clauses for n in ast.walk(c.target) if isinstance(n, ast.Name)}
    own = syntax.renamed(node, names, f"@{id(node)}")
    own.generators[0].iter = clauses[0].iter  # type: ignore[attr-defined]
    return own


Inner = Callable[[ast.ListComp, bool], Value]  # reads a comprehension, as an array or not


def listed(
    frame: Frame,
    node: Comprehension,
    first: Value,
    origin: Origin | None,
    inner: Inner,
    as_array: bool = False,
    shows_dtype: bool = True,
) -> Value | None:
    """A list of a constant length. Where only its cells matter, an array of any length will do.

    `first` is its first iterable. With an origin, None says that it is for the heap.
    """
    own, before = private(node), frame.names
    is_simple = not (own.generators[1:] or own.generators[0].ifs)
    if origin and (
        is_a(first, Generator)
        or any(isinstance(p, ast.NamedExpr | ast.Lambda) for p in ast.walk(node))
    ):
        return None

    def element() -> Value:
        if isinstance(own.elt, ast.ListComp):
            return frame.resolved(inner(own.elt, as_array), own.elt)
        return frame.value(own.elt)

    frame.names = dict(before)
    try:
        if as_array and is_simple and (isinstance(first, Opaque) or not isinstance(first, tuple)):
            items = loops.from_zero(frame, loops.as_sequence(frame, first, node), node)
            if items.watched and frame.may_store([own.elt]):
                return None
            if loops.unrolled_count(frame, items, may_fix=False) is None:
                return _filled(frame, own, items, element, shows_dtype)
            first = items
        found = few_items(frame, first, node) if origin else items_of(frame, first, node)
        return (
            None
            if found is None
            else Listed(_unrolled(frame, own, found, 0, element, origin)).having(origin=origin)
        )
    finally:
        frame.names = before


def _unrolled(
    frame: Frame,
    node: Comprehension,
    items: tuple[Value, ...] | None,
    depth: int,
    element: Callable[[], Value],
    origin: Origin | None,
) -> list[Value]:
    def give_up() -> NoReturn:
        if origin:
            origin.demand()
            raise AlreadyReported
        message = f"the length of {frame.at(node).text} is not known until it runs"
        raise frame.refuse("unsupported", message, node, "make a list of it")

    clause, found = node.generators[depth], list[Value]()
    for item in give_up() if items is None else items:
        frame.bind(clause.target, item)
        tests = (frame.condition(test) for test in clause.ifs)
        failed = next(
            (test for test in tests if not (isinstance(test, ir.Const) and test.value)), None
        )
        if failed is not None and not isinstance(failed, ir.Const):
            give_up()
        if failed is None and node.generators[depth + 1 :]:
            over = frame.hold(frame.value(node.generators[depth + 1].iter))
            inner = few_items(frame, over, node) if origin else items_of(frame, over, node)
            found += _unrolled(frame, node, inner, depth + 1, element, origin)
        elif failed is None:
            found.append(frame.hold(element()))
    return found


def _is_empty(frame: Frame, count: Expr, would_show: bool, node: Comprehension) -> bool:
    """NumPy makes a vector of floats of an empty list, whatever its items would have been."""
    has_items, at = build.compare("gt", count, 0), frame.at(node)
    known = frame.decide(has_items, node)
    if known is None and would_show:
        fault = f"{at.text} is empty, and so has no dtype or row length"
        guard = ir.Guard("conversion", f"{at.text} has an item", at, fault=fault)
        frame.builder.emit(ir.Check(has_items, guard))
    return known is False


def _filled(
    frame: Frame, node: Comprehension, items: Sequence, item: Callable[[], Value], shows_dtype: bool
) -> ir.View:
    builder, count = frame.builder, (frame.builder.facts.greatest(items.stop, build.ZERO),)
    outside = list(builder.scope)

    def element(row: Expr) -> Value:
        frame.bind(node.generators[0].target, items.item(row))
        return frame.plain(item(), node)

    type = discovery.of_rows(frame, count[0], element, node)
    with elementwise.body_over(frame, count) as (rows, body):
        value = element(rows[0])
        if type:
            value = splitting.converted(value, type, frame.at(node))
        row = elementwise.formula(frame, value, node)
        lengths = tuple(filter(None, (outer(frame, length, outside) for length in row.shape)))
        if len(lengths) < len(row.shape):
            message = f"the items of {frame.at(node).text} may differ in shape"
            raise frame.refuse("wrong-rank", message, node, "give them all one shape")
        natural = tuple(builder.facts.greatest(length, build.ZERO) for length in lengths)
        view = build.whole(ir.Array("items", row.type, count + natural, position=frame.at(node)))
        with elementwise.loops(frame, row.shape, node) as at:
            arrays.store(frame, arrays.cell_at(view, rows + at, frame.at(node)), row.item(at), node)
    # A declared kernel can only store an empty vector, and so cannot show its dtype.
    would_show = bool(row.shape or (shows_dtype and frame.unit.binding))
    if (row.shape or row.type != F64) and _is_empty(frame, count[0], would_show, node):
        return elementwise.scratch(frame, (build.ZERO,), F64, node, "items")
    builder.declare(view.cell.array)
    elementwise.nest(frame, rows, count, body, node)
    return view
