import os

import numpy as np
import pytest

import sureloop as sl
from tests.support import kernel_from, module_from, refusal_codes, statuses

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
X = np.array([1.0, 1e16, -1e16, 5.0])


def with_path(condition, body, numerics="exact", signature="(v: In[f64, n]) -> f64"):
    return module_from(f"""
        @sl.kernel
        def short{signature}:
            {body}

        @sl.kernel(numerics={numerics!r}, fast_paths={{{condition!r}: short}})
        def total(x: In[f64, n]) -> f64:
            n2 = 0.0
            for i in range(n):
                n2 += x[i]
            return n2
        """).total


def test_a_path_that_is_proved():
    total = with_path("n == 3", "assert n == 3; return 0.0 + v[0] + v[1] + v[2]")
    assert statuses(total, "equivalence") == {"proved"}
    assert [total(X[:n]) for n in range(5)] == [total.reference(X[:n]) for n in range(5)]
    assert sl.grad(total)(X[:3])[0].tolist() == [1, 1, 1]


def test_fast_numerics_take_a_path_that_agrees_over_the_reals():
    total = with_path("n == 3", "assert n == 3; return v[0] + (v[1] + v[2])", "fast")
    assert "over the reals" in str(total.check().facts) and statuses(total, "equivalence") == {
        "proved"
    }
    assert (total(X[:3]), total.reference(X[:3])) == (1, 0)
    exact = kernel_from("def f(x: In[f64, n]) -> f64:\n    return total(x)", total=total)
    assert exact(X[:3]) == 0


@pytest.mark.parametrize("size", [3, 200])
def test_a_path_that_differs_is_refused_with_its_callers(size):
    total = with_path(f"n == {size}", "assert n >= 3; return v[0] + (v[1] + v[2])")
    (refusal,) = total.check().diagnostics()
    assert (refusal.code, refusal.witness) == ("fast-path", {"n": size})
    with pytest.raises(sl.CompileError, match="replayed in Python"):
        kernel_from("def f(x: In[f64, n]) -> f64:\n    return total(x)", total=total)(X)


@pytest.mark.parametrize(
    ("condition", "status"), [("n > 1000000", "assumed"), *[("n > 1", "tested")] * FULL]
)
def test_a_path_that_is_not_proved_says_so(condition, status):
    total = with_path(condition, "return sum(v[i] for i in range(n)) if n != 2**40 else 0.0")
    assert statuses(total, "equivalence") == {status}


def test_arrays_that_are_written_or_returned():
    kernel = kernel_from("""
        @sl.kernel
        def two(u: InOut[f64, n]) -> Out[f64, m]:
            assert n == 2
            u[0], u[1] = u[0] + 1, u[1] + 1
            return np.ones(m)

        @sl.kernel(fast_paths={"1 < n < 3 and m % 2 == 0": two})
        def f(x: InOut[f64, n]) -> Out[f64, m]:
            x += 1
            return np.ones(m)
        """)
    assert statuses(kernel, "equivalence") == {"proved"}
    assert kernel(x := np.zeros(2), m=4).tolist() == [1] * 4 and x.tolist() == [1, 1]


def test_a_path_must_fit_its_kernel():
    assert refusal_codes(with_path("k == 3", "return 0.0")) == ["fast-path"]
    assert refusal_codes(with_path("n == 0", "return 0.0", signature="(v: In[f32, n]) -> f64")) == [
        "fast-path"
    ]
    assert "assertion" in refusal_codes(with_path("n < 2", "assert n == 1; return 0.0 + v[0]"))
    for condition in ("n", "x[0] > 0", "n % m == 0", "n = 3", "exit()"):
        with pytest.raises(ValueError, match="compares sizes"):
            with_path(condition, "return 0.0")
