"""Subscripts of arrays: indices, slices, new axes, `...` and arrays of indices."""

import ast
from dataclasses import dataclass
from functools import partial

from sureloop.capture.groups import Listed
from sureloop.capture.signature import RANK_LIMIT
from sureloop.frontend.building.array_ir import Generate
from sureloop.frontend.building.conversions import make, select
from sureloop.frontend.building.values import (
    ARRAYS,
    NONE,
    Elementwise,
    Progression,
    Sequence,
    Slice,
    Static,
    Union,
    Value,
)
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, elementwise, masks
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.sizes import SIZE_LIMIT
from sureloop.language.types import I64, INT

_WHOLE, _REST = Slice(None, None, None), Static(...)
_LONGEST = SIZE_LIMIT << 12  # beyond the length of any array in memory


def read_slice(frame: Frame, node: ast.Slice) -> Slice:
    def part(bound: ast.expr | None) -> Expr | None:
        value = frame.value(bound) if bound else NONE
        if value == NONE:
            return None
        return frame.builder.pin(arrays.as_int(frame, value, bound or node), "bound")

    return Slice(part(node.lower), part(node.upper), part(node.step))


def read_index(frame: Frame, node: ast.Subscript) -> Value:
    return as_index(frame, frame.value(node.slice), node)


def as_index(frame: Frame, index: Value, node: ast.AST) -> Value:
    index = frame.plain(index, node)
    return _as_indices(frame, index, node) if isinstance(index, Listed) else index


def _as_indices(frame: Frame, items: tuple[Value, ...], node: ast.AST) -> ir.View:
    def plain(item: Value) -> Value:
        if isinstance(item, tuple):
            return tuple(map(plain, item))
        is_bool = isinstance(item, Union) and item.merged.type.is_bool
        return (
            item
            if not isinstance(item, Union)
            else item.merged
            if is_bool
            else arrays.as_int(frame, item, node)
        )

    return elementwise.from_items(frame, plain(items), None if items else I64, node)


def subscript(
    frame: Frame, view: ir.View, index: Value, node: ast.AST
) -> ir.Load | ir.View | Elementwise:
    at = frame.at(node)
    given: list[Value] = list(index) if isinstance(index, tuple) else [index]
    given = [_as_indices(frame, v, node) if isinstance(v, tuple) else v for v in given]
    given = _without_masks(frame, view, given, node)
    count = sum(part not in (NONE, _REST) for part in given)
    if count > len(view.axes):
        message = f"{at.text} has {count} indices for {len(view.axes)} axes"
        raise frame.refuse("wrong-rank", message, node, "give at most one index for each axis")
    if given.count(NONE) + len(view.axes) > RANK_LIMIT or given.count(_REST) > 1:
        message = f"{at.text} has too many new axes, or more than one `...`"
        raise frame.refuse("wrong-rank", message, node, "remove some")
    gathers = any(isinstance(part, ARRAYS) and part.shape for part in given)
    is_cell = len(given) == count == len(view.axes) and Slice not in map(type, given)
    # An index array with no axes copies too, where it leaves any.
    gathers |= not is_cell and any(isinstance(part, ARRAYS) for part in given)
    if is_cell and not gathers:
        checked = list(map(partial(_index, frame, node), given, view.shape))
        if not set(view.axes) <= set(walk.variables(view.cell)):
            # An index along a new axis is no part of the cell, and must still be checked.
            checked = [frame.builder.pin(index, "index") for index in checked]
        return arrays.cell_at(view, tuple(checked), at)

    # NumPy moves the indexed axes to the front if anything stands between their indices.
    places = [n for n, part in enumerate(given) if not isinstance(part, Slice | Static)]
    scattered = bool(places) and places[-1] - places[0] >= len(places)
    rest = given.index(_REST) if _REST in given else len(given)
    given[rest : rest + 1] = [_WHOLE] * (len(view.axes) - count)
    lengths, indices, shape = iter(view.shape), [], []
    axes: list[ir.Var] = []
    gathered: dict[int, Value] = {}
    for part in given:
        axis = ir.Var(f"i{len(axes)}")
        if part == NONE:
            length = build.ONE
        elif isinstance(part, Slice):
            cut = _Cut(frame, node, next(lengths))
            first, step, length = cut.of(part)
            indices.append(build.add(first, build.product(step, axis)))
        elif gathers:
            gathered[len(axes)], length = part, next(lengths)
            indices.append(axis)
        else:
            indices.append(frame.builder.pin(_index(frame, node, part, next(lengths)), "index"))
            continue
        axes.append(axis)
        shape.append(length)
    result = ir.View(arrays.cell_at(view, tuple(indices), at), tuple(axes), tuple(shape))
    return _gather(frame, result, gathered, scattered, node) if gathers else result


def indices_of(frame: Frame, part: Slice, length: Expr, node: ast.AST) -> Sequence:
    """Those that a slice picks among so many items."""
    first, step, count = (frame.builder.pin(e) for e in _Cut(frame, node, length).of(part))
    return Sequence(build.ZERO, count, Progression(first, step))


