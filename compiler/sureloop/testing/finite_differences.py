"""Tests an adjoint against central differences of its kernel, both in the IR's interpreter.

A difference has an error of its own, which is estimated by halving the step and by running again
with random rounding errors. A slope beyond that error is refuted, unless the step crossed a kink
or a jump, or was too long for some operation to be nearly linear over it.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from random import Random
from typing import Any

import numpy as np

from sureloop.capture.derivatives import RESULT, Names, derived_signature
from sureloop.capture.snapshot import Snapshot
from sureloop.check.facts import Fact
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.interpreter import Fault, Observer, OutOfSteps, interpret
from sureloop.ir.operations import COMPARISONS
from sureloop.ir.sequential import sequential
from sureloop.testing.agreement import STEPS_PER_SAMPLE, is_large, small_sizes
from sureloop.testing.samples import NoSample, draw_arguments

_STEPS = {32: (2**-7, 2**-9, 2**-11), 64: (2**-17, 2**-19, 2**-21)}
_LEAST_PASSES, _MOST_PASSES, _LONG_RUN_LIMIT = 3, 6, 2
_NOISY_RUNS, _ULPS, _MARGIN = 3, 4, 4
_RESOLUTION = 0.02  # a difference with a larger relative error confirms nothing
_SHORT_MOVE = 0.1

_CHOICES = (*COMPARISONS, "min", "max", "minimum", "maximum")
_STEPPED = ("floor", "ceil", "trunc", "rint", "floordiv")
_EXACT = (*_CHOICES, *_STEPPED, "neg", "abs", "sign", "copysign", "within", "nonzero")


class _Wrong(Exception):
    """Its text shows the two slopes."""


def slope_fact(primal: ir.Function, adjoint: ir.Function, kernel: Snapshot) -> Fact:
    assert kernel.options
    _, names = derived_signature(primal.signature, kernel.options.derivatives[-1])
    claim = "the adjoint agrees with finite differences"
    fact = Fact("agreement", "tested", "run", claim, primal.position)
    passed = long_runs = 0
    for seed, (offset, sizes) in enumerate(product((None, 0, 1), list(small_sizes(kernel)))):
        try:
            if not is_large(adjoint.signature, sizes):
                passed += _Sample(primal, adjoint, names, sizes, seed, offset).agrees()
        except _Wrong as wrong:
            fault = f"the adjoint of {primal.name} disagrees with finite differences"
            fix = "this is a fault in sureloop; report it with the kernel"
            refuted = replace(fact, status="refuted", code="disagreement", witness=sizes)
            return replace(refuted, fault=fault, fix=fix, notes=(str(wrong),))
        except OutOfSteps:
            long_runs += 1
        except (NoSample, Fault):
            continue
        if passed == _MOST_PASSES or long_runs > _LONG_RUN_LIMIT * (1 + (offset is not None)):
            break
    if passed < _LEAST_PASSES:
        return replace(fact, status="assumed", statement=f"{claim}; too few small inputs showed it")
    return replace(fact, statement=f"{claim} on {passed} inputs")


@dataclass
class _Trace:
    """An observer. It keeps which piece each operation on floats was on, and its operands."""

    pieces: list[object] = field(default_factory=list)
    operands: list[float] = field(default_factory=list)
    scales: list[float] = field(default_factory=list)
    is_singular: bool = False

    def __call__(self, op: ir.Op, operands: list[Any], value: Any) -> Any:
        if not op.args[0].type.is_float:
            return value
        scales = _scales(op.name, operands)
        self.pieces.append((op.name, _piece(op, operands, value)))
        self.operands += operands
        self.scales += scales
        is_at_end = op.name in ("asin", "acos", "acosh") and abs(operands[0]) == 1
        is_endless = op.name not in _EXACT and not math.isfinite(value)
        self.is_singular |= 0 in scales or is_at_end or is_endless
        return value

    def is_near(self, other: "_Trace") -> bool:
        if self.pieces != other.pieces:
            return False
        moves = np.abs(np.subtract(self.operands, other.operands))
        return not np.any(moves > _SHORT_MOVE * np.array(self.scales))


def _piece(op: ir.Op, operands: list[float], value: Any) -> object:
    """Tells apart the ranges on which the operation is smooth."""
    first, last = operands[0], operands[-1]
    if op.name in _CHOICES:
        return first < last, first > last
    if op.name in ("abs", "sign", "copysign", "atan2"):
        return [(x < 0, x > 0) for x in operands]
    if op.name in ("mod", "fmod") and last:
        return repr(first // last)
    return repr(value) if op.name in _STEPPED or not op.type.is_float else None


def _scales(name: str, operands: list[float]) -> list[float]:
    """For each operand, a distance over which the operation's slope may change entirely."""
    sizes = [abs(x) for x in operands]
    if name in ("hypot", "atan2"):
        return [max(sizes)] * 2
    if name in ("div", "pow"):
        return [max(sizes[0], 1), sizes[1]] if name == "div" else [sizes[0], 1]
    if name in ("sqrt", "cbrt", "log", "log2", "log10"):
        return sizes
    return [1 if name in ("sin", "cos", "tan") else max(size, 1) for size in sizes]


def _noisy(seed: int) -> Observer:
    random = Random(seed)

    def moved(op: ir.Op, operands: list[Any], value: Any) -> Any:
        """Whole numbers are mostly counts and masks, which do not round."""
        if not op.type.is_float or op.name in _EXACT or all(x % 1 == 0 for x in operands):
            return value
        error = _ULPS * float(np.finfo(op.type.dtype).eps) * random.uniform(-1, 1)
        return float(op.type.dtype.type(value * (1 + error)))

    return moved


