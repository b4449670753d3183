"""The formulas by which functions of numbers are differentiated. See `autodiff/surrogates.py`.

A function needs one if its implementation has a special case, or a kink, where the function itself
is smooth. They are read only while `Builder.derivative_order` is above 0.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial, reduce

from sureloop.autodiff.surrogates import with_surrogate
from sureloop.frontend.building.conversions import make, pair, part, select
from sureloop.frontend.numbers.complex_numbers import Complex
from sureloop.frontend.numbers.operands import Operands
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

Entry = tuple[int, Callable[..., Expr]]

_REPEATED = 8  # a smaller constant power is multiplied out


def paired(calculus: Operands, value: Expr, surrogate: Expr) -> Expr:
    surrogate = calculus.convert(surrogate, value.type)
    if value.type.is_complex:
        return pair(*(with_surrogate(part(value, k), part(surrogate, k)) for k in (0, 1)))
    return with_surrogate(value, surrogate)


def _op(name: str, first: Expr, *others: Expr | float) -> Expr:
    rest = (ir.Const(x, first.type) if isinstance(x, float | int) else x for x in others)
    return make(name, (first, *rest), first.type)


def _is_upper(x: Expr) -> Expr:
    return build.compare("ge", x, ir.Const(0.0, x.type))


def _size(x: Expr) -> Expr:
    """`abs`, with the slope of the branch that `_is_upper` takes at 0."""
    return select(_is_upper(x), x, _op("neg", x))


def _logaddexp(calculus: Operands, a: Expr, b: Expr) -> Expr:
    hold, ahead = calculus.builder.hold, build.compare("ge", a, b)
    high, low = hold(select(ahead, a, b)), hold(select(ahead, b, a))
    rest = hold(_op("log1p", _op("exp", _op("sub", low, high))))
    is_endless = build.all_of([build.compare("eq", a, b), make("isinf", (a,), ahead.type)])
    return select(is_endless, _op("mul", _op("add", a, b), 0.5), _op("add", high, rest))


def _expit(calculus: Operands, x: Expr) -> Expr:
    small = calculus.builder.hold(_op("exp", _op("neg", _size(x))))
    tail = calculus.builder.hold(_op("div", small, _op("add", small, 1.0)))
    return select(_is_upper(x), _op("sub", ir.Const(1.0, x.type), tail), tail)


_REAL: dict[str, Callable[..., Expr]] = {
    "numpy.logaddexp": _logaddexp,
    "scipy.special.expit": _expit,
}


def with_surrogates(table: Mapping[str, Entry]) -> dict[str, Entry]:
    """The entries of the table of elementwise functions that have surrogates."""
    return {name: (table[name][0], partial(_real, table[name][1], _REAL[name])) for name in _REAL}


def _real(
    compute: Callable[..., Expr],
    surrogate: Callable[..., Expr],
    calculus: Operands,
    *args: Expr,
) -> Expr:
    if not calculus.builder.derivative_order:
        return compute(calculus, *args)
    hold = calculus.builder.hold
    args = tuple(map(hold, args))
    if isinstance(value := compute(calculus, *args), ir.Const):
        return value
    floats = [hold(calculus.convert(arg, value.type)) for arg in args]
    return paired(calculus, value, surrogate(calculus, *floats))


class DifferentiatedComplex(Complex):
    """NumPy's formulas treat the axes and a zero apart. These are the analytic functions."""

    def function(self, name: str, value: Expr) -> Expr:
        formula = {"exp": self._exp, "log": self._log, "sqrt": self._sqrt}.get(name)
        if not formula:
            return super().function(name, value)
        x, y = self.parts(value)
        return paired(self.real, Complex(self.real).function(name, pair(x, y)), formula(x, y))

    def power(self, base: Expr, power: Expr) -> Expr:
        base, power = pair(*self.parts(base)), pair(*self.parts(power))
        value = Complex(self.real).power(base, power)
        return paired(self.real, value, self._power(base, power))

    def _exp(self, x: Expr, y: Expr) -> Expr:
        size = self.held("exp", x)
        return pair(*(_op("mul", size, _op(name, y)) for name in ("cos", "sin")))

    def _log(self, x: Expr, y: Expr) -> Expr:
        return pair(_op("log", _op("hypot", x, y)), _op("atan2", y, x))

    def _sqrt(self, x: Expr, y: Expr) -> Expr:
        halves = (_op("mul", side, 0.5) for side in (_op("hypot", x, y), _size(x)))
        large = self.held("sqrt", _op("add", *halves))
        small = self.held("div", y, _op("add", large, large))
        sign = self.held("copysign", 1.0, y)
        left = pair(_op("mul", sign, small), _op("mul", sign, large))
        return select(_is_upper(x), pair(large, small), left)

    def _power(self, base: Expr, power: Expr) -> Expr:
        """At a zero base, a power above the derivative's order is flat, and a whole one smooth."""
        hold, real = self.real.builder.hold, self.real
        zero, product = (real.convert(number, base.type) for number in (build.ZERO, build.ONE))
        match part(power, 0), part(power, 1):
            case ir.Const(0.5), ir.Const(0.0):
                return self._sqrt(*self.parts(base))
            case ir.Const(whole), ir.Const(0.0) if whole in range(1, _REPEATED):
                return reduce(partial(self.binary, "mul"), [base] * int(whole))
        exponent = self.binary("mul", self._log(*self.parts(base)), power)
        formula = hold(self._exp(*self.parts(exponent)))
        is_zero = hold(self.compare("eq", base, zero))
        vanishes = self.op("gt", part(power, 0), real.builder.derivative_order)
        steep = pair(*(_op("mul", side, math.nan) for side in self.parts(base)))
        is_constant = build.all_of([is_zero, self.op("gt", part(power, 0), 0)])  # in the power
        formula = select(hold(is_constant), select(vanishes, zero, steep), formula)
        for count in range(real.builder.derivative_order + 1):
            is_whole = self.compare("eq", power, real.convert(build.integer(count), base.type))
            formula = select(hold(build.all_of([is_zero, is_whole])), product, formula)
            product = hold(self.binary("mul", product, base))
        return formula
