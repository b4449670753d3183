"""`check` refutes a wrong adjoint, and no right one."""

import os

import numpy as np
import pytest

import sureloop as sl
from sureloop.autodiff import rules, tapes
from sureloop.cli.main import main
from tests.support import kernel_from, statuses
from tests.support.float_programs import Writer
from tests.support.sources import PRELUDE

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"


def source(value, type="f64"):
    return f"@sl.kernel\ndef f(x: In[{type}, n], w: In[{type}, n]) -> {type}:\n    return {value}\n"


def verdict(value, type="f64"):
    (status,) = statuses(sl.grad(kernel_from(source(f"np.sum({value})", type))), "agreement")
    return status


def test_the_command_reports_a_planted_fault(tmp_path, monkeypatch, capsys):
    file = tmp_path / "model.py"
    file.write_text(f"{PRELUDE}{source('np.sum(np.sin(x) * w)')}slope = sl.grad(f)\n")
    assert main(["check", str(file)]) == 0
    assert "disagreement" not in "".join(capsys.readouterr())
    monkeypatch.setitem(rules.RULES, "sin", lambda g, r, a: (g * r,))
    assert main(["check", str(file)]) != 0
    report = "".join(capsys.readouterr())
    assert "refuted" in report and "the adjoint of f disagrees with finite differences" in report


@pytest.mark.parametrize(
    ("value", "type", "name", "rule"),
    [
        ("np.exp(x) * w", "f64", "exp", lambda g, r, a: (g * r * 1.0001,)),
        ("np.exp(x) * w", "f32", "exp", lambda g, r, a: (g * r * 1.05,)),
        ("np.exp(x) * w", "f64", "exp", lambda g, r, a: (g * np.nan,)),
        ("np.exp(x) * w", "f64", "exp", lambda g, r, a: (g * 0.0,)),
        ("np.log(x) * np.sqrt(w)", "f32", "log", lambda g, r, a: (g * a,)),
        ("np.arccosh(x)", "f64", "acosh", lambda g, r, a: (g / a,)),
        ("np.abs(x) + np.maximum(w, 0)", "f64", "abs", lambda g, r, a: (g,)),
        ("x * x + 1e-3 * np.tanh(w)", "f64", "tanh", lambda g, r, a: (g * (1 - r),)),
    ],
)
def test_a_wrong_rule_is_refuted(monkeypatch, value, type, name, rule):
    assert verdict(value, type) == "tested"
    monkeypatch.setitem(rules.RULES, name, rule)
    assert verdict(value, type) == "refuted"


def test_a_missing_tape_is_refuted(monkeypatch):
    assert verdict("np.prod(x)") == "tested"
    monkeypatch.setattr(tapes.Taping, "_changes", lambda *_: False)
    assert verdict("np.prod(x)") == "refuted"


@pytest.mark.parametrize("type", ["f32"] + ["f64"] * FULL)
@pytest.mark.parametrize(
    "value",
    [
        "np.abs(x * 3000 % 1 - 0.5)",
        "x - np.floor(x * 1e7) / 1e7",
        "np.where(np.sin(1e7 * x) > 0, x, -x)",
        "x + 1e-7 * np.sin(1e8 * x)",
        "(x + 1e20) - 1e20",
        "(x + 1e5) - 1e5 + w",
        "np.sqrt((x[:, None] - x) ** 2)",
        "np.maximum(x, x) + np.abs(w - w)",
        "np.tanh(1e6 * x) + 1 / w",
    ],
)
def test_kinks_jumps_and_rounding_refute_nothing(value, type):
    assert verdict(value, type) != "refuted"


@pytest.mark.parametrize("seed", range(60 if FULL else 1))
def test_a_random_programs_adjoint_is_not_refuted(seed):
    source = Writer(seed).source().replace("f64", "f32" if seed % 2 else "f64")
    assert statuses(sl.vjp(kernel_from(source)), "agreement") in ({"tested"}, {"assumed"}), source


def test_slopes_that_are_all_zero_show_nothing():
    assert verdict("np.floor(x)") == "assumed"


def test_one_input_is_not_a_test():
    kernel = kernel_from("""
        def f(x: In[f64, n], w: In[f64, m]) -> f64:
            assert n == 3 and m == 2 and x[0] > 1
            return x.sum() * w.sum()
        """)
    assert statuses(sl.grad(kernel), "agreement") == {"assumed"}
