"""Expressions over whole arrays. One stays a formula until it is stored, named or reduced."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce

from sureloop.frontend.building.array_ir import (
    Fill,
    Map,
    Node,
    Read,
    Rearrange,
    Shape,
    cell,
)
from sureloop.frontend.building.conversions import convert
from sureloop.frontend.building.draft import Draft, finish
from sureloop.frontend.building.values import ARRAYS, Elementwise, Value, describe
from sureloop.frontend.frame import Frame, shown_name
from sureloop.frontend.indexing import arrays, orders, overlaps, windows
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Operation
from sureloop.ir.operations import APPROXIMATE
from sureloop.ir.printer import show
from sureloop.language.types import F64, Type, promote

_SLOW = (*APPROXIMATE, "sqrt", "pow", "div", "ratio", "erf", "erfc")


def lazy(frame: Frame, made: Node, node: ast.AST) -> Elementwise:
    def keep(name: str) -> ir.View:
        view = scratch(frame, made.shape, made.type, node, shown_name(name))
        frame.unit.leaders[view.cell.array] = orders.leaders_of(frame, made)
        with loops(frame, made.shape, node) as at:
            frame.builder.emit(ir.Store(arrays.cell_at(view, at, frame.at(node)), cell(made, at)))
        return view

    return Elementwise(made, keep)


def derived(
    frame: Frame, source: Elementwise, shape: Shape, place: Callable[[Shape], Shape], node: ast.AST
) -> Elementwise:
    """The source's cells in another arrangement."""
    return lazy(frame, Rearrange(shape, source.type, source.node, place), node)


def for_reuse(frame: Frame, value: ir.View | Elementwise, node: ast.AST) -> ir.View | Elementwise:
    """The same cells, as something that is cheap to read many times."""
    source = formula(frame, value, node)
    with body_over(frame, source.shape) as (axes, body):
        one = source.item(axes)
    parts = walk.subexpressions(one)
    divides = any(isinstance(part, ir.Op) and part.name in ("floordiv", "mod") for part in parts)
    is_plain = not divides and not body and (isinstance(one, ir.Load) or not walk.reads_memory(one))
    return value if is_plain and not source.node.is_heavy else source.keep("temporary")


def scratch(
    frame: Frame, shape: Shape, type: Type, node: ast.AST, name: str, is_copy: bool = False
) -> ir.View:
    """A temporary whose lengths are those of other arrays, and so need no check."""
    is_artificial = is_copy or name == "temporary"
    array = ir.Array(name, type.strong, shape, position=frame.at(node), is_artificial=is_artificial)
    return windows.declared(frame, array, node)


def home(
    frame: Frame, shape: Shape, type: Type, node: ast.AST, name: str, is_copy: bool = False
) -> ir.View:
    """A temporary that only takes the cells of others. It never escapes, since they do instead."""
    array = ir.Array(name, type.strong, shape, position=frame.at(node), is_artificial=is_copy)
    frame.builder.declare(array)
    return build.whole(array)


def fill_blank(frame: Frame, array: ir.Array, node: ast.AST) -> None:
    """Starts an array of `np.empty` from zeros, since cells that are unwritten may be copied."""
    if (place := frame.unit.blanks.get(frame.unit.storage.original(array))) == []:
        with frame.builder.inner() as zeros:
            fill_with_zeros(frame, frame.unit.storage.original(array), node)
        place.append(zeros)


def fill_with_zeros(frame: Frame, array: ir.Array, node: ast.AST) -> None:
    with loops(frame, array.shape, node) as at:
        target = arrays.cell_at(build.whole(array), at, frame.at(node))
        frame.builder.emit(ir.Store(target, convert(build.FALSE, target.type, frame.at(node))))


def in_memory(value: Value) -> Value:
    return value.keep("temporary") if isinstance(value, Elementwise) else value


def type_of(value: ir.View | Elementwise) -> Type:
    return value.cell.type if isinstance(value, ir.View) else value.type


def type_and_shape(frame: Frame, value: Value, node: ast.AST) -> tuple[Type, Shape]:
    """Of an array or a number, which is not evaluated."""
    if isinstance(value, ARRAYS):
        return type_of(value), value.shape
    return frame.number(value, node).type, ()


