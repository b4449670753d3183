"""A k-d tree whose halves are built by tasks, and a search for each query's nearest point.

The tree is implicit. A node is the middle row of its range, and its children are the two halves.
"""

import numpy as np

import sureloop as sl

LEAF = 16


def select(points, middle, axis):
    """Moves the rows until the middle one is where a sort along the axis would put it."""
    low, high = 0, len(points) - 1
    while low < high:
        pivot, i, j = points[middle, axis], low, high
        while i <= j:
            while points[i, axis] < pivot:
                i += 1
            while points[j, axis] > pivot:
                j -= 1
            if i <= j:
                for k in range(points.shape[1]):
                    points[i, k], points[j, k] = points[j, k], points[i, k]
                i, j = i + 1, j - 1
        if j < middle:
            low = i
        if middle < i:
            high = j


def build(points, axis):
    if len(points) <= LEAF:
        return
    half, following = len(points) // 2, (axis + 1) % points.shape[1]
    select(points, half, axis)
    with sl.tasks() as tasks:
        tasks.spawn(build, points[:half], following)
        tasks.spawn(build, points[half + 1 :], following)


def squared_distance(tree, row, query):
    total = 0.0
    for k in range(len(query)):
        total += (tree[row, k] - query[k]) ** 2
    return total


def search(tree, start, stop, axis, query, best):
    if stop - start <= LEAF:
        for row in range(start, stop):
            best = min(best, squared_distance(tree, row, query))
        return best
    middle, following = start + (stop - start) // 2, (axis + 1) % len(query)
    best, gap = min(best, squared_distance(tree, middle, query)), query[axis] - tree[middle, axis]
    lower, upper = (start, middle), (middle + 1, stop)
    near, far = (lower, upper) if gap < 0 else (upper, lower)
    best = search(tree, near[0], near[1], following, query, best)
    return search(tree, far[0], far[1], following, query, best) if gap * gap < best else best


@sl.kernel
def nearest(points, queries):
    tree, distances = points.copy(), np.empty(len(queries))
    build(tree, 0)
    for q in sl.parallel(len(queries)):
        distances[q] = np.sqrt(search(tree, 0, len(tree), 0, queries[q], np.inf))
    return distances
