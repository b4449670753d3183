"""Signatures and preconditions that come from calls."""

import subprocess
import sys
from collections import namedtuple

import numpy as np
import pytest

import sureloop as sl
from sureloop.api import reports
from tests.plain.comparing import assert_as_numpy
from tests.support import kernel_from, module_from, refusal_codes, statuses

Settings = namedtuple("Settings", "scale offset")


@sl.kernel
def axpy(a, x, y):
    for i in range(len(x)):
        y[i] += a * x[i]


def preconditions(ledger):
    return [fact.statement for fact in ledger.facts if fact.kind == "precondition"]


def test_the_weakest_precondition_is_in_the_ledger_and_proves_the_rest():
    ledger = axpy.check(2.0, np.ones(3), np.ones(3))
    assert preconditions(ledger) == ["len(y) >= len(x)"]
    assert {f.status for f in ledger.facts if f.kind == "bounds"} == {"proved"}
    assert ledger.kernels[0].effects.writes == ("y",)
    assert statuses(axpy, "agreement") == {"tested"}


def test_one_version_serves_all_sizes():
    kernel = sl.kernel(axpy)
    for lengths in ((3, 3), (0, 0), (40, 100), (1, 7)):
        assert_as_numpy(kernel, 2.0, *map(np.ones, lengths))
    assert len(kernel._versions.attempts) == 1


def test_a_call_that_breaks_it_writes_nothing():
    y = np.zeros(2)
    with pytest.raises(
        sl.ContractError, match=r"len\(y\) >= len\(x\), but len\(x\) = 3, len\(y\) = 2"
    ):
        axpy(2.0, np.ones(3), y)
    assert not y.any()


@pytest.mark.parametrize(
    ("body", "fine", "broken"),
    [
        ("return x[k]", [-3, 2], [3, -4]),
        ("for i in range(k): x[i] = x[i - 1]", [-5, 0, 3], [4]),
        ("for i in range(k):\n        for j in range(k): x[i * k + j] = 1", [0, 1], [2]),
        ("return np.zeros(k - 1)", [1, 9], [0, -1]),
        ("return x[:k] + x", [1, 3, 8], [2]),
        ("return x.reshape(k, -1)", [1, 3], [2]),
        ("return len(x) // k", [2, -1], [0]),
        ("if k > len(x): raise ValueError(f'{k} is too large')", [3], [4]),
        ("for i in range(k): y = x + i\n    return y", [1, 2], [0]),
    ],
)
def test_a_call_is_refused_just_where_numpy_raises(body, fine, broken):
    kernel = kernel_from(f"def f(x, k):\n    {body}")
    for k in fine:
        assert_as_numpy(kernel, np.arange(3.0), k)
    for k in broken:
        with pytest.raises((IndexError, ValueError, ZeroDivisionError, UnboundLocalError)):
            kernel.reference(np.arange(3.0), k)
        with pytest.raises(sl.ContractError):
            kernel(np.arange(3.0), k)


def test_an_access_that_always_fails_is_a_compile_error():
    kernel = kernel_from("def f(x):\n    for i in range(len(x)): x[i + 1] = 0")
    with pytest.raises(sl.CompileError, match="out-of-bounds"):
        kernel(np.ones(3))


def test_a_refused_call_does_not_spoil_later_ones():
    source = (
        "def f(x):\n    for v in x: last = v\n    if len(x) > 5: x[len(x)] = 0\n    return last"
    )
    kernel = kernel_from(source)
    for length in (0, 6):
        with pytest.raises(sl.CompileError):
            kernel(np.ones(length))
    assert_as_numpy(kernel, np.ones(3))


def test_a_tiny_first_call_does_not_decide_the_code_for_others():
    kernel = kernel_from("def f(x): return x[2:] - x[:-2]")
    for length in (1, 9):
        assert_as_numpy(kernel, np.ones(length))
    assert preconditions(kernel.check()) == ["len(x) >= 2 (in this version)"]


def test_slices_by_data_cost_no_more_than_their_cells():
    source = """
    def rows(ends, at, x):
        return np.array([x[at[ends[i] : ends[i + 1]]].sum() for i in range(len(ends) - 1)])
    """
    ends = np.array([0, 2, -3, 9, 5, 6])
    kernel = assert_as_numpy(source, ends, np.arange(7) % 3, np.arange(3.0))
    schedule = reports.explain(kernel._version()._snapshot, "avx2", None).schedule
    assert not any(" or " in line for line in schedule)


def test_what_depends_on_data_is_guarded():
    kernel = assert_as_numpy("def f(x, at): return x[at]", np.arange(3.0), np.array([2, -3]))
    with pytest.raises(sl.GuardError):
        kernel(np.arange(3.0), np.array([3]))


def test_types_ranks_and_broadcasting_get_versions():
    kernel, ones = kernel_from("def f(a, b): return a + b"), np.ones
    for pair in [(ones(3), ones(3)), (ones(3), ones(1)), (ones((3, 1)), ones(4, "f4")), (1, 2.5)]:
        assert_as_numpy(kernel, *pair)
    with pytest.raises(sl.ContractError, match=r"len\(a\) = 3, len\(b\) = 2"):
        kernel(ones(3), ones(2))


