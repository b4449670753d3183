"""Kernels that can be split, each with a call. An array is split unless it is `Whole`."""

from dataclasses import dataclass

import numpy as np

import sureloop as sl
from examples import workloads
from examples.patterns import relaxation
from examples.plain import fields
from sureloop import In, Index, InOut, Out, c128, f32, f64, i32

n, m, k = sl.sizes("n m k")


@dataclass
class Whole:
    cells: np.ndarray


@dataclass
class Along:
    cells: np.ndarray
    axes: tuple[int, ...]


@sl.kernel
def maxwell(pulse: In[f64, k], ex: InOut[f64, n, m], ey: InOut[f64, n, m], hz: InOut[f64, n, m]):
    assert n > 0
    for t in range(k):
        for j in range(m):
            ey[0, j] = pulse[t]
        for i in range(1, n):
            for j in range(m):
                ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
        for i in range(n):
            for j in range(1, m):
                ex[i, j] -= 0.5 * (hz[i, j] - hz[i, j - 1])
        for i in range(n - 1):
            for j in range(m - 1):
                hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])


@sl.kernel
def staggered(steps: int, depth: In[f64, n], height: InOut[f64, n], speed: InOut[f64, n + 1]):
    for t in range(steps):
        for i in range(n - 1, 0, -1):
            speed[i] -= 0.1 * (height[i] - height[i - 1])
        for i in range(n):
            height[i] -= 0.1 * depth[i] * (speed[i + 1] - speed[i]) + 1e-3 * (t - i)


@sl.kernel
def insulated(end: f64, dt: f64, u: InOut[f64, n, m]) -> int:
    assert n >= 3 and m >= 3
    time, steps, new = 0.0, 0, np.empty((n, m))
    while time < end:
        for i in range(1, n - 1):
            for j in range(1, m - 1):
                new[i, j] = u[i, j] + dt * (u[i - 1, j] + u[i + 1, j + 1] - 2 * u[i, j - 1])
        u[1:-1, 1:-1] = new[1:-1, 1:-1]
        for j in range(m):
            u[0, j] = u[1, j]
            u[n - 1, j] = u[n - 2, j]
        time += dt
        steps += 1
    return steps


@sl.kernel
def filtered(radius: int, weight: In[f32, 9], x: In[f32, n, m], y: Out[f32, n, m]):
    assert 0 <= radius <= 4
    for i in range(n):
        for j in range(m):
            total = f32(0)
            for d in range(-radius, radius + 1):
                total += weight[d + 4] * x[min(max(i + d, 0), n - 1), j]
            y[i, j] = total


@sl.kernel
def sandpile(steps: int, kind: In[Index[k], n], rate: In[i32, k], grains: InOut[i32, n]):
    for _ in range(steps):
        falls = grains // 2
        for i in range(1, n - 1):
            grains[i] += rate[kind[i]] * (falls[i - 1] + falls[i + 1]) - 2 * falls[i]


@sl.kernel
def schroedinger(steps: int, dt: c128, psi: InOut[c128, n]):
    for _ in range(steps):
        psi[1:-1] += dt * (psi[2:] - 2 * psi[1:-1] + psi[:-2])


@sl.kernel
def red_black(steps: int, u: InOut[f64, n + 2, n + 2]):
    for _ in range(steps):
        relaxation.red_black_sor(1.5, u)


@sl.kernel
def leapfrog(now, steps):
    before = now.copy()
    for _ in range(steps):
        before[1:-1] = 2 * now[1:-1] - before[1:-1] + 0.2 * (now[2:] - 2 * now[1:-1] + now[:-2])
        now, before = before, now
    return now + before


@sl.kernel
def ring(steps, u):
    for _ in range(steps):
        old = u.copy()
        for i in range(len(u)):
            u[i] = old[i - 1] - old[i]
            for near in range(-2, 3):
                u[i] += 0.1 * old[(i + near) % len(u)]


@sl.kernel
def ghosts(steps, u):
    for _ in range(steps):
        u[0], u[-1] = u[-2], u[1]
        u[:, 0], u[:, -1] = u[:, -2], u[:, 1]
        u[1:-1, 1:-1] = 0.25 * fields.around(u)


@sl.kernel
def turned(shift, u):
    return np.roll(u, shift) - u[::-1] / u[0]


@sl.kernel
def two_grids(cycles, u, b):
    for _ in range(cycles):
        u[1:-1, 1:-1] = 0.25 * (fields.around(u) - b[1:-1, 1:-1])
        rest = np.zeros_like(u)
        rest[1:-1, 1:-1] = b[1:-1, 1:-1] - fields.around(u) + 4 * u[1:-1, 1:-1]
        coarse = np.zeros_like(rest[::2, ::2])
        coarse[1:-1, 1:-1] = -0.5 * rest[2:-2:2, 2:-2:2] - 0.25 * rest[1:-3:2, 2:-2:2]
        coarse[1:-1, 1:-1] += 0.25 * fields.around(coarse)
        u[::2, ::2] += coarse
        u[1:-1:2, ::2] += 0.5 * (coarse[1:] + coarse[:-1])


