"""Each path of the lowering gives Python's bits."""

import re

import numpy as np
import pytest

import sureloop as sl
from examples import workloads
from tests.cuda.sanitizers import cuda_text
from tests.cuda.shapes_of_code import SOURCES, arguments_at, read, turned_in_tiles
from tests.cuda.targets import FULL, on_cuda
from tests.fuzz.sanitized import outcome
from tests.support import assert_same, kernel_from

pytestmark = pytest.mark.gpu


def check(kernel, run, choices=((1, 1), (3, 2), (37, 70), (2, 531), (300, 3))):
    for sizes in choices:
        arguments = arguments_at(kernel, *sizes)
        assert_same(outcome(run, arguments), outcome(kernel.reference, arguments), f"at {sizes}")


@pytest.mark.parametrize("source", SOURCES)
def test_it_takes_the_path(source):
    assert source.partition("\n")[0].partition("# ")[2] in cuda_text(read(source))


@pytest.mark.parametrize("source", SOURCES if FULL else SOURCES[::5])
def test_it_matches_python(source):
    check(kernel := read(source), on_cuda(kernel))


def test_a_row_too_long_for_registers():
    (source,) = (case.values[0] for case in SOURCES if case.id == "shifted_by_the_top")
    check(kernel := read(source), on_cuda(kernel), [(2, 8192), (2, 8193), (1, 20001)])


def test_a_sparse_rows_last_steps_load_before_they_add():
    assert re.search(r"val\[sl::min\(.*\n(.*\n)*? +if .*\n +acc_part =", cuda_text(workloads.spmv))


@pytest.mark.parametrize(("step", "is_narrow"), [("1", True), ("2**20", False), ("at[i]", False)])
def test_only_a_small_count_is_scanned_in_32_bits(step, is_narrow):
    kernel = kernel_from(f"""
    def f(at: In[i32, n], y: Out[i64, n]):
        count = 2**40
        for i in range(n):
            if at[i] > 0:
                count += int({step})
            y[i] = count
    """)
    assert ("grid_scan<int32_t>" in cuda_text(kernel)) == is_narrow
    if is_narrow or FULL:
        at = np.random.default_rng(0).integers(-(2**28), 2**31, 9001, np.int32)
        assert (on_cuda(kernel)(at) == kernel.reference(at)).all()


@pytest.mark.parametrize("steps", [("+= 2", "-= 1"), ("+= k[i]", "+= 1"), ("^= 5", "^= k[i]")])
def test_a_reduction_with_a_step_on_each_side_of_a_branch(steps):
    """Both sides are computed before either is stored, so a thread's copies cannot interleave."""
    kernel = kernel_from(f"""
    def f(x: In[f32, n], k: In[u8, n]) -> i64:
        total = i64(0)
        for i in range(n):
            if x[i] > 0:
                total {steps[0]}
            else:
                total {steps[1]}
        return total
    """)
    for run in kernel, on_cuda(kernel):
        check(kernel, run, [(3, 1), (9001, 1)])


def test_a_thread_that_fails_lets_its_team_finish():
    kernel = kernel_from("""
    def tops(at: In[i64, n, m], x: In[f64, m], y: InOut[f64, n, m]):
        for i in range(n):
            top = 0.0
            for j in range(m):
                top = np.maximum(top, x[at[i, j]])
            for j in range(m):
                y[i, j] = top
    """)
    assert "team_any" in cuda_text(kernel)
    run, at, x = on_cuda(kernel), np.zeros((5, 200), np.int64), np.arange(200.0)
    at[3, 77] = 200
    with pytest.raises(sl.GuardError, match="index = 200"):
        run(at, x, np.zeros((5, 200)))
    at[3, 77], y = 199, np.zeros((5, 200))
    run(at, x, y)
    assert (y[3] == 199).all() and y.sum() == 199 * 200


def test_a_tile_that_is_packed_by_hand_is_shared():
    schedule = turned_in_tiles()
    assert "shared<float>" in cuda_text(schedule) and "team_sync" in cuda_text(schedule)
    check(schedule, on_cuda(schedule))


def test_a_bound_schedule_runs_on_the_cpu_too():
    check(schedule := turned_in_tiles(), schedule)


def test_a_loop_that_carries_a_dependence_cannot_be_bound():
    for to in ("grid", "blocks", "threads"):
        with pytest.raises(sl.IllegalSchedule, match="at the same time as"):
            sl.Schedule(workloads.sor).bind("j", to)
    with pytest.raises(ValueError, match='"grid", "blocks" or "threads"'):
        sl.Schedule(workloads.sor).bind("j", "warps")
