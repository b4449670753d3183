"""Python's expressions."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sureloop.capture.groups import Listed, Record, like
from sureloop.capture.snapshot import Unusable, dotted_name, library_name
from sureloop.frontend.building.conversions import convert, literal, make, truth
from sureloop.frontend.building.values import (
    ARRAYS,
    NO_NUMBER,
    NONE,
    SCALARS,
    UNBOUND,
    AlreadyReported,
    Broken,
    Elementwise,
    Number,
    Ragged,
    Slice,
    Static,
    Union,
    Value,
    describe,
)
from sureloop.frontend.flow import splitting, tuples
from sureloop.frontend.flow.array_choices import guessed
from sureloop.frontend.flow.joins import either
from sureloop.frontend.frame import Frame, shown_name
from sureloop.frontend.indexing import arrays, elementwise, ragged, slices
from sureloop.frontend.library import patterns, products, reductions
from sureloop.frontend.library.entries import Site, operator_for
from sureloop.frontend.numbers import big_integers, unions, variables
from sureloop.frontend.python import accumulators, numba_types, outside
from sureloop.frontend.python.unsupported import unsupported
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL, COMPLEX, F64, FLOAT, INT, type_named

BINARY: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"},
    **{ast.FloorDiv: "floordiv", ast.Mod: "mod", ast.LShift: "shl", ast.RShift: "shr"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.MatMult: "matmul"},
}
_UNARY: dict[type, str] = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}
_COMPARE: dict[type, str] = {
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"}
}

_LINKS_PER_STATEMENT = 64  # later passes recurse on an expression's depth
_OF_A_SCALAR: dict[str, Value] = {"shape": (), "ndim": build.ZERO, "size": build.ONE}


def read_expression(frame: Frame, node: ast.expr) -> Value:
    match node:
        case ast.Constant(value) if not isinstance(value, bytes):
            scalar = type_named(type(value))
            return literal(value, scalar) if scalar else Static(value)  # type: ignore[arg-type]
        case ast.Name():
            return _name(frame, node)
        case ast.Attribute():
            return _attribute(frame, node)
        case ast.Tuple(items):
            return tuple(tuples.spread(frame, items))
        case ast.List(items):
            return Listed(tuples.spread(frame, items))
        case ast.ListComp():
            return tuples.listed(frame, node, frame.bind, as_array=False)
        case ast.Slice():
            return slices.read_slice(frame, node)
        case ast.Subscript():
            return _subscript(frame, node)
        case ast.BinOp():
            return _chain(frame, node)
        case ast.UnaryOp(ast.Not(), operand):
            return make("not", (frame.condition(operand),), BOOL)
        case ast.UnaryOp(operator, operand):
            return _apply(frame, _UNARY[type(operator)], [frame.value(operand)], node)
        case ast.Compare():
            return _comparison(frame, frame.values([node.left, node.comparators[0]]), node, 0)
        case ast.BoolOp():
            return _short_circuit(frame, node, node.values, frame.value)
        case ast.IfExp(test, chosen, other):
            branches = partial(frame.options, chosen), partial(frame.options, other)
            return either(frame, frame.condition(test), *branches, node)
    raise unsupported(frame, node)


def _chain(frame: Frame, last: ast.BinOp) -> Value:
    """Reads `a + b - c ...` in a loop, since a long sum is deep in Python's tree."""
    links = [last]
    while isinstance(links[-1].left, ast.BinOp):
        links.append(links[-1].left)
    value = frame.value(links[-1].left)
    for number, link in enumerate(reversed(links), 1):
        if frame.may_store([link.right]) or number % _LINKS_PER_STATEMENT == 0:
            value = frame.hold(value)
        value = binary(frame, BINARY[type(link.op)], [value, frame.value(link.right)], link)
    return value


def read_condition(frame: Frame, node: ast.expr) -> Expr:
    """Only the truth of `and` and `or` matters here, so their operands' types need not join."""

    def as_bool(part: ast.expr) -> Value:
        return convert(read_condition(frame, part), BOOL, frame.at(part))

    if isinstance(node, ast.BoolOp):
        return frame.number(_short_circuit(frame, node, node.values, as_bool), node)
    match value := frame.value(node):
        case tuple():
            return ir.Const(bool(frame.hold(value)), BOOL)
        case Static(None | str() as known):
            return ir.Const(bool(known), BOOL)
    return _truth(frame, frame.any_number(value, node), node)


