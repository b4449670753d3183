"""sureloop prove, and emit --target lean."""

import json
import re
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

from sureloop.api import compilation
from sureloop.build import lean as driver
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.updates import Update
from sureloop.polyhedral import accesses
from tests.cli.conftest import folder, sureloop, write  # noqa: F401
from tests.lean.certificates import FULL
from tests.schedule.faults import FAULTS, without_validators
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
def mixed(x: InOut[i64, n], y: Out[i64, n]):
    for i in range(n):
        y[i] = x[i]
    for i in range(n):
        y[i] = sl.atomic_add(x, i, 1)
"""
FLAT = """
@sl.kernel
def flat(a: In[f64, n, m], b: InOut[f64, n * m]):
    for i in range(n):
        for j in range(m):
            b[i * m + j] = a[i, j]
"""
BESIDE_A_SUM = """
@sl.kernel{options}
def fold(x: In[{type}, n], y: In[f64, n], o: InOut[{type}, 1], p: Out[f64, 1]):
    p[0] = np.sum(y)
    acc = o[0]
    for i in range(n):
        acc = {step}
    o[0] = acc
"""
TWO_COPIES = """
def total(x, halves):
    s = x[0]
    for i in sl.parallel(len(x)):
        {step}
        if halves:
            rest = x[i]
            while rest > 1:
                rest /= 2
            s += rest
    return s

@sl.kernel
def two(x: In[f64, n + 1], y: In[f64, n + 1], k: In[i64, n + 1], o: Out[f64, 2]):
    o[0] = total(x, False)
    o[1] = total({second})
"""
INNER_LOOP = "for j in range(len(x)): s += x[j]"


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
@pytest.mark.one_in(2)
def test_certified_facts_list_lean(prove, flags):
    status, kernel = prove(SMOOTH, "--strict", *flags)
    assert (status, kernel["uncertified"]) == (0, [])
    assert checked(kernel, "bounds") == {8: {True}, 9: {True}}
    assert checked(kernel, "race") == checked(kernel, "schedule") == {7: {True}}
    assert not any(True in lists for lists in checked(kernel, "init").values())


def test_a_part_outside_the_model_is_named_and_its_facts_do_not_list_lean(prove):
    status, kernel = prove(MIXED)
    assert status == 0 and prove(MIXED, "--strict")[0] == 3
    assert checked(kernel, "bounds") == {8: {True}, 10: {False}}
    (gap,) = kernel["uncertified"]
    assert (gap["status"], gap["reason"]) == ("outside", "the value that an atomic returns is used")


@pytest.mark.parametrize(
    ("text", "store"), [(SMOOTH, "v on line 8"), (FLAT, "b on line 9")], ids=["affine", "flat"]
)
def test_a_wrong_schedule_is_undecided_and_nothing_lists_lean(prove, monkeypatch, text, store):
    def shortened(loop):
        is_loop = isinstance(loop, ir.For)
        return (replace(loop, stop=build.subtract(loop.stop, 1)) if is_loop else loop,)

    def faulty(*arguments, real=compilation.scheduled, **options):
        found = real(*arguments, **options)
        loops = walk.rewrite_statements(found.loops, shortened)
        return replace(found, loops=loops, function=replace(found.function, body=loops))

    monkeypatch.setattr(compilation, "scheduled", faulty)
    assert f"the store to {store} is left out" in rejection(*prove(text))


def rejection(status, kernel):
    assert status == 3 and not any("lean" in fact["checked_by"] for fact in kernel["facts"])
    (gap,) = kernel["uncertified"]
    assert gap["status"] == "undecided"
    return gap["reason"]


@pytest.mark.parametrize(
    ("options", "type", "step"),
    [
        ("", "f64", "acc + x[i]"),
        ("", "u64", "x[i] >> acc"),
        *[("", "i64", "acc + x[i]"), ("(numerics='fast')", "f64", "max(x[i], acc)")] * FULL,
    ],
)
def test_a_wrong_schedule_cannot_choose_what_may_be_reordered(
    prove, monkeypatch, options, type, step
):
    """The fault is in what the scheduler and the validator share. The np.sum excuses nothing."""
    text = BESIDE_A_SUM.format(options=options, type=type, step=step)

    def any_order(block, cell, real=accesses.update_of):
        update = real(block, cell) or Update("xor", False)
        return replace(update, reorderable=True)

    monkeypatch.setattr(accesses, "update_of", any_order)
    assert "the store to acc on line 10" in rejection(*prove(text))


def test_only_the_sum_that_the_source_leaves_open_may_be_rearranged(sureloop, write):  # noqa: F811
    text = BESIDE_A_SUM.format(options="", type="f64", step="acc + x[i]")
    assert sureloop("emit", write(text), "--target", "lean", "--out", "out").status == 0
    lean = Path("out/k.lean").read_text("utf-8")
    numbers = {name: number for number, name in re.findall(r"operation (\d+) is (add.*)", lean)}
    assert numbers.keys() == {"add f64 f64", "add~ f64 f64"}
    assert set(re.findall(r"reorders := \[(.*)\]", lean)) == {numbers["add~ f64 f64"]}


@pytest.mark.skipif(not FULL, reason="it is slow")
def test_a_sum_whose_term_may_fail_is_not_rejected(prove):
    text = BESIDE_A_SUM.format(options="", type="u64", step="acc + x[i] // x[0]")
    status, kernel = prove(text)
    assert status == 0 and all(gap["status"] == "outside" for gap in kernel["uncertified"])


@pytest.mark.parametrize(
    ("step", "second", "is_listed"),
    [
        pytest.param("s += x[i]", "k, False", False, id="a sum that may overflow"),
        *[pytest.param(INNER_LOOP, "y, True", True, id="a while loop")] * FULL,
        *[pytest.param("s += x[i]", "y, False", True, id="both")] * FULL,
    ],
)
def test_a_race_fact_lists_lean_only_if_every_copy_is_covered(prove, step, second, is_listed):
    status, kernel = prove(TWO_COPIES.format(step=step, second=second))
    assert status == 0 and checked(kernel, "race") == {7: {is_listed}}


def test_a_pass_that_no_certificate_covers_is_assumed(prove):
    _, kernel = prove("""
