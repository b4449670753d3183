"""The programs of examples/structures agree with Python, and do what they say."""

import os

import numpy as np
import pytest
import scipy.sparse
import scipy.spatial

from examples.structures import assembly, graphs, kd_tree, multigrid
from examples.structures.inputs import calls
from tests.objects.comparing import outcome

SMALL = calls(5)
FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"


@pytest.mark.parametrize("kernel", list(SMALL)[: None if FULL else 5], ids=lambda k: k.__name__)
def test_agrees_with_python(kernel):
    arguments = SMALL[kernel]()
    assert outcome(kernel, arguments) == outcome(kernel.__wrapped__, arguments)


def test_they_agree_with_scipy():
    points, queries = SMALL[kd_tree.nearest]()
    expected = scipy.spatial.KDTree(points).query(queries)[0]
    np.testing.assert_allclose(kd_tree.nearest.__wrapped__(points, queries), expected)
    starts, targets, weights, source = roads = SMALL[graphs.dijkstra]()
    graph = scipy.sparse.csr_array((weights, targets, starts))
    expected = scipy.sparse.csgraph.dijkstra(graph, indices=source)
    np.testing.assert_allclose(graphs.dijkstra.__wrapped__(*roads), expected)


def test_multigrid_converges():
    f = SMALL[multigrid.multigrid]()[0]
    u = multigrid.multigrid.__wrapped__(f, 8)
    laplacian = (
        u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
    ) * 32**2
    np.testing.assert_allclose(-laplacian, f[1:-1, 1:-1], atol=1e-6)


def test_the_laplacian_of_a_plane_is_zero_inside():
    corners, triangles = SMALL[assembly.assemble]()
    matrix = scipy.sparse.csr_array(assembly.assemble.__wrapped__(corners, triangles))
    flux = (matrix @ (corners @ [2, 3])).reshape(16, 16)
    assert abs(flux[1:-1, 1:-1]).max() < 1e-10 < abs(flux[0]).max()
