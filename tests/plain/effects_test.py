"""Stores happen when and where Python's do, and views share memory as NumPy's do."""

import collections

import numpy as np
import pytest

import sureloop as sl
from sureloop.api import compilation
from sureloop.frontend.building.facts import Facts
from sureloop.fusion.blending import blend_masked_stores
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from tests.plain.comparing import assert_alike
from tests.support import cases, kernel_from, module_from, refusal_codes, statuses
from tests.support.interpreting import interpreted

bump = module_from("def bump(x):\n    x[0] += 100\n    return 1.0").bump
Functions = collections.namedtuple("Functions", "step mean")
NAMES = {"bump": bump, "FUNCTIONS": Functions(bump, bump)}

PROGRAMS = """
    def a_field_that_is_spelt_like_a_method(x):
        functions = FUNCTIONS
        return x[0] + functions.mean(x)

    def any_of_a_list_makes_every_item(x):
        return any([bump(x) > 0 for _ in range(3)]), all([bump(x) < 0 for _ in x])

    def any_of_a_generator_stops(x):
        return any(bump(x) > 0 for _ in range(3))

    def sum_reads_its_start_after_a_list(x):
        return sum([bump(x) for _ in range(2)], x[0])

    def sum_reads_its_start_before_a_generator(x):
        return sum((bump(x) for _ in range(2)), x[0])

    def sum_reads_an_array_before_its_start(x):
        return sum(x * 2, bump(x))

    def a_field_may_store(x):
        functions = FUNCTIONS
        return x[0] + functions.step(x)

    def a_mask_is_read_again_after_a_store(x):
        y = x + 1
        x[x / 2 > 1] = y[x / 2 > 1] = 0.0
        return y

    def an_index_array_with_no_axes_copies(x):
        rows = x.reshape(2, -1)
        row = rows[np.array(1)]
        row[0] = 99.0
        rows[np.array(0)] = 7.0
        return row

    def a_cast_may_make_a_length_negative(x):
        return len(np.arange(np.int8(np.uint8(len(x) * 25))))

    def an_array_is_halved_in_a_loop(x):
        for _ in range(2):
            x = x[::2] + x[1::2]
        return x
"""


@pytest.mark.parametrize("source", cases(PROGRAMS))
def test_as_python(source):
    kernel, ours, theirs = kernel_from(source, **NAMES), np.arange(8.0), np.arange(8.0)
    assert_alike((interpreted(kernel)(ours), ours), (kernel.__wrapped__(theirs), theirs))


REFUSED = """
    def a_start_that_stores(x):
        return sum((v for v in x * 2), bump(x))

    def changed(x):
        x[0] += 1
        return x
    def a_list_whose_items_change_each_other(x):
        return sum([changed(x) for _ in x])

    def a_ravel_of_what_may_have_gaps(x):
        v = x[:4] * 1
        for _ in range(len(x) // 4):
            v = (x + 1)[::2]
        v.ravel()[0] = 9
        return v[0]
"""


@pytest.mark.parametrize("source", cases(REFUSED))
def test_an_order_that_cannot_be_followed_is_refused(source):
    with pytest.raises(sl.CompileError, match=r"error\[unsupported\]"):
        interpreted(kernel_from(source, **NAMES))(np.arange(8.0))


@pytest.mark.parametrize(
    "result", ["any([x[i] > 0 for i in index])", "x.reshape(2, -1)[index, :0]"]
)
def test_an_index_is_checked_although_no_result_needs_its_cell(result):
    kernel = kernel_from(f"def f(x, index): return {result}")
    with pytest.raises(sl.GuardError, match="out of bounds"):
        interpreted(kernel)(np.ones(4), np.array([1, 9]))


@pytest.mark.parametrize(("intent", "is_blended"), [("InOut", False), ("Out", True)])
def test_a_masked_store_leaves_the_other_cells_of_an_argument_alone(intent, is_blended):
    kernel = kernel_from(f"""
        def paint(y: {intent}[f64, n], labels: In[i64, n]):
            {"y[:] = 0" if intent == "Out" else "pass"}
            y[labels == 1] = 1
    """)
    body = blend_masked_stores(compilation.checked(kernel._snapshot, ()).function.body)
    assert any(isinstance(s, ir.If) for s in walk.statements(body)) != is_blended


def test_the_checker_confirms_that_an_overlapping_store_needs_no_copy(monkeypatch):
    source = "def shift(a: InOut[f64, n, m]):\n    for i in range(1, n): a[i] = a[i - 1, ::-1]"
    assert statuses(kernel_from(source), "alias") == {"proved"}
    monkeypatch.setattr(Facts, "rule_out", lambda self, rows: len(list(rows)) > 2)
    assert refusal_codes(kernel_from(source.replace("i - 1", "i"))) == ["overlapping-arguments"]


@pytest.mark.parametrize("made", ["(x + 1).T", "x + 1", "x[1:] - x[:-1]"])
def test_results_do_not_share_a_reshape_that_numpy_may_copy(made):
    kernel = kernel_from(f"def f(x):\n    t = {made}\n    return t, t.reshape(-1)")
    x = np.asfortranarray(np.ones((3, 4))) if ".T" not in made else np.ones((3, 4))
    assert not np.shares_memory(*kernel.__wrapped__(x))
    with pytest.raises(sl.CompileError, match="would show whether a reshape of t is a view"):
        interpreted(kernel)(x)


def test_results_share_a_reshape_that_numpy_never_copies():
    kernel = kernel_from("def f(n):\n    t = np.zeros((n, 4))\n    return t, t.ravel()")
    assert_alike(interpreted(kernel)(3), kernel.__wrapped__(3))
