"""Union splitting: reads an operation once for each combination of its operands' types.

With `acc` an f32 or the Python float 0.0, and `y` an f32 or a Python float that is not known:

    acc * x[i]    becomes    merged * x[i]
    y * 0.1       becomes    merged * f32(0.1) if is_f32 else f32(own * 0.1)

Each combination is tried, and so is the operation on operands that are converted first. Where
value numbering finds the two equal, the combination shares the converted operation.
"""

import ast
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from sureloop.capture.groups import like
from sureloop.errors import Diagnostic, Position, Refusal
from sureloop.frontend.building import conditions
from sureloop.frontend.building.conversions import convert
from sureloop.frontend.building.draft import Skipped, finish, is_static
from sureloop.frontend.building.values import (
    ARRAYS,
    NO_NUMBER,
    SCALARS,
    AlreadyReported,
    Case,
    Elementwise,
    Static,
    Union,
    Unreached,
    Value,
    views_in,
)
from sureloop.frontend.flow import joins, speculation
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import elementwise
from sureloop.frontend.numbers import unions, variables
from sureloop.frontend.numbers.numbering import Trace, same_value
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import Type

Compute = Callable[[list[Value]], Value]

COMBINATION_LIMIT = 64
_ATOM_LIMIT = 6


@dataclass(frozen=True)
class _Trial:
    result: Value
    block: Block


@dataclass(frozen=True, eq=False)
class _Combination:
    """A case of each union. `symbols` stand for their values, and no `trial` means a refusal."""

    test: Expr
    cases: tuple[Case, ...]
    symbols: tuple[Expr, ...]
    trial: _Trial | None


def unions_in(value: Value) -> Iterator[Union]:
    if isinstance(value, tuple):
        for item in value:
            yield from unions_in(item)
    elif isinstance(value, Union):
        yield value


def substituted(value: Value, by: Mapping[Union, Value]) -> Value:
    if isinstance(value, tuple):
        return like(value, (substituted(item, by) for item in value))
    return by.get(value, value) if isinstance(value, Union) else value


def converted(value: Value, type: Type, at: Position) -> Value:
    """With each union in it as a store to the type would convert it."""
    return substituted(value, {u: unions.converted(u, type, at) for u in unions_in(value)})


def split(frame: Frame, compute: Compute, operands: list[Value], node: ast.AST) -> Value:
    """`compute` takes operands that hold no union."""
    found = list(unions_in(tuple(operands)))
    if not found:
        return compute(operands)
    if NO_NUMBER in found:
        return NO_NUMBER
    tests = [case.test for union in found for case in union.cases]
    if len(conditions.atoms(build.all_of(tests))) > _ATOM_LIMIT:
        operands = _held(frame, operands, everything=True)
    splitting = _Splitting(frame, compute, operands, node)
    return splitting.merged() or _Splitting(frame, compute, _held(frame, operands), node).apart()


def combinations(
    frame: Frame, found: list[Union], node: ast.AST
) -> list[tuple[Expr, tuple[Case, ...]]]:
    """A case of each union, with the test that they hold together."""
    feasible: list[tuple[Expr, tuple[Case, ...]]] = [(build.TRUE, ())]
    for union in found:
        feasible = [
            (both, (*cases, case))
            for test, cases in feasible
            for case in union.cases
            if (both := conditions.all_of([test, case.test])) != build.FALSE
        ]
        if len(feasible) > COMBINATION_LIMIT:
            message = f"{frame.at(node).text} has too many numbers whose types depend on the path"
            raise frame.refuse("varying-name", message, node, speculation.FIX)
    return feasible


def _held(frame: Frame, operands: list[Value], everything: bool = False) -> list[Value]:
    """So that each may be read several times, or on some paths only."""

    def hold(value: Value) -> Value:
        if isinstance(value, tuple):
            return like(value, map(hold, value))
        if isinstance(value, Union):
            return frame.hold(value) if everything or not _is_settled(value) else value
        return frame.hold(value) if isinstance(value, SCALARS) and not _is_cheap(value) else value

    return list(map(hold, operands))