def _truth(frame: Frame, value: Number, node: ast.AST) -> Expr:
    if value == NO_NUMBER:
        return ir.Load(ir.Array("unknown", BOOL))
    return unions.truth(value, frame.at(node)) if isinstance(value, Union) else truth(value)


def _apply(frame: Frame, name: str, operands: list[Value], node: ast.AST) -> Value:
    """A comparison, or an operator with one operand."""
    calculus, operands = frame.arithmetic(node), _require_numbers(frame, operands, node)
    compute = (
        operator_for(name, calculus, operands) if operands[1:] else partial(calculus.unary, name)
    )
    if frame.numba:
        only = numba_types.typed(operands[0])
        if not operands[1:] and isinstance(only, SCALARS) and only.type.is_integer:
            return numba_types.unary(frame, name, only, node)
        operands = numba_types.for_operator(frame, name, operands, node)
    return splitting.split(
        frame, lambda plain: elementwise.apply(frame, compute, plain, node), operands, node
    )


def _require_numbers(frame: Frame, operands: list[Value], node: ast.AST) -> list[Value]:
    """An operator takes a tuple for an array only beside an array."""
    if not any(isinstance(operand, ARRAYS) for operand in operands):
        for operand in (operand for operand in operands if isinstance(operand, tuple)):
            frame.number(operand, node)
    return operands


def binary(frame: Frame, name: str, operands: list[Value], node: ast.AST) -> Value:
    if (group := tuples.combined(frame, name, operands[0], operands[1], node)) is not None:
        return group
    operands = accumulators.as_merged(frame, name, operands, node)
    if name == "div":
        operands = [accumulators.as_dividend(frame, *operands), operands[1]]
    return splitting.split(frame, partial(_binary, frame, name, node), operands, node)


def _binary(frame: Frame, name: str, node: ast.AST, operands: list[Value]) -> Value:
    left, right = operands
    if name == "matmul":
        return products.matmul(frame, left, right, node)
    _require_numbers(frame, operands, node)
    if frame.numba:
        left, right = operands = numba_types.for_operator(frame, name, operands, node)
    elif big := big_integers.binary(frame.arithmetic(node), name, left, right):
        return big
    if isinstance(left, SCALARS) and isinstance(right, SCALARS):
        is_length = name in ("floordiv", "mod") and frame.unit.specialiser.is_of_inputs(left)
        if is_length:
            frame.unit.specialiser.prefer_constant(right)
        if frame.numba:
            return numba_types.on_numbers(frame, name, left, right, node)
    # An f64 is also a Python float, so a Python complex on its left does not give way to it.
    if isinstance(left, SCALARS) and left.type == COMPLEX and isinstance(right, SCALARS):
        operands = [left, convert(right, FLOAT, frame.at(node)) if right.type == F64 else right]
    if checked := accumulators.checked_step(frame, name, left, right, node):
        return checked
    compute = operator_for(name, frame.arithmetic(node), operands)
    return elementwise.apply(frame, compute, operands, node)


def _name(frame: Frame, node: ast.Name) -> Value:
    name = node.id
    if name not in frame.names and name not in frame.local_names:
        return _outside(frame, name, node)
    if name not in frame.names and frame.carried and frame.guesses_unbound:
        frame.has_guessed = True
        return NO_NUMBER
    # With no value yet it reads an unwritten variable, which the checker refutes if it can happen.
    value = frame.names[name] if name in frame.names else frame.variable(name, {INT: ()})
    if isinstance(value, Broken):
        if value.reason is None:
            raise AlreadyReported
        if value == UNBOUND:
            raise frame.fail(
                f"{name} has a value", f"{name} can be read before it has a value", node
            )
        raise frame.refuse("varying-name", f"{shown_name(name)} {value.reason}", node, value.fix)
    if isinstance(value, Union) and value.cases:
        value = unions.pruned(value, frame.builder.facts)
    return variables.read_at(value, frame.at(node))


def _outside(frame: Frame, name: str, node: ast.expr) -> Value:
    if name not in frame.snapshot.outside:
        fix = "define or import it, or correct its spelling"
        raise frame.refuse("undefined-name", f"{name} is not defined", node, fix)
    return outside.thaw(frame, frame.snapshot.outside[name], name, frame.arithmetic(node).binary)


