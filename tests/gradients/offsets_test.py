"""A maximum gets no derivative just when it cancels out of the results."""

import numpy as np
import pytest

import sureloop as sl
from sureloop.frontend.translate import translate
from sureloop.ir import walk
from tests.gradients.differences import assert_matches_differences
from tests.support import kernel_from

ROWS = """
def f(x: In[f64, 3, 4], heat: f64, z: Out[f64, 3, 4]):
    carried = 0.0
    for i in range(3):
        top = x[i].max()
        e = np.exp(x[i] - top)
        {}
"""
CANCELLING = [
    "z[i] = e / e.sum()",
    "z[i] = x[i] - top - np.log(e.sum())",
    "z[i] = top + np.log(np.sum(e * x[i] ** 2))",
    "z[i] = top + heat * np.log(np.exp((x[i] - top) / heat).sum())",
    "e /= e.sum(); z[i] = np.sin(e)",
    "z[i] = np.where(x[i] > 0.5, -e, 0.0) / e[1]",
    "z[i] = e * np.exp(top)",
]
LASTING = [
    "z[i] = e",
    "z[i] = e / (e.sum() + 1)",
    "z[i] = e * e / e.sum()",
    "z[i] = top - np.log(e.sum())",
    "z[i] = top + np.log(np.exp((x[i] - top) / heat).sum())",
    "z[i] = top + 2 * np.log(np.exp((x[i] - top) / 3).sum())",
    "z[i] = (i + 1) * top + np.log(e.sum())",
    "e[1:] /= e.sum(); z[i] = e",
    "e[:3] /= e.sum(); z[i] = e",
    "e[0] = 1; z[i] = e / e.sum()",
    "z[i] = np.where(x[i] > 0.5, top, 0.0) - top",
    "z[i] = np.where(x[i] > 0.5, e, 1.0) / e[1]",
    "z[i] = top - carried; carried = top",
    "for j in range(4): e[j] = e[j] / e[0]\n        z[i] = e",
    "for j in range(4): e *= e[j]\n        z[i] = e / np.exp(x[i, 0] - top)",
    "if x[i, 0] > 0.5: e /= e.sum()\n        z[i] = e",
]


@pytest.mark.parametrize("ending", CANCELLING + LASTING)
def test_ties_are_counted_unless_the_maximum_cancels(ending):
    kernel = kernel_from(ROWS.format(ending))
    arguments = {"x": np.random.default_rng(3).uniform(0.1, 0.9, (3, 4)), "heat": 0.7}
    assert_matches_differences(kernel, arguments, lambda adjoint: adjoint.reference)
    arrays = walk.declared_arrays(translate(sl.vjp(kernel)._snapshot).body)
    assert any(array.name == "ties" for array in arrays) == (ending in LASTING)
