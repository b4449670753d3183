"""The verifier: the rules that every IR function keeps. Breaking one is a fault of the compiler."""

from sureloop.errors import InternalError
from sureloop.ir import lowered_operations, operations, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.printer import show
from sureloop.language.annotations import Intent
from sureloop.language.types import INT, Type

# The runtimes' own, whose types only a C++ compiler checks.
_OPAQUE = ("address", "cells", "combine_", "cuda_", "failed", "read", "team_reduce_")


def check_wellformed(function: ir.Function, is_lowered: bool = False) -> None:
    """Past the frontend, an `i64` may stand for an `int`, and lowering's operations may appear."""
    _Verifier(function, is_lowered).block(function.entry + function.body)


def _require(holds: object, problem: str, expr: Expr | None = None) -> None:
    if not holds:
        raise InternalError(f"ill-formed IR: {problem}" + (f" in {show(expr)}" if expr else ""))


def _alike(a: Type, b: Type) -> bool:
    return a is b or (a.kind, a.bits, a.lanes) == (b.kind, b.bits, b.lanes)


class _Verifier:
    def __init__(self, function: ir.Function, is_lowered: bool) -> None:
        self.is_lowered, self.is_flat = is_lowered, function.strides is not None
        self.loans: dict[ir.Array, ir.Array] = {}  # each with its slot
        self.scope = {
            *function.sizes,
            *function.scalars,
            *function.arrays,
            *(function.strides or ()),
        }

    def block(self, block: Block) -> None:
        for statement in block:
            views = statement.views if isinstance(statement, ir.Call) else ()
            axes = {axis for view in views for axis in view.axes} - self.scope
            self.scope |= axes
            if isinstance(statement, ir.Store) and _is_transpose(statement):
                _require(statement.target.array in self.scope, "an array out of scope")
                continue
            for expr in walk.subexpressions(*walk.expressions(statement), *walk.targets(statement)):
                self.expression(expr)
            self.scope -= axes
            declared = self.statement(statement)
            _require(self.scope.isdisjoint(declared), "a name is declared twice")
            self.scope.update(declared)
            for inner in walk.blocks(statement):
                self.block(inner)
            self.scope.difference_update(declared)

    def is_int(self, type: Type) -> bool:
        return _alike(type, INT) if self.is_lowered else type == INT

    def statement(self, statement: Stmt) -> tuple[object, ...]:
        """Check the statement's own rules, and return what it declares."""
        for cell in walk.targets(statement):
            _require(cell.array.intent is not Intent.IN, "a store to an input", cell)
        match statement:
            case ir.Store(target, value):
                _require(_alike(target.type, value.type), "a store of another type", value)
            case ir.Atomic(_, cell, operands, old):
                types = {part.type.strong for part in (cell, *operands, old or cell)}
                _require(len(types) == 1, "an atomic of mixed types", cell)
            case ir.If(condition) | ir.Check(condition):
                is_bool = condition.type.is_bool and condition.type.lanes == 1
                _require(is_bool, "a condition that is not a bool", condition)
            case ir.For(index, start, stop):
                are_ints = all(self.is_int(part.type) for part in (index, start, stop))
                _require(are_ints, "a bound is not an int", stop)
                return (index,)
            case ir.Let(var, value):
                _require(_alike(var.type, value.type), "a let of another type", value)
                return (var,)
            case ir.Local(arrays):
                lengths = walk.expressions(statement)
                _require(not walk.reads_memory(*lengths), "a shape that can change")
                return arrays
            case ir.Move(slot, source):
                _require(slot.array.is_slot, "a move to what is no slot", slot)
                is_local = not source or (source.array in self.scope and not source.array.intent)
                _require(is_local and source != slot, "a move of what is not a local", source)
                _require(not source or source.array not in self.loans, "a move of a loan", source)
            case ir.Borrow(array, slot, _, strides) if array.is_window:
                _require(slot.array.field, "a window on what is no region", slot)
                _require(
                    len(strides) == len(array.shape) or self.is_flat, "a window's strides", slot
                )
                _require(not walk.reads_memory(*array.shape, *strides), "a shape that can change")
                return (array,)
            case ir.Borrow(array, slot):
                _require(slot.array.is_slot, "a loan from what is no slot", slot)
                _require(not walk.reads_memory(*array.shape), "a shape that can change")
                lent = (own for cells, own in self.loans.items() if cells in self.scope)
                _require(slot.array not in lent, "two loans of one slot", slot)
                self.loans[array] = slot.array
                return (array,)
            case ir.Labelled(label):
                return (label,)
            case ir.Exit(label):
                _require(label in self.scope, "an exit from outside its block")
            case ir.Call(callee, values, views):
                wanted = (*callee.sizes, *callee.scalars, *(callee.strides or ()))
                _require(len(values) == len(wanted), "a call lacks values")
                forms = [(view.cell.type.strong, len(view.shape)) for view in views]
                expected = [
                    (a.type.strong, len(a.shape) * (not self.is_flat)) for a in callee.arrays
                ]
                _require(forms == expected, "a call with the wrong arrays")
        return ()

    def expression(self, expr: Expr) -> None:
        type = expr.type
        _require(
            not (type.is_complex or type.is_narrow), "a type that only the frontend knows", expr
        )
        match expr:
            case ir.Const(value):
                fits = type.is_float or type.lowest <= value <= type.highest
                _require(fits and isinstance(value, float) == type.is_float, "a bad constant", expr)
            case ir.Var():
                _require(expr in self.scope, "a var out of scope", expr)
            case ir.Load(array, indices):
                is_known = array in self.scope or array.contents is not None or array.field
                _require(is_known, "an array out of scope", expr)
                rank = min(len(array.shape), 1) if self.is_flat else len(array.shape)
                _require(len(indices) == rank, "the wrong number of indices", expr)
                are_ints = all(self.is_int(index.type.scalar) for index in indices)
                _require(are_ints, "an index is not an int", expr)
            case ir.Op() if not (self.is_lowered and _is_lowerings(expr)):
                _operation(expr)


