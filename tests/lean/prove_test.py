"""sureloop prove, and emit --target lean."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from sureloop.driver import lean as driver
from sureloop.driver import pipeline
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from tests.cli.conftest import folder, sureloop, write  # noqa: F401
from tests.support.lean import lean_or_skip

SMOOTH = """
@sl.kernel
def smooth(u: In[f64, n + 2], v: Out[f64, n], w: Out[f64, n]):
    for i in sl.parallel(n):
        v[i] = u[i] + u[i + 2]
    w[:] = u[:-2] + u[1:-1]
"""
MIXED = """
@sl.kernel
def mixed(x: InOut[f64, n], y: Out[f64, n]):
    for i in range(n):
        y[i] = x[i]
    for i in range(n):
        while x[i] > 1:
            x[i] /= 2
"""


@pytest.fixture
def prove(sureloop, write):  # noqa: F811
    lean_or_skip()

    def run(text, *flags, name="k.py"):
        found = sureloop("prove", write(text, name), "--json", *flags)
        (kernel,) = json.loads(found.out)["kernels"]
        return found.status, kernel

    return run


def checked(kernel, kind):
    """For each line with proved facts of the kind, whether they list Lean."""
    found = {}
    for fact in kernel["facts"]:
        if (fact["kind"], fact["status"]) == (kind, "proved"):
            found.setdefault(fact["line"], set()).add("lean" in fact["checked_by"])
    return found


@pytest.mark.parametrize("flags", [[], ["--all-layouts"], ["--target", "cuda"]], ids=str)
def test_certified_facts_list_lean(prove, flags):
    status, kernel = prove(SMOOTH, "--strict", *flags)
    assert (status, kernel["uncertified"]) == (0, [])
    assert checked(kernel, "bounds") == {8: {True}, 9: {True}}
    assert checked(kernel, "race") == checked(kernel, "schedule") == {7: {True}}
    assert not any(True in lists for lists in checked(kernel, "init").values())


def test_a_part_outside_the_model_is_named_and_its_facts_do_not_list_lean(prove):
    status, kernel = prove(MIXED)
    assert status == 0 and prove(MIXED, "--strict")[0] == 3
    assert checked(kernel, "bounds") == {8: {True}, 10: {False}, 11: {False}}
    (gap,) = kernel["uncertified"]
    assert (gap["status"], gap["reason"]) == ("outside", "a while loop has no bounds")


def test_a_wrong_schedule_is_undecided_and_nothing_lists_lean(prove, monkeypatch):
    def shortened(loop):
        is_loop = isinstance(loop, ir.For)
        return (replace(loop, stop=build.subtract(loop.stop, 1)) if is_loop else loop,)

    def faulty(*arguments, real=pipeline.scheduled, **options):
        found = real(*arguments, **options)
        loops = walk.rewrite_statements(found.loops, shortened)
        return replace(found, loops=loops, function=replace(found.function, body=loops))

    monkeypatch.setattr(pipeline, "scheduled", faulty)
    status, kernel = prove(SMOOTH)
    assert status == 3 and not any("lean" in fact["checked_by"] for fact in kernel["facts"])
    (gap,) = kernel["uncertified"]
    assert "the store to v on line 8 is left out" in gap["reason"]


def test_a_refused_kernel_is_not_certified(prove):
    status, kernel = prove(SMOOTH.replace("i + 2", "i + 3"))
    assert status == 1 and not any("lean" in fact["checked_by"] for fact in kernel["facts"])


def test_a_second_run_checks_nothing_again(prove, monkeypatch):
    first = prove(SMOOTH)
    monkeypatch.setattr(driver.Lean, "_certify", lambda *_: pytest.fail("Lean ran again"))
    assert prove(SMOOTH) == first


def test_without_lean_it_says_how_to_get_it(sureloop, write, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PATH", "")
    found = sureloop("prove", write(SMOOTH))
    assert (found.status, found.out) == (3, "") and "lean4=4.33.0" in found.err


def test_names_and_paths_stay_text(prove):
    text = SMOOTH.replace("smooth", "theorem").replace("u[", "größe[").replace("u:", "größe:")
    status, kernel = prove(text.replace(" w", " sorry"), "--strict", name="a -/ b\n#eval/é k.py")
    assert status == 0 and checked(kernel, "schedule")


def test_emitted_lean_is_accepted_and_names_what_it_leaves_out(sureloop, write):  # noqa: F811
    assert sureloop("emit", write(SMOOTH + MIXED), "--target", "lean", "--out", "out").status == 0
    text = Path("out/k.lean").read_text("utf-8")
    assert text.count("theorem correct") >= 2 and "Outside the model: a while loop" in text
    assert lean_or_skip().check(text).accepted
