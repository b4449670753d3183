"""Lean covers the passes before scheduling, and rejects their faults with no validator's help."""

from dataclasses import replace

import numpy as np
import pytest

from sureloop.certify.chain import parts_of, trusted_rewrites
from sureloop.fusion import double_buffering, partial_sums
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from tests.lean.certificates import FULL, assert_certified, objections, outcomes, traced_schedule
from tests.schedule.faults import FAULTS, faults, without_validators
from tests.support import cases, kernel_from

SAMPLED = "merging", "inlining", "privatisation", "speculation"
CHOSEN = faults(*(name for name in FAULTS if not FULL and name not in SAMPLED))


@pytest.mark.parametrize("fault", CHOSEN)
def test_a_planted_fault_is_rejected(fault, monkeypatch):
    fault.plant(monkeypatch)
    without_validators(monkeypatch)
    certificates, reasons = outcomes(traced_schedule(kernel_from(fault.source)), parts_of)
    assert not reasons
    assert any(message.startswith("not refuted") for message in objections(certificates))


@pytest.mark.parametrize("fault", CHOSEN if FULL else CHOSEN[:1])
def test_without_the_fault_it_is_certified(fault):
    assert_certified(kernel_from(fault.source))


def test_a_pass_with_no_certificate_is_named():
    kernel = kernel_from("def f(a): return a.T @ a")
    kernel.check(np.ones((300, 200)))
    assert "halve_products" in trusted_rewrites(traced_schedule(kernel._version()))


BUFFERED = cases("""
    def smooth(u: InOut[f64, n + 2], steps: int):
        for _ in range(steps):
            u[1:-1] = u[:-2] + u[2:]

    def with_edges(u: InOut[f64, n + 2], steps: int):
        for t in range(steps):
            last = u.copy()
            u[1:-1] = last[:-2] + last[2:]
            u[0] = u[1] + last[0]

    def settle(u: InOut[f64, n + 2], limit: float):
        while u[1] > limit:
            new = (u[:-2] + u[2:]) / 2
            change = np.abs(new - u[1:-1]).sum()
            u[1:-1] = new
            if change < limit:
                break
    """)
COLUMNS = "def f(a, w):\n    r = a @ w\n    return a.T @ r + 1"


def certified_steps(kernel):
    return {part.rewrite for part in parts_of(traced_schedule(kernel))}


def column_sums():
    kernel = kernel_from(COLUMNS)
    kernel.check(np.ones((5000, 32)), np.ones(32))
    return kernel._version()


@pytest.mark.parametrize("source", BUFFERED if FULL else BUFFERED[:1])
def test_double_buffering_is_certified(source):
    kernel = kernel_from(source)
    assert "double_buffer" in certified_steps(kernel)
    assert_certified(kernel)


def rejections(kernel, step):
    parts = [part.outcome for part in parts_of(traced_schedule(kernel)) if part.rewrite == step]
    return objections(parts)


def test_a_margin_that_is_not_copied_is_rejected(monkeypatch):
    real = double_buffering._Planes.margins
    monkeypatch.setattr(double_buffering._Planes, "margins", lambda *given: real(*given)[1:])
    assert "not refuted" in rejections(kernel_from(BUFFERED[0].values[0]), "double_buffer")[0]


@pytest.mark.skipif(not FULL, reason="it is slow")
def test_sums_in_blocks_are_certified_and_a_wrong_block_is_rejected(monkeypatch):
    assert "split_column_sums" in certified_steps(column_sums())
    assert_certified(column_sums())

    def shorter(loop):
        is_block = isinstance(loop, ir.For) and getattr(loop.stop, "name", "") == "min"
        return (replace(loop, stop=build.subtract(loop.stop, 1)) if is_block else loop,)

    def split(*given, real=partial_sums._split):
        return walk.rewrite_statements((real(*given),), shorter)[0]

    monkeypatch.setattr(partial_sums, "_split", split)
    assert "not refuted" in rejections(column_sums(), "split_column_sums")[0]
