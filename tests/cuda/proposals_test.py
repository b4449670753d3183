"""A fault in what the GPU's scheduler proposes is rejected at compile time, with no Lean."""

from dataclasses import replace

import numpy as np
import pytest

from sureloop import pipeline
from sureloop.check.gpu.teams import TEAM_SYNC, is_for_first, validate_team_code
from sureloop.check.gpu.threads import SIZE, STOP, THREAD, Team, validate_axis, validate_team
from sureloop.errors import InternalError
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.axes import Group
from sureloop.ir.loops import is_loop, loops_in
from sureloop.language.types import I32, INT
from sureloop.lower.gpu import boxes, columns, dealing, host, packs, rows, teams
from sureloop.passes import retagging
from sureloop.rewrites.proposals import Rejected
from sureloop.schedule.gpu import bins, scatters, temporaries
from sureloop.schedule.gpu.contractions import choices as contractions
from sureloop.schedule.gpu.contractions import operands, parts
from sureloop.schedule.gpu.scans import carries
from sureloop.schedule.gpu.scans import choices as scans
from sureloop.schedule.gpu.threads import propose_axis, propose_team
from tests.cuda import contraction_cases, scans_and_scatters
from tests.cuda.planting import SOURCES
from tests.cuda.sanitizers import cuda_text
from tests.cuda.targets import on_cuda
from tests.fuzz.sanitized import outcome
from tests.support import assert_same, kernel_from


def changing(owner, name, change):
    """Changes what one of the scheduler's functions returns."""

    def plant(monkeypatch):
        old = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: change(old(*args)))

    return plant


def changing_each(owner, name, change):
    return changing(owner, name, lambda found: map(change, found))


def replacing(owner, name, new):
    return lambda monkeypatch: monkeypatch.setattr(owner, name, new)


def renaming(old, new):
    def rename(expr):
        return replace(expr, name=new) if isinstance(expr, ir.Op) and expr.name == old else expr

    return lambda block: walk.rewrite_block(block, rename)


def without(is_dropped):
    return lambda block: walk.rewrite_statements(block, lambda s: [s] * (not is_dropped(s)))


def in_body(change):
    return lambda found: replace(found, loop=replace(found.loop, body=change(found.loop.body)))


def in_scan(change):
    return changing_each(scans, "read_scans", change)


def in_search(change):
    return changing(scans, "read_search", lambda found: found and change(found))


def in_contraction(change):
    return changing(contractions, "read_contraction", lambda found: found and change(found))


def in_nest(change):
    return in_contraction(lambda found: replace(found, nest=change(found.nest)))


def as_search_for_top(loop):
    """Whatever else the loop does."""
    choice = next(s for s in walk.statements(loop.body) if isinstance(s, ir.If))
    term, best = choice.condition.args
    search = scans.Search(loop, loop, (), best.array, ir.Array("mark", INT), "max", True)
    return replace(search, loop=replace(loop, body=(search.choice(term),)))


def a_step_short(nest):
    ((index, extent),) = nest.depth.extents.items()
    return replace(nest, depth=Group({index: build.subtract(extent, 1)}))


def on_other_sides(found):
    return replace(found, operands=tuple(replace(o, side=1 - o.side) for o in found.operands))


def any_fold(cell, value, start):
    return {"add"}, walk.rewrite(value, lambda e: start if e == cell else e)


def in_narrow_copies(found):
    return found._replace(copies={a: replace(c, type=I32) for a, c in found.copies.items()})


def lanes_swapped(proposal):
    def swap(load):
        if isinstance(load, ir.Intrinsic) and load.name == "load":
            return (replace(load, args=(load.args[0], *load.args[:0:-1])),)
        return (load,)

    return walk.rewrite_statements(proposal[0], swap), proposal[1]


def shapes_less_one(shapes):
    return {array: tuple(build.subtract(n, 1) for n in shape) for array, shape in shapes.items()}


def as_grids(block):
    def retag(loop):
        return (replace(loop, tag=ir.Tag(ir.Mode.GRID)) if is_loop(loop, ir.Mode.SERIAL) else loop,)

    return walk.rewrite_statements(block, retag)


def unmarked(block):
    return walk.rewrite_statements(block, lambda s: s.then if is_for_first(s) else (s,))


def in_rows(change):
    return changing_each(rows, "propose_rows", lambda found: (found[0], [*map(change, found[1])]))


def all_apart(monkeypatch):
    monkeypatch.setattr(carries, "keeps_iterations_apart", lambda *_: True)


def all_folds(monkeypatch):
    monkeypatch.setattr(carries, "folded", any_fold)
    monkeypatch.setattr("sureloop.schedule.gpu.scans.slicing.folded", any_fold)


