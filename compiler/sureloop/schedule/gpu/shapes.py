"""Which axis a warp runs along, and how many iterations of each axis one thread takes."""

import math
from collections.abc import Iterator

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Mode
from sureloop.polyhedral.accesses import is_scalar
from sureloop.polyhedral.region import Statement
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.costs import SHORT_TRIPS
from sureloop.schedule.nest import Axis, Nest
from sureloop.schedule.profile import Stride

_PACK_BYTES, _SECTOR_BYTES = 16, 32
_MANY_POINTS = 1 << 18  # fewer need a thread each, to fill the device
_COPIED_SIZE_LIMIT = 600  # of a thread's code, as profiles measure it


def is_short(axis: Axis) -> bool:
    return axis.trips <= SHORT_TRIPS and (axis.is_constant or axis.limit is not None)


def _cells(analyst: Analyst, nest: Nest) -> Iterator[tuple[Statement, ir.Load]]:
    for s in nest.axes:
        yield from ((s, c) for c in analyst.profile(s).sums.cells if not is_scalar(c.array))


def _moving(analyst: Analyst, nest: Nest, axis: Axis, stride: Stride) -> list[ir.Load]:
    return [
        cell
        for s, cell in _cells(analyst, nest)
        if s in axis.moves and analyst.profile(s).stride(cell, axis.moves[s]) is stride
    ]


def along_memory(analyst: Analyst, nest: Nest, axes: list[Axis]) -> list[Axis]:
    """The axes, with the one that moves through most cells one by one at the end."""

    def contiguity(axis: Axis) -> float:
        return sum(
            math.prod(own.trips for own in nest.axes[s]) * (1.01 if s.writes(cell.array) else 1)
            for s, cell in _cells(analyst, nest)
            if s in axis.moves and analyst.profile(s).stride(cell, axis.moves[s]) is Stride.UNIT
        )

    return sorted(axes, key=contiguity)


def _lanes(analyst: Analyst, nest: Nest, axis: Axis) -> int:
    """As many as fill a wide access, if rows are likely to start on one."""
    cells = _moving(analyst, nest, axis, Stride.UNIT)
    shifted = any(build.ONE in build.linear_terms(cell.indices[-1]) for cell in cells)
    if not cells or shifted or (axis in nest.common and nest.is_ragged(axis)):
        return 1
    return min(_PACK_BYTES // max(cell.type.bytes for cell in cells), 16)


def _fit(analyst: Analyst, nest: Nest, wanted: int) -> int:
    """The most copies, up to those wanted, whose code is not too long."""
    if any(analyst.profile(s).hides_loops for s in nest.axes):
        return 1
    while wanted > 1 and wanted * analyst.size(nest.axes) > _COPIED_SIZE_LIMIT:
        wanted //= 2
    return wanted


def _has_neighbours(analyst: Analyst, nest: Nest, axis: Axis) -> bool:
    """Whether the next iteration reads some of the same cells."""
    for s in (s for s in nest.axes if s in axis.moves):
        cells, index = analyst.profile(s).sums.cells, axis.moves[s]
        places = {(c.array, *map(build.tidy, c.indices)) for c in cells}
        for cell in (c for c in cells if index in walk.variables(*c.indices)):
            step = {index: build.add(index, 1)}
            if (
                cell.array,
                *(build.tidy(walk.substitute(e, step)) for e in cell.indices),
            ) in places:
                return True
    return False


def grid_tags(analyst: Analyst, nest: Nest, axes: list[Axis], inner: Nest) -> list[ir.Tag]:
    """For the axes of a grid, whose threads each run `inner`."""
    tags, knob = [ir.Tag(Mode.GRID)] * len(axes), analyst.setting.knob
    *outer, x = axes
    if not all(is_short(axis) for own in inner.axes.values() for axis in own):
        return tags
    if math.prod(axis.trips for axis in axes) < _MANY_POINTS:
        return tags
    room, lanes = _fit(analyst, nest, 16), _lanes(analyst, nest, x)
    sharing = [n for n, axis in enumerate(outer) if _has_neighbours(analyst, nest, axis)][-2:]
    far = _moving(analyst, nest, x, Stride.FAR)
    if outer and room == 16 and set(far) & set(_moving(analyst, nest, outer[-1], Stride.UNIT)):
        tags[-2:] = [ir.Tag(Mode.GRID, lanes=4)] * 2
    elif sharing:
        rows = min(knob("grid_rows", 8 if len(sharing) == 1 else 2), room)
        tags[sharing[-1]] = ir.Tag(Mode.GRID, copies=rows)
        if len(sharing) == 2:
            tags[sharing[0]] = ir.Tag(Mode.GRID, copies=min(knob("grid_planes", 4), room // rows))
    elif 1 < lanes <= room:
        tags[-1] = ir.Tag(Mode.GRID, lanes, min(max(4 // lanes, 1), room // lanes))
    else:
        tags[-1] = ir.Tag(Mode.GRID, copies=min(4, room))
    return tags


def team_tag(analyst: Analyst, nest: Nest, axis: Axis) -> ir.Tag:
    if not all(other is axis or is_short(other) for own in nest.axes.values() for other in own):
        return ir.Tag(Mode.TEAM)
    room = _fit(analyst, nest, 16)
    starts = (o.start for s in nest.axes for o in s.loops if o.index is axis.moves[s])
    aligned = all(isinstance(start, ir.Const) for start in starts)
    lanes = min(_lanes(analyst, nest, axis), room) if aligned else 1
    return ir.Tag(Mode.TEAM, lanes, max(min(room // lanes, 4 if lanes == 1 else 2), 1))


def columns_per_team(analyst: Analyst, nest: Nest, axis: Axis) -> int:
    """Where a team goes down a column, it takes as many as share a sector of memory."""
    deepest = max(nest.axes, key=lambda statement: len(nest.axes[statement]))
    sums = nest.only([deepest])
    moving, own = _moving(analyst, sums, axis, Stride.UNIT), analyst.region.temporaries
    cells = [c for c in moving if len(c.indices) > 1 and not own.get(c.array)]
    if not cells or len(nest.axes[deepest]) != 2 or nest.is_ragged(axis):
        return 1
    return _fit(analyst, nest, min(_SECTOR_BYTES // max(cell.type.bytes for cell in cells), 8))


def hides_rows(analyst: Analyst, nest: Nest, axis: Axis) -> bool:
    """Whether loops with bounds in the data walk along memory, and the axis does not."""
    return any(
        profile.stride(cell, loop.index) is Stride.UNIT
        and profile.stride(cell, axis.moves[s]) is not Stride.UNIT
        for s in nest.axes
        for profile in [analyst.profile(s)]
        for loop in walk.statements(s.body)
        if isinstance(loop, ir.For)
        for cell in walk.cells(loop.body)
        if cell.indices and loop.index in build.linear_terms(cell.indices[-1])
    )
