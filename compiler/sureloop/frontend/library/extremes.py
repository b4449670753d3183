"""Python's `min` and `max`, which give one of their operands as it is, in its own type."""

import ast
from collections.abc import Callable
from functools import partial, reduce
from itertools import product

from sureloop.frontend.building import conditions
from sureloop.frontend.building.conversions import convert
from sureloop.frontend.building.values import NO_NUMBER, NONE, Number, Union, Value
from sureloop.frontend.flow import splitting
from sureloop.frontend.frame import Frame
from sureloop.frontend.library.entries import Site
from sureloop.frontend.numbers import unions, variables
from sureloop.frontend.numbers.arithmetic import Arithmetic
from sureloop.frontend.numbers.numbering import same_value
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import Type, promote


def _extreme(name: str, site: Site, *args: Value) -> Value:
    items = args[0] if len(args) == 1 and isinstance(args[0], tuple) else args
    numbers = [site.frame.any_number(item, site.node) for item in items or [NONE]]
    return reduce(partial(_of_two, site.frame, site.node, name), numbers)


def _of_two(frame: Frame, node: ast.AST, name: str, first: Number, second: Number) -> Number:
    """The second wins only if it is strictly beyond the first."""
    if NO_NUMBER in (first, second):
        return second if first == NO_NUMBER else first
    calculus, at, beyond = frame.arithmetic(node), frame.at(node), "lt" if name == "min" else "gt"
    if sum(len(conditions.atoms(build.all_of(_tests(n)))) for n in (first, second)) > 4:
        first, second = _held(frame, first), _held(frame, second)
    pairs = list(product(unions.alternatives(first), unions.alternatives(second)))
    types = unions.types_of(own for pair in pairs for _, own in pair)
    for type in types:
        calculus.require_real(type)

    def merge(type: Type) -> Expr:
        return calculus.extreme(name, *(variables.recarried(n, type, at) for n in (first, second)))

    if len(types) == 1 or frame.unify:
        return merge(reduce(frame.unify or promote, types))
    if not _is_ordered_alike(frame, node, beyond, first, second, unions.carrier(types)):
        first, second = _held(frame, first), _held(frame, second)
        wins = splitting.split(
            frame,
            lambda plain: calculus.compare(beyond, *(frame.number(v, node) for v in plain)),
            [second, first],
            node,
        )
        return unions.selected(unions.truth(frame.any_number(wins, node), at), second, first, at)
    options = []
    for (one, a), (other, b) in pairs:
        # A constant that won a tie would hide the other's share of the derivative.
        yields = frame.builder.derivative_order and unions.is_constant(a) and b.type.is_float
        wins = calculus.compare(f"{beyond[0]}e" if yields else beyond, b, a)
        options.append((conditions.all_of([one, other, wins]), b))
        options.append((conditions.all_of([one, other, build.negate(wins)]), a))
    possible = unions.types_of(own for test, own in options if test != build.FALSE)
    if unions.carrier(possible) == unions.carrier(types):
        return unions.gathered(options, merge)
    first, second = _held(frame, first), _held(frame, second)
    return unions.gathered(
        options,
        lambda type: unions.first_of(
            [(t, convert(v, type, at)) for t, v in options if t != build.FALSE]
        ),
    )


def _tests(value: Number) -> list[Expr]:
    return [test for test, _ in unions.alternatives(value)]


def _held(frame: Frame, value: Number) -> Number:
    held = frame.hold(value)
    assert isinstance(held, ir.Const | ir.Var | ir.Load | ir.Op | Union)
    return held


def _is_ordered_alike(
    frame: Frame, node: ast.AST, beyond: str, first: Number, second: Number, carrier: Type
) -> bool:
    """Whether the carrier picks the same number.

    Python compares its own numbers exactly, and rounding keeps their order. It may make a tie,
    which shows only between 0.0 and -0.0.
    """
    calculus = frame.arithmetic(node)
    with frame.trying() as draft:
        is_alike = all(
            (a.type.weak and b.type.weak and not _may_tie_at_zero(calculus, a, b, carrier))
            or same_value(
                calculus.compare(beyond, b, a),
                calculus.compare(
                    beyond, calculus.convert(b, carrier), calculus.convert(a, carrier)
                ),
            )
            for a, b in product(_symbols(first), _symbols(second))
        )
    return is_alike and not draft


def _may_tie_at_zero(calculus: Arithmetic, a: Expr, b: Expr, carrier: Type) -> bool:
    if not carrier.is_float or carrier.bits == 64 or calculus.options.fast:
        return False

    def rounded(value: Expr) -> object:
        return getattr(calculus.convert(value, carrier), "value", None)

    def may_vanish(value: Expr) -> bool:
        is_zero = isinstance(value, ir.Const) and not value.value
        return value.type.is_float and not is_zero and not rounded(value)

    return (may_vanish(a) and not rounded(b)) or (may_vanish(b) and not rounded(a))


def _symbols(value: Number) -> list[Expr]:
    return list(map(unions.symbol, value.cases)) if isinstance(value, Union) else [value]


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "builtins.min": partial(_extreme, "min"),
    "builtins.max": partial(_extreme, "max"),
}