def formula(frame: Frame, value: Value, node: ast.AST) -> Elementwise:
    """Any array, tuple or number as a formula. A number is evaluated now, and has no axes."""
    if isinstance(value := frame.plain(value, node), tuple):
        value = from_items(frame, value, None, node)
    if isinstance(value, Elementwise):
        return value
    if isinstance(value, ir.View) and value.shape:
        # A slice that is spelt here shares its position with its own bounds fact.
        at, sliced = frame.at(node), value.cell.position
        is_here = sliced and sliced.file == at.file and sliced.line >= at.line
        item = partial(arrays.cell_at, value, at=sliced if is_here else at)
        return lazy(frame, Read(value.shape, value.cell.type, item), node)
    number = frame.builder.hold(frame.number(value, node))
    return lazy(frame, Fill((), number.type, number), node)


def transposed(frame: Frame, value: Elementwise, node: ast.AST) -> Elementwise:
    return derived(frame, value, value.shape[::-1], lambda at: at[::-1], node)


@contextmanager
def body_over(
    frame: Frame, shape: Shape, name: str = "i"
) -> Iterator[tuple[tuple[ir.Var, ...], Draft]]:
    """A draft of the work for one cell of the shape, which is yet to be put in loops."""
    axes, facts = tuple(ir.Var(f"{name}{axis}") for axis in range(len(shape))), frame.builder.facts
    with frame.builder.inner(*axes) as body:
        facts.rows += [facts.gap(0, axis) for axis in axes]
        yield axes, body


@contextmanager
def loops(
    frame: Frame, shape: Shape, node: ast.AST, name: str = "i", operation: Operation = Operation.MAP
) -> Iterator[Shape]:
    """What is emitted inside runs once for each cell of the shape."""
    with body_over(frame, shape, name) as (axes, body):
        yield axes
    nest(frame, axes, shape, body, node, operation)


def nest(
    frame: Frame,
    axes: Sequence[ir.Var],
    shape: Shape,
    body: Draft,
    node: ast.AST,
    operation: Operation = Operation.MAP,
) -> None:
    def make(block: Block) -> ir.Stmt:
        for axis, length in zip(axes[::-1], shape[::-1], strict=True):
            at = frame.at(node)
            block = (
                ir.For(axis, build.ZERO, _as_stop(length), block, position=at, operation=operation),
            )
        return block[0]

    if axes:
        frame.builder.nest(make, body)
    else:
        frame.builder.emit(body)


def _as_stop(length: Expr) -> Expr:
    """A loop to a negative bound is empty too."""
    match length:
        case ir.Op("max", (count, build.ZERO)):
            return count
    return length


def require_equal(frame: Frame, left: Expr, right: Expr, node: ast.AST, or_one: bool) -> None:
    """With `or_one`, the right length may be 1 instead."""
    if left == right or (or_one and right == build.ONE):
        return
    frame.unit.specialiser.equate(left, right)
    at, holds = frame.at(node), build.compare("eq", left, right)
    if or_one:
        holds = build.any_of([holds, build.compare("eq", right, 1)])
    guard = ir.Guard(
        "broadcast",
        f"the shapes in {at.text} match",
        at,
        fault=f"the lengths {show(left)} and {show(right)} in {at.text} can differ",
    )
    shown = tuple((show(e), e) for e in (left, right) if not isinstance(e, ir.Const))
    ones = (build.compare("eq", length, 1) for length in (left, right))  # NumPy may take those
    frame.catch(ir.Check(build.any_of([holds, *ones]), guard, shown))
    frame.builder.emit(ir.Check(holds, guard, shown))


def stretching(
    frame: Frame, own: Shape, shape: Shape, node: ast.AST
) -> tuple[Callable[[Shape], Shape], bool]:
    """From a cell of the shape to the one that is broadcast there, and whether any repeats.

    Only a length that is never above 1 repeats.
    """
    facts, extra = frame.builder.facts, len(own) - len(shape)
    wanted = ((build.ONE,) * extra + shape)[max(-extra, 0) :]
    pairs = list(zip(wanted, own, strict=True))
    repeats = [a != b and (facts.at_most(b, 1) or _will_be_one(frame, b, a)) for a, b in pairs]
    for pair, repeated in zip(pairs, repeats, strict=True):
        require_equal(frame, *pair, node, repeated)

    def place(at: Shape) -> Shape:
        mine = ((build.ZERO,) * extra + at)[max(-extra, 0) :]
        return tuple(build.ZERO if r else i for i, r in zip(mine, repeats, strict=True))

    return place, extra < 0 or any(repeats)


