"""The variables that hold a name's numbers, and the stores that fill them where paths meet.

A name has one variable for each type that it takes. A union also has a flag for each case but the
first. Whatever nothing reads is dropped later, so that usually only `merged` is left:

    acc = 0.0                     acc: f32 = 0.0; is_f32 = False
    while ...: acc += x[i]        while ...: acc += x[i]; is_f32 |= True
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import reduce
from typing import TypeAlias

from sureloop.capture.groups import like, like_any, origin_of
from sureloop.capture.schemas import Cells, Pointer, Symbols
from sureloop.errors import Position
from sureloop.frontend.building import conditions
from sureloop.frontend.building.conversions import convert, select
from sureloop.frontend.building.draft import is_static
from sureloop.frontend.building.tags import Maybe, Words, is_a, maybe
from sureloop.frontend.building.values import (
    NO_NUMBER,
    NONE,
    NUMBERS,
    SCALARS,
    TOO_MANY,
    Broken,
    Case,
    Number,
    Union,
    Value,
)
from sureloop.frontend.numbers import unions
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.printer import show
from sureloop.language.types import BOOL, Type

Form: TypeAlias = "unions.Types | tuple[Form, ...] | Broken"  # what variables need, to hold a value
Supply: TypeAlias = Callable[[str, Type], ir.Array]  # the variable for an ending of the name

VARIES = Broken(TOO_MANY)
_WORDS = Pointer, Cells, Symbols
_OF_NONE = Broken("is None")  # only a pointer's or an optional value's can hold it


def form_of(value: Value) -> Form:
    if isinstance(value, tuple):
        return like(value, map(form_of, value))
    if value == NONE:
        return _OF_NONE
    if isinstance(value, NUMBERS):
        return unions.types_of(own for _, own in unions.alternatives(value))
    return value if isinstance(value, Broken) else VARIES


def is_regular(form: Form) -> bool:
    """Whether variables can hold it. So can they what has been refused, and is never read."""
    if isinstance(form, tuple):
        return all(map(is_regular, form))
    return isinstance(form, dict) or form == Broken()


def join_forms(left: Form, right: Form) -> Form:
    if isinstance(left, dict) and isinstance(right, dict):
        return unions.joined([left, right])
    if Broken() in (left, right):
        return Broken()
    if {} in (left, right) and is_regular(left) and is_regular(right):
        return left if right == {} else right
    if _OF_NONE in (left, right) or is_a(left, Maybe) or is_a(right, Maybe):
        return _join_optional(left, right)
    if isinstance(left, tuple) and isinstance(right, tuple) and len(left) == len(right):
        if is_a(left, *_WORDS) and is_a(right, *_WORDS):
            classes, given = left.tag.classes, (left.tag.schema, right.tag.schema)
            if classes.are_alike(*given):
                return left.having(tag=Words(classes.join(*given), classes))
        elif kind_of(left) == kind_of(right):
            made = like_any((left, right), map(join_forms, left, right))
            return made if is_regular(made) else _doubted(made, made)
    for own, other in ((left, right), (right, left)):
        if (origin := origin_of(own)) and is_a(other, Pointer):
            origin.demand()
    return _doubted(VARIES, left, right)


def kind_of(group: tuple[object, ...]) -> object:
    return type(group), len(group), getattr(group, "tag", None), getattr(group, "fields", ())


def _doubted(form: Form, *sources: Form) -> Form:
    for origin in filter(None, map(origin_of, sources)):
        origin.doubt()
    return form


def _join_optional(left: Form, right: Form) -> Form:
    """None and a number stay apart, in a context each, unless one side is optional already."""
    sides = [side for side in (left, right) if side != _OF_NONE]
    if not sides:
        return _OF_NONE
    inner = reduce(join_forms, (side[1] if is_a(side, Maybe) else side for side in sides))
    if is_a(inner, Pointer):
        return inner.having(
            tag=replace(inner.tag, schema=replace(inner.tag.schema, is_nullable=True))
        )
    is_optional = any(is_a(side, Maybe) for side in sides) and is_regular(inner)
    return maybe({BOOL: ()}, inner) if is_optional else _doubted(VARIES, *sides)


def as_held_by(value: Value, place: Value) -> Value:
    """With the parts of a variable whose form is a join of its own."""
    if is_a(place, Maybe) and not is_a(value, Maybe):
        return maybe(build.FALSE, _zeros(place[1])) if value == NONE else maybe(build.TRUE, value)
    if is_a(place, Pointer) and is_a(value, Maybe):
        return (select(value[0], value[1][0], build.ZERO),)
    return (build.ZERO,) if is_a(place, Pointer) and value == NONE else value


def _zeros(place: Value) -> Value:
    if isinstance(place, tuple):
        return like(place, map(_zeros, place))
    if isinstance(place, Union) and place.cases:
        return unions.constant_in(place.cases[0]) or _zeros(unions.symbol(place.cases[0]))
    return (
        convert(build.FALSE, place.type, build.WRAPS.position)
        if isinstance(place, SCALARS)
        else place
    )


def map_form(change: Callable[..., unions.Types], form: Form, *others: Form) -> Form:
    """It is regular, and a join of the others."""
    if isinstance(form, tuple):
        groups = [o if isinstance(o, tuple) and _is_alike(o, form) else form for o in others]
        return like(form, (map_form(change, *items) for items in zip(form, *groups, strict=True)))
    return change(form, *others) if isinstance(form, dict) else form


def _is_alike(one: tuple[Form, ...], other: tuple[Form, ...]) -> bool:
    return len(one) == len(other) and is_a(one, Maybe) == is_a(other, Maybe)


def unified(types: unions.Types, unify: unions.Unify | None) -> unions.Types:
    """A name of one type has a variable, even if it holds a constant."""
    if unify and types:
        return {reduce(unify, types): ()}
    return types if len(types) > 1 else dict.fromkeys(types, ())


def place_for(types: unions.Types, supply: Supply) -> Number:
    if not types:
        return NO_NUMBER
    type = unions.carrier(types) if len(types) > 1 else next(iter(types))
    cases: list[Case] = []
    for own, constant in unions.slots(types):
        is_needed = not constant and not unions.is_recoverable(own, type)
        flag = (
            ir.Load(supply(f" is {own}" + (f" {show(constant)}" if constant else ""), BOOL))
            if cases
            else build.TRUE
        )
        cases.append(Case(own, flag, ir.Load(supply("", own)) if is_needed else constant))
    return unions.assembled(cases, ir.Load(supply("", type)))


def arrays_of(value: Value) -> set[ir.Array]:
    if isinstance(value, tuple):
        return {array for item in value for array in arrays_of(item)}
    parts = walk.subexpressions(*unions.parts(value)) if isinstance(value, NUMBERS) else ()
    return {part.array for part in parts if isinstance(part, ir.Load)}


def read_at(value: Value, at: Position) -> Value:
    """Its variables, as they are read at a place in the source."""

    def placed(part: Expr) -> Expr:
        return ir.Load(part.array, part.indices, at) if isinstance(part, ir.Load) else part

    if isinstance(value, Union):
        return unions.rewritten(value, placed)
    return placed(value) if isinstance(value, ir.Load) else value


def stored(value: Union, supply: Supply, at: Position | None) -> tuple[Number, list[ir.Store]]:
    """The value in variables, and the stores that put it there."""
    if value == NO_NUMBER:
        return value, []
    place = place_for(unions.types_of(own for _, own in unions.alternatives(value)), supply)
    assert isinstance(place, Union)
    tests = [(unions.test_for(value, case), case.test) for case in place.cases]
    place = unions.with_tests(place, (own if is_static(own) else flag for own, flag in tests))
    assert isinstance(place, Union)
    assert isinstance(place.merged, ir.Load)
    first = ir.Store(ir.Load(place.merged.array, (), at), recarried(value, place.merged.type))
    return place, _in_order([first, *_side_stores(value, place, ())])


def recarried(value: Number, type: Type, at: Position = build.WRAPS.position) -> Expr:
    is_there = isinstance(value, Union) and value.merged.type == type
    return (
        value.merged if isinstance(value, Union) and is_there else unions.converted(value, type, at)
    )


def copies(
    value: Number, place: Number, at: Position, written: Collection[ir.Array] = ()
) -> list[ir.Store]:
    """Stores that are dropped if unread. The arrays in `written` have a value already."""
    merged = place.merged if isinstance(place, Union) else place
    if not isinstance(merged, ir.Load):
        return []
    stores = [ir.Store(merged, recarried(value, merged.type, at), join=True)]
    if isinstance(place, Union):
        stores += _side_stores(value, place, written)
    return _in_order([store for store in stores if store.value != store.target])


def _side_stores(value: Number, place: Union, written: Collection[ir.Array]) -> Iterable[ir.Store]:
    for number, case in enumerate(place.cases):
        test = unions.test_for(value, case)
        found = [option for option in unions.alternatives(value) if option[1].type == case.type]
        if isinstance(case.own, ir.Load) and (found or case.own.array not in written):
            # The checker cannot see that a variable is read only where its flag is set.
            filler = convert(build.FALSE, case.type, build.WRAPS.position)
            own = unions.first_of(found) if found else filler
            is_safe = test == build.TRUE or not walk.has_guard(own)
            yield ir.Store(case.own, own if is_safe else select(test, own, filler), join=True)
        if number and isinstance(flag := case.test, ir.Load):
            yield ir.Store(flag, _as_update(flag, test, flag.array in written), join=True)


def _as_update(flag: ir.Load, test: Expr, is_written: bool) -> Expr:
    """`flag | step` is a reduction, and so leaves the loop free to be reordered."""
    step = conditions.given(test, flag, False)
    guards = (e.guard for e in walk.subexpressions(step) if isinstance(e, ir.Op) and e.guard)
    if (
        (is_written or step != test)
        and test != flag
        and conditions.simplified(conditions.given(test, flag, True)) == build.TRUE
        and all(guard.kind == "bounds" for guard in guards)
    ):
        return ir.Op("or", (flag, step), BOOL)
    return test


def _in_order(stores: list[ir.Store]) -> list[ir.Store]:
    """Sequentialises a parallel copy. Only a cycle needs a temporary."""
    pending, done, last = [s for s in stores if not s.join or s.value != s.target], [], []
    while pending:
        reads = [arrays_of(store.value) for store in pending]
        free = (
            k
            for k, store in enumerate(pending)
            if not any(store.target.array in read for j, read in enumerate(reads) if j != k)
        )
        if (number := next(free, None)) is not None:
            done.append(pending.pop(number))
            continue
        store = pending.pop()
        held = ir.Load(ir.Array("t", store.target.type, is_artificial=True))
        done.append(ir.Store(held, store.value, store.join))
        last.append(ir.Store(store.target, held, store.join))
    return done + last
