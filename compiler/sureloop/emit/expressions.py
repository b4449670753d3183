"""Expressions in C++. The runtime's headers define whatever C++ would get wrong."""

from sureloop.emit.spelling import Names, literal, type_name
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.operations import APPROXIMATE, COMPARISONS
from sureloop.language.types import I64, Type

_ATOM, _UNARY, _PRODUCT, _SUM, _RELATION, _LOGIC, _CHOICE = range(7)
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_BITWISE = {"and": "&", "or": "|", "xor": "^"}
_LOGICAL = {"and": "&&", "both": "&&", "or": "||", "either": "||", "xor": "!="}
_FUNCTIONS = {
    **{"floordiv": "floor_div", "floordiv_overflows": "floor_div_overflows"},
    **{"shl": "shift_left", "shl_overflows": "shift_left_overflows", "shr": "shift_right"},
    "abs_overflows": "neg_overflows",
}
_WRAPPING = ("add", "sub", "mul", "neg", "abs", "pow")

Code = tuple[str, int]  # with the precedence of its outermost operator


class Expressions:
    def __init__(self, names: Names) -> None:
        self.names = names

    def name(self, thing: ir.Var | ir.Array | ir.Label) -> str:
        return self.names.of(thing, thing.name)

    def text(self, expr: Expr) -> str:
        """For a place that converts an integer literal by itself."""
        return literal(expr.value, expr.type) if isinstance(expr, ir.Const) else self.code(expr)[0]

    def operand(self, expr: Expr, limit: int) -> str:
        text, precedence = self.code(expr)
        return text if precedence <= limit else f"({text})"

    def code(self, expr: Expr) -> Code:
        match expr:
            case ir.Const(value, type):
                text = literal(value, type)
                if type.is_integer:
                    return f"{type_name(type)}{{{text}}}", _ATOM
                return text, _UNARY if text.startswith("-") else _ATOM
            case ir.Var():
                return self.name(expr), _ATOM
            case ir.Op("address", (cell,)):
                return f"&{self.text(cell)}", _UNARY
            case ir.Op("cells", parts):
                return self.call("sl::foreign::cells", *parts)
            case ir.Load() if _is_spread(expr):
                return self.transfer(expr, None), _ATOM
            case ir.Load(array, (index,)):
                return f"{self.name(array)}[{self.text(index)}]", _ATOM
            case ir.Load(array):
                return (
                    (f"*{self.name(array)}", _UNARY) if array.intent else (self.name(array), _ATOM)
                )
        text, precedence = self.operation(expr)
        width = expr.args[0].type.bits
        if (
            expr.type.is_bool
            and expr.type.lanes > 1
            and expr.name != "splat"
            and width != expr.type.bits
        ):
            return f"sl::cast<{type_name(expr.type)}>({text})", _ATOM
        return text, precedence

    def store(self, target: ir.Load, value: Expr) -> str:
        if _is_spread(target):
            return self.transfer(target, value)
        return f"{self.text(target)} = {self.text(value)}"

    def transfer(self, cell: ir.Load, value: Expr | None) -> str:
        """A vector's load, or with a value its store."""
        (index,), array = cell.indices, self.name(cell.array)
        rest = [self.text(value)] if value else []
        if isinstance(index, ir.Op) and index.name == "masked":
            index, mask = index.args
            rest.append(self.text(mask))
        match index:
            case ir.Op("streamed", (ir.Op("ramp", (base, _)), wanted)):
                name, place = "stream", [f"{array} + ({self.text(base)})"]
                rest.append(self.text(wanted))
            case ir.Op("ramp", (base, stride)):
                strided = stride != build.ONE
                name = ("store" if value else "load") + "_strided" * strided
                place = [f"{array} + ({self.text(base)})", *[self.text(stride)] * strided]
                if self.code(base)[1] <= _PRODUCT:
                    place[0] = f"{array} + {self.text(base)}"
            case ir.Op("stretch", parts) if not rest:
                name, place = "load_stretched", [array, *map(self.text, parts)]
            case _:
                name, place = "scatter" if value else "gather", [array, self.text(index)]
        type = "" if value else f"<{type_name(cell.type)}>"
        return f"sl::{name}{type}({', '.join(place + rest)})"

    def call(self, function: str, *args: Expr) -> Code:
        return f"{function}({', '.join(self.code(arg)[0] for arg in args)})", _ATOM

    def infix(self, symbol: str, args: tuple[Expr, ...], precedence: int) -> Code:
        # Mixed logic and chained relations always get brackets.
        limits = (precedence, precedence - 1) if precedence <= _SUM else (precedence - 1,) * 2
        if symbol in _BITWISE.values():
            limits = _UNARY, _UNARY
        texts = [self.operand(arg, limit) for arg, limit in zip(args, limits, strict=True)]
        for side, (arg, other) in enumerate(zip(args, args[::-1], strict=True)):
            plain = isinstance(arg, ir.Const) and not isinstance(other, ir.Const)
            if plain and arg.type.kind == "i":
                texts[side] = self.text(arg)
        return f"{texts[0]} {symbol} {texts[1]}", precedence

    def operation(self, op: ir.Op) -> Code:
        name, args, type = op.name, op.args, op.type
        is_vector, spelled = args[0].type.lanes > 1, type_name(type)
        if name in COMPARISONS:
            return self.infix(COMPARISONS[name], args, _RELATION)
        if name in _LOGICAL and type.is_bool and not is_vector:
            return self.infix(_LOGICAL[name], args, _RELATION if name == "xor" else _LOGIC)
        if name in _BITWISE or name in ("not", "invert"):
            symbol = "!" if name == "not" and not is_vector else "~"
            code = (
                self.infix(_BITWISE[name], args, _LOGIC)
                if name in _BITWISE
                else (f"{symbol}{self.operand(args[0], _ATOM)}", _UNARY)
            )
            promoted = type.is_integer and type.bits < 32 and not is_vector
            return (f"{spelled}({code[0]})", _ATOM) if promoted else code
        if type.is_integer and name in _WRAPPING and (name in ("abs", "pow") or _may_wrap(op)):
            return self.call(f"sl::wrapping_{name}", *args)
        if name in _ARITHMETIC:
            return self.infix(_ARITHMETIC[name], args, _SUM if name in ("add", "sub") else _PRODUCT)
        if name == "neg":
            return f"-{self.operand(args[0], _ATOM)}", _UNARY
        if name == "select" and not is_vector and (length := length_of_wrap(op)):
            return f"sl::from_either_end({self.text(args[2])}, {self.text(length)})", _ATOM
        if name == "select" and not is_vector:
            condition, chosen, other = (self.operand(arg, _LOGIC) for arg in args)
            return f"{condition} ? {chosen} : {other}", _CHOICE
        if name == "splat" and type.is_bool:
            return f"sl::splat<{spelled}>({self.operand(args[0], _LOGIC)} ? -1 : 0)", _ATOM
        if name in ("cast", "splat", "ramp", "stretch"):
            operands = map(self.typed if name == "cast" else self.text, args)
            return f"sl::{name}<{spelled}>({', '.join(operands)})", _ATOM
        return self.function(op)

    def typed(self, expr: Expr) -> str:
        return self.code(expr)[0]

    def function(self, op: ir.Op) -> Code:
        name, args = op.name, op.args
        prefix, _, suffix = name.partition("_")
        if prefix == "fits":
            return self.call(f"sl::fits<sl::{suffix}>", *args)
        if prefix == "reduce":
            return self.reduction(suffix, args[0], op.type), _ATOM
        if name == "cells_to_boundary":
            cell, lanes = args
            assert isinstance(cell, ir.Load)
            place = f"{self.name(cell.array)}, {self.text(cell.indices[0])}"
            return f"sl::cells_to_boundary<{self.text(lanes)}>({place})", _ATOM
        if name == "shift_in":
            return self.call(f"sl::shift_in<{self.text(args[2])}>", *args[:2])
        if name == "first_of":
            lane = f"{self.operand(args[0], _ATOM)}[sl::first_lane({self.text(args[1])})]"
            return f"{type_name(op.type)}({lane})", _ATOM
        fused = "<true>" * (op.loose and name in APPROXIMATE)
        return self.call(f"sl::{_FUNCTIONS.get(name, name)}{fused}", *args)

    def reduction(self, combine: str, vector: Expr, type: Type) -> str:
        step = f"sl::{combine}(a, b)"
        if combine in _BITWISE or (combine in _ARITHMETIC and type.is_float):
            step = f"a {(_BITWISE | _ARITHMETIC)[combine]} b"
        elif combine in _ARITHMETIC:
            step = f"sl::wrapping_{combine}(a, b)"
        folded = f"sl::reduce({self.text(vector)}, [](auto a, auto b) {{ return {step}; }})"
        return f"bool({folded})" if type.is_bool else folded


def _is_spread(cell: ir.Load) -> bool:
    return cell.type.lanes > cell.array.type.lanes


def _may_wrap(op: ir.Op) -> bool:
    """Plain operators serve only a signed scalar that C++ does not promote, and that fits."""
    type = op.type
    return bool(op.guard) or type.kind == "u" or type.bits < 32 or type.lanes > 1


def length_of_wrap(select: ir.Op) -> Expr | None:
    """Of `i + length if i < 0 else i`."""
    match select.args:
        case (ir.Op("lt", (tested, ir.Const(0))), ir.Op("add", (moved, length)), index):
            return length if tested == moved == index and index.type.strong == I64 else None
    return None
