"""The functions of Python, `math` and NumPy that a kernel may call, as tables."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from sureloop.frontend.building.conversions import convert, make, pair, part, select, truth
from sureloop.frontend.building.values import ARRAYS, NONE, Sequence, Static, Value
from sureloop.frontend.flow import loops
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays
from sureloop.frontend.inference.type_resolution import result_type, ufunc_loop
from sureloop.frontend.numbers.arithmetic import Arithmetic
from sureloop.frontend.numbers.scalar_surrogates import with_surrogates
from sureloop.ir import build, operations
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import (
    BOOL,
    COMPLEX,
    F32,
    F64,
    FLOAT,
    I64,
    INT,
    U64,
    Type,
)

OMITTED = Static(...)  # by identity, a default that differs from every argument, None too


@dataclass(frozen=True)
class Site:
    """Where a library function is called."""

    frame: Frame
    node: ast.expr
    name: str  # of the variable that receives the result, if there is one

    def prelude(self, name: str, *arguments: Value) -> Value:
        return self.frame.call_prelude(name, arguments, self.node)


def _in_loop(
    ufunc: np.ufunc,
    compute: Callable[..., Expr],
    calculus: Arithmetic,
    *args: Expr,
    dtype: Type | None = None,
) -> Expr:
    """Gives `compute` its operands in the types of the loop that NumPy picks for them."""
    compares = _OPERATORS.get(ufunc.__name__) in operations.COMPARISONS
    if compares and all(arg.type.is_integer for arg in args):
        return calculus.convert(compute(calculus, *args), BOOL.strong)  # by value, in any types
    try:
        *types, result = ufunc_loop(ufunc, tuple(arg.type for arg in args), dtype)
    except TypeError as error:
        raise calculus.mistyped(f"has types that NumPy refuses: {error}") from None
    operands = (cast(type, calculus, arg) for type, arg in zip(types, args, strict=True))
    return calculus.convert(compute(calculus, *operands), result)


def _numpy_float(name: str, calculus: Arithmetic, *args: Expr) -> Expr:
    if args[0].type.is_complex:
        return calculus.complex.function(name, *args)
    if not args[0].type.is_float:
        if name not in operations.PREDICATES:
            return args[0]  # it rounds an integer
        args = (calculus.convert(args[0], F64),)
    type = BOOL.strong if name in operations.PREDICATES else args[0].type
    return make(name, args, type, loose=_may_fuse(name, calculus))


def _may_fuse(name: str, calculus: Arithmetic) -> bool:
    return calculus.options.fast and name in operations.APPROXIMATE


def _math(name: str, calculus: Arithmetic, *args: Expr) -> Expr:
    args = tuple(calculus.convert(arg, FLOAT) for arg in args)
    type = BOOL if name in operations.PREDICATES else FLOAT
    return make(name, args, type, loose=_may_fuse(name, calculus))


def _to_whole(name: str, calculus: Arithmetic, value: Expr) -> Expr:
    if name in ("floor", "ceil") and value.type in (I64, U64):
        value = calculus.convert(value, FLOAT)  # as Python does, for want of a __floor__
    return calculus.convert(make(name, (value,), value.type) if value.type.is_float else value, INT)


def _strong(calculus: Arithmetic, value: Expr) -> Expr:
    return calculus.convert(value, value.type.strong)


def _operator(name: str, calculus: Arithmetic, *args: Expr) -> Expr:
    if len(args) == 1:
        return calculus.unary(name, *args)
    if name not in operations.COMPARISONS:
        return calculus.binary(name, *args)
    if (type := calculus.common_type(args)).is_complex:
        left, right = (calculus.convert(arg, type) for arg in args)
        return calculus.complex.compare(name, left, right, in_loop=True)
    return calculus.compare(name, *args)


def _sign(calculus: Arithmetic, value: Expr) -> Expr:
    if not value.type.format:
        return calculus.unary("sign", value)
    x = calculus.builder.hold(value)  # unlike NumPy's floats, those of ml_dtypes keep -0.0
    return make("copysign", (calculus.unary("sign", x), x), x.type)


def _power(calculus: Arithmetic, base: Expr, power: Expr) -> Expr:
    """Unlike `**` on scalars, NumPy's loop takes a square root, which is NaN at -inf."""
    if isinstance(power, ir.Const) and power.value == 0.5 and not base.type.is_narrow:
        return make("sqrt", (base,), base.type)
    return calculus.binary("pow", base, power)


