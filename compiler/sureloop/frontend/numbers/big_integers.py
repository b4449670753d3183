"""Python's integers from 0 to below 2**64, which a Numba helper makes of a uint64 that it returns.

Such a number stays unsigned through the operations that cannot make it larger or negative. For any
other it must fit in 64 signed bits, like every `int`.
"""

from sureloop.capture.groups import like
from sureloop.frontend.building.conversions import make
from sureloop.frontend.building.values import SCALARS, Value
from sureloop.frontend.numbers.arithmetic import Arithmetic
from sureloop.ir import build
from sureloop.ir.nodes import Expr
from sureloop.language.types import BIG_INT, FLOAT, INT, U64

_NEVER_GROW = ("and", "or", "xor", "shr", "mod", "floordiv")


def binary(calculus: Arithmetic, name: str, left: Value, right: Value) -> Expr | None:
    """None unless one is such an integer, and the other is one of Python's too."""
    if not isinstance(left, SCALARS) or not isinstance(right, SCALARS):
        return None
    types = {left.type, right.type}
    if BIG_INT not in types or not all(type.weak and type.kind in "biu" for type in types):
        return None
    if name in _NEVER_GROW:
        result = calculus.binary(name, calculus.convert(left, U64), calculus.convert(right, U64))
        return make("cast", (result,), BIG_INT)
    # Dividing by a power of two is exact, so the conversion alone rounds.
    if name == "div" and (build.constant_of(right) or 0).bit_count() == 1:
        return calculus.binary(name, calculus.convert(left, FLOAT), calculus.convert(right, FLOAT))
    return calculus.binary(name, calculus.convert(left, INT), calculus.convert(right, INT))


def as_int(calculus: Arithmetic, value: Value) -> Value:
    if isinstance(value, tuple):
        return like(value, (as_int(calculus, item) for item in value))
    is_big = isinstance(value, SCALARS) and value.type == BIG_INT
    return calculus.convert(value, INT) if isinstance(value, SCALARS) and is_big else value
