"""Fluids, weather, waves and cells, on grids."""

import numpy as np

import sureloop as sl

LINKS = (0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, -1), (-1, 1)
WEIGHTS = 4 / 9, *[1 / 9] * 4, *[1 / 36] * 4


def slopes(f, h):
    return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h), (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)


def around(f):
    return f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1]


@sl.kernel
def cavity_flow(u, v, p, steps, sweeps, dt, h, viscosity=0.1):
    """Navier-Stokes in a box whose lid slides, by Chorin's projection."""
    for _ in range(steps):
        ux, uy = slopes(u, h)
        vx, vy = slopes(v, h)
        source = (ux + vy) / dt - ux**2 - 2 * uy * vx - vy**2
        for _ in range(sweeps):
            p[1:-1, 1:-1] = 0.25 * (around(p) - h * h * source)
            p[:, 0], p[:, -1] = p[:, 1], p[:, -2]
            p[0], p[-1] = p[1], 0
        px, py = slopes(p, h)
        uc, vc = u[1:-1, 1:-1], v[1:-1, 1:-1]
        du = viscosity * (around(u) - 4 * uc) / h**2 - uc * ux - vc * uy - px
        dv = viscosity * (around(v) - 4 * vc) / h**2 - uc * vx - vc * vy - py
        uc += dt * du
        vc += dt * dv
        u[-1] = 1


@sl.kernel
def lattice_boltzmann(f, steps, relaxation):
    """D2Q9 on a torus. It returns the density."""
    for _ in range(steps):
        density = f.sum(axis=0)
        ux = (f[1] - f[3] + f[5] - f[6] - f[7] + f[8]) / density
        uy = (f[2] - f[4] + f[5] + f[6] - f[7] - f[8]) / density
        energy = 1.5 * (ux**2 + uy**2)
        for k, (dy, dx) in enumerate(LINKS):
            along = 3 * (dx * ux + dy * uy)
            settled = WEIGHTS[k] * density * (1 + along + 0.5 * along**2 - energy)
            f[k] = np.roll(f[k] + relaxation * (settled - f[k]), (dy, dx), axis=(0, 1))
    return f.sum(axis=0)


@sl.kernel
def hyperdiffusion(field, strength):
    """A weather model's fourth-order smoothing of each level, with fluxes that never go uphill."""
    inner = field[:, 1:-1, 1:-1]
    curve = (
        4 * inner
        - field[:, 2:, 1:-1]
        - field[:, :-2, 1:-1]
        - field[:, 1:-1, 2:]
        - field[:, 1:-1, :-2]
    )
    east = curve[:, 1:-1, 1:] - curve[:, 1:-1, :-1]
    east = np.where(east * (inner[:, 1:-1, 1:] - inner[:, 1:-1, :-1]) > 0, 0, east)
    north = curve[:, 1:, 1:-1] - curve[:, :-1, 1:-1]
    north = np.where(north * (inner[:, 1:, 1:-1] - inner[:, :-1, 1:-1]) > 0, 0, north)
    outflow = east[:, :, 1:] - east[:, :, :-1] + north[:, 1:] - north[:, :-1]
    return inner[:, 1:-1, 1:-1] - strength * outflow


@sl.kernel
def seismic_wave(speed, source, depth):
    """The wave equation by leapfrog, from a source in the middle. It returns a row of geophones."""
    now, before = np.zeros_like(speed), np.zeros_like(speed)
    record = np.empty((len(source), speed.shape[1]))
    for t in range(len(source)):
        middle = now[1:-1, 1:-1]
        pull = speed[1:-1, 1:-1] ** 2 * (around(now) - 4 * middle)
        before[1:-1, 1:-1] = 2 * middle - before[1:-1, 1:-1] + pull
        now, before = before, now
        now[len(now) // 2, now.shape[1] // 2] += source[t]
        record[t] = now[depth]
    return record


@sl.kernel
def life(board, generations):
    """Conway's game, on a torus."""
    for _ in range(generations):
        column = board + np.roll(board, 1, axis=0) + np.roll(board, -1, axis=0)
        block = column + np.roll(column, 1, axis=1) + np.roll(column, -1, axis=1)
        board = ((block == 3) | ((block == 4) & (board == 1))).astype(np.uint8)
    return board


@sl.kernel
def poisson(b, tolerance, limit):
    """Conjugate gradients for the five-point Laplacian, with zeros around the grid."""
    x, residual = np.zeros_like(b), b.copy()
    padded = np.zeros((b.shape[0] + 2, b.shape[1] + 2))
    direction = padded[1:-1, 1:-1]
    direction += residual
    error, count = np.sum(residual**2), 0
    while error > tolerance**2 and count < limit:
        image = 4 * direction - around(padded)
        step = error / np.sum(direction * image)
        x += step * direction
        residual -= step * image
        error, earlier = np.sum(residual**2), error
        direction[:] = residual + error / earlier * direction
        count += 1
    return x, count