def operator_for(name: str, calculus: Arithmetic, operands: list[Value]) -> Callable[..., Expr]:
    """A binary operator. On arrays it is a ufunc's loop, which differs from scalars' in places."""
    if not any(isinstance(operand, ARRAYS) for operand in operands):
        return partial(
            calculus.compare if name in operations.COMPARISONS else calculus.binary, name
        )
    return partial(_array_power, calculus) if name == "pow" else partial(_operator, name, calculus)


def _array_power(calculus: Arithmetic, base: Expr, power: Expr) -> Expr:
    """An array's `**` calls another ufunc for some of Python's numbers."""
    special: dict[tuple[Type, float], str] = {(INT, 2): "square"}
    if base.type.kind in "fc" and not base.type.format:
        special |= {(INT, -1): "reciprocal", (FLOAT, 0.5): "sqrt"}
    if isinstance(power, ir.Const) and (name := special.get((power.type, power.value))):
        return ELEMENTWISE[f"numpy.{name}"][1](calculus, base)
    return ELEMENTWISE["numpy.power"][1](calculus, base, power)


def _extremum(name: str, calculus: Arithmetic, left: Expr, right: Expr) -> Expr:
    calculus.require_real(type := left.type)
    return make(
        {"minimum": "and", "maximum": "or"}[name] if type.is_bool else name, (left, right), type
    )


def _where(calculus: Arithmetic, condition: Expr, chosen: Expr, other: Expr) -> Expr:
    type = result_type([chosen.type, other.type])
    both = [calculus.builder.hold(calculus.convert(value, type)) for value in (chosen, other)]
    return select(truth(condition), *both)


def _clip(calculus: Arithmetic, *args: Expr) -> Expr:
    type = result_type([args[0].type.strong, args[1].type, args[2].type])
    value, low, high = (calculus.convert(arg, type) for arg in args)
    return _extremum("minimum", calculus, _extremum("maximum", calculus, value, low), high)


def _square(calculus: Arithmetic, value: Expr) -> Expr:
    return calculus.binary("pow", value, build.integer(2))


def _logical(name: str, calculus: Arithmetic, *args: Expr) -> Expr:
    return make(name, tuple(calculus.convert(arg, BOOL.strong) for arg in args), BOOL.strong)


def _cmath(name: str, calculus: Arithmetic, value: Expr) -> Expr:
    return calculus.complex.function(name, calculus.convert(value, COMPLEX))


def conjugate(calculus: Arithmetic, value: Expr) -> Expr:
    if value.type.is_complex:
        return calculus.complex.function("conj", value)
    return calculus.convert(
        value, (INT if value.type.weak else Type("i", 8)) if value.type.is_bool else value.type
    )


def _angle(calculus: Arithmetic, value: Expr) -> Expr:
    value = _strong(calculus, value)
    parts = (part(value, 1), part(value, 0)) if value.type.is_complex else (build.ZERO, value)
    return ELEMENTWISE["numpy.arctan2"][1](calculus, *parts)


def _scaled(to_radians: bool, is_numpy: bool, calculus: Arithmetic, value: Expr) -> Expr:
    """Between degrees and radians. NumPy computes the factor in the operand's type, or in f32."""
    value = value if is_numpy else calculus.convert(value, FLOAT)
    type = F32 if value.type.is_narrow else value.type
    ends = (math.pi, 180.0) if to_radians else (180.0, math.pi)
    by = calculus.binary("div", *(calculus.convert(ir.Const(end, FLOAT), type) for end in ends))
    return calculus.convert(calculus.binary("mul", calculus.convert(value, type), by), value.type)


def _skipping_nan(name: str, calculus: Arithmetic, left: Expr, right: Expr) -> Expr:
    a, b = map(calculus.builder.hold, (left, right))
    a, b = (select(calculus.compare("ne", x, x), y, x) for x, y in ((a, b), (b, a)))
    return _extremum(name, calculus, a, b)


def _round(calculus: Arithmetic, value: Expr) -> Expr:
    if value.type.is_integer:
        return _strong(calculus, value)
    return ELEMENTWISE["numpy.rint"][1](calculus, value)


