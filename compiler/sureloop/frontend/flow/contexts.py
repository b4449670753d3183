"""The contexts of one place where paths meet. See rebinding.py."""

import ast
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial

from sureloop.capture.groups import like
from sureloop.capture.signature import RANK_LIMIT
from sureloop.capture.snapshot import Options
from sureloop.frontend.building.draft import Draft, Nested
from sureloop.frontend.building.values import (
    Choice,
    Value,
    bounds_in,
    map_bounds,
    views_in,
)
from sureloop.frontend.flow import loans
from sureloop.frontend.frame import Frame, Names, shown_name
from sureloop.frontend.indexing import elementwise
from sureloop.frontend.inference.aliasing import Site
from sureloop.frontend.numbers.variables import VARIES
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT

CONTEXT_LIMIT = 8
AXES = tuple(ir.Var(f"i{axis}") for axis in range(RANK_LIMIT))

Context = tuple[Value, ...]
Dynamic = dict[str, frozenset[int]]  # each name with the axes whose lengths are known to vary


class Unsettled(Exception):
    """`dynamic` has the broken names that may settle if they are dynamic, on those axes."""

    def __init__(self, broken: Names, dynamic: Dynamic | None = None) -> None:
        self.broken, self.dynamic = broken, dynamic or {}

    def widen(self, dynamic: Dynamic) -> bool:
        """Whether it is worth another try."""
        before = dict(dynamic)
        for name, axes in self.dynamic.items():
            dynamic[name] = dynamic.get(name, axes) | axes
        return dynamic != before


def varies(name: str, axes: Iterable[int] = ()) -> Unsettled:
    return Unsettled({name: VARIES}, {name: frozenset(axes)})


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

    def read(expr: Expr) -> Expr:
        return walk.rewrite(expr, lambda e: frame.builder.pin(e) if isinstance(e, ir.Load) else e)

    if not isinstance(value, ir.View):
        return map_bounds(value, lambda _, bound: read(bound))
    value = loans.borrowed(frame, value)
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
    return lifted if all(v in scope or v in AXES for v in walk.variables(lifted)) else None


class Contexts:
    """The builder must stand where the paths meet. `prologue` goes before they part."""

    def __init__(
        self, frame: Frame, names: list[str], live: Collection[str], node: ast.AST, dynamic: Dynamic
    ) -> None:
        self.dynamic = dynamic
        self.templates: list[tuple[str, ir.Array]] = []  # of its slots, each with its first name
        self.frame, self.names, self.live, self.node = frame, names, live, node
        self.original, self.owner = frame.unit.storage.original, frame.unit.owner
        self.storage: dict[ir.Array, str] = {}  # each with the part that has it; see by_value.py
        for name in names:
            if self.site(name) in frame.unit.aliasing.policy.moved:
                dynamic.setdefault(name, frozenset())
        self.found: list[Context] = []
        self.spare: list[tuple[str, ir.Array]] = []  # each with a name that has held it
        self.held: list[tuple[str, ir.Array]] = []  # the same, whoever else may see them
        self.homes: list[ir.Array] = []
        self.filled = 0
        self.prologue: Draft = []

    def site(self, name: str) -> Site:
        return self.frame.at(self.node), shown_name(name)

    def is_own(self, array: ir.Array) -> bool:
        """Whether only this function's names can see it, and any other array would do as well."""
        frame, unit = self.frame, self.frame.unit
        others = frame.borrowed, unit.looped_over, unit.read_only, unit.reshaped
        is_plain = not array.intent and array.bound is None and not array.layout
        seen = (self.owner(a) for other in others for a in other if isinstance(a, ir.Array))
        return is_plain and array in frame.builder.scope and self.owner(array) not in seen

    def choices(self, selector: Expr, contexts: list[Context]) -> Names:
        found: Names = {}
        for name, options in zip(self.names, zip(*contexts, strict=True), strict=True):
            views = views_in(options)
            parts = [e for view in views for e in (*view.cell.indices, *view.shape)]
            is_settled = (
                options.count(options[0]) == len(options)
                and not walk.reads_memory(*parts, *bounds_in(options))
                and not any(view.cell.array in self.frame.unit.slots for view in views)
            )
            found[name] = options[0] if is_settled else Choice(selector, options)
        return found

    def fill_homes(self) -> None:
        """The checker cannot see what is written, if a selector or a length is a variable."""
        with self.frame.builder.inner() as zeros:
            for home in self.homes[self.filled :]:
                elementwise.fill_with_zeros(self.frame, home, self.node)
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
            view = elementwise.home(
                frame, tuple(natural), model.cell.type, self.node, shown_name(name)
            )
            opened = builder.scope[depth:]
        self.prologue += declaration
        builder.scope += opened
        self.homes.append(view.cell.array)
        self.spare.append((name, view.cell.array))
        return view.cell.array
