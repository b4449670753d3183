"""NumPy's reductions.

NumPy leaves the order of a sum open, so its steps are loose. `np.prod` multiplies in order, and
keeps that order here, since another could overflow where NumPy's does not.
"""

import ast
import math
from dataclasses import replace
from functools import partial

from sureloop.frontend.building.array_ir import Contraction, Item, Reduce, Shape, cell
from sureloop.frontend.building.conversions import convert, make
from sureloop.frontend.building.values import NONE, Value
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import elementwise, masks
from sureloop.frontend.indexing.arrays import constant
from sureloop.frontend.numbers.arithmetic import Arithmetic
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL, F32, F64, I32, I64, INT, U64, Type

_SHORT_SUM, _SHORT_SEARCH = 8, 256
_NEED_AN_ITEM = ("min", "max", "argmin", "argmax")


def axes_of(frame: Frame, axis: Value, rank: int, node: ast.AST) -> list[int]:
    if axis == NONE:
        return list(range(rank))
    given = [
        constant(frame, a, "an axis", node) for a in (axis if isinstance(axis, tuple) else [axis])
    ]
    if any(not -rank <= a < rank for a in given) or len({a % rank for a in given}) < len(given):
        message = f"{frame.at(node).text} repeats an axis, or names one beyond its {rank}"
        raise frame.refuse("wrong-rank", message, node, "correct the axis")
    return [a % rank for a in given]


def reduce_array(
    frame: Frame,
    name: str,
    value: Value,
    axis: Value,
    keeps: bool,
    dtype: Type | None,
    node: ast.AST,
) -> Value:
    source = elementwise.formula(frame, value, node)
    folded = sorted(axes_of(frame, axis, len(source.shape), node))
    if name == "prod" and isinstance(value, ir.View):
        folded.sort(key=partial(_place_in_memory, value))
    inner = tuple(source.shape[a] for a in folded)
    if name in _NEED_AN_ITEM:
        if (dtype or source.type).is_complex:
            raise frame.arithmetic(node).mistyped("orders complex numbers")
        guard = frame.raising("ValueError", f"{frame.at(node).text} has an item", node)
        filled = build.all_of(build.compare("gt", length, 0) for length in inner)
        frame.require(filled, guard)
    type = (dtype or result_type(name, source.type)).strong
    kept = [a for a in range(len(source.shape)) if keeps or a not in folded]
    calculus = loose(
        frame, node, cannot_overflow=source.type.bits <= 16 and name == "sum" and not dtype
    )
    if name == "prod":
        calculus = frame.arithmetic(node)

    def fold(inner: Shape, item: Item) -> Expr:
        def term(along: Shape) -> Expr:
            value = item(along)
            return convert(value, dtype, frame.at(node), wraps=True) if dtype else value

        if name.startswith("arg"):
            if _is_a_row(frame, value, folded):
                return _position_by_folds(frame, name, source.type, inner, term, node)
            return _position(frame, name, source.type, inner, term, node)
        working = _accumulator(name, type, inner)
        is_pairwise = name in ("sum", "mean") and type.stored == F64
        total = fold_loops(frame, calculus, name, working, inner, term, node, is_pairwise)
        for length in inner if name == "mean" else ():
            total = calculus.binary("div", total, length)
        return calculus.convert(total, type)

    shape = tuple(build.ONE if a in folded else source.shape[a] for a in kept)
    return as_value(frame, Reduce(shape, type, source.node, (*kept,), (*folded,), fold), node)


def _place_in_memory(view: ir.View, axis: int) -> int:
    """NumPy goes through a transposed view in the order of the array behind it."""
    indices = enumerate(view.cell.indices)
    return next((k for k, index in indices if view.axes[axis] in walk.variables(index)), 0)


def as_value(frame: Frame, made: Reduce | Contraction, node: ast.AST) -> Value:
    """One with no axes is a number, and is computed now."""
    return elementwise.lazy(frame, made, node) if made.shape else cell(made, ())


def loose(frame: Frame, node: ast.AST, cannot_overflow: bool = False) -> Arithmetic:
    options = frame.unit.options
    loose = replace(options, fast=True, wrap=options.wrap or cannot_overflow)
    return replace(frame.arithmetic(node), options=loose)


def working_type(type: Type) -> Type:
    return F32 if type.is_narrow else type


def _accumulator(name: str, type: Type, shape: Shape) -> Type:
    """NumPy adds in pairs. Adding in a wider type is more accurate still, in any order."""
    is_short = all(isinstance(length, ir.Const) for length in shape) and (
        math.prod(build.constant_of(length) or 0 for length in shape) <= _SHORT_SUM
    )
    if name not in ("sum", "mean") or type.kind not in "fc" or is_short:
        return working_type(type)
    return Type("c", 128) if type.is_complex else F64


