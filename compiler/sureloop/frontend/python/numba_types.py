"""Numba's typing rules, as conversions of operands before Python's own operators apply.

With `a` and `b` bytes and `x` an f32, in a function under `numba.njit`:

    a + b      is read as    u64(a) + u64(b)
    x * 0.1    is read as    f64(x) * f64(0.1)

Numba's int64 stays a Python `int` where it came from one, since indices are made of those.
"""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from sureloop.capture.groups import Opaque, like
from sureloop.capture.numba import ArrayOf, Declared
from sureloop.capture.snapshot import library_name
from sureloop.frontend.building.conversions import convert, make, within
from sureloop.frontend.building.draft import is_static
from sureloop.frontend.building.values import ARRAYS, SCALARS, Sequence, Value, describe
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import elementwise
from sureloop.ir import build, operations
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import F32, F64, I64, INT, U64, Type, promote, type_named

_WIDENS_BYTES = ("div", "numpy.divide")
_SMALL = 2**31


def typed(value: Value) -> Value:
    """A constant beyond int64 is a uint64."""
    if isinstance(value, tuple):
        return like(value, map(typed, value))
    is_int = isinstance(value, ir.Const) and value.type == INT
    if isinstance(value, ir.Const) and is_int and INT.highest < value.value <= U64.highest:
        return ir.Const(value.value, U64)
    return value


def cast(frame: Frame, value: Value, to: Type, node: ast.AST) -> Value:
    """Numba's conversion, in which an integer always wraps. An array's cells are converted."""

    def one(number: Expr) -> Expr:
        at = frame.at(node)
        number = convert(number, number.type.strong, at) if to != INT else number
        return convert(convert(number, to.strong, at, wraps=True), to, at)

    value = typed(value)
    if isinstance(value, SCALARS):
        return value if value.type == to else one(value)
    if isinstance(value, ARRAYS) and elementwise.type_of(value) != to.strong:
        return elementwise.apply(frame, one, [value], node)
    return value


def as_declared(frame: Frame, value: Value, declared: Declared, what: str, node: ast.AST) -> Value:
    if distance(value, declared) is None:
        message = f"{what} is {describe(value)}, which its Numba type does not allow"
        raise frame.refuse("bad-call", message, node, "match the types that Numba was given")
    if isinstance(value, tuple) and isinstance(declared, tuple):
        pairs = zip(value, declared, strict=True)
        return like(value, (as_declared(frame, *pair, what, node) for pair in pairs))
    if isinstance(value, SCALARS) and isinstance(declared, Type):
        return (
            value
            if value.type.strong == declared == I64 and typed(value) is value
            else cast(frame, value, declared, node)
        )
    return value


def as_local(frame: Frame, name: str, value: Value, node: ast.AST) -> Value:
    """What a name takes, where `locals=` may give its type."""
    if not frame.numba:
        return value
    declared = dict(frame.numba.locals)
    return (
        as_declared(frame, value, declared[name], name, node) if name in declared else typed(value)
    )


def distance(value: Value, declared: Declared) -> tuple[int, int, int] | None:
    """How many conversions are unsafe, safe and mere widenings. Numba takes the nearest."""
    if declared is ...:
        return 0, 0, 0
    if isinstance(declared, tuple):
        if not isinstance(value, tuple) or isinstance(value, Opaque) or len(value) != len(declared):
            return None
        parts = [part for part in map(distance, value, declared) if part]
        unsafe, safe, wider = (sum(part[k] for part in parts) for k in range(3))
        return (unsafe, safe, wider) if len(parts) == len(value) else None
    if isinstance(declared, ArrayOf):
        is_array = isinstance(value, ARRAYS) and len(value.shape) == declared.rank
        return (0, 0, 0) if is_array and _type(value) == declared.type else None
    if declared is None or not isinstance(value := typed(value), SCALARS):
        return (0, 0, 0) if declared is None and describe(value) == "None" else None
    type = value.type.strong
    if type.is_complex and not declared.is_complex:
        return None
    if not np.can_cast(type.dtype, declared.dtype):
        return 1, 0, 0
    return (0, 0, int(type != declared)) if type.kind == declared.kind else (0, 1, 0)


def _type(value: Value) -> Type | None:
    if isinstance(value, ARRAYS):
        return elementwise.type_of(value)
    return value.type.strong if isinstance(value, SCALARS) else None


def _machine_integer(*types: Type) -> Type:
    return U64 if all(type.kind == "u" for type in types) else I64


def for_operator(frame: Frame, name: str, operands: list[Value], node: ast.AST) -> list[Value]:
    operands = list(map(typed, operands))
    if not all(isinstance(operand, SCALARS) for operand in operands):
        return for_ufunc(frame, name in _WIDENS_BYTES, operands, node)
    numbers = [frame.number(operand, node) for operand in operands]
    types = [number.type.strong for number in numbers]
    type = reduce(promote, types)
    if all(number.type == INT for number in numbers) and name != "div":
        return operands
    if (
        all(type.is_bool for type in types)
        and name in ("and", "or", "xor", "invert")
        or name == "pow"
        and types[0].is_float
        and types[1].kind in "biu"
    ):
        type = types[0]
    elif name in operations.COMPARISONS:
        if type.is_integer:
            return operands
    elif all(type.kind in "biu" for type in types):
        is_shift = name in ("shl", "shr")
        type = F64 if name == "div" else _machine_integer(*types[: 1 if is_shift else None])
    return [cast(frame, operand, type, node) for operand in operands]


