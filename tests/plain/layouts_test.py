"""Results and loops follow the layout of their arguments, and reshapes do not divide."""

import numpy as np
import pytest

from examples import classics
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from tests.plain.comparing import assert_as_numpy
from tests.plain.structure import after, innermost, loops, scheduled, source_of
from tests.support import kernel_from

RANDOM = np.random.default_rng(0)


def function_of(text):
    return kernel_from(f"def f(a, b):\n    t = a * b\n    return {text}")


def divides(block):
    parts = walk.subexpressions(*walk.cells(block))
    return any(isinstance(e, ir.Op) and e.name in ("floordiv", "mod") for e in parts)


@pytest.mark.parametrize(
    "text",
    [
        *("t", "np.where(t > 0.2, b, 0)", "a[1:] - b[:-1]", "a.T * 2", "a + b[0]"),
        *("t.copy()", "a.copy() + 1", "np.ascontiguousarray(a) + 1", "np.zeros(a.shape) + a"),
    ],
)
def test_a_result_has_the_order_that_numpy_gives_it(text):
    kernel = function_of(text)
    for orders in "FF", "CC", "FF":
        a, b = (np.array(RANDOM.random((7, 6)), order=order) for order in orders)
        ours, theirs = kernel(a, b), kernel.__wrapped__(a, b)
        np.testing.assert_array_equal(ours, theirs)
        assert ours.strides == theirs.strides


def test_loops_over_columns_are_interchanged():
    body = scheduled(function_of("t"), *np.ones((2, 7, 6)), variant=((0, 0),) * 3).body
    (loop,) = innermost(body)
    assert loop.tag.mode is ir.Mode.VECTOR and loop.body[0].target.indices[0] is loop.index


SPIKE = "def f(n, k):\n    grid = np.zeros((n, n))\n    {}\n    return grid"


def test_a_result_that_is_mostly_zeros_is_not_filled():
    kernel = kernel_from(SPIKE.format("grid[k, k] += 1"))
    for _ in range(3):
        np.full((40, 40), 9.0)  # what `np.empty` would be given next
        assert_as_numpy(kernel, 40, 3)
    named = {"n": 40, "k": 3}
    program = kernel._chooser.program(lambda c: kernel._for_a_call(named, c), kernel._target)
    assert "for (" not in kernel._target.source(program.snapshot, (), ((0, 1),))
    assert "for (" in source_of(kernel, 40, 3)


def test_a_result_that_is_filled_again_is_zeroed_by_the_kernel():
    kernel = assert_as_numpy(SPIKE.format("grid[k:] += 1"), 40, 3)
    assert not kernel._version()._snapshot.binding.assumed.returns.sparse


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("a.transpose(2, 0, 1).reshape(3, -1) * 2", (70, 67, 3)),
        ("a.transpose(1, 0, 2).reshape(a.shape[1], -1) * 2", (9, 70, 32)),
        ("a.T.ravel() + 1", (70, 167)),
    ],
)
def test_a_reshape_of_a_transpose_has_vectors_and_does_not_divide(text, shape):
    kernel, a = kernel_from(f"def f(a):\n    return {text}"), RANDOM.random(shape)
    body = scheduled(assert_as_numpy(kernel, a), a).body
    assert not divides(body) and "x8" in source_of(kernel, a)
    assert_as_numpy(kernel, a[::-1, ::2])


def test_a_flattened_matrix_has_a_version_for_rows_that_follow_one_another():
    kernel, a = (
        kernel_from("def f(a):\n    return np.histogram(a, 8, (0, 1))[0]"),
        RANDOM.random((99, 120)),
    )
    for given in a, a[:, :100], a[::2]:
        assert_as_numpy(kernel, given)
    lowered = innermost(after("version_merged_rows", kernel, a))
    reading = [loop for loop in lowered if any(c.array.name == "a" for c in walk.cells(loop.body))]
    assert sum(divides(loop.body) for loop in reading) == len(reading) / 2


