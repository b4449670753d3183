import os
import subprocess
import sys
from pathlib import Path

import pytest

from sureloop.build.toolchain import find_toolchain

DOUBLE = """
@sl.kernel
def double(x: InOut[f64, n]):
    for i in range(n):
        x[i] *= 2
"""


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("file", "name"), [("k.py", "k"), ("mes noyaux-é.py", "mes_noyaux_e"), ("2d.py", "lib2d")]
)
def test_the_name_comes_from_the_file(sureloop, write, file, name):
    assert sureloop("emit", write(DOUBLE, file), "--target", "cpp", "--out", "a/b").status == 0
    assert sorted(files("a/b")) == [f"{name}.cc", f"{name}.h", f"{name}.hpp"]
    assert f"sl_status {name}_double(" in Path(f"a/b/{name}.h").read_text()


def test_the_output_depends_on_neither_folder_nor_hash_seed(write):
    for seed in "12":
        file = write(DOUBLE, f"in{seed}/k.py").absolute()
        command = [sys.executable, "-m", "sureloop", "emit", file, "--out", seed]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
    assert files("1") == files("2")


def test_the_copied_runtime_has_what_the_source_includes(sureloop, write):
    assert sureloop("emit", write(DOUBLE), "--out", ".", "--runtime").status == 0
    sources = ["k.cc", "sureloop_runtime/src/c_entry.cc"]
    compiler = find_toolchain("sse2").command[0]
    flags = ["-std=c++20", "-fsyntax-only", "-Isureloop_runtime/include"]
    subprocess.run([compiler, *flags, *sources], check=True)


def test_the_instruction_set_chooses_the_vectors(sureloop, write):
    assert sureloop("emit", write(DOUBLE), "--out", ".", "--instruction-set", "avx2").status == 0
    assert "f64x4" in Path("k.cc").read_text()


def test_its_own_files_are_replaced_but_only_on_success(sureloop, write):
    sureloop("emit", write(DOUBLE), "--out", "out")
    before = files("out")
    wrong = DOUBLE.replace("x[i]", "x[i + 1]")
    result = sureloop("emit", write(wrong + wrong.replace("double", "other")), "--out", "out")
    assert (result.status, files("out")) == (1, before)
    assert result.err.count("error[out-of-bounds]") >= 2 and "k.py:13" in result.err
    assert sureloop("emit", write(DOUBLE.replace("2", "3")), "--out", "out").status == 0
    assert files("out") != before


def test_a_users_file_is_never_replaced(sureloop, write):
    write(DOUBLE)
    Path("k.cc").write_text("int main() {}")
    before = files(".")
    result = sureloop("emit", "k.py", "--out", ".")
    assert (result.status, files(".")) == (2, before)
    assert "k.cc exists, and sureloop did not write it" in result.err


@pytest.mark.parametrize(
    ("source", "words", "status", "message"),
    [
        (DOUBLE, ["--name", "a;b"], 2, "try a_b"),
        (DOUBLE, ["--name", ""], 2, "cannot start a name"),
        (DOUBLE, ["--out", "k.py"], 2, "Not a directory"),
        (DOUBLE + DOUBLE.replace("double", "doublé"), [], 1, "both be called k_double"),
        (DOUBLE.replace("double", "cast"), ["--name", "static"], 1, "reserves"),
    ],
)
def test_what_cannot_be_emitted(sureloop, write, source, words, status, message):
    result = sureloop("emit", write(source), "--out", "out", *words)
    assert result.status == status and message in result.err
    assert os.listdir() == ["k.py"]
