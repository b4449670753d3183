"""Complex arithmetic in terms of real parts, by the formulas of NumPy's scalars."""

import math
from dataclasses import dataclass
from functools import partial, reduce

from sureloop.frontend.building.conversions import make, pair, part, select
from sureloop.frontend.numbers.operands import Operands
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL

_REPEATED_POWER_LIMIT = 100  # NumPy's
_EXP_LIMITS = {32: 88, 64: 709}  # by the bits of a part; up to these, exp is finite


@dataclass(frozen=True)
class Complex:
    """Operands have been converted to one complex type."""

    real: Operands

    def parts(self, value: Expr) -> list[Expr]:
        """Each is cheap to repeat."""
        return [self.real.builder.hold(part(value, which)) for which in (0, 1)]

    def op(self, name: str, *args: Expr | float) -> Expr:
        type = next(arg.type for arg in args if not isinstance(arg, float | int))
        exprs = tuple(ir.Const(float(a), type) if isinstance(a, float | int) else a for a in args)
        if name in ("eq", "lt", "le", "ge", "gt", "isinf", "isnan"):
            return make(name, exprs, BOOL)
        return make(
            name, exprs, type, loose=self.real.options.fast and name in ("add", "sub", "mul")
        )

    def held(self, name: str, *args: Expr | float) -> Expr:
        return self.real.builder.hold(self.op(name, *args))

    def binary(self, name: str, left: Expr, right: Expr) -> Expr:
        op = self.op
        if name in ("add", "sub"):
            return pair(*(op(name, part(left, k), part(right, k)) for k in (0, 1)))
        if name == "pow":
            return self.power(left, right)
        if name not in ("mul", "div"):
            raise self.real.mistyped("is not defined on complex numbers")
        (a, b), (c, d) = self.parts(left), self.parts(right)
        if name == "div":
            return self.quotient(a, b, c, d)
        return pair(
            op("sub", op("mul", a, c), op("mul", b, d)), op("add", op("mul", a, d), op("mul", b, c))
        )

    def quotient(self, a: Expr, b: Expr, c: Expr, d: Expr) -> Expr:
        """Smith's method, which divides by the larger part."""
        op, hold = self.op, self.real.builder.hold
        wide, ratio, size = self.shape_of(c, d)
        by_a, by_b = self.held("mul", a, ratio), self.held("mul", b, ratio)
        real = select(wide, op("add", a, by_b), op("add", by_a, b))
        imag = select(wide, op("sub", b, by_a), op("sub", by_b, a))
        # Python divides each part, where NumPy multiplies by the reciprocal.
        name, by = ("div", hold(size)) if a.type.weak else ("mul", self.held("div", 1, size))
        zero = hold(build.all_of([wide, op("eq", c, 0)]))
        return pair(
            select(zero, op("div", a, op("abs", c)), op(name, real, by)),
            select(zero, op("div", b, op("abs", c)), op(name, imag, by)),
        )

    def shape_of(self, c: Expr, d: Expr) -> tuple[Expr, Expr, Expr]:
        """Whether the real part is the larger, the smaller over it, and |z|² over it."""
        op, hold = self.op, self.real.builder.hold
        wide = hold(op("ge", op("abs", c), op("abs", d)))
        large, small = hold(select(wide, c, d)), hold(select(wide, d, c))
        ratio = self.held("div", small, large)
        return wide, ratio, op("add", large, op("mul", small, ratio))

    def reciprocal(self, value: Expr) -> Expr:
        """NumPy's own formula, which unlike `1 / z` gives NaN at zero."""
        wide, ratio, size = self.shape_of(*self.parts(value))
        size, one = self.real.builder.hold(size), ir.Const(1.0, size.type)
        real, imag = select(wide, one, ratio), select(wide, ratio, one)
        return pair(self.op("div", real, size), self.op("div", self.op("neg", imag), size))

    def power(self, base: Expr, power: Expr) -> Expr:
        """A small whole power is repeated multiplication, and any other goes through `exp`."""
        op, builder = self.op, self.real.builder
        base, (real, imag) = pair(*self.parts(base)), self.parts(power)
        one, zero = (self.real.convert(n, base.type) for n in (build.ONE, build.ZERO))
        limit = _REPEATED_POWER_LIMIT + base.type.weak  # Python goes one further
        is_whole = [op("eq", imag, 0), op("eq", op("floor", real), real)]
        is_whole.append(op("lt", op("abs", real), limit))
        if isinstance(real, ir.Const) and is_whole == [build.TRUE] * 3:
            if real.value == 2:
                return self.binary("mul", base, base)
            result = self.repeated(base, int(real.value))
        elif build.FALSE in is_whole:
            result = self.through_exp(base, pair(real, imag))
        else:
            result = ir.Load(ir.Array("power", base.type, is_artificial=True))
            with builder.inner() as whole:
                builder.emit(ir.Store(result, self.repeated_at_run_time(base, real)))
            with builder.inner() as other:
                builder.emit(ir.Store(result, self.through_exp(base, pair(real, imag))))
            builder.nest(partial(ir.If, build.all_of(is_whole)), whole, other)
        if isinstance(real, ir.Const) and real.value == 1:
            return select(op("eq", imag, 0), base, result)
        nan = ir.Const(math.nan, real.type)
        at_zero = select(op("gt", real, 0), zero, pair(nan, nan))
        result = select(builder.hold(self.compare("eq", base, zero)), at_zero, result)
        return select(builder.hold(self.compare("eq", pair(real, imag), zero)), one, result)

    def repeated(self, base: Expr, count: int) -> Expr:
        one = self.real.convert(build.ONE, base.type)
        # Starting from 1 shows where a part is infinite, and NumPy does so but for 1, 2 and 3.
        total = None if count in (1, 2, 3) and not base.type.weak else one
        for bit in reversed(f"{abs(count):b}"):
            if bit == "1":
                total = self.binary("mul", total, base) if total else base
            base = self.binary("mul", base, base)
        return self.binary("div", one, total or one) if count < 0 else total or one

    def repeated_at_run_time(self, base: Expr, count: Expr) -> Expr:
        op, hold = self.op, self.real.builder.hold
        one = self.real.convert(build.ONE, base.type)
        total, square, left = one, base, self.held("abs", count)
        for bit in range(_REPEATED_POWER_LIMIT.bit_length()):
            half = self.held("floor", op("mul", left, 0.5))
            is_odd = hold(op("gt", left, op("add", half, half)))
            product = self.binary("mul", total, square)
            if bit < 2 and not base.type.weak:  # as above, 1, 2 and 3 do not start from 1
                is_first = [op("eq", count, n) for n in ((2,) if bit else (1, 3))]
                product = select(hold(build.any_of(is_first)), square, product)
            total = pair(*self.parts(select(is_odd, product, total)))
            square, left = pair(*self.parts(self.binary("mul", square, square))), half
        return select(op("lt", count, 0), self.binary("div", one, total), total)

    def through_exp(self, base: Expr, power: Expr) -> Expr:
        """As C's `cpow`, whose product is infinite and not NaN if a factor is infinite."""
        op, hold = self.op, self.real.builder.hold
        factors = [pair(*self.parts(z)) for z in (self.function("log", base), power)]
        plain = pair(*self.parts(self.binary("mul", *factors)))

        def direction(z: Expr) -> Expr:
            is_endless = hold(self.function("isinf", z))
            units = (make("cast", (op("isinf", p),), p.type) for p in self.parts(z))
            sides = zip(self.parts(z), units, strict=True)
            return pair(
                *(
                    select(build.any_of([is_endless, op("isnan", p)]), op("copysign", unit, p), p)
                    for p, unit in sides
                )
            )

        is_lost = build.all_of(op("isnan", side) for side in self.parts(plain))
        has_infinity = build.any_of(
            self.real.convert(self.function("isinf", z), BOOL) for z in factors
        )
        result = ir.Load(ir.Array("exponent", base.type, is_artificial=True))
        self.real.builder.emit(ir.Store(result, plain))
        with self.real.builder.inner() as recovery:
            towards = self.parts(self.binary("mul", *map(direction, factors)))
            self.real.builder.emit(
                ir.Store(result, pair(*(op("mul", p, math.inf) for p in towards)))
            )
        self.real.builder.nest(partial(ir.If, build.all_of([is_lost, has_infinity])), recovery)
        return self.function("exp", result)

    def compare(self, name: str, left: Expr, right: Expr, in_loop: bool = False) -> Expr:
        """NumPy orders by the real part first. Python does not order them.

        In a ufunc's loop, though not between scalars, a NaN in any part makes an order false.
        """
        op, type = self.op, BOOL if left.type.weak else BOOL.strong
        (a, b), (c, d) = self.parts(left), self.parts(right)
        if name in ("eq", "ne"):
            tests = make(name, (a, c), type), make(name, (b, d), type)
            return make("and" if name == "eq" else "or", tests, type)
        if left.type.weak:
            raise self.real.mistyped("orders Python's complex numbers")
        ahead = [op(f"{name[0]}t", a, c), *(op("eq", side, side) for side in (b, d) if in_loop)]
        level = build.all_of([op("eq", a, c), op(name, b, d)])
        return make("or", (build.all_of(ahead), level), type)

    def function(self, name: str, value: Expr) -> Expr:
        op = self.op
        if name == "pos":
            return value
        x, y = self.parts(value)
        match name:
            case "neg":
                return pair(op("neg", x), op("neg", y))
            case "conj":
                return pair(x, op("neg", y))
            case "abs":
                return op("hypot", x, y)
            case "angle":
                return op("atan2", y, x)
            case "log":
                return pair(self.log_of_size(x, y), op("atan2", y, x))
            case "exp":
                return self.exponential(x, y)
            case "rint":
                return pair(op("rint", x), op("rint", y))
            case "sqrt":
                return self.root(x, y)
            case "isnan" | "isinf" | "isfinite":
                type = BOOL if value.type.weak else BOOL.strong
                tests = make(name, (x,), type), make(name, (y,), type)
                return make("and" if name == "isfinite" else "or", tests, type)
        raise self.real.mistyped("is not supported on complex numbers")

    def log_of_size(self, x: Expr, y: Expr) -> Expr:
        op, hold = self.op, self.real.builder.hold

        def number(value: float) -> Expr:
            return ir.Const(value, x.type)

        # Scaling by a power of 2 keeps the size from overflow, and from the subnormals.
        wide = hold(op("ge", op("abs", x), op("abs", y)))
        large, small = hold(op("abs", select(wide, x, y))), hold(select(wide, y, x))
        is_huge, is_tiny = hold(op("gt", large, 2.0**100)), hold(op("lt", large, 2.0**-100))
        bits = hold(select(is_huge, number(-60.0), select(is_tiny, number(60.0), number(0.0))))
        scale = hold(
            select(is_huge, number(2.0**-60), select(is_tiny, number(2.0**60), number(1.0)))
        )
        size = self.held("hypot", op("mul", x, scale), op("mul", y, scale))
        # Near 1 the logarithm is small, and so the rounding of the size must be taken back.
        squares = op("mul", op("sub", large, size), op("add", large, size))
        lost = op(
            "div",
            op("add", squares, op("mul", small, small)),
            op("mul", op("add", size, size), size),
        )
        is_near = build.all_of([op("gt", large, 0.5), op("lt", size, 2)])
        return op("add", op("log", size), select(is_near, lost, op("mul", bits, -math.log(2))))

    def exponential(self, x: Expr, y: Expr) -> Expr:
        op, hold = self.op, self.real.builder.hold
        # Where exp(x) overflows a part may not, so each part takes exp(x / 4) four times.
        is_large = hold(op("gt", x, _EXP_LIMITS[x.type.bits]))
        size = self.held("exp", select(is_large, op("mul", x, 0.25), x))
        more = hold(select(is_large, size, ir.Const(1.0, x.type)))
        real, imag = (
            hold(reduce(partial(op, "mul"), [more] * 3, op("mul", size, op(turn, y))))
            for turn in ("cos", "sin")
        )
        # An infinite x settles the size even where there is no angle, and a y of 0 is exact.
        is_settled = hold(build.all_of([op("isinf", x), op("isnan", real)]))
        is_zero = build.any_of([op("eq", y, 0), op("eq", x, -math.inf)])
        vanishes = build.all_of([op("isnan", imag), is_zero])
        return pair(select(is_settled, size, real), select(vanishes, op("copysign", 0, y), imag))

    def root(self, x: Expr, y: Expr) -> Expr:
        op, hold = self.op, self.real.builder.hold

        def number(value: float) -> Expr:
            return ir.Const(value, x.type)

        # Scaling by a square keeps the sum from overflow, and from the subnormals.
        is_large = hold(build.any_of(op("gt", op("abs", side), 1) for side in (x, y)))
        scale = hold(select(is_large, number(0.5), number(2.0**26)))
        u, v = (self.held("mul", op("mul", side, scale), scale) for side in (x, y))
        half = op("mul", op("add", op("abs", u), op("hypot", u, v)), 0.5)
        large = self.held("div", op("sqrt", half), scale)
        small = select(op("eq", large, 0), large, op("div", op("abs", y), op("mul", large, 2)))
        endless, right = hold(op("isinf", y)), hold(op("ge", x, 0))
        large, small = (hold(select(endless, number(math.inf), side)) for side in (large, small))
        return pair(select(right, large, small), op("copysign", select(right, small, large), y))
