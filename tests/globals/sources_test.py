"""The text that is compiled is that of the function which Python would run."""

import ast
import functools
import importlib.machinery
import importlib.util
import inspect
import linecache
import math
import os
import subprocess
import sys

import numpy as np
import pytest

import sureloop as sl
from tests.support.interpreting import interpreted


def load(path, loader=importlib.machinery.SourceFileLoader):
    spec = importlib.util.spec_from_file_location("own", path, loader=loader("own", str(path)))
    module = importlib.util.module_from_spec(spec)
    exec(spec.loader.source_to_code(path.read_bytes(), str(path)), vars(module))
    return module


def write(path, text):
    """As `cp -p` of an old file would."""
    path.write_text(text)
    os.utime(path, (1e9, 1e9))
    return path


TEXT = "def f(a, b=1.0):\n    return a - b * 0.0\ndef g(a):\n    return f(a)\n"


@pytest.mark.parametrize("name", ["f", "g"])
@pytest.mark.parametrize(
    ("old", "new"),
    [("-", "+"), ("0.0", "-0.0"), ("0.0", "0"), ("b=1.0", "*, b=1.0"), ("def f", "def f f")],
)
def test_a_function_edited_after_its_import_is_refused(tmp_path, name, old, new):
    module = load(path := write(tmp_path / "own.py", TEXT))
    write(path, TEXT.replace(old, new))
    with pytest.raises(sl.CompileError, match="has changed since"):
        interpreted(sl.kernel(getattr(module, name)))(1.0)


def test_what_was_read_before_an_edit_still_runs_and_so_does_the_new_import(tmp_path):
    before = load(path := write(tmp_path / "own.py", TEXT))
    assert interpreted(sl.kernel(before.f))(1.0) == 1
    after = load(write(path, TEXT.replace("0.0", "5.0")))
    assert interpreted(sl.kernel(before.g))(1.0) == 1
    assert interpreted(sl.kernel(after.g))(1.0) == -4


def test_programs_that_differ_only_in_their_line_breaks(tmp_path, monkeypatch):
    monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path / "cache"))
    text = (
        "def f(k: int) -> int:\n  s = 0\n  for v in range(k):\n    s += v\n{}\n{}s *= 2\n  return s"
    )
    for spaces in (("", "    "), ("  ", "  ")):
        module = load(write(tmp_path / "own.py", text.format(*spaces)))
        assert sl.kernel(module.f)(3) == module.f(3)


def test_a_notebook_compiles_each_statement_by_itself():
    text, names = "import math\ndef f(x):\n    return math.sqrt(x)\n", {}
    linecache.cache["<cell>"] = len(text), None, text.splitlines(keepends=True), "<cell>"
    for statement in ast.parse(text).body:
        exec(compile(ast.Module([statement], []), "<cell>", "exec"), names)
    assert interpreted(sl.kernel(names["f"]))(4.0) == 2


def test_a_module_that_an_import_hook_has_rewritten(tmp_path):
    class Hook(importlib.machinery.SourceFileLoader):
        def source_to_code(self, data, path):
            return compile(data.replace(b"return a", b"type(a); return a"), path, "exec")

    assert interpreted(sl.kernel(load(write(tmp_path / "own.py", TEXT), Hook).g))(3.0) == 3


def test_a_function_whose_asserts_pytest_has_rewritten():
    def f(x):
        assert x > 0
        return x

    assert interpreted(sl.kernel(f))(3.0) == 3


def calling(helper):
    def f(x):
        return helper(x)

    return interpreted(sl.kernel(f))


@sl.kernel
def halved(x):
    return x / 2


@pytest.mark.parametrize("wrapped", [np.sum, math.sqrt, abs, sl.parallel, halved])
def test_a_wrapper_is_not_what_it_wraps(wrapped):
    @functools.wraps(wrapped)
    def wrapper(x):
        return x + 100

    assert calling(wrapper)(4.0) == interpreted(sl.kernel(wrapper))(4.0) == 104
    with pytest.raises(sl.CompileError, match="cannot call"):
        calling(functools.update_wrapper(functools.partial(max, 9.0), wrapped))(4.0)


def test_a_wrapper_in_the_librarys_own_place(monkeypatch):
    @functools.wraps(np.cbrt)
    def wrapper(x):
        return x + 100

    monkeypatch.setattr(np, "cbrt", wrapper)
    assert calling(np.cbrt)(4.0) == 104


def test_a_wrapper_that_claims_other_parameters():
    def wrapper(a, b):
        return a - b

    wrapper.__signature__ = inspect.signature(lambda b, a: None)

    def f(x):
        return wrapper(x, 1.0)

    assert interpreted(sl.kernel(f))(4.0) == interpreted(sl.kernel(wrapper))(4.0, 1.0) == 3


def test_a_gradient_is_not_taken_for_its_kernel():
    with pytest.raises(sl.CompileError, match="derivative of a kernel with no signature"):
        calling(sl.grad(halved))(4.0)


FORKING = """\
import os, signal, sys, threading
import numpy as np, sureloop as sl

def check(c):
    def f(a):
        for i in range(1, len(a)):
            a[i] = a[i - 1] * c
    assert sl.kernel(f).check(np.ones(9)).ok

def stall(frame, event, _):
    place = frame.f_globals.get("__name__"), frame.f_code.co_name, event
    if place == ("sureloop.polyhedral.sets", *sys.argv[1:]) and not stalled.is_set():
        stalled.set()
        forked.wait(1)

stalled, forked = threading.Event(), threading.Event()
threading.setprofile(stall)
threading.Thread(target=check, args=[0.5]).start()
assert stalled.wait(300)
if not (child := os.fork()):
    signal.alarm(120)
    check(1.5)
    os._exit(0)
forked.set()
sys.exit(os.waitpid(child, 0)[1])
"""


@pytest.mark.parametrize("place", [("<module>", "call"), ("budget", "return")])
def test_a_child_that_is_forked_while_another_thread_holds_a_lock(tmp_path, place):
    """That of a module which it is importing, or isl's."""
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "SURELOOP_CACHE": str(tmp_path)}
    command = [sys.executable, write(tmp_path / "forking.py", FORKING), *place]
    subprocess.run(command, env=os.environ | environment, check=True)
