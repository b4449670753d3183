"""`check` refutes a frontend that reads a kernel wrongly, and excuses nothing but rounding."""

import json
import math
import os
from itertools import cycle, product

import numpy as np
import pytest

import sureloop as sl
from examples import classics, workloads
from examples.plain.inputs import calls
from sureloop.cli.main import main
from sureloop.frontend.library import reductions
from sureloop.frontend.numbers.arithmetic import Arithmetic
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.language.types import F32, F64, I32
from tests.support import kernel_from
from tests.support.sources import PRELUDE

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"

# What else the kernel computes, none of which excuses a fault.
BESIDE = ["math.sqrt(abs(x[0]))", "np.exp(x[0])", "np.sum(x)", "x[0]"]
KERNEL = """
@sl.kernel
def f(x: In[f64, n + 1], k: In[{type}, m], y: Out[f64, 1], out: Out[{result}, m]):
    y[0] = {beside}
    for i in range(m):
        out[i] = {value}
"""


def wrong_operator(method, meant, used):
    def plant(monkeypatch):
        real = getattr(Arithmetic, method)

        def wrong(self, name, *operands):
            is_planted = name == meant and "k[i]" in self.at.text
            return real(self, used if is_planted else name, *operands)

        monkeypatch.setattr(Arithmetic, method, wrong)

    return plant


def wrong_type(operator, type):
    def plant(monkeypatch):
        real = Arithmetic.binary

        def wrong(self, name, left, right):
            if name == operator and "k[i]" in self.at.text:
                left = self.convert(left, type)
            return real(self, name, left, right)

        monkeypatch.setattr(Arithmetic, "binary", wrong)

    return plant


FAULTS = {
    "an integer": ("i64", "i64", "k[i] - 3", wrong_operator("binary", "sub", "add")),
    "a float": ("f64", "f64", "np.exp(k[i] - 1e-7)", wrong_operator("binary", "sub", "add")),
    "a tie": (
        "f64",
        "i64",
        "k[i] > 0.5 or k[i] > -0.5 > k[0]",
        wrong_operator("compare", "gt", "ge"),
    ),
    "a byte that wraps": ("u8", "i64", "k[i] + 100", wrong_type("add", I32)),
    "a large integer": ("i64", "i64", "k[i] // 1", wrong_type("floordiv", F64)),
    "a lost precision": ("f64", "f64", "k[i] * 3", wrong_type("mul", F32)),
}


@pytest.fixture
def check(tmp_path, capsys):
    def run(source, name):
        (path := tmp_path / f"{name}.py").write_text(PRELUDE + source)
        status = main(["check", "--json", str(path)])
        (kernel,) = json.loads(capsys.readouterr().out)["kernels"]
        (fact,) = (fact for fact in kernel["facts"] if fact["kind"] == "agreement")
        return status, fact["status"], fact["code"]

    return run


@pytest.mark.parametrize(
    ("fault", "beside"), list(product(FAULTS, BESIDE) if FULL else zip(FAULTS, cycle(BESIDE)))
)
def test_a_planted_fault_is_refuted_whatever_else_rounds(check, monkeypatch, fault, beside):
    type, result, value, plant = FAULTS[fault]
    source = KERNEL.format(type=type, result=result, value=value, beside=beside)
    assert check(source, "right") == (0, "tested", None)
    plant(monkeypatch)
    assert check(source, "wrong") == (1, "refuted", "disagreement")


def agreement(source, *arguments):
    (fact,) = (f for f in kernel_from(source).check(*arguments).facts if f.kind == "agreement")
    return fact


def test_a_wrong_start_of_a_float_sum_is_refuted(monkeypatch):
    monkeypatch.setattr(reductions, "identity", lambda _, __, type: ir.Const(1e-9, type))
    fact = agreement("def f(x: In[f64, n]) -> f64: return np.sum(np.exp(x))")
    assert fact.status == "refuted" and fact.notes[0].startswith("the result is ")


def test_a_fault_that_only_an_empty_array_shows_is_refuted(monkeypatch):
    source, real = "def f(x): return np.sum(x) / max(len(x), 1)", Arithmetic.binary

    def by_the_length(self, name, left, right):
        lengths = [e for e in walk.subexpressions(right) if isinstance(e, ir.Var)]
        return real(self, name, left, lengths[0] if name == "div" else right)

    assert agreement(source, np.ones(3)).status == "tested"
    monkeypatch.setattr(Arithmetic, "binary", by_the_length)
    fact = agreement(source, np.ones(3))
    assert (fact.status, fact.witness) == ("refuted", {"x_len": 0})


def test_a_wrong_dtype_is_refuted_though_the_values_agree(monkeypatch):
    monkeypatch.setattr(reductions, "result_type", lambda *_: F64)
    fact = agreement("def f(a): return np.exp(a).sum(0)", np.ones((2, 3), np.float32))
    assert fact.status == "refuted" and "dtype of the result is float64" in fact.notes[0]


def test_a_wrong_shape_is_refuted(monkeypatch):
    monkeypatch.setattr(reductions, "axes_of", lambda *_: [1])
    fact = agreement("def f(a): return np.sqrt(a * 0).sum(0)", np.ones((2, 3)))
    assert fact.status == "refuted" and "shape of the result" in fact.notes[0]


def test_an_integer_is_refuted_though_rounding_decides_a_branch_on_every_input(monkeypatch):
    source = """
    def f(x: In[f64, n + 1], k: In[i32, 1], y: Out[f64, 1]) -> int:
        i = 0
        y[0] = 1 if np.exp(x[0]) > np.exp(x[0] * 1) else 2
        return k[i] // 2 - 3
    """
    wrong_operator("binary", "sub", "add")(monkeypatch)
    assert agreement(source).status == "refuted"


ROUNDED = [
    "x - x.mean()",
    "np.sum(x / np.sum(x)) == 1",
    "np.linalg.inv(np.outer(x, x) + np.diag(x * (x > 0)))",
    "np.linalg.det(np.outer(x, x)) == 0",
    "np.exp(np.log(abs(x))) == abs(x)",
    "np.floor(np.sum(x - x.mean()))",
    "1 / np.maximum(x, -x)",
    "((x + 1j * x[0]) * (x - 1j * x[0])).imag",
]


@pytest.mark.parametrize("dtype", [np.float32, *[np.float64, np.int16] * FULL])
@pytest.mark.parametrize("value", ROUNDED)
def test_what_rounding_decides_is_not_refuted(value, dtype):
    assert agreement(f"def f(x): return {value}", np.ones(3, dtype)).status != "refuted"


def examples():
    declared = (k for module in (classics, workloads) for k in vars(module).values())
    found = [(kernel, tuple) for kernel in declared if isinstance(kernel, sl.Kernel)]
    found += calls(lambda length: math.isqrt(min(length, 2000)) + 1).items()
    return [pytest.param(*pair, id=pair[0].__name__) for pair in found[:: 1 if FULL else 9]]


@pytest.mark.parametrize(("kernel", "arguments"), examples())
def test_no_example_is_refuted(kernel, arguments):
    assert kernel.check(*arguments()).ok
