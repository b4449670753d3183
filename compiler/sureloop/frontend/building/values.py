"""What a Python expression stands for while a kernel is read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from sureloop.capture import schemas
from sureloop.capture.class_names import shown_class
from sureloop.capture.classes import ClassRef
from sureloop.capture.groups import (
    Constants,
    Drawing,
    Listed,
    OfClass,
    Opaque,
    Record,
    Structured,
    Text,
    Timed,
)
from sureloop.capture.snapshot import Forward, Snapshot, Unusable, library_name
from sureloop.frontend.building import tags
from sureloop.frontend.building.array_ir import Node, cell
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import Type

Value: TypeAlias = (
    "Expr | ir.View | Ragged | Elementwise | Slice | tuple[Value, ...] | Sequence | Static"
    "| Choice | Union | Broken"
)

SCALARS = (ir.Const, ir.Var, ir.Load, ir.Op)


@dataclass(frozen=True)
class Case:
    """`own` is its value, if the merged one does not give that. It is safe only under `test`."""

    type: Type
    test: Expr
    own: Expr | None


@dataclass(frozen=True)
class Union:
    """A number whose type depends on the path. See unions.py."""

    cases: tuple[Case, ...]
    merged: Expr


Number: TypeAlias = Expr | Union
NUMBERS = (*SCALARS, Union)
NO_NUMBER = Union((), build.FALSE)  # what a name holds before any type is known for it


@dataclass(frozen=True)
class Static:
    """A function, type, string, None or the like, which exists only during compilation."""

    value: object

    def __eq__(self, other: object) -> bool:
        """NumPy's float64 dtype equals None, a class and a string."""
        is_alike = isinstance(other, Static) and type(self.value) is type(other.value)
        return is_alike and bool(self.value == other.value)  # type: ignore[attr-defined]

    def __hash__(self) -> int:
        return hash(type(self.value))


NONE = Static(None)


@dataclass(frozen=True, eq=False)
class Elementwise:
    """An array that is not in memory. It is used once, and before anything is stored.

    `keep` stores it, in a temporary of a given name.
    """

    node: Node
    keep: Callable[[str], ir.View]

    @property
    def shape(self) -> tuple[Expr, ...]:
        return self.node.shape

    @property
    def type(self) -> Type:
        return self.node.type.strong

    def item(self, at: tuple[Expr, ...]) -> Expr:
        return cell(self.node, at)


ARRAYS = (ir.View, Elementwise)


@dataclass(frozen=True)
class Ragged:
    """A ragged array, or a row of one whose own items are rows."""

    array: ir.Array
    indices: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Slice:
    start: Expr | None
    stop: Expr | None
    step: Expr | None


@dataclass(frozen=True)
class Progression:
    """The items of a range. Each lies between its ends, whose difference did not overflow."""

    first: Expr = build.ZERO
    step: Expr = build.ONE

    def __call__(self, index: Expr) -> Expr:
        if self == Progression():
            return index
        if (stride := build.constant_of(self.step)) is not None:
            return build.add(self.first, build.scale(index, stride))
        return build.op("add", self.first, build.op("mul", index, self.step))


@dataclass(frozen=True)
class Sequence:
    """Something to loop over: `item(k)` for each k from `start` up to `stop`.

    An iterator, such as `zip` gives, is used up by the first loop over it.
    """

    start: Expr
    stop: Expr
    item: Callable[[Expr], Value]
    claimed: bool = False
    is_iterator: bool = False
    is_of_tuple: bool = False
    claim: ir.Claim = ir.Claim.REQUIRED
    # A loop that writes to one of these regions must ask before each item whether there is one.
    watched: tuple[ir.Array, ...] = ()
    has_item: Callable[[Expr], Expr] | None = None


@dataclass(frozen=True)
class Broken:
    """What a name holds when it cannot be used. With no reason, that was reported already."""

    reason: str | None = None
    fix: str = "bind it before the branch or loop, to a copy if need be, and store into it"


UNBOUND = Broken("has no value")
TOO_MANY = "holds too many different arrays, functions or kinds of value on different paths"


@dataclass(frozen=True)
class Choice:
    """What a name holds in each context, by the selector's value. See rebinding.py."""

    selector: Expr
    options: tuple[Value, ...]


def views_in(value: Value) -> list[ir.View]:
    items = value.options if isinstance(value, Choice) else value
    if isinstance(items, tuple):
        return [view for item in items for view in views_in(item)]
    return [value] if isinstance(value, ir.View) else []


def map_bounds(value: Value, change: Callable[[str, Expr], Expr]) -> Value:
    """Changes each integer of a slice or a range, which it names. Other values stay."""
    match value:
        case Slice():
            return Slice(*(bound and change(name, bound) for name, bound in vars(value).items()))
        case Sequence(start, stop, Progression(first, step) as item):
            if item != Progression():
                item = Progression(change("first", first), change("step", step))
            return replace(
                value, start=change("start", start), stop=change("stop", stop), item=item
            )
    return value


def bounds_in(value: Value) -> list[Expr]:
    found: list[Expr] = []

    def note(_: str, bound: Expr) -> Expr:
        found.append(bound)
        return bound

    for item in value if isinstance(value, tuple) else ():
        found += bounds_in(item)
    map_bounds(value, note)
    return found


class Unreached(Exception):
    """A check that always fails has been emitted, so the rest of the path is not read."""


class AlreadyReported(Exception):
    """A statement fails only because an earlier one did."""


def describe(value: Value) -> str:
    match value:
        case ir.View() | Elementwise():
            return "an array"
        case Ragged():
            return "a ragged array"
        case Slice():
            return "a slice"
        case Opaque():
            return _described(value)
        case Listed():
            return "a list"
        case Record():
            return f"a {shown_class(value.tag)}"
        case tuple():
            return "a tuple"
        case Static(ClassRef(name)):
            return f"the class {shown_class(name)}"
        case Sequence():
            return "a range or an iterator"
        case Static(Unusable(description)):
            return description
        case Static(Snapshot() | Forward()):
            return "a function"
        case Static(thing):
            return library_name(thing) or repr(thing)
        case Broken() | Choice():
            return "unusable"
        case Union(cases):
            return f"a number ({' or '.join(str(case.type) for case in cases)})"
    return f"a number ({value.type})"


def _described(value: Opaque) -> str:
    match value.tag:
        case tags.Words(schemas.Pointer(target), classes):
            return f"a {classes.described(target)}"
        case tags.Words(schemas.Symbols(family)):
            return f"a {shown_class(family)}" if family else "a string"
        case tags.Maybe():
            return f"{describe(value[1])} or None"
        case OfClass(name):
            return f"a {shown_class(name)}"
        case Constants(form):
            return f"a global {form}"
        case Structured(is_element=is_element):
            return "a record" if is_element else "an array of records"
        case Drawing():
            return "a random generator"
        case Timed(dtype):
            return f"{'an array of' if isinstance(value[0], ARRAYS) else 'a'} {dtype}"
        case tags.DictView(what):
            return f"a dict's {what}"
    words = {
        tags.Words: "an array",
        tags.Relative: "a stencil's array",
        tags.Generator: "a generator",
        Text: "a string",
    }
    return words.get(type(value.tag), "a function")
