"""Names that hold different arrays, or kinds of value, on the paths that meet at one place.

Each combination of what they hold is a context, and the code that reads them is read once for each.
An array that was made on the way moves to a home that outlives it. The home may be an array that
nothing can see any more, so `x = x + dt * v` needs only one context, and `a, b = b, a` needs two.
"""

import ast
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from sureloop.capture.groups import like
from sureloop.capture.signature import RANK_LIMIT
from sureloop.capture.snapshot import Options
from sureloop.frontend.building.draft import Draft, Nested, is_static
from sureloop.frontend.building.values import (
    SCALARS,
    UNBOUND,
    Broken,
    Choice,
    Union,
    Value,
    views_in,
)
from sureloop.frontend.frame import Edge, Frame, Names, shown_name
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.numbers.variables import VARIES, form_of
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT

CONTEXT_LIMIT = 8
_AXES = tuple(ir.Var(f"i{axis}") for axis in range(RANK_LIMIT))
_CHANGES_SHAPE = Broken(
    "holds arrays whose shapes are not known before the branch or loop",
    "make one that is large enough before it, and store into part of that",
)

Context = tuple[Value, ...]


class Unsettled(Exception):
    def __init__(self, broken: Names) -> None:
        self.broken = broken


def cases(names: Names, selector: Expr, live: Collection[str]) -> list[tuple[Expr, Names]]:
    """The names in each context of one selector, with its test. Only live ones tell them apart."""
    chosen = {n: v for n, v in names.items() if isinstance(v, Choice) and v.selector == selector}
    groups: list[tuple[list[Value], list[int]]] = []
    for number in range(len(next(iter(chosen.values())).options)):
        seen = [choice.options[number] for name, choice in chosen.items() if name in live]
        if not any(seen == other for other, _ in groups):
            groups.append((seen, []))
        next(numbers for other, numbers in groups if seen == other).append(number)
    return [
        (
            build.any_of(build.compare("eq", selector, number) for number in numbers),
            names | {n: c.options[numbers[0]] if n in live else VARIES for n, c in chosen.items()},
        )
        for _, numbers in groups
    ]


def first_of(branches: list[tuple[Expr, Draft]]) -> Draft:
    """One of the tests holds, so the last is not made."""
    (test, draft), *rest = branches
    return [Nested(partial(ir.If, test), (draft, first_of(rest)))] if rest else [draft]


def entered(frame: Frame, value: Value) -> Value:
    """An option of a choice, with the bounds that variables carried for it read from them."""
    if isinstance(value, tuple):
        return like(value, (entered(frame, item) for item in value))
    if not isinstance(value, ir.View):
        return value

    def read(expr: Expr) -> Expr:
        return walk.rewrite(expr, lambda e: frame.builder.pin(e) if isinstance(e, ir.Load) else e)

    shape = tuple(map(read, value.shape))
    for axis, length, carried in zip(value.axes, shape, value.shape, strict=True):
        whole = zip(value.cell.indices, value.cell.array.shape, strict=True)
        if length != carried and (
            most := [n for index, n in whole if axis in build.linear_terms(index)]
        ):
            frame.unit.ceilings[length] = most[0]
    return ir.View(
        replace(value.cell, indices=tuple(map(read, value.cell.indices))), value.axes, shape
    )


def outer(frame: Frame, expr: Expr, scope: Collection[object]) -> Expr | None:
    """The same integer, in terms of what is in an outer scope."""
    definitions = frame.builder.facts.definitions

    def lift(part: Expr) -> Expr:
        if not isinstance(part, ir.Var) or part in scope or part not in definitions:
            return part
        value = definitions[part]
        return value if value.type == part.type else ir.Op("cast", (value,), part.type)

    lifted = walk.rewrite(expr, lift)
    return lifted if all(v in scope or v in _AXES for v in walk.variables(lifted)) else None


