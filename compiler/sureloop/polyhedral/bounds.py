"""From sets back to IR expressions: loop bounds, conditions and boxes."""

from collections.abc import Sequence
from functools import partial, reduce

import islpy as isl

from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT
from sureloop.polyhedral.sets import (
    DIMENSION,
    PARAMETER,
    Points,
    name_of,
    union,
    variable_named,
    whole,
)

_LIMITS_KEPT = 3


class Unbounded(Exception):
    """A set does not limit a variable."""


def conditions(points: Points) -> list[Expr]:
    """Conditions that together describe the set exactly."""
    pieces = pieces_of(points)
    return pieces[0] if len(pieces) == 1 else [build.any_of(map(build.all_of, pieces))]


def pieces_of(points: Points) -> list[list[Expr]]:
    """The set is where all the comparisons of some piece hold."""
    return [
        [_comparison(constraint) for constraint in piece.get_constraints()]
        for piece in points.raw.compute_divs().get_basic_sets()
    ]


def limits(points: Points, var: ir.Var, context: Points) -> tuple[Expr, Expr]:
    """A start and a stop, in the set's other variables, between which the variable lies."""
    pieces = [side for side in _sides(points, var, context) if side != ([], [])]
    if not pieces:
        return build.ZERO, build.ZERO
    ends = []
    for side, (tightest, loosest) in enumerate((("max", "min"), ("min", "max"))):
        lists = [piece[side] for piece in pieces]
        if not all(lists):
            raise Unbounded(var.name)
        shared = [bound for bound in lists[0] if all(bound in other for other in lists)]
        rests = [[bound for bound in bounds if bound not in shared] for bounds in lists]
        if all(rests):
            shared.append(_extreme(loosest, [_extreme(tightest, rest) for rest in rests]))
        ends.append(_extreme(tightest, shared))
    return ends[0], ends[1]


def starts(points: Points, var: ir.Var, context: Points) -> list[Expr]:
    """Expressions that the variable is never below."""
    return [start for lower, _ in _sides(points.hull(), var, context) for start in lower]


def only_value(points: Points, var: ir.Var) -> Expr | None:
    """The variable in terms of the others, where they fix it."""
    at = points.raw.find_dim_by_name(PARAMETER, name_of(var))
    if at < 0:
        return None
    values = points.raw.from_params().move_dims(DIMENSION, 0, PARAMETER, at, 1)
    if not values.is_singleton():
        return None
    value: Expr | None = None
    for domain, piece in values.lexmin_pw_multi_aff().get_pw_aff(0).coalesce().get_pieces():
        divisor = piece.get_denominator_val()
        own = _divide(build.from_terms(_terms(piece.scale_val(divisor))), whole(divisor))
        test = build.all_of(conditions(Points(domain.params())))
        value = own if value is None or value == own else ir.Op("select", (test, own, value), INT)
    return value


def loosened(points: Points, indices: Sequence[ir.Var]) -> Points:
    """A set that holds this one, with only the simplest few limits on each of some nested indices.

    Projection multiplies limits, and most of them save no more than an empty inner loop.
    """
    pieces = []
    for piece in points.raw.remove_divs().remove_redundancies().get_basic_sets():
        sides: dict[object, list[tuple[int, int, isl.Constraint]]] = {}
        for number, constraint in enumerate(piece.get_constraints()):
            terms = _terms(constraint.get_aff())
            terms.pop(build.ONE, 0)
            last = next((index for index in reversed(indices) if index in terms), None)
            side = number if constraint.is_equality() or not last else (last, terms[last] > 0)
            sides.setdefault(side, []).append((len(terms), number, constraint))
        kept = isl.BasicSet.universe(piece.get_space())
        for ranked in sides.values():
            for _, _, constraint in sorted(ranked)[:_LIMITS_KEPT]:
                kept = kept.add_constraint(constraint)
        pieces.append(Points(isl.Set.from_basic_set(kept)))
    return union(pieces)


def _extreme(name: str, values: list[Expr]) -> Expr:
    return reduce(partial(build.op, name), dict.fromkeys(values))


def _sides(points: Points, var: ir.Var, context: Points) -> list[tuple[list[Expr], list[Expr]]]:
    known = context.raw.remove_divs().simple_hull()
    sides = []
    for piece in _plain_in(var, (points & context).raw.coalesce()).coalesce().get_basic_sets():
        if piece.is_empty():
            continue
        aligned = known.align_params(piece.get_space())
        lower, upper = [], []
        for constraint in piece.align_params(aligned.get_space()).gist(aligned).get_constraints():
            terms = _terms(constraint.get_aff())
            slope = terms.pop(var, 0)
            for sign in (1, -1) if constraint.is_equality() else (1,):
                rest = build.scale(build.from_terms(terms), sign)
                factor = abs(slope)
                if sign * slope > 0:
                    lower.append(_divide(build.subtract(factor - 1, rest), factor))
                elif slope:
                    upper.append(_divide(build.add(rest, factor), factor))
        if not lower or not upper:
            raise Unbounded(var.name)
        sides.append((lower, upper))
    return sides


def _plain_in(var: ir.Var, raw: isl.Set) -> isl.Set:
    """Keeps only the quotients that are known, and that do not mention the variable."""
    at = raw.find_dim_by_name(PARAMETER, name_of(var))
    if at < 0 or raw.n_basic_set() > 1:
        return raw.remove_divs()
    return raw.remove_unknown_divs().remove_divs_involving_dims(PARAMETER, at, 1)


def _divide(dividend: Expr, divisor: int) -> Expr:
    if (value := build.constant_of(dividend)) is not None:
        return build.integer(value // divisor)
    return dividend if divisor == 1 else build.op("floordiv", dividend, divisor)


def _comparison(constraint: isl.Constraint) -> Expr:
    terms = _terms(constraint.get_aff())
    left = build.from_terms({term: c for term, c in terms.items() if c > 0})
    right = {term: -c for term, c in terms.items() if c < 0}
    if constraint.is_equality():
        return build.compare("eq", left, build.from_terms(right))
    strict = right.get(build.ONE) == 1
    if strict:
        del right[build.ONE]
    return build.compare("gt" if strict else "ge", left, build.from_terms(right))


def _terms(value: isl.Aff) -> dict[Expr, int]:
    """Of a value with no denominator."""
    terms: dict[Expr, int] = {}
    for at in range(value.dim(PARAMETER)):
        if coefficient := whole(value.get_coefficient_val(PARAMETER, at)):
            terms[build.as_int(variable_named(value.get_dim_name(PARAMETER, at)))] = coefficient
    for at in range(value.dim(isl.dim_type.div)):
        if coefficient := whole(value.get_coefficient_val(isl.dim_type.div, at)):
            fraction = value.get_div(at)
            divisor = fraction.get_denominator_val()
            dividend = build.from_terms(_terms(fraction.scale_val(divisor)))
            terms[_divide(dividend, whole(divisor))] = coefficient
    if constant := whole(value.get_constant_val()):
        terms[build.ONE] = constant
    return terms
