"""Union types: numbers whose type depends on the path that was taken.

After `y = x[i] if c else 0.1` over f32 cells, `y` is an f32 where `c` holds and a Python float
elsewhere. The union keeps that test, and `merged`, which is its value in one type for all cases.
An operation reads `merged` if that provably changes nothing, and splitting.py decides that.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import TypeAlias

from sureloop.errors import Position, Refusal
from sureloop.frontend.building import conditions
from sureloop.frontend.building.conversions import convert, make, select
from sureloop.frontend.building.draft import is_static
from sureloop.frontend.building.facts import Facts
from sureloop.frontend.building.values import NO_NUMBER, Case, Number, Union
from sureloop.frontend.numbers.numbering import same_value
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL, FLOAT, INT, Type, promote

Types: TypeAlias = dict[Type, tuple[Expr, ...]]  # each with its values, if they are few constants
Alternative: TypeAlias = tuple[Expr, Expr]  # a test, and the value where it holds
Unify: TypeAlias = Callable[[Type, Type], Type]  # for code in which a name has one type

_CONSTANT_LIMIT = 3


def is_constant(value: Expr) -> bool:
    is_pair = isinstance(value, ir.Op) and value.name == "complex"
    return all(map(is_constant, walk.operands(value))) if is_pair else isinstance(value, ir.Const)


def alternatives(value: Number) -> list[Alternative]:
    if not isinstance(value, Union):
        return [(build.TRUE, value)]
    return [(case.test, value_in(value, case)) for case in value.cases]


def value_in(value: Union, case: Case) -> Expr:
    return case.own or recovered(value.merged, case.type)


def recovered(merged: Expr, type: Type) -> Expr:
    """Back in the type that it came from, so nothing can fail."""
    if type.is_complex or type.is_bool:
        return convert(merged, type, build.WRAPS.position)
    return merged if merged.type == type else make("cast", (merged,), type)


def types_of(values: Iterable[Expr]) -> Types:
    return joined({value.type: (value,) * is_constant(value)} for value in values)


def joined(parts: Iterable[Types]) -> Types:
    """Python's types come first, so that a flag is set by the step that leaves them."""
    found: Types = {}
    for type, values in (item for part in parts for item in part.items()):
        known = tuple(dict.fromkeys(found.get(type, ()) + values))
        is_few = values and found.get(type, values) and len(known) <= _CONSTANT_LIMIT
        found[type] = known if is_few else ()
    order = sorted(found, key=lambda t: (not t.weak, "biufc".index(t.kind), t.bits, t.format))
    return {type: found[type] for type in order}


def carrier(types: Types) -> Type:
    """The type of `merged`. Every case converts to it without fail, though some may round."""
    type = reduce(promote, types)
    ends = [build.constant_of(e) or 0 for e in types.get(INT, (build.ZERO,))]
    low, high = (min(ends), max(ends)) if ends else (INT.lowest, INT.highest)
    if not type.is_integer or (type.lowest <= low and high <= type.highest):
        return type
    return INT if INT.lowest <= low and max(high, type.highest) <= INT.highest else FLOAT


def is_recoverable(type: Type, merged: Type) -> bool:
    if type.strong == merged.strong:
        return True
    if type.kind in "biu":
        return merged.is_integer and merged.lowest <= type.lowest <= type.highest <= merged.highest
    return type.kind == merged.kind and not merged.is_narrow and type.bits < merged.bits


def assembled(cases: list[Case], merged: Expr) -> Number:
    """Of the cases that can occur. Their tests exclude each other, and one of them holds."""
    cases = [case for case in cases if case.test != build.FALSE]
    if len({case.type for case in cases}) == 1:
        return first_of([(c.test, c.own or recovered(merged, c.type)) for c in cases])
    first, *others = cases
    test = conditions.none_of(case.test for case in others)
    return Union((Case(first.type, test, first.own), *others), merged)


def gathered(
    options: list[Alternative], merge: Callable[[Type], Expr], unify: Unify | None = None
) -> Number:
    """`merge` gives the value of whichever option holds, converted to a type."""
    options = [(test, value) for test, value in options if test != build.FALSE]
    types = types_of(value for _, value in options)
    if not types:
        return NO_NUMBER
    if unify or len(types) == 1:
        return merge(reduce(unify or promote, types))
    merged, cases = merge(carrier(types)), []
    for type, constant in slots(types):
        own = [(test, value) for test, value in options if is_in(value, type, constant)]
        value = constant or (None if is_recoverable(type, merged.type) else first_of(own))
        cases.append(Case(type, conditions.any_of(test for test, _ in own), value))
    return assembled(cases, merged)