def _attribute(frame: Frame, node: ast.Attribute) -> Value:
    name = dotted_name(node)
    root = (name or "").partition(".")[0]
    if name and root not in frame.names and root not in frame.local_names:
        return _outside(frame, name, node)
    if isinstance(base := frame.value(node.value), Union):
        return splitting.split(frame, lambda v: _attribute_of(frame, v[0], node), [base], node)
    return _attribute_of(frame, base, node)


def _attribute_of(frame: Frame, base: Value, node: ast.Attribute) -> Value:
    if isinstance(base, Record) and node.attr in base.fields:
        return base[base.fields.index(node.attr)]  # type: ignore[no-any-return]
    if isinstance(base, Elementwise) and node.attr in ("dtype", "ndim"):
        return Static(base.type.dtype) if node.attr == "dtype" else build.integer(len(base.shape))
    if isinstance(base, Elementwise) and node.attr == "T":
        return elementwise.transposed(frame, base, node)
    base = elementwise.in_memory(base)
    if isinstance(base, (ir.View, *SCALARS)) and node.attr in ("real", "imag"):
        return arrays.part_of(frame, base, int(node.attr == "imag"), node)
    if isinstance(base, ir.View):
        return arrays.attribute(frame, base, node)
    if isinstance(base, Ragged) and node.attr == "dtype":
        return Static(base.array.type.dtype)
    if isinstance(base, SCALARS) and node.attr == "dtype" and not base.type.weak:
        return Static(base.type.dtype)
    if isinstance(base, SCALARS) and not base.type.weak and node.attr in _OF_A_SCALAR:
        return _OF_A_SCALAR[node.attr]
    if (
        isinstance(base, Static)
        and isinstance(base.value, np.dtype)
        and node.attr in ("kind", "itemsize")
    ):
        return outside.thaw(frame, getattr(base.value, node.attr), node.attr, build.op)
    has_limits = isinstance(base, Static) and isinstance(base.value, np.finfo | np.iinfo)
    if isinstance(base, Static) and has_limits and hasattr(base.value, node.attr):
        return outside.thaw(frame, getattr(base.value, node.attr), node.attr, build.op)
    if isinstance(base, Static) and node.attr == "type" and (type := type_named(base.value)):
        return Static(type.constructor)
    message = f".{node.attr} of {describe(base)} is not supported"
    raise frame.refuse("unsupported", message, node, "compute it outside the kernel")


def _subscript(frame: Frame, node: ast.Subscript) -> Value:
    base = frame.value(node.value)
    if isinstance(base, Static) and (name := library_name(base.value)) in (
        "numpy.mgrid",
        "numpy.ogrid",
    ):
        return patterns.grid(
            Site(frame, node, "grid"), name == "numpy.ogrid", frame.value(node.slice)
        )
    is_spelt = not any(isinstance(part, ast.Call) for part in ast.walk(node.slice))
    if isinstance(base, Elementwise) and is_spelt:
        with frame.builder.inner():
            index = frame.value(node.slice)
        if widened := slices.with_new_axes(frame, base, index, node):
            return widened
    if isinstance(base := elementwise.in_memory(base), ir.View):
        return slices.subscript(frame, base, slices.read_index(frame, node), node)
    if isinstance(base, Ragged):
        return ragged.subscript(frame, base, slices.read_index(frame, node), node)
    if isinstance(base, tuple):
        base = like(base, map(frame.hold, base))
        if not isinstance(index := frame.value(node.slice), Slice):
            return arrays.pick(frame, base, arrays.as_int(frame, index, node), node, guessed)
        parts = index.start, index.stop, index.step
        start, stop, step = (
            reductions.constant(frame, p, "a bound", node) if p else None for p in parts
        )
        if step != 0:
            return (Listed if isinstance(base, Listed) else tuple)(base[start:stop:step])
    message = f"{frame.at(node).text} indexes {describe(base)}"
    raise frame.refuse("wrong-rank", message, node, "index only arrays and tuples")


