"""Times first calls of long or awkward programs, in CPU seconds with the C++ compiler's included.

python -m tools.bench.compiling
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import starmap
from pathlib import Path

GROWTH_LIMIT = 15
_SECONDS_LIMIT = 300

_HELPER = """
def helper(v, s):
    e = np.abs(v - v.max()) + s
    return e / e.max()
"""
_SPARSE = """
    reach = np.zeros(len(starts) - 1)
    for node in range(len(starts) - 1):
        first = slice(starts[node], starts[node + 1])
        for near, w in zip(targets[first], x[first]):
            second = slice(starts[near], starts[near + 1])
            for far, v in zip(targets[second], x[second]):
                reach[far] += w * v
    x = reach
"""
_PROGRAM = """
import numpy as np, sureloop as sl
{helper}
@sl.kernel
def f(x, a, starts, targets):
{body}
    return x

f(np.ones(2500), np.ones((100, 7)), np.array([0, 2, 4]), np.array([0, 1, 0, 1]))
"""

# The body with so many pieces.
SHAPES: dict[str, Callable[[int], str]] = {
    "A chain of slices": lambda n: "    x = 0.5 * (x[1:] + x[:-1])\n" * n,
    "Calls of an array helper": lambda n: "    x = helper(x, 0.5) + 1\n" * n,
    "Branches on data that rebind an array": lambda n: "".join(
        f"    x = x * 2 if a[{k}, 0] > 0 else x\n" for k in range(n)
    ),
    "Loop nests": lambda n: "".join(
        f"    for i in range(len(a)):\n        for j in range(7): x[i] += a[i, j] * {k}\n"
        for k in range(n)
    ),
    "Tens of terms in one sum": lambda n: (
        "    x = " + " + ".join(f"x[{k}] * {k}.5" for k in range(10 * n))
    ),
}
SINGLE = {"`np.cov(a.T)`": "    x = np.cov(a.T)", "Two hops in a sparse matrix": _SPARSE}


def functions(count: int) -> tuple[str, str]:
    """A body and its helpers, each of 40 lines: statements on arrays, a branch and a loop nest."""
    steps = "".join(
        f"    t = v * {k}.5 + s\n    s = t.max() / t.sum()\n    if s > 1:\n        s -= {k}\n"
        f"    for i in range(len(m)):\n        for j in range(m.shape[1]):\n"
        f"            m[i, j] = m[i, j] * s + {k}\n    v = np.abs(t - s) / 9\n"
        for k in range(4)
    )
    start = "    w = v[0]\n    s = w + {}\n    u = m[0, 0]\n    s *= u\n    s /= 2\n    m[0] += 1\n"
    helpers = (f"def part{k}(v, m):\n{start.format(k)}{steps}    return v\n" for k in range(count))
    return "".join(f"    x = part{k}(x, a)\n" for k in range(count)), "".join(helpers)


def seconds_for(body: str, helpers: str = _HELPER) -> float | None:
    """In a new process with an empty cache. None if it is refused, or takes too long."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        file, start = Path(folder, "program.py"), spent()
        file.write_text(_PROGRAM.format(helper=helpers, body=body))
        environment = os.environ | {"SURELOOP_CACHE": folder, "OPENBLAS_NUM_THREADS": "1"}
        command = ["timeout", str(_SECONDS_LIMIT), sys.executable, str(file)]
        failed = subprocess.call(command, env=environment, stderr=subprocess.DEVNULL)
        return None if failed else spent() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pieces", type=int, default=5, help="the length of the short programs")
    short, holds = parser.parse_args().pieces, True
    print(f"| Shape | {short} pieces, s | {10 * short} pieces, s | Ratio |\n|---|---|---|---|")
    counts = short, 10 * short
    programs = {name: [(body(n), _HELPER) for n in counts] for name, body in SHAPES.items()}
    for name, pair in (programs | {"Functions of 40 lines": [*map(functions, counts)]}).items():
        few, many = starmap(seconds_for, pair)
        ratio = many / few if few and many else None
        holds &= ratio is not None and ratio <= GROWTH_LIMIT
        cells = (f"{figure:.1f}" if figure else "None" for figure in (few, many, ratio))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("\n| Program | Seconds |\n|---|---|")
    for name, text in SINGLE.items():
        seconds = seconds_for(text)
        print(f"| {name} | {seconds and round(seconds, 1)} |", flush=True)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