class Contexts:
    """The builder must stand where the paths meet. `prologue` goes before they part."""

    def __init__(
        self, frame: Frame, names: list[str], live: Collection[str], node: ast.AST
    ) -> None:
        self.frame, self.names, self.live, self.node = frame, names, live, node
        self.original = frame.unit.storage.original
        self.found: list[Context] = []
        self.spare: list[tuple[str, ir.Array]] = []  # each with a name that has held it
        self.homes: list[ir.Array] = []
        self.filled = 0
        self.prologue: Draft = []

    def add(self, edges: list[Edge]) -> list[tuple[Edge, int]]:
        """Each path, with the number of the context that it now ends in."""
        paths, ends = [path for edge in edges for path in self.paths(edge)], []
        for path in paths:
            for name in self.names:
                held = (view.cell.array for view in views_in(path.names.get(name, UNBOUND)))
                self.spare += [(name, array) for array in held if self.is_own(array)]
        for path in paths:
            context = _Settling(self, path).context()
            if context not in self.found:
                self.found.append(context)
            ends.append((path, self.found.index(context)))
        if len(self.found) > CONTEXT_LIMIT:
            columns = zip(self.names, zip(*self.found, strict=True), strict=True)
            raise Unsettled(
                {n: VARIES for n, values in columns if values.count(values[0]) < len(values)}
            )
        return ends

    def paths(self, edge: Edge) -> Iterator[Edge]:
        values = (edge.names.get(name) for name in self.names)
        choice = next((value for value in values if isinstance(value, Choice)), None)
        if choice is None:
            yield edge
            return
        is_known = edge.test is not None and self.frame.is_in_scope(choice.selector)
        branches = []
        for test, names in cases(edge.names, choice.selector, self.live):
            slot: Draft = []
            branches.append((test, slot))
            both = build.all_of([edge.test, test]) if edge.test and is_known else None
            yield from self.paths(Edge(names, slot, both))
        edge.slot.append(first_of(branches))

    def is_own(self, array: ir.Array) -> bool:
        """Whether only this function's names can see it, and any other array would do as well."""
        frame, unit = self.frame, self.frame.unit
        others = frame.borrowed, unit.looped_over, unit.read_only, unit.reshaped
        is_plain = not array.intent and array.bound is None and not array.layout
        return is_plain and array in frame.builder.scope and not any(array in o for o in others)

    def choices(self, selector: Expr, contexts: list[Context]) -> Names:
        found: Names = {}
        for name, options in zip(self.names, zip(*contexts, strict=True), strict=True):
            parts = (e for view in views_in(options) for e in (*view.cell.indices, *view.shape))
            is_settled = options.count(options[0]) == len(options) and not walk.reads_memory(*parts)
            found[name] = options[0] if is_settled else Choice(selector, options)
        return found

    def fill_homes(self) -> None:
        """The checker cannot see what is written, if a selector or a length is a variable."""
        with self.frame.builder.inner() as zeros:
            for home in self.homes[self.filled :]:
                elementwise.assign(self.frame, build.whole(home), build.FALSE, self.node)
        self.filled = len(self.homes)
        self.prologue.append(zeros)

    def outer(self, expr: Expr) -> Expr | None:
        return outer(self.frame, expr, self.frame.builder.scope)

    def room(self, length: Expr) -> Expr | None:
        """What a length never exceeds, if that is known where the paths meet."""
        if known := self.outer(length):
            return known
        if length in self.frame.unit.ceilings:
            return self.room(self.frame.unit.ceilings[length])
        match length:
            case ir.Op("max", (count, build.ZERO)):
                return self.room(count)
            case ir.Op("min", parts):
                return next(filter(None, map(self.room, parts)), None)
            case ir.Op("sub" | "floordiv", (count, ir.Const(by))) if by > 0:
                return self.room(count)
        return None

    def new_home(self, name: str, model: ir.View, shape: list[Expr]) -> ir.Array:
        """Its lengths are computed whether or not the path that needs it is taken."""
        frame, builder = self.frame, self.frame.builder
        calculus = frame.arithmetic(self.node).with_options(Options())

        def guarded(part: Expr) -> Expr:
            if isinstance(part, ir.Op) and part.name in ("add", "sub", "mul", "neg"):
                return replace(part, guard=calculus.overflow(INT))
            return part

        depth = len(builder.scope)
        with builder.inner() as declaration:
            lengths = [builder.pin(walk.rewrite(length, guarded), "length") for length in shape]
            natural = (n if builder.facts.is_natural(n) else build.op("max", n, 0) for n in lengths)
            view = elementwise.scratch(
                frame, tuple(natural), model.cell.type, self.node, shown_name(name)
            )
            opened = builder.scope[depth:]
        self.prologue += declaration
        builder.scope += opened
        self.homes.append(view.cell.array)
        self.spare.append((name, view.cell.array))
        return view.cell.array


