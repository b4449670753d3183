"""The passes between a schedule for a GPU and its printer, in order."""

from collections.abc import Iterator
from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block
from sureloop.lower.gpu.boxes import box_nests
from sureloop.lower.gpu.columns import fold_columns_on_grids
from sureloop.lower.gpu.contractions import lower_contractions
from sureloop.lower.gpu.cooperative import launch_regions
from sureloop.lower.gpu.empty_loops import drop_needless_conditions
from sureloop.lower.gpu.host import split_host_from_device
from sureloop.lower.gpu.own_atomics import make_own_atomics_plain
from sureloop.lower.gpu.packs import widen_accesses
from sureloop.lower.gpu.partial_results import give_partial_results
from sureloop.lower.gpu.scans import parallelise_scans
from sureloop.lower.gpu.shared_bins import share_small_targets
from sureloop.lower.gpu.tags import bound_to_gpu
from sureloop.lower.gpu.temporaries import hoist_temporaries
from sureloop.lower.guards import flatten_guards
from sureloop.lower.layout import Flat, flatten_layout
from sureloop.lower.lockstep import lower_lockstep
from sureloop.lower.multiply_add import fuse_multiply_add
from sureloop.lower.threads import merge_all
from sureloop.schedule.setting import Setting

TILES = "makes this contraction a tiled kernel of its own"


def reshape_for_gpu(function: ir.Function, setting: Setting) -> Iterator[tuple[str, Block]]:
    """The body after each early pass. One that gives loops a new shape comes with what it does."""
    body = merge_all(launch_regions(function.body), ir.Mode.TEAM, function.position)
    yield "", (body := drop_needless_conditions(bound_to_gpu(body)))
    body = lower_contractions(body, setting, function.fast)
    yield TILES, body
    yield "gives this sum down columns two launches", (body := fold_columns_on_grids(body))
    yield "", (body := give_partial_results(body))
    body = parallelise_scans(replace(function, body=body), setting)
    yield "makes this loop a parallel scan", body
    yield "", (body := box_nests(body, function.position))
    body = share_small_targets(body, setting, function.position)
    yield "gathers these atomics in shared memory", body


def lower_for_gpu(function: ir.Function, setting: Setting) -> Flat:
    """A pass may make a `Launch` of its own early. Later ones flatten it, and change no more."""
    *_, (_, body) = reshape_for_gpu(function, setting)
    body = hoist_temporaries(body, function.position)
    body = fuse_multiply_add(body)
    body = flatten_guards(body)
    flat = flatten_layout(replace(function, body=body), setting.unit_axes)
    body = split_host_from_device(flat.function)
    body = make_own_atomics_plain(body)
    body = lower_lockstep(body, setting.machine.vector_bytes, aligns=False)
    body = widen_accesses(body)
    return replace(flat, function=replace(flat.function, body=body))