# Each is dropped with a warning, and the loop runs in a plainer way.
DROPPED = [
    ("keep_large", in_scan(in_body(renaming("gt", "ge"))), "may not exist"),
    ("rows", in_scan(lambda s: replace(s, terms=())), "a step is no fold"),
    ("rows", in_scan(lambda s: replace(s, terms=s.loop.body)), "the first pass has effects"),
    (
        "partition",
        in_scan(lambda s: replace(s, carries=dict([*s.carries.items()][1:]), terms=())),
        "a scalar is shared",
    ),
    ("offsets", in_scan(lambda s: replace(s, before=())), "may differ|end another way"),
    ("last_positive", in_scan(lambda s: replace(s, after=())), "last may differ"),
    ("exact_float_sum", all_folds, "a step is no fold"),
    ("subtracts_itself", all_folds, "a step is no fold"),
    ("reads_the_last_store", all_apart, "iterations may meet in y"),
    ("overwrites_its_slot", all_apart, "iterations may meet in y"),
    ("steps_back", all_apart, "iterations may meet in y"),
    ("wider_than_its_step", all_apart, "iterations may meet in y"),
    ("wraps_round", all_apart, "iterations may meet in y"),
    ("in_place", all_apart, "iterations may meet in x"),
    ("stops_when_full", replacing(carries, "_wary", lambda loop, *_: loop), "a cell may not exist"),
    ("loops_up_to_the_total", replacing(carries, "surely_ends", lambda *_: True), "may not end"),
    ("first_least", in_search(lambda s: replace(s, first_wins=False)), "another test"),
    ("first_least", in_search(lambda s: replace(s, combine="add")), "order is unknown"),
    ("counts_records", replacing(scans, "read_search", as_search_for_top), "leaves a trace"),
    ("two_branches", replacing(scans, "read_search", as_search_for_top), "a loser has effects"),
    ("last_zero_wins", replacing(scans, "read_search", as_search_for_top), "a search has effects"),
    ("histogram", changing(scatters, "_atomic", lambda a: a and replace(a, guard=None)), "way"),
    ("image", changing(scatters, "_negated", lambda term: term.args[0]), "differ|another way"),
    ("weighted", changing_each(bins, "propose_scatter", in_narrow_copies), "may not hold"),
    ("product", in_nest(a_step_short), "may differ|may not exist"),
    ("product", in_nest(lambda n: replace(n, step=renaming("add", "sub")(n.step))), "may differ"),
    ("product", in_contraction(on_other_sides), "differs among the cells"),
    ("relaxed", in_nest(lambda n: replace(n, after=())), "c may differ"),
    ("lower_times_lower", in_nest(lambda n: replace(n, wanted=build.TRUE, reach=None)), "differ"),
    ("padded", replacing(operands, "box_is_inside", lambda *_: []), "may not exist"),
    ("rests_on_an_assertion", replacing(operands, "box_is_inside", lambda *_: []), "not exist"),
    ("unwanted_cells_overflow", replacing(operands, "can_fail", lambda _: False), "spare step"),
    ("two_sums", changing(parts, "in_two_parts", lambda p: p and (p[0], p[2], p[1])), "order"),
    (
        "column_sums",
        replacing(columns, "first_fold", lambda c: loops_in([c], ir.Mode.TEAM)),
        "task",
    ),
    ("lower_half", changing_each(boxes, "most_trips", lambda n: (build.add(*n, -1),)), "not hold"),
    ("reversed_rows", changing_each(temporaries, "largest_shapes", shapes_less_one), "not hold"),
    ("less_the_top", in_rows(lambda row: row._replace(is_filled=False)), "a cell of x is lost"),
    ("doubled", changing(packs, "propose_widening", lanes_swapped), "has other cells"),
    ("gathered_sum", changing(dealing, "loading_first", renaming("min", "max")), "may not exist"),
]

# These have no plainer form, so nothing is built.
REFUSED = [
    (
        "reversed_rows",
        changing(teams, "place_barriers", without(lambda s: s is TEAM_SYNC)),
        "barrier",
    ),
    ("less_the_top", changing(teams, "place_barriers", unmarked), "every thread stores"),
    ("less_the_top", changing(teams, "place_barriers", without(is_for_first)), "code is changed"),
    ("window_of_a_row", replacing(temporaries, "written_by_teams", lambda _: set()), "may differ"),
    ("in_place", replacing(host.Placement, "is_remote", lambda *_: False), "the host touches x"),
    ("gathered_sum", replacing(host.Placement, "device_code", lambda *_: ()), "is lost"),
]


@pytest.mark.parametrize(("name", "plant", "problem"), DROPPED, ids=[c[0] for c in DROPPED])
def test_a_wrong_proposal_is_dropped(name, plant, problem, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(RuntimeWarning, match=f"is left out, as .*({problem})"):
        cuda_text(contraction_cases.read(SOURCES[name]))


@pytest.mark.parametrize(("name", "plant", "problem"), REFUSED, ids=[c[0] for c in REFUSED])
def test_a_wrong_proposal_is_refused(name, plant, problem, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(InternalError, match=f"rejected, as .*{problem}"):
        cuda_text(kernel_from(SOURCES[name]))


def test_the_kernel_is_right_without_a_dropped_scan(monkeypatch, tmp_path):
    monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path))
    all_apart(monkeypatch)
    kernel = kernel_from(SOURCES["in_place"])
    arguments = scans_and_scatters.arguments_at(kernel, 5000, 1)
    with pytest.warns(RuntimeWarning, match="a scan is left out"):
        assert_same(outcome(on_cuda(kernel), arguments), outcome(kernel.reference, arguments))


