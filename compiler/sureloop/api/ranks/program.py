"""A kernel, planned for one way of splitting its arguments."""

import pickle
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from sureloop._native import Dispatcher
from sureloop.api import compilation
from sureloop.api.depth import within_depth
from sureloop.api.ranks.axes import Axes, all_axes
from sureloop.api.ranks.broadcasts import broadcast_cells
from sureloop.api.ranks.compiled import compiled
from sureloop.api.ranks.obstacles import Obstacles
from sureloop.api.ranks.periodic import unroll_neighbours
from sureloop.api.ranks.phases import Collective, Phase, Plan, Planner, phases_of
from sureloop.api.ranks.reductions import expand_reductions, in_written_order
from sureloop.api.ranks.remote_reads import fetch_remote_reads
from sureloop.api.ranks.restriction import Restrictor
from sureloop.api.ranks.windows import Windowed, windowed
from sureloop.build import cache
from sureloop.build.variants import Variant
from sureloop.capture.snapshot import Snapshot
from sureloop.errors import Refusal
from sureloop.fusion.blocks import checked_fusion
from sureloop.fusion.forwarding import forward_scalars
from sureloop.fusion.simplify import simplify
from sureloop.ir import nodes as ir
from sureloop.ir.cooperative import as_plain_loops
from sureloop.ir.nodes import Block
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.sets import OutOfBudget, budget, intersection
from sureloop.rewrites.dataflow import validate_dataflow
from sureloop.rewrites.proposals import validated
from sureloop.transform.privatisation import privatise

_OPERATIONS = 50_000_000
_FILE = "plan.pickle"

# For each argument that is split, the axis that each dimension of the ranks splits.
Splitting = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Program:
    function: ir.Function
    axes: list[Axes]
    plan: Plan
    code: dict[Phase, tuple[Windowed, Dispatcher]]


def program_of(kernel: Snapshot, variant: Variant, splitting: Splitting) -> Program:
    identity = kernel.digest, variant, splitting

    def store(folder: Path) -> None:
        with within_depth(kernel), (folder / _FILE).open("wb") as file:
            function = compilation.transparent(kernel, variant, "splitting it")
            axes, plan = _best_plan(function, splitting)
            phases = [windowed(phase, function) for phase in phases_of(plan)]
            _Pickler(file).dump((function, axes, plan, phases))

    folder = cache.fetch(repr(("plan", identity, cache.installation_digest())), store)
    function, axes, plan, phases = pickle.loads((folder / _FILE).read_bytes())
    code = {
        phase: (own, compiled(own.function, ("phase", identity, number)))
        for number, (phase, own) in enumerate(zip(phases_of(plan), phases, strict=True))
    }
    return Program(function, axes, plan, code)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """Leaves out an expression's kept hash, which holds only in this process."""
        if isinstance(value, ir.Load | ir.Op):
            return type(value), tuple(getattr(value, field.name) for field in fields(value))
        return NotImplemented


def _best_plan(function: ir.Function, splitting: Splitting) -> tuple[list[Axes], Plan]:
    """Fusion may join nests that can only be split apart, and a halo is cheaper than a fetch."""
    source = simplify(as_plain_loops(function.body))
    source = validated("forward_scalars", forward_scalars, validate_dataflow, source)
    fused = checked_fusion(source)
    tries = (
        [(source, False)] if fused is source else [(fused, False), (source, False), (fused, True)]
    )
    for body, may_fetch in tries:
        with suppress(Refusal):
            return _planned(function, body, splitting, may_fetch)
    return _planned(function, source, splitting, True)


def _planned(
    function: ir.Function, body: Block, splitting: Splitting, may_fetch: bool
) -> tuple[list[Axes], Plan]:
    obstacles = Obstacles(function)
    arrays = [array for array in function.arrays if array.name in splitting]
    dimensions = zip(*(splitting[array.name] for array in arrays), strict=True)
    given = [dict(zip(arrays, along, strict=True)) for along in dimensions]
    body = privatise(body)
    for along in all_axes(body, given) if may_fetch else ():
        body = unroll_neighbours(body, Restrictor(along, obstacles))
    body, folds = expand_reductions(body, all_axes(body, given), obstacles)
    body = body if function.fast else in_written_order(body)
    axes = list(map(dict, all_axes(body, given)))
    try:
        with budget(_OPERATIONS):
            known = intersection(relation("ge", size, 0) for size in function.sizes)
            collectives: dict[ir.Stmt, Collective] = {**folds}
            if may_fetch:
                body, broadcasts = broadcast_cells(body, axes, list(folds))
                body, fetches = fetch_remote_reads(body, axes, obstacles)
                collectives |= {**broadcasts, **fetches}
            return [*axes], Planner(axes, collectives, obstacles).plan(body, known)
    except OutOfBudget:
        message = f"the dependences of {function.name} are too hard to follow"
        raise obstacles.refusal(message, None, "call it in smaller parts") from None
