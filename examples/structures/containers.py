"""Small programs that spend their time in a list, a dict, a set or a heap."""

import heapq

import numpy as np

import sureloop as sl


@sl.kernel
def spans(x):
    """How far back each value is the largest, by a stack."""
    stack, found = [0], np.ones(len(x), np.int64)
    for i in range(1, len(x)):
        while stack and x[stack[-1]] <= x[i]:
            stack.pop()
        found[i] = i - stack[-1] if stack else i + 1
        stack.append(i)
    return found


@sl.kernel
def widest_reach(first, second, count):
    """The most paths of two edges from any node, by a list of lists."""
    near = [[node] for node in np.arange(count)]
    for edge in range(len(first)):
        near[first[edge]].append(second[edge])
    return max([sum([len(near[other]) for other in row]) for row in near])


@sl.kernel
def commonest(keys):
    counts = {keys[0]: 0}
    for key in keys:
        counts[key] = counts.get(key, 0) + 1
    best = keys[0]
    for key, count in counts.items():
        if count > counts[best]:
            best = key
    return best, len(counts)


@sl.kernel
def occupied(points, side):
    """The number of cells of a grid that have a point."""
    cells = set()
    for point in points:
        cells.add((int(point[0] / side), int(point[1] / side)))
    return len(cells)


@sl.kernel
def heap_sorted(x):
    heap, out = [x[0]], np.empty_like(x)
    for value in x[1:]:
        heapq.heappush(heap, value)
    for k in range(len(x)):
        out[k] = heapq.heappop(heap)
    return out


@sl.kernel
def median_gap(x):
    ordered = sorted([value for value in x if value > 0.1])
    return ordered[len(ordered) // 2 + 1] - ordered[len(ordered) // 2]
