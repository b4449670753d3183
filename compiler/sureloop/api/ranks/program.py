"""A kernel, planned for one way of splitting its arguments."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from sureloop._native import Dispatcher
from sureloop.api import compilation
from sureloop.api.depth import within_depth
from sureloop.api.ranks.axes import Axes, all_axes
from sureloop.api.ranks.compiled import compiled
from sureloop.api.ranks.obstacles import Obstacles
from sureloop.api.ranks.phases import Phase, Plan, Planner, phases_of
from sureloop.api.ranks.windows import Windowed, windowed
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

# For each argument that is split, the axis that each dimension of the ranks splits.
Splitting = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Program:
    function: ir.Function
    axes: list[Axes]
    plan: Plan
    code: dict[Phase, tuple[Windowed, Dispatcher]]


def program_of(kernel: Snapshot, variant: Variant, splitting: Splitting) -> Program:
    function = compilation.transparent(kernel, variant, "splitting it")
    with within_depth(kernel):
        source = simplify(as_plain_loops(function.body))
        source = validated("forward_scalars", forward_scalars, validate_dataflow, source)
        fused, found = checked_fusion(source), None
        if fused is not source:
            with suppress(Refusal):  # fusion may join nests that can only be split apart
                found = _planned(function, fused, splitting)
        axes, plan = found or _planned(function, source, splitting)
        code = {}
        for number, phase in enumerate(phases_of(plan)):
            own = windowed(phase, function)
            identity = "phase", kernel.digest, variant, splitting, number
            code[phase] = own, compiled(own.function, identity)
    return Program(function, axes, plan, code)


def _planned(function: ir.Function, body: Block, splitting: Splitting) -> tuple[list[Axes], Plan]:
    obstacles = Obstacles(function)
    arrays = [array for array in function.arrays if array.name in splitting]
    given = zip(*(splitting[array.name] for array in arrays), strict=True)
    body = privatise(body)
    axes = all_axes(body, (dict(zip(arrays, along, strict=True)) for along in given))
    try:
        with budget(_OPERATIONS):
            known = intersection(relation("ge", size, 0) for size in function.sizes)
            return axes, Planner(axes, obstacles).plan(body, known)
    except OutOfBudget:
        message = f"the dependences of {function.name} are too hard to follow"
        raise obstacles.refusal(message, None, "call it in smaller parts") from None