@sl.kernel
def fluxes(steps: int, u: InOut[f64, n + 1, m + 1]):
    for _ in range(steps):
        old = u.copy()
        for i in range(n):
            for j in range(m):
                down, across = old[i, j] - old[i + 1, j], old[i, j] - old[i, j + 1]
                u[i, j] -= 0.1 * (down + across)
                u[i + 1, j] += 0.1 * down
                u[i, j + 1] += 0.1 * across


@sl.kernel
def settled(tolerance, u):
    change, sweeps = 1.0, 0
    while change > tolerance:
        new = 0.25 * fields.around(u)
        change = np.abs(new - u[1:-1, 1:-1]).max()
        u[1:-1, 1:-1] = new
        sweeps += 1
    return sweeps


@sl.kernel
def tallies(found, u):
    found[0], found[1], found[2] = u.min(), u.max(), u.sum()
    found[3], found[4], found[5] = np.count_nonzero(u), (u > 48).any(), (u > 0).all()
    odd = 0
    for i in range(1, len(u)):
        if u[i] % 2:
            odd += 1
    return odd


@sl.kernel
def probed(record, u):
    for t in range(len(record)):
        if u[-1] > 0.3:
            u *= 0.5
        u[1:] += u[:-1]
        record[t] = u[len(u) // 2]
    return u[0]


def _grids(count, *shape, dtype=f64):
    return list(np.random.default_rng(0).random((count, *shape)).astype(dtype))


def _counts(limit, length):
    return np.random.default_rng(1).integers(limit, size=length, dtype=i32)


CALLS = {
    "jacobi2d": (workloads.jacobi2d, 11, *_grids(2, 37, 29)),
    "thin": (workloads.jacobi2d, 5, *_grids(2, 3, 7)),
    "empty": (workloads.jacobi2d, 2, *_grids(2, 0, 4)),
    "long": (workloads.jacobi2d, 90, *_grids(2, 700, 40)),
    "cavity_flow": (fields.cavity_flow, *_grids(3, 19, 17), 3, 7, 1e-3, 0.1),
    "heat3d": (workloads.heat3d, 4, *_grids(2, 13, 13, 13)),
    "blur": (sl.kernel(workloads.blur), *_grids(1, 21, 18, dtype=f32)),
    "recurrence": (relaxation.heat2d, 0.2, *_grids(1, 14, 14)),
    "red_black": (red_black, 5, *_grids(1, 17, 17)),
    "maxwell": (maxwell, Whole(np.arange(7.0)), *_grids(3, 20, 15)),
    "staggered": (staggered, 9, Whole(*_grids(1, 31)), *_grids(1, 31), *_grids(1, 32)),
    "insulated": (insulated, 0.5, 0.1, *_grids(1, 12, 11)),
    "filtered": (filtered, 3, Whole(*_grids(1, 9, dtype=f32)), *_grids(1, 15, 6, dtype=f32)),
    "sandpile": (sandpile, 6, _counts(2, 40), Whole(np.array([0, 1], i32)), _counts(50, 40)),
    "schroedinger": (schroedinger, 8, 0.1j, *_grids(1, 33, dtype=c128)),
    "leapfrog": (leapfrog, *_grids(1, 26), 7),
    "ring": (ring, 4, *_grids(1, 19)),
    "short_ring": (ring, 2, *_grids(1, 2)),
    "ghosts": (ghosts, 5, *_grids(1, 13, 10)),
    "turned": (turned, -7, *_grids(1, 23)),
    "life": (fields.life, _counts(2, (11, 9)).astype(np.uint8), 5),
    "two_grids": (two_grids, 3, *_grids(2, 17, 13)),
    "probed": (probed, Whole(np.zeros(6)), *_grids(1, 11)),
    "fluxes": (fluxes, 7, *_grids(1, 14, 11)),
    "settled": (settled, 1e-3, *_grids(1, 12, 9)),
    "tallies": (tallies, Whole(np.zeros(6, np.int64)), _counts(50, 40)),
    "hyperdiffusion": (fields.hyperdiffusion, Along(*_grids(1, 3, 16, 14), (1, 2)), 0.1),
}


@sl.kernel
def moments(u, z):
    return u.mean(), np.linalg.norm(u), np.sum(u * u[::-1]), z.sum(), u.sum(axis=-1).sum()


# Their sums may round otherwise than a single process's, but alike for any ranks.
SUMS = {
    "poisson": (fields.poisson, *_grids(1, 23, 19), 1e-8, 500),
    "lattice_boltzmann": (
        fields.lattice_boltzmann,
        Along(1 + _grids(1, 9, 8, 21)[0], (1, 2)),
        3,
        1.2,
    ),
    "moments": (moments, *_grids(1, 9, 5, 40, dtype=f32), _grids(1, 7, 5)[0] * (1 - 2j)),
}
