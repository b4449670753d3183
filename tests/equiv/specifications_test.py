"""`spec=`: each kernel is proved, and with its planted bug it gets a counterexample."""

import re

import numpy as np
import pytest

import sureloop as sl
from sureloop.equiv.proof import Proof
from tests.support import cases, kernel_from, module_from

SOFTMAX = "lambda x: np.exp(x - x.max()) / np.exp(x - x.max()).sum()"

# A remark `# bug: old -> new` says what to plant in its line.
SPECIFIED = f"""
@sl.kernel(spec=lambda a, b: a @ b)
def tiled_product(a: In[f64, n, nnz], b: In[f64, nnz, m], c: Out[f64, n, m]):
    c[:] = 0
    for ii in range(0, n, 4):
        for kk in range(0, nnz, 8):
            for i in range(ii, min(ii + 4, n)):
                for k in range(kk, min(kk + 8, nnz)):  # bug: kk + 8 -> kk + 7
                    for j in range(m):
                        c[i, j] += a[i, k] * b[k, j]

@sl.kernel(spec={SOFTMAX})
def online_softmax(x: In[f32, n], y: Out[f32, n]):
    top, total = f32(-np.inf), f32(0)
    for i in range(n):
        new = max(top, x[i])
        total = total * np.exp(top - new) + np.exp(x[i] - new)  # bug: * np.exp(top - new) ->
        top = new
    for i in range(n):
        y[i] = np.exp(x[i] - top) / total

@sl.kernel(spec=lambda x: np.log(np.exp(x).sum(axis=1)))
def branching_log_sum_exp(x: In[f64, m, n + 1], y: Out[f64, m]):
    for r in range(m):
        top, total = x[r, 0], 1.0
        for i in range(1, n + 1):
            if x[r, i] > top:
                total = total * math.exp(top - x[r, i]) + 1  # bug: + 1 -> + 0
                top = x[r, i]
            else:
                total += math.exp(x[r, i] - top)
        y[r] = top + math.log(total)

@sl.kernel(spec={SOFTMAX})
def blocked_softmax(x: In[f64, n], y: Out[f64, n]):
    top, total = -np.inf, 0.0
    for start in range(0, n, 4):
        new = top
        for i in range(start, min(start + 4, n)):
            new = max(new, x[i])
        total *= np.exp(top - new)  # bug: *= -> = total + 0 *
        for i in range(start, min(start + 4, n)):
            total += np.exp(x[i] - new)
        top = new
    y[:] = np.exp(x - top) / total

def attention(q, k, v):
    weights = np.exp(k @ q)
    return weights / weights.sum() @ v
@sl.kernel(spec=attention)
def streamed_attention(q: In[f64, m], k: In[f64, n + 1, m], v: In[f64, n + 1, m], o: Out[f64, m]):
    top, total = -np.inf, 0.0
    o[:] = 0
    for i in range(n + 1):
        score = 0.0
        for d in range(m):
            score += q[d] * k[i, d]
        new = max(top, score)
        total = total * np.exp(top - new) + np.exp(score - new)
        for d in range(m):
            o[d] = o[d] * np.exp(top - new) + np.exp(score - new) * v[i, d]  # bug: v[i -> v[0
        top = new
    o /= total

@sl.kernel(spec=lambda x: ((x - x.mean()) ** 2).mean())
def welford(x: In[f64, n]) -> f64:
    mean, squares = 0.0, 0.0
    for i in range(n):
        delta = x[i] - mean
        mean += delta / (i + 1)
        squares += delta * (x[i] - mean)  # bug: (x[i] - mean) -> delta
    return squares / n

@sl.kernel(spec=lambda x: (x.mean(axis=0), x.var(axis=0, ddof=1)))
def counted_welford(x: In[f64, n + 2, m], means: Out[f64, m], variances: Out[f64, m]):
    for j in range(m):
        count, mean, squares = 0, 0.0, 0.0
        for value in x[:, j]:
            count += 1
            delta = value - mean
            mean += delta / count
            squares += delta * (value - mean)
        means[j], variances[j] = mean, squares / (count - 1)  # bug: (count - 1) -> count

@sl.kernel(spec=lambda x, y: ((x - x.mean()) * (y - y.mean())).sum())
def online_covariance(x: In[f64, n], y: In[f64, n]) -> f64:
    a = b = c = 0.0
    for i in range(n):
        dx = x[i] - a
        a += dx / (i + 1)
        b += (y[i] - b) / (i + 1)  # bug: (i + 1) -> (i + 2)
        c += dx * (y[i] - b)
    return c

@sl.kernel(spec=lambda a, b, x: (a @ b) @ x)
def reassociated(a: In[f64, n, m], b: In[f64, m, m], x: In[f64, m]) -> Out[f64, n]:
    return a @ (b @ x)  # bug: b @ x -> x @ b

@sl.kernel(spec=lambda x, y: ((x[:, None] - y[None]) ** 2).sum(axis=2))
def distances(x: In[f64, n, nnz], y: In[f64, m, nnz], d: Out[f64, n, m]):
    d[:] = (x * x).sum(axis=1)[:, None] + (y * y).sum(axis=1) - 2 * (x @ y.T)  # bug: 2 * ->

@sl.kernel(spec=lambda x: (x - x.mean()) / np.sqrt(x.var() + 1e-5))
def normalise(x: InOut[f64, n]):
    first = second = 0.0
    for i in range(n):
        first += x[i]
        second += x[i] * x[i]
    x[:] = (x - first / n) / math.sqrt(second / n - (first / n) ** 2 + 1e-5)  # bug: ** 2 ->

@sl.kernel(spec=np.dot)
def unrolled_dot(x: In[f64, n], y: In[f64, n]) -> f64:
    even = odd = 0.0
    for i in range(n // 2):
        even += x[2 * i] * y[2 * i]
        odd += x[2 * i + 1] * y[2 * i + 1]
    return even + odd + (x[n - 1] * y[n - 1] if n % 2 else 0.0)  # bug: n % 2 -> n == 1

def in_place(x, y):
    y[:] = np.cumsum(x)
@sl.kernel(spec=in_place)
def running_sum(x: In[f64, n], y: Out[f64, n]):
    total = 0.0
    for i in range(n):
        total += x[i]
        y[i] = total  # bug: total -> total - x[i]
"""


