"""Random stencils. Their phases run in the IR's interpreter, which checks every index."""

import random

import numpy as np

from sureloop.api.ranks import program
from sureloop.errors import CompileError
from sureloop.ir.interpreter import interpret
from tests.ranks.comparing import assert_same_bits
from tests.support import kernel_from

_SHAPES = {"a": "n + 6, m + 6", "b": "n + 6, m + 6", "c": "n + 8, m + 7"}


def _source(rng):
    def cell(i, j):
        name = rng.choice("abcw")
        return f"{name}[{i} + {rng.randint(-2, 2)}, {j} + {rng.randint(-2, 2)}]"

    def remote(i, j):
        def index(own, size):
            wraps = f"({own} + {rng.randint(-5, 5)}) % ({size} + 6)"
            others = f"abs({own} - 4)", f"{size} + 5 - ({own})", f"({own}) // 2", f"{size} + 1"
            return rng.choice([own, own, wraps, wraps, *others])

        return f"{rng.choice('abcw')}[{index(i, 'n')}, {index(j, 'm')}]"

    def store(i, j):
        target, terms = cell(i, j), [rng.choice([cell, cell, far])(i, j) for _ in range(8)]
        if rng.random() < 0.85:
            terms = [term for term in terms if term[0] != target[0]]
        value = " - ".join(f"{rng.random():.2f} * {term}" for term in terms[: rng.randint(1, 3)])
        return f"{target} {rng.choice(['=', '+='])} {value or 1.0}"

    def loop(index, size):
        ends = f"2, {size} + 4", f"3, {size} + 2", f"{size} + 3, 1, -1", f"2, {size} + 4, 3"
        return f"for {index} in range({rng.choice(ends)}):"

    def nested(*lines):
        return ["    " * depth + line for depth, line in enumerate(lines)]

    def part(depth):
        kind = rng.choice(
            ["nest"] * 4 + ["edge", "test", "flux", "fold"] + ["repeat"] * 3 * (depth < 2)
        )
        if kind == "repeat":
            head = f"for t{depth} in range({rng.choice(['steps', '2', '1, steps'])}):"
            return [
                head,
                *(f"    {line}" for _ in range(rng.randint(1, 3)) for line in part(depth + 1)),
            ]
        if kind == "edge":
            return nested(loop("j", "m"), store(rng.choice(["2", "n + 3", "n // 2 + 2"]), "j"))
        loops = rng.sample([loop("i", "n"), loop("j", "m")], 2)
        if kind == "flux":
            sides = (
                f"        w[i + {rng.randint(-1, 1)}, j + {k}] += {cell('i', 'j')}" for k in (0, 1)
            )
            return [*nested(*loops), *sides, "a += w"]
        if kind == "fold":
            nest = nested(*loops, f"if {far('i', 'j')} > 0.5:", f"count += {cell('i', 'j')} > 0.3")
            return ["count = 0", *nest, "b[1:] *= count / (1 + np.abs(c).max())"]
        tests = [rng.choice(["if i < j:", f"if {cell('i', 'j')} > 0.3:"])] * (kind == "test")
        return nested(*loops, *tests, store("i", "j"))

    far = rng.choice([cell, remote])
    arrays = ", ".join(f"{name}: InOut[f64, {shape}]" for name, shape in _SHAPES.items())
    body = ["w = np.zeros((n + 6, m + 6))", *part(0), *part(0)]
    return "\n    ".join([f"def stencil(steps: int, {arrays}):", *body])


def _invariant_source(rng):
    """A time loop that a rank can run as if its window were the grid."""

    def index(own, size):
        if own in "ij":
            return f"{own} + {rng.randint(-2, 2)}"
        return f"{size if own == 'end' else 0} + {rng.randint(0, 5)}"

    def part():
        places = [rng.choice([own, own, own, "start", "end"]) for own in "ij"]
        target, *others = rng.sample("abc", 3)
        first, *terms = (
            f"{name}[{index(places[0], 'n')}, {index(places[1], 'm')}]"
            for name in (target.replace("c", "w"), *(o.replace("c", "w") for o in others))
        )
        lines = [
            f"for {own} in range({rng.randint(2, 4)}, {size} + {rng.randint(1, 4)}):"
            for own, size in zip(places, "nm", strict=True)
            if own in "ij"
        ]
        lines.append(f"{first} {rng.choice(['=', '+='])} 0.5 * {terms[0]} - 0.3 * {terms[1]} + t")
        return ["    " * depth + line for depth, line in enumerate(lines, 1)]

    arrays = ", ".join(f"{name}: InOut[f64, {shape}]" for name, shape in _SHAPES.items())
    start = ["w = np.zeros((n + 6, m + 6))", "for t in range(steps):"]
    if rng.random() < 0.3:
        start = [start[1], f"    {start[0]}"]
    body = [*start, *(line for _ in range(rng.randint(1, 4)) for line in part())]
    return "\n    ".join([f"def stencil(steps: int, {arrays}):", *body])


def _interpreted(function, identity):
    def run(*values, **sizes):
        named = dict(zip((p.name for p in function.signature.parameters), values, strict=True))
        for array in function.signature.arrays:
            for axis, length in zip(array.axes, named[array.name].shape, strict=True):
                assert sizes.setdefault(str(axis), length) == length
        interpret(function, sizes, named)

    return run


def compare(ranks, dimensions, seeds):
    program.compiled, refused = _interpreted, 0
    for seed in seeds:
        rng = random.Random(seed)
        is_invariant = seed % 4 == 3
        kernel = kernel_from(source := (_invariant_source if is_invariant else _source)(rng))
        sizes = {"n": rng.randint(0, 14), "m": rng.randint(0, 5)}
        if is_invariant:
            sizes = {"n": rng.randint(0, 70), "m": rng.randint(0, 40 if dimensions > 1 else 3)}
        cells = np.random.default_rng(seed)
        arrays = [cells.random(eval(shape, sizes)) for shape in _SHAPES.values()]
        steps = rng.choice([None, 2, 3])
        split = ranks.compile(kernel, steps_per_exchange=steps, overlap=seed % 3 > 0)
        try:
            assert_same_bits(ranks, dimensions, split, kernel.reference, [4, *arrays])
        except CompileError as error:
            assert "cannot-split" in str(error), source
            refused += 1
        except BaseException as error:
            error.add_note(f"seed {seed}:\n{source}")
            raise
    assert refused <= len(seeds) * 0.6
