"""Large tables, and values that keep changing, are passed with each call and not compiled in."""

import os
import weakref

import numpy as np
import pytest

import sureloop as sl
from sureloop.cli.main import main
from tests.support import kernel_from

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
only_in_full = pytest.mark.skipif(not FULL, reason="set SURELOOP_TEST_FULL=1")


@pytest.fixture(autouse=True)
def libraries(tmp_path, monkeypatch):
    """Gives the size of each that has been built."""
    monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path))
    return lambda: [path.stat().st_size for path in tmp_path.glob("*/kernel.so")]


def made(text):
    kernel = kernel_from(text)
    return kernel, kernel.__wrapped__, kernel.__wrapped__.__globals__


def test_a_table_of_a_million_cells(libraries):
    kernel, plain, names = made("""
        TABLE = np.arange(1e6)
        def look_up(k):
            return TABLE[k]
        @sl.kernel
        def f(at):
            return look_up(at) + TABLE.max() + len(TABLE)
    """)
    at = np.array([0, 999_999, 5])
    assert kernel(at).tolist() == plain(at).tolist()
    names["TABLE"][5] = 1e9
    assert kernel(at).tolist() == plain(at).tolist()
    old, names["TABLE"] = weakref.ref(names["TABLE"]), -names["TABLE"]
    assert old() is None
    assert kernel(at).tolist() == plain(at).tolist()
    (size,) = libraries()
    assert size < 200_000
    assert kernel.check().ok


def test_no_proof_rests_on_a_table_that_may_change():
    kernel, _, names = made("""
        ORDER = np.zeros(1000, int)
        @sl.kernel
        def f(x: In[f64, 4], y: Out[f64, 1000]):
            for i in range(1000):
                y[i] = x[ORDER[i]]
    """)
    assert kernel(np.arange(4.0))[7] == 0
    names["ORDER"][7] = 3
    assert kernel(np.arange(4.0))[7] == 3
    names["ORDER"][7] = 1 << 40
    with pytest.raises(sl.GuardError):
        kernel(np.arange(4.0))


def test_values_that_keep_changing_are_compiled_for_once_more(libraries):
    kernel, plain, names = made("""
        import types
        cfg, STEP, W, Z = types.SimpleNamespace(dt=0.1), 0, np.ones(2), 1j
        @sl.kernel
        def inner(v: f32) -> f32:
            return v * cfg.dt
        @sl.kernel
        def f(x: In[f32, n], scale: float = 2.0) -> f64:
            return inner(x[STEP % n]) * scale + W[1] + (Z * Z).imag
    """)
    x, inner = np.float32([1, 2, 3]), names["inner"].__wrapped__
    for step in range(20):
        names["cfg"] = type(names["cfg"])(dt=0.1 * step)
        names["STEP"], names["W"][1], names["Z"] = step, -step, step + 1j
        assert kernel(x) == kernel(x=x, scale=2.0) == plain_with(plain, x, n=3, inner=inner)
    assert len(libraries()) == 2
    with pytest.raises(TypeError, match="takes 2 positional arguments but 3"):
        kernel(x, 2.0, 0.5)
    with pytest.raises(TypeError, match="STEP"):
        kernel(x, STEP=1)


def plain_with(function, *arguments, **sizes):
    names = function.__globals__ | sizes
    return type(function)(function.__code__, names, None, function.__defaults__)(*arguments)


def test_a_length_that_changes_gets_the_preconditions_of_an_argument(libraries):
    kernel, _, names = made("""
        N = 1
        @sl.kernel
        def inner(k: int) -> int:
            return k - N
        def first(x):
            y = np.zeros(N)
            for i in range(N):
                y[i] = x[i]
            return y
        @sl.kernel
        def f(x):
            return first(x) + inner(7)
    """)
    x = np.arange(9.0)
    for names["N"] in range(1, 10):
        assert kernel(x).tolist() == (x[: names["N"]] + 7 - names["N"]).tolist()
    assert len(libraries()) == 2
    names["N"] = 10
    with pytest.raises(sl.ContractError, match=r"len\(x\) >= 10"):
        kernel(x)


def test_a_value_that_must_be_known_is_compiled_in_each_time(libraries):
    kernel, plain, names = made("""
        AXIS, C = 0, 1.0
        @sl.kernel
        def f(x):
            return x.sum(axis=AXIS) * C
    """)
    x = np.arange(6.0).reshape(2, 3)
    for step in range(8):
        names.update(AXIS=step % 2, C=1.0 + step)
        assert kernel(x).tolist() == plain(x).tolist()
    assert len(libraries()) == 3


@pytest.mark.parametrize("head", ["x: InOut[f64, 3]", pytest.param("x", marks=only_in_full)])
def test_a_call_that_writes_a_global_that_it_reads_is_refused(head):
    kernel, _, names = made(f"""
        G = np.ones(3)
        @sl.kernel
        def f({head}):
            for i in range(1, 3):
                x[i] += G[i - 1]
    """)
    with pytest.raises(sl.ContractError, match="x is written, but overlaps G"):
        kernel(names["G"][:])
    assert names["G"].tolist() == [1, 1, 1]


