"""Assembles the Laplacian of a triangle mesh in compressed sparse rows: count, scan and fill."""

import numpy as np

import sureloop as sl


def stiffness(corners, triangle, a, b):
    """The product of the edges opposite two corners, over four times the area."""
    p, q, r = triangle[a], triangle[(a + 1) % 3], triangle[(a + 2) % 3]
    s, t = triangle[(b + 1) % 3], triangle[(b + 2) % 3]
    dx, dy = corners[r, 0] - corners[q, 0], corners[r, 1] - corners[q, 1]
    twice_area = dx * (corners[p, 1] - corners[q, 1]) - dy * (corners[p, 0] - corners[q, 0])
    product = dx * (corners[t, 0] - corners[s, 0]) + dy * (corners[t, 1] - corners[s, 1])
    return product / (2 * abs(twice_area))


@sl.kernel
def assemble(corners, triangles):
    """As SciPy allows, a row may have a column several times, and those entries add up."""
    starts = np.zeros(len(corners) + 1, np.int64)
    for triangle in triangles:
        for a in range(3):
            starts[triangle[a] + 1] += 3
    starts = np.cumsum(starts)
    ends = starts[:-1].copy()
    columns, values = np.zeros(starts[-1], np.int64), np.zeros(starts[-1])
    for triangle in triangles:
        for a in range(3):
            at = ends[triangle[a]]
            ends[triangle[a]] = at + 3
            for b in range(3):
                columns[at + b], values[at + b] = triangle[b], stiffness(corners, triangle, a, b)
    return values, columns, starts