@sl.kernel
def product(a: In[i32, n, nnz], b: In[i32, nnz, m], c: Out[i32, n, m]):
    for i in range(n):
        for j in range(m):
            total = i32(0)
            for k in range(nnz):
                total += a[i, k] * b[k, j]
            c[i, j] = total
""")
    proved, assumed = (fact for fact in kernel["facts"] if fact["kind"] == "schedule")
    assert "if the passes that are assumed are right" in proved["statement"]
    assert assumed["status"] == "assumed" and "version_by_magnitude" in assumed["statement"]


def test_a_fault_in_fusion_leaves_no_schedule_fact(prove, monkeypatch):
    FAULTS["merging"].plant(monkeypatch)
    without_validators(monkeypatch)
    status, kernel = prove("@sl.kernel" + textwrap.dedent(FAULTS["merging"].source))
    (gap,) = kernel["uncertified"]
    assert status == 3 and gap["reason"].startswith("in the pass fuse, not refuted")
    assert not checked(kernel, "schedule")


def test_a_bound_that_rests_on_data_does_not_list_lean(prove):
    status, kernel = prove("""
@sl.kernel
def keep(x: In[f64, n], y: InOut[f64, n]):
    count = 0
    for i in range(n):
        step = int(x[i] > 0)
        y[count] = 1
        count += step
""")
    assert status == 0 and checked(kernel, "bounds") == {9: {True}, 10: {False}}


def test_a_library_ships_with_its_own_certificate(sureloop, write):  # noqa: F811
    lean_or_skip()
    emit = "emit", write(SMOOTH), "--receipt", "out/k.json", "--out", "out"
    assert sureloop(*emit).status == 0
    assert "--certificate" in sureloop("prove", "out/k.json").err
    code = Path("out/k.cc").read_bytes()
    assert sureloop(*emit, "--certificate").status == 0 and Path("out/k.cc").read_bytes() == code
    found = sureloop("prove", "--strict", "out/k.json")
    assert found.status == 0 and found.out.count("smooth, from line 7: certified") >= 2
    for name in "k.cc", "k.lean":
        with Path("out", name).open("ab") as file:
            file.write(b"\n")
    found = sureloop("prove", "out/k.json")
    assert found.status == 2 and "k.cc is not the file that out/k.json records" in found.err


def test_a_built_certificate_that_is_wrong_or_partial_fails(sureloop, write, monkeypatch):  # noqa: F811
    lean_or_skip()
    emit = "emit", "--certificate", "--receipt", "k.json", "--out", "."
    assert sureloop(*emit, write(MIXED)).status == 0
    assert [sureloop("prove", "k.json", *more).status for more in ([], ["--strict"])] == [0, 3]
    FAULTS["merging"].plant(monkeypatch)
    without_validators(monkeypatch)
    text = "@sl.kernel" + textwrap.dedent(FAULTS["merging"].source)
    assert sureloop(*emit, write(text, "wrong.py")).status == 0
    found = sureloop("prove", "k.json")
    assert found.status == 3 and "undecided: not refuted" in found.out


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
    assert (
        text.count("theorem correct") >= 2 and "Outside the model: the value that an atomic" in text
    )
    assert lean_or_skip().check(text).accepted
