"""Random programs whose names swap, share, grow and shrink their arrays under branches and loops.

python -m tests.plain.growing_programs COUNT SEED

Each runs in the IR's interpreter, which faults on cells that a slot has freed. Every tenth is also
compiled.
"""

import random
import sys
from collections import Counter

import numpy as np

import sureloop as sl
from tests.plain.comparing import assert_alike
from tests.support import module_from
from tests.support.interpreting import interpreted

# A and B are names of arrays, and K is a small number that the data decide.
STATEMENTS = """
    A = np.concatenate((A, B[:K])); A = np.append(A, K); A = np.arange(K + 1); A = grown(A, K)
    A = B[K:] + 1; A = A[A % 3 != K]; A = np.zeros(K, int); A = A[:9] * 2 % 7; A = B.copy()
    A = B; A, B = B, A; A = B[1:]; A = A[::2]; A = B[::-1]; A = A[:K + 2]; A = B if K else A + 1
    A += 1; A[:K] = K; A[-1:] += B.sum() % 5; total += A.sum() + len(B); (A, B)[K % 2][:1] += 3
    A += 1; total += A.sum(); A = A.reshape(1, -1).T[:, 0] if len(A) else B; A = longer(A, B)
"""
HELPERS = """
def grown(v, k):
    if len(v) > 2 * k:
        return v
    made = np.ones(len(v) + k, int)
    made[: len(v)] = v
    return made
def longer(u, v):
    while len(u) < len(v):
        u = np.concatenate((u, v[:2]))
    return u
"""


def split(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split("; ")]


def statements(draw, choices, names, count, depth=0, index="0"):
    """`index` is that of the innermost loop."""
    for _ in range(count):
        number = f"picks[{index}, {draw.randrange(9)}]"
        if depth < 2 and draw.random() < (0.8, 0.25)[depth]:
            head, own = draw.choice(["if K:", "if K > 1:", "for I in range(K):", "while"]), index
            if not head.startswith("if"):
                own = f"i{depth}"
            if head == "while":
                head = f"I = K\n{head} I > 0:\n    I -= 1"
            yield from head.replace("K", number).replace("I", own).splitlines()
            body = statements(draw, choices, names, draw.randint(1, 3), depth + 1, own)
            yield from (f"    {line}" for line in body)
            if own == index != "0" and draw.random() < 0.3:
                yield f"    {draw.choice(['break', 'continue'])}"
            elif draw.random() < 0.2:
                yield "else:"
                yield from (f"    {line}" for line in statements(draw, choices, names, 1, 2, index))
        else:
            one, other = draw.sample(names, 2)
            yield draw.choice(choices).replace("A", one).replace("B", other).replace("K", number)


def source_of(seed):
    draw = random.Random(seed)
    names = draw.choice(["ab", "ab", "ax", "abx"])
    start = "a, b, total = np.arange(3), x + 1, np.int64(0)"
    results = draw.choice([", ".join(names), ", ".join(f"{name} + 0" for name in names)])
    lines = [
        start,
        *statements(draw, split(STATEMENTS), names, draw.randint(1, 2)),
        f"return total, {results}",
    ]
    return "def program(x, picks):\n" + "".join(f"    {line}\n" for line in lines)


def compare(seed, source=None):
    source, numbers = source or source_of(seed), np.random.default_rng(seed)
    function = module_from(HELPERS + source).program
    kernels = [interpreted(sl.kernel(function))] + [sl.kernel(function)] * (seed % 10 == 0)
    for kernel in kernels * 4:
        theirs = [numbers.integers(0, 7, 6), numbers.integers(0, 4, (6, 9))]
        ours, shown = [array.copy() for array in theirs], f"seed {seed}, {theirs}\n{source}"
        expected = function(*theirs)
        try:
            found = kernel(*ours)
        except sl.CompileError as error:
            yield f"refused: {error.diagnostics[0].message}"
            return
        except Exception as error:
            raise AssertionError(shown) from error
        assert_alike((found, ours), (expected, theirs), shown)
        yield "alike"


def fuzz(count, seed):
    return Counter(outcome for number in range(seed, seed + count) for outcome in compare(number))


if __name__ == "__main__":
    for outcome, times in fuzz(int(sys.argv[1]), int(sys.argv[2])).items():
        print(times, outcome)
