"""Splits the grid into rows, columns and a batch, and takes the operands out of the step.

An operand is a part of the step that is the same for all columns, or for all rows. It is read or
computed once, ahead of the steps that use it, so it must be safe to evaluate and must not change.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from sureloop.check.gpu.contractions import Contraction, Nest, Operand
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.axes import Group
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import LAZY
from sureloop.ir.tiles import COLUMNS, ROWS
from sureloop.language.annotations import Intent
from sureloop.schedule.gpu.contractions.nest import box_is_inside
from sureloop.schedule.gpu.contractions.scalars import can_fail

_CHEAP_NODE_LIMIT = 8  # of arithmetic on indices, which every step may as well repeat


class _Declined(Exception):
    pass


def find_operands(nest: Nest) -> Contraction | None:
    for sides in _splits(nest):
        try:
            return _Finder(nest, sides).contraction()
        except _Declined:
            continue
    return None


def _splits(nest: Nest) -> Iterator[tuple[Group, Group]]:
    """The innermost loop is the one along memory, so it does not go to the rows."""
    *_, fastest = nest.grid.extents
    reads = [cell for cell in dict.fromkeys(walk.cells(nest.step)) if nest.depth.is_in(cell)]
    uses = dict.fromkeys(frozenset(nest.grid.only(walk.variables(c)).extents) for c in reads)
    for one, other in itertools.combinations(uses, 2):
        if one - other and other - one:
            rows, columns = (other, one) if fastest in one - other else (one, other)
            yield nest.grid.only(rows - columns), nest.grid.only(columns - rows)


class _Finder:
    """A path lists the conditions under which something is evaluated."""

    def __init__(self, nest: Nest, sides: tuple[Group, Group]) -> None:
        self.nest, self.sides = nest, sides
        self.written = set(walk.written_arrays(nest.whole))
        self.scalars = {*nest.scalars, *walk.declared_arrays(nest.step)}
        self.lets = {s.var for s in walk.statements(nest.step) if isinstance(s, ir.Let)}
        self.has_guards = can_fail((*nest.before, *nest.step))
        self.operands: dict[Expr, Operand] = {}
        self.constants: dict[Expr, ir.Load] = {}
        self.requires = list(nest.requires)

    def contraction(self) -> Contraction:
        nest = self.nest
        step = self.block(
            nest.step, tuple(c for c in (nest.wanted, nest.reached) if c != build.TRUE)
        )
        is_whole = {operand.side for operand in self.operands.values()} == {ROWS, COLUMNS}
        # Cells that are not wanted take their steps all the same.
        if not is_whole or (nest.wanted != build.TRUE and can_fail(step)):
            raise _Declined
        nest = replace(
            nest,
            scalars=(*nest.scalars, *(cell.array for cell in self.constants.values())),
            before=(*nest.before, *(ir.Store(c, value) for value, c in self.constants.items())),
            step=step,
            requires=tuple(dict.fromkeys(self.requires)),
        )
        return Contraction(nest, self.sides, tuple(self.operands.values()))

    def block(self, block: Block, path: tuple[Expr, ...]) -> Block:
        return tuple(self.statement(statement, path) for statement in block)

    def statement(self, statement: Stmt, path: tuple[Expr, ...]) -> Stmt:
        match statement:
            case ir.Store(target, value) if not target.indices:
                return ir.Store(target, self.expression(value, path))
            case ir.If(condition, then, otherwise):
                return ir.If(
                    self.expression(condition, path),
                    self.block(then, (*path, condition)),
                    self.block(otherwise, (*path, build.negate(condition))),
                )
            case ir.Local(arrays, body) if not any(array.shape for array in arrays):
                return ir.Local(arrays, self.block(body, path))
            case ir.Let(var, value, body):
                return ir.Let(var, self.expression(value, path), self.block(body, path))
            case ir.Check():
                return walk.map_expressions(statement, lambda e: self.expression(e, path))
        raise _Declined

    def expression(self, expr: Expr, path: tuple[Expr, ...]) -> Expr:
        if found := self.operand(expr, path) or self.constant(expr, path):
            return found
        if isinstance(expr, ir.Load) and expr.indices:
            raise _Declined
        parts = walk.operands(expr)
        paths = [path] * len(parts)
        if isinstance(expr, ir.Op) and expr.name in LAZY:
            holds, fails = (*path, parts[0]), (*path, build.negate(parts[0]))
            paths[1:] = {"both": [holds], "either": [fails], "select": [holds, fails]}[expr.name]
        return walk.with_operands(expr, tuple(map(self.expression, parts, paths)))

    def side_of(self, *roots: Expr) -> int | None:
        """The side on which they are operands, if they are."""
        parts = list(walk.subexpressions(*roots))
        if any(e in self.lets for e in parts if isinstance(e, ir.Var)) or any(
            e.array in self.scalars for e in parts if isinstance(e, ir.Load)
        ):
            return None
        on_rows, on_columns = (side.is_in(*roots) for side in self.sides)
        return None if on_rows and on_columns else COLUMNS if on_columns else ROWS

    def operand(self, expr: Expr, path: tuple[Expr, ...]) -> Expr | None:
        is_costly = bool(_cells(expr)) or walk.size(expr) > _CHEAP_NODE_LIMIT
        if not is_costly or not self.nest.depth.is_in(expr) or self.side_of(expr) is None:
            return None
        # What two independent iterations both read, none writes. A path may leave only one reader.
        if path and any(cell.array in self.written for cell in _cells(expr)):
            return None
        value, tests = expr, self.safety(expr, path)
        if tests != [] and not self.has_guards and self.side_of(expr, *path) is not None:
            value = ir.Op("select", (build.all_of(path), expr, _zero(expr)), expr.type)
        elif tests is None:
            return None
        else:
            self.requires += tests
        side = self.side_of(value)
        assert side is not None
        name = next((cell.array.name for cell in _cells(expr)), "term")
        return self.operands.setdefault(value, Operand(ir.Var(name, expr.type), value, side)).var

    def constant(self, expr: Expr, path: tuple[Expr, ...]) -> Expr | None:
        """A cell that is the same at every step is read once, before them."""
        if not isinstance(expr, ir.Load) or not expr.indices or self.nest.depth.is_in(expr):
            return None
        is_steady = not any(c.array in self.written for c in _cells(expr, scalars=True))
        if not is_steady or self.lets & set(walk.variables(expr)):
            return None
        if (tests := self.safety(expr, path)) is None:
            return None
        self.requires += tests
        return self.constants.setdefault(expr, ir.Load(ir.Array(expr.array.name, expr.type)))

    def safety(self, expr: Expr, path: tuple[Expr, ...]) -> list[Expr] | None:
        """What the host must test, for it to do without the branches and guards that precede it."""
        if not path and not self.has_guards:
            return []
        if path and can_fail((ir.If(expr, ()),)):
            return None
        for part in walk.subexpressions(expr):
            is_division = isinstance(part, ir.Op) and part.name in ("floordiv", "mod")
            if is_division and part.type.is_integer and not _is_nonzero(walk.operands(part)[1]):
                return None
        found = [box_is_inside(self.nest, _unchecked(cell)) for cell in _cells(expr)]
        return None if None in found else [test for tests in found for test in tests or ()]


def _cells(expr: Expr, scalars: bool = False) -> list[ir.Load]:
    parts = walk.subexpressions(expr)
    return [e for e in parts if isinstance(e, ir.Load) and (scalars or e.indices)]


def _zero(like: Expr) -> Expr:
    return ir.Const(False if like.type.is_bool else 0.0 if like.type.is_float else 0, like.type)


def _is_nonzero(divisor: Expr) -> bool:
    is_guarded = isinstance(divisor, ir.Op) and divisor.name == "nonzero" and divisor.guard
    return bool(is_guarded or build.constant_of(divisor))


def _unchecked(cell: ir.Load) -> ir.Load:
    """With 0 for each index that its own guard or its type keeps in bounds."""

    def is_inside(index: Expr, length: Expr) -> bool:
        match index:
            case ir.Op("within", (_, low, high), guard=ir.Guard()):
                return low == build.ZERO and build.add(high, 1) == build.tidy(length)
            case ir.Op("cast", (ir.Load(array),)) | ir.Load(array):
                was_scanned = array.intent in (Intent.IN, Intent.INOUT)
                return was_scanned and not array.offsets and array.bound == length
        return False

    pairs = zip(cell.indices, cell.array.shape, strict=True)
    return ir.Load(cell.array, tuple(build.ZERO if is_inside(*p) else p[0] for p in pairs))
