"""Whatever a kernel reads from outside, a call sees what Python would see at that moment."""

import gc
import os
import textwrap
import weakref

import numpy as np
import pytest

import sureloop as sl
from tests.support import kernel_from
from tests.support.interpreting import interpreted

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
OPENING = """\
import collections, enum, functools, math, types
Pair = collections.namedtuple("Pair", "a b")
def same(v): return v
def negated(v): return -v
def scaled(c):
    def scale(v): return v * c
    return scale
"""
# What comes before the kernel, what it returns, and each change in turn.
CASES = {
    "a float": ("C = 0.5", "x * C", "C = 2.0", "C = 3", "C = np.float32(0.1)", "C = 1j"),
    "a signed zero": ("C = 0.0", "math.copysign(x, C)", "C = -0.0", "C = np.nan", "C = -np.nan"),
    "a NumPy scalar": ("C = np.int8(3)", "x * C", "C = np.int8(3)", "C = np.int8(4)"),
    "a flag": ("C = True", "x if C else -x", "C = False", "C = True"),
    "a string": ("C = 'a'", "x if C == 'a' else -x", "C = 'b'"),
    "a dtype": ("C = np.float32", "C(x / 3)", "C = np.float64"),
    "an enum": ("E = enum.IntEnum('E', 'a b'); C = E.a", "x * C", "C = E.b"),
    "a table": ("C = np.ones(2)", "x * C.sum()", "C[1] = 5", "C = np.ones(3)", "C = C.view('u8')"),
    "a table's shape": ("C = np.ones((2, 3))", "x * C.shape[0]", "C.resize(3, 2)"),
    "a view's base": ("B = np.ones((3, 3)); C = B[::2, ::-1]", "x * C[1, 0]", "B[2, 2] = 7"),
    "a transpose": ("C = np.ones((2, 2))", "x * C.T[0, 1]", "C[1, 0] = 4"),
    "an array with no axes": ("C = np.array(2.0)", "x * C", "C[()] = 3", "C[()] = 4"),
    "a swapped table": ("C = np.ones(2, '>f8')", "x * C[0]", "C[0] = 3"),
    "a list": ("C = [1.0, 2.0]", "x * C[-1]", "C[1] = 3.0", "C.append(4.0)", "C.reverse()"),
    "a list in a tuple": ("C = (1, [2.0])", "x * C[1][0]", "C[1][0] = 5.0"),
    "tables in a list": ("C = [np.ones(1)]", "x * C[0][0]", "C[0][0] = 2", "C[0] = np.zeros(1)"),
    "a named tuple": ("C = Pair(1.0, 2.0)", "x * C.b", "C = Pair(1.0, 3.0)", "C = Pair(1.0, 4.0)"),
    "a module's": (
        "C = types.ModuleType('m'); C.a = 2.0",
        "x * C.a",
        "C.a = 3.0",
        "C = Pair(4, 5)",
    ),
    "an object's": (
        "C = types.SimpleNamespace(a=types.SimpleNamespace(b=2.0))",
        "x * C.a.b",
        "C.a.b = 3.0",
        "C.a = types.SimpleNamespace(b=4.0)",
    ),
    "a class's": ("class K: a = 2.0\nC = K()", "x * C.a", "K.a = 3.0", "C.a = 4.0"),
    "a dict's, by attribute": (
        "class K(dict): __getattr__ = dict.__getitem__\nC = K(a=2.0)",
        "x * C.a",
        "C['a'] = 3.0",
    ),
    "a property": (
        "class K:\n  a = 1.0\n  b = property(lambda k: np.full(2, k.a))\nC = K()",
        "x * C.b[0]",
        "C.a = 2.0",
    ),
    "a function's": ("same.a = 2.0", "same(x) * same.a", "same.a = 3.0"),
    "a builtin": ("", "abs(-x)", "abs = same", "del abs"),
    "a helper": ("h = same", "h(x)", "h = negated", "h = np.sqrt", "h = sl.kernel(negated)"),
    "a helper's helper": ("h = same\ndef g(v): return h(v)", "g(x)", "h = negated"),
    "a helper's global": ("C = 2.0\ndef h(v): return v * C", "h(x)", "C = 3.0"),
    "a helper's code": ("", "same(x)", "same.__code__ = negated.__code__"),
    "one helper by two names": ("g = h = same", "g(x) + 3 * h(x)", "h = negated", "g = negated"),
    "a closure": (
        "h = scaled(2.0)",
        "h(x)",
        "h = scaled(3.0)",
        "h.__closure__[0].cell_contents = 4",
    ),
    "a default": ("def h(v, c=2.0): return v * c", "h(x)", "h.__defaults__ = (3.0,)"),
    "a default list": ("C = [2.0]\ndef h(v, c=C): return v * c[0]", "h(x)", "C[0] = 3.0"),
    "a keyword's default": (
        "def h(v, *, c=2.0): return v * c",
        "h(x)",
        "h.__kwdefaults__['c'] = 3",
    ),
    "a declared callee's": (
        "C = 2.0\n@sl.kernel\ndef h(v: float) -> float: return v * C",
        "h(x)",
        "C = 3.0",
    ),
    "its own code": ("def g(x): return x + 5", "x", "f.__wrapped__.__code__ = g.__code__"),
}


