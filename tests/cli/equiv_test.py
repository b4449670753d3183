import json

import pytest

KERNELS = """
@sl.kernel
def twice(x: In[f64, n], y: Out[f64, n]):
    y[:] = 2 * x

@sl.kernel
def added(v: In[f64, n], w: Out[f64, n]):
    w[:] = v + v

@sl.kernel
def thirds(x: In[f64, n], y: Out[f64, n]):
    y[:] = x / 3 * 6

@sl.kernel(numerics="fast")
def loose(x: In[f64, n], y: Out[f64, n]):
    y[:] = 2 * x

@sl.kernel
def narrow(x: In[f32, n], y: Out[f32, n]):
    y[:] = 2 * x

@sl.kernel
def wrong(x: In[f64, n], y: Out[f64, n]):
    y[n] = 0

@sl.kernel
def plain(x, y):
    y[:] = 2 * x
"""


@pytest.mark.parametrize(
    ("words", "status", "shown"),
    [
        (["added"], 0, "proved: twice and added agree bit for bit for all sizes"),
        (["thirds"], 1, "replayed in Python"),
        (["thirds", "--reals"], 0, "not their rounding"),
        (["narrow"], 2, "but narrow takes (In[f32, n], Out[f32, n])"),
        (["absent"], 2, "has no kernel absent"),
        (["wrong"], 1, "error[out-of-bounds]"),
        (["plain"], 1, "error[no-signature]"),
    ],
)
def test_a_verdict(sureloop, write, words, status, shown):
    result = sureloop("equiv", write(KERNELS), "twice", *words)
    assert result.status == status and shown in result.out + result.err


def test_fast_numerics_on_one_side_leave_it_undecided(sureloop, write):
    result = sureloop("equiv", write(KERNELS), "twice", "loose", "--json")
    verdict = json.loads(result.out)
    assert (result.status, verdict["verdict"], verdict["sizes_tried_up_to"]) == (3, "undecided", 16)
    assert "fast numerics" in verdict["notes"][0]