def identity(calculus: Arithmetic, name: str, type: Type) -> Expr:
    if name in ("min", "max"):
        return _extreme(name, type)
    return calculus.convert(build.integer(int(name in ("prod", "all"))), type)


def result_type(name: str, type: Type) -> Type:
    if name in ("any", "all"):
        return BOOL
    if name.startswith("arg"):
        return I64
    if name in ("min", "max") or type.kind in "fc":
        return type
    return F64 if name == "mean" else U64 if type.kind == "u" else I64


def _extreme(name: str, type: Type) -> Expr:
    """The value that gives way to any other."""
    if type.is_float:
        return ir.Const(math.inf if name.endswith("min") else -math.inf, type)
    value = type.highest if name.endswith("min") else type.lowest
    return ir.Const(bool(value) if type.is_bool else value, type)


def fold_loops(
    frame: Frame,
    calculus: Arithmetic,
    name: str,
    type: Type,
    shape: Shape,
    term: Item,
    node: ast.AST,
    is_pairwise: bool = False,
) -> Expr:
    total = ir.Load(ir.Array("total", type, is_pairwise=is_pairwise), (), frame.at(node))
    frame.builder.emit(ir.Store(total, identity(calculus, name, type)))

    def take(along: Shape) -> None:
        value = calculus.convert(term(along), type)
        if type.is_bool:
            step = make("and" if name in ("prod", "all", "min") else "or", (total, value), type)
        elif name in ("min", "max"):
            step = make(f"{name}imum", (total, value), type)
        else:
            step = calculus.binary("mul" if name == "prod" else "add", total, value)
        frame.builder.emit(ir.Store(total, step))

    if len(shape) == 1 and (masked := masks.where_true(frame, shape, take)):
        elementwise.nest(frame, *masked, node, ir.Operation.REDUCE)
    else:
        with elementwise.loops(frame, shape, node, "k", ir.Operation.REDUCE) as along:
            take(along)
    return total


def _is_a_row(frame: Frame, value: Value, folded: list[int]) -> bool:
    """Whether it is in memory, and likely to be in the cache when it is read a second time."""
    if not frame.is_for_a_cpu or not isinstance(value, ir.View) or folded != [len(value.shape) - 1]:
        return False
    if (length := build.constant_of(value.shape[-1])) is None:
        return len(value.shape) > 1
    return _SHORT_SUM <= length <= _SHORT_SEARCH


def _position_by_folds(
    frame: Frame, name: str, type: Type, shape: Shape, term: Item, node: ast.AST
) -> Expr:
    """The extreme, and then the least index that has it. Neither loop branches or has an order."""
    calculus, type = frame.arithmetic(node), working_type(type)
    best = fold_loops(frame, calculus, name.removeprefix("arg"), type, shape, term, node)
    last = build.subtract(shape[0], 1)
    place = I32 if type.bytes < 8 and isinstance(last, ir.Const) else I64

    def index_if_best(along: Shape) -> Expr:
        value = frame.builder.hold(calculus.convert(term(along), type))
        is_nan = build.compare("ne", value, value) if type.is_float else build.FALSE
        indices = (ir.Op("cast", (index,), place) for index in (along[0], last))
        return ir.Op(
            "select", (build.any_of([build.compare("eq", value, best), is_nan]), *indices), place
        )

    found = fold_loops(frame, calculus, "min", place, shape, index_if_best, node)
    known = build.op("max", build.op("min", ir.Op("cast", (found,), INT), last), 0)
    return calculus.convert(known, I64)


def _position(frame: Frame, name: str, type: Type, shape: Shape, term: Item, node: ast.AST) -> Expr:
    """Of the first extreme, or of the first NaN."""
    builder, calculus, type = frame.builder, frame.arithmetic(node), working_type(type)
    best, found = ir.Load(ir.Array("best", type)), ir.Load(ir.Array("position", INT))
    builder.emit([ir.Store(best, _extreme(name, type)), ir.Store(found, build.ZERO)])
    with elementwise.loops(frame, shape, node, "k", ir.Operation.REDUCE) as along:
        value, flat = builder.hold(calculus.convert(term(along), type)), build.ZERO
        for index, length in zip(along, shape, strict=True):
            flat = build.add(build.product(flat, length), index)
        wins = calculus.compare("lt" if name == "argmin" else "gt", value, best)
        if type.is_float:
            is_first_nan = [build.compare("ne", value, value), build.compare("eq", best, best)]
            wins = build.any_of([wins, build.all_of(is_first_nan)])
        builder.emit(ir.If(wins, (ir.Store(best, value), ir.Store(found, flat))))
    # Clamping changes nothing, but lets the checker prove that it indexes the axis.
    last = build.subtract(shape[0], 1) if len(shape) == 1 else None
    known = build.op("max", build.op("min", found, last), 0) if last else found
    return calculus.convert(known, I64)
