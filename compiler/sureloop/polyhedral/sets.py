"""Sets of integer values of named variables. This file and three beside it are all that use isl.

Every variable is one of isl's parameters, so a relation is just a set that mentions more of them.
"""

import itertools
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from weakref import WeakKeyDictionary, WeakValueDictionary

import islpy as isl

from sureloop.ir.nodes import Var

CONTEXT = isl.Context()
PARAMETER, DIMENSION = isl.dim_type.param, isl.dim_type.set

_SMALL_FACTOR = 8

_lock = threading.RLock()
_numbers = itertools.count()
_names: WeakKeyDictionary[Var, str] = WeakKeyDictionary()
_variables: WeakValueDictionary[str, Var] = WeakValueDictionary()


class OutOfBudget(Exception):
    """isl took more operations than it was allowed."""


class IslFailure(RuntimeError):
    """isl refused a question for another reason than its budget, which is a fault in sureloop."""


@contextmanager
def budget(operations: int) -> Iterator[None]:
    """Limits isl by a count and not by a clock, so that every machine gets the same answer."""
    with _lock:
        outer = CONTEXT.get_max_operations()
        CONTEXT.reset_operations()
        CONTEXT.set_max_operations(operations)
        try:
            yield
        except isl.Error as error:
            if _is_spent():
                raise OutOfBudget(str(error)) from None
            raise IslFailure(str(error)) from error
        finally:
            CONTEXT.reset_operations()
            CONTEXT.set_max_operations(outer)


def _is_spent() -> bool:
    """Then every allocation fails. The message cannot tell, as a later error may replace it."""
    try:
        isl.Val.zero(CONTEXT)
    except isl.Error:
        return True
    return False


def _after_fork() -> None:
    """A thread that was inside `budget` does not exist in the child, so it will never leave."""
    global _lock
    _lock = threading.RLock()
    CONTEXT.set_max_operations(0)


os.register_at_fork(after_in_child=_after_fork)


def name_of(var: Var) -> str:
    if (name := _names.get(var)) is None:
        name = _names[var] = f"v{next(_numbers)}"
        _variables[name] = var
    return name


def variable_named(name: str | None) -> Var:
    assert name
    return _variables[name]


def number(value: int) -> isl.Val:
    return isl.Val.read_from_str(CONTEXT, str(value))


