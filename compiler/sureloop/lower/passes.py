"""The passes between the checker and a printer, in order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sureloop.errors import IllegalSchedule
from sureloop.fusion.blocks import fuse
from sureloop.fusion.simplify import simplify
from sureloop.ir import build, cooperative, domains, origins
from sureloop.ir import nodes as ir
from sureloop.ir.foreign import has_foreign_call
from sureloop.language.sizes import SIZE_LIMIT
from sureloop.language.steps import Step
from sureloop.lower.accuracy import compensate_sums
from sureloop.lower.by_hand import schedule_by_hand
from sureloop.lower.foreign import between_foreign_calls, require_sources
from sureloop.lower.gpu.contractions_scalars import with_factors_inside
from sureloop.lower.gpu.passes import lower_for_gpu
from sureloop.lower.gpu.scatters import scatter_with_atomics
from sureloop.lower.gpu.tags import bound_to_cpu
from sureloop.lower.guards import flatten_guards
from sureloop.lower.interiors import split_interiors
from sureloop.lower.layout import Flat, flatten_layout
from sureloop.lower.lockstep import lower_lockstep
from sureloop.lower.multiply_add import fuse_multiply_add
from sureloop.lower.prefetch import add_prefetches
from sureloop.lower.privacy import privatise
from sureloop.lower.regions import Regions
from sureloop.lower.selects import branches_to_selects
from sureloop.lower.short_rows import assume_dense_rows
from sureloop.lower.skimming import skim_searches
from sureloop.lower.sliding import slide_along_rows
from sureloop.lower.streaming import stream_results
from sureloop.lower.threads import lower_threads
from sureloop.lower.transposes import transpose_strided
from sureloop.lower.work import add_work_estimates
from sureloop.polyhedral.region import Surroundings
from sureloop.schedule.automatic import propose
from sureloop.schedule.explanation import Decision
from sureloop.schedule.gpu.automatic import propose_for_gpu
from sureloop.schedule.setting import Machine, Setting


@dataclass(frozen=True)
class Lowered:
    """One variant of a kernel. `strides` says which array and axis each stride var belongs to."""

    function: ir.Function
    unit_axes: tuple[int | None, ...]
    strides: Mapping[ir.Var, tuple[str, int]]
    on_gpu: bool


@dataclass(frozen=True)
class Scheduled:
    """`setbacks` says why any loop nest has a plainer schedule than the first that was tried."""

    function: ir.Function
    setting: Setting
    setbacks: tuple[str, ...]
    decisions: tuple[Decision, ...]
    reordered: tuple[ir.Array, ...]  # the float sums whose order a hand-written schedule changes
    source: ir.Block
    loops: ir.Block  # the body, before its branches become selects and its searches skim
    skimmed: set[int]  # the origins' numbers in those searches


def schedule(
    function: ir.Function,
    machine: Machine,
    unit_axes: tuple[int | None, ...],
    steps: Sequence[Step] | None = None,
    traced: bool = False,
) -> Scheduled:
    """`unit_axes` has, for each array parameter, the axis whose stride is 1.

    A traced schedule is the same one, with an `Origin` on each statement of the source.
    """
    automatic = [step.arguments for step in steps or () if step.name == "automatic"]
    knobs = {name: value for arguments in automatic for name, value in arguments.items()}
    unit_axes = tuple(map(partial(_moved, 1), function.arrays, unit_axes))
    setting = replace(Setting.of(function, machine, unit_axes), knobs=knobs)
    on_gpu = bool(machine.capability)
    regions = Regions(partial(propose_for_gpu if on_gpu else propose, setting), on_gpu)
    known = Surroundings().ranging(dict.fromkeys(function.sizes, (0, SIZE_LIMIT - 1)))
    for size in function.sizes:
        known = known.given(build.compare("ge", size, 0))
    source = function.body if on_gpu else cooperative.as_plain_loops(function.body)
    source, reordered = simplify(source), list[ir.Array]()
    is_automatic = steps is None or 0 < len(automatic) == len(steps)

    def fused(block: ir.Block) -> ir.Block:
        return with_factors_inside(block) if on_gpu else fuse(block)

    def scheduled(block: ir.Block) -> ir.Block:
        block = privatise(block)
        # On a GPU the ends of a loop would cost launches of their own.
        block = scatter_with_atomics(block) if on_gpu else split_interiors(block, function.sizes)
        return regions.schedule(block, known)

    def skimmed_searches(block: ir.Block) -> ir.Block:
        return block if on_gpu else skim_searches(block, known, setting)

    require_sources(source, on_gpu)
    source = between_foreign_calls(source, fused) if is_automatic else source
    source = origins.traced(source) if traced else source
    if is_automatic:
        loops = between_foreign_calls(source, scheduled)
        selected = between_foreign_calls(loops, branches_to_selects)
        body = between_foreign_calls(selected, skimmed_searches)
    elif has_foreign_call(source):
        raise IllegalSchedule(f"{function.name} runs foreign code, and takes no steps by hand")
    else:
        others = regions if automatic else None
        loops, reordered = schedule_by_hand(source, known, steps or (), setting, others)
        body = selected = branches_to_selects(loops)
    notes = tuple(regions.setbacks), tuple(regions.decisions), tuple(reordered)
    skimmed = origins.changed(selected, body) if traced else set()
    return Scheduled(replace(function, body=body), setting, *notes, source, loops, skimmed)


def _moved(sign: int, array: ir.Array, axis: int | None) -> int | None:
    """From an axis of the caller's array to that of the body's, or with -1 back."""
    return None if axis is None else axis + sign * domains.merged_axes(array)


def lower(scheduled: Scheduled) -> Lowered:
    function, setting = scheduled.function, scheduled.setting
    flat = (lower_for_gpu if setting.machine.capability else _lower_for_cpu)(function, setting)
    unit_axes = tuple(_moved(-1, *pair) for pair in setting.unit_axes.items())
    return Lowered(flat.function, unit_axes, flat.strides, bool(setting.machine.capability))


def _lower_for_cpu(function: ir.Function, setting: Setting) -> Flat:
    body = lower_threads(bound_to_cpu(function.body), function.position)
    body = compensate_sums(add_work_estimates(body))
    if setting.knob("prefetch", 1):
        body = add_prefetches(body, setting.unit_axes)
    body = fuse_multiply_add(body)
    body = flatten_guards(body)
    flat = flatten_layout(replace(function, body=body), setting.unit_axes)
    flat = assume_dense_rows(flat, setting)
    body = lower_lockstep(
        flat.function.body, setting.machine.vector_bytes, bool(setting.knob("align", 1))
    )
    if setting.knob("slide", 1):
        body = slide_along_rows(body)
    if setting.knob("stream", 1):
        body = stream_results(body, function)
    return replace(flat, function=replace(flat.function, body=transpose_strided(body)))
