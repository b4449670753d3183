"""Every entry of the tables of functions, with every parameter, does what NumPy does."""

import os
from inspect import Parameter
from random import Random

import numpy as np
import pytest

from sureloop.frontend.library import entries
from tests.conformance.catalogue import ENTRIES, Entry
from tests.conformance.comparison import difference
from tests.conformance.inputs import generator_for
from tests.conformance.run import Report, cover, try_entry

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"


def without_inputs(entry):
    names = (parameter.name for parameter in entry.parameters)
    return [name for name in names if name != "out" and not generator_for(entry, name)]


@pytest.mark.parametrize("name", ENTRIES)
def test_interpreted(name):
    entry, report = ENTRIES[name], Report()
    assert not without_inputs(entry), "add generators to inputs.py"
    for seed in range(12 * FULL):
        try_entry(entry, seed, report)
    cover(entry, report)
    assert not report.findings, "\n".join(report.findings)
    assert not report.uncovered(entry), "no call with these parameters gave a result"


@pytest.mark.parametrize("name", Random(0).sample(sorted(ENTRIES), 40 if FULL else 5))
def test_compiled(name):
    report = Report()
    for seed in range(20):
        if not report.covered:
            try_entry(ENTRIES[name], seed, report, compiled=True)
    assert not report.findings, "\n".join(report.findings)
    assert report.covered


def test_a_new_parameter_needs_inputs():
    extra = Parameter("initial", Parameter.KEYWORD_ONLY, default=None)
    assert without_inputs(Entry("np.sum", (*ENTRIES["np.sum"].parameters, extra))) == ["initial"]


@pytest.fixture
def report_with(monkeypatch, tmp_path):
    def report_of(compute):
        # What was inferred with another entry in the table must not be found in the cache.
        monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path))
        monkeypatch.setitem(entries.ELEMENTWISE, "math.fabs", (1, compute))
        report = Report()
        for seed in range(4):
            try_entry(ENTRIES["math.fabs"], seed, report)
        return report

    return report_of


def test_a_planted_fault_is_found(report_with):
    report = report_with(entries.ELEMENTWISE["math.radians"][1])
    assert any("values" in finding for finding in report.findings)


@pytest.mark.parametrize(
    ("problem", "is_documented"),
    [("is hard", False), ("is not supported on complex numbers", True)],
)
def test_a_refusal_covers_nothing(report_with, problem, is_documented):
    def refuse(calculus, value):
        raise calculus.mistyped(problem)

    report = report_with(refuse)
    assert report.uncovered(ENTRIES["math.fabs"]) and bool(report.findings) != is_documented


X = np.array([0.0, 1.0])


@pytest.mark.parametrize(
    ("found", "expected", "kind"),
    [
        (X.astype(np.float32), X + 0, "types"),
        (X[None] + 0, X + 0, "types"),
        (np.array(1.0), np.float64(1), "types"),
        (np.array([-0.0, 1.0]), X + 0, "values"),
        (np.nextafter(X, X * 2), X + 0, "values"),
        (np.array([0.0, np.nan]), np.array([0.0, np.inf]), "values"),
        (X[:], X + 0, "shared memory"),
    ],
)
def test_what_counts_as_a_difference(found, expected, kind):
    assert difference(ENTRIES["np.add"], (found, [X]), (expected, [X])).startswith(kind)
