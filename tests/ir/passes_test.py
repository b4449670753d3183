"""The IR can be printed, timed, verified and interpreted after each pass."""

import os
import re
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np
import pytest

import sureloop as sl
from sureloop import pipeline
from sureloop.api.kernel import Kernel
from sureloop.errors import InternalError
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.interpreter import Fault
from sureloop.ir.lowered_interpreter import interpret_lowered
from tests.fuzz.kernels import Writer
from tests.fuzz.schedules import small_tiles
from tests.support import assert_agrees, draw, kernel_from
from tests.support.interpreting import changing_pass, naming_the_pass, stages_of

SMOOTH = """
    def smooth(x: In[f32, n, m + 2], y: Out[f32, n, m]):
        for i in range(n):
            for j in range(m):
                y[i, j] = x[i, j] + x[i, j + 1] * x[i, j + 2]
"""
# Each with the sizes at which its vector code runs, and operations that it must be lowered to.
KERNELS = {
    "masked shift_in streamed cells_to_boundary": (SMOOTH, 2, 150),
    "transpose": (
        """
        def sums(x: In[f64, n, m], y: Out[f64, n]):
            for i in range(n):
                y[i] = sum(x[i])
        """,
        19,
        11,
    ),
    "fma reduce_add": (
        """
        @sl.kernel(numerics="fast")
        def dot(x: In[f32, n], y: In[f32, m]) -> f32:
            return sum(x[i] * x[i] for i in range(n))
        """,
        700,
        1,
    ),
    "add_overflows fits_i8 first_of any": (
        """
        def narrow(x: In[i32, n], y: Out[i8, n], z: In[i32, m]):
            for i in range(n):
                y[i] = i8(0.5 * (x[i] + 7))
        """,
        100,
        1,
    ),
    "stretch": (
        """
        def widen(x: In[f32, n], y: Out[f32, 2 * n], z: In[f32, m]):
            for i in range(2 * n):
                y[i] = x[i // 2]
        """,
        50,
        1,
    ),
    "select": (
        """
        def signs(z: In[c64, n], mask: In[np.bool, n, m], y: InOut[c64, n]):
            for i in range(n):
                if mask[i, 0] if m else z[i].real > 0:
                    y[i] = z[i] * z[i] if z[i].imag > 0 else -z[i]
        """,
        50,
        2,
    ),
}


def for_target(source, instruction_set="avx512"):
    return Kernel(kernel_from(source)._definition, instruction_set)


@pytest.mark.parametrize("operations", KERNELS)
def test_no_pass_changes_the_result(operations):
    source, n, m = KERNELS[operations]
    kernel = for_target(source)
    stages = stages_of(kernel._snapshot, "avx512")
    parts = walk.all_expressions(stages[-1].function.body)
    assert {part.name for part in parts if isinstance(part, ir.Op)} >= {*operations.split()}
    assert changing_pass(kernel, draw(kernel, n=n, m=m), stages) is None


def test_every_stage_fails_a_guard_that_the_source_fails():
    kernel = for_target(KERNELS["add_overflows fits_i8 first_of any"][0])
    arguments = draw(kernel, n=100, m=1)
    arguments[0][70] = 300
    stages = stages_of(kernel._snapshot, "avx512")
    assert changing_pass(kernel, arguments, stages) is None
    last = stages[-1].function
    body = walk.rewrite_statements(last.body, lambda s: () if isinstance(s, ir.Check) else (s,))
    stages[-1] = replace(stages[-1], function=replace(last, body=body))
    assert "it misses a" in changing_pass(kernel, arguments, stages).what


@pytest.mark.parametrize("seed", range(60 if os.environ.get("SURELOOP_TEST_FULL") == "1" else 6))
def test_no_pass_changes_a_random_kernel(seed):
    random = Random(seed)
    kernel = for_target(
        Writer(random).kernel().source, random.choice(["sse2", "avx2", "avx512", "neon"])
    )
    if kernel.check().ok:
        arguments = draw(kernel, seed, n=random.randint(2, 5), m=random.randint(9, 20))
        arguments[0] = random.randrange(3)
        assert changing_pass(small_tiles(kernel, random), arguments) is None


def plant(monkeypatch, name, fault):
    """The pass's own result then goes through the fault."""

    def faulty(each):
        def run(unit):
            made = each.run(unit)
            function = made if isinstance(made, ir.Function) else replace(unit.function, body=made)
            return replace(function, body=fault(function.body))

        return replace(each, run=run, when=()) if each.name == name else each

    for group in ("SCHEDULING", "CPU_LOWERING"):
        monkeypatch.setattr(pipeline, group, tuple(map(faulty, getattr(pipeline, group))))


