"""The programs of examples/library.py agree with NumPy, and find what they look for."""

import numpy as np
import scipy.spatial.transform

from examples import library


def agreed(kernel, make):
    found, expected = kernel(*make()), kernel.__wrapped__(*make())
    np.testing.assert_allclose(found, expected, 1e-9, 1e-11)
    return found


def test_a_vortex_decays_at_its_known_rate():
    wave = np.sin(np.arange(16) * np.pi / 8)
    vortex = np.outer(wave, wave)
    found = agreed(library.vorticity, lambda: (vortex, 0.1, 0.01, 50))
    np.testing.assert_allclose(found, vortex * np.exp(-0.1), atol=1e-12)
    agreed(library.vorticity, lambda: (np.random.default_rng(0).random((16, 16)), 0.1, 0.01, 5))


def test_icp_finds_a_small_motion():
    cloud = np.random.default_rng(0).normal(size=(200, 3))
    turn = scipy.spatial.transform.Rotation.from_rotvec([0.05, -0.1, 0.02]).as_matrix()
    pose = agreed(library.icp, lambda: (cloud, cloud @ turn.T + 0.05, 20))
    np.testing.assert_allclose(pose, np.c_[turn, [0.05] * 3], atol=1e-9)


def test_the_particle_filter_beats_its_readings():
    rng = np.random.default_rng(0)
    path = np.cumsum(rng.normal(0, 0.1, 100))
    readings = path + rng.normal(0, 0.5, 100)
    found = agreed(
        library.particle_filter, lambda: (readings, 0.1, 0.5, 300, np.random.default_rng(1))
    )
    assert np.std(found - path) < 0.6 * np.std(readings - path)
