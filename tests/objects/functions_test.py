"""Closures, generators and recursion."""

import pytest

from tests.objects.comparing import assert_as_python
from tests.support import cases

PROGRAMS = """
def distance(a, b):
    row = list(range(len(b) + 1))
    for i, own in enumerate(a.strip().lower()):
        new = [i + 1]
        for j in range(len(b)):
            new.append(min(row[j + 1] + 1, new[j] + 1, row[j] + (own != b[j])))
        row = new
    return row[-1], a[::-2], a.split("t"), a.startswith((" K", "x")), ord(b[-1]), a.index("e")
calls = [(" Kitten", "sitting"), ("", "a")]

def iterators(a):
    best = max(a[i] * a[j] for i, j in itertools.combinations(range(len(a)), 2))
    steps = [q - p for p, q in itertools.pairwise(itertools.accumulate(a, max))]
    first = sorted(enumerate(itertools.islice(a, 3)), key=operator.itemgetter(1))
    return best, steps, first, list(itertools.accumulate(a[:3], initial=1))
calls = [(x,)]

def lists_and_arrays(a):
    rows = [row * 2 for row in a if row[0] > 0.3]
    return np.column_stack(rows), a.tolist(), np.fromiter((v for v in a[0] if v > 0.2), np.float32)
calls = [(x.reshape(10, 4),)]

def nested(x, centre):
    def distance(v, power=1):
        return abs(v - centre) ** power
    first = distance(x[0])
    centre = centre + 1
    return first, distance(x[-1], power=2), (lambda v: v * centre)(2)
calls = [(x, 0.5)]

def scaler(gain):
    return lambda v: gain * v
def apply(f, x, *args):
    return np.array([f(v, *args) for v in x])
def passed_on(x, *more):
    return apply(scaler(x[0]), x), apply(lambda v, a, b: a * v + b, x, *more)
calls = [(x, 2.0, 1)]

def counter(x):
    count = 0
    def note(v):
        nonlocal count
        count += v > 0.5
        return count
    marks = [note(v) for v in x]
    return count, marks
calls = [(x,)]

def pairs(n):
    for i in range(n):
        if i == 7:
            return
        for j in range(i):
            yield i, j
    yield -1, -1
def consumed(n, x):
    total = 0.0
    for k, (i, j) in enumerate(pairs(n)):
        if j == 2:
            continue
        if k > 15:
            break
        total += x[i - j - 2] * k
    else:
        total = -total
    return total, list(pairs(n)), sum(i * j for i, j in pairs(n)), next(pairs(n))
calls = [(4, x), (9, x)]

def naturals():
    k = 0
    while True:
        yield k
        k += 1
def squares(limit):
    yield from (k * k for k in naturals() if k % 2)
def first_above(limit):
    for v in squares(limit):
        if v > limit:
            return v
calls = [(50,)]

def iterators(x):
    pairs = zip(x, x[1:])
    rises = [b - a for a, b in pairs]
    cells = list(itertools.product(range(2), range(len(x) // 10)))
    falls = list(map(abs, filter(lambda v: v < 0, rises)))
    return rises, cells, falls, functools.reduce(operator.mul, x)
calls = [(x,)]

def walrus(x):
    k = 0
    while (v := x[k]) > 0.1:
        k += 1
    return v, [y for u in x if (y := u * 2) > 1]
calls = [(x,)]

def depth(parent, node):
    return 0 if parent[node] < 0 else 1 + depth(parent, parent[node])
def deepest(parent):
    return depth(parent, len(parent) - 1)
calls = [(np.array([-1, 0, 1]),), (np.array([1, 0]),)]

def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
calls = [(15,)]

def is_even(n):
    return True if n == 0 else is_odd(n - 1)
def is_odd(n):
    return False if n == 0 else is_even(n - 1)
def parity(n):
    return is_even(n), is_odd(n)
calls = [(7,), (10,)]

def quicksort(a):
    if len(a) < 2:
        return
    k = 0
    for i in range(len(a) - 1):
        if a[i] < a[-1]:
            a[i], a[k] = a[k], a[i]
            k += 1
    a[k], a[-1] = a[-1], a[k]
    quicksort(a[:k])
    quicksort(a[k + 1 :])
calls = [(x.copy(),)]

def fft(z):
    if len(z) == 1:
        return z
    even, odd = fft(z[::2]), fft(z[1::2])
    turned = np.exp(-2j * np.pi * np.arange(len(odd)) / len(z)) * odd
    return np.concatenate((even + turned, even - turned))
def spectrum(z):
    return fft(z) + (9 + 9j)
calls = [(x[:16] + 0j,)]

def components(near):
    label = np.full(len(near), -1)
    order = []
    def visit(a, mark):
        label[a] = mark
        order.append(a)
        for b in near[a]:
            if label[b] < 0:
                visit(b, mark)
    for a in range(len(near)):
        if label[a] < 0:
            visit(a, a)
    return label, order
calls = [(ints.reshape(10, 4)[:, :1].copy(),)]

def subsets(items, k, chosen, out):
    if k == len(items):
        out.append(chosen)
        return
    subsets(items, k + 1, chosen, out)
    subsets(items, k + 1, chosen + [items[k]], out)
def power_set(items):
    out = []
    subsets(items, 0, [], out)
    return out
calls = [(ints[:4],)]

TABLE = np.arange(5000.0)
def walk(k, memo):
    if k not in memo:
        memo[k] = TABLE[k] + (walk(k // 2, memo) + walk(k // 3, memo) if k else 0)
    return memo[k]
def memoised(k):
    return walk(k, {})
calls = [(4000,)]

def halves(x, out):
    if len(x) <= 4:
        out[:] = x * 2
        return
    half = len(x) // 2
    with sl.tasks() as tasks:
        tasks.spawn(halves, x[:half], out[:half])
        tasks.spawn(halves, x[half:], out[half:])
calls = [(x, np.zeros(40))]

def fill(row, v):
    row[:] = v
def spawned_in_a_loop(a, b):
    with sl.tasks() as tasks:
        for i in range(len(a)):
            tasks.spawn(fill, a[i], i)
        total = b.sum()
        tasks.spawn(fill, b, total)
    return total + a[1, 0]
calls = [(np.zeros((4, 3)), x.copy())]
"""


@pytest.mark.parametrize("source", cases(PROGRAMS))
@pytest.mark.one_in(2)
def test_computes_what_python_does(source):
    assert_as_python(source)
