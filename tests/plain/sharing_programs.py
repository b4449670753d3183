"""Random programs whose names swap and share arrays of one shape, and hold them by value.

python -m tests.plain.sharing_programs COUNT SEED

They are small, so the limit on copies of a statement is lowered until it takes effect.
"""

import random
import sys
from collections import Counter
from unittest.mock import patch

from sureloop.frontend.inference import aliasing
from tests.plain import growing_programs
from tests.plain.growing_programs import split, statements

# As in growing_programs.py.
BINDINGS = """
    A = B; A = B; A, B = B, A; A, B = B, A; A = B if K else A; A = (A + B * K) % 11; A = B + 1
    A = B.copy(); A = B[::-1]; A = x; A = lesser(A, B); A, B = ordered(A, B); A = marked(K)
    total += A.sum() + B[K]; A = B.reshape(2, 3).reshape(6); A, B = A + B, A; A = table[:] * 1
    A = B if K > 1 else A * 2 % 5; total += sum(v for v in A)
"""
STORES = "A[K] += 1; A += 1; A[1:] = B[:-1]; lesser(A, B)[0] = K; np.add(A, 1, out=B)"
HELPERS = """
table = np.arange(6)
def lesser(u, v):
    return u if u.sum() < v.sum() else v
def ordered(u, v):
    if u[0] > v[0]:
        u, v = v, u
    return u, v
def marked(k):
    made = np.zeros(6, int)
    made[k] = 1
    return made
"""


def source_of(seed):
    draw = random.Random(seed)
    names, choices = draw.choice(["ab", "ab", "abc"]), split(BINDINGS)
    choices += draw.sample(split(STORES), draw.choice([0, 0, 1, 3]))
    start = draw.choice(["x, x + 1, x * 2", "x.copy(), marked(1), x * 2", "x, x, x"])
    results = draw.choice(["a", "a", "b[1:], a + 0", "a, b", "a + b", "a, x", "a.reshape(3, 2)"])
    lines = ["assert len(x) == 6", f"a, b, c = {start}", "total = np.int64(0)"]
    lines += *statements(draw, choices, names, draw.randint(1, 3)), f"return total, {results}"
    return HELPERS + "def program(x, picks):\n" + "".join(f"    {line}\n" for line in lines)


def compare(seed):
    with patch.object(aliasing, "_COPY_LIMIT", 1):
        return list(growing_programs.compare(seed, source_of(seed)))


def fuzz(count, seed):
    return Counter(outcome for number in range(seed, seed + count) for outcome in compare(number))


if __name__ == "__main__":
    for outcome, times in fuzz(int(sys.argv[1]), int(sys.argv[2])).items():
        print(times, outcome)
