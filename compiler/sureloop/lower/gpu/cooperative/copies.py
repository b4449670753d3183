"""Starts asynchronous copies, a run of cells at a time.

One test serves a whole box that lies well. In any other, a run that is ragged, strided or
misaligned is copied at once, which is one of the times at which an asynchronous copy may land.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sureloop.ir import build, cooperative, walk
from sureloop.ir import nodes as ir
from sureloop.ir.build import with_values
from sureloop.ir.nodes import Block, Expr, Mode
from sureloop.language.types import BOOL

_NARROWEST_COPY = 4  # in bytes
_UNROLLED_STEP_LIMIT = 16

Place = Mapping[ir.Var, Expr]


def start_copy(loops: list[ir.For], own: Collection[ir.Array], thread: Expr, threads: int) -> Block:
    """For one of some threads. `own` has the region's arrays, which are not in global memory."""
    assert isinstance(role := loops[0].role, ir.Copy)
    (*rows, length), lanes, last = cooperative.counts(loops), role.lanes, loops[-1]
    step, first, runs = ir.Var("step"), ir.Var("first"), math.prod(rows) * length // lanes
    number, steps = build.add(build.scale(step, threads), thread), -(-runs // threads)
    *indices, run = cooperative.unflat(number, [*rows, length // lanes])
    values = dict(zip((loop.index for loop in loops), indices, strict=False))

    def each_run(body: Block, mode: Mode) -> Block:
        body = with_values({**values, first: build.scale(run, lanes)}, body)
        body = (ir.If(build.compare("lt", number, runs), body),) if runs % threads else body
        return walk.clone((ir.For(step, build.ZERO, build.integer(steps), body, ir.Tag(mode)),))

    cells = (ir.For(last.index, first, build.add(first, lanes), last.body, ir.Tag(Mode.ROLLED)),)
    if not (wide := _wide(loops, lanes, own)):
        return each_run(cells, Mode.ROLLED)
    here = {last.index: first}
    start = (wide.start(here),)
    # The cells' addresses are affine, so one step along each axis stands for all.
    corner = dict.fromkeys((loop.index for loop in loops), build.ZERO)
    far = {loop.index: build.subtract(loop.stop, 1) for loop in loops}
    probes = [{**corner, loop.index: build.ONE} for loop in loops[:-1] if loop.stop != build.ONE]
    lies_well = [walk.substitute(wide.inside, place) for place in (corner, far)]
    lies_well += (test for place in (corner, *probes) for test in wide.are_runs(place))
    fits = [walk.substitute(wide.inside, place) for place in (here, wide.end(here))]
    careful = each_run(
        (ir.If(build.all_of(fits + wide.are_runs(here)), start, cells),), Mode.ROLLED
    )
    quick = each_run(start, Mode.UNROLLED if steps <= _UNROLLED_STEP_LIMIT else Mode.ROLLED)
    return (ir.If(build.all_of(lies_well), quick, careful),) if runs > 1 else careful


@dataclass(frozen=True)
class _Wide:
    """A copy whose runs are long enough for one instruction. A place is that of a run's start."""

    inside: Expr
    cells: tuple[ir.Load, ir.Load]
    along: ir.Var
    lanes: int

    @property
    def bytes(self) -> int:
        return self.lanes * self.cells[0].type.bytes

    def end(self, place: Place) -> Place:
        return {**place, self.along: build.add(place[self.along], self.lanes - 1)}

    def addresses(self, place: Place) -> tuple[Expr, ...]:
        return tuple(build.op("address", walk.substitute(cell, place)) for cell in self.cells)

    def are_runs(self, place: Place) -> list[Expr]:
        ends = zip(self.addresses(place), self.addresses(self.end(place)), strict=True)
        return [ir.Op(f"cuda_is_run<{self.bytes}>", pair, BOOL) for pair in ends]

    def start(self, place: Place) -> ir.Intrinsic:
        return ir.Intrinsic(f"copy_async<{self.bytes}>", self.addresses(place))


def _wide(loops: list[ir.For], lanes: int, own: Collection[ir.Array]) -> _Wide | None:
    match loops[-1].body:
        case (ir.If(inside, (ir.Store(to, ir.Load() as source),)),):
            wide = _Wide(inside, (to, source), loops[-1].index, lanes)
            indices = {o.index for o in loops}
            terms = [term for i in (*to.indices, *source.indices) for term in build.linear_terms(i)]
            is_affine = indices.isdisjoint(walk.variables(*(t for t in terms if t not in indices)))
            is_plain = not (walk.has_guard(inside, *terms) or walk.reads_memory(*terms))
            is_global = source.array not in own and not source.array.domain
            is_wide = wide.bytes >= _NARROWEST_COPY and not to.type.is_bool
            return wide if is_affine and is_plain and is_global and is_wide else None
    return None
