"""A crash while scheduling is told apart from a spent budget, and fails whichever test meets it."""

import multiprocessing
import threading

import islpy as isl
import pytest

from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.polyhedral.sets import CONTEXT, IslFailure, OutOfBudget, budget
from sureloop.transform import regions
from tests.support import kernel_from

DOUBLE = "def double(x: InOut[f64, n]):\n for i in range(n):\n  x[i] *= 2"


def remarks():
    snapshot = kernel_from(DOUBLE)._snapshot
    return compilation.scheduled(snapshot, contiguous_variant(snapshot), "avx2").remarks


def crash(*_):
    raise KeyError("planted")


def misuse_isl(*_):
    isl.Set("{ [i] }", CONTEXT).intersect(isl.Set("{ [i, j] }", CONTEXT))


@pytest.mark.parametrize("fault", [crash, misuse_isl])
def test_a_crash_in_the_validator_fails_a_test_that_did_not_ask_for_it(fault, monkeypatch):
    monkeypatch.setattr(regions, "validate", fault)
    with pytest.raises(RuntimeWarning, match="a fault in sureloop"):
        remarks()


def test_a_user_is_warned_and_gets_the_loops_as_written(monkeypatch):
    monkeypatch.setattr(regions, "validate", misuse_isl)
    with pytest.warns(RuntimeWarning, match="a fault in sureloop"):
        (remark,) = remarks()
    assert "IslFailure" in remark and "intricate" not in remark


def test_an_error_of_isl_is_not_a_spent_budget():
    with pytest.raises(IslFailure), budget(1_000_000):
        misuse_isl()


@pytest.mark.parametrize("operations", [1, 30, 300, 1000])
def test_a_spent_budget_is_not_a_fault(operations, monkeypatch):
    with pytest.raises(OutOfBudget), budget(operations):
        while True:
            isl.Set("{ [i, j] : 0 <= 2j < i < 9 }", CONTEXT).lexmax()
    monkeypatch.setattr(regions, "OPERATIONS_PER_REGION", operations)
    assert "too intricate" in remarks()[0]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_can_schedule_though_it_was_forked_while_another_thread_used_isl():
    entered, forked = threading.Event(), threading.Event()

    def hold():
        with budget(1):
            entered.set()
            forked.wait()

    def schedule():
        assert remarks() == []

    thread = threading.Thread(target=hold)
    thread.start()
    entered.wait()
    child = multiprocessing.get_context("fork").Process(target=schedule, daemon=True)
    child.start()
    forked.set()
    thread.join()
    child.join(120)
    assert child.exitcode == 0