def made(before, value, head="def f(x):"):
    """A kernel, and a function that runs statements among its globals."""
    text = f"{OPENING}{textwrap.dedent(before)}\n@sl.kernel\n{head}\n    return {value}\n"
    kernel = kernel_from(text)
    return kernel, lambda change: exec(change, kernel.__wrapped__.__globals__)


def assert_follows(call, kernel, run, changes, *arguments):
    for change in ("", *changes):
        run(change)
        for _ in range(2):
            assert repr(call(*arguments)) == repr(kernel.__wrapped__(*arguments)), change


@pytest.mark.parametrize("case", CASES)
def test_the_new_value_counts(case):
    before, value, *changes = CASES[case]
    kernel, run = made(before, value)
    assert_follows(interpreted(kernel), kernel, run, changes, 2.0)


@pytest.mark.parametrize("case", CASES if FULL else ["a list in a tuple"])
def test_it_counts_in_compiled_code(case):
    before, value, *changes = CASES[case]
    kernel, run = made(before, value)
    assert_follows(kernel, kernel, run, changes, 2.0)


def test_a_name_that_is_deleted_and_defined_again():
    kernel, run = made("C = 2.0", "x * C", "def f(x: float) -> float:")
    assert kernel(1.0) == 2
    run("del C")
    with pytest.raises(sl.CompileError, match="C is not defined"):
        kernel(1.0)
    run("C = 2.0")
    assert kernel(1.0) == 2


def test_the_kernels_own_defaults():
    kernel, run = made("", "x * c * d", "def f(x, c=2.0, *, d=1.0):")
    changes = "f.__wrapped__.__defaults__ = (3.0,)", "f.__wrapped__.__kwdefaults__ = {'d': 5.0}"
    assert_follows(interpreted(kernel), kernel, run, changes, 2.0)


def test_a_function_that_is_passed_has_globals_too():
    kernel, run = made("C = 2.0\ndef h(v): return v * C", "g[0](x)", "def f(g, x):")
    given = (kernel.__wrapped__.__globals__["h"],)
    assert_follows(interpreted(kernel), kernel, run, ["C = 3.0"], given, 2.0)


def test_the_ledger_and_the_reference_follow():
    kernel, run = made("C = 1", "x[C]", "def f(x: In[f64, 2]) -> float:")
    assert kernel.check().ok and kernel.reference(np.arange(2.0)) == 1
    run("C = 2")
    assert not kernel.check().ok
    run("C = 0")
    assert kernel.reference(np.arange(2.0)) == 0


def test_the_reference_sees_what_a_call_stores_to_a_global():
    kernel = kernel_from("G = np.ones(2)\ndef f(x):\n    x[0] = 5\n    return G[0]")
    assert kernel.reference(kernel.__wrapped__.__globals__["G"]) == 5


def test_graphs_whose_operators_differ_in_a_global_have_different_hashes():
    kernel, run = made("def h(p): return p.a", "x * h(C)", "def f(x: f64) -> f64:")
    run("C = Pair(1.0, 2.0)")
    graph = sl.Graph()
    region = graph.region("all", hz=1)
    region.output("y", region.add(kernel, x=region.input("x", sl.Port(sl.f64))))
    before = graph.hash()
    run("C = collections.namedtuple('Pair', 'b a')(1.0, 2.0)")
    assert graph.hash() != before


@pytest.mark.parametrize(
    "before",
    [
        "class K(dict): __missing__ = lambda self, k: 7.0\nC = K()",
        "class K(list): __getitem__ = lambda self, k: 7.0\nC = K([2.0])",
        "class K(int): __rmul__ = lambda self, other: 7.0\nC = [K(2)]",
    ],
)
def test_a_global_with_operators_of_its_own_is_refused(before):
    kernel, _ = made(before, "x * C[0]")
    with pytest.raises(sl.CompileError, match="a K"):
        kernel(1.0)


def test_a_value_that_is_never_the_same_twice_is_refused():
    before = "class K:\n  g = property(lambda _: sl.kernel(same))\nC = K()"
    kernel, _ = made(before, "C.g(x)", "def f(x: float) -> float:")
    with pytest.raises(sl.ContractError, match="different each time"):
        kernel(1.0)


def test_a_kernel_that_has_watched_its_globals_can_be_collected():
    kernel, run = made("", "same(x)", "def f(x: float) -> float:")
    kernel.check(), kernel.reference(1.0)
    alive = weakref.ref(kernel)
    run("del f")
    del kernel, run
    gc.collect()
    assert alive() is None
