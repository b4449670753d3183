"""Orbits, estimation and iterated maps."""

import numpy as np

import sureloop as sl


def gravity(position, mass, softening):
    dx = position[:, 0] - position[:, 0:1]
    dy = position[:, 1] - position[:, 1:2]
    dz = position[:, 2] - position[:, 2:3]
    squared = dx**2 + dy**2 + dz**2 + softening**2
    pull = mass / (squared * np.sqrt(squared))
    return np.stack(((dx * pull).sum(1), (dy * pull).sum(1), (dz * pull).sum(1)), axis=1)


@sl.kernel
def n_body(position, velocity, mass, dt, steps, softening=0.05):
    for _ in range(steps):
        velocity = velocity + dt * gravity(position, mass, softening)
        position = position + dt * velocity
    return position, velocity


@sl.kernel
def kalman_track(readings, motion, sensor, drift, noise):
    """The estimate of the state after each reading."""
    state, spread = np.zeros(len(motion)), np.eye(len(motion))
    track = np.empty((len(readings), len(motion)))
    for t, reading in enumerate(readings):
        state = motion @ state
        spread = motion @ spread @ motion.T + drift
        gain = spread @ sensor.T @ np.linalg.inv(sensor @ spread @ sensor.T + noise)
        state = state + gain @ (reading - sensor @ state)
        spread = spread - gain @ sensor @ spread
        track[t] = state
    return track


@sl.kernel
def mandelbrot(width, height, limit):
    """How many steps each point takes to escape."""
    c = np.linspace(-2, 0.6, width) + 1j * np.linspace(-1.2, 1.2, height)[:, None]
    z, steps = np.zeros_like(c), np.zeros(c.shape, np.int32)
    for n in range(limit):
        alive = z.real**2 + z.imag**2 < 4
        steps[alive] = n
        z[alive] = z[alive] ** 2 + c[alive]
    return steps