def test_a_loop_of_bytes_ends_with_a_vector_only_if_it_can_repeat_iterations():
    apart, in_place = (
        kernel_from(f"def f(a, b):\n    a[1:] {op} b[:-1]") for op in ("= 3 *", "+=")
    )
    for length in 2, 64, 65, 66, 200:
        for kernel in apart, in_place:
            assert_as_numpy(kernel, *RANDOM.integers(0, 9, (2, length), np.uint8))
    arguments = np.ones((2, 200), np.uint8)
    assert "_last" in source_of(apart, *arguments) and "_last" not in source_of(
        in_place, *arguments
    )


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("shape", [(9, 70), (600, 20)])
def test_the_extreme_of_each_row_is_found_by_vectors(name, shape):
    kernel, a = (
        kernel_from(f"def f(a):\n    return a.{name}(axis=1)"),
        RANDOM.integers(-3, 3, shape) * 1.0,
    )
    a[1, [5, 9]], a[2], a[3], a[4, -1], a[5] = np.nan, -np.inf, np.inf, np.nan, -0.0
    a[6, [2, 3, 4]] = np.inf, -np.inf, np.nan
    for given in a, a.astype(np.float32), a[7:].astype(np.int16):
        assert_as_numpy(kernel, given)
    parts = walk.statements(scheduled(kernel, a).body)
    assert not any(isinstance(s, ir.If) and walk.reads_memory(s.condition) for s in parts)


def test_flags_are_counted_in_narrow_lanes():
    kernel = kernel_from("def f(flags):\n    return np.count_nonzero(flags)")
    for length in 0, 5, 2**14, 2**16 + 3:
        assert_as_numpy(kernel, np.ones(length, bool))
        assert_as_numpy(kernel, RANDOM.random(length) < 0.3)
    assert [loop.tag.lanes for loop in innermost(scheduled(kernel, np.ones(9, bool)).body)] == [32]


def test_nested_concatenations_are_plain_copies():
    text = "def f(a):\n    return np.vstack((np.hstack((a, a)), np.hstack((a, -a))))"
    a = RANDOM.random((70, 90))
    copies = innermost(scheduled(assert_as_numpy(text, a), a).body)
    assert not any(isinstance(s, ir.If) for loop in copies for s in walk.statements(loop.body))


def test_a_strip_of_columns_prefetches_several_rows_ahead():
    kernel = kernel_from("def f(x, a):\n    return x @ a")
    body = after("prefetch", kernel, np.ones(300), np.ones((300, 300)))
    (hint,) = (s for s in walk.statements(body) if isinstance(s, ir.Prefetch))
    assert build.linear_terms(hint.cell.indices[0])[build.ONE] == 4


def test_a_tile_of_a_wavefront_prefetches_without_vectors():
    kernel = kernel_from("""
def f(a, b):
    for i in range(1, a.shape[0]):
        for j in range(1, a.shape[1]):
            a[i, j] += a[i - 1, j] + a[i, j - 1] - a[i - 1, j - 1]
    return a + b
""")
    a = RANDOM.integers(9, size=(70, 1100))
    assert any(isinstance(s, ir.Prefetch) for s in walk.statements(after("prefetch", kernel, a, 1)))
    assert_as_numpy(kernel, a, 1)


def test_small_matrices_in_a_stack_are_not_gathered_lane_by_lane():
    version = classics.rotate_points._snapshot
    body = compilation.scheduled(version, contiguous_variant(version), "avx512").body
    assert [loop.tag.mode for loop in loops(body)[:2]] == [ir.Mode.THREADS, ir.Mode.JAM]


@pytest.mark.parametrize("name", ["argmin", "argmax"])
def test_a_search_down_columns_tests_for_nan_in_its_comparison(name):
    kernel = kernel_from(f"def f(a):\n    return a.{name}(axis=0)")
    a = RANDOM.choice([np.nan, -np.inf, np.inf, 0.0, -0.0, 1, 2], (4, 999))
    tests = walk.all_expressions(after("fold_nan_tests", kernel, a))
    assert "either" not in {test.name for test in tests if isinstance(test, ir.Op)}
    assert_as_numpy(kernel, a)
