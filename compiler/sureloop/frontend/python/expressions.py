"""Python's expressions."""

import ast
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sureloop.capture.classes import ClassRef, Member
from sureloop.capture.groups import Listed, Opaque
from sureloop.capture.snapshot import Snapshot, Unusable, dotted_name, library_name
from sureloop.frontend.building.conversions import convert, literal, make, truth
from sureloop.frontend.building.values import (
    ARRAYS,
    NO_NUMBER,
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
from sureloop.frontend.flow import loops, splitting, tuples
from sureloop.frontend.flow.array_choices import guessed
from sureloop.frontend.flow.joins import either
from sureloop.frontend.frame import Frame, shown_name
from sureloop.frontend.indexing import arrays, elementwise, ragged, slices
from sureloop.frontend.library import layouts, patterns, products
from sureloop.frontend.library.entries import Site, operator_for
from sureloop.frontend.numbers import big_integers, unions, variables
from sureloop.frontend.objects import (
    comparisons,
    instances,
    lists,
    methods,
    protocols,
    strings,
    texts,
    words,
)
from sureloop.frontend.python import (
    accumulators,
    closures,
    comprehensions,
    exceptions,
    iteration,
    numba_types,
    outside,
)
from sureloop.frontend.python.unsupported import unsupported
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL, COMPLEX, F32, F64, FLOAT, INT, type_named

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
        case ast.List():
            return comprehensions.read_list(frame, node)
        case ast.Set():
            return comprehensions.read_set(frame, node)
        case ast.Dict():
            return comprehensions.read_dict(frame, node)
        case ast.ListComp() | ast.SetComp() | ast.DictComp():
            return comprehensions.read_comprehension(frame, node)
        case ast.GeneratorExp():
            return iteration.of_expression(frame, node)
        case ast.Lambda():
            return closures.define(frame, node)
        case ast.JoinedStr():
            return texts.read_formatted(frame, node)
        case ast.NamedExpr(target, value):
            frame.bind(target, frame.options(value))
            return frame.hold(_name(frame, target))
        case ast.Slice():
            return slices.read_slice(frame, node)
        case ast.Subscript():
            return _subscript(frame, node)
        case ast.BinOp():
            return _chain(frame, node)
        case ast.UnaryOp(ast.Not(), operand):
            return make("not", (frame.condition(operand),), BOOL)
        case ast.UnaryOp(operator, operand):
            name, own = _UNARY[type(operator)], frame.value(operand)
            result = protocols.unary(frame, name, own, node)
            return (
                _apply(frame, name, [frame.present(own, node)], node) if result is None else result
            )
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
        operands = [value, frame.value(link.right)]
        note_promotion(frame, operands, link)
        value = binary(frame, BINARY[type(link.op)], operands, link)
    return value


def note_promotion(frame: Frame, operands: list[Value], node: ast.AST) -> None:
    cells = (operand.cell if isinstance(operand, ir.View) else operand for operand in operands)
    types = {cell.type for cell in cells if isinstance(cell, (*SCALARS, Elementwise))}
    if types == {F32, F64} and not frame.is_numpys:
        frame.unit.promotions.append(frame.at(node))


def read_condition(frame: Frame, node: ast.expr) -> Expr:
    """Only the truth of `and` and `or` matters here, so their operands' types need not join."""

    def as_bool(part: ast.expr) -> Value:
        return convert(read_condition(frame, part), BOOL, frame.at(part))

    if isinstance(node, ast.BoolOp):
        return frame.number(_short_circuit(frame, node, node.values, as_bool), node)
    return truth_of(frame, frame.value(node), node)


def truth_of(frame: Frame, value: Value, node: ast.AST) -> Expr:
    match value := frame.resolved(value, node):
        case Opaque():
            return protocols.truth(frame, value, node)
        case tuple():
            return ir.Const(bool(frame.hold(value)), BOOL)
        case Static(None | str() | Snapshot() as known):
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
    """Also a comparison."""
    if name in _COMPARE.values():
        found = comparisons.compared(frame, name, operands[0], operands[1], node)
        return (
            _apply(frame, name, [frame.plain(o, node) for o in operands], node)
            if found is None
            else found
        )
    if (found := protocols.binary(frame, name, operands[0], operands[1], node)) is not None:
        return frame.resolved(found, node)
    if (group := tuples.combined(frame, name, operands[0], operands[1], node)) is not None:
        return group
    operands = accumulators.as_merged(frame, name, operands, node)
    if name == "div":
        operands = [accumulators.as_dividend(frame, *operands), operands[1]]
    return splitting.split(frame, partial(_binary, frame, name, node), operands, node)


def _binary(
    frame: Frame, name: str, node: ast.AST, operands: list[Value], is_checked: bool = False
) -> Value:
    left, right = operands = list(operands)
    if name == "matmul":
        return products.matmul(frame, left, right, node)
    _require_numbers(frame, operands, node)
    if name == "pow" and frame.unit.handlers and not is_checked:
        given = list(map(frame.hold, operands))
        return exceptions.after_call(
            frame, name, given, _binary(frame, name, node, given, True), node
        )
    right = operands[1] = exceptions.before_division(frame, name, left, right, node)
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
        raise frame.refuse("undefined-name", f"{shown_name(name)} is not defined", node, fix)
    return outside.thaw(
        frame,
        frame.snapshot.outside[name],
        re.sub(r"@\d+", "", name),
        frame.arithmetic(node).binary,
    )


def is_super(frame: Frame, node: ast.expr) -> bool:
    is_bare = (
        isinstance(node, ast.Call)
        and not node.args
        and "__class__" in frame.snapshot.function.__code__.co_freevars
    )
    return is_bare and frame.snapshot.outside.get(ast.unparse(node.func)) == ClassRef("super")  # type: ignore[attr-defined]


def _attribute(frame: Frame, node: ast.Attribute) -> Value:
    name, known = dotted_name(node), frame.snapshot.outside
    root = (name or "").partition(".")[0]
    if name and root not in frame.names and root not in frame.local_names:
        is_method = isinstance(known.get(dotted_name(node.value) or ""), tuple | ClassRef | Member)
        if not is_method or (name in known and not isinstance(known[name], Unusable)):
            return _outside(frame, name, node)
    if is_super(frame, node.value):
        return instances.of_super(frame, node)
    return attribute_of(frame, frame.value(node.value), node)


def attribute_of(frame: Frame, base: Value, node: ast.Attribute) -> Value:
    if isinstance(base := words.present(frame, base, node), Union):
        return splitting.split(frame, lambda v: attribute_of(frame, v[0], node), [base], node)
    if methods.is_object(base):
        return methods.attribute(frame, base, node.attr, node)
    if isinstance(base, ARRAYS) and node.attr in ("flat", "strides", "nbytes", "flags"):
        return layouts.attribute(Site(frame, node, "temporary"), base, node.attr)
    frame.present(base, node)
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
    base = words.present(frame, frame.value(node.value), node)
    if isinstance(base, Static) and (name := library_name(base.value)) in (
        "numpy.mgrid",
        "numpy.ogrid",
    ):
        return patterns.grid(
            Site(frame, node, "grid"), name == "numpy.ogrid", frame.value(node.slice)
        )
    if isinstance(base, Static) and (name := library_name(base.value)) in ("numpy.r_", "numpy.c_"):
        site, index = Site(frame, node, "grid"), frame.value(node.slice)
        parts = index if type(index) is tuple else (index,)
        lines = tuple(patterns.grid(site, False, p) if isinstance(p, Slice) else p for p in parts)
        return frame.call_prelude(f"_{name[-2]}", [frame.plain(lines, node)], node)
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
        return item_of(frame, frame.hold(base), frame.value(node.slice), node)
    if isinstance(base, Static) and strings.is_known(base):
        return strings.get_item(frame, base, frame.value(node.slice), node)
    is_numpys = isinstance(base, SCALARS) and not base.type.weak
    if base == NO_NUMBER or (is_numpys and frame.value(node.slice) == ()):
        return base
    frame.present(base, node)
    message = f"{frame.at(node).text} indexes {describe(base)}"
    raise frame.refuse("wrong-rank", message, node, "index only arrays, tuples and containers")


def item_of(frame: Frame, base: Value, index: Value, node: ast.AST) -> Value:
    if isinstance(base, Opaque):
        return protocols.get_item(frame, base, index, node)
    assert isinstance(base, tuple)
    if not isinstance(index, Slice):
        return arrays.pick(frame, base, arrays.as_int(frame, index, node), node, guessed)
    parts = index.start, index.stop, index.step
    counts = (loops.short_count(frame, part, INT.highest, node) for part in parts if part)
    if isinstance(base, Listed) and None in counts:
        return lists.get_item(frame, base, index, node)
    start, stop, step = (arrays.constant(frame, p, "a bound", node) if p else None for p in parts)
    if step == 0:
        raise frame.refuse("wrong-rank", "a slice's step is zero", node, "correct it")
    items = base[start:stop:step]
    return lists.made_of(frame, items, node) if isinstance(base, Listed) else items


def _comparison(frame: Frame, operands: list[Value], node: ast.Compare, link: int) -> Value:
    """The rest of a chain such as `0 <= i < n`, from one link on."""
    operator, is_last = node.ops[link], link + 1 == len(node.ops)
    left, right = operands if is_last else map(frame.hold, operands)
    if type(operator) in _COMPARE:
        compared = binary(frame, _COMPARE[type(operator)], [left, right], node)
    elif isinstance(operator, ast.Is | ast.IsNot):
        compared = comparisons.same(frame, left, right, node)
    else:
        compared = comparisons.contains(frame, right, left, node)
    if isinstance(operator, ast.IsNot | ast.NotIn):
        compared = make("not", (frame.number(compared, node),), BOOL)
    if is_last:
        return compared
    holds = frame.any_number(compared, node)

    def rest() -> Value:
        return _comparison(frame, [right, frame.value(node.comparators[link + 1])], node, link + 1)

    return either(frame, _truth(frame, holds, node), rest, lambda: _as_known(holds, False), node)


def _as_known(value: Number, holds: bool) -> Number:
    """A bool, on a path that has found its truth."""
    if isinstance(value, Union):
        return replace(value, merged=ir.Const(holds, value.merged.type))
    return ir.Const(holds, value.type)


def _short_circuit(
    frame: Frame, node: ast.BoolOp, parts: list[ast.expr], read: Callable[[ast.expr], Value]
) -> Value:
    if len(parts) == 1:
        return read(parts[0])
    given, is_and = read(parts[0]), isinstance(node.op, ast.And)
    if isinstance(given, tuple | Static):
        given, rest = frame.hold(given), partial(_short_circuit, frame, node, parts[1:], read)
        sides = (
            (rest, lambda: given) if is_and else (partial(words.present, frame, given, node), rest)
        )
        return either(frame, truth_of(frame, given, node), *sides, node)
    first = frame.any_number(given, parts[0])
    is_bool = all(own.type.is_bool for _, own in unions.alternatives(first))
    first = first if is_bool else frame.any_number(frame.hold(first), node)
    settled = _as_known(first, not is_and) if is_bool and first != NO_NUMBER else first
    rest, done = partial(_short_circuit, frame, node, parts[1:], read), lambda: settled
    chosen, other = (rest, done) if is_and else (done, rest)
    return either(frame, _truth(frame, first, node), chosen, other, node)
