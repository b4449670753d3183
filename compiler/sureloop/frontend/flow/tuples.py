"""Tuples and lists, whose lengths are constants, and comprehensions."""

import ast
import copy
from collections.abc import Callable

from sureloop.capture.groups import Listed
from sureloop.frontend.building.values import SCALARS, Sequence, Value
from sureloop.frontend.flow import discovery, loops, splitting
from sureloop.frontend.flow.contexts import outer
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import F64

Comprehension = ast.ListComp | ast.GeneratorExp


def spread(frame: Frame, nodes: list[ast.expr]) -> list[Value]:
    """The values of a display's items or a call's arguments, of which `*` gives several."""
    values = frame.values([node.value if isinstance(node, ast.Starred) else node for node in nodes])
    return [
        item
        for node, value in zip(nodes, values, strict=True)
        for item in (items_of(frame, value, node) if isinstance(node, ast.Starred) else (value,))
    ]


def items_of(frame: Frame, value: Value, node: ast.AST) -> tuple[Value, ...]:
    if isinstance(value, tuple):
        return value
    sequence = loops.as_sequence(frame, value, node)
    if (count := loops.unrolled_count(frame, sequence)) is None:
        message = (
            f"{frame.at(node).text} needs a constant number of items, up to {loops.UNROLL_LIMIT}"
        )
        raise frame.refuse("unsupported", message, node, "fill an array from np.empty in a loop")
    return tuple(frame.hold(sequence.item(build.add(sequence.start, k))) for k in range(count))


def combined(frame: Frame, name: str, left: Value, right: Value, node: ast.AST) -> "Value | None":
    """`+` and `*`, where Python gives them a meaning of its own."""
    adds_alike = name == "add" and isinstance(left, Listed) == isinstance(right, Listed)
    if adds_alike and isinstance(left, tuple) and isinstance(right, tuple):
        return (Listed if isinstance(left, Listed) else tuple)(map(frame.hold, left + right))
    for items, count in ((left, right), (right, left)):
        if name == "mul" and isinstance(items, tuple) and isinstance(count, SCALARS):
            frame.needs_constant(count)
            times = build.constant_of(count)
            if times is None or times * len(items) > 32 * loops.UNROLL_LIMIT:
                message = f"{frame.at(node).text} needs a small constant count"
                raise frame.refuse("wrong-type", message, node, "use np.full, or np.tile")
            held = tuple(map(frame.hold, items))
            return (Listed if isinstance(items, Listed) else tuple)(held * times)
    return None


def _private(node: Comprehension) -> Comprehension:
    """With its own names renamed, so that they do not disturb the function's."""
    own = copy.deepcopy(node)
    names = {n.id for c in own.generators for n in ast.walk(c.target) if isinstance(n, ast.Name)}
    outside = set(ast.walk(own.generators[0].iter))
    for part in ast.walk(own):
        if isinstance(part, ast.Name) and part.id in names and part not in outside:
            part.id += f"@{id(node)}"
    return own


Bind = Callable[[ast.expr, Value], None]


def listed(
    frame: Frame, node: Comprehension, bind: Bind, as_array: bool, shows_dtype: bool = True
) -> Value:
    """A list of a constant length. Where only its cells matter, an array of any length will do."""
    own, before = _private(node), frame.names
    first = frame.value(own.generators[0].iter)
    frame.names = dict(before)
    try:
        if (
            as_array
            and not isinstance(first, tuple)
            and not (own.generators[1:] or own.generators[0].ifs)
        ):
            items = loops.from_zero(frame, loops.as_sequence(frame, first, node), node)
            if loops.unrolled_count(frame, items, may_fix=False) is None:
                return _filled(frame, own, items, bind, shows_dtype)
            first = items
        return Listed(_unrolled(frame, own, first, 0, bind, as_array))
    finally:
        frame.names = before


def _element(frame: Frame, node: Comprehension, bind: Bind, as_array: bool) -> Value:
    if isinstance(node.elt, ast.ListComp):
        return listed(frame, node.elt, bind, as_array)
    return frame.value(node.elt)


def _unrolled(
    frame: Frame, node: Comprehension, over: Value, depth: int, bind: Bind, as_array: bool
) -> list[Value]:
    clause, found = node.generators[depth], list[Value]()
    for item in items_of(frame, frame.hold(over), node):
        bind(clause.target, item)
        tests = (frame.condition(test) for test in clause.ifs)
        failed = next(
            (test for test in tests if not (isinstance(test, ir.Const) and test.value)), None
        )
        if failed is not None and not isinstance(failed, ir.Const):
            message = f"the length of {frame.at(node).text} is not known until it runs"
            raise frame.refuse("unsupported", message, node, "index an array with a mask")
        if failed is None and node.generators[depth + 1 :]:
            inner = frame.value(node.generators[depth + 1].iter)
            found += _unrolled(frame, node, inner, depth + 1, bind, as_array)
        elif failed is None:
            found.append(frame.hold(_element(frame, node, bind, as_array)))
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
    frame: Frame, node: Comprehension, items: Sequence, bind: Bind, shows_dtype: bool
) -> ir.View:
    builder, count = frame.builder, (frame.builder.facts.greatest(items.stop, build.ZERO),)
    outside = list(builder.scope)

    def element(row: Expr) -> Value:
        bind(node.generators[0].target, items.item(row))
        return _element(frame, node, bind, as_array=True)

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
