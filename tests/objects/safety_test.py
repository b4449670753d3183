"""What containers, recursion and tasks are refused or stopped for, and what the ledger says."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import sureloop as sl
from sureloop.cli.main import main
from tests.objects.comparing import program
from tests.support import cases, kernel_from, marks, module_from, statuses

REFUSED = """
def first_of_a_set(ints):
    for v in set(ints):  # error: set-order
        return v

def floats_of_a_set(ints):
    total = 0.0
    for v in {v / 3 for v in ints}:  # error: set-order
        total += v
    return total

def listed_set(ints):
    return list(set(ints))  # error: set-order

def shared_list(ints):
    found = []
    for i in sl.parallel(len(ints)):
        found.append(ints[i])  # undecided: race
    return found

def shared_dict(ints):
    found = {}
    for i in sl.parallel(len(ints)):
        found[i] = ints[i]  # undecided: race
    return found

def fill(part):
    part[:] = 1
def overlapping_tasks(ints):
    with sl.tasks() as tasks:
        tasks.spawn(fill, ints[:5])
        tasks.spawn(fill, ints[4:])

def fill(part):
    part[:] = 1
def reads_a_leased_cell(ints):
    with sl.tasks() as tasks:
        tasks.spawn(fill, ints[:5])
        first = ints[0]
    return first