class _Settling:
    """Brings one path's values into the forms that contexts are made of."""

    def __init__(self, contexts: Contexts, edge: Edge) -> None:
        self.contexts, self.frame, self.edge = contexts, contexts.frame, edge
        seen = (view for n, v in edge.names.items() if n in contexts.live for view in views_in(v))
        self.held = Counter(contexts.original(view.cell.array) for view in seen)
        self.moved: dict[ir.Array, ir.Array] = {}

    def context(self) -> Context:
        names = self.edge.names
        return tuple(self.value(n, n, names.get(n, UNBOUND)) for n in self.contexts.names)

    def value(self, name: str, part: str, value: Value) -> Value:
        if isinstance(value, tuple):
            return like(value, (self.value(name, f"{part}.{k}", v) for k, v in enumerate(value)))
        if isinstance(value, SCALARS):
            return self.carried(part, value)
        if isinstance(value, Union):
            place = self.frame.variable(part, form_of(value))
            self.frame.carry([Edge({part: value}, self.edge.slot)], part, place, self.contexts.node)
            return place
        if isinstance(value, ir.View):
            return self.view(name, part, _standard(value))
        if value != UNBOUND and (isinstance(value, Broken) or not self.frame.is_in_scope(value)):
            raise Unsettled({name: value if isinstance(value, Broken) else VARIES})
        return value

    def carried(self, part: str, value: Expr) -> Expr:
        variable = self.frame.variable(part, {value.type: ()})
        assert isinstance(variable, ir.Load)
        if value != variable:
            self.edge.slot.append(ir.Store(variable, value, join=True))
        return replace(variable, position=self.frame.at(self.contexts.node))

    def view(self, name: str, part: str, view: ir.View) -> ir.View:
        contexts, array = self.contexts, view.cell.array
        base = contexts.original(array)
        if base not in self.frame.builder.scope and base.contents is None:
            if base.layout or base in self.frame.unit.read_only:
                raise Unsettled({name: VARIES})
            if self.held[base] == 1 and all(map(contexts.outer, view.shape)):
                return _standard(build.whole(self.move(name, view)))
            if self.held[base] == 1 and not all(map(contexts.outer, base.shape)):
                view = ir.View(
                    ir.Load(array := self.move(name, view), view.axes), view.axes, view.shape
                )
            elif array is base:
                array = self.moved[base] = self.moved.get(base) or self.move(
                    name, build.whole(base)
                )
            else:
                raise Unsettled({name: VARIES})
        indices = []
        for axis, index in enumerate(view.cell.indices):
            terms = build.linear_terms(index)
            moving = {t: n for t, n in terms.items() if set(walk.variables(t)) & {*_AXES}}
            if (steps := contexts.outer(build.from_terms(moving))) is None:
                raise Unsettled({name: VARIES})
            start = build.subtract(index, build.from_terms(moving))
            start = contexts.outer(start) or self.carried(f"{part}.start{axis}", start)
            indices.append(build.add(start, steps))
        shape = [
            contexts.outer(n) or self.carried(f"{part}.length{k}", n)
            for k, n in enumerate(view.shape)
        ]
        if (
            array is not view.cell.array
            and view.shape == base.shape
            and all(map(contexts.outer, base.shape))
        ):
            shape = list(array.shape)
        return ir.View(ir.Load(array, tuple(indices), view.cell.position), view.axes, tuple(shape))

    def move(self, name: str, view: ir.View) -> ir.Array:
        contexts, frame = self.contexts, self.frame
        shape = [n for length in view.shape if (n := contexts.room(length)) and is_static(n)]
        if len(shape) < len(view.shape):
            raise Unsettled({name: _CHANGES_SHAPE})

        def fits(array: ir.Array) -> bool:
            is_alike = array.type == view.cell.type and len(array.shape) == len(shape)
            is_free = is_alike and not self.held[array] and array not in frame.unit.reshaped
            return is_free and all(map(frame.builder.facts.equal, array.shape, shape))

        spare = (array for _, array in sorted(contexts.spare, key=lambda pair: pair[0] != name))
        home = next(filter(fits, spare), None) or contexts.new_home(name, view, shape)
        self.held[home] += 1
        frame.unit.row_major.discard(home)
        if len(shape) == 1 and not _is_dense(frame, view):
            frame.unit.strided.add(home)
        with frame.builder.inner() as copy:
            target = build.whole(home)
            if not all(map(contexts.outer, view.shape)):
                at = frame.at(contexts.node)
                holds = build.all_of(map(partial(build.compare, "le"), view.shape, home.shape))
                frame.builder.emit(
                    ir.Check(holds, ir.Guard("bounds", f"{shown_name(name)} does not grow", at))
                )
                target = replace(target, shape=view.shape)
                contexts.fill_homes()
            elementwise.copy_cells(frame, target, view, contexts.node)
        self.edge.slot.append(copy)
        return home


def _is_dense(frame: Frame, vector: ir.View) -> bool:
    whole = build.whole(array := vector.cell.array)
    steps = [build.linear_terms(index).get(vector.axes[0]) for index in vector.cell.indices]
    is_run = steps == [*[None] * (len(steps) - 1), 1] and array is frame.unit.storage.original(
        array
    )
    return is_run and arrays.is_row_major(frame, whole)


def _standard(view: ir.View) -> ir.View:
    """With the same axes as any other, so that equal views compare equal."""
    axes = _AXES[: len(view.axes)]
    along = dict(zip(view.axes, axes, strict=True))
    indices = tuple(walk.substitute(index, along) for index in view.cell.indices)
    return ir.View(replace(view.cell, indices=indices), axes, view.shape)
