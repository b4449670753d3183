"""Says what a plan does with each loop of the source, and why it does no more."""

from collections.abc import Iterator
from dataclasses import dataclass

from sureloop.check.validator.violations import Conflict, is_float_sum
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.targets import Setting
from sureloop.polyhedral.accesses import Access
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.dependences import Dependence, primed
from sureloop.polyhedral.region import Region
from sureloop.polyhedral.sets import intersection
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.nest import Nest
from sureloop.schedule.plan import Band, Plan, Sequence, Staged, Versions

_PARALLEL = {ir.Mode.THREADS, *ir.ON_GPU}


@dataclass(frozen=True)
class Decision:
    region: Region
    dependences: list[Dependence]
    plan: Plan


@dataclass(frozen=True)
class LoopNote:
    """`runs` has words such as threads and vector. Each reason is None if the loop got that."""

    name: str
    line: int | None
    runs: tuple[str, ...]
    why_serial: str | None
    why_scalar: str | None


def explain_loops(decision: Decision, setting: Setting) -> Iterator[tuple[ir.For, LoopNote]]:
    region, bands = decision.region, list(_bands(decision.plan))
    analyst, nest = Analyst(region, setting), Nest.of(region, decision.dependences, setting)
    for loop in {loop.index: loop for s in region.statements for loop in s.loops}.values():
        inside = nest.only(s for s in region.statements if loop.index in s.indices)
        first = inside.statements[0]
        for axis in inside.axes[first][: first.indices.index(loop.index)]:
            inside = inside.inside(axis)
        own = [band for band in bands if _follows(band, loop.index, inside)]
        around = {band.tag.mode for band in bands if not band.values.keys().isdisjoint(inside.axes)}
        modes = {band.tag.mode for band in own}
        carried = _carried(region, inside, loop.index, analyst)
        serial = carried or (
            "another loop of its nest has the threads"
            if around & _PARALLEL or region.surroundings.threaded
            else "it has too little work to share"
        )
        scalar = carried or analyst.obstacle(inside, inside.first, _updates(inside))
        scalar = scalar or (
            "another loop of its nest has the vectors"
            if ir.Mode.VECTOR in around
            else "vectors are estimated to be no faster"
        )
        yield (
            loop,
            LoopNote(
                loop.index.name,
                loop.position.line if loop.position else None,
                tuple(dict.fromkeys(word for band in own for word in _words(band, loop.index))),
                None if modes & _PARALLEL else serial,
                None if ir.Mode.VECTOR in modes or setting.machine.capability else scalar,
            ),
        )


def _bands(plan: Plan) -> Iterator[Band]:
    match plan:
        case Band(body=body):
            yield plan
            yield from _bands(body)
        case Staged(body=body):
            yield from _bands(body)
        case Sequence(steps):
            yield from (band for step in steps for band in _bands(step))
        case Versions(_, then, otherwise):
            yield from (*_bands(then), *_bands(otherwise))


def _follows(band: Band, index: ir.Var, nest: Nest) -> bool:
    """A skewed band belongs to the innermost loop that it mentions."""
    for statement in (s for s in nest.axes if s in band.values):
        named = walk.variables(band.values[statement])
        if [own for own in statement.indices if own in named][-1:] == [index]:
            return True
    return False


def _words(band: Band, index: ir.Var) -> Iterator[str]:
    value = next(value for value in band.values.values() if index in walk.variables(value))
    if isinstance(value, ir.Op) and value.name == "floordiv":
        if band.index.name not in ("phase", "diagonal"):
            yield (
                f"tiles of {value.args[1].value}"
                if isinstance(value.args[1], ir.Const)
                else "tiles"
            )
        value = value.args[0]
    if len(walk.variables(value)) > 1:
        yield "skewed"
    tag, copies = band.tag, f" × {band.tag.copies}" * (band.tag.copies > 1)
    each = tag.lanes * tag.copies
    words = {
        ir.Mode.THREADS: "threads",
        ir.Mode.VECTOR: f"vectors of {tag.lanes}{copies}",
        ir.Mode.JAM: f"jammed{copies}",
        ir.Mode.GRID: "grid" + f", {each} to a thread" * (each > 1),
        ir.Mode.BLOCKS: "blocks" + f", {each} to a team" * (each > 1),
        ir.Mode.TEAM: "a team's threads" + f", {each} at a time" * (each > 1),
    }
    if tag.mode in words:
        yield words[tag.mode]
    if band.reductions:
        yield "partial results"
    yield from (f"a window of {array.name}" for array in sorted(band.windows, key=lambda a: a.name))


def _updates(nest: Nest) -> tuple[Access, ...]:
    return tuple(a for edge in nest.carried(nest.first) for a in edge.dependence.update or ())


def _carried(region: Region, nest: Nest, index: ir.Var, analyst: Analyst) -> str | None:
    edges = nest.carried(nest.first)
    if analyst.reductions(nest, edges) is not None:
        return None
    edge = max(edges, key=lambda edge: edge.is_ordered)
    outer = edge.source.indices[: edge.source.indices.index(index)]
    pairs = edge.pairs & intersection(relation("eq", var, primed(var)) for var in outer)
    conflict = Conflict(region, edge.dependence, pairs & relation("ne", index, primed(index)))
    if is_float_sum(edge.dependence):
        return f'the float sum in {conflict.cell} must keep its order, unless numerics="fast"'
    return f"{conflict.earlier} must precede {conflict.later}, as {conflict.reason}"
