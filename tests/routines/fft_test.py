"""The compiled transforms agree with NumPy's, to rounding."""

import numpy as np
import pytest

import sureloop as sl


@sl.kernel
def transforms(z):
    half = np.fft.rfft(z.real)
    return np.fft.fft(z), np.fft.ifft(z), half, np.fft.irfft(z, z.shape[-1])


@pytest.mark.parametrize("dtype", [np.complex128, np.complex64])
def test_every_kind_of_length(dtype):
    for n in [*range(1, 80), 97, 210, 961, 1009, 1024, 2 * 1009, 37 * 41, 10007, 2**15, 3**9]:
        for rows in (1, 19)[: 1 + (n < 2000)]:
            z = (np.random.default_rng(n).normal(size=(rows, n, 2)) @ [1, 1j]).astype(dtype)
            exact = transforms.__wrapped__(z.astype(np.clongdouble))
            for found, expected in zip(transforms(z), exact, strict=True):
                error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
                assert found.real.dtype == z.real.dtype and error < 5 * np.finfo(dtype).eps, n


def test_a_nan_stays_in_its_row():
    z = np.ones((5, 12), complex)
    z[2, 3] = np.nan
    for found in transforms(z):
        assert np.isnan(found).any(1).tolist() == [False, False, True, False, False]
