"""Each rule of the GPU's validators refuses something: a real proposal, with one thing changed."""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import pytest

from sureloop import passes
from sureloop.check.gpu import threads
from sureloop.check.gpu.teams import TEAM_SYNC
from sureloop.check.refinement import claims
from sureloop.check.refinement.simulation import Hints
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.axes import Group
from sureloop.ir.loops import is_loop, loops_in
from sureloop.language.types import BOOL, INT
from sureloop.lower.gpu import boxes, columns, host, rows, scans, shared_bins, teams
from sureloop.lower.gpu.contractions import tiling
from sureloop.rewrites.proposals import Rejected
from sureloop.schedule.gpu.threads import propose_axis
from tests.cuda import contraction_cases
from tests.cuda.planting import SOURCES
from tests.cuda.sanitizers import cuda_text

SPARE, OUTSIDE = ir.Load(ir.Array("spare", INT)), ir.Exit(ir.Label("outside"))
SET = ir.Store(SPARE, build.ONE)
FAIL = ir.Check(ir.Var("holds", BOOL), ir.Guard("assert", "it holds", build.WRAPS.position))


class Judged(Exception):
    pass


@cache
def arguments_of(kernel, module, validator):
    """At its first call."""

    def note(*arguments):
        raise Judged(arguments)

    with patch.object(module, validator, note), pytest.raises(Judged) as caught:
        cuda_text(contraction_cases.read(SOURCES[kernel]))
    return caught.value.args[0]


def last(**changes):
    """Changes fields of the last argument. A function gets the proposal."""

    def change(*arguments):
        *others, old = arguments
        new = {name: value(old) if callable(value) else value for name, value in changes.items()}
        return *others, old._replace(**new) if isinstance(old, tuple) else replace(old, **new)

    return change


def with_more(loop, *statements):
    return replace(loop, body=(*loop.body, *statements))


def nest_with(**changes):
    return last(nest=lambda found: last(**changes)(found.nest)[0])


def in_rows(change):
    """The same change, in the task and in its loop."""

    def both(task, old):
        new = change(old)
        return walk.rewrite_statements((task,), lambda s: [new if s == old else s])[0], new

    return both


def in_task(change):
    def both(task, proposal):
        body = change(task.body)
        return replace(task, body=body), (body, proposal[1])

    return both


def in_row(**changes):
    return lambda task, found: (task, (found[0], [last(**changes)(found[1][0])[0]]))


def in_team_loops(change):
    def rule(loop):
        return (change(loop) if is_loop(loop, ir.Mode.TEAM) else loop,)

    return lambda block: walk.rewrite_statements(block, rule)


def in_launches(*statements):
    def rule(launch):
        return (with_more(launch, *statements) if isinstance(launch, ir.Launch) else launch,)

    return lambda block, result: (walk.rewrite_statements(block, rule), result)


def keeping_the_negation(source, known, search):
    def negated(store):
        if isinstance(store, ir.Store) and store.target.array is search.best:
            return (replace(store, value=ir.Op("neg", (store.value,), store.value.type)),)
        return (store,)

    (source,) = walk.rewrite_statements((source,), negated)
    return source, known, replace(search, source=source)


def with_a_read_of_the_target(nest, iterations, found):
    cell = next(s.cell for s in walk.statements(nest.body) if isinstance(s, ir.Atomic))
    read = ir.If(build.compare("eq", first := ir.Load(cell.array, (build.ZERO,)), first), ())
    return with_more(nest, read), iterations, found._replace(loop=with_more(found.loop, read))


def moving(scan):
    return tuple(replace(h, cell=replace(h.cell, indices=(SPARE,))) for h in scan.held)


def reads_mark(scan):
    return with_more(scan.loop, ir.If(build.compare("eq", ir.Load(scan.marks[0]), 0), ()))


def reads_best(search):
    return with_more(search.loop, ir.If(build.compare("eq", *[ir.Load(search.best)] * 2), ()))


def private(scatter):
    return {array: replace(copy, shared=False) for array, copy in scatter.copies.items()}


def longer(loop):
    return replace(loop, stop=build.add(loop.stop, 1))


def a_store_elsewhere(task, proposal):
    cell = proposal[1][0].cell
    store = ir.Store(ir.Load(cell.array, (build.ZERO,) * 2), ir.Const(0.0, cell.type))
    return in_task(lambda body: (*body, store))(task, proposal)