@pytest.mark.parametrize("share", [-512, 0, 700])
def test_bins_are_right_with_any_share_for_a_block(share, monkeypatch, tmp_path):
    monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path))
    wanted = build.integer(share), build.TRUE
    monkeypatch.setattr(bins, "share_of_block", lambda *_: wanted)
    kernel = kernel_from(SOURCES["histogram"])
    arguments = scans_and_scatters.arguments_at(kernel, 40 if share <= 0 else 9001, 7)
    assert_same(outcome(on_cuda(kernel), arguments), outcome(kernel.reference, arguments))


def test_a_scan_is_right_with_any_count_of_rounds(monkeypatch, tmp_path):
    monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path))
    monkeypatch.setattr("sureloop.lower.gpu.scans.lanes_and_rounds", lambda *_: (4, -1))
    kernel = kernel_from(SOURCES["keep_large"])
    arguments = scans_and_scatters.arguments_at(kernel, 5000, 1)
    assert_same(outcome(on_cuda(kernel), arguments), outcome(kernel.reference, arguments))


@pytest.mark.parametrize("change", [as_grids, without(lambda s: isinstance(s, ir.Store))])
def test_tags_may_only_choose_how_the_same_loops_run(change, monkeypatch):
    passes = retagging("planted", change), *pipeline.GPU_LOWERING
    monkeypatch.setattr(pipeline, "GPU_LOWERING", passes)
    with pytest.raises(InternalError, match="tags of loops are rejected"):
        cuda_text(kernel_from(SOURCES["in_place"]))


def test_a_barrier_is_needed_where_a_loop_comes_round():
    i, step, cells = ir.Var("i"), ir.Var("step"), ir.Array("cells", I32, (build.integer(9),))
    copy = ir.Store(ir.Load(cells, (build.add(i, step),)), ir.Const(0, I32))
    shared = ir.For(i, build.ZERO, build.integer(4), (copy,), ir.Tag(ir.Mode.TEAM))
    store = ir.Store(ir.Load(cells, (build.scale(i, 2),)), ir.Const(1, I32))
    source = (ir.For(step, build.ZERO, build.integer(4), (replace(shared, body=(store,)),)),)
    validate_team_code(source, (replace(source[0], body=(*source[0].body, TEAM_SYNC)),))
    for code in source, (replace(source[0], body=(shared,)),):
        with pytest.raises(Rejected, match="a barrier for cells is missing"):
            validate_team_code(code, code)


def everywhere(old, new):
    return lambda block: walk.substitute_block(block, {old: new})


EDGES = [
    (everywhere(STOP, build.add(STOP, 1)), "does not exist"),
    (everywhere(STOP, build.add(STOP, -1)), "left out"),
    (renaming("min", "max"), "does not exist|twice|another thread"),
    (everywhere(THREAD, build.op("floordiv", THREAD, 2)), "twice"),
]


@pytest.mark.parametrize(("change", "problem"), EDGES)
def test_a_wrong_edge_of_a_grid_is_rejected(change, problem):
    validate_axis(axis := propose_axis(4, 2), has_edge=True)
    with pytest.raises(Rejected, match=problem):
        validate_axis(axis._replace(first=change((axis.first,))[0]), has_edge=True)


TURNED = everywhere(THREAD, build.subtract(build.add(SIZE, -1), THREAD)), "another thread"


@pytest.mark.parametrize(("change", "problem"), [*EDGES, TURNED])
def test_a_wrong_edge_of_a_team_is_rejected(change, problem):
    team = Team(lanes=4, copies=2, skips=False, slots=0)
    with pytest.raises(Rejected, match=problem):
        validate_team(team, change(propose_team(team, loads_first=False)))


@pytest.mark.parametrize("lanes", [1, 2, 4, 8, 16])
def test_every_skeleton_is_accepted(lanes):
    for copies in 1, 2, 4:
        validate_axis(propose_axis(lanes, copies), lanes * copies > 1)
        for team in (Team(lanes, copies, skips, slots) for skips in (0, 1) for slots in (0, 4)):
            validate_team(team, propose_team(team, loads_first=not team.slots))


@pytest.mark.gpu
def test_a_running_argmin_keeps_the_first_of_two_zeros():
    kernel, x = kernel_from(SOURCES["running_argmin"]), np.full(9000, -0.0, np.float32)
    x[0], x[8000] = 0.0, np.nan
    assert "grid_scan" in cuda_text(kernel)
    assert on_cuda(kernel)(x).tobytes() == kernel.reference(x).tobytes()
