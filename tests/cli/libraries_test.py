"""What `emit` adds for builds: versions, the freestanding profile, schedules and receipts."""

import ast
import ctypes
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sureloop as sl
from sureloop.build.toolchain import ARCHITECTURES
from sureloop.cli.kernel_files import load_kernel
from tests.support.building import as_array, compiler, freestanding_library

WAVES = """
@sl.kernel
def waves(x: In[f64, n], y: Out[f64, n]):
    t = np.sin(x) + np.exp(x) * np.cbrt(x)
    for i in range(n):
        y[i] = t[n - 1 - i] ** t[i] + y.shape[0] // int(x[i])
"""
EVERY_FUNCTION = """
@sl.kernel
def mix(x: In[f64, n], f: InOut[f32, n], k: InOut[i64, n], y: Out[f64, n]):
    y[:] = np.sin(x) + np.tan(x) + np.exp(x) + np.log1p(x) + np.arctan2(x, x) + np.tanh(x)
    for i in range(1, n):
        y[i] = np.floor(y[i - 1]) + np.ceil(x[i]) ** np.rint(x[i]) + np.sqrt(np.trunc(x[i]))
        f[i] = np.floor(f[i - 1]) + np.ceil(f[i]) + np.rint(f[i]) + np.trunc(f[i])
        k[i] = k[i - 1] // k[i] + int(y[i])
"""
ROUNDINGS = """
@sl.kernel
def rounded(x: In[f64, n], y: Out[f64, n, 4]):
    for i in range(n):
        y[i, 0], y[i, 1] = np.floor(x[i]), np.ceil(x[i])
        y[i, 2], y[i, 3] = np.rint(x[i]), np.trunc(x[i])
"""


def test_no_version_shares_code_with_another(sureloop, write):
    sureloop("emit", write(WAVES), "--out", ".", "--instruction-set", "x86-64", "--runtime")
    assert "f64x2" in Path("k.sse2.cc").read_text() and "f64x8" in Path("k.avx512.cc").read_text()
    assert not compiler(f"-march={ARCHITECTURES['avx512']}", "-S", "k.avx512.cc").returncode
    assembly = Path("k.avx512.s").read_text()
    assert "zmm" in assembly and ".weak\t_Z" not in assembly


@pytest.mark.parametrize(
    "flag",
    ["-ffast-math", "-ffinite-math-only", "-fno-signed-zeros", "-fsingle-precision-constant"],
)
def test_flags_that_would_change_the_bits_stop_the_build(sureloop, write, flag):
    sureloop("emit", write(ROUNDINGS), "--out", ".", "--runtime")
    assert "sureloop's kernels" in compiler(flag, "-fsyntax-only", "k.cc").stderr


def test_a_freestanding_library_links_with_nothing_and_rounds_as_numpy_does(sureloop, write):
    file = write(EVERY_FUNCTION + ROUNDINGS)
    assert sureloop("emit", file, "--out", ".", "--freestanding", "--runtime").status == 0
    library = freestanding_library("k.cc")
    x = np.array([0, 0.3, 0.5, 1, 1.5, 2.5, 2**52 - 0.5, 2**52 + 1, 1e300, 5e-324, np.inf])
    x = np.concatenate([x, -x])
    y = np.empty((len(x), 4))
    assert library.k_rounded(None, as_array(x), as_array(y)) == 0
    expected = np.stack([np.floor(x), np.ceil(x), np.rint(x), np.trunc(x)], axis=1)
    assert y.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("x[i] = len([1.0] * i + [2.0])", "needs the heap"),
        ("print(x[i])", "it prints"),
        ("t = np.zeros(int(x[i])); t[0] = 1; x[i] = t.sum()", "no bound on the size of t"),
    ],
)
def test_what_a_controller_cannot_run_is_refused(sureloop, write, body, why):
    file = write(f"@sl.kernel\ndef f(x: InOut[f64, n]):\n    for i in range(n):\n        {body}\n")
    for profile in ("--freestanding", "--serial"):
        refused = sureloop("emit", file, "--out", "out", profile)
        assert refused.status == 1 and why in refused.err and not Path("out").exists()
    assert sureloop("emit", file, "--out", "out").status == 0


def test_the_scratch_size_covers_the_largest_iteration_and_integer_arguments(sureloop, write):
    source = """
@sl.kernel
def f(x: InOut[f64, n], more: int, unused: int):
    assert more >= 0
    for i in range(n):
        t = np.zeros(i + more + 1)
        t[:] = x[i]
        t[0] = t.sum()
        x[i] = t.sum()
"""
    assert sureloop("emit", write(source), "--out", ".", "--freestanding", "--runtime").status == 0
    assert "size_t k_f_scratch_size(int64_t n, int64_t more);" in Path("k.h").read_text()
    assert not compiler("-shared", "k.cc", "-o", "k.so").returncode
    library = ctypes.CDLL(None, handle=ctypes._dlopen(str(Path("k.so").absolute()), os.RTLD_LAZY))
    assert 8800 <= library.k_f_scratch_size(*map(ctypes.c_int64, (1000, 100))) <= 8800 + 256


