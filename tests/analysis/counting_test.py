"""Counts of random loop nests agree with running them, wherever their conditions hold."""

import itertools
import os
from random import Random

import pytest

from sureloop.analysis.counting import count
from sureloop.ir import build, operations
from sureloop.ir import nodes as ir
from sureloop.polyhedral.affine import between, points
from sureloop.polyhedral.sets import ALL

N, M = ir.Var("n"), ir.Var("m")


def value(expr, values):
    if isinstance(expr, ir.Op):
        return operations.unbounded(expr.name, [value(arg, values) for arg in expr.args])
    return values[expr] if isinstance(expr, ir.Var) else expr.value


def bound(random, names):
    def term():
        return build.add(
            build.scale(random.choice(names), random.choice([1, 1, 1, 2, -1])),
            random.randint(-2, 2),
        )

    return random.choice(
        [
            term(),
            term(),
            build.add(term(), term()),
            build.op("floordiv", term(), random.choice([2, 3])),
            build.op(random.choice(["min", "max"]), term(), term()),
        ]
    )


def run(loops, test, values):
    if not loops:
        return int(value(test, values))
    (index, start, stop), *inner = loops
    span = range(value(start, values), value(stop, values))
    return sum(run(inner, test, values | {index: at}) for at in span)


@pytest.mark.parametrize("seed", range(400 if os.environ.get("SURELOOP_TEST_FULL") else 60))
def test_a_count_is_that_of_the_loops(seed):
    random, names, loops, domain = Random(seed), [N, M], [], ALL
    for name in "ijk"[: random.randint(1, 3)]:
        start = random.choice([build.ZERO, bound(random, names)])
        loops.append((ir.Var(name), start, bound(random, names)))
        names.append(loops[-1][0])
        domain &= between(start, names[-1], loops[-1][2])
    parity = build.op("mod", build.add(names[2], names[-1]), 2)
    tests = [
        build.compare("ne", names[-1], random.choice(names[:-1])),
        build.compare("eq", parity, 0),
    ]
    test = random.choice([build.TRUE, *tests])
    sample = {N: random.randint(0, 9), M: random.randint(0, 9)}
    found = count(domain & points(test), names[2:], sample)
    assert found.formula.at(sample) == run(loops, test, sample)
    assert all(row.at(sample) >= 0 for row in found.rows)
    for n, m in itertools.product(range(10), repeat=2):
        sizes = {N: n, M: m}
        is_alike = all((sizes[var] - sample[var]) % period == 0 for var, period in found.periods)
        if is_alike and all(row.at(sizes) >= 0 for row in found.rows):
            assert found.formula.at(sizes) == run(loops, test, sizes)
