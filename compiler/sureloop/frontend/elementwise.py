"""Expressions over whole arrays. One stays a formula until it is stored, named or reduced."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce

from sureloop.frontend import arrays
from sureloop.frontend.draft import Draft, finish
from sureloop.frontend.frame import Frame, shown_name
from sureloop.frontend.values import ARRAYS, Elementwise, Item, Value, describe
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.printer import show
from sureloop.language.types import F64, Type, promote

Shape = tuple[Expr, ...]


def lazy(
    frame: Frame, shape: Shape, type: Type, item: Item, node: ast.AST, costly: bool = False
) -> Elementwise:
    def keep(name: str) -> ir.View:
        view = scratch(frame, shape, type, node, shown_name(name))
        with loops(frame, shape, node) as at:
            frame.builder.emit(ir.Store(arrays.cell_at(view, at, frame.at(node)), item(at)))
        return view

    return Elementwise(shape, type.strong, item, keep, costly)


def scratch(frame: Frame, shape: Shape, type: Type, node: ast.AST, name: str) -> ir.View:
    """A temporary whose lengths are those of other arrays, and so need no check."""
    array = ir.Array(name, type.strong, shape, position=frame.at(node))
    frame.builder.declare(array)
    return build.whole(array)


def in_memory(value: Value) -> Value:
    return value.keep("temporary") if isinstance(value, Elementwise) else value


def type_of(value: ir.View | Elementwise) -> Type:
    return value.cell.type if isinstance(value, ir.View) else value.type


def formula(frame: Frame, value: Value, node: ast.AST) -> Elementwise:
    """Any array, tuple or number as a formula. A number is evaluated now, and has no axes."""
    if isinstance(value, tuple):
        value = from_items(frame, value, None, node)
    if isinstance(value, Elementwise):
        return value
    if isinstance(value, ir.View) and value.shape:
        # A slice that is spelt here shares its position with its own bounds fact.
        at, sliced = frame.at(node), value.cell.position
        is_here = sliced and sliced.file == at.file and sliced.line >= at.line
        item = partial(arrays.cell_at, value, at=sliced if is_here else at)
        return lazy(frame, value.shape, value.cell.type, item, node)
    number = frame.builder.hold(frame.number(value, node))
    return lazy(frame, (), number.type, lambda _: number, node)


def transposed(frame: Frame, value: Elementwise, node: ast.AST) -> Elementwise:
    shape = value.shape[::-1]
    return lazy(frame, shape, value.type, lambda at: value.item(at[::-1]), node, value.costly)


@contextmanager
def loops(frame: Frame, shape: Shape, node: ast.AST, name: str = "i") -> Iterator[Shape]:
    """What is emitted inside runs once for each cell of the shape."""
    axes = tuple(ir.Var(f"{name}{axis}") for axis in range(len(shape)))
    with frame.builder.inner(*axes) as body:
        yield axes
    _nest(frame, axes, shape, body, node)


def _nest(frame: Frame, axes: Sequence[ir.Var], shape: Shape, body: Draft, node: ast.AST) -> None:
    def make(block: Block) -> ir.Stmt:
        for axis, length in zip(axes[::-1], shape[::-1], strict=True):
            block = (ir.For(axis, build.ZERO, _as_stop(length), block, position=frame.at(node)),)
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
    frame.builder.emit(ir.Check(holds, guard, shown))


def stretched(frame: Frame, value: Elementwise, shape: Shape, node: ast.AST) -> Item:
    """The value's cells, broadcast to a shape. Only a length that is never above 1 repeats."""
    facts, extra = frame.builder.facts, len(value.shape) - len(shape)
    shape = (build.ONE,) * extra + shape
    own = shape[len(shape) - len(value.shape) :]
    repeats = [a != b and facts.at_most(b, 1) for a, b in zip(own, value.shape, strict=True)]
    for wanted, length, repeated in zip(own, value.shape, repeats, strict=True):
        require_equal(frame, wanted, length, node, repeated)
    if value.costly and (extra < 0 or any(repeats)):
        value = formula(frame, in_memory(value), node)

    def item(at: Shape) -> Expr:
        mine = ((build.ZERO,) * extra + at)[len(shape) - len(own) :]
        return value.item(tuple(build.ZERO if r else i for i, r in zip(mine, repeats, strict=True)))

    return item


def common_shape(frame: Frame, shapes: list[Shape]) -> Shape:
    def longer(left: Expr, right: Expr) -> Expr:
        gives_way = right != build.ONE and frame.builder.facts.at_most(left, 1)
        return right if gives_way else left

    rank = max(map(len, shapes))
    padded = [(build.ONE,) * (rank - len(shape)) + shape for shape in shapes]
    return tuple(reduce(longer, lengths) for lengths in zip(*padded, strict=True))


