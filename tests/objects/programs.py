"""Random programs with containers, objects, closures, generators, recursion, `try` and tasks.

python -m tests.objects.programs COUNT SEED
"""

import random
import sys
from collections import Counter

import numpy as np

import sureloop as sl
from tests.objects.comparing import IMPORTS, assert_as_python
from tests.plain.growing_programs import split, statements

# A and B are names of lists, and K is a small number that the data decide.
STATEMENTS = """
    A.append(K); A.append(total % 9); A = B; A, B = B, A; A = B[K:]; A = (A + B)[:9]; A = [K] * K
    A = [v + 1 for v in B if v != K]; A.extend(B[:2]); A.insert(K, 7); A.reverse(); A.clear()
    total += A.pop(); total += A[K]; A[K - 2] = K; del A[K]; total += (K in A) + len(B)
    rows.append(A); A = rows[K]; rows[-1] = B; rows[K].append(K); rows = rows[K:]
    table[K] = A; A = table[K]; A = table.get(K, B); total += len(table.pop(K)); table = {K: A}
    total += sum(key + len(row) for key, row in table.items()); table.setdefault(K, []).append(1)
    seen.add((K, len(A))); seen.discard((K, 2)); total += sum(p * q for p, q in seen)
    heapq.heappush(A, K); total += heapq.heappop(A); queue.appendleft(K); total += queue.pop()
    node = Node(A, node); node = node.next or node; node.items = A; A = node.items; node.grow(K)
    total += depth(node); A = flattened(node); node = chain(K, A); total += sum(evens(A))
    arrays.append(np.arange(K + 1)); arrays[K][0] += 1; arrays.append(arrays[-1][::-1])
    total += arrays[-1].sum(); A = list(arrays[K]); arrays[-1] = np.array(B[:3] + [K]) * 2
    total += Pair(K, len(A))._replace(second=2).first; total += checked(K); push(A, K)
    total += max(A, key=lambda v: -v, default=K); spread(cells, K); total += counted(cells, A)
"""
HELPERS = """
class Pair(NamedTuple):
    first: int
    second: int
class Node:
    def __init__(self, items, next):
        self.items, self.next = items, next
    def grow(self, k):
        self.items = self.items[:5] + [k]
def depth(node):
    return 0 if node is None else len(node.items) + depth(node.next)
def flattened(node):
    return [] if node is None else (node.items + flattened(node.next))[:8]
def chain(k, items):
    return Node([k] + items[:3], chain(k - 1, items) if k else None)
def evens(items):
    for item in items:
        if item % 2 == 0:
            yield item
def checked(k):
    if k == 3:
        raise ValueError(f"{k} is too large")
    return k
def spread(cells, k):
    if len(cells) < 3:
        cells += depth(chain(k, [1]))
        return
    with sl.tasks() as tasks:
        tasks.spawn(spread, cells[: len(cells) // 2], k)
        tasks.spawn(spread, cells[len(cells) // 2 :], k + 1)
def counted(cells, items):
    for i in sl.parallel(len(cells)):
        own = {}
        for v in items:
            own[(v + i) % 5] = [v, i]
        cells[i] += len(own)
    return cells.sum()
"""
START = """\
a, b, total, cells = [picks[0, 0], 1], [v for v in picks[1] if v], np.int64(0), np.zeros(64, int)
rows, table, seen, queue = [a, [2], b], {1: b, 2: a}, {(1, 2)}, deque([1, 2])
node, arrays = Node(b, None), [np.arange(2), np.arange(3)]
def push(items, k):
    items.append(k + len(b))"""
CAUGHT = "try:\n    {}\nexcept (LookupError, ValueError):\n    total += 100"
DIGEST = """
def digest(total, lists, node, arrays, cells, queue):
    value = int(total) + len(queue) + int(cells.sum()) + depth(node)
    for items in lists + [list(array) for array in arrays]:
        for item in items:
            value = (value * 31 + int(item) + len(items)) % 1000003
    return value
"""


def function_of(seed):
    draw = random.Random(seed)
    lines = START.splitlines()
    for line in statements(draw, split(STATEMENTS), "ab", draw.randint(3, 5)):
        own = line.lstrip()
        # A jump to an `except` clause would leave a parallel loop early, which is refused.
        is_caught = not own.endswith(":") and "cells" not in own and draw.random() < 0.7
        lines += (
            line.removesuffix(own) + part
            for part in (CAUGHT.format(own) if is_caught else own).splitlines()
        )
    lines.append("return total, [a, b] + rows + list(table.values()), node, arrays, cells, queue")
    return f"def program{seed}(picks):\n" + "".join(f"    {line}\n" for line in lines)


def inputs(seed):
    return np.random.default_rng(seed).integers(0, 4, (4, 6, 9))


def library_of(seeds):
    """A file with a declared kernel for each program, which gives a digest of its results."""
    head = "import numpy as np\nimport sureloop as sl\n" + IMPORTS + HELPERS + DIGEST
    kernel = "@sl.kernel\ndef run{0}(picks: sl.In[int, 6, 9]) -> int:\n"
    kernel += "    return digest(*program{0}(picks))\n"
    return head + "".join(function_of(seed) + kernel.format(seed) for seed in seeds)


def compare(seed):
    calls = f"calls = [(picks,) for picks in np.array({inputs(seed).tolist()})]\n"
    try:
        assert_as_python(HELPERS + calls + function_of(seed))
    except sl.CompileError as error:
        return f"refused: {error.diagnostics[0].message}"
    except Exception as error:
        raise AssertionError(function_of(seed)) from error
    return "alike"


if __name__ == "__main__":
    count, first = map(int, sys.argv[1:])
    print(Counter(map(compare, range(first, first + count))))