def _comparison(frame: Frame, operands: list[Value], node: ast.Compare, link: int) -> Value:
    """The rest of a chain such as `0 <= i < n`, from one link on."""
    operator, is_last = node.ops[link], link + 1 == len(node.ops)
    left, right = operands if is_last else map(frame.hold, operands)
    holds: Number
    if (known := _known_comparison(operator, left, right)) is not None:
        holds = ir.Const(known != isinstance(operator, ast.IsNot | ast.NotEq | ast.NotIn), BOOL)
    elif (
        isinstance(operator, ast.Eq | ast.NotEq)
        and isinstance(left, tuple)
        and isinstance(right, tuple)
    ):
        holds = _same_items(frame, left, right, node)
        holds = holds if isinstance(operator, ast.Eq) else make("not", (holds,), BOOL)
    elif type(operator) in _COMPARE:
        compared = _apply(frame, _COMPARE[type(operator)], [left, right], node)
        if is_last:
            return compared
        holds = frame.any_number(compared, node)
    elif isinstance(operator, ast.In | ast.NotIn) and isinstance(right, tuple):
        wanted, *items = (frame.any_number(frame.hold(v), node) for v in (left, *right))
        owns = (own for number in (wanted, *items) for _, own in unions.alternatives(number))
        if not all(own.type.kind in "biu" for own in owns):
            raise unsupported(frame, node)
        found = (frame.any_number(_apply(frame, "eq", [wanted, v], node), node) for v in items)
        tests = [_truth(frame, test, node) for test in found]
        holds = (
            build.TRUE
            if build.TRUE in tests
            else convert(build.any_of(tests), BOOL, frame.at(node))
        )
        holds = holds if isinstance(operator, ast.In) else make("not", (holds,), BOOL)
    else:
        raise unsupported(frame, node)
    if is_last:
        return holds

    def rest() -> Value:
        return _comparison(frame, [right, frame.value(node.comparators[link + 1])], node, link + 1)

    return either(frame, _truth(frame, holds, node), rest, lambda: _as_known(holds, False), node)


def _as_known(value: Number, holds: bool) -> Number:
    """A bool, on a path that has found its truth."""
    if isinstance(value, Union):
        return replace(value, merged=ir.Const(holds, value.merged.type))
    return ir.Const(holds, value.type)


def _known_comparison(operator: ast.cmpop, left: Value, right: Value) -> bool | None:
    """Of strings, dtypes, flags and None: the result of `==`, `is` or `in`."""
    if isinstance(operator, ast.Is | ast.IsNot):
        flags = [side for side in (left, right) if side in (build.TRUE, build.FALSE)]
        is_known = not any(
            isinstance(side, ir.Var | ir.Load | ir.Op | Union) for side in (left, right)
        )
        return left == right if NONE in (left, right) or (flags and is_known) else None
    is_among = isinstance(operator, ast.In | ast.NotIn)
    others = right if is_among and isinstance(right, tuple) else (right,)
    things = [side.value for side in (left, *others) if isinstance(side, Static)]
    if len(things) <= len(others) or any(isinstance(thing, Unusable) for thing in things):
        return None
    if is_among and others is not right:
        return (
            things[0] in things[1]
            if isinstance(things[0], str) and isinstance(things[1], str)
            else None
        )
    return things[0] in things[1:] if is_among or isinstance(operator, ast.Eq | ast.NotEq) else None


def _same_items(
    frame: Frame, left: tuple[Value, ...], right: tuple[Value, ...], node: ast.AST
) -> Expr:
    """Only of integers, as in shapes: whether tuples of NaN are equal depends on identity."""
    first, second = ([frame.hold(item) for item in side] for side in (left, right))
    if len(first) != len(second) or isinstance(left, Listed) != isinstance(right, Listed):
        return build.FALSE
    pairs = [
        [arrays.as_int(frame, v, node) for v in pair] for pair in zip(first, second, strict=True)
    ]
    tests = [build.TRUE if a == b else make("eq", (a, b), BOOL) for a, b in pairs]
    return build.FALSE if build.FALSE in tests else build.all_of(tests)


def _short_circuit(
    frame: Frame, node: ast.BoolOp, parts: list[ast.expr], read: Callable[[ast.expr], Value]
) -> Value:
    if len(parts) == 1:
        return read(parts[0])
    first, is_and = frame.any_number(read(parts[0]), parts[0]), isinstance(node.op, ast.And)
    is_bool = all(own.type.is_bool for _, own in unions.alternatives(first))
    first = first if is_bool else frame.any_number(frame.hold(first), node)
    settled = _as_known(first, not is_and) if is_bool and first != NO_NUMBER else first
    rest, done = partial(_short_circuit, frame, node, parts[1:], read), lambda: settled
    chosen, other = (rest, done) if is_and else (done, rest)
    return either(frame, _truth(frame, first, node), chosen, other, node)
