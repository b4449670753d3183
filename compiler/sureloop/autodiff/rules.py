"""The derivative of each operation on floats."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from sureloop.autodiff.seeds import SEED_DIV, SEED_MUL, SEEDS_MUL
from sureloop.autodiff.surrogates import WITH_SURROGATE
from sureloop.autodiff.values import STANDS_FOR, is_real, number
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.operations import CASTS, REQUIREMENTS

FLAT = (
    "floor",
    "ceil",
    "trunc",
    "rint",
    "sign",
    "floordiv",
)  # their slope is zero, where it exists
PASSING = (*CASTS, *REQUIREMENTS)
PAIRS = (STANDS_FOR, WITH_SURROGATE)  # the first operand's value, and the second's derivative


@dataclass(frozen=True)
class Term:
    """An expression with arithmetic, so that the rules read as formulas.

    A product or a quotient that starts with a seed is a seed too, and is zero wherever that is.
    """

    expr: Expr
    loose: bool
    is_seed: bool = False

    def of(self, name: str, *others: "Term | float") -> "Term":
        args = self.expr, *map(self.lifted, others)
        return replace(self, expr=ir.Op(name, args, self.expr.type, None, self.loose))

    def lifted(self, other: "Term | float") -> Expr:
        return other.expr if isinstance(other, Term) else number(other, self.expr.type)

    def unless_zero(self, test: "Term") -> "Term":
        is_zero = build.compare("eq", test.expr, test.lifted(0))
        chosen = ir.Op("select", (is_zero, self.lifted(0), self.expr), self.expr.type)
        return replace(self, expr=chosen)

    def constant(self, value: float) -> "Term":
        return Term(self.lifted(value), self.loose)

    def __add__(self, other: "Term | float") -> "Term":
        return self.of("add", other)

    def __sub__(self, other: "Term | float") -> "Term":
        return self.of("sub", other)

    def __rsub__(self, other: float) -> "Term":
        return self.constant(other) - self

    def __mul__(self, other: "Term | float") -> "Term":
        if isinstance(other, Term) and self.expr == self.lifted(1):
            return replace(other, is_seed=self.is_seed)
        return self.of(SEED_MUL if self.is_seed else "mul", other)

    def __truediv__(self, other: "Term") -> "Term":
        if self.loose and self.expr != self.lifted(1):  # a divisor is often fixed for a whole loop
            return self * (self.constant(1) / other)
        return self.of(SEED_DIV if self.is_seed else "div", other)

    def __neg__(self) -> "Term":
        return self.of("neg")


_LOG_2, _LOG_10, _ERF = math.log(2), math.log(10), 2 / math.sqrt(math.pi)

# From the result's adjoint, the result and the operands, to each operand's adjoint.
RULES: dict[str, Callable[..., tuple[Term, ...]]] = {
    "add": lambda g, r, a, b: (g, g),
    "sub": lambda g, r, a, b: (g, -g),
    "neg": lambda g, r, a: (-g,),
    "mul": lambda g, r, a, b: (g * b, g * a),
    "div": lambda g, r, a, b: (g / b, -(g * a / b / b if g.loose else g / b * (a / b))),
    SEED_MUL: lambda g, r, a, b: (g * b, g.of(SEEDS_MUL, a)),
    SEED_DIV: lambda g, r, a, b: (g / b, -(g.of(SEEDS_MUL, r) / b)),
    SEEDS_MUL: lambda g, r, a, b: (g.of(SEEDS_MUL, b), g.of(SEEDS_MUL, a)),
    "abs": lambda g, r, a: (g * a.of("sign"),),
    "copysign": lambda g, r, a, b: (g * (a.of("sign") * a.constant(1).of("copysign", b)),),
    "mod": lambda g, r, a, b: (g, -(g * a.of("floordiv", b))),
    "fmod": lambda g, r, a, b: (g, -(g * ((a - r) / b).of("rint"))),
    "sqrt": lambda g, r, a: (g / (r + r),),
    "cbrt": lambda g, r, a: (g / (r * r * 3),),
    "hypot": lambda g, r, a, b: (g * (a / r).unless_zero(r), g * (b / r).unless_zero(r)),
    "pow": lambda g, r, a, b: (
        g * b * a.of("pow", b - 1),
        g * r * a.of("log").unless_zero(a),
    ),
    "exp": lambda g, r, a: (g * r,),
    "exp2": lambda g, r, a: (g * (r * _LOG_2),),
    "expm1": lambda g, r, a: (g * a.of("exp"),),
    "log": lambda g, r, a: (g / a,),
    "log2": lambda g, r, a: (g / (a * _LOG_2),),
    "log10": lambda g, r, a: (g / (a * _LOG_10),),
    "log1p": lambda g, r, a: (g / (a + 1),),
    "sin": lambda g, r, a: (g * a.of("cos"),),
    "cos": lambda g, r, a: (-(g * a.of("sin")),),
    "tan": lambda g, r, a: (g * (r * r + 1),),
    "sinh": lambda g, r, a: (g * a.of("cosh"),),
    "cosh": lambda g, r, a: (g * a.of("sinh"),),
    "tanh": lambda g, r, a: (g * ((1 - r) * (r + 1)),),
    "asin": lambda g, r, a: (g / ((1 - a) * (a + 1)).of("sqrt"),),
    "acos": lambda g, r, a: (-(g / ((1 - a) * (a + 1)).of("sqrt")),),
    "atan": lambda g, r, a: (g / (a * a + 1),),
    "asinh": lambda g, r, a: (g / a.of("hypot", 1),),
    "acosh": lambda g, r, a: (g / ((a - 1).of("sqrt") * (a + 1).of("sqrt")),),
    "atanh": lambda g, r, a: (g / ((1 - a) * (a + 1)),),
    "atan2": lambda g, r, a, b: (
        g * (b / a.of("hypot", b)) / a.of("hypot", b),
        -(g * (a / a.of("hypot", b)) / a.of("hypot", b)),
    ),
    "erf": lambda g, r, a: (g * (-(a * a)).of("exp") * _ERF,),
    "erfc": lambda g, r, a: (g * (-(a * a)).of("exp") * -_ERF,),
}


def carriers(expr: Expr) -> Iterator[ir.Array | ir.Var]:
    """What the expression's derivative flows to."""
    if not is_real(expr) or isinstance(expr, ir.Const):
        return
    if not isinstance(expr, ir.Op):
        yield expr.array if isinstance(expr, ir.Load) else expr
    elif expr.name not in FLAT:
        is_first = expr.name in (*PASSING, "copysign")
        for operand in expr.args[:1] if is_first else expr.args[expr.name in PAIRS :]:
            yield from carriers(operand)
