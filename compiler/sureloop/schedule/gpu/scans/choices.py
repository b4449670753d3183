"""Decides which loops are worth running as scans, and whether a grid or a team takes each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from sureloop.check.gpu.registers import in_registers, is_run
from sureloop.check.gpu.scans import Scan
from sureloop.check.gpu.searches import Search
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import TASKS, is_loop, loops_in
from sureloop.ir.nodes import Expr, Mode, Stmt
from sureloop.ir.targets import Setting
from sureloop.ir.updates import update_of
from sureloop.ir.varying import Varying
from sureloop.schedule.gpu.scans.carries import read_scans
from sureloop.schedule.gpu.scans.searches import read_search

_SHORT_TRIPS, _TEAM_TRIPS = 64, 8192

Reading = Scan | Search


@dataclass(frozen=True)
class Choices:
    """`around` has the loops that a loop is in, outermost first, with the schedule's own tags."""

    function: ir.Function
    setting: Setting

    def readings(
        self, loop: ir.For, keys: Sequence[Expr], around: Sequence[Stmt]
    ) -> Iterator[Reading]:
        """The best comes first."""
        search = read_search(loop)
        tasks = next((outer for outer in around if is_loop(outer, *TASKS)), None)
        for found in [search] if search else read_scans(loop, keys, self.function.position):
            if not tasks:
                is_wanted = isinstance(found, Search) or bool(found.carries or found.marks)
            elif tasks.tag.mode is Mode.BLOCKS:
                is_wanted = _needs_order(found)
            else:
                is_wanted = self.goes_along_rows(found, tasks)
            if is_wanted and not (tasks and walk.contains_loop(loop.body)):
                yield found

    def wants_grid(self, source: ir.For, loop: ir.For, around: Sequence[Stmt]) -> bool:
        """Inside another loop: if that launches anyway or is short, and this never shrinks."""
        given = {*self.function.sizes, *self.function.scalars}
        return not _has_at_most(_TEAM_TRIPS, loop) and all(
            given.issuperset(walk.variables(source.start, source.stop))
            and (loops_in((outer,), *TASKS) or is_short(outer))
            for outer in around
        )

    def wants_teams(self, around: Sequence[Stmt]) -> bool:
        """For a grid, if all that a task does at length is to go along its own rows."""
        nest, found = next(o for o in around if is_loop(o, *TASKS)), list[Reading]()

        def shares(statement: Stmt) -> bool:
            """Whether each long loop in it is a scan, or holds one."""
            is_long = isinstance(statement, ir.For | ir.Forever) and not is_short(statement)
            count = len(found)
            if is_long and is_loop(statement, Mode.SERIAL):
                found.extend(islice(self.readings(statement, [statement.index], [nest]), 1))
            if len(found) > count:
                return True
            inner = (each for block in walk.blocks(statement) for each in block)
            return all(map(shares, inner)) and (not is_long or len(found) > count)

        return shares(nest) and any(map(_needs_order, found))

    def goes_along_rows(self, found: Reading, nest: ir.For) -> bool:
        loop = in_registers(found.held, found.loop)
        varies = Varying(nest.body, [loops_in((nest,), Mode.GRID)[-1].index])
        cells = [cell for cell in walk.cells(loop.body) if _is_direct(cell, loop.index)]
        own = [cell for cell in cells if varies(loop.start) or varies(cell)]
        return bool(own) and all(is_run(cell, loop.index, self.setting) for cell in own)


def is_short(loop: Stmt) -> bool:
    return _has_at_most(_SHORT_TRIPS, loop)


def _has_at_most(limit: int, loop: Stmt) -> bool:
    if not isinstance(loop, ir.For):
        return False
    trips = build.constant_of(build.subtract(loop.stop, loop.start))
    return trips is not None and trips <= limit


def _needs_order(found: Reading) -> bool:
    """Otherwise the scheduler could have shared the loop out, and chose not to."""
    if isinstance(found, Search):
        return True
    updates = (update_of(found.loop.body, ir.Load(scalar)) for scalar in found.carries)
    return bool(found.marks) or not all(update and update.reorderable for update in updates)


def _is_direct(cell: ir.Load, index: ir.Var) -> bool:
    """Whether the index is in its place by arithmetic, and not only through other cells."""
    return index in [term for place in cell.indices for term in build.linear_terms(place)]
