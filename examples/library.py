"""Programs in plain NumPy that use its transforms, factorisations and random numbers."""

import numpy as np

import sureloop as sl


@sl.kernel
def vorticity(start, viscosity, dt, steps):
    """A spectral solver for incompressible flow on a periodic square, with a side of 2 pi."""
    n = len(start)
    kx, ky = n * np.fft.fftfreq(n)[:, None], n * np.fft.rfftfreq(n)
    squares = kx**2 + ky**2
    decay, is_resolved = np.exp(-viscosity * squares * dt), squares < (n / 3) ** 2
    w = np.fft.rfft2(start)
    for _ in range(steps):
        stream = w / np.maximum(squares, 1)
        spectra = 1j * np.stack((ky * stream, -kx * stream, kx * w, ky * w))
        u, v, along_x, along_y = np.fft.irfft2(spectra, (n, n))
        w = decay * (w - dt * is_resolved * np.fft.rfft2(u * along_x + v * along_y))
    return np.fft.irfft2(w, (n, n))


@sl.kernel
def icp(source, target, steps):
    """The rigid motion [R t] that takes one cloud onto another, by iterated closest points."""
    rotation, shift = np.eye(3), np.zeros(3)
    for _ in range(steps):
        moved = source @ rotation.T + shift
        squares = ((moved[:, None] - target) ** 2).sum(-1)
        matched, gaps = target[squares.argmin(1)], squares.min(1)
        weights = (gaps <= np.quantile(gaps, 0.9)) * 1.0  # the worst matches are left out
        here, there = weights @ source / weights.sum(), weights @ matched / weights.sum()
        u, _, vh = np.linalg.svd(((matched - there).T * weights) @ (source - here))
        rotation = (u * np.array([1, 1, np.linalg.det(u @ vh)])) @ vh
        shift = there - rotation @ here
    return np.c_[rotation, shift]


@sl.kernel
def particle_filter(readings, drift, noise, count, rng):
    """Tracks a random walk through noisy readings, with systematic resampling."""
    particles, estimates = rng.normal(0, noise, count), np.empty(len(readings))
    for t, reading in enumerate(readings):
        particles += rng.normal(0, drift, count)
        weights = np.exp(-0.5 * ((reading - particles) / noise) ** 2)
        weights /= weights.sum()
        estimates[t] = weights @ particles
        chosen = np.searchsorted(np.cumsum(weights), (np.arange(count) + rng.random()) / count)
        particles = particles[np.minimum(chosen, count - 1)]
    return estimates