class _Sample:
    """With an `offset`, its floats are above that, which is in the domain of more functions."""

    def __init__(
        self,
        primal: ir.Function,
        adjoint: ir.Function,
        names: Names,
        sizes: Mapping[str, int],
        seed: int,
        offset: int | None,
    ) -> None:
        self.primal, self.adjoint, self.names, self.sizes = primal, adjoint, names, sizes
        generator = np.random.default_rng(seed)
        self.given = draw_arguments(primal.signature, sizes, generator)
        self.given |= draw_arguments(adjoint.signature, sizes, generator)
        self.directions = {name: self.given[d] for name, d in names.gradients.items()}
        for parameter in primal.signature.parameters:
            if offset is not None and parameter.type.kind == "f":
                self.given[parameter.name] = _raised(self.given[parameter.name], offset)
        operations = walk.all_expressions(sequential(primal.body))
        self.bits = min((e.type.bits for e in operations if e.type.is_float), default=64)

    def agrees(self) -> bool:
        """Whether it confirms some slope, and leaves none in doubt."""
        with np.errstate(all="ignore"):
            if not math.isfinite(self._total(None, 0, trace := _Trace())):
                return False
            gradients = self._gradients(None)
            found = [self._compared(name, gradients[name], trace) for name in self.directions]
        return any(found) and False not in found

    def _compared(self, name: str, gradient: Any, centre: _Trace) -> bool | None:
        """None if both slopes are zero. It raises if two steps both show a difference."""
        direction, misses = self.directions[name], 0
        slope = _dot(direction, gradient)
        if not math.isfinite(slope) and centre.is_singular:
            return False  # the chain rule has no answer there, and says so
        # The moved input is rounded too.
        noise = self._noise + self._epsilon * _dot(abs(gradient), abs(np.array(self.given[name])))
        noise = noise if math.isfinite(slope) else self._noise
        for step in _STEPS[self.bits]:
            traces = [_Trace() for _ in range(4)]
            moves = zip((step, -step, step / 2, -step / 2), traces, strict=True)
            ends = [self._total(name, move, trace) for move, trace in moves]
            coarse, fine = (ends[0] - ends[1]) / (2 * step), (ends[2] - ends[3]) / step
            error = _MARGIN * (abs(coarse - fine) + noise / step)
            if slope == fine == coarse == 0:
                return None
            if abs(slope - fine) <= error:
                if error <= _RESOLUTION * abs(fine):
                    return True
            elif math.isfinite(error) and all(map(centre.is_near, traces)):
                misses += not abs(slope - fine) <= error + _MARGIN * self._spread(name, slope)
            if misses == 2:
                raise _Wrong(
                    f"along a direction of {name}, the slope is {fine:.6g}, not {slope:.6g}"
                )
        return False

    @property
    def _epsilon(self) -> float:
        return float(np.finfo(f"f{self.bits // 8}").eps)

    @cached_property
    def _noise(self) -> float:
        """How far rounding may move the total."""
        terms = list(self._terms(None, 0, None))
        total = sum(_dot(*pair) for pair in terms)
        moves = [abs(self._total(None, 0, _noisy(seed)) - total) for seed in range(_NOISY_RUNS)]
        return float(np.max(moves)) + self._epsilon * sum(_dot(abs(a), abs(b)) for a, b in terms)

    def _spread(self, name: str, slope: float) -> float:
        """How far rounding may move the adjoint's slope."""
        others = (self._gradients(_noisy(seed))[name] for seed in range(_NOISY_RUNS))
        moves = [abs(_dot(self.directions[name], other) - slope) for other in others]
        return float(np.max(moves)) if math.isfinite(slope) else 0

    def _gradients(self, observer: Observer | None) -> dict[str, Any]:
        given = {name: np.copy(value) for name, value in self.given.items()}
        interpret(self.adjoint, self.sizes, given, 20 * STEPS_PER_SAMPLE, observer)
        return {name: given[gradient] for name, gradient in self.names.gradients.items()}

    def _total(self, name: str | None, move: float, observer: Observer | None) -> float:
        """The sum of each result times its seed, once an input has moved along its direction."""
        return sum(_dot(*pair) for pair in self._terms(name, move, observer))

    def _terms(
        self, name: str | None, move: float, observer: Observer | None
    ) -> Iterator[tuple[Any, Any]]:
        moved = {key: np.copy(value) for key, value in self.given.items()}
        if name:
            moved[name] += move * self.directions[name]
        moved[RESULT] = interpret(self.primal, self.sizes, moved, STEPS_PER_SAMPLE, observer)
        if not self.names.seeds:
            yield 1.0, moved[RESULT]
        for key, seed in self.names.seeds.items():
            yield self.given[seed], moved[key]


def _raised(value: Any, offset: int) -> Any:
    """Above 1, a square matrix is also made positive definite."""
    raised = np.array(abs(value))
    raised += offset
    if offset and raised.ndim == 2 and len(raised) == len(raised.T):
        raised += 2 * len(raised) * np.eye(len(raised), dtype=raised.dtype)
    return raised


def _dot(first: Any, second: Any) -> float:
    return float(np.vdot(np.asarray(first, complex), np.asarray(second, complex)).real)