def _is_cheap(expr: Expr) -> bool:
    return is_static(expr) or (isinstance(expr, ir.Load) and not expr.indices)


def _is_settled(value: Union) -> bool:
    tests = [atom for case in value.cases for atom in conditions.atoms(case.test)]
    owns = [case.own for case in value.cases if case.own and not unions.is_constant(case.own)]
    return all(map(_is_cheap, [value.merged, *tests, *owns]))


class _Splitting:
    def __init__(
        self, frame: Frame, compute: Compute, operands: list[Value], node: ast.AST
    ) -> None:
        self.frame, self.compute, self.operands, self.node = frame, compute, operands, node
        self.at = frame.at(node)
        self.unions = list(dict.fromkeys(unions_in(tuple(operands))))
        self.carriers = [union.merged.type for union in self.unions]
        self.combinations = []
        for test, cases in combinations(frame, self.unions, node):
            symbols = tuple(
                c.own if c.own and is_static(c.own) else unions.symbol(c) for c in cases
            )
            self.combinations.append(_Combination(test, cases, symbols, self.trial(symbols)))
        trials = [each.trial for each in self.combinations if each.trial]
        self.results = [trial.result for trial in trials]
        self.is_scalar = bool(trials) and all(isinstance(r, SCALARS) for r in self.results)

    def run(self, values: tuple[Expr, ...]) -> Value:
        by = dict(zip(self.unions, values, strict=True))
        return self.compute([substituted(operand, by) for operand in self.operands])

    def trial(self, values: tuple[Expr, ...], types: list[Type] | None = None) -> _Trial | None:
        frame, problems = self.frame, list[Diagnostic | Skipped]()
        with frame.trying() as draft:
            try:
                if types:
                    values = tuple(map(partial(convert, at=self.at), values, types))
                result = _in_memory(self.run(values))
            except (Refusal, AlreadyReported, Unreached):
                return None
        block = finish(draft, problems)
        return None if problems else _Trial(result, block)

    def traced(self, trial: _Trial, type: Type | None) -> tuple[Hashable, Trace]:
        """A number is compared as the type would hold it."""
        trace = Trace(trial.block, self.frame.unit.storage.original)

        def key(value: Value) -> Hashable:
            if isinstance(value, tuple):
                return value.__class__, *map(key, value)
            if isinstance(value, SCALARS):
                return value.type, trace.key(value)
            if isinstance(value, ir.View):
                return trace.view_key(value)
            return value if isinstance(value, Static) else object()

        result = trial.result
        try:
            is_number = type and isinstance(result, SCALARS)
            found = key(convert(result, type, self.at) if type and is_number else result)  # type: ignore[arg-type]
        except Refusal:
            found = object()
        return (trace.effects, found), trace

    def agreeing(self, types: list[Type], carrier: Type | None) -> dict[_Combination, bool]:
        """Those that converted operands serve, each with whether it has further guards."""
        found = {}
        for each in self.combinations:
            if not each.trial:
                continue
            is_same = [symbol.type for symbol in each.symbols] == types
            other = each.trial if is_same else self.trial(each.symbols, types)
            if not other or (carrier and not _follows(each.trial.result, carrier, self.at)):
                continue
            (mine, own), (theirs, shared) = (self.traced(t, carrier) for t in (each.trial, other))
            is_stricter = not shared.covers(own)
            is_pure = carrier and not own.effects
            if is_same or (mine == theirs and own.covers(shared) and (is_pure or not is_stricter)):
                found[each] = is_stricter
        return found

    def result_carrier(self) -> Type | None:
        numbers = [result for result in self.results if isinstance(result, SCALARS)]
        return unions.carrier(unions.types_of(numbers)) if self.is_scalar else None

    def merged(self) -> "Value | None":
        """One operation for all combinations, if there is one."""
        carrier, targets = self.result_carrier(), [self.carriers]
        if len(self.results) < len(self.combinations):
            # What no type takes is refused. What only some refuse fails when it is reached.
            with self.frame.trying():
                self.run(tuple(union.merged for union in self.unions))
            return None
        if isinstance(first := self.results[0], ARRAYS):
            targets.append([elementwise.type_of(first)] * len(self.unions))
        elif carrier and len(unions.types_of(self.results)) == 1:  # type: ignore[arg-type]
            targets.append([carrier] * len(self.unions))
        for number, types in enumerate(targets):
            if number and types == self.carriers:
                break
            found = self.agreeing(types, carrier)
            if len(found) == len(self.combinations) and not any(found.values()):
                return self.shared(list(found), types, carrier)
        return None

    def shared(self, served: list[_Combination], types: list[Type], carrier: Type | None) -> Value:
        values = map(partial(variables.recarried, at=self.at), self.unions, types)
        result = self.run(tuple(values))
        if not carrier:
            return result
        merged = convert(self.frame.number(result, self.node), carrier, self.at)
        options: list[unions.Alternative] = []
        for each in served:
            assert each.trial
            assert isinstance(own := each.trial.result, SCALARS)
            is_constant = unions.is_constant(own)
            options.append((each.test, own if is_constant else unions.recovered(merged, own.type)))
        types_left = {own.type for _, own in options}
        if len(types_left) == 1 and not unions.is_recoverable(types_left.pop(), carrier):
            self.frame.hold(merged)  # for its guards
            return unions.first_of(options)
        return unions.gathered(options, lambda type: _as(merged, type))

    def alone(self, each: _Combination) -> Value:
        values = tuple(map(unions.value_in, self.unions, each.cases))
        if not each.trial and self.results:
            types = " and ".join(str(case.type) for case in each.cases)
            claim = f"{self.at.text} has types that it takes"
            raise self.frame.fail(claim, f"{self.at.text} does not take {types}", self.node)
        return self.run(values)

    def apart(self) -> Value:
        """The operands are held."""
        frame, carrier = self.frame, self.result_carrier()
        arrays = [views_in(result) for result in self.results]
        if any(views != arrays[0] for views in arrays):
            # Most often, the steps that made the union were taken.
            likely = sorted(self.combinations, key=lambda each: bool(each.trial))[::-1]
            tests = [each.test for each in likely]
            return self.alone(likely[speculation.guess(frame, tests, self.node)])
        served = self.agreeing(self.carriers, carrier)
        branches = [
            (each.test, partial(self.alone, each))
            for each in self.combinations
            if each not in served
        ]

        def together() -> Value:
            for each in (each for each, is_stricter in served.items() if is_stricter):
                with frame.builder.inner() as checks:
                    frame.builder.pin(frame.number(self.alone(each), self.node))
                frame.builder.nest(partial(ir.If, each.test), checks)
            return self.shared(list(served), self.carriers, carrier)

        def read(branches: list[tuple[Expr, Callable[[], Value]]]) -> Value:
            (test, first), *rest = branches
            if not rest:
                return first()
            return joins.either(frame, test, first, partial(read, rest), self.node)

        return read([*branches, (build.TRUE, together)] if served else [*branches])


def _as(merged: Expr, type: Type) -> Expr:
    """The cases that are left may need no more than a narrower type."""
    return unions.recovered(merged, type) if unions.is_recoverable(type, merged.type) else merged


def _follows(result: Value, carrier: Type, at: Position) -> bool:
    """Whether its value is known from the merged one."""
    assert isinstance(result, SCALARS)
    if unions.is_constant(result) or unions.is_recoverable(result.type, carrier):
        return True
    return (
        result.type.is_float
        and carrier.is_float
        and same_value(result, convert(result, carrier, at))
    )


def _in_memory(value: Value) -> Value:
    if isinstance(value, tuple):
        return like(value, map(_in_memory, value))
    return value.keep("temporary") if isinstance(value, Elementwise) else value