def test_it_may_write_one_whose_shape_alone_it_uses():
    kernel, _, names = made("""
        G = np.ones(3)
        @sl.kernel
        def f(x):
            for i in range(G.shape[0]):
                x[i] += len(G)
    """)
    kernel(names["G"])
    kernel(names["G"])
    assert names["G"].tolist() == [7, 7, 7]


def test_a_strict_kernel_keeps_the_table_on_which_its_proof_rests():
    kernel, _, names = made("""
        ORDER = np.zeros(1000, int)
        @sl.kernel(strict=True)
        def f(x: InOut[i64, 4]):
            x[0] = x[ORDER[999]]
    """)
    with pytest.raises(sl.ContractError, match="overlaps the global ORDER"):
        kernel(names["ORDER"][-4:])
    names["ORDER"][999] = 4
    with pytest.raises(sl.CompileError):
        kernel(np.arange(4))


@pytest.mark.parametrize("head", ["f(x: In[f64, n]) -> f64", "f(x)"])
def test_gradients(head, libraries):
    kernel, _, names = made(f"""
        C, TABLE = 1.0, np.ones(1000)
        @sl.kernel
        def {head}:
            total = 0.0
            for i in range(len(x)):
                total += C * TABLE[i % 1000] * x[i] * x[i]
            return total
    """)
    gradient, x = sl.grad(kernel), np.arange(3.0)
    for step in range(1, 5):
        names["C"], names["TABLE"][2] = step / 2, step
        wanted = (2 * names["C"] * names["TABLE"][:3] * x).tolist()
        assert gradient(x)[0].tolist() == gradient(x=x)[0].tolist() == wanted
    assert gradient.reference(x)[0].tolist() == wanted
    assert len(libraries()) == 2


DERIVED = {
    "schedule": lambda kernel: sl.Schedule(kernel).split("i", 2),
    "compiled": lambda kernel: kernel.compile(),
    "emulated": lambda kernel: kernel.compile("cuda", emulate=True),
}


@pytest.mark.parametrize("how", DERIVED if FULL else ["schedule"])
def test_other_derived_kernels(how, libraries):
    kernel, _, names = made("""
        C = 1.0
        @sl.kernel
        def f(x: In[f64, n], y: Out[f64, n]):
            for i in range(n):
                y[i] = C * x[i]
    """)
    derived = DERIVED[how](kernel)
    for step in range(4):
        names["C"] = float(step + 1)
        assert derived(np.ones(3)).tolist() == [step + 1] * 3
    assert len(libraries()) == 2


def test_a_running_graph():
    kernel, _, names = made("""
        GAIN = 1.0
        @sl.kernel
        def f(x: f64) -> f64:
            return GAIN * x
    """)
    graph = sl.Graph()
    region = graph.region("all", hz=1)
    region.output("y", region.add(kernel, x=region.input("x", sl.Port(sl.f64))))
    runs = graph.start(), graph.start(reference=True)
    for gain in (1.0, 2.0, 3.0):
        names["GAIN"] = gain
        assert [run.step(x=2.0)["y"] for run in runs] == [2 * gain] * 2


def test_closures_that_are_passed_share_their_code_and_are_let_go(libraries):
    def scaled(c):
        def scale(v):
            return v * c

        return scale

    kernel, _, _ = made("@sl.kernel\ndef f(g, x):\n    return g(x)")
    alive = weakref.WeakSet()
    for step in range(50):
        alive.add(closure := scaled(float(step // 5)))
        assert kernel(closure, 2.0) == closure(2.0)
    assert len(libraries()) == 2
    assert len(alive) <= 3


def test_a_kernel_with_no_parameters_returns_an_array():
    kernel, _, _ = made("@sl.kernel\ndef f():\n    return np.arange(3.0)")
    assert kernel().tolist() == [0, 1, 2]


@only_in_full
@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "f4", "c8", "c16"])
def test_tables_and_numbers_of_each_type(dtype):
    kernel, plain, names = made(f"""
        TABLE, C = np.ones((60, 50), "{dtype}").T, np.dtype("{dtype}").type(1)
        @sl.kernel
        def f(k):
            return TABLE[k] * C, TABLE
    """)
    for step in range(3):
        names["TABLE"][2, step], names["C"] = step, np.dtype(dtype).type(step + 1)
        for found, wanted in zip(kernel(2), plain(2), strict=True):
            np.testing.assert_array_equal(found, wanted, strict=True)


def test_a_library_holds_its_tables(tmp_path):
    file = tmp_path / "tables.py"
    file.write_text(
        "import numpy as np, sureloop as sl\n"
        "TABLE = np.arange(1000) * 1001\n"
        "@sl.kernel\n"
        "def f(k: int) -> int:\n"
        "    return TABLE[k % 1000]\n"
    )
    assert main(["emit", str(file), "--out", str(tmp_path / "out")]) == 0
    assert any("998998" in path.read_text() for path in (tmp_path / "out").iterdir())