def slots(types: Types) -> list[tuple[Type, Expr | None]]:
    """A union has a case for each constant, and for each type that takes other values."""
    return [(type, own) for type, constants in types.items() for own in constants or [None]]


def is_in(value: Expr, type: Type, constant: Expr | None) -> bool:
    return value.type == type and constant in (None, value)


def constant_in(case: Case) -> Expr | None:
    return case.own if case.own and is_constant(case.own) else None


def first_of(options: list[Alternative]) -> Expr:
    (test, value), *rest = options
    other = first_of(rest) if rest else value
    return value if other == value else select(test, value, other)


def converted(value: Number, to: Type, at: Position) -> Expr:
    """As `convert` does with whichever case holds."""
    if not isinstance(value, Union):
        return convert(value, to, at)
    apart = [
        (test, convert(own, to, at))
        for case, (test, own) in zip(value.cases, alternatives(value), strict=True)
        if not _converts_alike(case, value.merged.type, to, at)
    ]
    if not apart or len(apart) < len(value.cases):
        apart.append((build.TRUE, convert(value.merged, to, at)))
    return first_of(apart)


def symbol(case: Case) -> Expr:
    """The case's constant, or else what stands for any value of its type."""
    return constant_in(case) or ir.Load(ir.Array("case", case.type))


def _converts_alike(case: Case, merged: Type, to: Type, at: Position) -> bool:
    value = symbol(case)
    try:
        return same_value(convert(value, to, at), convert(convert(value, merged, at), to, at))
    except Refusal:
        return False


def is_exact(value: Union, at: Position) -> bool:
    """Whether `merged` always equals the number."""
    type = value.merged.type
    return all(
        case.type.strong == type.strong
        or same_value(own := symbol(case), _real(convert(own, type, at), own))
        for case in value.cases
    )


def _real(value: Expr, model: Expr) -> Expr:
    return walk.operands(value)[0] if value.type.is_complex > model.type.is_complex else value


def truth(value: Number, at: Position) -> Expr:
    is_bool = isinstance(value, Union) and value.merged.type.is_bool
    return value.merged if isinstance(value, Union) and is_bool else converted(value, BOOL, at)


def selected(
    condition: Expr, chosen: Number, other: Number, at: Position, unify: Unify | None = None
) -> Number:
    """`chosen if condition else other`."""
    if NO_NUMBER in (chosen, other):
        return other if chosen == NO_NUMBER else chosen
    if isinstance(condition, ir.Const):
        return chosen if condition.value else other

    def merge(type: Type) -> Expr:
        first, second = (converted(value, type, at) for value in (chosen, other))
        if type.is_bool and second == ir.Const(False, type):
            return ir.Op("both", (condition, first), type)
        if type.is_bool and first == ir.Const(True, type):
            return ir.Op("either", (condition, second), type)
        return select(condition, first, second)

    options = [
        (build.all_of([side, test]), value)
        for side, number in ((condition, chosen), (build.negate(condition), other))
        for test, value in alternatives(number)
    ]
    return gathered(options, merge, unify)


def parts(value: Number) -> list[Expr]:
    if not isinstance(value, Union):
        return [value]
    return [value.merged, *(e for case in value.cases for e in (case.test, case.own) if e)]


def rewritten(value: Union, rule: Callable[[Expr], Expr]) -> Union:
    cases = (
        Case(c.type, walk.rewrite(c.test, rule), c.own and walk.rewrite(c.own, rule))
        for c in value.cases
    )
    return Union(tuple(cases), walk.rewrite(value.merged, rule))


def with_tests(value: Union, tests: Iterable[Expr]) -> Number:
    cases = [Case(case.type, test, case.own) for case, test in zip(value.cases, tests, strict=True)]
    settled = [case for case in cases if case.test == build.TRUE]
    return assembled(settled or cases, value.merged)


def pruned(value: Union, facts: Facts) -> Number:
    """Without the cases that the facts rule out."""
    tests = [case.test for case in value.cases]
    for atom in filter(is_static, conditions.atoms(build.all_of(tests))):
        if (holds := facts.truth(atom)) is not None:
            tests = [conditions.given(test, atom, holds) for test in tests]
    return with_tests(value, tests)


def test_for(value: Number, case: Case) -> Expr:
    """Whether the value falls under a case of another union."""
    wanted = case.type, constant_in(case)
    return conditions.any_of(test for test, own in alternatives(value) if is_in(own, *wanted))