def is_mask(part: Value) -> bool:
    return isinstance(part, ARRAYS) and bool(part.shape) and elementwise.type_of(part).is_bool


def _without_masks(frame: Frame, view: ir.View, given: list[Value], node: ast.AST) -> list[Value]:
    """A mask stands for an array of indices for each of its axes."""
    spelt = node.slice if isinstance(node, ast.Subscript) else None
    spellings = spelt.elts if isinstance(spelt, ast.Tuple) else [spelt]
    is_spelt = len(spellings) == len(given) and not any(
        isinstance(s, ast.Starred) for s in spellings
    )
    widths = [
        len(p.shape) if isinstance(p, ARRAYS) and is_mask(p) else int(p not in (NONE, _REST))
        for p in given
    ]
    found, axis = list[Value](), 0
    for number, (part, width) in enumerate(zip(given, widths, strict=True)):
        if isinstance(part, ARRAYS) and is_mask(part):
            for pair in zip(view.shape[axis:], part.shape, strict=False):
                elementwise.require_equal(frame, *pair, node, or_one=False)
            # A name for a tuple may hold several masks, which its spelling does not tell apart.
            spelling = spellings[number] if is_spelt else None
            found += masks.select(frame, part, node, spelling).indices(frame, node)
        else:
            found.append(part)
        axis += max(len(view.shape) - sum(widths), 0) if part == _REST else width
    return found


def with_new_axes(
    frame: Frame, value: Elementwise, index: Value, node: ast.AST
) -> Elementwise | None:
    """`value[:, None]` and the like need no temporary."""
    given = list(index) if isinstance(index, tuple) else [index]
    spare = len(value.shape) - given.count(_WHOLE)
    if spare < 0 or given.count(_REST) > 1 or not all(p in (NONE, _WHOLE, _REST) for p in given):
        return None
    rest = given.index(_REST) if _REST in given else len(given)
    given[rest : rest + 1] = [_WHOLE] * spare
    lengths, kept = iter(value.shape), [k for k, part in enumerate(given) if part == _WHOLE]
    shape = tuple(next(lengths) if part == _WHOLE else build.ONE for part in given)
    return elementwise.derived(frame, value, shape, lambda at: tuple(at[k] for k in kept), node)


def _index(frame: Frame, node: ast.AST, value: Value, length: Expr) -> Expr:
    index, is_store = (
        arrays.as_int(frame, value, node),
        isinstance(getattr(node, "ctx", None), ast.Store),
    )
    # If it counted from the end, two iterations could store to one cell. So it is guarded instead.
    wraps = not (is_store and index in frame.unit.from_data)
    return arrays.checked_index(frame, index, length, frame.at(node), wraps)


def _gather(
    frame: Frame, view: ir.View, indices: dict[int, Value], scattered: bool, node: ast.AST
) -> Elementwise:
    """`indices` has an integer, or an array of them, for some of the view's axes."""
    # NumPy checks a lone integer even if no cell is selected.
    indices = {
        axis: v
        if isinstance(v, ARRAYS) and v.shape
        else frame.builder.pin(_index(frame, node, v, view.shape[axis]))
        for axis, v in indices.items()
    }
    common, parts = elementwise.broadcast(frame, list(indices.values()), node)
    kept = [length for axis, length in enumerate(view.shape) if axis not in indices]
    first = 0 if scattered else min(indices)
    last = first + len(common)

    def item(at: tuple[Expr, ...]) -> Expr:
        others, chosen = iter(at[:first] + at[last:]), iter(parts)
        place = [
            _index(frame, node, next(chosen).item(at[first:last]), n)
            if a in indices
            else next(others)
            for a, n in enumerate(view.shape)
        ]
        for axis, index in zip(view.axes, place, strict=True):
            if axis not in walk.variables(view.cell):
                frame.builder.pin(index)
        return arrays.cell_at(view, tuple(place), frame.at(node))

    shape = (*kept[:first], *common, *kept[first:])
    with frame.builder.inner():
        item(tuple(ir.Var("i") for _ in shape))  # refuses indices that are not integers
    facts = frame.builder.facts
    has_cells = build.all_of(build.compare("gt", n, 0) for n in kept if not facts.at_most(1, n))
    if common and has_cells != build.TRUE and not frame.decide(has_cells, node):
        # NumPy checks the indices even where the other axes leave no cell to read.
        with frame.builder.inner() as checks, elementwise.loops(frame, common, node) as at:
            for axis, part in zip(indices, parts, strict=True):
                frame.builder.pin(_index(frame, node, part.item(at), view.shape[axis]))
        frame.builder.nest(partial(ir.If, build.negate(has_cells)), checks)
    return elementwise.lazy(frame, Generate(shape, view.cell.type, item), node)