def subtracting(body):
    def rule(e):
        is_sum = isinstance(e, ir.Op) and e.name == "add" and e.type.is_float
        return replace(e, name="sub") if is_sum else e

    return walk.rewrite_block(body, rule)


UNUSED = ["sink_factors", "trace_origins", "scatter_atomically", "schedule_by_hand"]


@pytest.mark.parametrize(
    "name", [p.name for p in pipeline.SCHEDULING + pipeline.CPU_LOWERING if p.name not in UNUSED]
)
def test_a_planted_fault_is_traced_to_its_pass(name, monkeypatch):
    plant(monkeypatch, name, subtracting)
    kernel = for_target(SMOOTH, "avx2")
    assert changing_pass(kernel, draw(kernel, n=1, m=3)).name == name


def without_masks(body):
    return walk.rewrite_block(
        body, lambda e: e.args[0] if isinstance(e, ir.Op) and e.name == "masked" else e
    )


def in_one_row(body):
    def rule(s):
        if isinstance(s, ir.Store) and len(s.target.indices) == 2:
            s = ir.Store(replace(s.target, indices=(build.ZERO, s.target.indices[1])), s.value)
        return (s,)

    return walk.rewrite_statements(body, rule)


def overflowing(body):
    def rule(s):
        if isinstance(s, ir.For):
            s = replace(s, stop=build.op("sub", build.op("add", s.stop, 2**63 - 1), 2**63 - 1))
        return (s,)

    return walk.rewrite_statements(body, rule)


@pytest.mark.parametrize(
    ("name", "fault", "kind"),
    [
        ("vectorise", without_masks, "bounds"),
        ("lower_threads", in_one_row, "race"),
        ("flatten_guards", overflowing, "overflow"),
    ],
)
def test_undefined_behaviour_is_a_change(name, fault, kind, monkeypatch):
    plant(monkeypatch, name, fault)
    kernel = for_target(SMOOTH)
    change = changing_pass(kernel, draw(kernel, n=3 if kind == "race" else 1, m=21))
    assert change.name == name and f"unguarded {kind}" in change.what


def test_a_failing_comparison_names_the_pass(monkeypatch, tmp_path):
    monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path))
    plant(monkeypatch, "prefetch", subtracting)
    kernel = kernel_from(SMOOTH)
    arguments = draw(kernel, n=2, m=5)
    with (
        pytest.raises(AssertionError, match=r"the pass prefetch changed the result: y\[0, 0\]"),
        naming_the_pass(partial(changing_pass, kernel, arguments)),
    ):
        assert_agrees(kernel, *arguments)


def test_the_verifier_names_the_pass(monkeypatch):
    plant(monkeypatch, "slide_along_rows", lambda body: (*body, ir.Exit(ir.Label("gone"))))
    monkeypatch.setenv("SURELOOP_PASSES", "verify")
    with pytest.raises(InternalError, match="after the pass slide_along_rows, in smooth"):
        stages_of(kernel_from(SMOOTH)._snapshot, "avx2")


def test_the_switch_prints_and_times(monkeypatch, capsys):
    def shown(switch):
        monkeypatch.setenv("SURELOOP_PASSES", switch)
        stages_of(kernel_from(SMOOTH)._snapshot, "avx2")
        return capsys.readouterr().err

    assert shown("verify") == ""
    timed = re.findall(r"smooth: (\w+) took [\d.]+ ms", shown("time"))
    assert timed[-len(pipeline.CPU_LOWERING) :] == [each.name for each in pipeline.CPU_LOWERING]
    assert re.findall("# after (.*)", one := shown("print:schedule")) == ["schedule"]
    assert "vector 8" in one
    printed = re.findall("# after (.*)", shown("time, print"))
    assert {"schedule", "vectorise"} <= set(printed) and "compensate_sums" not in printed
    with pytest.raises(sl.CompileError, match="SURELOOP_PASSES has 'dump'"):
        shown("dump")


def test_a_views_gaps_are_out_of_bounds():
    kernel = for_target(SMOOTH)
    function, (x, y) = stages_of(kernel._snapshot, "avx512")[-1].function, draw(kernel, n=2, m=3)
    interpret_lowered(function, {"n": 2, "m": 3}, {"x": np.tile(x, 2)[:, :5], "y": y})
    assert (y == x[:, :3] + x[:, 1:4] * x[:, 2:]).all()
    with pytest.raises(Fault, match="bounds"):
        interpret_lowered(function, {"n": 2, "m": 3}, {"x": x.repeat(2, 1)[:, ::2], "y": y})
