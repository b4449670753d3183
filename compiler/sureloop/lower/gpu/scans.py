"""Finds the scans among the loops that a schedule left in order, and runs them in parallel.

for i in 0..n:  ->  for each tile, in parallel:
  s = s + x[i]        carry = the sum of the tiles before it
  y[i] = s            y[tile] = carry + scan(x[tile])
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.ir.targets import Setting
from sureloop.ir.updates import update_of
from sureloop.ir.varying import Varying
from sureloop.lower.gpu.arg_reductions import (
    ArgReduction,
    read_arg_reduction,
    reduce_on_grid,
    reduce_on_team,
)
from sureloop.lower.gpu.carries import Scan, read_scan
from sureloop.lower.gpu.extents import mentions
from sureloop.lower.gpu.held_cells import is_run
from sureloop.lower.gpu.scan_forms import Form, forms_of
from sureloop.lower.gpu.scan_tiles import scan_on_grid, scan_on_team
from sureloop.lower.gpu.tags import TASKS, is_loop, loops_in

_SHORT_TRIPS, _TEAM_TRIPS = 64, 8192

_Found = Scan | ArgReduction


def parallelise_scans(function: ir.Function, setting: Setting) -> Block:
    return _Finder(function, setting).on_host(function.body, ())


def _has_at_most(limit: int, loop: Stmt) -> bool:
    trips = (
        build.constant_of(build.subtract(loop.stop, loop.start))
        if isinstance(loop, ir.For)
        else None
    )
    return trips is not None and trips <= limit


def _needs_order(scan: _Found) -> bool:
    """Otherwise the scheduler could have shared the loop out, and chose not to."""
    if isinstance(scan, ArgReduction):
        return True
    updates = (update_of(scan.loop.body, ir.Load(scalar)) for scalar in scan.carries)
    return bool(scan.latest) or not all(update and update.reorderable for update in updates)


class _Finder:
    def __init__(self, function: ir.Function, setting: Setting) -> None:
        self.function, self.setting, self.at = function, setting, function.position

    def live_after(self, loop: ir.For) -> set[ir.Array]:
        """The scalars that it writes and that may be read later."""
        inside, written = list(walk.all_expressions(loop.body)), walk.written_arrays(loop.body)
        everywhere = list(walk.all_expressions(self.function.body))
        return {
            scalar
            for scalar in written
            if scalar.intent
            or not self.is_set_afresh(scalar, loop)
            or everywhere.count(ir.Load(scalar)) > inside.count(ir.Load(scalar))
        }

    def is_set_afresh(self, scalar: ir.Array, loop: ir.For) -> bool:
        """Whether it is declared inside every loop around this one."""
        return all(
            scalar in walk.declared_arrays(outer.body)
            for outer in walk.statements(self.function.body)
            if isinstance(outer, ir.For | ir.Forever) and loop in walk.statements(outer.body)
        )

    def scans(self, loop: Stmt, merges: bool) -> Iterator[tuple[Form, _Found, set[ir.Array]]]:
        if is_loop(loop, Mode.SERIAL) and not _has_at_most(_SHORT_TRIPS, loop):
            live = self.live_after(loop)
            for form in forms_of(loop, merges, self.at):
                if found := read_arg_reduction(form.loop) or read_scan(
                    form.loop, form.keys, live, self.at
                ):
                    yield form, found, live

    def on_team(self, found: _Found) -> Block:
        if isinstance(found, ArgReduction):
            return reduce_on_team(found, self.setting, self.at)
        return scan_on_team(found, self.setting, self.at)

    def on_host(self, block: Block, around: tuple[Stmt, ...]) -> Block:
        return tuple(new for statement in block for new in self.from_host(statement, around))

    def from_host(self, statement: Stmt, around: tuple[Stmt, ...]) -> Block:
        if is_loop(statement, Mode.GRID):
            return (self.by_rows(statement),)
        if is_loop(statement, Mode.BLOCKS):
            return self.in_team((statement,), lambda _, scan: _needs_order(scan))
        if is_loop(statement, Mode.TEAM) or isinstance(statement, ir.Launch):
            return (statement,)
        for form, scan, live in self.scans(statement, merges=True):
            if isinstance(scan, ArgReduction) or scan.carries or scan.latest:
                if _has_at_most(_TEAM_TRIPS, scan.loop) or not self.repays_launches(
                    statement, around
                ):
                    return form.around(self.on_team(scan))
                if isinstance(scan, ArgReduction):
                    return form.around(reduce_on_grid(scan, self.setting, self.at))
                return form.around(scan_on_grid(scan, live, self.setting, self.at))
        around += (statement,) * isinstance(statement, ir.For | ir.Forever)
        return (walk.map_blocks(statement, lambda inner: self.on_host(inner, around)),)

    def repays_launches(self, loop: Stmt, around: tuple[Stmt, ...]) -> bool:
        """Inside another loop: if that launches anyway or is short, and this never shrinks."""
        given = {*self.function.sizes, *self.function.scalars}
        return all(
            given.issuperset(walk.variables(*walk.expressions(loop)))
            and (loops_in((outer,), *TASKS) or _has_at_most(_SHORT_TRIPS, outer))
            for outer in around
        )

    def in_team(self, block: Block, is_wanted: Callable[[Stmt, _Found], bool]) -> Block:
        done: list[Stmt] = []
        for statement in block:
            is_jammed = isinstance(statement, ir.For) and statement.tag.mode is not Mode.SERIAL
            if is_jammed and statement.tag != ir.Tag(Mode.BLOCKS):  # type: ignore[union-attr]
                done.append(statement)
                continue
            for form, scan, _ in self.scans(statement, merges=False):
                if not walk.contains_loop(scan.loop.body) and is_wanted(statement, scan):
                    done += form.around(self.on_team(scan))
                    break
            else:
                done.append(walk.map_blocks(statement, lambda b: self.in_team(b, is_wanted)))
        return tuple(done)

    def by_rows(self, nest: ir.For) -> Stmt:
        """A team for each task, if all that a task does at length is to go along its own rows."""
        varies, ordered = Varying(nest.body, [loops_in((nest,), Mode.GRID)[-1].index]), []

        def goes_along_rows(loop: Stmt, scan: _Found) -> bool:
            index, starts_apart = scan.loop.index, varies(*walk.expressions(loop)[:1])
            cells = [cell for cell in walk.cells(scan.loop.body) if mentions([index], cell)]
            own = [cell for cell in cells if starts_apart or varies(cell)]
            runs = [is_run(cell, index, self.setting) for cell in own if _is_direct(cell, index)]
            if runs and all(runs):
                ordered.append(_needs_order(scan))
            return bool(runs) and all(runs)

        def as_team(loop: Stmt) -> Block:
            return (replace(loop, tag=ir.Tag(Mode.BLOCKS)) if is_loop(loop, Mode.GRID) else loop,)

        (teams,) = self.in_team(walk.rewrite_statements((nest,), as_team), goes_along_rows)
        return teams if any(ordered) and not _has_lone_loop((teams,)) else nest


def _is_direct(cell: ir.Load, index: ir.Var) -> bool:
    """Whether the index is in its place by arithmetic, and not only through other cells."""
    places: list[Expr] = [term for place in cell.indices for term in build.linear_terms(place)]
    return index in places


def _has_lone_loop(block: Block) -> bool:
    """One that a team would not share."""
    for statement in block:
        if is_loop(statement, Mode.TEAM):
            continue
        is_long = isinstance(statement, ir.For | ir.Forever) and not _has_at_most(
            _SHORT_TRIPS, statement
        )
        if is_long and not loops_in((statement,), Mode.TEAM):
            return True
        if any(map(_has_lone_loop, walk.blocks(statement))):
            return True
    return False
