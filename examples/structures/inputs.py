"""Seeded arguments for each program."""

import numpy as np

from examples.structures import assembly, containers, graphs, kd_tree, multigrid, particles


def _roads(rng, count):
    """Each node has eight edges: to the next one, and to others with nearby numbers."""
    targets = (np.repeat(np.arange(count), 8) + rng.integers(-500, 500, 8 * count)) % count
    targets[::8] = np.roll(np.arange(count), -1)
    return np.arange(count + 1) * 8, targets, rng.random(8 * count), 0


def _swarm(rng, count):
    swarm = np.zeros(count, particles.PARTICLE)
    swarm["at"], swarm["velocity"] = rng.random((count, 3)), rng.normal(size=(count, 3))
    swarm["mass"] = 1 + rng.random(count)
    return swarm, particles.World(9.8, 0.1, 0.9, 1.0), 0.02, 20


def _mesh(rng, side):
    grid = np.indices((side, side)).reshape(2, -1).T + 0.3 * rng.random((side * side, 2))
    first = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1, 1)
    return grid, (first + [[0, 1, side], [1, side + 1, side]]).reshape(-1, 3)


def calls(level=10):
    """Each kernel, with a function that makes its arguments. A level has four times the last's."""
    rng, side, count = np.random.default_rng(0), 2**level, 4**level
    return {
        kd_tree.nearest: lambda: (rng.random((count // 4, 3)), rng.random((count // 16, 3))),
        graphs.dijkstra: lambda: _roads(rng, count // 4),
        multigrid.multigrid: lambda: (rng.random((side + 1, side + 1)), 3),
        particles.particles: lambda: _swarm(rng, count // 8),
        assembly.assemble: lambda: _mesh(rng, side // 2),
        containers.spans: lambda: (rng.random(count),),
        containers.widest_reach: lambda: (*rng.integers(0, count // 16, (2, count)), count // 16),
        containers.commonest: lambda: (rng.integers(0, count // 8, count),),
        containers.occupied: lambda: (rng.random((count, 2)), 4 / side),
        containers.heap_sorted: lambda: (rng.random(count // 4),),
        containers.median_gap: lambda: (rng.random(count // 4),),
    }