def stretched(frame: Frame, value: Elementwise, shape: Shape, node: ast.AST) -> Elementwise:
    place, repeats = stretching(frame, value.shape, shape, node)
    if repeats and (value.node.has_loop or value.node.is_heavy):
        value = formula(frame, in_memory(value), node)
    return derived(frame, value, shape, place, node)


def _will_be_one(frame: Frame, length: Expr, other: Expr) -> bool:
    """Whether the call broadcasts this axis, so that the next reading must."""
    specialiser = frame.unit.specialiser
    if specialiser.sampled(length) != 1 or specialiser.sampled(other) == 1:
        return False
    specialiser.speculate(
        build.compare("eq", length, 1), frame.at(frame.snapshot.source.definition)
    )
    return specialiser.equate(length, build.ONE)


def common_shape(frame: Frame, shapes: list[Shape]) -> Shape:
    def longer(left: Expr, right: Expr) -> Expr:
        facts = frame.builder.facts
        if left == right or facts.equal(right, build.ONE) or _will_be_one(frame, right, left):
            return left
        return right if facts.at_most(left, 1) or _will_be_one(frame, left, right) else left

    rank = max(map(len, shapes))
    padded = [(build.ONE,) * (rank - len(shape)) + shape for shape in shapes]
    return tuple(reduce(longer, lengths) for lengths in zip(*padded, strict=True))


def broadcast(frame: Frame, values: list[Value], node: ast.AST) -> tuple[Shape, list[Elementwise]]:
    parts = [formula(frame, value, node) for value in values]
    shape = common_shape(frame, [part.shape for part in parts])
    return shape, [stretched(frame, part, shape, node) for part in parts]


def apply(frame: Frame, compute: Callable[..., Expr], values: list[Value], node: ast.AST) -> Value:
    """A function of numbers, on numbers or on each cell of some arrays."""
    values = [frame.plain(value, node) for value in values]
    values = [from_items(frame, v, None, node) if isinstance(v, tuple) else v for v in values]
    if not any(isinstance(value, ARRAYS) and value.shape for value in values):
        return compute(*(frame.number(value, node) for value in values))
    parts = [formula(frame, value, node) for value in values]
    for place in [k for k, part in enumerate(parts) if part.node.has_product][:-1]:
        parts[place] = formula(frame, in_memory(parts[place]), node)
    shape, operands = broadcast(frame, list(parts), node)
    with frame.builder.inner() as work:
        samples = [ir.Load(ir.Array("t", p.type)) if p.shape else p.item(()) for p in parts]
        sample = compute(*samples)
    steps = [*walk.subexpressions(sample), *walk.all_expressions(finish(work, []))]
    numbers = [sample for sample, part in zip(samples, parts, strict=True) if not part.shape]
    _require_numbers_fit(frame, numbers, steps)
    is_slow = any(isinstance(step, ir.Op) and step.name in _SLOW for step in steps)
    nodes = tuple(operand.node for operand in operands)
    return lazy(frame, Map(shape, sample.type, compute, nodes, is_slow), node)


def _require_numbers_fit(frame: Frame, numbers: list[Expr], steps: list[Expr]) -> None:
    """NumPy converts a Python int before its loop, and so raises even if there is no cell."""
    for step in dict.fromkeys(steps):
        match step:
            case ir.Op("within", (value, low, high), guard=ir.Guard("conversion") as guard):
                if value in numbers:
                    holds = [build.compare("le", low, value), build.compare("le", value, high)]
                    frame.builder.emit(ir.Check(build.all_of(holds), guard))


def assign(frame: Frame, target: ir.View, value: Value, node: ast.AST) -> None:
    """As in NumPy, the whole value is read before any of it is stored."""
    builder, shape, at = frame.builder, target.shape, frame.at(node)
    arrays.require_writable(frame, target.cell.array, node)
    if isinstance(value := frame.plain(value, node), tuple):
        value = from_items(frame, value, target.cell.type, node)
    if isinstance(value, ir.View) and value == target:
        return
    if isinstance(value, ir.View) and _grows_a_buffer(frame, target, value):
        fill_blank(frame, value.cell.array, node)
    item = stretched(frame, formula(frame, value, node), shape, node).item
    with body_over(frame, shape) as (axes, body):
        number = item(axes)
    work: Draft = [*body, ir.Let(ir.Var("t", number.type), number, ())]
    if not overlaps.needs_copy(frame, target, axes, work, node):
        with builder.inner() as store:
            arrays.store(frame, arrays.cell_at(target, axes, at), number, node)
        nest(frame, axes, shape, body + store, node)
        return
    copy = scratch(frame, shape, number.type, node, f"new_{target.cell.array.name}", is_copy=True)
    nest(frame, axes, shape, [*body, ir.Store(arrays.cell_at(copy, axes, at), number)], node)
    assign(frame, target, copy, node)


