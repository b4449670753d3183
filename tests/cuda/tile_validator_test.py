"""A fault in a tile's skeleton is rejected at compile time, with no Lean."""

from dataclasses import replace

import numpy as np
import pytest

from sureloop.check.gpu.tiles.validator import validate_tile
from sureloop.ir import build, tiles, walk
from sureloop.ir import nodes as ir
from sureloop.lower.gpu.contractions import skeletons
from sureloop.rewrites.proposals import Rejected
from sureloop.schedule.gpu.contractions import tiles as proposals
from sureloop.schedule.gpu.contractions.shapes import RegisterShape
from tests.cuda.sanitizers import cuda_text
from tests.cuda.targets import on_cuda, sampled
from tests.support import kernel_from

SHAPE = RegisterShape((32, 32), 64, 45, (4, 4), 8)
VISIT = proposals.Visit(has_plain_columns=True, is_small=True)
OPERANDS = proposals.Staged(0, 4, True), proposals.Staged(1, 4, False)


def proposed(starts_alike=False, is_ragged=False):
    task = tiles.Task(SHAPE.lanes, SHAPE.threads, SHAPE.depth, (0, 1), starts_alike, is_ragged)
    return task, proposals.propose_tile(
        proposals.Request(task, SHAPE, OPERANDS, VISIT, VISIT, True)
    )


def at_nth(nth, is_chosen, change):
    """Changes one statement, counted with inner ones first."""

    def planted(skeleton):
        seen = []

        def rule(statement):
            seen.extend([statement] * bool(is_chosen(statement)))
            is_it = is_chosen(statement) and len(seen) == nth + 1
            return change(statement) if is_it else (statement,)

        return walk.rewrite_statements(skeleton, rule)

    return planted


def named(name):
    return lambda s: getattr(getattr(s, "index", getattr(s, "var", s)), "name", "") == name


def dropped(name, nth):
    return at_nth(nth, named(name), lambda _: ())


def with_stop(name, nth, stop):
    return at_nth(nth, named(name), lambda loop: (replace(loop, stop=stop(loop)),))


def everywhere(change):
    return lambda skeleton: walk.rewrite_block(skeleton, change)


def short_ring(expr):
    is_slot = isinstance(expr, ir.Op) and expr.name == "mod" and expr.args[1] == build.integer(4)
    is_of_slices = {"slice", "first"} & {var.name for var in walk.variables(expr)}
    return build.op("mod", expr.args[0], 3) if is_slot and is_of_slices else expr


def without_clamp(limit):
    def change(expr):
        is_min = isinstance(expr, ir.Op) and expr.name == "min"
        return expr.args[0] if is_min and expr.args[1] == build.subtract(limit, 1) else expr

    return everywhere(change)


FAULTS = {
    **{f"barrier {n} is dropped": (dropped("barrier", n), ".") for n in (0, 2, 3, 4, 5)},
    "the ring is short": (everywhere(short_ring), "race on slices"),
    "a wait is dropped": (dropped("wait_copies", 0), "slices may come before its value"),
    "the last wait is dropped": (dropped("wait_copies", 2), "a copy outlives its array"),
    "a commit is dropped": (dropped("commit_copies", 0), "a copy outlives its array"),
    "a wait leaves too many": (
        at_nth(0, named("wait_copies"), lambda s: (replace(s, args=(build.integer(3),)),)),
        "slices may come before its value",
    ),
    "rows go past the edge": (without_clamp(tiles.LEFT[0]), "past the output's edge"),
    "a fetch goes past the depth": (without_clamp(tiles.DEPTH), "past the last step"),
    "the last slice is whole": (with_stop("step", 1, lambda _: build.integer(8)), "past the last"),
    "a step is skipped": (with_stop("step", 0, lambda _: build.integer(7)), "held may come before"),
    "the last slice is skipped": (dropped("slice", 1), "held may come before its value"),
    "the last column is skipped": (
        with_stop(
            "column", 1, lambda loop: build.op("min", loop.stop, tiles.nearest(1, loop.stop))
        ),
        "a cell of the output is left out",
    ),
    "a turn is repeated": (
        with_stop("turn", 4, lambda loop: build.add(loop.stop, 1)),
        "outside tile|left out",
    ),
    "two threads have one row": (
        at_nth(0, named("thread_row"), lambda let: (replace(let, value=build.ZERO),)),
        "tile may come before its value",
    ),
    "the operands are swapped": (
        at_nth(0, named("leaf step"), lambda s: (replace(s, args=(*s.args[:5], *s.args[:4:-1])),)),
        "an array holds two values",
    ),
}
USUAL = ["barrier 2 is dropped", "the ring is short", "rows go past the edge"]


@pytest.mark.parametrize("options", sampled([(True, False), (False, True)], []) + [(False, False)])
def test_the_proposal_is_accepted(options):
    validate_tile(*proposed(*options))


@pytest.mark.parametrize("name", sampled(FAULTS, USUAL))
def test_a_fault_is_rejected(name):
    (task, skeleton), (plant, reason) = proposed(), FAULTS[name]
    assert (faulty := plant(skeleton)) != skeleton
    with pytest.raises(Rejected, match=reason):
        validate_tile(task, faulty)


def test_a_ragged_cell_tests_its_steps():
    task, skeleton = proposed(is_ragged=True)
    plant = at_nth(0, named("leaf tested_step"), lambda s: (replace(s, name="leaf step"),))
    with pytest.raises(Rejected, match="a cell takes a step that it lacks"):
        validate_tile(task, plant(skeleton))


def test_a_rejected_tile_leaves_the_plain_grid(monkeypatch, tmp_path):
    propose, plant = proposals.propose_tile, dropped("barrier", 0)
    monkeypatch.setattr(proposals, "propose_tile", lambda request: plant(propose(request)))
    monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path))
    skeletons.skeleton_of_tile.cache_clear()
    kernel = kernel_from("def f(a: In[f32, n, n], c: Out[f32, n, n]): c[:] = a @ a")
    a = np.arange(1600, dtype=np.float32).reshape(40, 40) % 7
    with pytest.warns(RuntimeWarning, match="a tile is left out"):
        assert "tiles_of" not in cuda_text(kernel) and (on_cuda(kernel)(a) == a @ a).all()
