"""Whether a value cancels out of the results, as the maximum that steadies a softmax does.

An offset c is added to the value, and each later value's derivative by c is followed as a formula.
Only two kinds are kept: a constant k, and k times the value itself. Conditions and subscripts need
no following, since a kernel is differentiated as it ran.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

from sureloop.autodiff.rules import PASSING, carriers
from sureloop.autodiff.surrogates import WITH_SURROGATE
from sureloop.autodiff.ties import EXTREMES
from sureloop.autodiff.values import bare, is_real, outer_writes, own_axes
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt


@dataclass(frozen=True)
class _Rate:
    """k is `count` times each factor to its power. Factors are fixed for the whole call."""

    count: int
    is_relative: bool = False
    powers: frozenset[tuple[Expr, int]] = frozenset()


class _Special(Enum):
    ZERO = auto()  # the value is, so any relative rate is true of it
    UNSET = auto()
    UNKNOWN = auto()


_Slope = _Rate | _Special
_Slopes = dict[ir.Array, _Slope]
_Slice = frozenset[tuple[ir.Array, int]]  # the axes along which one cell is being followed
_STILL = _Rate(0)
_UNMOVED = (_STILL, _Special.ZERO, _Special.UNSET)


def cancels(scalar: ir.Array, after: Stmt, block: Block) -> bool:
    """Of the value that `scalar` has after a statement, which runs once at most in the block."""
    if not all(isinstance(s, _FOLLOWED) for s in walk.statements(block)):
        return False
    lasting = outer_writes(block)
    slopes = _Follower(scalar, after).block(block, {}, frozenset())
    return all(slopes.get(array, _STILL) in _UNMOVED for array in lasting)


_FOLLOWED = (ir.Store, ir.Check, ir.If, ir.For, ir.Let, ir.Local)


class _Follower:
    def __init__(self, scalar: ir.Array, after: Stmt) -> None:
        self.scalar, self.after = scalar, after
        self.declared: set[ir.Array] = set()

    def block(self, block: Block, slopes: _Slopes, fixed: _Slice) -> _Slopes:
        for statement in block:
            slopes = self._statement(statement, slopes, fixed)
            if statement is self.after:
                slopes = slopes | {self.scalar: _Rate(1)}
        return slopes

    def _statement(self, statement: Stmt, slopes: _Slopes, fixed: _Slice) -> _Slopes:
        match statement:
            case ir.Store(ir.Load(array), value):
                slope = _slope(value, slopes)
                is_whole = all((array, axis) in fixed for axis in range(len(array.shape)))
                if not is_whole or array not in self.declared:  # a sink adds up all its stores
                    slope = _either(slope, slopes.get(array, _STILL))
                return slopes | {array: slope}
            case ir.If(_, then, otherwise):
                return _merged(*(self.block(side, slopes, fixed) for side in (then, otherwise)))
            case ir.Let(_, _, body):
                return self.block(body, slopes, fixed)
            case ir.Local(arrays, body):
                self.declared.update(arrays)
                return self.block(body, slopes | dict.fromkeys(arrays, _Special.UNSET), fixed)
            case ir.For():
                return self._loop(statement, slopes, fixed)
        return slopes

    def _loop(self, loop: ir.For, slopes: _Slopes, fixed: _Slice) -> _Slopes:
        """An iteration that has a slice to itself finds it as it was before the loop."""
        swept = _swept_axes(loop)
        sliced = {array for array, _ in swept}
        while True:
            ending = self.block(loop.body, slopes, fixed | swept)
            wider = _merged(slopes, ending) | {a: slopes.get(a, _STILL) for a in sliced}
            if wider == slopes:
                return slopes | {array: ending.get(array, _STILL) for array in sliced}
            slopes = wider


def _swept_axes(loop: ir.For) -> _Slice:
    start, stop = bare(loop.start), bare(loop.stop)
    return frozenset(
        (array, axis)
        for array, axis in own_axes(loop)
        if not array.domain and (start, stop) == (build.ZERO, bare(array.shape[axis]))
    )


def _merged(first: _Slopes, second: _Slopes) -> _Slopes:
    return {a: _either(first.get(a, _STILL), second.get(a, _STILL)) for a in first | second}


def _either(first: _Slope, second: _Slope) -> _Slope:
    for one, other in ((first, second), (second, first)):
        if one == other or one is _Special.UNSET:
            return other
    for one, other in ((first, second), (second, first)):
        if one is _Special.ZERO and _is_kind(other, is_relative=True):
            return other
    return _Special.UNKNOWN


def _is_kind(slope: _Slope, is_relative: bool) -> bool:
    return slope == _STILL or (isinstance(slope, _Rate) and slope.is_relative == is_relative)


def _slope(expr: Expr, slopes: _Slopes) -> _Slope:
    if isinstance(expr, ir.Load):
        slope = slopes.get(expr.array, _STILL)
        return _Special.UNKNOWN if slope is _Special.UNSET else slope
    if isinstance(expr, ir.Const) and is_real(expr) and expr.value == 0:
        return _Special.ZERO
    if not isinstance(expr, ir.Op) or not any(carriers(expr)):
        return _STILL
    if expr.name in PASSING:
        return _slope(expr.args[0], slopes)
    if expr.name == WITH_SURROGATE:
        return _slope(expr.args[1], slopes)
    parts = [_slope(arg, slopes) for arg in expr.args]
    if expr.name == "select" or expr.name in EXTREMES:
        return _either(*parts[-2:])
    if all(part in _UNMOVED for part in parts):
        return _STILL
    if expr.name in ("add", "sub") and _is_kind(shared := _either(*parts), is_relative=True):
        return shared
    rates = [_STILL if part is _Special.ZERO else part for part in parts]
    return _combined(expr, *rates) if _Special.UNKNOWN not in rates else _Special.UNKNOWN  # type: ignore[arg-type]


def _combined(op: ir.Op, first: _Rate, second: _Rate = _STILL, *_: _Rate) -> _Slope:
    are_relative, are_constant = (
        _is_kind(first, kind) and _is_kind(second, kind) for kind in (True, False)
    )
    sign = -1 if op.name in ("sub", "div") else 1
    match op.name:
        case "add" | "sub" if are_constant:
            return _sum(first, second, sign)
        case "mul" | "div" if are_relative:
            return _sum(first, second, sign)
        case "mul" | "div" if _is_factor(op.args[1]):
            return _scaled(first, op.args[1], sign)
        case "mul" if _is_factor(op.args[0]):
            return _scaled(second, op.args[0], sign)
        case "neg":
            return first if are_relative else replace(first, count=-first.count)
        case "exp" if are_constant:
            return replace(first, is_relative=True)
        case "log" if are_relative:
            return replace(first, is_relative=False)
    return _Special.UNKNOWN


def _sum(first: _Rate, second: _Rate, sign: int) -> _Slope:
    if first.count and second.count and first.powers != second.powers:
        return _Special.UNKNOWN
    count = first.count + sign * second.count
    return replace(first if first.count else second, count=count) if count else _STILL


def _is_factor(expr: Expr) -> bool:
    """By now the only vars that are floats are parameters."""
    return not walk.reads_memory(expr) and all(map(is_real, walk.variables(expr)))


def _scaled(rate: _Rate, factor: Expr, power: int) -> _Rate:
    powers = dict(rate.powers)
    factor = bare(factor)
    powers[factor] = powers.get(factor, 0) + power
    return replace(rate, powers=frozenset(item for item in powers.items() if item[1]))
