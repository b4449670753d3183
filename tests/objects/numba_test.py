"""`sureloop.numba`. Where Numba is installed, each test also runs on that, as the oracle."""

import importlib
import importlib.util
import pickle
import subprocess
import sys

import numpy as np
import pytest

import sureloop as sl
import sureloop.numba as ours

HAS_NUMBA = bool(importlib.util.find_spec("numba"))
needs_numba = pytest.mark.skipif(not HAS_NUMBA, reason="Numba is not installed")


@pytest.fixture(params=["sureloop.numba", *["numba"] * HAS_NUMBA])
def nb(request):
    for part in ("typed", "experimental", "extending"):
        importlib.import_module(f"{request.param}.{part}")
    return importlib.import_module(request.param)


def assert_is(found, expected):
    assert type(found) is type(expected)
    np.testing.assert_array_equal(found, expected, strict=True)


def test_it_does_not_import_numba():
    code = "import sys, sureloop.numba; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], env={"PYTHONPATH": ":".join(sys.path)}, check=True)


def test_small_integers_widen_and_floats_are_double(nb):
    @nb.njit(cache=False, nogil=True)
    def mixed(small, singles):
        return small[0] + small[1], singles[0] * 0.1, singles * 0.5

    total, product, halves = mixed(np.uint8([200, 100]), np.float32([3]))
    assert_is(total, 300)
    assert_is(product, 3 * 0.1)
    assert_is(halves, np.float64([1.5]))
    assert mixed.__name__ == mixed.py_func.__name__ == "mixed"


@pytest.mark.parametrize("spelt", [True, False])
def test_a_signature_converts(nb, spelt):
    @nb.jit("int32(float32[:], i8)" if spelt else nb.int32(nb.float32[:], nb.i8), nopython=True)
    def scaled(x, k):
        return x[0] * k

    assert_is(scaled(np.float32([2.5]), 3), 7)
    with pytest.raises(TypeError):
        scaled(np.float64([2.5]), 3)


def test_a_zero_divisor_follows_the_error_model(nb):
    def ratio(a, b):
        return a / b

    with pytest.raises(ZeroDivisionError):
        nb.njit(ratio)(1.0, 0.0)
    assert nb.njit(error_model="numpy")(ratio)(1.0, 0.0) == np.inf


def test_prange_reduces_numbers_and_arrays(nb):
    @nb.njit(parallel=True)
    def sums(a):
        total, columns, top = 0, np.zeros(a.shape[1]), 0.0
        for i in nb.prange(len(a)):
            total += a[i, 0]
            columns += a[i]
            top = max(top, a[i, 1])
        return total, columns, top

    total, columns, top = sums(a := np.arange(3000.0).reshape(-1, 3))
    assert (total, columns.tolist(), top) == (a[:, 0].sum(), a.sum(0).tolist(), 2998)


def running(x):
    for i in ours.prange(1, len(x)):
        x[i] += x[i - 1]


def test_prange_is_a_claim_only_where_numba_would_use_threads():
    ours.njit(running)(x := np.ones(4))
    assert x.tolist() == [1, 2, 3, 4]
    with pytest.raises(sl.CompileError, match="race"):
        ours.njit(parallel=True)(running)(x)


def test_vectorize(nb):
    @nb.vectorize(["int64(int64, int64)", "float64(float64, float64)"], identity=0)
    def larger(a, b):
        return a if a > b else b

    @nb.njit
    def inside(x):
        return larger(x, 2.0) + larger(1, 2)

    table = np.array([[1, 5], [4, 2]])
    assert_is(larger(table, np.array([3, 3])), np.array([[3, 5], [4, 3]]))
    assert_is(larger(table[0], 1.5), np.array([1.5, 5]))
    assert_is(larger.reduce(table, axis=1), np.array([5, 4]))
    assert_is(larger.accumulate(table), np.array([[1, 5], [4, 5]]))
    assert_is(larger.outer(table[0], table[1]), np.array([[4, 2], [5, 5]]))
    assert_is(inside(np.array([1.0, 3.0])), np.array([4.0, 5.0]))
    assert larger(table, 3, out=table) is table and table.min() == 3


def test_guvectorize(nb):
    @nb.guvectorize(["void(f8[:], i8, f8[:], f8[:])"], "(n),()->(n),()")
    def shifted(row, by, out, total):
        total[0] = 0
        for i in range(len(row)):
            out[i] = row[i] + by
            total[0] += out[i]

    out, totals = shifted(np.arange(6.0).reshape(2, 3), np.array([10, 20]))
    assert_is(out, np.array([[10.0, 11, 12], [23, 24, 25]]))
    assert_is(totals, np.array([33.0, 72]))


