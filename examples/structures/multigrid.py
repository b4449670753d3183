"""A recursive V-cycle for Poisson's equation, on a square of 2**k + 1 points along each side."""

import numpy as np

import sureloop as sl


def smooth(u, f, h):
    """Two sweeps of red-black Gauss-Seidel."""
    for sweep in range(4):
        for i in range(1, u.shape[0] - 1):
            for j in range(1 + (i + sweep + 1) % 2, u.shape[1] - 1, 2):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                u[i, j] = 0.25 * (around + h * h * f[i, j])


def coarse_residual(u, f, h):
    """By half weighting. The points beside the coarse ones have just been solved for."""
    coarse = np.zeros((u.shape[0] // 2 + 1, u.shape[1] // 2 + 1))
    around = u[1:-2:2, 2:-1:2] + u[3::2, 2:-1:2] + u[2:-1:2, 1:-2:2] + u[2:-1:2, 3::2]
    coarse[1:-1, 1:-1] = 0.5 * (f[2:-1:2, 2:-1:2] + (around - 4 * u[2:-1:2, 2:-1:2]) / (h * h))
    return coarse


def v_cycle(u, f, h):
    smooth(u, f, h)
    if len(u) <= 3:
        return
    residual = coarse_residual(u, f, h)
    error = np.zeros_like(residual)
    v_cycle(error, residual, 2 * h)
    u[::2, ::2] += error
    u[1::2, ::2] += 0.5 * (error[:-1] + error[1:])
    u[::2, 1::2] += 0.5 * (error[:, :-1] + error[:, 1:])
    u[1::2, 1::2] += 0.25 * (error[:-1, :-1] + error[:-1, 1:] + error[1:, :-1] + error[1:, 1:])
    smooth(u, f, h)


@sl.kernel
def multigrid(f, cycles):
    u = np.zeros_like(f)
    for _ in range(cycles):
        v_cycle(u, f, 1 / (len(f) - 1))
    return u
