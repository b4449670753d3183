"""Dijkstra's shortest paths, over a graph in compressed sparse rows."""

import heapq

import numpy as np

import sureloop as sl


@sl.kernel
def dijkstra(starts, targets, weights, source):
    distance = np.full(len(starts) - 1, np.inf)
    distance[source] = 0.0
    queue = [(0.0, source)]
    while queue:
        reached, node = heapq.heappop(queue)
        if reached > distance[node]:
            continue
        for edge in range(starts[node], starts[node + 1]):
            other, further = targets[edge], reached + weights[edge]
            if further < distance[other]:
                distance[other] = further
                heapq.heappush(queue, (further, other))
    return distance