def _grows_a_buffer(frame: Frame, target: ir.View, source: ir.View) -> bool:
    """Whether all of an array is copied to the start of a larger one from `np.empty`."""
    is_start = target.cell.indices == target.axes and not arrays.is_whole(target)
    return is_start and arrays.is_whole(source) and target.cell.array in frame.unit.blanks


def require_same_kind(frame: Frame, old: Value, new: Value, node: ast.AST) -> None:
    """NumPy's rule for a result that is written in place."""
    before, after = (type_and_shape(frame, value, node)[0] for value in (old, new))
    if "buifc".index(after.kind) > "buifc".index(before.kind):
        message = f"{frame.at(node).text} would store {after} into an array of {before}"
        raise frame.refuse("wrong-type", message, node, "convert with astype, and assign with =")


def copy_cells(frame: Frame, target: ir.View, source: ir.View, node: ast.AST) -> None:
    """Between arrays of one type and shape, of which no name can see the target yet."""
    for pair in zip(target.shape, source.shape, strict=True):
        require_equal(frame, *pair, node, or_one=False)
    with loops(frame, source.shape, node) as at:
        cells = (arrays.cell_at(view, at, frame.at(node)) for view in (target, source))
        frame.builder.emit(ir.Store(*cells))  # type: ignore[arg-type]


def reads(frame: Frame, value: Elementwise, target: ir.View) -> bool:
    """Whether the value depends on any cell of the target's array."""
    with body_over(frame, value.shape) as (axes, body):
        frame.builder.pin(value.item(axes))
    original = frame.unit.storage.original
    return any(
        original(c.array) is original(target.cell.array) for c in walk.cells(finish(body, []))
    )


def apart_from(frame: Frame, value: ir.View | Elementwise, target: ir.View, node: ast.AST) -> Value:
    """The value, in memory that no store to the target changes."""
    original = frame.unit.storage.original
    if isinstance(value, ir.View) and original(value.cell.array) is not original(target.cell.array):
        return value
    return formula(frame, value, node).keep("indices")


def from_items(
    frame: Frame, items: Value, type: Type | None, node: ast.AST, name: str = "items"
) -> ir.View:
    """A new array of nested tuples of numbers or arrays, as `np.array` makes."""
    leaves: list[tuple[Shape, Elementwise]] = []

    def visit(value: Value, place: Shape) -> Shape:
        if not isinstance(value, tuple):
            leaves.append((place, formula(frame, value, node)))
            return leaves[-1][1].shape
        shapes = [visit(item, (*place, build.integer(k))) for k, item in enumerate(value)] or [()]
        for shape in shapes[1:]:
            if len(shape) != len(shapes[0]):
                message = f"the items of {frame.at(node).text} have different numbers of axes"
                raise frame.refuse("wrong-rank", message, node, "give them all one shape")
            for pair in zip(shapes[0], shape, strict=True):
                require_equal(frame, *pair, node, or_one=False)
        return build.integer(len(value)), *shapes[0]

    shape = visit(frame.plain(items, node), ())
    type = type or reduce(promote, [leaf.type for _, leaf in leaves] or [F64])
    view = scratch(frame, shape, type, node, name)
    for place, leaf in leaves:
        with loops(frame, leaf.shape, node) as at:
            cell = arrays.cell_at(view, place + at, frame.at(node))
            arrays.store(frame, cell, leaf.item(at), node)
    return view


def require_array(frame: Frame, value: Value, node: ast.AST) -> ir.View | Elementwise:
    if not isinstance(value, ARRAYS):
        message = f"{frame.at(node).text} needs an array, and has {describe(value)}"
        raise frame.refuse("wrong-type", message, node, "pass an array")
    return value
