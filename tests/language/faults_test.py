"""Faults that users of other compilers report, each with its right result.

Those of schedules, caches and libraries are tested beside these features.
"""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sureloop as sl
from tests.support import assert_agrees, kernel_from


def refusal_of(source):
    kernel = kernel_from(source)
    with pytest.raises(sl.CompileError):
        kernel.compile()
    (diagnostic,) = kernel.check().diagnostics()
    return diagnostic


def test_a_read_past_the_end():
    found = refusal_of("def f(x: In[f64, n]) -> f64: return sum(x[i + 1] for i in range(n))")
    assert (found.code, found.witness) == ("out-of-bounds", {"n": 1, "i": 0})


def test_a_store_into_the_next_row():
    assert refusal_of("def f(a: InOut[f64, 4, 2]): a[0, 2] = 1").code == "out-of-bounds"


def test_a_bin_that_does_not_exist():
    count = kernel_from("def f(at: In[i64, n], bins: InOut[i64, m]):\n for i in at: bins[i] += 1")
    with pytest.raises(sl.GuardError, match="1000000000"):
        count(np.array([0, 10**9]), np.zeros(4, np.int64))


def test_unequal_shapes():
    add, y = kernel_from("def f(x: In[f64, n], y: InOut[f64, n]): y += x"), np.zeros(3)
    with pytest.raises(sl.ContractError):
        add(np.ones(6), y)
    assert not y.any()


def test_a_race_in_an_inner_loop():
    found = refusal_of("""
        def f(a: InOut[f64, n, m]):
            for i in sl.parallel(n):
                for j in sl.parallel(1, m):
                    a[i, j] = a[i, j - 1]
        """)
    assert (found.code, found.witness["j"], found.witness["j'"]) == ("race", 1, 2)


def test_a_start_value_counts_once():
    count = kernel_from("""
        def f(x: In[i64, n]) -> int:
            count = 7
            for i in sl.parallel(n):
                if x[i] > 0:
                    count += 1
            return count
        """)
    assert count(np.array([1, -1, 1, 1])) == 10
    assert count(np.tile([1, -1, 1, 1], 100_000)) == 300_007


@pytest.mark.parametrize("numerics", ["exact", "fast"])
def test_a_minimum_keeps_nan(numerics):
    least = kernel_from(f"""
        @sl.kernel(numerics="{numerics}")
        def f(x: In[f64, n]) -> f64:
            least = np.inf
            for i in sl.parallel(n):
                least = np.minimum(least, x[i])
            return least
        """)
    assert np.isnan(least(np.array([1, np.nan, 0, 5])))
    assert np.isnan(least(np.insert(np.arange(400_000.0), 123_457, np.nan)))


def test_reads_do_not_merge_across_a_store():
    double = kernel_from("def f(x: InOut[f64, 1]):\n for i in range(4): x[0] = x[0] + x[0]")
    double(x := np.ones(1))
    assert x[0] == 16


def test_a_visible_store_stays():
    both = kernel_from("def f(out: Out[i64, 1], z: Out[i64, 1]): out[0] = 3; z[0] = out[0] + 1")
    assert np.ravel(both()).tolist() == [3, 4]


def test_more_cells_than_32_bits_count(tmp_path):
    """The file is sparse, so only the pages that are touched exist."""
    mark = kernel_from("def f(a: InOut[u8, n, m]):\n for i in range(n): a[i, m - 1 :] = 1 + i % 7")
    poke = kernel_from("def f(at: In[Index[n], 1], x: InOut[u8, n]): x[at[0]] += 100")
    cells = np.memmap(tmp_path / "cells", np.uint8, "w+", shape=(33, 2**27))
    mark(cells)
    poke(np.array([cells.size - 1]), cells.reshape(-1))
    assert cells[:, -1].tolist() == [1 + i % 7 + 100 * (i == 32) for i in range(33)]


def test_division_rounds_down_and_refuses_zero():
    divide = kernel_from("def f(a: int, b: int, out: Out[i64, 2]): out[:] = a // b, a % b")
    assert assert_agrees(divide, -9, 4).tolist() == [-3, 3]
    with pytest.raises(sl.GuardError, match="division"):
        kernel_from("def f(a: i64, b: i64) -> i64: return a % b")(5, 0)


def test_a_shifted_copy_does_not_smear():
    kernel_from("def f(a: InOut[i64, n]): a[2:] = a[:-2]")(a := np.arange(6))
    assert a.tolist() == [0, 1, 0, 1, 2, 3]


def test_empty_input():
    fill = kernel_from("def f(a: InOut[f64, n], b: InOut[f64, n, m]): a[:0] = 9; b[:] = 9")
    fill(a := np.zeros(3), (b := np.zeros((3, 3)))[:, :0])
    fill(a[:0], b[:0])
    assert not a.any()
    assert not b.any()


ADD_ONE = "def f(x: InOut[f64, n]): x += 1"


def test_writes_reach_the_base_of_a_reversed_view():
    kernel_from(ADD_ONE)((base := np.arange(4.0))[:0:-1])
    assert base.tolist() == [0, 2, 3, 4]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_calls_from_two_threads_and_after_a_fork():
    add_one = kernel_from(ADD_ONE)

    def work(_=None):
        x = np.zeros(500_000)
        for _ in range(20):
            add_one(x)
        assert (x == 20).all()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
    work()


def test_an_unsupported_construct_is_explained_in_a_few_lines():
    text = str(refusal_of("def f(x: InOut[f64, n]):\n x.resize()"))
    assert all(part in text for part in (".py:2:", "resize", "fix:"))
    assert len(text.splitlines()) <= 5
