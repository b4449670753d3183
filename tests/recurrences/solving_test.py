"""A recurrence gives the same bits in every legal order, compiled, and as loops by hand."""

import ast

import numpy as np
import pytest

import sureloop as sl
from sureloop.polyhedral import sets
from sureloop.testing import solving
from sureloop.testing.samples import draw_arguments
from tests.support import cases, kernel_from, module_from

# Each has its equations, and then plain loops that solve them.
SOLVED = """
@sl.recurrence
def f(a: In[f64, n, m], x: In[f64, m], y: Out[f64, n]):
    s = np.empty((n, m + 1))
    for i in range(n):
        y[i] = s[i, -1]
        for k in range(m):
            s[i, k + 1] = s[i, k] + a[i, k] * x[k]
        s[i, 0] = 0.0
def faces(a, x, y):
    for i in range(len(y)):
        y[i] = 0
        for k in range(len(x)):
            y[i] += a[i, k] * x[k]

@sl.recurrence
def f(x: In[f32, n], y: Out[f32, n]):
    for i in range(len(y)):
        y[i] = x[i] + (0.5 * y[i + 1] if i < n - 1 else 0)
def backwards(x, y):
    for i in reversed(range(len(x))):
        y[i] = x[i] + (0.5 * y[i + 1] if i < len(x) - 1 else 0)

@sl.recurrence
def f(x: In[f64, n, m], y: Out[f64, n, m]):
    for i in range(n):
        for j in range(m):
            if j == 0 or i == n - 1 or i == 0:
                y[i, j] = x[i, j]
            else:
                y[i, j] = y[i + 1, j - 1] * y[i - 1, j - 1] + x[i, j]
def columns_first(x, y):
    y[:] = x
    for j in range(1, x.shape[1]):
        y[1:-1, j] += y[2:, j - 1] * y[:-2, j - 1]

@sl.recurrence
def f(a: In[f64, n, n], b: In[f64, n], x: Out[f64, n]):
    for i in range(n):
        rest = b[i] - sum(a[i, k] * x[k] for k in range(i + 1, n))
        x[i] = rest / a[i, i]
def substitution(a, b, x):
    for i in reversed(range(len(b))):
        total = 0
        for k in range(i + 1, len(b)):
            total += a[i, k] * x[k]
        x[i] = (b[i] - total) / a[i, i]

@sl.recurrence
def f(x: In[f64, n], p: Out[f64, n + 1], v: Out[f64, n + 1]):
    for t in range(n):
        p[t + 1] = p[t] + v[t + 1]
    for t in range(1, n + 1):
        v[t] = v[t - 1] - p[t - 1] * x[t - 1]
    p[0] = 1.0
    v[0] = 0.0
def coupled(x, p, v):
    p[0], v[0] = 1, 0
    for t in range(len(x)):
        v[t + 1] = v[t] - p[t] * x[t]
        p[t + 1] = p[t] + v[t + 1]

@sl.recurrence
def f(u: InOut[f64, n + 2]):
    u.new[0] = u.old[0]
    u.new[-1] = u.old[-1]
    for i in range(1, n + 1):
        u.new[i] = u.old[i - 1] + u.old[i + 1]
def old_values(u):
    u[1:-1] = u[:-2] + u[2:]

@sl.recurrence
def f(u: InOut[f64, n + 2]):
    u.new[0] = u.old[0]
    u.new[-1] = u.old[-1]
    for i in range(1, n + 1):
        u.new[i] = u.new[i - 1] + u.old[i + 1]
def new_values(u):
    for i in range(1, len(u) - 1):
        u[i] = u[i - 1] + u[i + 1]

@sl.recurrence
def f(x: In[f64, 1], line: InOut[f64, n + 1], a: InOut[f64, 1], b: InOut[f64, 1]):
    for i in range(n + 1):
        line.new[i] = line.old[i - 1] if i else x[0]
    a.new[0] = b.old[0]
    b.new[0] = a.old[0]
def shift_and_swap(x, line, a, b):
    line[:] = [x[0], *line[:-1]]
    a[0], b[0] = b[0], a[0]

@sl.recurrence
def f(x: In[c128, 2 * n + 1], y: Out[c128, 2 * n + 1]):
    for i in range(1, 2 * n, 2):
        y[i] = y[i - 1] - y[i + 1]
    for i in range(2 * n, -1, -2):
        y[i] = x[i]
def strides(x, y):
    y[::2] = x[::2]
    y[1::2] = y[:-1:2] - y[2::2]

@sl.recurrence
def f(at: In[Index[n], n], x: In[f64, n], y: Out[f64, n]):
    s = np.empty((m + 1, n))
    for i in range(n):
        y[i] = s[m, i]
        s[0, i] = x[i]
        for t in range(m):
            s[t + 1, i] = s[t, at[i]] + s[t, i]
def gathers(at, x, y):
    y[:] = x
    for t in range(4):
        y += y[at]

@sl.recurrence
def f(x: In[f64, n], y: Out[f64, n, n]):
    for i in range(n):
        for j in range(n):
            if i >= j:
                y[i, j] = x[i]
            else:
                y[i, j] = max(y[i, k] - y[k + 1, j] for k in range(i, j))
def intervals(x, y):
    y[:] = x[:, None]
    for width in range(1, len(x)):
        for i in range(len(x) - width):
            y[i, i + width] = max(y[i, i : i + width] - y[i + 1 : i + width + 1, i + width])
"""