def unary(frame: Frame, name: str, operand: Expr, node: ast.AST) -> Value:
    """An integer is widened only afterwards."""
    result = frame.arithmetic(node).unary(name, operand)
    is_narrow = result.type.is_integer and result.type.bits < 64
    return cast(frame, result, _machine_integer(result.type), node) if is_narrow else result


def on_numbers(frame: Frame, name: str, left: Expr, right: Expr, node: ast.AST) -> Expr:
    """Integers wrap, which hashes rely on. What looks like an index is checked instead."""
    calculus, at = frame.arithmetic(node), frame.at(node)
    if name in ("shl", "shr") and right.type.is_integer:
        # LLVM leaves such a shift undefined.
        what = f"the shift count in {at.text}"
        guard = ir.Guard(
            "operand", f"{what} is from 0 to 63", at, fault=f"{what} is not from 0 to 63"
        )
        right = within(right, 0, 63, guard)
    if left.type == right.type == INT:
        is_small = all(abs(build.constant_of(e) or 0) < _SMALL for e in (left, right))
        is_plain = name not in ("mul", "shl", "pow") or (is_static(left) and is_static(right))
        if is_small and is_plain:
            return calculus.binary(name, left, right)
        if all(isinstance(e, ir.Const) for e in (left, right)):
            return calculus.binary(name, left, right)  # as Python folds it, before Numba sees it
        left, right = (make("cast", (e,), I64) for e in (left, right))
    return calculus.with_options(replace(calculus.options, wrap=True)).binary(name, left, right)


def for_ufunc(
    frame: Frame, needs_floats: bool, operands: list[Value], node: ast.AST
) -> list[Value]:
    """No number is weak, but an integer gives way to any float."""
    types = [_type(typed(operand)) for operand in operands]
    known = [type for type in types if type]
    if len(known) < len(types):
        return operands
    if inexact := [type for type in known if type.kind in "fc"]:
        known = [reduce(promote, inexact)] * len(known)
    elif needs_floats:
        known = [F32 if max(type.bits for type in known) <= 16 else F64] * len(known)
    return [cast(frame, *pair, node) for pair in zip(operands, known, strict=True)]


def call(
    frame: Frame,
    target: object,
    run: Callable[[list[Value]], Value],
    positional: list[Value],
    node: ast.AST,
) -> Value:
    """A function of the library, which `run` calls as Python would."""
    name, given = library_name(target) or "", list(map(typed, positional))
    types = [type for value in given if (type := _type(value))]
    first = types[0] if given and _type(given[0]) else None
    if not first:
        return run(given)
    to = partial(cast, frame, node=node)
    if isinstance(target, np.ufunc):
        inputs = given[: target.nin]
        needs_floats = not any(loop[0] in "bBlL" for loop in target.types)
        return run(
            for_ufunc(frame, needs_floats or name in _WIDENS_BYTES, inputs, node)
            + given[target.nin :]
        )
    if name == "builtins.int" and first.is_integer or name == "builtins.float" and first == F32:
        return given[0]
    if (scalar := type_named(target)) and not scalar.weak:
        return run([to(given[0], scalar), *given[1:]])
    if name in ("math.floor", "math.ceil", "math.trunc") and first.is_integer:
        return to(given[0], _machine_integer(first))
    if name == "builtins.divmod" and reduce(promote, types).is_float:
        return run([to(value, reduce(promote, types)) for value in given])
    if name in ("builtins.pow", "builtins.divmod"):
        return run(for_operator(frame, name.partition(".")[2], given, node))
    if name == "numpy.where" and len(types) == 3:
        return run([given[0], *map(to, given[1:], types[1:])])
    result = run(given)
    if isinstance(result, Sequence) and name == "builtins.range" and set(types) == {U64}:
        return replace(result, item=lambda k: to(result.item(k), U64))
    if name.startswith("math.") and _type(result) == F64 and reduce(promote, types) == F32:
        return to(result, F32)
    return adjusted(frame, name.removeprefix("numpy."), first, result, node)


def adjusted(frame: Frame, name: str, operand: Type, result: Value, node: ast.AST) -> Value:
    """Where the result of a function, or of the method of that name, has another type."""
    if name == "clip":
        return cast(frame, result, operand, node)
    is_round = name == "round" and operand.is_float and isinstance(result, SCALARS)
    return cast(frame, result, F64, node) if name in ("var", "std") or is_round else result


def method(
    frame: Frame, name: str, run: Callable[[list[Value]], Value], given: list[Value], node: ast.AST
) -> Value:
    if not (type := _type(given[0])):
        return run(given)
    if name == "fill" and len(given) == 2:
        given = [given[0], cast(frame, given[1], type, node)]
    return adjusted(frame, name, type, run(given), node)


def as_stored(frame: Frame, value: Value, type: Type, node: ast.AST) -> Value:
    """Numba wraps an integer that a cell cannot hold."""
    own = _type(typed(value)) if frame.numba else None
    return cast(frame, value, type, node) if own and own.is_integer and type.is_integer else value