def halves(x):
    if len(x) > 1:
        with sl.tasks() as tasks:
            tasks.spawn(halves, x[: len(x) // 2 + 1])
            tasks.spawn(halves, x[len(x) // 2 :])
    x[0] = 0
def overlapping_recursion(ints):
    halves(ints)

TABLE = [1, 2]
def changes_a_global(ints):
    TABLE.append(ints[0])  # error: read-only

def returns_bits(ints):
    return ints.view(np.float64)  # error: unsupported

def returns_named_bits(ints):
    bits = ints.view(np.float64)
    return bits[1:]  # error: unsupported

def list_as_key(ints):
    return {[ints[0]]: 1}  # error: unsupported
"""


@pytest.mark.parametrize("source", cases(REFUSED))
def test_refused(source):
    with pytest.raises(sl.CompileError) as caught:
        sl.kernel(program(source)[0])(np.arange(10))
    first = caught.value.diagnostics[0]
    for line, kind, code in marks(source):
        assert first.code.endswith(code) and (kind != "error" or first.position.line == line)
    if not marks(source):
        assert first.code == "race" and first.witness


STOPPED = """
def nan_key(x):
    return len({x[0] * np.nan: 1, 2.0: 2})

def nan_sorted(x):
    return sorted([v * np.nan for v in x])

def nan_in_list(x):
    return x[0] * np.nan in [v * np.nan for v in x]

def inexact_key(x):
    return len({x[0]: 1, 2**53 + len(x): 2})
"""


@pytest.mark.parametrize("source", cases(STOPPED))
def test_what_identity_or_rounding_would_decide_raises(source):
    with pytest.raises(ValueError, match="NaN|exact") as caught:
        sl.kernel(program(source)[0])(np.ones(3))
    assert isinstance(caught.value, sl.GuardError | sl.ContractError)


def down(k):
    return down(k - 1) + 1 if k else 0


@sl.kernel
def depths(counts):
    for i in sl.parallel(len(counts)):
        counts[i] = down(counts[i])


def test_recursion_never_overruns_a_stack():
    caught = []

    def run():
        with pytest.raises(RecursionError):
            depths(np.full(64, -1))
        caught.append(True)

    run()
    old = threading.stack_size(256 << 10)
    (thread := threading.Thread(target=run)).start()
    threading.stack_size(old)
    thread.join()
    depths(counts := np.arange(200))
    assert caught == [True, True] and counts.tolist() == list(range(200))


def run_python(*words, **more):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, *words]
    return subprocess.run(command, env=environment, capture_output=True, text=True, **more)


GROWING = """
import resource, sureloop as sl
@sl.kernel
def grow(count):
    items, table = [], {}
    while len(items) != count:
        items.append((count, 1.0, 2.0, 3.0, 4.0, 5.0))
    return len(items)
grow(3), grow(4), grow(5)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20), -1))
try:
    grow(-1)
except MemoryError:
    print("stopped", grow(7))
"""


def test_growth_past_memory_raises(tmp_path):
    (tmp_path / "growing.py").write_text(GROWING)
    done = run_python(tmp_path / "growing.py")
    assert done.stdout == "stopped 7\n", done.stderr


def test_source_is_found_where_python_keeps_it():
    text = "import sureloop as sl\n@sl.kernel\ndef f(x):\n    return x + 1\nprint(f(1))"
    assert run_python("-c", text).stdout == "2\n"
    exec("def f(x):\n    return x + 1", names := {})
    with pytest.raises(sl.CompileError, match="file"):
        sl.kernel(names["f"])(1)


DECLARED = {
    "lists": "items = [x[0]]\n    items.append(x[1])\n    y[:] = x * items[k % 2]",
    "prints": "print(k)\n    y[:] = x",
    "recursion": "y[:] = x * down(k)",
}


def declared(name):
    head = "def kernel(k: int, x: In[f64, 4], y: Out[f64, 4]):"
    return f"@sl.kernel\n{head}\n    {DECLARED[name]}\n"


@pytest.mark.parametrize("name", DECLARED)
def test_other_targets_refuse_by_line(name, tmp_path, capsys):
    kernel = kernel_from(declared(name), down=down)
    with pytest.raises(sl.CompileError) as caught:
        kernel.compile(target="cuda", emulate=True)
    assert caught.value.diagnostics[0].position.line == 3
    head = "import sureloop as sl\nfrom sureloop import *\ndef down(k): return k and down(k - 1)\n"
    (path := tmp_path / "k.py").write_text(head + declared(name))
    assert main(["emit", str(path), "--out", str(tmp_path), "--freestanding"]) == 1
    assert "k.py:6" in "".join(capsys.readouterr())


def test_a_gradient_refuses_by_line():
    with pytest.raises(sl.CompileError) as caught:
        sl.vjp(kernel_from(declared("lists"))).compile()
    assert caught.value.diagnostics[0].position.line == 3


def test_an_index_into_a_list_is_proved_or_guarded():
    source = """
    def kernel(x: In[f64, n], k: int) -> float:
        items = [v for v in x if v > 0]
        return %s
    """
    assert statuses(kernel_from(source % "items[k]"), "bounds") >= {"guarded"}
    within = kernel_from(source % "sum(items[i] for i in range(len(items)))")
    assert statuses(within, "bounds") == {"proved"}


def test_a_kernel_is_a_method():
    made = module_from("""
    class Filter:
        def __init__(self):
            self.state, self.count = np.zeros(2), 0
        @sl.kernel
        def step(self, z):
            self.state += 0.5 * (z - self.state)
            self.count += 1
            return self.state.sum()
    """).Filter()
    assert [made.step(np.ones(2)) for _ in range(2)] == [1, 1.5] and made.count == 2


def test_a_declared_kernel_calls_itself():
    kernel = kernel_from("""
    @sl.kernel
    def total(x: In[f64, n]) -> float:
        if n < 3:
            return x.sum()
        return total(x[: n // 2]) + total(x[n // 2 :])
    """)
    assert kernel(np.arange(11.0)) == 55


def test_a_function_that_we_lack_is_refused_at_the_users_line():
    import scipy.signal

    kernel = kernel_from("def f(x):\n    return scipy.signal.hilbert(x)", scipy=scipy)
    with pytest.raises(sl.CompileError, match=r"scipy\.signal\.hilbert") as caught:
        kernel(np.ones(4))
    assert caught.value.diagnostics[0].position.line == 2
