"""Loops that step whole arrays through time: their results, and that they copy nothing."""

import os
import random

import numpy as np
import pytest

from examples.plain import inference, transport
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from tests.plain.comparing import assert_as_numpy
from tests.plain.structure import after, loops, scheduled
from tests.support import kernel_from

RANDOM = np.random.default_rng(0)
SEEDS = range(120 if os.environ.get("SURELOOP_TEST_FULL") == "1" else 10)
MEAN = "0.25 * ({0}[2:, 1:-1] + {0}[:-2, 1:-1] + {0}[1:-1, 2:] + {0}[1:-1, :-2])"


def planes(block):
    return [a for a in walk.declared_arrays(block) if a.shape[:1] == (build.integer(2),)]


def is_time_tiled(block):
    return any(loop.index.name == "phase" for loop in loops(block))


def stepping(*steps, head="for t in range(n):"):
    return (
        "\n        ".join([f"def f(u, v, n):\n    t = 0\n    {head}", *steps]) + "\n    return u, v"
    )


UPDATES = [
    ["U[1:-1, 1:-1] = " + MEAN.format("U")],
    ["old = U.copy()", "U[1:-1, 1:-1] = " + MEAN.format("old")],
    ["old = U.copy()", "V[0] += U[1]", "U[1:-1, 1:-1] += 0.1 * " + MEAN.format("old"), "V -= old"],
    ["U[2:] = 0.5 * (U[:-2] + V[1:-1])"],
    ["U[:, :-1] += 0.5 * U[:, 1:]"],
    ["U = 0.5 * (U + np.roll(U, 1, 0) - np.roll(V, -1, 1))"],
    ["U[:] = U[::-1] + 1"],
    ["U[:] = np.minimum(U, U[:, 1, None] + U[0])"],
    ["U[1:] -= np.outer(U[1:, 1], U[1]) / 9"],
    ["old = U.copy()", "U[1:] = old[:-1] + 1", "V[0, 0] += np.abs(U - old).max()"],
]
ASIDES = ["U[0] = t", "U[:, -1] = U[:, 1]", "U *= 0.5", "V[0, 0] += U[1, 1]", "U[1, 1] += V[-1, 0]"]
ASIDES += ["if U[1, 1] > 0.55: break", "if t % 3 == 1: U[-1] = V[0]", "if V[1, 0] > 0.8: continue"]


def random_program(seed):
    draw, steps = random.Random(seed), []
    for names in draw.choice([["uv"], ["uv", "vu"], ["uv", "uv"]]):
        own = list(draw.choice(UPDATES))
        for _ in range(draw.randrange(3)):
            own.insert(draw.randint(0, len(own)), draw.choice(ASIDES))
        steps += [step.replace("U", names[0]).replace("V", names[1]) for step in own]
    head = draw.choice(["for t in range(n):", "for t in range(2, n):", "while t < n:"])
    return stepping(*["t += 1"] * head.startswith("while"), *steps, head=head)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.one_in(2)
def test_a_random_time_loop_agrees_with_numpy(seed):
    kernel = kernel_from(random_program(seed))
    for shape, steps in ((9, 11), 5), ((7, 6), 4), ((2, 2), 3), ((9, 11), 1), ((70, 67), 38):
        assert_as_numpy(kernel, *RANDOM.random((2, *shape)), steps)


@pytest.mark.parametrize("steps", UPDATES[:2])
def test_a_stencil_in_place_alternates_between_planes_in_time_tiles(steps):
    kernel = kernel_from(stepping(*(step.replace("U", "u") for step in steps)))
    arguments = *RANDOM.random((2, 300, 600)), 37
    body = scheduled(assert_as_numpy(kernel, *arguments), *arguments).body
    assert len(planes(body)) == len(walk.declared_arrays(body)) == 1 and is_time_tiled(body)
    lowered = walk.all_expressions(after("slide_along_rows", kernel, *arguments))
    assert any(isinstance(part, ir.Op) and part.name == "shift_in" for part in lowered)
    assert_as_numpy(kernel, *arguments[:2], 0)


def test_a_loop_that_may_raise_leaves_its_argument_as_python_does():
    kernel = kernel_from(
        stepping("u[1:-1, 1:-1] = " + MEAN.format("u"), "assert u[1, 1] < v[0, t]")
    )
    u, v = RANDOM.random((8, 8)), np.tile([9.0, 9, 9, 0, 9, 9], (2, 1))
    ours = u.copy()
    for function, grid in (kernel.__wrapped__, u), (kernel, ours):
        with pytest.raises(AssertionError):
            function(grid, v, 5)
    np.testing.assert_array_equal(ours, u)
    body = scheduled(kernel, u, v, 5).body
    assert not planes(body) and not is_time_tiled(body)


def test_slices_that_may_be_empty_get_no_planes():
    text = """
    @sl.kernel
    def f(steps: int, u: InOut[f64, n]):
        for _ in range(steps):
            old = u.copy()
            u[2:-2] = old[2:-2] + old[0]
    """
    kernel = kernel_from(text.replace("for _", "assert n > 0\n        for _"))
    for length in range(1, 7):
        assert_as_numpy(kernel, 3, RANDOM.random(length))


def test_a_boundary_that_is_driven_keeps_the_time_tiles():
    arguments = *RANDOM.random((3, 300, 90)), RANDOM.random(40)
    assert is_time_tiled(scheduled(assert_as_numpy(transport.antenna, *arguments), *arguments).body)


def test_an_update_from_one_row_and_one_column_needs_no_second_matrix():
    lengths = RANDOM.random((70, 70))
    body = scheduled(assert_as_numpy(inference.routes, lengths), lengths).body
    assert max(len(array.shape) for array in walk.declared_arrays(body)) == 1


@pytest.mark.parametrize("levels", [40, 70])
def test_stages_in_three_dimensions_keep_only_windows(levels):
    arguments = RANDOM.random((3, 75, 70, levels)) - 0.5
    body = scheduled(assert_as_numpy(transport.tracer, *arguments), *arguments).body
    assert not walk.variables(*(n for array in walk.declared_arrays(body) for n in array.shape))