@dataclass(frozen=True)
class _Cut:
    """Slices of one axis. A slice's first index means nothing if it is empty."""

    frame: Frame
    node: ast.AST
    length: Expr

    def of(self, part: Slice) -> tuple[Expr, Expr, Expr]:
        """The first index, the step and the count."""
        if part == _WHOLE:
            return build.ZERO, build.ONE, self.length
        facts, at = self.frame.builder.facts, self.frame.at(self.node)
        step = part.step or build.ONE
        if isinstance(step, ir.Const) and step.value:
            by = max(min(int(step.value), _LONGEST), -_LONGEST)
            first, count = self.run(part, build.integer(abs(by)), by > 0)
            return first, build.integer(by), count
        self.frame.unit.specialiser.prefer_constant(step)
        what = f"the step of {at.text}"
        guard = ir.Guard("division", f"{what} is not zero", at, fault=f"{what} is zero")
        step = self.frame.builder.pin(make("nonzero", (step,), INT, guard), "step")
        step = facts.greatest(facts.least(step, build.integer(_LONGEST)), build.integer(-_LONGEST))
        up = self.run(part, step, True)
        if facts.at_most(0, step):
            return up[0], step, up[1]
        down = self.run(part, build.op("neg", step), False)
        first, count = map(partial(select, build.compare("gt", step, 0)), up, down)
        return first, step, count

    def run(self, part: Slice, stride: Expr, ascends: bool) -> tuple[Expr, Expr]:
        facts = self.frame.builder.facts
        low, high = build.ZERO, self.length
        if not ascends:
            low, high = build.integer(-1), build.subtract(high, 1)
        lower, upper = (part.start, part.stop) if ascends else (part.stop, part.start)
        if lower:
            low = self.clamped(lower, low, high, is_lower=True)
        if upper:
            high = self.clamped(upper, build.integer(ascends - 1), high, is_lower=False)
        count = facts.simplest(build.subtract(high, low))
        self.speculate(build.compare("ge", count, 0))
        if stride != build.ONE:
            count = _steps(count, stride)
        return low if ascends else high, self.confirmed(facts.greatest(count, build.ZERO), count)

    def confirmed(self, length: Expr, count: Expr) -> Expr:
        if length is count and not isinstance(count, ir.Const):
            self.require(build.compare("le", 0, count))
        return length

    def clamped(self, bound: Expr, low: Expr, high: Expr, is_lower: bool) -> Expr:
        facts = self.frame.builder.facts
        self.speculate_no_clamp(bound)
        is_small = isinstance(bound, ir.Const) and abs(bound.value) < SIZE_LIMIT
        if facts.at_most(0, bound):
            # Past the other end, the count alone makes the slice empty.
            found = bound if is_small and is_lower else facts.least(bound, high)
            holds = [build.compare("le", 0, bound)]
            if not (is_small and is_lower) and facts.at_most(bound, high):
                holds.append(build.compare("le", bound, high))
            elif found is high:
                holds.append(build.compare("le", high, bound))
        elif facts.at_most(bound, -1):
            wrapped = build.add(bound, self.length)
            found = wrapped if is_small and not is_lower else facts.greatest(wrapped, low)
            holds = [build.compare("lt", bound, 0)]
            if not (is_small and not is_lower) and found is wrapped:
                holds.append(build.compare("le", low, wrapped))
        else:
            wrapped = build.op("max", build.add(build.op("min", bound, 0), self.length), low)
            found = select(build.compare("lt", bound, 0), wrapped, build.op("min", bound, high))
            return (
                found
                if self.frame.unit.specialiser.is_of_inputs(bound)
                else self.opaque(found, low, high)
            )
        self.require(build.all_of(holds[isinstance(bound, ir.Const) :]))
        return found

    def opaque(self, bound: Expr, low: Expr, high: Expr) -> Expr:
        """The checker follows a variable. The scheduler does not, and so loops over no cases."""
        builder, variable = self.frame.builder, ir.Load(ir.Array("bound", INT))
        builder.emit(ir.Store(variable, bound))
        named = builder.pin(variable, "bound")
        builder.facts.rows += builder.facts.gap(low, named), builder.facts.gap(named, high)
        return named

    def speculate_no_clamp(self, bound: Expr) -> None:
        facts, length = self.frame.builder.facts, self.length
        if not self.frame.unit.specialiser.inquiry:
            return
        for low, high in ((build.ZERO, bound), (bound, length), (build.scale(length, -1), bound)):
            if not facts.at_most(low, high):
                self.speculate(build.compare("le", low, high))
        if not facts.at_most(bound, -1) and not facts.at_most(0, bound):
            self.speculate(build.compare("lt", bound, 0))

    def speculate(self, condition: Expr) -> None:
        self.frame.unit.specialiser.speculate(condition, self.frame.at(self.node))

    def require(self, condition: Expr) -> None:
        if condition != build.TRUE:
            at = self.frame.at(self.node)
            fault = f"{at.text} can be out of bounds"
            guard = ir.Guard("bounds", f"{at.text} is in bounds", at, fault=fault)
            self.frame.builder.emit(ir.Check(condition, guard))


def _steps(span: Expr, stride: Expr) -> Expr:
    """The quotient, rounded up."""
    by, terms = build.constant_of(stride), build.linear_terms(span)
    if by and all(factor % by == 0 for term, factor in terms.items() if term != build.ONE):
        return build.from_terms({term: -(-factor // by) for term, factor in terms.items()})
    return build.op("floordiv", build.add(span, build.subtract(stride, 1)), stride)