def _reciprocal(calculus: Arithmetic, value: Expr) -> Expr:
    x = calculus.builder.hold(value)
    if x.type.is_complex:
        return calculus.complex.reciprocal(x)
    if not x.type.is_integer:
        return calculus.binary("div", build.ONE, x)
    floor = calculus.builder.hold(calculus.binary("floordiv", build.ONE, x))
    is_fraction = calculus.compare("lt", x, build.integer(-1))
    return select(is_fraction, calculus.convert(build.ZERO, x.type), floor)


def _remainder(calculus: Arithmetic, left: Expr, right: Expr) -> Expr:
    """With the sign of `left`, where % has that of `right`."""
    a, b = map(calculus.builder.hold, (left, right))
    if not a.type.is_integer:
        return _numpy_float("fmod", calculus, a, b)
    rest = calculus.builder.hold(calculus.binary("mod", a, b))
    signs = [calculus.compare("lt", value, build.ZERO) for value in (a, b)]
    is_past = _logical("and", calculus, rest, _logical("xor", calculus, *signs))
    return calculus.binary("sub", rest, select(is_past, b, calculus.convert(build.ZERO, b.type)))


def _heaviside(calculus: Arithmetic, value: Expr, at_zero: Expr) -> Expr:
    x, middle = map(calculus.builder.hold, (value, at_zero))
    side = calculus.convert(calculus.compare("gt", x, build.ZERO), x.type)
    return select(
        calculus.compare("eq", x, build.ZERO), middle, select(calculus.compare("ne", x, x), x, side)
    )


def _logaddexp(calculus: Arithmetic, left: Expr, right: Expr) -> Expr:
    type = F32 if left.type.is_narrow else left.type
    a, b = (calculus.builder.hold(calculus.convert(value, type)) for value in (left, right))
    gap = calculus.unary("neg", calculus.unary("abs", calculus.binary("sub", a, b)))
    gap = select(
        calculus.compare("eq", a, b), calculus.convert(build.ZERO, a.type), gap
    )  # of infinities
    rest = _numpy_float("log1p", calculus, _numpy_float("exp", calculus, gap))
    return calculus.binary("add", _extremum("maximum", calculus, a, b), rest)


def _signbit(calculus: Arithmetic, value: Expr) -> Expr:
    sign = _numpy_float("copysign", calculus, ir.Const(1.0, F64), calculus.convert(value, F64))
    return calculus.compare("lt", sign, build.ZERO)


def _special(name: str, calculus: Arithmetic, value: Expr) -> Expr:
    """SciPy's, which keep f32 and give f64 of other types."""
    x, binary = calculus.convert(value, FLOAT), calculus.binary
    if name == "ndtr":
        result = binary(
            "mul",
            _math("erfc", calculus, binary("mul", x, ir.Const(-math.sqrt(0.5), FLOAT))),
            ir.Const(0.5, FLOAT),
        )
    elif name == "expit":
        result = binary(
            "div",
            build.ONE,
            binary("add", build.ONE, _math("exp", calculus, calculus.unary("neg", x))),
        )
    else:
        result = _math(name, calculus, x)
    # What SciPy makes of narrower types depends on its version.
    if value.type.is_complex or value.type.strong.bits < 32:
        raise calculus.mistyped("is supported only on real numbers of 32 or 64 bits")
    return calculus.convert(result, F32 if value.type == F32 else F64)