def test_stencil(nb):
    @nb.stencil(cval=-1.0)
    def slope(a, step):
        return (a[0, 1] - a[0, -1]) / step

    @nb.stencil(neighborhood=((-2, 0),), standard_indexing=("weights",))
    def trailing(a, weights):
        total = 0.0
        for k in range(-2, 1):
            total += a[k] * weights[k + 2]
        return total

    @nb.njit
    def inside(a):
        return trailing(a, np.array([1.0, 0, 2]))

    assert_is(slope(np.array([[1.0, 4, 9, 16]]), 2), np.array([[-1.0, 4, 6, -1]]))
    assert_is(inside(np.arange(4.0)), np.array([0.0, 0, 4, 7]))


def test_typed_containers_convert_their_items(nb):
    List, Dict, single, whole = nb.typed.List, nb.typed.Dict, nb.float32, nb.types.int64

    @nb.njit
    def tabulate(values, table):
        doubled = List.empty_list(single)
        for k, value in enumerate(values):
            table[k] = value
            doubled.append(np.float32(2 * value))
        return doubled

    table = Dict.empty(key_type=whole, value_type=single)
    doubled = tabulate(List([0.1, 0.25]), table)
    assert dict(table) == {0: float(np.float32(0.1)), 1: 0.25}
    assert isinstance(doubled, List) and list(doubled) == [float(np.float32(0.2)), 0.5]


def test_jitclass(nb):
    @nb.experimental.jitclass([("count", nb.int32), ("cells", nb.float64[:])])
    class Bag:
        def __init__(self, room):
            self.count, self.cells = 0, np.zeros(room)

        def put(self, value):
            self.cells[self.count] = value
            self.count += 1

        @property
        def mean(self):
            return self.cells[: self.count].mean()

    @nb.njit
    def fill(bag):
        for k in range(3):
            bag.put(k)
        return Bag(2).count

    bag = Bag(5)
    bag.put(5.0)
    assert (fill(bag), bag.count, bag.mean) == (0, 4, 2)


def test_the_number_of_threads(nb):
    @nb.njit
    def asked():
        return nb.get_num_threads()

    most = nb.get_num_threads()
    try:
        nb.set_num_threads(1)
        assert nb.get_num_threads() == asked() == 1
    finally:
        nb.set_num_threads(most)
    assert asked() == most
    with pytest.raises(ValueError, match="between 1 and"):
        nb.set_num_threads(0)


def test_cells_of_np_empty_may_stay_unwritten(nb):
    @nb.njit
    def evens(x):
        found, count = np.empty(len(x)), 0
        for value in x:
            if value % 2 == 0:
                found[count] = value
                count += 1
        return found, count

    @nb.njit
    def unless_negative(x):
        out = np.empty(len(x))
        if x[0] < 0:
            return out, False
        out[:] = x
        return out, True

    found, count = evens(np.arange(5))
    assert found[:count].tolist() == [0, 2, 4] and not unless_negative(-np.ones(2))[1]


def test_but_they_may_not_be_read():
    @ours.njit
    def total(x):
        cells = np.empty(len(x))
        cells[x[0]] = 1
        cells[0] += 1
        return cells

    with pytest.raises(sl.GuardError, match="is written before it is read"):
        total(np.array([1, 1]))


@ours.njit
def twice(x):
    return 2 * x


def test_a_function_pickles():
    assert pickle.loads(pickle.dumps(twice))(2) == 4


def test_what_we_lack_is_named():
    with pytest.raises(TypeError, match="no option paralel"):
        ours.njit(paralel=True)
    with pytest.raises(TypeError, match="no object mode"):
        ours.jit(forceobj=True)
    with pytest.raises(TypeError, match=r"sureloop\.numba"):
        sl.kernel(fastmath=True)

    def stub(x):
        return x

    ours.extending.overload(stub)(lambda x: lambda x: -x)
    with pytest.raises(sl.CompileError, match="@overload"):
        ours.njit(lambda x: stub(x))(1)


@needs_numba
def test_numba_calls_a_kernel():
    import numba

    @sl.kernel
    def spread(x, by):
        x[0] = 0
        return x * by, x.max() - x.min()

    @numba.njit
    def outer(x):
        scaled, width = spread(x, 2)
        return scaled[1] + width + twice(x[2])

    assert outer(x := np.array([9.0, 1, 4])) == 2 + 4 + 8 and x[0] == 0
