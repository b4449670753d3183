"""Lists, deques and heaps."""

import pytest

from tests.objects.comparing import assert_as_python
from tests.support import cases

PROGRAMS = """
def views_of_an_argument(a):
    return [a[k:] for k in range(len(a)) if a[k] > 0.5]
calls = [(x,), (x.astype("f2"),)]

def swapped_in_chosen_arrays(pair, picks):
    held = 5.0
    for k in picks:
        pair[k % 2][k], held = held, pair[k % 2][k]
        pair[k % 2][0], pair[k // 5][1] = pair[k // 5][1], pair[k % 2][0]
        pair[k // 5][2] = k = pair[k % 2][3] = k // 2
    return held
calls = [((x.copy(), x[:20] * 2), ints)]

def updated_by_an_array(a):
    items = [1, 2]
    same, grown = items, [v for v in a]
    items += a[:2]
    grown *= a
    return items, same, grown
calls = [(x,)]

def of_any_length_and_dtype(picks):
    items = [1]
    for k in picks:
        items.append(k if k < 3 else 0.5)
    return np.array(items[picks[0] :]) * 2
calls = [(np.array(picks),) for picks in ([0, 1], [0, 7], [9], [2, 9, 1])]

def peaks(x):
    found = []
    for i in range(1, len(x) - 1):
        if x[i - 1] < x[i] > x[i + 1]:
            found.append(i)
    return np.array(found)
calls = [(x,), (x[:7],), (np.arange(9.0),)]

def path(up):
    i, j = up.shape[0] - 1, up.shape[1] - 1
    steps = [(i, j)]
    while i > 0 and j > 0:
        if up[i, j]:
            i -= 1
        else:
            j -= 1
        steps.append((i, j))
    return steps[::-1], np.array(steps)
calls = [(x.reshape(5, 8) > 0.5,)]

def filtered(x):
    return np.array([i for i in range(len(x)) if x[i] > 0.5]), [2 * v for v in x if v < 0.3]
calls = [(x,), (x[:0],)]

def of_arrays(pieces):
    total = 0.0
    for piece in pieces:
        piece[0] += 1
        total += piece.sum()
    return total
calls = [([x[k : k + 1 + k % 3].copy() for k in range(35)],), ([x.copy()] * 40,)]

def changes_its_argument(items, v):
    items.append(v)
    items[0] = items[-1] + 1
    return items
calls = [([1, 2], 5), ([], 2), ([1.5] * 50, 2)]

def adjacency(n, edges):
    near = [[] for _ in range(n)]
    for a, b in edges:
        near[a].append(b)
        near[b].append(a)
    return near, [len(own) for own in near]
calls = [(10, ints.reshape(20, 2))]

def table(n, m):
    rows = [[0] * m for _ in range(n)]
    same = [[0.0] * 2] * 2
    same[0][1] = 2.5
    for i in range(n):
        for j in range(m):
            rows[i][j] = i * j + (rows[i - 1][j] if i else 0)
    return rows, same
calls = [(3, 4), (0, 2), (5, 0)]

def methods(ints):
    items = list(ints)
    items.insert(2, 77)
    items.insert(-1, 78)
    items.remove(77)
    first, last = items.pop(0), items.pop()
    items.extend(items)
    items += [1, 2]
    items.reverse()
    del items[3]
    return first, last, items.index(78), items.count(3), 78 in items, 99 not in items, items.copy()
calls = [(ints,)]

def sliced(items, a, b, c):
    part = items[a:b:c]
    del items[b:a:-2]
    items[1:3] = part
    items[::2] = [0] * len(items[::2])
    return part + items * 2
calls = [(list(range(40)), *bounds) for bounds in ((3, 30, 4), (-3, 2, -5), (50, 60, 1))]

def grows_while_looped_over(n):
    queue = [1]
    for v in queue:
        if v < n:
            queue.append(2 * v)
            queue.append(2 * v + 1)
    return queue
calls = [(20,)]

def shrinks_while_looped_over(items):
    seen = []
    for k, v in enumerate(items):
        seen.append((k, v))
        items.pop()
    return seen
calls = [(list(range(41)),)]

def out_of_range(items, k):
    items.append(0)
    return items[k], items.pop(), items.pop(), items.pop()
calls = [([1, 2], 3), ([1, 2], -3), ([1, 2], -4), ([1], 0)]

def mixed(x):
    items = [0, None]
    for v in x:
        items.append(v if v > 0.5 else 1)
    total = 0
    for item in items:
        if item is not None:
            total += item
    return total, items
calls = [(x,), (x.astype("f4"),)]

def several_kinds(n):
    items = [1, "a", (2, 3.0)]
    items.append(n)
    count = 0
    for item in items:
        if isinstance(item, tuple):
            count += item[0]
        elif item == "a":
            count += 100
    return count, items
calls = [(4,)]

def sorts(x):
    items = [(int(v * 5), -v) for v in x]
    by_first = sorted(items, key=lambda pair: pair[0], reverse=True)
    items.sort()
    return by_first, items, sorted(x), min(items), max(items, key=lambda p: p[1])
calls = [(np.concatenate([x, x / 2, x / 3]),), (x[:1],)]

def heaps(x):
    heap = [(v, k) for k, v in enumerate(x)]
    heapq.heapify(heap)
    out = []
    for k in range(10):
        out.append(heapq.heappop(heap))
        heapq.heappush(heap, (x[k] / 2, -k))
    out.append(heapq.heappushpop(heap, (x[0], 3)))
    out.append(heapq.heapreplace(heap, (x[1], 4)))
    return heap, out, heapq.nsmallest(3, x)
calls = [(x,)]

def bisected(x):
    items = []
    for v in x:
        bisect.insort(items, v)
    return items, bisect.bisect_left(items, x[3]), bisect.bisect(items, x[3])
calls = [(x,)]

def window_maxima(x, width):
    kept, out = deque(), np.empty(len(x))
    for i in range(len(x)):
        while kept and x[kept[-1]] <= x[i]:
            kept.pop()
        kept.append(i)
        if kept[0] <= i - width:
            kept.popleft()
        out[i] = x[kept[0]]
    kept.appendleft(-1)
    kept.rotate(1)
    return out, kept
calls = [(x, 5)]

def pyramid(x):
    levels = [x]
    while len(levels[-1]) > 2:
        top = levels[-1]
        levels.append((top[:-1:2] + top[1::2]) / 2)
    for level in levels:
        level[0] = -1
    return levels, np.concatenate(levels)
calls = [(x,)]

def keeps_views(n):
    whole = np.zeros((n, 3))
    rows = []
    for i in range(n):
        rows.append(whole[i, ::-1])
    for k, row in enumerate(rows):
        row[0] = k
    return whole, rows, np.array(rows)
calls = [(4,)]

def complex_items(z):
    parts = []
    for k in range(3):
        parts.append(z * k)
    parts[1][0] = 2j
    return [p.sum() for p in parts], parts[1].real
calls = [(x + 1j * x[::-1],)]

def frontiers(near, start):
    seen, frontier, depth = [False] * len(near), [start], 0
    while frontier:
        following = []
        for a in frontier:
            for b in near[a]:
                if not seen[b]:
                    seen[b] = True
                    following.append(b)
        frontier, depth = following, depth + 1
    return depth, seen
calls = [([[(3 * k + 1) % 50, k // 2] for k in range(50)], 7)]

def unpacked(items):
    first, *middle, last = items
    a, b = middle[:2]
    return first, middle, last, a + b, [*middle, 4], items == middle, middle < items
calls = [(list(range(40)),), (list(range(33, 0, -1)),)]

def identities(a, b):
    c = a
    d = list(a)
    return a is b, c is a, d is a, d == a
shared = [1, 2]
calls = [(shared, shared), ([1], [1])]

def drops_garbage(n):
    total, kept = 0, [[0]]
    for i in range(n):
        row = [i] * 50
        rows = [row, [np.int64(1)], row[:3]]
        if i % 1000 == 0:
            kept.append(rows[2])
        total += len(rows[0]) + kept[-1][0]
    return total, kept
calls = [(20000,)]

def in_an_array(wanted, seen):
    return sum(v not in seen for v in wanted), 3 in range(len(seen)), 2.0 in (1, 2.0)
calls = [(np.arange(14), ints)]
"""


@pytest.mark.parametrize("source", cases(PROGRAMS))
@pytest.mark.one_in(3)
def test_computes_what_python_does(source):
    assert_as_python(source)
