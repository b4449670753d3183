"""The one list of passes, from a kernel's source to the IR that a printer takes as it is.

    infer -> translate -> check -> SCHEDULING -> CPU_LOWERING or GPU_LOWERING

Only a kernel with no signature needs the first, which is `api/inference.py`. After each of the
others, `ir/instrumentation.py` can print, time and verify the IR.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter

from sureloop.capture.snapshot import Snapshot
from sureloop.check.checker import Checked, check_function
from sureloop.check.foreign import Trial
from sureloop.check.refinement.claims import require_same_statements
from sureloop.errors import IllegalSchedule, refusal
from sureloop.frontend.translate import translate
from sureloop.fusion.blending import blend_masked_stores
from sureloop.fusion.blocks import fuse
from sureloop.fusion.double_buffering import double_buffer
from sureloop.fusion.forwarding import forward_scalars
from sureloop.fusion.layouts import choose_layouts
from sureloop.fusion.partial_sums import split_column_sums
from sureloop.fusion.reshapes import split_merged_axes
from sureloop.fusion.scalars import propagate_scalars
from sureloop.fusion.shifting import shift_loops
from sureloop.fusion.simplify import simplify
from sureloop.fusion.symmetry import halve_symmetric_products
from sureloop.ir import cooperative, domains, origins, views
from sureloop.ir import nodes as ir
from sureloop.ir.dynamic import obstacle_in
from sureloop.ir.foreign import has_foreign_call
from sureloop.ir.inline import calls_in, definition_of, without_calls
from sureloop.ir.instrumentation import running
from sureloop.ir.nodes import Block
from sureloop.ir.targets import Machine, Setting
from sureloop.language.steps import Step
from sureloop.language.types import Type
from sureloop.lower.cpu.compensated_sums import compensate_sums
from sureloop.lower.cpu.disjoint_loops import mark_disjoint_loops
from sureloop.lower.cpu.merged_rows import assume_merged_rows
from sureloop.lower.cpu.non_temporal_stores import store_non_temporally
from sureloop.lower.cpu.prefetch import add_prefetches
from sureloop.lower.cpu.quotients import reduce_quotients
from sureloop.lower.cpu.safepoints import add_safepoints
from sureloop.lower.cpu.short_rows import assume_dense_rows
from sureloop.lower.cpu.sliding import slide_along_rows
from sureloop.lower.cpu.tags import bound_to_cpu
from sureloop.lower.cpu.transposes import transpose_strided
from sureloop.lower.cpu.unordered import fold_nan_tests
from sureloop.lower.cpu.work import add_work_estimates
from sureloop.lower.gpu.boxes import box_nests
from sureloop.lower.gpu.columns import fold_columns_on_grids
from sureloop.lower.gpu.contractions.tiling import lower_contractions
from sureloop.lower.gpu.cooperative.launching import launch_regions
from sureloop.lower.gpu.host import split_host_from_device
from sureloop.lower.gpu.own_atomics import make_own_atomics_plain
from sureloop.lower.gpu.packs import widen_accesses
from sureloop.lower.gpu.partial_results import give_partial_results
from sureloop.lower.gpu.rows import hold_rows
from sureloop.lower.gpu.scans import parallelise_scans
from sureloop.lower.gpu.shared_bins import share_small_targets
from sureloop.lower.gpu.temporaries import hoist_temporaries
from sureloop.lower.guards import flatten_guards
from sureloop.lower.layout import flatten_layout
from sureloop.lower.multiply_add import fuse_multiply_add
from sureloop.lower.threads import lower_threads, merge_all
from sureloop.lower.vector_loops import lower_vector_loops
from sureloop.passes import Lowered, Pass, Test, Unit, proposal, retagging, rewrite, run
from sureloop.rewrites.dataflow import validate_dataflow
from sureloop.rewrites.lockstep import validate_lockstep
from sureloop.rewrites.proposals import first_accepted
from sureloop.schedule.gpu.borders import gather_borders
from sureloop.schedule.gpu.contractions.scalars import with_factors_inside
from sureloop.schedule.gpu.empty_loops import drop_needless_conditions
from sureloop.schedule.gpu.scatters import scatter_with_atomics
from sureloop.schedule.gpu.tags import bound_to_gpu
from sureloop.transform.barriers import require_sources
from sureloop.transform.by_hand import schedule_by_hand
from sureloop.transform.counters import drop_counters_guards
from sureloop.transform.guarded_sums import vectorise_guarded_sums
from sureloop.transform.magnitudes import version_by_magnitude
from sureloop.transform.narrow_counts import narrow_counts
from sureloop.transform.padding import pad_rows
from sureloop.transform.peeling import peel_loops
from sureloop.transform.privatisation import privatise
from sureloop.transform.range_checks import eliminate_range_checks
from sureloop.transform.vectorised_search import vectorise_searches


def _knob(name: str) -> Test:
    return lambda unit: unit.setting.knob(name, 1)


def _by_hand(unit: Unit) -> Block:
    if has_foreign_call(unit.body):
        raise IllegalSchedule(f"{unit.function.name} runs foreign code, and takes no steps by hand")
    if obstacle := obstacle_in(unit.function):
        raise IllegalSchedule(f"{unit.function.name} takes no steps by hand: {obstacle.reason}")
    others = unit.regions if any(step.name == "automatic" for step in unit.steps) else None
    body, unit.reordered = schedule_by_hand(unit.body, unit.known, unit.steps, unit.setting, others)
    return body


def _callee(caller: Unit, call: ir.Call) -> Unit:
    own = caller.setting.unit_axes
    unit_axes = tuple(
        views.unit_axis(view, own.get(array := view.cell.array, len(array.shape) - 1))
        for view in call.views
    )
    callee = definition_of(call.callee)
    if (key := (callee, unit_axes)) not in caller.callees:
        setting = Setting.of(callee, caller.setting.machine, unit_axes)
        setting = replace(setting, knobs=caller.setting.knobs, consulted=caller.setting.consulted)
        shared = {name: getattr(caller, name) for name in ("remarks", "decisions", "callees")}
        require_sources(callee.body, on_gpu=False)
        unit = Unit(callee, setting, is_traced=caller.is_traced, **shared)
        caller.callees[key] = unit  # for a recursive call
        caller.callees[key] = _scheduled(unit)
    return caller.callees[key]


def _lowered_callee(caller: Unit, call: ir.Call) -> ir.Function:
    unit = _callee(caller, call)
    if not unit.lowered:
        recursion = unit.function.recursion and ir.Recursion()
        declared = replace(unit.function, body=(), recursion=recursion, is_declaration=True)
        unit.lowered = flatten_layout(
            declared, unit.setting.unit_axes, partial(_lowered_callee, caller)
        )
        unit.lowered = replace(lower(unit).function, recursion=recursion)
        if recursion:
            recursion.definition = unit.lowered
    return unit.lowered


def _schedule_callees(unit: Unit) -> Block:
    for call in calls_in(unit.body):
        _callee(unit, call)
    return unit.body


def _flatten_layout(unit: Unit) -> ir.Function:
    return flatten_layout(unit.function, unit.setting.unit_axes, partial(_lowered_callee, unit))


def _vectorise(unit: Unit) -> Block:
    aligns = not unit.on_gpu and bool(unit.setting.knob("align", 1))
    return lower_vector_loops(unit.body, unit.setting.machine.vector_bytes, aligns)


def _on_cpu(unit: Unit) -> bool:
    return not unit.on_gpu


CPU, GPU, AUTOMATIC = _on_cpu, attrgetter("on_gpu"), attrgetter("is_automatic")

# For passes that add temporaries, which a library's caller may have to provide.
INFERRED = attrgetter("function.is_lenient")


def _by_dataflow(unit: Unit, before: Block, after: Block) -> None:
    validate_dataflow(before, after)


def _in_lockstep(unit: Unit, before: Block, after: Block) -> None:
    validate_lockstep(before, after, unit.known.facts)


def _scatter_atomically(unit: Unit) -> Block:
    changed, validate = (
        unit.apply(scatter_with_atomics),
        partial(require_same_statements, unit.body),
    )
    return first_accepted("a scatter", [changed], validate) or unit.body


SCHEDULING = (
    Pass("serialise_regions", lambda u: cooperative.as_plain_loops(u.body), (CPU,)),
    Pass("simplify", lambda u: simplify(u.body)),
    proposal("blend", _in_lockstep, (AUTOMATIC, CPU), lambda u: u.apply(blend_masked_stores)),
    proposal(
        "fuse",
        _by_dataflow,
        (),
        lambda u: forward_scalars(u.body),
        lambda u: u.apply(propagate_scalars) if AUTOMATIC(u) else u.body,
        lambda u: u.apply(fuse, u.goal) if AUTOMATIC(u) else u.body,
    ),
    Pass("simplify_fused", lambda u: simplify(u.body), (AUTOMATIC,)),
    proposal(
        "split_merged_axes",
        _in_lockstep,
        (AUTOMATIC,),
        lambda u: u.apply(split_merged_axes, u.function.sizes),
    ),
    proposal(
        "choose_layouts",
        _by_dataflow,
        (AUTOMATIC, CPU),
        lambda u: u.apply(choose_layouts, u.setting),
    ),
    rewrite(
        "double_buffer",
        lambda u: u.apply(double_buffer, u.on_entry.facts),
        (AUTOMATIC,),
        repeats=True,
    ),
    rewrite(
        "split_column_sums",
        lambda u: u.apply(split_column_sums, u.function.sizes),
        (AUTOMATIC, CPU, INFERRED),
    ),
    rewrite(
        "halve_products", lambda u: u.apply(halve_symmetric_products), (AUTOMATIC, CPU, INFERRED)
    ),
    rewrite(
        "bound_counters", lambda u: drop_counters_guards(u.function, u.known), (AUTOMATIC, CPU)
    ),
    rewrite("narrow_counts", lambda u: u.apply(narrow_counts), (AUTOMATIC, CPU)),
    rewrite("version_by_magnitude", lambda u: u.apply(version_by_magnitude), (AUTOMATIC, CPU)),
    proposal(
        "sink_factors", _by_dataflow, (AUTOMATIC, GPU), lambda u: u.apply(with_factors_inside)
    ),
    Pass("trace_origins", lambda u: origins.traced(u.body), (lambda u: u.is_traced,)),
    proposal("privatise", _by_dataflow, (AUTOMATIC,), lambda u: u.apply(privatise)),
    # On a GPU the ends of a loop would cost launches of their own.
    proposal(
        "peel_loops",
        _in_lockstep,
        (AUTOMATIC, CPU),
        lambda u: u.apply(shift_loops),
        lambda u: u.apply(peel_loops, u.function.sizes),
    ),
    Pass("scatter_atomically", _scatter_atomically, (AUTOMATIC, GPU)),
    Pass("schedule", lambda u: u.apply_knowing(u.regions.schedule), (AUTOMATIC,)),
    Pass("schedule_by_hand", _by_hand, (lambda u: not u.is_automatic,)),
    Pass(
        "vectorise_searches",
        lambda u: u.apply_knowing(vectorise_searches, u.setting),
        (AUTOMATIC, CPU),
    ),
    Pass("schedule_callees", _schedule_callees),
)

CPU_LOWERING = (
    Pass(
        "vectorise_guarded_sums",
        lambda u: u.apply_knowing(vectorise_guarded_sums, u.setting),
        (AUTOMATIC, _knob("skim")),
    ),
    Pass("bind_to_cpu", lambda u: bound_to_cpu(u.body)),
    Pass("lower_threads", lambda u: lower_threads(u.body, u.function.position)),
    Pass("estimate_work", lambda u: add_work_estimates(u.body)),
    Pass("compensate_sums", lambda u: compensate_sums(u.body)),
    Pass("reduce_quotients", lambda u: reduce_quotients(u.body)),
    Pass("eliminate_range_checks", lambda u: eliminate_range_checks(u.body)),
    Pass("pad_rows", lambda u: pad_rows(u.body, u.setting.machine.vector_bytes), (AUTOMATIC,)),
    Pass("prefetch", lambda u: add_prefetches(u.body, u.setting.unit_axes), (_knob("prefetch"),)),
    Pass("fuse_multiply_add", lambda u: fuse_multiply_add(u.body)),
    Pass("fold_nan_tests", lambda u: fold_nan_tests(u.body)),
    Pass("flatten_guards", lambda u: flatten_guards(u.body)),
    Pass("mark_disjoint_loops", lambda u: mark_disjoint_loops(u.body)),
    Pass("add_safepoints", lambda u: add_safepoints(u.function)),
    Pass("flatten_layout", _flatten_layout),
    Pass("version_dense_rows", lambda u: assume_dense_rows(u.function, u.setting)),
    Pass("version_merged_rows", lambda u: assume_merged_rows(u.body)),
    Pass("vectorise", _vectorise),
    Pass("slide_along_rows", lambda u: slide_along_rows(u.body), (_knob("slide"),)),
    Pass(
        "store_non_temporally",
        lambda u: store_non_temporally(u.body, u.before["bind_to_cpu"]),
        (_knob("stream"),),
    ),
    Pass("transpose_strided", lambda u: transpose_strided(u.body)),
)

# These give loops a new shape. One may make a `Launch`, which the rest flatten and change no more.
GPU_RESHAPING = (
    retagging("gather_borders", gather_borders, (AUTOMATIC,)),
    Pass("launch_regions", lambda u: launch_regions(u.body)),
    Pass("merge_teams", lambda u: merge_all(u.body, ir.Mode.TEAM, u.function.position)),
    retagging("bind_to_gpu", bound_to_gpu),
    retagging("drop_conditions", drop_needless_conditions),
    Pass("tile_contractions", lambda u: lower_contractions(u.body, u.setting, u.function.fast)),
    Pass("fold_columns", lambda u: fold_columns_on_grids(u.body)),
    Pass("partial_results", lambda u: give_partial_results(u.body)),
    Pass("parallelise_scans", lambda u: parallelise_scans(u.function, u.setting)),
    Pass("box_nests", lambda u: box_nests(u.body, u.function.position)),
    Pass("share_bins", lambda u: share_small_targets(u.body, u.setting, u.function.position)),
)

GPU_LOWERING = (
    *GPU_RESHAPING,
    Pass("hold_rows", lambda u: hold_rows(u.body)),
    Pass("hoist_temporaries", lambda u: hoist_temporaries(u.body, u.function.position)),
    Pass("fuse_multiply_add", lambda u: fuse_multiply_add(u.body)),
    Pass("flatten_guards", lambda u: flatten_guards(u.body)),
    Pass("flatten_layout", _flatten_layout),
    Pass("split_host", lambda u: split_host_from_device(u.function)),
    Pass("drop_own_atomics", lambda u: make_own_atomics_plain(u.body)),
    Pass("unroll_and_jam", _vectorise),
    Pass("widen_accesses", lambda u: widen_accesses(u.body)),
)


def read(
    kernel: Snapshot, index_types: tuple[Type, ...], met: dict[ir.Function, Snapshot]
) -> ir.Function:
    """`met` gains each function that the kernel reaches."""
    with running("translate") as done:
        return done(translate(kernel, index_types, met=met))


def check(function: ir.Function, trials: Mapping[ir.Function, Trial]) -> Checked:
    with running("check") as done:
        checked = check_function(function, trials)
        if checked.ledger.ok:
            done(checked.outlined)
    return checked


def schedule(
    function: ir.Function,
    machine: Machine,
    unit_axes: tuple[int | None, ...],
    steps: Sequence[Step] | None = None,
    traced: bool = False,
) -> Unit:
    """`unit_axes` has, for each array parameter, the axis whose stride is 1.

    A traced schedule is the same one, with an `Origin` on each statement of the source.
    """
    automatic = [step.arguments for step in steps or () if step.name == "automatic"]
    is_automatic = steps is None or 0 < len(automatic) == len(steps)
    if machine.capability or not is_automatic:
        function = without_calls(function)
    knobs = {name: value for arguments in automatic for name, value in arguments.items()}
    unit_axes = tuple(map(partial(_moved, 1), function.arrays, unit_axes))
    setting = replace(Setting.of(function, machine, unit_axes), knobs=knobs)
    unit = Unit(function, setting, steps or (), is_automatic, traced)
    require_sources(function.body, unit.on_gpu)
    if unit.on_gpu and (obstacle := obstacle_in(function)):
        message = f"{function.name} cannot run on a GPU: {obstacle.reason}"
        raise refusal(obstacle.code, message, obstacle.position, obstacle.fix)
    return _scheduled(unit)


def _scheduled(unit: Unit) -> Unit:
    *_, (_, unit) = run(SCHEDULING, unit)
    source, loops = (unit.before[name].body for name in ("privatise", "vectorise_searches"))
    return replace(unit, source=source, loops=loops)


def lower(scheduled: Unit) -> Lowered:
    for name, unit in run(GPU_LOWERING if scheduled.on_gpu else CPU_LOWERING, scheduled):
        if name == "flatten_guards":
            scheduled.guards = unit.before[name].body, unit.body
    unit_axes = tuple(_moved(-1, *pair) for pair in unit.setting.unit_axes.items())
    return Lowered(unit.function, unit_axes, unit.on_gpu)


def _moved(sign: int, array: ir.Array, axis: int | None) -> int | None:
    """From an axis of the caller's array to that of the body's, or with -1 back."""
    return None if axis is None else axis + sign * domains.merged_axes(array)