_TWO = ("atan2", "hypot", "copysign", "fmod", "pow")
_FLOAT_NAMES = {
    **operations.APPROXIMATE,
    **{name: name for name in ("sqrt", "copysign", "isnan", "isinf", "isfinite")},
}
_OPERATORS = {
    **{"add": "add", "subtract": "sub", "multiply": "mul", "divide": "div"},
    **{"floor_divide": "floordiv", "remainder": "mod", "left_shift": "shl", "right_shift": "shr"},
    **{"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "equal": "eq"},
    **{"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge", "not_equal": "ne"},
}
_UNARY = {
    "absolute": "abs",
    "positive": "pos",
    "negative": "neg",
    "invert": "invert",
}

# Functions from numbers to a number, with the count of their operands.
ELEMENTWISE: dict[str, tuple[int, Callable[..., Expr]]] = {
    **{
        f"numpy.{theirs}": (1 + (ours in _TWO), partial(_numpy_float, ours))
        for ours, theirs in _FLOAT_NAMES.items()
    },
    **{f"numpy.{n}": (1, partial(_numpy_float, n)) for n in ("floor", "ceil", "trunc", "rint")},
    **{f"numpy.{theirs}": (2, partial(_operator, ours)) for theirs, ours in _OPERATORS.items()},
    **{f"numpy.{theirs}": (1, partial(_operator, ours)) for theirs, ours in _UNARY.items()},
    **{f"numpy.{name}": (2, partial(_extremum, name)) for name in ("minimum", "maximum")},
    **{f"numpy.logical_{name}": (2, partial(_logical, name)) for name in ("and", "or", "xor")},
    "numpy.logical_not": (1, partial(_logical, "not")),
    "numpy.fabs": (1, partial(_numpy_float, "abs")),
    "numpy.square": (1, _square),
    "numpy.conjugate": (1, conjugate),
    "numpy.angle": (1, _angle),
    "numpy.round": (1, _round),
    "numpy.reciprocal": (1, _reciprocal),
    "numpy.sign": (1, _sign),
    "numpy.power": (2, _power),
    "numpy.float_power": (2, partial(_operator, "pow")),
    "numpy.fmod": (2, _remainder),
    "numpy.heaviside": (2, _heaviside),
    "numpy.logaddexp": (2, _logaddexp),
    "numpy.signbit": (1, _signbit),
    **{f"scipy.special.{n}": (1, partial(_special, n)) for n in ("erf", "erfc", "ndtr", "expit")},
    "numpy.fmin": (2, partial(_skipping_nan, "minimum")),
    "numpy.fmax": (2, partial(_skipping_nan, "maximum")),
    **{f"numpy.{n}": (1, partial(_scaled, True, True)) for n in ("radians", "deg2rad")},
    **{f"numpy.{n}": (1, partial(_scaled, False, True)) for n in ("degrees", "rad2deg")},
    "math.radians": (1, partial(_scaled, True, False)),
    "math.degrees": (1, partial(_scaled, False, False)),
    **{f"cmath.{name}": (1, partial(_cmath, name)) for name in ("exp", "log", "sqrt")},
    "cmath.phase": (1, partial(_cmath, "angle")),
    "numpy.where": (3, _where),
    "numpy.clip": (3, _clip),
    **{
        f"math.{name}": (1 + (name in _TWO), partial(_math, name))
        for name in (*_FLOAT_NAMES, "erf", "erfc", "fmod", "pow")
    },
    **{f"math.{name}": (1, partial(_to_whole, name)) for name in ("floor", "ceil", "trunc")},
    "math.fabs": (1, partial(_math, "abs")),
    "builtins.round": (1, partial(_to_whole, "rint")),
    "builtins.abs": (1, lambda calculus, value: calculus.unary("abs", value)),
    "builtins.pow": (2, lambda calculus, *args: calculus.binary("pow", *args)),
}
ELEMENTWISE |= with_surrogates(ELEMENTWISE)
ELEMENTWISE |= {
    name: (count, partial(_in_loop, ufunc, compute))
    for name, (count, compute) in ELEMENTWISE.items()
    if isinstance(ufunc := vars(np).get(name.removeprefix("numpy.")), np.ufunc)
}


def cast(type: Type, calculus: Arithmetic, value: Expr) -> Expr:
    return convert(value, type, calculus.at, wraps=True)


def _range(
    claimed: bool, site: Site, first: Value, stop: Value = OMITTED, step: Value = OMITTED, /
) -> Value:
    given = [
        arrays.as_int(site.frame, v, site.node) for v in (first, stop, step) if v is not OMITTED
    ]
    return loops.range_of(site.frame, given, site.node, claimed)


def _prange(site: Site, *bounds: Value) -> Value:
    """Numba runs only the outermost in parallel, and only in a function that asks for that."""
    frame = site.frame
    is_outermost = frame.unit.claimed.isdisjoint(frame.builder.indices)
    is_parallel = is_outermost and (frame.numba.is_parallel if frame.numba else True)
    if not 1 <= len(bounds) <= 3:
        raise frame.refuse("bad-call", "prange takes what range does", site.node, "correct it")
    items = _range(is_parallel, site, *bounds)
    assert isinstance(items, Sequence)
    return replace(items, claim=ir.Claim.PREFERRED)


def _counted(site: Site, items: Value) -> Sequence:
    return loops.from_zero(site.frame, loops.as_sequence(site.frame, items, site.node), site.node)


def _enumerate(site: Site, iterable: Value, start: Value = build.ZERO) -> Value:
    inner, calculus = _counted(site, iterable), site.frame.arithmetic(site.node)
    first = site.frame.builder.pin(arrays.as_int(site.frame, start, site.node), "start")

    def item(k: Expr) -> Value:
        return k if first == build.ZERO else calculus.binary("add", first, k), inner.item(k)

    return replace(inner, item=item, is_iterator=True)


def _zip(site: Site, first: Value, /, *others: Value, strict: Value = build.FALSE) -> Value:
    if strict != build.FALSE:
        raise site.frame.refuse(
            "bad-call",
            "zip takes no strict=True in a kernel",
            site.node,
            "assert that the lengths are equal",
        )
    parts = [_counted(site, items) for items in (first, *others)]
    stops = dict.fromkeys(part.stop for part in parts)
    count = reduce(lambda a, b: make("min", (a, b), INT), stops)
    claimed = any(part.claimed for part in parts)
    of_tuple = any(part.is_of_tuple for part in parts)
    made = Sequence(
        build.ZERO, count, lambda k: tuple(p.item(k) for p in parts), claimed, True, of_tuple
    )
    if watched := tuple(region for part in parts for region in part.watched):
        return replace(
            made,
            watched=watched,
            has_item=lambda k: build.all_of([loops.has_item(p, k) for p in parts]),
        )
    return made


def _reversed(site: Site, items: Value, /) -> Value:
    inner = _counted(site, items)
    last = build.subtract(inner.stop, 1)
    return replace(
        inner,
        item=lambda k: inner.item(build.subtract(last, k)),
        is_iterator=True,
        watched=(),
        has_item=None,
    )


def _len(site: Site, items: Value, /) -> Value:
    if isinstance(items, tuple):
        return build.integer(len(items))
    if isinstance(items, ARRAYS) and items.shape:
        return items.shape[0]
    return build.op("max", _counted(site, items).stop, 0)


def _divmod(site: Site, left: Value, right: Value, /) -> Value:
    frame = site.frame
    args = [frame.builder.hold(frame.number(value, site.node)) for value in (left, right)]
    return tuple(frame.arithmetic(site.node).binary(name, *args) for name in ("floordiv", "mod"))


def _complex(site: Site, real: Value = build.ZERO, imag: Value = build.ZERO) -> Value:
    calculus = site.frame.arithmetic(site.node)
    first, second = (site.frame.number(value, site.node) for value in (real, imag))
    if first.type.is_complex and imag is build.ZERO:
        return calculus.convert(first, COMPLEX)
    return pair(calculus.convert(first, FLOAT), calculus.convert(second, FLOAT))


def _logarithm(site: Site, x: Value, base: Value = NONE, /) -> Value:
    calculus = site.frame.arithmetic(site.node)
    logs = [
        _math("log", calculus, site.frame.number(v, site.node))
        for v in (x, base)
        if v != NONE or v is x
    ]
    return reduce(partial(calculus.binary, "div"), logs)


def _hypotenuse(site: Site, first: Value, /, *others: Value) -> Value:
    calculus = site.frame.arithmetic(site.node)
    numbers = [site.frame.number(v, site.node) for v in (first, *(others or [build.ZERO]))]
    return reduce(partial(_math, "hypot", calculus), numbers)


# The rest. Each takes its site, then the user's arguments.
GENERAL: dict[str, Callable[..., Value]] = {
    "builtins.range": partial(_range, False),
    "sureloop.parallel": partial(_range, True),
    "sureloop.prange": _prange,
    "sureloop.literal_unroll": lambda _, items: items,
    "sureloop.literally": lambda _, value: value,
    "builtins.enumerate": _enumerate,
    "builtins.zip": _zip,
    "builtins.reversed": _reversed,
    "builtins.len": _len,
    "builtins.divmod": _divmod,
    "builtins.complex": _complex,
    "math.log": _logarithm,
    "math.hypot": _hypotenuse,
}