def _is_transpose(store: ir.Store) -> bool:
    return isinstance(store.value, ir.Op) and store.value.name == "transpose"


def _operation(op: ir.Op) -> None:
    name, args, type = op.name, op.args, op.type
    values = args[1:] if name == "select" else args
    operand = values[0].type
    _require(operations.is_defined(name, operand), "an unknown operation", op)
    if name in ("floordiv", "mod") and isinstance(args[1], ir.Const):
        _require(_alike(args[1].type, operand.scalar), "mixed types", op)
    else:
        _require(all(_alike(value.type, operand) for value in values), "mixed types", op)
        _require(all(arg.type.lanes == type.lanes for arg in args), "mixed numbers of lanes", op)
    if name in operations.PREDICATES:
        _require(type.is_bool, "a predicate that is not a bool", op)
    elif name not in operations.CHANGE_TYPE:
        _require(_alike(type, operand), "a result of another type", op)


def _is_lowerings(op: ir.Op) -> bool:
    """If so, it is checked here."""
    name, type = op.name, op.type
    types = [arg.type for arg in op.args]
    if name in ("blend", "fma") or (name == "div" and type.is_integer):  # C's, for a GPU's tiles
        holds = all(_alike(each, type) for each in types[name == "blend" :])
    elif lowered_operations.is_test(name):
        holds = type.is_bool and all(each.lanes == type.lanes for each in types)
    elif name in ("ramp", "splat", "stretch"):
        holds = type.lanes > 1 and all(t.lanes == 1 and t.kind == type.kind for t in types)
    elif name == "shift_in" or name in lowered_operations.ADDRESSING:
        holds = _alike(types[0], type) and (name != "masked" or types[1].lanes == type.lanes)
    elif lowered_operations.is_across_lanes(name):
        holds = types[0].lanes > 1 and type.lanes == 1 and types[0].kind == type.kind
    else:
        return name == "cells_to_boundary" or name.startswith(_OPAQUE)
    _require(holds, "operands that do not suit their operation", op)
    return True