def test_strict_refuses_a_guard(sureloop, write):
    refused = sureloop("emit", write(WAVES), "--out", "out", "--strict")
    assert refused.status == 1 and "error[guard]" in refused.err


def test_a_receipt_has_the_hashes_of_what_went_in_and_out(sureloop, write):
    Path("lib").mkdir()
    Path("lib/constants.py").write_text("UNUSED = 1\n")
    file = write("import constants\n" + WAVES)
    sl.Schedule(load_kernel(write(WAVES, "plain.py"), "waves")).automatic().save("w.json")
    words = "--import-path", "lib", "--schedule", "w.json", "--ledger", "l.json"
    assert sureloop("emit", file, "--out", ".", "--receipt", "r.json", *words).status == 0
    receipt = json.loads(Path("r.json").read_text())
    assert receipt["schema"] == "sureloop.receipt/1"
    assert sorted(receipt["sources"]) == ["k.py", "lib/constants.py", "w.json"]
    assert sorted(receipt["generated"]) == ["k.cc", "k.h", "k.hpp"]
    for name, digest in (receipt["sources"] | receipt["generated"]).items():
        assert hashlib.sha256(Path(name).read_bytes()).hexdigest() == digest
    (kernel,) = receipt["kernels"]
    assert kernel["symbol"] == "k_waves" and "GuardError" in kernel["effects"]["may_fail"]
    assert {"conversion", "division"} <= {guard["kind"] for guard in kernel["guards"]}
    assert json.loads(Path("l.json").read_text())["kernels"][0]["name"] == "waves"


def test_a_report_never_replaces_an_input(sureloop, write):
    before = write(WAVES).read_bytes()
    assert sureloop("emit", "k.py", "--out", ".", "--receipt", "k.py").status == 2
    assert Path("k.py").read_bytes() == before


def test_a_schedule_file_shapes_the_code_and_must_fit(sureloop, write):
    file = write(ROUNDINGS)
    sl.Schedule(load_kernel(file, "rounded")).split("i", 4321).save("a.json")
    assert sureloop("emit", file, "--out", ".", "--schedule", "a.json").status == 0
    assert "4321" in Path("k.cc").read_text()
    text = Path("a.json").read_text()
    for other, message in [
        (text, "both schedules for rounded"),
        (text.replace("rounded", "gone"), "no such kernel"),
        (text[:-9], "is not JSON"),
    ]:
        Path("b.json").write_text(other)
        refused = sureloop("emit", file, "--out", ".", "--schedule=a.json", "--schedule=b.json")
        assert refused.status == 2 and message in refused.err


def test_every_file_is_the_same_under_any_hash_seed_and_locale(write):
    source = WAVES.replace("waves", "wävés") + ROUNDINGS.replace("4]):", '4]):\n    "Größe."')
    results = []
    for seed, locale in [("1", "C"), ("2", "C.UTF-8"), ("3", "tr_TR.ISO-8859-9")]:
        folder = write(source, f"{seed}/k.py").parent
        words = "--instruction-set=x86-64", "--python-module", "--receipt=r", "--ledger=l"
        settings = {"PYTHONHASHSEED": seed, "LC_ALL": locale, "PYTHONUTF8": "0"}
        command = [sys.executable, "-m", "sureloop", "emit", "k.py", "--out=.", *words]
        subprocess.run(command, cwd=folder, env=os.environ | settings, check=True)
        results.append({path.name: path.read_bytes() for path in folder.iterdir()})
    assert results[0] == results[1] == results[2] and len(results[0]) == 11


def test_a_docstring_stays_text_in_the_module_and_its_stub(sureloop, write):
    doc = '"}); """ */ \\ é\n#error'
    source = f"@sl.kernel\ndef f(y: Out[f64, m], by: c128 = 1j) -> int:\n    {doc!r}\n"
    source += "    y[:] = by.imag\n    return 1\n"
    assert sureloop("emit", write(source), "--out", ".", "--python-module").status == 0
    omitted, given = ast.parse(Path("k.pyi").read_bytes()).body[-2:]
    assert ast.get_docstring(given) == doc and "\n#error" not in Path("k.module.cc").read_text()
    assert ast.unparse(omitted.returns) == "tuple[int, _NDArray[_np.float64]]"
    assert [argument.arg for argument in omitted.args.kwonlyargs] == ["by", "m"]