def spec_fact(source):
    (fact,) = (fact for fact in kernel_from(source).check().facts if fact.kind == "spec")
    return fact


def with_bug(source):
    line, old, new = re.search(r"(.*)  # bug: (.*) -> ?(.*)", source).groups()
    before, _, after = line.rpartition(old)
    return source.replace(line, before + new + after)


@pytest.mark.parametrize("source", cases(SPECIFIED))
@pytest.mark.one_in(2)
def test_a_kernel_is_proved_equal_to_its_formula(source):
    assert spec_fact(source).status == "proved"


@pytest.mark.parametrize("source", cases(SPECIFIED))
def test_a_planted_bug_gets_a_replayed_counterexample(source):
    fact = spec_fact(with_bug(source))
    assert (fact.status, fact.code) == ("refuted", "spec") and "replayed in Python" in fact.notes


@pytest.mark.parametrize("source", cases(SPECIFIED))
def test_no_planted_bug_is_proved_when_no_input_is_tried(source, monkeypatch):
    monkeypatch.setattr("sureloop.equiv.counterexamples.Search.confirmed", lambda *_: None)
    monkeypatch.setattr("sureloop.equiv.proof.prove", lambda *_: iter([Proof()] * 2))
    assert spec_fact(with_bug(source) + "  # unsearched").status == "assumed"


DOUBLED = "@sl.kernel(spec={})\ndef f(x: In[f64, n], y: Out[f64, n]):\n    y[:] = 2 * x"


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("lambda: 1", "returns y"),
        ("lambda x: (x, x, x)[:2] and open(x)", "open"),
        ("lambda x: np.zeros(len(x) + 2)", "returns y"),
    ],
)
def test_a_formula_that_does_not_fit_is_refused(formula, cause):
    with pytest.raises(sl.CompileError, match=f"(?s)the specification of f is refused.*{cause}"):
        kernel_from(DOUBLED.format(formula))(np.ones(3), np.ones(3))


def test_a_kernel_that_differs_never_runs_and_nor_does_its_caller():
    caller = "\n@sl.kernel\ndef g(x: In[f64, n], y: Out[f64, n]):\n    f(x, y)"
    module, y = module_from(DOUBLED.format("lambda x: 3 * x") + caller), np.zeros(3)
    for kernel in (module.f, module.g):
        with pytest.raises(sl.CompileError, match="in its specification"):
            kernel(np.ones(3), y)
    assert not y.any()


def test_a_global_of_the_formula_counts_as_it_is_now():
    kernel, y = kernel_from("SCALE = 2\n" + DOUBLED.format("lambda x: SCALE * x")), np.zeros(3)
    kernel(np.ones(3), y)
    assert y.tolist() == [2, 2, 2]
    kernel.__wrapped__.__globals__["SCALE"] = 3
    with pytest.raises(sl.CompileError, match="in its specification"):
        kernel(np.ones(3), y)


@pytest.mark.parametrize(
    "formula", ["lambda x: x * (2 + 1e-9)", "lambda x: 2 * x + (len(x) == 100_000)"]
)
def test_a_difference_that_no_small_input_shows_is_not_proved(formula):
    assert spec_fact(DOUBLED.format(formula)).status in ("tested", "refuted")


def test_it_needs_a_function_and_a_signature():
    with pytest.raises(TypeError, match="spec is a function"):
        sl.kernel(spec="a @ b")
    with pytest.raises(TypeError, match="needs a signature"):
        sl.kernel(spec=np.sum)(lambda x: x.sum())
