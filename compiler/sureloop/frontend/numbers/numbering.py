"""Value numbering, which tells whether two readings of one operation compute the same thing.

A key stands for a value, whichever type holds it. So these two have one key, if `k` is an i32:

    k + 1    f64(i64(k) + 1)

They differ in their guards, which are gathered apart. Unequal keys prove nothing.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import numpy as np

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import COMPARISONS
from sureloop.language.types import F16, Type

_CHOICES = ("select", "min", "max", "minimum", "maximum")
_ON_WHOLE_NUMBERS = ("add", "sub", "mul", "neg", "abs", "floordiv", "mod")

Bounds = tuple[int, int]


@dataclass(frozen=True)
class _Known:
    """`type` is the narrowest that is known to hold the value. Only an integer has `bounds`."""

    key: Hashable
    type: Type
    bounds: Bounds | None
    whole: Hashable = None  # the key of the integer that it was rounded from


def _typed(key: Hashable, type: Type) -> _Known:
    return _Known(key, type.strong, (type.lowest, type.highest) if type.kind in "biu" else None)


def _contains(outer: Bounds, inner: Bounds) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _holds(type: Type, value: _Known) -> bool:
    """Whether a conversion to the type leaves the value as it is."""
    if not type.is_float:
        return bool(value.bounds and _contains((type.lowest, type.highest), value.bounds))
    if value.bounds:
        whole = 8 if type.format else 2 ** (np.finfo(type.dtype).nmant + 1)
        return _contains((-whole, whole), value.bounds)
    return type.strong == value.type or (not type.is_narrow and type.bits > value.type.bits)


class Trace:
    """What a block does, and which values it checks."""

    def __init__(
        self, block: Block = (), original: Callable[[ir.Array], ir.Array] = lambda array: array
    ) -> None:
        self.original = original
        stores = Counter(cell.array for s in walk.statements(block) for cell in walk.targets(s))
        self.stored_once = {array for array, count in stores.items() if count == 1}
        self.inlined: dict[object, _Known] = {}
        self.renamed: dict[object, Hashable] = {}
        self.ranges: dict[Hashable, Bounds] = {}
        self.checks: set[Hashable] = set()
        self.effects = self._block(block)

    def key(self, expr: Expr) -> Hashable:
        return self._known(expr).key

    def view_key(self, view: ir.View) -> Hashable:
        self.renamed.update({axis: ("axis", k) for k, axis in enumerate(view.axes)})
        return self.key(view.cell), tuple(map(self.key, view.shape))

    def covers(self, other: "Trace") -> bool:
        """Whether the other's guards pass whenever these do."""
        return other.checks <= self.checks and all(
            key in self.ranges and _contains(bounds, self.ranges[key])
            for key, bounds in other.ranges.items()
        )

    def _rename(self, thing: object, *traits: Hashable) -> Hashable:
        return self.renamed.setdefault(thing, (len(self.renamed), *traits))

    def _block(self, block: Block) -> tuple[Hashable, ...]:
        return tuple(key for statement in block for key in self._statement(statement))

    def _statement(self, statement: Stmt) -> tuple[Hashable, ...]:
        trait: Hashable = None
        match statement:
            case ir.Let(var, value, body):
                self.inlined[var] = self._known(value)
                return self._block(body)
            case ir.Local(arrays, body):
                for array in (array for array in arrays if array.shape or array.position):
                    self._rename(array, array.type.strong, *map(self.key, array.shape))
                return self._block(body)
            case ir.Store(ir.Load(array, ()), value) if array.position is None:
                if array in self.stored_once:
                    self.inlined[array] = self._known(value)
                    return ()
            case ir.Check(guard=guard) if guard.kind == ir.SPECULATIVE:
                return ()
            case ir.For(index):
                self._rename(index)
            case ir.Labelled(label) | ir.Exit(label):
                trait = self._rename(label)
            case ir.Atomic(name) | ir.Intrinsic(name):
                trait = name
            case ir.HeapOp():
                trait = object()  # it has an effect that no other shares
            case ir.Call(callee):
                trait = callee
        for cell in walk.targets(statement):
            if not cell.indices and cell.array.position is None:
                self._rename(cell.array, cell.type.strong)
        parts = map(self.key, (*walk.expressions(statement), *walk.targets(statement)))
        kind = type(statement).__name__
        return ((kind, trait, *parts, *map(self._block, walk.blocks(statement))),)

    def _known(self, expr: Expr) -> _Known:
        match expr:
            case ir.Const(value, type):
                if isinstance(value, float) and (not value.is_integer() or repr(value) == "-0.0"):
                    return _typed(repr(value), type)
                return _Known(int(value), type.strong, (int(value), int(value)))
            case ir.Var():
                return self.inlined.get(expr) or _typed(self.renamed.get(expr, expr), expr.type)
            case ir.Load(array, indices):
                name = self.renamed.get(array := self.original(array), array)
                key = name, expr.type.strong, *map(self.key, indices)
                return self.inlined.get(array) or _typed(key, expr.type)
        return self._operation(expr, [self._known(operand) for operand in expr.args])

    def _operation(self, op: ir.Op, args: list[_Known]) -> _Known:
        name, first, keys = op.name, args[0], tuple(arg.key for arg in args)
        raises = bool(op.guard and op.guard.raises)
        if name == "cast" and raises and first.bounds:
            return self._within(first, (op.type.lowest, op.type.highest))
        if name == "cast" and _holds(op.type, first):
            return first
        if name == "cast" and op.type.is_float and not op.type.is_narrow:
            whole = first.key if first.bounds else first.whole
            return replace(_typed((name, op.type.strong, first.key), op.type), whole=whole)
        if name in ("div", "ratio") and keys[0] == 0 and (args[1].bounds or args[1].whole):
            # It is a zero or NaN, by the integer's sign alone, and any float holds that.
            return _typed(("zero over", args[1].whole or keys[1]), F16)
        if name == "within" and isinstance(keys[1], int) and isinstance(keys[2], int):
            return self._within(first, (keys[1], keys[2]))
        if name == "ne" and keys[1] == 0 and first.type.is_bool:
            return first
        if name in COMPARISONS:
            return _typed((name, *keys), op.type)
        if name in _CHOICES:
            types = {arg.type for arg in args[-2:]}
            return _typed((name, *keys), op.type if len(types) > 1 else types.pop())
        if name in _ON_WHOLE_NUMBERS and op.type.kind == "i" and (raises or not op.guard):
            exact = _typed((name, *keys), op.type)
            if raises:
                self._within(replace(exact, bounds=None), (op.type.lowest, op.type.highest))
            return exact
        key = name, op.type.strong, op.loose, *keys
        self.checks.update([key] * raises)
        return first if name in ("within", "nonzero") else _typed(key, op.type)

    def _within(self, value: _Known, bounds: Bounds) -> _Known:
        if value.bounds and _contains(bounds, value.bounds):
            return value
        low, high = self.ranges.get(value.key, bounds)
        self.ranges[value.key] = max(low, bounds[0]), min(high, bounds[1])
        low, high = value.bounds or bounds
        return replace(value, bounds=(max(low, bounds[0]), min(high, bounds[1])))


def same_value(one: Expr, other: Expr) -> bool:
    """Whether they surely have one value, and fail alike."""
    first, second = Trace(), Trace()
    return first.key(one) == second.key(other) and first.covers(second) and second.covers(first)
