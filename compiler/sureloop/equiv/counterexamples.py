"""Looks for a call on which two kernels differ, in the interpreter, and then replays it."""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sureloop.capture.arguments import bind_given
from sureloop.capture.signature import Signature
from sureloop.capture.snapshot import Snapshot
from sureloop.errors import ContractError, GuardError
from sureloop.frontend.translate import translate
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.foreign import foreign_in
from sureloop.ir.interpreter import Fault, OutOfSteps, interpret
from sureloop.language.sizes import evaluate
from sureloop.testing.agreement import few_lines
from sureloop.testing.boundary_inputs import KINDS, constants_of, drawn, sizes_of
from sureloop.testing.comparison import agree
from sureloop.testing.reference import run_reference
from sureloop.testing.samples import NoSample

_STEPS_PER_RUN, _WORK_PER_ROUND, _LARGEST = 100_000, 3000, 16
_BEYOND = 17, 33, 65, 130
_REAL_TOLERANCE = 1e-3

Sizes = Mapping[str, int]
Outcome = dict[str, Any] | str  # the results by name, or the name of the error


@dataclass(frozen=True)
class Side:
    """One of the two kernels. `compiled` runs its native code."""

    name: str
    snapshot: Snapshot
    compiled: Callable[..., Any]


@dataclass(frozen=True)
class Counterexample:
    sizes: Sizes
    arguments: Mapping[str, Any]
    difference: str
    replayed: str  # by what


