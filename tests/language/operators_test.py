"""Each operator and function gives Python's type and value, for every type of operand."""

import itertools
import os
import warnings

import numpy as np
import pytest
import scipy.special

from sureloop.errors import Refusal
from sureloop.frontend.library.entries import ELEMENTWISE
from sureloop.frontend.translate import translate
from sureloop.ir.interpreter import Fault, interpret
from sureloop.language.types import type_named
from tests.support import kernel_from, module_from

SCOPE = vars(module_from("", scipy=scipy))
TYPES = ["bool", "int", "float", "np.bool", "i8", "u8", "i32", "u64", "f32"]
if os.environ.get("SURELOOP_TEST_FULL"):
    TYPES += ["i16", "u16", "u32", "i64", "f64"]

OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^", "<", "<=", "==", "!="]
CALLS = {
    name.removeprefix("builtins.").replace("numpy.", "np."): count
    for name, (count, _) in ELEMENTWISE.items()
}
UNARY = ["-a", "+a", "~a", "not a", "a ** 2", "a + 300", "a < 300", "a * 0.1", "a // -2", "a % -2"]
UNARY += [f"{name}(a)" for name in [*TYPES, *(name for name in CALLS if CALLS[name] == 1)]]
BINARY = [f"a {operator} b" for operator in OPERATORS]
BINARY += [f"{name}(a, b)" for name in CALLS if CALLS[name] == 2]
BINARY += ["np.where(a < b, a, b)[()]", "np.clip(a, b, 3)"]


def values_of(name):
    make = eval(name, SCOPE)
    type = type_named(make)
    if type.is_float:
        return [make(value) for value in (-2.5, -0.0, 0.3, 3.0, np.inf, np.nan)]
    ends = {type.lowest, -3, 0, 1, 7, type.highest}
    return [make(value) for value in sorted(ends) if type.lowest <= value <= type.highest]


def python_gives(function, values, expression):
    """None where Python raises, warns of an integer fault or would not finish."""
    if len(values) == 2 and any(word in expression for word in ("**", "<<", "pow")):
        values = values if abs(float(values[1])) < 100 else None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = values and function(*values)
        except (ArithmeticError, TypeError, ValueError):
            return None
    if isinstance(result, complex) and not expression.startswith("cmath"):
        return None  # a power of real numbers stays real
    result = result[()] if isinstance(result, np.ndarray) else result
    return None if caught and isinstance(result, np.signedinteger) else result


def may_raise(expression, values, expected):
    """Whether a guard may stop what Python lets through: only extreme values excuse that."""
    extreme = any(not abs(float(value)) < 100 for value in values)
    negative = any(value < 0 for value in values)
    shifts = "<<" in expression or ">>" in expression or "shift" in expression
    power = "**" in expression or "pow" in expression
    unsigned = isinstance(expected, np.unsignedinteger)
    too_large = power and not extreme and abs(float(values[0])) ** abs(float(values[-1])) > 127
    divisions = ("//", "%", "floor_divide", "remainder", "np.fmod", "reciprocal")
    by_zero = values[-1] == 0 and any(word in expression for word in divisions)
    return extreme or too_large or by_zero or (negative and (shifts or power or unsigned))


def disagreements(expression, types):
    names = "ab"[: len(types)]
    function = eval(f"lambda {', '.join(names)}: {expression}", SCOPE)
    cases = [
        (values, result)
        for values in itertools.product(*map(values_of, types))
        if type_named(type(result := python_gives(function, values, expression)))
    ]
    if not cases:
        return
    # An int to a negative power is a float in Python, and raises here.
    wanted = type_named(type(cases[-1][1]))
    parameters = ", ".join(f"{name}: {type}" for name, type in zip(names, types, strict=True))
    source = f"def f({parameters}) -> {wanted}:\n    return {expression}"
    try:
        translated = translate(kernel_from(source, scipy=scipy)._snapshot)
    except Refusal as refusal:
        is_narrow = expression.startswith("scipy.") and np.array(cases[0][0][0]).itemsize < 4
        if ("32 or 64 bits" if is_narrow else "mixes a Python bool") not in str(refusal):
            yield f"{types} is refused: {refusal.diagnostics[0].message}"
        return
    for values, expected in cases:
        try:
            found = interpret(translated, {}, dict(zip(names, values, strict=True)))
        except Fault:
            if not may_raise(expression, values, expected):
                yield f"{values!r} raises, and Python gives {expected!r}"
            continue
        same = repr(found.item()) == repr(np.array(expected).item())
        if not same and not (wanted.kind in "fc" and is_near(expression, found, expected)):
            yield f"{values!r} gives {found!r}, and Python {expected!r}"
    if (found := type_of(expression, parameters)) != wanted:
        yield f"{types} gives the type {found}, and Python {wanted}"


def is_near(expression, found, expected):
    if expression.startswith(("np.min", "np.max", "np.clip", "np.fmin", "np.fmax")):
        return found == expected
    approximate = ("cmath.", "math.", "pow", "np.power", "np.logaddexp", "scipy.")
    inexact = "**" in expression or expression.startswith(approximate)
    return inexact and np.isclose(found, expected, 4 * np.finfo(found).eps, 0)


def type_of(expression, parameters):
    """A refusal is the one place where a user sees the type of a value."""
    text = f"def f({parameters}):\n    ({expression})[0]"
    message = kernel_from(text, scipy=scipy).check().diagnostics()[0].message
    return type_named(eval(message.partition("a number ")[2], SCOPE))


@pytest.mark.parametrize("expression", UNARY)
def test_one_operand(expression):
    assert [text for type in TYPES for text in disagreements(expression, [type])] == []


@pytest.mark.parametrize("expression", BINARY)
@pytest.mark.one_in(3)
def test_two_operands(expression):
    pairs = itertools.product(TYPES, repeat=2)
    assert [text for pair in pairs for text in disagreements(expression, pair)] == []
