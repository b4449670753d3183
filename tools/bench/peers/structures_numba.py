"""What Numba needs changed in examples/structures. For tasks it has a `prange` over two halves."""

import numba
import numpy as np

from examples.structures.kd_tree import LEAF, search, select, squared_distance  # noqa: F401
from examples.structures.particles import move


def build(points, axis):
    if len(points) > LEAF:
        half, following = len(points) // 2, (axis + 1) % points.shape[1]
        select(points, half, axis)
        build(points[:half], following)
        build(points[half + 1 :], following)


def nearest(points, queries):
    tree, distances, half = points.copy(), np.empty(len(queries)), len(points) // 2
    select(tree, half, 0)
    for side in numba.prange(2):
        build(tree[half + 1 :] if side else tree[:half], 1)
    for q in numba.prange(len(queries)):
        distances[q] = np.sqrt(search(tree, 0, len(tree), 0, queries[q], np.inf))
    return distances


def particles(swarm, world, dt, steps):
    for _ in range(steps):
        for i in numba.prange(len(swarm)):
            move(swarm[i], world, dt)
    return [i for i in range(len(swarm)) if swarm[i]["bounces"] > 2]