@pytest.mark.parametrize("source", cases(SOLVED))
def test_every_order_gives_the_bits_of_loops_by_hand(source):
    module = module_from(source)
    kernel, by_hand = module.f, list(vars(module).values())[-1]
    signature = kernel._snapshot.signature
    assert {f.kind: f.status for f in kernel.check().facts}["equations"] == "proved"
    for n in (0, 1, 7):
        sizes = {name: {"n": n, "m": 4}[name] for name in signature.sizes}
        free = {name: sizes[name] for name in signature.free_sizes}

        def results(run, sizes=sizes, **keywords):
            arguments = draw_arguments(signature, sizes, np.random.default_rng(1))
            with np.errstate(all="ignore"):
                run(**arguments, **keywords)
            return [array.tobytes() for array in arguments.values()]

        runs = [kernel, kernel.reference, *map(kernel.shuffled, range(20))]
        assert [results(run, **free) for run in runs] == [results(by_hand)] * len(runs)


def named(name):
    return module_from(next(case.values[0] for case in cases(SOLVED) if case.id == name)).f


def test_a_state_is_copied_only_if_no_order_updates_it_in_place():
    def copies(name):
        return len(named(name).check().kernels[0].effects.allocates)

    assert list(map(copies, ["old_values", "new_values", "shift_and_swap"])) == [1, 0, 1]


def test_shuffled_orders_differ(monkeypatch):
    orders, store = [], solving._Variable.__setitem__

    def noting(variable, index, value):
        orders[-1] += (index,)
        store(variable, index, value)

    monkeypatch.setattr(solving._Variable, "__setitem__", noting)
    for seed in range(5):
        orders.append(())
        named("old_values").shuffled(seed)(np.ones(9))
    assert len(set(orders)) == 5


def test_an_index_is_weak_whatever_it_is_computed_from():
    kernel = kernel_from("""
        @sl.recurrence
        def f(last: i64, x: In[f32, 1], y: Out[f64, 1]):
            for i in range(last, last + 1):
                y[0] = x[0] * i
    """)
    x = np.array([0.1], np.float32)
    assert kernel(3, x)[0] == kernel.reference(3, x)[0] == x[0] * 3


def test_a_generators_name_hides_a_global():
    kernel = kernel_from("""
        @sl.recurrence
        def f(y: Out[f64, 3]):
            y[0] = 1.0
            y[1] = sum(y[m] for m in (0, 2))
            y[2] = 2.0
    """)
    assert "may depend" in str(kernel.check())


def test_a_kernel_calls_a_recurrence_and_cuda_runs_one():
    caller = kernel_from(
        "def g(x: In[f32, n], y: Out[f32, n]):\n    f(x, y)\n    y *= 2", f=named("backwards")
    )
    x = np.ones(3, np.float32)
    assert caller(x).tolist() == caller.reference(x).tolist() == [3.5, 3, 2]
    assert named("backwards").compile(target="cuda", emulate=True)(x).tolist() == [1.75, 1.5, 1]


def test_a_precondition_is_assumed_and_checked():
    kernel = kernel_from("""
        @sl.recurrence
        def f(steps: int, y: Out[f64, n]):
            assert 0 < steps <= n
            for i in range(n):
                y[i] = 1.0 if i < steps else y[i - steps] * 2
    """)
    assert kernel(2, n=5).tolist() == [1, 1, 2, 2, 4]
    for run in (kernel, kernel.reference):
        with pytest.raises(sl.ContractError):
            run(0, n=5)


@pytest.mark.parametrize(
    "loops",
    [
        "for c in range(0, N, 1): run(0, c)",
        "for c in range(1, N, 1): run(0, N - 1 - c)",
        "for c in range(0, N + 1, 1): run(0, N - 1 - c)",
        "for c in range(0, N, 1):\n run(0, N - 1 - c)\nif N > 0: run(0, 0)",
        "for c in range(0, N, 1):\n for d in range(0, 2, 1): run(0, N - 1 - c)",
    ],
)
def test_a_wrong_order_from_isl_is_never_used(monkeypatch, loops):
    def answer(text):
        def ordered_loops(statements, dependences, facts):
            return ast.parse(text.replace("N", facts.raw.get_dim_name(sets.PARAMETER, 0))).body

        monkeypatch.setattr("sureloop.frontend.recurrences.loops.ordered_loops", ordered_loops)
        return [diagnostic.code for diagnostic in named("backwards").check().diagnostics()]

    assert answer("for c in range(0, N, 1): run(0, N - 1 - c)") == []
    assert answer(loops) == ["cycle"]
