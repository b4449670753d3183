"""Runs in parallel each loop that the scheduler reads as a scan, if the validator agrees.

for i in 0..n:  ->  for each tile, in parallel:
  s = s + x[i]        carry = the sum of the tiles before it
  y[i] = s            y[tile] = carry + scan(x[tile])
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from sureloop.check.gpu.scans import Scan, validate_scan
from sureloop.check.gpu.searches import Search, validate_search
from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import (
    TASKS,
    in_range,
    is_box,
    is_loop,
    loops_in,
    perfect_nest,
    total_trips,
    trip_count,
)
from sureloop.ir.nodes import Block, Expr, Mode, Stmt
from sureloop.ir.targets import Setting
from sureloop.lower.gpu.scan_tiles import scan_on_grid, scan_on_team
from sureloop.lower.gpu.searches import search_on_grid, search_on_team
from sureloop.lower.gpu.thread_tiles import Tiling
from sureloop.polyhedral.affine import is_affine
from sureloop.rewrites.proposals import first_accepted
from sureloop.schedule.gpu.held_cells import lanes_and_rounds
from sureloop.schedule.gpu.scans.choices import Choices, is_short


class _Form(NamedTuple):
    """A loop that has iterations where `runs` holds. The `keys` together tell those apart."""

    loop: ir.For
    keys: list[Expr]
    runs: Expr
    values: dict[ir.Var, Expr]
    known: list[Expr]


def parallelise_scans(function: ir.Function, setting: Setting) -> Block:
    choices, at = Choices(function, setting), function.position

    def block(old: Block, around: tuple[Stmt, ...]) -> Block:
        return tuple(new for each in old for new in scanned(each, around) or [enter(each, around)])

    def enter(statement: Stmt, around: tuple[Stmt, ...]) -> Stmt:
        """All threads of a team must reach a scan together."""
        inner = around + (statement,) * isinstance(statement, ir.For | ir.Forever)
        match statement:
            case ir.For(tag=ir.Tag(Mode.GRID), body=body) if choices.wants_teams(inner):
                teams = replace(statement, tag=ir.Tag(Mode.BLOCKS), body=block(body, inner))
                return teams if loops_in(teams.body, Mode.TEAM) else statement
            case ir.For(tag=ir.Tag(Mode.SERIAL) | ir.Tag(Mode.BLOCKS, 1, 1)):
                pass
            case ir.For() | ir.Launch():
                return statement
        return walk.map_blocks(statement, lambda body: block(body, inner))

    def scanned(source: Stmt, around: tuple[Stmt, ...]) -> Block:
        if not is_loop(source, Mode.SERIAL) or is_short(source):
            return ()
        on_host = not any(is_loop(outer, *TASKS) for outer in around)
        for loop, keys, runs, values, known in _forms(source, on_host, at):
            validate = partial(_validate, loop, [runs, *known])
            if found := first_accepted("a scan", choices.readings(loop, keys, around), validate):
                on_grid = on_host and choices.wants_grid(source, loop, around)
                share = lanes_and_rounds(found.loop, found.held, setting, on_grid)
                tiling = Tiling(found.loop, found.held, share, setting, at)
                if isinstance(found, Search):
                    code = (search_on_grid if on_grid else search_on_team)(found, tiling)
                elif on_grid:
                    code = scan_on_grid(found, tiling, _dead_after(source, around, function))
                else:
                    code = scan_on_team(found, tiling)
                return (ir.If(runs, build.with_values(values, code)),)
        return ()

    return block(function.body, ())


def _validate(loop: ir.For, known: list[Expr], reading: Scan | Search) -> None:
    if isinstance(reading, Scan):
        return validate_scan(loop, known, reading)
    return validate_search(loop, known, reading)


def _dead_after(loop: ir.For, around: tuple[Stmt, ...], function: ir.Function) -> set[ir.Array]:
    """The scalars that nothing else reads, and that no loop around carries back to it."""
    scope = around[-1:] or function.body
    elsewhere = Counter(walk.all_expressions(scope)) - Counter(walk.all_expressions(loop.body))
    return {array for array in walk.declared_arrays(scope) if ir.Load(array) not in elsewhere}


def _forms(outer: ir.For, merges: bool, at: Position) -> Iterator[_Form]:
    """One loop over the box that it starts, and then the loop itself."""
    loops = perfect_nest(outer)
    while loops[1:] and not (is_box(loops) and all(is_affine(o.start, o.stop) for o in loops)):
        loops.pop()
    runs = [build.compare("lt", loop.start, loop.stop) for loop in loops]
    if merges and loops[1:]:
        task, total = ir.Var("task"), ir.Var("tasks")
        counts = {ir.Var(f"{loop.index.name}_count"): trip_count(loop) for loop in loops}
        digits = build.digits(task, [*counts])
        places = {o.index: build.add(o.start, n) for o, n in zip(loops, digits, strict=True)}
        whole = ir.For(task, build.ZERO, total, walk.substitute_block(loops[-1].body, places))
        known = [build.compare("eq", *pair) for pair in counts.items()]
        known += (walk.substitute(in_range(loop), places) for loop in loops)
        values = counts | {total: total_trips(counts, at)}
        yield _Form(whole, digits, build.all_of(runs), values, known)
    yield _Form(outer, [outer.index], runs[0], {}, [])