def broadcast(frame: Frame, values: list[Value], node: ast.AST) -> tuple[Shape, list[Item]]:
    parts = [formula(frame, value, node) for value in values]
    shape = common_shape(frame, [part.shape for part in parts])
    return shape, [stretched(frame, part, shape, node) for part in parts]


def apply(frame: Frame, compute: Callable[..., Expr], values: list[Value], node: ast.AST) -> Value:
    """A function of numbers, on numbers or on each cell of some arrays."""
    if not any(isinstance(value, ARRAYS) and value.shape for value in values):
        return compute(*(frame.number(value, node) for value in values))
    parts = [formula(frame, value, node) for value in values]
    shape, items = broadcast(frame, list(parts), node)
    with frame.builder.inner():
        samples = [ir.Load(ir.Array("t", p.type)) if p.shape else p.item(()) for p in parts]
        type = compute(*samples).type
    costly = any(part.costly and part.shape == shape for part in parts)
    return lazy(frame, shape, type, lambda at: compute(*[f(at) for f in items]), node, costly)


def assign(frame: Frame, target: ir.View, value: Value, node: ast.AST) -> None:
    """As in NumPy, the whole value is read before any of it is stored."""
    builder, shape, at = frame.builder, target.shape, frame.at(node)
    arrays.require_writable(frame, target.cell.array, node)
    if isinstance(value, tuple):
        value = from_items(frame, value, target.cell.type, node)
    if isinstance(value, ir.View) and value == target:
        return
    item = stretched(frame, formula(frame, value, node), shape, node)
    axes = tuple(ir.Var(f"i{axis}") for axis in range(len(shape)))
    with builder.inner(*axes) as body:
        number = item(axes)
    if not _clobbers(frame, target, axes, body, number):
        with builder.inner() as store:
            arrays.store(frame, arrays.cell_at(target, axes, at), number, node)
        _nest(frame, axes, shape, body + store, node)
        return
    copy = scratch(frame, shape, number.type, node, f"new_{target.cell.array.name}")
    _nest(frame, axes, shape, [*body, ir.Store(arrays.cell_at(copy, axes, at), number)], node)
    assign(frame, target, copy, node)


def is_clobbered(frame: Frame, value: Elementwise, target: ir.View) -> bool:
    """Whether stores to the target, cell by cell, may change the value's later cells."""
    axes = tuple(ir.Var("i") for _ in value.shape)
    with frame.builder.inner(*axes) as body:
        number = value.item(axes)
    return _clobbers(frame, target, axes, body, number)


def apart_from(frame: Frame, value: ir.View | Elementwise, target: ir.View, node: ast.AST) -> Value:
    """The value, in memory that no store to the target changes."""
    original = frame.unit.storage.original
    if isinstance(value, ir.View) and original(value.cell.array) is not original(target.cell.array):
        return value
    return formula(frame, value, node).keep("indices")


def _clobbers(
    frame: Frame, target: ir.View, axes: tuple[ir.Var, ...], body: Draft, number: Expr
) -> bool:
    """Whether the work for one of the target's cells may read another."""
    work = finish([*body, ir.Let(ir.Var("t", number.type), number, ())], [])
    cell, shape = arrays.cell_at(target, axes, None), target.shape
    facts, original = frame.builder.facts, frame.unit.storage.original
    others = {axis: ir.Var(axis.name) for axis in axes}
    written = [walk.substitute(index, others) for index in cell.indices]
    inner_loops = [s for s in walk.statements(work) if isinstance(s, ir.For)]
    ranges = []
    for axis, length in zip(axes, shape, strict=True):
        ranges += [(index, build.ZERO, _as_stop(length)) for index in (axis, others[axis])]
    inside = [row for bounds in ranges for row in facts.counting(*bounds)]
    for read in walk.cells(work):
        if read == cell or original(read.array) is not original(cell.array):
            continue
        if read.array is not cell.array:
            return True
        pairs = list(zip(read.indices, written, strict=True))
        same = [facts.gap(*pair) for a, b in pairs for pair in ((a, b), (b, a))]
        differ = [facts.gap(*pair, 1) for a, b in others.items() for pair in ((a, b), (b, a))]
        # An inner loop may be empty, so its range says nothing of a read outside it.
        for loop in (loop for loop in inner_loops if loop.index in walk.variables(read)):
            same += facts.counting(loop.index, loop.start, loop.stop)
        if not all(facts.rule_out([*same, *inside, row]) for row in differ):
            return True
    return False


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

    shape = visit(items, ())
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
