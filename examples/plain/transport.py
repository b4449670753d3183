"""Heat, water, tracers and radio waves, stepped through time."""

import numpy as np

import sureloop as sl


@sl.kernel
def heat_cube(a, b, steps):
    """The heat equation in three dimensions, from one buffer to the other and back."""
    for _ in range(steps):
        for old, new in (a, b), (b, a):
            middle = old[1:-1, 1:-1, 1:-1]
            new[1:-1, 1:-1, 1:-1] = (
                middle
                + 0.1 * (old[2:, 1:-1, 1:-1] - 2 * middle + old[:-2, 1:-1, 1:-1])
                + 0.1 * (old[1:-1, 2:, 1:-1] - 2 * middle + old[1:-1, :-2, 1:-1])
                + 0.1 * (old[1:-1, 1:-1, 2:] - 2 * middle + old[1:-1, 1:-1, :-2])
            )


def east(f):
    return np.roll(f, -1, axis=1)[1:-1]


def west(f):
    return np.roll(f, 1, axis=1)[1:-1]


def carried(f, u, v, h, viscosity):
    """The rate at which advection and viscosity change a field."""
    here = f[1:-1]
    curvature = east(f) + west(f) + f[2:] + f[:-2] - 4 * here
    return viscosity * curvature / h**2 - (u * (here - west(f)) + v * (here - f[:-2])) / h


@sl.kernel
def pipe_flow(u, v, p, steps, sweeps, dt, h, viscosity=0.1, push=1.0):
    """Navier-Stokes between two walls. What leaves on the right comes back on the left."""
    for _ in range(steps):
        ux, uy = (east(u) - west(u)) / (2 * h), (u[2:] - u[:-2]) / (2 * h)
        vx, vy = (east(v) - west(v)) / (2 * h), (v[2:] - v[:-2]) / (2 * h)
        source = h * h * ((ux + vy) / dt - ux**2 - 2 * uy * vx - vy**2)
        for _ in range(sweeps):
            old = p.copy()
            p[1:-1, 1:-1] = 0.25 * (
                old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1] - source[:, 1:-1]
            )
            p[1:-1, 0] = 0.25 * (
                old[1:-1, 1] + old[1:-1, -1] + old[2:, 0] + old[:-2, 0] - source[:, 0]
            )
            p[1:-1, -1] = 0.25 * (
                old[1:-1, 0] + old[1:-1, -2] + old[2:, -1] + old[:-2, -1] - source[:, -1]
            )
            p[0], p[-1] = p[1], p[-2]
        du = carried(u, u[1:-1], v[1:-1], h, viscosity) - (east(p) - west(p)) / (2 * h) + push
        dv = carried(v, u[1:-1], v[1:-1], h, viscosity) - (p[2:] - p[:-2]) / (2 * h)
        u[1:-1] += dt * du
        v[1:-1] += dt * dv


def minmod(a, b):
    return np.where(a * b > 0, np.where(np.abs(a) < np.abs(b), a, b), 0.0)


@sl.kernel
def tracer(q, wind, drift):
    """One upwind step with limited slopes. The axes are east, north and up."""
    dx, dy = q[1:, 2:-2] - q[:-1, 2:-2], q[2:-2, 1:] - q[2:-2, :-1]
    sx, sy = minmod(dx[1:], dx[:-1]), minmod(dy[:, 1:], dy[:, :-1])
    u, v = wind[2:-1, 2:-2], drift[2:-2, 2:-1]
    fx = u * np.where(u > 0, q[1:-2, 2:-2] + 0.5 * sx[:-1], q[2:-1, 2:-2] - 0.5 * sx[1:])
    fy = v * np.where(v > 0, q[2:-2, 1:-2] + 0.5 * sy[:, :-1], q[2:-2, 2:-1] - 0.5 * sy[:, 1:])
    return q[2:-2, 2:-2] - (fx[1:] - fx[:-1]) - (fy[:, 1:] - fy[:, :-1])


@sl.kernel
def column_mixing(t, mixing):
    """Implicit diffusion up each column of a weather model, by the Thomas algorithm."""
    levels = t.shape[2]
    upper, right = np.empty_like(t), np.empty_like(t)
    pivot = 1 + mixing[:, :, 0]
    upper[:, :, 0], right[:, :, 0] = -mixing[:, :, 0] / pivot, t[:, :, 0] / pivot
    for k in range(1, levels):
        below, above = mixing[:, :, k - 1], mixing[:, :, k]
        pivot = 1 + below + above + below * upper[:, :, k - 1]
        upper[:, :, k] = -above / pivot
        right[:, :, k] = (t[:, :, k] + below * right[:, :, k - 1]) / pivot
    for k in range(levels - 2, -1, -1):
        right[:, :, k] -= upper[:, :, k] * right[:, :, k + 1]
    return right


@sl.kernel
def antenna(ex, ey, hz, signal):
    """Maxwell's equations on Yee's grid, driven along one edge."""
    for value in signal:
        ey[0] = value
        ey[1:] -= 0.5 * (hz[1:] - hz[:-1])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