SCAN, SEARCH = (scans, "validate_scan"), (scans, "validate_search")
PRODUCT, SUM = (
    ("product", tiling, "validate_contraction"),
    ("plain_column_sums", columns, "validate_column_sum"),
)
BINS, ROWS = ("histogram", shared_bins, "validate_scatter"), (rows, "validate_rows")
PLACES, TAGS = ("doubled", host, "validate_placement"), ("doubled", passes, "validate_retagging")
RULES = {
    "the loop is not plain": ("keep_large", *SCAN, last(loop=lambda s: longer(s.loop))),
    "a mark has another use": ("last_positive", *SCAN, last(loop=reads_mark)),
    "operation is unknown": (
        "rows",
        *SCAN,
        last(carries=lambda s: dict.fromkeys(s.carries, "sub")),
    ),
    "a held cell moves": ("keep_large", *SCAN, last(held=moving)),
    "keeps another term": ("first_least", *SEARCH, keeping_the_negation),
    "a term depends on the search": ("first_least", *SEARCH, last(loop=reads_best)),
    "is no box": (*PRODUCT, nest_with(after=(OUTSIDE,))),
    "not parts of the grid": (*PRODUCT, last(sides=lambda c: (c.sides[0], c.sides[0]))),
    "a step touches memory": (*PRODUCT, nest_with(step=(SET,))),
    "may differ|may not exist": (*PRODUCT, nest_with(depth=Group({ir.Var("p"): build.ONE}))),
    "may skip the sum": (*SUM, lambda task, old: (replace(task, body=(FAIL, *task.body)), old)),
    "differ in their rows": (*SUM, in_rows(lambda old: replace(old, stop=SPARE))),
    "a term has effects": (*SUM, in_rows(lambda old: with_more(old, SET))),
    "the loop is changed": (*BINS, last(loop=lambda found: longer(found.loop))),
    "not in shared memory": (*BINS, last(copies=private)),
    "updates of counts may matter": (*BINS, with_a_read_of_the_target),
    "may not run to its end": ("less_the_top", *ROWS, in_task(lambda body: (FAIL, *body))),
    "the loops differ": (
        "less_the_top",
        *ROWS,
        in_task(in_team_loops(lambda loop: replace(loop, start=build.integer(99)))),
    ),
    "has no row": ("less_the_top", *ROWS, in_row(cell=SPARE)),
    "is used in another way": ("less_the_top", *ROWS, a_store_elsewhere),
    "has no memory": ("shares", *ROWS, in_row(is_drained=True)),
    "not known in time": ("lower_half", boxes, "validate_bounds", lambda *a: (*a[:3], [SPARE])),
    "different barriers": (
        "less_the_top",
        teams,
        "validate_team_code",
        lambda source, marked: (source, in_team_loops(lambda o: with_more(o, TEAM_SYNC))(marked)),
    ),
    "a launch needs the host": (*PLACES, in_launches(OUTSIDE)),
    "has no threads": (
        *PLACES,
        in_launches(ir.For(ir.Var("i"), build.ZERO, build.ONE, (), ir.Tag(ir.Mode.TEAM))),
    ),
    "a statement is added": (*TAGS, lambda old, new: (old, (*new, SET))),
    "a statement is left out": (*TAGS, lambda old, new: (old, ())),
    "a new test has effects": (*TAGS, lambda old, new: (old, (ir.If(SPARE, new, new),))),
    "ran may differ": (
        *TAGS,
        lambda old, new: ((ir.If(FAIL.condition, old := tuple(loops_in(old, ir.Mode.GRID))),), old),
    ),
}


@pytest.mark.parametrize("problem", RULES)
def test_a_rule_refuses(problem):
    kernel, module, name, change = RULES[problem]
    validate, arguments = getattr(module, name), arguments_of(kernel, module, name)
    validate(*arguments)
    with pytest.raises(Rejected, match=problem):
        validate(*change(*arguments))


def with_choice(axis, **changes):
    return axis._replace(first=replace(axis.first, body=(replace(axis.choice, **changes),)))


def test_a_skeleton_has_only_leaves_and_affine_limits():
    axis = propose_axis(4, 1)
    with pytest.raises(Rejected, match="code of its own"):
        threads.validate_axis(with_choice(axis, then=(SET,)), has_edge=True)
    with pytest.raises(Rejected, match="not affine"):
        threads.validate_axis(axis._replace(blocks=SPARE), has_edge=True)


def test_an_edge_gives_a_thread_the_iterations_that_it_has_when_whole():
    """Here two threads swap theirs. Along a second axis, one of them might be at an edge."""
    axis, first = (axis := propose_axis(1, 1)), axis.first.var
    offset = build.subtract(first, threads.START)
    other = build.add(first, build.subtract(1, build.scale(build.op("mod", offset, 2), 2)))
    have_pair = (build.compare("lt", index, threads.STOP) for index in (first, other))
    swapped = with_choice(axis, condition=build.all_of(have_pair), then=(threads.leaf(other),))
    with pytest.raises(Rejected, match="other iterations at an edge"):
        threads.validate_axis(swapped, has_edge=True)


LOOP = ir.For(ir.Var("i"), build.ZERO, ir.Var("n"), (SET,))
AS_GRID = replace(LOOP, tag=ir.Tag(ir.Mode.GRID))
CLAIMS = {
    "is repeated": lambda: claims.require_same((LOOP,), (LOOP, LOOP)),
    "a hint has a loop": lambda: claims.require_same((LOOP,), (LOOP,), (), Hints((LOOP,))),
    "effects are unknown": lambda: claims.require_same((), (TEAM_SYNC,)),
    "said to be parallel": lambda: claims.require_same_tasks(LOOP, AS_GRID),
    "added or left out": lambda: claims.require_same_statements((SET,), ()),
    "a loop is changed": lambda: claims.require_same_statements((LOOP,), (longer(LOOP),)),
    "divisor may be 0": lambda: claims.require_safe(
        (ir.Store(SPARE, build.op("mod", 1, LOOP.stop)),), ()
    ),
}


@pytest.mark.parametrize("problem", CLAIMS)
def test_a_claim_is_refused(problem):
    with pytest.raises(Rejected, match=problem):
        CLAIMS[problem]()
