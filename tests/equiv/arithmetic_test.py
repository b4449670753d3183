"""Z3's reading of each operation, against the interpreter's, on the edges of each type."""

import itertools
import math

import numpy as np
import pytest
import z3

from sureloop.equiv.arithmetic import Exact
from sureloop.ir import operations
from sureloop.language.types import BOOL, F32, F64, I64, U64, Type

I8, U8 = Type("i", 8), Type("u", 8)
UNARY = [
    "neg",
    "abs",
    "invert",
    "sign",
    "sqrt",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "isnan",
    "isinf",
    "isfinite",
    "cast",
]
SHARED = [
    "add",
    "sub",
    "mul",
    "neg",
    "abs",
    "min",
    "max",
    "minimum",
    "maximum",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
]
ON_INTEGERS = [*SHARED, *["floordiv", "mod", "shl", "shr", "and", "or", "xor", "invert", "sign"]]
ON_FLOATS = [
    *SHARED,
    *["div", "sqrt", "floor", "ceil", "trunc", "rint", "isnan", "isinf", "isfinite"],
]
CASES = [
    *((name, type, type) for name in ON_INTEGERS for type in (I8, U8)),
    *((name, F32, F32) for name in ON_FLOATS),
    *(("cast", *pair) for pair in itertools.permutations((I8, U8, I64, U64, BOOL), 2)),
    *(("cast", a, b) for a, b in ((F64, F32), (F32, F64), (I64, F32), (U64, F64), (F32, BOOL))),
]


def edges(type):
    if type.is_float:
        return [type.dtype.type(v).item() for v in (0, -0.0, 0.1, -2.5, 3e38, math.inf, math.nan)]
    values = {type.lowest, -7, -1, 0, 1, 3, 9, type.highest}
    return [value for value in values if type.lowest <= value <= type.highest]


@pytest.mark.parametrize(("name", "operand", "result"), CASES, ids=str)
def test_an_operation_and_its_guard(name, operand, result):
    exact, result = Exact(z3.Context()), BOOL if name in operations.PREDICATES else result
    for values in itertools.product(edges(operand), repeat=1 if name in UNARY else 2):
        is_tie_of_zeros = name in ("minimum", "maximum") and not np.any(values)
        if is_tie_of_zeros or (name in ("shl", "shr") and values[1] < 0):
            continue
        args = [exact.constant(value, operand) for value in values]
        expected = operations.apply(name, [*values], operand, result, guarded=False)
        same = exact.apply(name, args, operand, result) == exact.constant(expected, result)
        assert z3.is_true(z3.simplify(same)), values
        if (
            name in ("add", "sub", "mul", "neg", "abs", "floordiv", "cast")
            and result.is_integer
            and operand.is_integer
        ):
            exactly = values[0] if name == "cast" else operations.unbounded(name, [*values])
            assert z3.is_true(
                z3.simplify(exact.fails(name, args, operand, result) == (exactly != expected))
            )