class Search:
    """It has tried every choice of sizes up to `covered`. `applies` says which sizes count.

    It also tries those that are `likely`, however large. With `in_python` the two bodies are
    compared even where the interpreter sees no difference, as it has only one order for a sum.
    """

    def __init__(
        self,
        sides: Sequence[Side],
        over_reals: bool,
        applies: Callable[[Sizes], bool] = lambda _: True,
        likely: Sequence[Sizes] = (),
        in_python: bool = False,
        compares_failures: bool = True,
    ) -> None:
        self.compares_failures = compares_failures
        self.names, self.sides = (sides[0].name, sides[1].name), sides
        self.functions = [translate(side.snapshot) for side in sides]
        self.signature: Signature = self.functions[0].signature
        self.over_reals, self.applies, self.likely = over_reals, applies, likely
        self.wraps = any(side.snapshot.options and side.snapshot.options.wrap for side in sides)
        self.in_python = in_python and not self.wraps
        self.covered, self.tried, self.generator = -1, 0, np.random.default_rng(0)
        self.constants = constants_of(tuple(s for f in self.functions for s in f.entry + f.body))
        ends = [
            (s.start, s.stop)
            for s in walk.statements(self.functions[0].body)
            if isinstance(s, ir.For)
        ]
        self.counts = {var.name for pair in ends for var in walk.variables(*pair)}

    def further(self, rounds: int) -> Counterexample | None:
        """Goes on to larger sizes, for about this much work."""
        work = 0
        while work < rounds * _WORK_PER_ROUND and self.covered < _LARGEST:
            choices = list(sizes_of(self.signature, self.covered + 1))
            if len(choices) > rounds * _WORK_PER_ROUND // 8:
                break
            for sizes in filter(self.applies, choices):
                work += len(KINDS) * (4 + self._cells(sizes))
                if found := self._at(sizes, max(1, 8 // len(choices)) * (1 if sizes else 8)):
                    return found
            self.covered += 1
        return None

    def beyond(self) -> Counterexample | None:
        """One long axis at a time, where tiles and unrolled loops leave a remainder."""
        names, short = self.signature.sizes, max(2, min(self.covered, 3))
        uneven = (dict.fromkeys(names, short) | {name: long} for long in _BEYOND for name in names)
        return next(filter(None, (self._at(sizes, 1) for sizes in (*self.likely, *uneven))), None)

    def _cells(self, sizes: Sizes) -> int:
        shapes = ([max(evaluate(axis, sizes), 1) for axis in a.axes] for a in self.signature.arrays)
        return int(sum(np.prod(shape, dtype=object) for shape in shapes))

    def _at(self, sizes: Sizes, repeats: int) -> Counterexample | None:
        kinds = KINDS[:2] if self.over_reals else KINDS
        for kind in kinds * repeats if self._cells(sizes) <= _STEPS_PER_RUN else ():
            with suppress(NoSample):
                given = drawn(
                    self.signature, sizes, kind, self.generator, self.constants, self.counts
                )
                if found := self.confirmed(sizes, given):
                    return found
        return None

    def confirmed(self, sizes: Sizes, given: Mapping[str, Any]) -> Counterexample | None:
        """Python goes on past some guards, so compiled code is the judge of a failure."""
        try:
            bind_given(self.signature, {**given, **sizes}, {})
            if not self.applies(sizes):
                return None
            outcomes = [self._interpreted(function, sizes, given) for function in self.functions]
        except (ContractError, OutOfSteps):
            return None
        if not self.compares_failures and any(isinstance(own, str) for own in outcomes):
            return None
        self.tried += 1
        if not self._difference(*outcomes):
            has_ended = not isinstance(outcomes[0], str)
            return self._in_python(sizes, given) if self.in_python and has_ended else None
        is_native = "GuardError" in outcomes or self.wraps
        text = self._difference(*(self._called(s, is_native, sizes, given) for s in self.sides))
        by = "compiled code" if is_native else "Python"
        return Counterexample(sizes, given, text, by) if text else None

    def _in_python(self, sizes: Sizes, given: Mapping[str, Any]) -> Counterexample | None:
        outcomes = []
        for side in self.sides:
            values = copy.deepcopy(list(given.values()))
            try:
                with warnings.catch_warnings(action="ignore"), few_lines():
                    result = run_reference(side.snapshot, *values, **sizes)
                outcomes.append(self._outcome(values, result))
            except (ArithmeticError, ValueError, AssertionError, OutOfSteps):
                return None  # Python's floats raise where IEEE's do not
        text = self._difference(*outcomes)
        return Counterexample(sizes, given, text, "Python") if text else None

    def _outcome(self, values: list[Any], result: Any) -> Outcome:
        pairs = zip(self.signature.parameters, values, strict=True)
        returned = {"the result": result} if self.signature.result else {}
        return {
            parameter.name: value for parameter, value in pairs if parameter.is_written
        } | returned

    def _interpreted(
        self, function: ir.Function, sizes: Sizes, given: Mapping[str, Any]
    ) -> Outcome:
        if foreign_in(function):
            with few_lines():
                return self._called(self.sides[self.functions.index(function)], False, sizes, given)
        values = copy.deepcopy(list(given.values()))
        named = dict(zip((p.name for p in function.signature.parameters), values, strict=True))
        try:
            return self._outcome(values, interpret(function, sizes, named, _STEPS_PER_RUN))
        except Fault as fault:
            return "ContractError" if fault.kind == "precondition" else "GuardError"

    def _called(
        self, side: Side, is_native: bool, sizes: Sizes, given: Mapping[str, Any]
    ) -> Outcome:
        values = copy.deepcopy(list(given.values()))
        run = side.compiled if is_native else partial(run_reference, side.snapshot)
        try:
            # A kernel is compiled here, and may warn of a fault in the compiler.
            with warnings.catch_warnings(action=None if is_native else "ignore"):
                return self._outcome(values, run(*values, **sizes))
        except (ContractError, GuardError) as error:
            return "GuardError" if isinstance(error, GuardError) else "ContractError"
        except (ArithmeticError, ValueError):  # Python's floats raise where IEEE's do not
            if is_native:
                raise
            return self._called(side, True, sizes, given)

    def _difference(self, first: Outcome, second: Outcome) -> str | None:
        a, b = self.names
        if isinstance(first, str) or isinstance(second, str):
            ends = [f"raises {o}" if isinstance(o, str) else "returns" for o in (first, second)]
            return (
                None
                if ends[0] == ends[1] or not self.compares_failures
                else f"{a} {ends[0]}, and {b} {ends[1]}"
            )
        for name in first:
            ours, theirs = np.asarray(first[name]), np.asarray(second[name])
            for place in self._differing(ours, theirs):
                cell = f"{name}{list(place) if place else ''}"
                return f"{cell} is {ours[place]} in {a}, and {theirs[place]} in {b}"
        return None

    def _differing(self, ours: Any, theirs: Any) -> Iterator[tuple[int, ...]]:
        same = agree(ours, theirs, _REAL_TOLERANCE * self.over_reals)
        if self.over_reals and ours.dtype.kind not in "biu":
            same |= ~(np.isfinite(ours) & np.isfinite(theirs))
        return (tuple(map(int, place)) for place in np.argwhere(~same))
