"""The signature that a call gives an outlined helper. Calls with equal keys share one function.

It has the arguments' types and ranks, their constants, and what the caller knows of their lengths
and integers. Those facts are the callee's preconditions, which each caller must prove.
"""

from collections.abc import Callable, Hashable, Iterator
from itertools import count, permutations

from sureloop.capture.groups import OfClass, Opaque, Structured, Timed, like
from sureloop.capture.snapshot import is_closed
from sureloop.frontend.building.draft import is_static
from sureloop.frontend.building.values import (
    ARRAYS,
    SCALARS,
    Case,
    Static,
    Union,
    Value,
    views_in,
)
from sureloop.frontend.finishing import storage
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays
from sureloop.frontend.numbers import unions
from sureloop.ir import build, views, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent
from sureloop.language.types import I64

_LEAST_LENGTHS = 4, 3, 2, 1
_RELATED_LIMIT = 8


class Unfit(Exception):
    """No signature describes the call."""


def mapped(value: Value, change: Callable[[Value], Value]) -> Value:
    """Changes each array and number. Those of a union must be held."""

    def number(expr: Expr) -> Expr:
        assert isinstance(changed := change(expr), SCALARS)
        return changed

    if isinstance(value, Opaque) and not isinstance(value.tag, OfClass | Structured | Timed):
        raise Unfit
    if isinstance(value, tuple):
        return like(value, (mapped(item, change) for item in value))
    if isinstance(value, Union) and value.cases:
        cases = [
            Case(
                c.type,
                number(c.test) if k else build.TRUE,
                unions.constant_in(c) or (c.own and number(c.own)),
            )
            for k, c in enumerate(value.cases)
        ]
        return unions.assembled(cases, number(value.merged))
    if isinstance(value, (*ARRAYS, *SCALARS)):
        return change(value)
    if isinstance(value, Static) and is_closed(value.value):
        return value
    raise Unfit


def _structure(value: Value) -> Hashable:
    if isinstance(value, tuple):
        return like(value, map(_structure, value))
    if isinstance(value, Union):
        return tuple((c.type, unions.constant_in(c), not c.own) for c in value.cases)
    return value if isinstance(value, Static) else None


class Arguments:
    """The callee's parameters, each with what the caller passes. `names` is in terms of those."""

    def __init__(self, caller: Frame, given: dict[str, Value], keeps_constants: bool) -> None:
        self.caller, self.keeps_constants = caller, keeps_constants
        self.sizes: dict[ir.Var, Expr] = {}
        self.scalars: dict[ir.Var, Expr] = {}
        self.arrays: dict[ir.Array, ir.View] = {}
        self.row_major: list[str] = []
        self.taken: set[str] = set()
        self.key: list[Hashable] = [(name, _structure(value)) for name, value in given.items()]
        self.lengths: dict[Expr, Expr] = {}
        for name, value in given.items():
            for length in (n for view in views_in(value) for n in view.shape):
                self.lengths[length] = self.related(length) or self.size(name, length)
        self.names = {n: mapped(v, lambda part, n=n: self.take(n, part)) for n, v in given.items()}  # type: ignore[misc]
        self.facts = list(self.known())
        self.key += [self.spelt(fact) for fact in self.facts]
        self.key += ((var.name, value) for var, value in self.sample().items())

    def fresh(self, name: str) -> str:
        options = (name + f"_{k}" * (k > 1) for k in count(1))
        self.taken.add(found := next(each for each in options if each not in self.taken))
        return found

    def spelt(self, expr: Expr) -> Hashable:
        return (
            (expr.name, *map(self.spelt, walk.operands(expr)))
            if isinstance(expr, ir.Op | ir.Var)
            else expr
        )

    def related(self, integer: Expr) -> Expr | None:
        """In terms of one of the sizes, if it differs from that by a constant."""
        plain = self.caller.builder.facts.plain
        for size, length in [(build.ZERO, build.ZERO), *self.sizes.items()]:
            gap = build.constant_of(build.subtract(plain(integer), plain(length)))
            if gap is not None and abs(gap) < 2**32:
                return build.add(size, gap)
        return None

    def size(self, name: str, length: Expr) -> Expr:
        self.sizes[size := ir.Var(self.fresh(f"{name}_len"))] = length
        return size

    def take(self, name: str, value: Value) -> Value:
        if isinstance(value, ir.View):
            return self.array(name, value)
        assert isinstance(value, SCALARS)
        self.key.append(value.type)
        own: Expr | None
        if isinstance(value, ir.Const):
            # A negative constant index counts from the end, even where a variable one does not.
            is_special = value.type.is_bool or (value.type.is_integer and value.value < 0)
            own = value if is_special or self.keeps_constants else None
        else:
            own = self.related(value) if value.type == build.ONE.type and is_static(value) else None
        self.key.append(own and self.spelt(own))
        if own:
            return own
        received, number = storage.parameter(self.fresh(name), value.type)
        self.scalars |= zip(received, storage.arguments_for(value), strict=True)
        return number

    def array(self, name: str, view: ir.View) -> ir.View:
        unit, base = self.caller.unit, self.caller.unit.storage.original(view.cell.array)
        is_special = (
            base.domain
            or base.field
            or base.layout
            or base.bound is not None
            or view.cell.type.stored != view.cell.type
        )
        # A callee may read any cell, so all must have been written.
        is_unwritten = base.intent is Intent.OUT or base in unit.blanks
        parts = (*view.cell.indices, *view.shape)
        if is_special or is_unwritten or not views.has_strides(view) or walk.has_guard(*parts):
            raise Unfit
        shape = tuple(self.lengths[length] for length in view.shape)
        at = self.caller.at(self.caller.statement)
        array = ir.Array(self.fresh(name), view.cell.type, shape, Intent.INOUT, position=at)
        self.arrays[array] = view
        self.row_major += [array.name] * (is_dense := arrays.is_row_major(self.caller, view))
        self.key.append((array.type, is_dense, *map(self.spelt, shape)))
        return build.whole(array)

    def integers(self) -> dict[ir.Var, Expr]:
        own = {v: e for v, e in self.scalars.items() if v.type.strong == I64 and is_static(e)}
        return self.sizes | own

    def known(self) -> Iterator[Expr]:
        facts, integers = self.caller.builder.facts, self.integers()
        for var, value in integers.items():
            bounds = _LEAST_LENGTHS if var in self.sizes else (1, 0)
            least = next((k for k in bounds if facts.at_most(k, value)), None)
            if least is not None:
                yield build.compare("ge", build.as_int(var), least)
        for low, high in permutations(list(integers)[:_RELATED_LIMIT], 2):
            for gap, relation in ((1, "lt"), (0, "le")) if high in self.sizes else ():
                if facts.at_most(build.add(build.as_int(integers[low]), gap), integers[high]):
                    yield build.compare(relation, build.as_int(low), high)
                    break

    def sample(self) -> dict[ir.Var, int]:
        """The integers that inference follows, and their values if it is under way.

        Constants are left out, since they would tell every call apart.
        """
        specialiser, integers = self.caller.unit.specialiser, self.integers().items()
        found = ((v, e) for v, e in integers if walk.variables(e) and specialiser.is_of_inputs(e))
        return {var: specialiser.sampled(value) or 0 for var, value in found}