class Points:
    __slots__ = ("raw",)

    def __init__(self, raw: isl.Set) -> None:
        self.raw = raw

    def __and__(self, other: "Points") -> "Points":
        if self is ALL or other is ALL:
            return other if self is ALL else self
        return Points(self.raw.intersect(other.raw))

    def __or__(self, other: "Points") -> "Points":
        if self is NONE or other is NONE:
            return other if self is NONE else self
        return Points(self.raw.union(other.raw).coalesce())

    def __sub__(self, other: "Points") -> "Points":
        if other is ALL or other is NONE:
            return NONE if other is ALL else self
        return Points(self.raw.subtract(other.raw))

    def __le__(self, other: "Points") -> bool:
        return self.raw.is_subset(other.raw)

    def __bool__(self) -> bool:
        return not self.raw.is_empty()

    def _position(self, var: Var) -> int:
        return self.raw.find_dim_by_name(PARAMETER, name_of(var))

    def mentions(self, var: Var) -> bool:
        at = self._position(var)
        return at >= 0 and self.raw.involves_dims(PARAMETER, at, 1)

    def for_some(self, variables: Iterable[Var]) -> "Points":
        """What is left when the variables may take any value that suits."""
        raw = self.raw
        for var in variables:
            if (at := raw.find_dim_by_name(PARAMETER, name_of(var))) >= 0:
                raw = raw.project_out(PARAMETER, at, 1)
        return self if raw is self.raw else Points(raw.coalesce())

    def only(self, variables: Iterable[Var]) -> "Points":
        """What is left when all others may take any value that suits."""
        raw, kept = self.raw, set(map(name_of, variables))
        for at in reversed(range(raw.dim(PARAMETER))):
            if raw.get_dim_name(PARAMETER, at) not in kept:
                raw = raw.project_out(PARAMETER, at, 1)
        return Points(raw.coalesce())

    def for_all(self, var: Var, domain: "Points") -> "Points":
        return ALL - (domain - self).for_some([var])

    def rename(self, names: Mapping[Var, Var]) -> "Points":
        """The new variables must be unknown to the set."""
        raw = self.raw
        for old, new in names.items():
            if (at := self._position(old)) >= 0:
                assert self._position(new) < 0
                raw = raw.set_dim_name(PARAMETER, at, name_of(new))
        return self if raw is self.raw else Points(raw)

    def given(self, context: "Points") -> "Points":
        """A simpler set that agrees with this one inside the context."""
        return Points(self.raw.gist(context.raw).coalesce())

    def pruned(self) -> "Points":
        """The same set, with no constraint that the others imply."""
        return Points(self.raw.remove_redundancies())

    def disjoint(self) -> "Points":
        """The same set, in pieces that share no point."""
        return Points(self.raw.compute_divs().make_disjoint())

    def with_equalities(self) -> "Points":
        """The same set, with the equalities that it implies said outright."""
        return Points(self.raw.detect_equalities())

    def relaxed(self) -> "Points":
        """A set that holds this one, and has no strides."""
        return Points(self.raw.remove_divs().remove_redundancies().coalesce())

    def hull(self) -> "Points":
        """A convex set that holds this one."""
        return Points(isl.Set.from_basic_set(self.raw.remove_divs().simple_hull()))

    def tight_hull(self) -> "Points":
        """The least convex set that holds this one, if its pieces are tiled alike, or else `hull`.

        Across tilings isl works with huge numbers for seconds, which no budget counts.
        """
        raw = self.raw.remove_divs()
        if len(set(map(_tiled_variables, raw.get_basic_sets()))) > 1:
            return self.hull()
        return Points(isl.Set.from_basic_set(raw.polyhedral_hull()))

    def couples(self, first: Var, second: Var) -> bool:
        """Whether one constraint mentions both."""
        places = [self._position(first), self._position(second)]
        return min(places) >= 0 and any(
            all(constraint.involves_dims(PARAMETER, at, 1) for at in places)
            for piece in self.pruned().raw.compute_divs().get_basic_sets()
            for constraint in piece.get_constraints()
        )

    def ordered(self, first: Sequence[Var]) -> isl.Set:
        """As a set with no parameters, whose dimensions start with the given variables."""
        space = isl.Space.params_alloc(CONTEXT, len(first))
        for at, var in enumerate(first):
            space = space.set_dim_name(PARAMETER, at, name_of(var))
        raw = self.raw.align_params(space).from_params()
        return raw.move_dims(DIMENSION, 0, PARAMETER, 0, raw.dim(PARAMETER))

    def greatest(self, variables: Sequence[Var]) -> "Points":
        """For each value of the others, only the lexicographically last value of these."""
        space = isl.Space.params_alloc(CONTEXT, len(variables))
        for at, var in enumerate(variables):
            space = space.set_dim_name(PARAMETER, at, name_of(var))
        raw = self.raw.align_params(space).from_params()
        raw = raw.move_dims(DIMENSION, 0, PARAMETER, 0, len(variables)).lexmax()
        for at, var in enumerate(variables):
            raw = raw.set_dim_name(DIMENSION, at, name_of(var))
        return Points(raw.move_dims(PARAMETER, 0, DIMENSION, 0, len(variables)).params())

    def lowest(self, var: Var) -> int | None:
        """None if the set is empty, or has no such bound."""
        values = [piece.dim_min_val(0) for piece in _pieces(self.ordered([var]))]
        return min(map(whole, values)) if values and all(v.is_int() for v in values) else None

    def highest(self, var: Var) -> int | None:
        values = [piece.dim_max_val(0) for piece in _pieces(self.ordered([var]))]
        return max(map(whole, values)) if values and all(v.is_int() for v in values) else None

    def listed(self, variables: Sequence[Var], limit: int) -> list[tuple[int, ...]]:
        """The values that the variables take in a finite set, or the first so many."""
        found: list[tuple[int, ...]] = []

        def note(point: isl.Point) -> None:
            if len(found) == limit:
                raise StopIteration
            axes = range(len(variables))
            found.append(tuple(whole(point.get_coordinate_val(DIMENSION, at)) for at in axes))

        with suppress(StopIteration):
            self.only(variables).ordered(variables).foreach_point(note)
        return found

    def smallest(self, variables: Sequence[Var]) -> dict[Var, int]:
        """A point of a non-empty set. Each variable in turn is as near to 0 as it can be."""
        raw, values = self.ordered(variables), {}
        for at, var in enumerate(variables):
            above = _pieces(raw.lower_bound_val(DIMENSION, at, number(0)))
            below = _pieces(raw.upper_bound_val(DIMENSION, at, number(0)))
            ends = [*(p.dim_min_val(at) for p in above), *(p.dim_max_val(at) for p in below)]
            values[var] = min(map(whole, ends), key=abs)
            raw = raw.fix_val(DIMENSION, at, number(values[var]))
        return values


def _tiled_variables(piece: isl.BasicSet) -> frozenset[frozenset[str]]:
    """The groups of variables that share a constraint in which one has a large factor."""
    rows = (
        constraint.get_coefficients_by_name(PARAMETER) for constraint in piece.get_constraints()
    )
    factors = [
        {name: abs(whole(value)) for name, value in row.items() if name != 1} for row in rows
    ]
    return frozenset(
        frozenset(row) for row in factors if max(row.values(), default=0) > _SMALL_FACTOR
    )


def _pieces(raw: isl.Set) -> list[isl.Set]:
    """isl's optimum over a union can lie outside it, if a piece is empty."""
    return [isl.Set.from_basic_set(piece) for piece in raw.get_basic_sets() if not piece.is_empty()]


def whole(value: isl.Val) -> int:
    return int(value.to_str())


ALL = Points(isl.Set.read_from_str(CONTEXT, "{ : }"))
NONE = Points(isl.Set.read_from_str(CONTEXT, "{ : false }"))


def box(ranges: Mapping[Var, tuple[int, int]]) -> Points:
    """Each variable is between its two ends, or at one."""
    space = isl.Space.params_alloc(CONTEXT, len(ranges))
    for at, var in enumerate(ranges):
        space = space.set_dim_name(PARAMETER, at, name_of(var))
    piece, zero = isl.BasicSet.universe(space), isl.Constraint.alloc_inequality(space)
    for at, (low, high) in enumerate(ranges.values()):
        for sign, end in ((1, low), (-1, high)):
            bound = zero.set_coefficient_val(PARAMETER, at, number(sign))
            piece = piece.add_constraint(bound.set_constant_val(number(-sign * end)))
    return Points(isl.Set.from_basic_set(piece))


def intersection(sets: Iterable[Points]) -> Points:
    total = ALL
    for part in sets:
        total &= part
    return total


def union(sets: Iterable[Points]) -> Points:
    total = NONE
    for part in sets:
        total |= part
    return total
