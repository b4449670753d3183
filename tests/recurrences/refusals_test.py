"""Each check of a recurrence refuses something, and says where."""

import textwrap

import numpy as np
import pytest

import sureloop as sl
from tests.support import kernel_from

HEAD = "@sl.recurrence\ndef f(x: In[f64, n], y: Out[f64, n], u: InOut[f64, 1]):\n"
KEPT = "\nu.new[0] = u.old[0]"
EACH = "for i in range(n): "


def kernel(body):
    return kernel_from(HEAD + textwrap.indent(body, "    "))


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (EACH + "y[i] = z[i]" + KEPT, "bad-equation", "z has no meaning"),
        (EACH + "y[i] = 0.0\nu.new[0] = i", "bad-equation", "i has no meaning"),
        (EACH + "y[i] += 1" + KEPT, "bad-equation", "not an equation"),
        (EACH + "x[i] = 1" + KEPT, "bad-equation", "no equation can define x"),
        ("t = 1\nt = 2", "bad-equation", "t already has a meaning"),
        (EACH + "y[i] = sum(x[i] for i in range(n))", "bad-equation", "i already has"),
        (EACH + "y[i * i] = 0.0" + KEPT, "bad-equation", "i * i says where"),
        ("if x[0] > 0: u.new[0] = 0.0", "bad-equation", "x[0] says where"),
        (EACH + "y[i, 0] = 1" + KEPT, "wrong-rank", "y has 1 axis"),
        ("y[:] = x" + KEPT, "wrong-rank", "y has 1 axis"),
        ("u.new[0] = np.sum(y)", "wrong-rank", "one cell at a time"),
        ("u[0] = 1.0", "bad-state", "old value and a new one"),
        ("u.old[0] = 1.0", "bad-state", "only read"),
        (EACH + "y[i] = x.old[i]" + KEPT, "bad-state", "x is not a state"),
        (EACH + "y[i] = x[i]", "never-defined", "u.new[0]"),
        ("for i in range(1, n): y[i] = x[i]" + KEPT, "never-defined", "y[0]\n.*when n = 1"),
        (EACH + "y[i // 2] = x[i]" + KEPT, "defined-twice", "y[0] is defined twice"),
        (EACH + "y[i] = x[i]" + KEPT + KEPT, "defined-twice", "the other is on line 4"),
        (EACH + "y[i] = y[i - 1]" + KEPT, "undefined-read", "reads y[-1].*n = 1, i = 0"),
        (EACH + "y[i] = x[i + 1]" + KEPT, "out-of-bounds", "x[i + 1]"),
        (EACH + "y[i] = x[i - 1] if i == 0 else 0.0" + KEPT, "out-of-bounds", "negative index"),
        ("for i in range(-1, n): y[i] = 0.0" + KEPT, "out-of-bounds", "negative index"),
        (EACH + "y[i] = u.old[i]" + KEPT, "out-of-bounds", "u.old[i]"),
        ("for i in range(n + 1): y[i] = 0.0" + KEPT, "out-of-bounds", "y[i]"),
        (EACH + "y[i] = y[i]" + KEPT, "cycle", "y[0] -> y[0]"),
        (EACH + "y[i] = y[i - 1] if i else y[n - 1] if n > 2 else 0.0" + KEPT, "cycle", "n = 3"),
        (EACH + "y[i] = u.new[0]\nu.new[0] = sum(y[k] for k in range(n))", "cycle", "u.new[0]"),
        (EACH + "y[i] = y[int(x[i])]" + KEPT, "cycle", "may depend on itself"),
    ],
)
def test_a_check_refuses(body, code, words):
    (diagnostic,) = kernel(body).check().diagnostics()
    assert diagnostic.code == code
    assert all(part in str(diagnostic) for part in words.split(".*"))


def test_a_long_cycle_is_shown_by_its_ends():
    source = """
        @sl.recurrence
        def f(y: Out[f64, 100]):
            for i in range(100):
                y[i] = y[(i + 1) % 100]
    """
    (note,) = kernel_from(source).check().diagnostics()[0].notes
    first, *_, last = note.removeprefix("each needs the next: ").split(" -> ")
    assert (first, note.count("->"), "..." in note) == (last, 6, True)


def test_a_read_that_the_data_choose_is_guarded():
    source = """
        @sl.recurrence
        def f(at: In[Index[4], 1], y: Out[f64, 1]):
            s = np.empty(4)
            y[0] = s[at[0]]
            for i in range(3):
                s[i] = i
    """
    assert kernel_from(source)(np.array([2])) == 2
    with pytest.raises(sl.GuardError):
        kernel_from(source)(np.array([3]))


@pytest.mark.parametrize("body", [EACH + "y[i] = y[i]", EACH + "y[0] = x[i]"])
def test_the_reference_stops_at_equations_with_no_one_solution(body):
    with pytest.raises(sl.CompileError, match=r"y\[\d\]"):
        kernel(body + KEPT).reference(np.ones(2), u=np.ones(1))
