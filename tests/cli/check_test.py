import json
import subprocess
import sys
from pathlib import Path

import pytest

from sureloop.cli import check

COPY = """
@sl.kernel
def copy(x: In[f64, n], y: Out[f64, n]):
    for i in range(n):
        y[i] = x[i]
"""
SHIFT = COPY.replace("copy", "shift").replace("x[i]", "x[i + 1]")
PICK = """
@sl.kernel
def pick(x: In[f64, n], at: In[i64, 1]) -> f64:
    return x[at[0]]
"""


def names(result):
    return [kernel["name"] for kernel in json.loads(result.out)["kernels"]]


def test_a_sound_file(sureloop, write):
    result = sureloop("check", write(COPY), "--strict")
    assert (result.status, result.err) == (0, "")
    assert result.out.startswith("copy: 3 proved, 1 tested\n")


def test_json_has_the_witness_and_nothing_that_the_file_prints(sureloop, write):
    result = sureloop("check", "--json", write(SHIFT + "print('hello')"))
    ledger = json.loads(result.out)
    assert (result.status, ledger["schema"], result.err) == (1, "sureloop.ledger/1", "hello\n")
    (fact,) = (f for f in ledger["kernels"][0]["facts"] if f["status"] == "refuted")
    assert (fact["file"], fact["line"], fact["witness"]) == ("k.py", 8, {"n": 1, "i": 0})


def test_one_run_reports_every_kernel(sureloop, write):
    others = "@sl.kernel\ndef bare(x: In): pass\nwaiting = sl.kernel(lambda: ...)\n"
    result = sureloop("check", write(SHIFT + others + COPY))
    assert result.status == 1 and "copy: 3 proved" in result.out
    for code in ("out-of-bounds", "bad-signature", "unsupported"):
        assert result.out.count(f"error[{code}]") == 1


def test_strict_fails_on_a_guard(sureloop, write):
    assert sureloop("check", write(PICK)).status == 0
    result = sureloop("check", "k.py", "--strict")
    assert result.status == 1 and result.out.count("error[guard]") == 1


def test_undecided_is_3_unless_something_is_refuted(sureloop, write):
    unknown = """
@sl.kernel
def squares(y: InOut[f64, 1000]):
    for i in sl.parallel(10):
        y[i**3] = 1
"""
    result = sureloop("check", write(unknown))
    assert result.status == 3 and "1 undecided" in result.out
    assert sureloop("check", write(unknown + SHIFT)).status == 1


def test_a_callee_is_listed_and_refused_once(sureloop, write):
    caller = "@sl.kernel\ndef caller(x: In[f64, n], y: Out[f64, n]):\n    shift(x, y)\n"
    assert names(sureloop("check", write(SHIFT + caller), "--json")) == ["shift", "caller"]
    assert sureloop("check", "k.py").out.count("error[") == 1


def test_kernels_are_named_by_their_variables(sureloop, write):
    factory = "def make():" + COPY.replace("\n", "\n    ") + "return copy\n"
    file = write(factory + "one, two = make(), make()\n" + PICK + "alias = pick\n")
    assert names(sureloop("check", file, "--json")) == ["one", "two", "pick"]


@pytest.mark.parametrize(
    ("helper", "statement"),
    [
        ("deep/beside.py", "from beside import shift"),
        ("from_here/above.py", "from from_here.above import shift"),
        ("deep/__init__.py", "from . import shift"),
    ],
)
def test_an_imported_kernel_is_not_the_files_own(sureloop, write, helper, statement):
    write(SHIFT, helper)
    result = sureloop("check", write(statement + COPY, "deep/k.py"), "--json")
    assert (result.status, names(result)) == (0, ["copy"])


def test_each_file_gets_the_helper_beside_it(sureloop, write):
    for step in "01":
        write(f"STEP = {step}", f"in{step}/helper.py")
        write("from helper import STEP" + COPY.replace("x[i]", "x[i + STEP]"), f"in{step}/k.py")
    result = sureloop("check", "in0/k.py", "in1/k.py")
    assert result.status == 1 and result.out.count("error[") == 1


def test_a_file_may_have_a_modules_name_and_its_main_does_not_run(sureloop, write):
    file = write(COPY + "if __name__ == '__main__': 1 / 0", "json.py")
    assert sureloop("check", file).status == 0
    assert sys.modules["json"] is json


def test_a_script_that_calls_a_refused_kernel_still_has_a_ledger(sureloop, write):
    result = sureloop("check", write(COPY + SHIFT + "shift(np.ones(3))"), "--json")
    assert (result.status, names(result)) == (1, ["copy", "shift"])
    assert "later kernels are not listed" in result.err


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("    ", "\t").rstrip().encode(),
        lambda text: text.replace("import numpy as np", "# coding: latin-1").encode() + b"# \xe9",
    ],
    ids=["bom", "crlf", "cr", "tabs", "latin-1"],
)
def test_a_file_as_users_save_it(sureloop, write, save):
    file = write(COPY + SHIFT, "mes noyaux/d'été 1.py")
    clean = sureloop("check", file, "--json")
    file.write_bytes(save(file.read_text()))
    assert sureloop("check", file, "--json") == clean and clean.status == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read k.py: No such file"),
        (b"", "no kernels in k.py"),
        (b"x = 1\ndef f(:", "line 2"),
        ("x = 1".encode("utf-16"), "k.py is not valid Python"),
        (b"x = '\xe9'", "utf-8"),
        (b"x = 1\n1 / 0", "line 2, in <module>"),
        (b"import absent_module", "No module named 'absent_module'"),
        (b"raise SystemExit(0)", "SystemExit"),
    ],
)
def test_a_file_that_cannot_be_used(sureloop, content, message):
    if content is not None:
        Path("k.py").write_bytes(content)
    result = sureloop("check", "k.py")
    assert (result.status, result.out) == (2, "")
    assert message.lower() in result.err.lower() and "kernel_files" not in result.err


def test_a_fault_of_our_own_is_not_a_verdict(sureloop, write, monkeypatch):
    monkeypatch.setattr(check, "joint_ledger", lambda _: 1 / 0)
    assert sureloop("check", write(COPY)).status == 3


@pytest.mark.parametrize(
    ("words", "status"), [([], 2), (["--help"], 0), (["prove"], 2), (["check", "k.py"], 1)]
)
def test_as_a_process(write, words, status):
    write(SHIFT)
    result = subprocess.run([sys.executable, "-m", "sureloop", *words], capture_output=True)
    assert result.returncode == status and b"Traceback" not in result.stderr
