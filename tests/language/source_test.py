"""A kernel's file, as editors save it."""

import importlib.util

import numpy as np
import pytest

import sureloop as sl

TEXT = """\
import sureloop as sl
n = sl.sizes("n")
def größe(v):
    return 2 * v  # é
@sl.kernel
def good(x: sl.In[sl.f64, n], y: sl.Out[sl.f64, n]):
    for i in range(n):
        y[i] = größe(x[i])
@sl.kernel
def bad(x: sl.In[sl.f64, n]) -> float:
    return größe(x[0])
"""
SAVED = {
    "plain": TEXT.encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "tabs": TEXT.replace("    ", "\t").encode(),
    "no last newline": TEXT.rstrip().encode(),
    "latin-1": f"# coding: latin-1\n{TEXT}".encode("latin-1"),
    "form feed": TEXT.replace("# é", "# \f").encode(),
}


def load(path):
    spec = importlib.util.spec_from_file_location("kernels", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("how", SAVED)
def test_same_result(how, tmp_path):
    path = tmp_path / 'my "kernels" é.py'
    path.write_bytes(SAVED[how])
    module = load(path)
    assert module.good(np.arange(3.0)).tolist() == [0, 2, 4]
    (diagnostic,) = module.bad.check().diagnostics()
    assert diagnostic.position.text == "x[0]"


def test_a_helper_edited_after_its_import(tmp_path):
    path = tmp_path / "kernels.py"
    path.write_text(TEXT, "utf-8")
    module = load(path)
    path.write_text(TEXT.replace("2 * v", "30 * v"), "utf-8")
    assert module.good(np.arange(3.0)).tolist() == module.größe(np.arange(3.0)).tolist()


def test_a_function_with_no_file():
    names = {}
    exec(TEXT, names)
    with pytest.raises(sl.CompileError, match="cannot find"):
        names["good"](np.arange(3.0))