def test_short_axes_are_constants_only_in_large_calls():
    kernel = kernel_from("def f(p): return (p * p).sum(1)")
    assert preconditions(kernel.check(np.ones((5, 3)))) == []
    assert preconditions(kernel.check(np.ones((5000, 3)))) == ["p.shape[1] == 3"]
    for shape in ((5000, 3), (5000, 4), (5000, 9), (2, 3)):
        assert_as_numpy(kernel, np.ones(shape))


def test_defaults_keywords_flags_and_groups():
    source = """
    def f(x: np.ndarray, how, /, settings, by=np.exp, *, axis=None, mode="up", dtype=np.float32):
        y = by(x) * settings.scale + settings.offset + how[0] * len(how)
        return (y if mode == "up" else -y).sum(axis).astype(dtype)
    """
    x, settings = np.ones((2, 3)), Settings(2.0, np.arange(3))
    kernel = assert_as_numpy(source, x, [1], settings)
    assert_as_numpy(kernel, x, (2.5, 1), settings=settings, by=np.sin, axis=-1, mode="down")
    assert_as_numpy(kernel, x, [1], settings, axis=0, dtype=np.dtype("i8"))
    with pytest.raises(TypeError, match="settings"):
        kernel(x, [1])


def test_a_list_gathers_where_a_tuple_indexes():
    source = "def f(a, at): return a[at] * 1, a[ROWS] * 1"
    kernel = kernel_from(source, ROWS=[0, 1])
    for at in ([1, 0], (1, 0)):
        assert_as_numpy(kernel, np.arange(6).reshape(2, 3), at)


@pytest.mark.parametrize(
    "value",
    [np.array(["a"]), np.ones(2, ">f8"), np.ma.ones(2), object(), [object()] * 33],
    ids=lambda value: type(value).__name__,
)
def test_what_it_cannot_take_is_named(value):
    with pytest.raises(sl.ContractError, match="^axpy: x "):
        axpy(1.0, value, np.ones(2))


def test_overlap_and_read_only_arrays_are_refused_only_where_written():
    x = np.ones(4)
    with pytest.raises(sl.ContractError, match="overlap"):
        axpy(1.0, x[1:], x)
    x.flags.writeable = False
    axpy(1.0, x, np.ones(4))
    with pytest.raises(sl.ContractError, match="read-only"):
        axpy(1.0, np.ones(4), x)


@pytest.mark.parametrize(
    "result",
    [
        "a, a[1:, ::-2].T, a[0], a[1, 1], a[:0]",
        "t, t[1:], [t.T, None], 'done', len(a), a.sum() > 0",
        "a.reshape(-1), a.T.ravel(), t[t > 3], np.ones(int(a[2, 3]) * 9)",
    ],
)
def test_results_share_memory_as_in_numpy(result):
    source = f"def f(a):\n    a += 1\n    t = a * 2\n    return {result}"
    assert_as_numpy(source, np.arange(12.0).reshape(3, 4))


def test_each_exit_has_its_own_type():
    source = """
    def find(x, least):
        for i in range(len(x)):
            if x[i] > least:
                return i, x[i:]
        if least > 9:
            return 0.5
    """
    kernel = kernel_from(source)
    for least in (1.0, 5.0, 10.0):
        assert_as_numpy(kernel, np.arange(4.0), least)


def test_a_store_through_a_reshape_needs_a_contiguous_array():
    kernel = assert_as_numpy("def f(a):\n    a.ravel()[1] = 7", np.zeros((2, 3)))
    with pytest.raises(sl.CompileError, match="view or a copy"):
        kernel(np.zeros((2, 3)).T)


def test_kernels_call_each_other_with_their_own_options():
    source = """
    @sl.kernel(overflow="wrap")
    def doubled(v): return v * 2
    @sl.kernel
    def total(v: In[i8, n]) -> i64: return doubled(v).sum()
    def f(v): return total(v) + 1
    """
    assert kernel_from(source)(np.array([100], np.int8)) == -55


def test_a_declared_kernel_returns_arrays():
    source = "def f(x: In[f64, n + 1]) -> tuple[Out[f64, n], Out[f64]]: return np.diff(x), x.sum()"
    kernel = kernel_from(source)
    for run in (kernel, kernel.reference):
        assert [part.tolist() for part in run(np.array([1.0, 4.0]))] == [[3], 5]
    assert refusal_codes(kernel_from("def f(x: In[f64, n]) -> Out[f64, n]: return x[1:]")) == [
        "shape-mismatch"
    ]


def test_what_needs_types_ahead_says_so():
    with pytest.raises(sl.CompileError, match="no-signature"):
        sl.Schedule(axpy)


def test_the_emulated_gpu():
    kernel = module_from("@sl.kernel\ndef f(a, b): return np.maximum(a @ b, 0).sum(0)").f
    assert_as_numpy(kernel.compile("cuda", emulate=True), np.ones((3, 4)), np.ones((4, 5)))


def test_a_warm_cache_needs_no_compiler(tmp_path):
    script = tmp_path / "warm.py"
    script.write_text(
        f"import sys\nsys.path[:0] = {sys.path!r}\nimport numpy as np, sureloop as sl\n"
        "@sl.kernel\ndef f(x): return x[1:] - x[0]\n"
        "print(f(np.arange(3.0)), f(np.arange(3)), 'islpy' in sys.modules)\n"
    )
    outputs = [subprocess.check_output([sys.executable, script], text=True) for _ in range(2)]
    assert outputs == ["[1. 2.] [1 2] True\n", "[1. 2.] [1 2] False\n"]
