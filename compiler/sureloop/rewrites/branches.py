"""Validates if-conversion, by running both versions symbolically along each path of the old one.

    if x[i] > 0: y[i] = x[i]  ->  let a = x[i], b = w[i] * 2:
    else: y[i] = w[i] * 2           y[i] = blend(x[i] > 0, a, b)

Both must store the same values. Whatever else the new code evaluates must be harmless.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import filterfalse

from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import LAZY
from sureloop.language.annotations import Intent
from sureloop.language.types import BOOL
from sureloop.polyhedral.accesses import cells_in, cells_of
from sureloop.polyhedral.affine import is_affine
from sureloop.polyhedral.sets import Points
from sureloop.rewrites.proposals import require

_MAY_OVERFLOW = ("add", "sub", "mul", "neg")


@dataclass(frozen=True)
class _Step:
    """An operation or an access. It is not certain inside a lazy operation."""

    value: Expr
    guard: ir.Guard | None
    is_certain: bool = True


@dataclass(frozen=True)
class _Run:
    """Values are in terms of the memory at the start, and have no guards against overflow."""

    truths: dict[Expr, bool] = field(default_factory=dict)
    names: dict[object, Expr | None] = field(default_factory=dict)
    stores: tuple[tuple[ir.Array, Expr, Expr], ...] = ()
    steps: frozenset[_Step] = frozenset()
    rewritten: frozenset[ir.Array] = frozenset()  # a cell of each is stored with its own value

    def has(self, step: _Step) -> bool:
        return step in self.steps or replace(step, is_certain=True) in self.steps


def check_converted(old: ir.If, new: Stmt, facts: Points) -> None:
    """Raises Rejected."""
    for expected in _runs((old,), _Run()):
        for found in _runs((new,), _Run(expected.truths)):
            require(found.stores == expected.stores, "a branch stores something else")
            for array in found.rewritten - expected.rewritten:
                is_own = array.intent is not Intent.INOUT and not array.shared
                require(is_own, f"another thread may be writing {array.name}")
            for step in filterfalse(expected.has, found.steps):
                is_harmless = _is_harmless(step.value, step.guard, facts)
                require(is_harmless, "the side that is not taken may fail")
            for step in filterfalse(found.has, expected.steps):
                if isinstance(op := step.value, ir.Op) and step.guard and step.guard.raises:
                    overflows = ir.Op(f"{op.name}_overflows", op.args, BOOL)
                    require(found.truths.get(overflows) is False, "a run-time check is left out")


def _is_harmless(value: Expr, guard: ir.Guard | None, facts: Points) -> bool:
    if isinstance(value, ir.Load):
        is_known = is_affine(*value.indices, *value.array.shape)
        return not value.indices or (is_known and facts & cells_of(value) <= cells_in(value.array))
    if not isinstance(value, ir.Op) or (guard and guard.raises) or value.type.is_float:
        return not (guard and guard.raises)
    if value.name in ("floordiv", "mod"):
        return bool(build.constant_of(value.args[1]))
    return bool(guard) or not _may_overflow(value)


def _may_overflow(op: ir.Op) -> bool:
    return op.type.kind == "i" and op.name in _MAY_OVERFLOW


def _runs(block: Block, run: _Run) -> Iterator[_Run]:
    if not block:
        yield run
        return
    statement, rest = block[0], block[1:]
    steps = set(run.steps)
    match statement:
        case ir.Local(arrays, body):
            require(not any(array.shape for array in arrays), "a branch declares an array")
            yield from _runs(body + rest, replace(run, names=run.names | dict.fromkeys(arrays)))
        case ir.Let(var, value, body):
            names = run.names | {var: _evaluated(value, run, steps)}
            yield from _runs(body + rest, replace(run, names=names, steps=frozenset(steps)))
        case ir.If(condition, then, otherwise):
            test = _evaluated(condition, run, steps)
            for holds in [run.truths[test]] if test in run.truths else [True, False]:
                truths = run.truths | dict(_implied(test, holds))
                side = replace(run, truths=truths, steps=frozenset(steps))
                yield from _runs((then if holds else otherwise) + rest, side)
        case ir.Store(target, value):
            yield from _runs(rest, _stored(target, _evaluated(value, run, steps), run, steps))
        case _:
            require(False, "a branch does more than store")


def _stored(target: ir.Load, value: Expr, run: _Run, steps: set[_Step]) -> _Run:
    if target.array in run.names:
        return replace(run, names=run.names | {target.array: value}, steps=frozenset(steps))
    if (cell := _evaluated(target, run, steps)) == value:
        return replace(run, rewritten=run.rewritten | {target.array}, steps=frozenset(steps))
    return replace(run, stores=(*run.stores, (target.array, cell, value)), steps=frozenset(steps))


def _implied(test: Expr, holds: bool) -> Iterator[tuple[Expr, bool]]:
    yield test, holds
    if isinstance(test, ir.Op) and test.name == "either" and not holds:
        yield from (known for part in test.args for known in _implied(part, False))


def _evaluated(expr: Expr, run: _Run, steps: set[_Step]) -> Expr:
    if isinstance(expr, ir.Const | ir.Var):
        return run.names.get(expr) or expr
    if isinstance(expr, ir.Load):
        return run.names.get(expr.array) or _loaded(expr, run, steps)
    name = "select" if expr.name == "blend" else expr.name
    first = _evaluated(expr.args[0], run, steps)
    if name == "select" and first in run.truths:
        taken = 1 if run.truths[first] else 2
        if expr.name == "blend":
            _evaluated(expr.args[3 - taken], run, steps)
        return _evaluated(expr.args[taken], run, steps)
    later = set[_Step]()
    args = first, *(_evaluated(operand, run, later) for operand in expr.args[1:])
    steps |= {replace(step, is_certain=False) for step in later} if expr.name in LAZY else later
    value = ir.Op(name, args, expr.type, None if _may_overflow(expr) else expr.guard, expr.loose)
    steps.add(_Step(value, expr.guard))
    return value


def _loaded(load: ir.Load, run: _Run, steps: set[_Step]) -> Expr:
    """It is another value after each store to its array."""
    own = set[_Step]()
    cell = ir.Load(load.array, tuple(_evaluated(index, run, own) for index in load.indices))
    # The affine indices of a cell that exists do not overflow.
    steps |= {_Step(cell, None), *(step for step in own if step.guard or not is_affine(step.value))}
    count = sum(array is load.array for array, _, _ in run.stores)
    return ir.Op("version", (cell, build.integer(count)), cell.type) if count else cell
