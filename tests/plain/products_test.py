"""Products of matrices get register tiles, however they are spelt and whatever is around them."""

import numpy as np
import pytest

from examples import kalman_filter
from examples.plain import inference
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.fusion.steps import flattened
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from tests.plain.comparing import assert_as_numpy
from tests.plain.structure import after, guards, loops, register_tiles, scheduled
from tests.support import kernel_from
from tests.support.sources import cases

RANDOM = np.random.default_rng(0)

SPELLINGS = """
def rows_of_a_triangle(a, b):
    for i in range(len(a)):
        for k in range(a.shape[1]):
            b[i, : i + 1] += 1.5 * a[i, k] * a[: i + 1, k]

def row_and_mirror(a, b):
    for i in range(len(a)):
        b[i:, i] = b[i, i:] = a[:, i] @ a[:, i:]

def elimination(a, b):
    a += len(a) * np.eye(len(a))
    for k in range(len(a) - 1):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
"""


@pytest.mark.parametrize("source", cases(SPELLINGS))
def test_a_loop_of_slices_is_seen_as_a_product(source):
    kernel = assert_as_numpy(source, *RANDOM.random((2, 101, 101)))
    assert register_tiles(scheduled(kernel, *np.ones((2, 101, 101))).body)
    assert_as_numpy(kernel, *RANDOM.random((2, 7, 7)))


def test_each_of_two_products_in_one_sum_has_tiles():
    arguments = RANDOM.random((2, 90, 90))
    kernel = assert_as_numpy("def f(a, b):\n    return a @ b + b @ a.T", *arguments)
    assert len(register_tiles(scheduled(kernel, *arguments).body)) == 2


def test_a_transposed_operand_of_constant_depth_is_packed():
    arguments = RANDOM.random((300, 48)), RANDOM.random((200, 48))
    kernel = assert_as_numpy("def f(a, b):\n    return a @ b.T", *arguments)
    (tile,) = register_tiles(scheduled(kernel, *arguments).body)
    assert "b_tile" in {cell.array.name for cell in walk.cells(tile.body)}


def test_threads_share_the_rows_of_a_single_block():
    arguments = RANDOM.random((130, 200)), RANDOM.random((200, 70))
    kernel = assert_as_numpy("def f(a, b):\n    return a @ b", *arguments)
    threaded = loops(scheduled(kernel, *arguments).body, ir.Mode.THREADS)
    assert not walk.declared_arrays(threaded[-1].body)[0].shape and register_tiles(
        threaded[-1].body
    )


@pytest.mark.parametrize("text", ["x.T @ y", "x.T @ x", "x.sum(axis=0)", "x.std(axis=0)"])
def test_threads_share_the_rows_of_a_few_columns(text):
    kernel = kernel_from(f"def f(x, y):\n    return {text}")
    for rows in 4097, 2048, 513, 1:
        assert_as_numpy(kernel, RANDOM.random((rows, 24)), RANDOM.random(rows))
    body = scheduled(kernel, np.ones((1025, 24)), np.ones(1025)).body
    shared = (
        a.name for loop in loops(body, ir.Mode.THREADS) for a in walk.written_arrays(loop.body)
    )
    assert "total_parts" in shared


@pytest.mark.parametrize(
    "text",
    [
        "np.tanh(a @ x) @ a",
        "y @ a, a @ x",
        "a @ x, y @ a",
        "(a @ x)[::-1] @ a",
        "(a @ x / (a @ x).sum()) @ a",
    ],
)
def test_products_from_both_sides_read_the_matrix_once_if_they_can(text):
    kernel = kernel_from(f"def f(a, x, y):\n    return {text}")
    for rows in 1, 32, 97:
        arguments = RANDOM.random((rows, 70)), RANDOM.random(70), RANDOM.random(rows)
        assert_as_numpy(kernel, *arguments)
    body = scheduled(kernel, *arguments).before["schedule"].body
    passes = [s for s in flattened(body)[0] if any(c.array.name == "a" for c in walk.cells((s,)))]
    assert (len(passes) == 1) == ("::-1" not in text and "sum" not in text)


def test_a_temporary_is_laid_out_as_its_operands_are():
    arguments = RANDOM.random((90, 70)), RANDOM.random((90, 80))
    kernel = assert_as_numpy("def f(a, b):\n    return 2 * a.T @ b", *arguments)
    body = scheduled(kernel, *arguments).before["schedule"].body
    (store,) = (
        s
        for s in walk.statements(body)
        if isinstance(s, ir.Store) and s.target.array.name == "temporary"
    )
    assert store.target.indices in [cell.indices for cell in walk.certain_loads(store.value)]


PRODUCT = """
def f(a, b, c):
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
"""


def test_small_integers_multiply_with_no_guard_and_large_ones_still_raise():
    kernel, (a, b, c) = kernel_from(PRODUCT), RANDOM.integers(-99, 99, (3, 30, 30), np.int32)
    tiles = register_tiles(scheduled(assert_as_numpy(kernel, a, b, c), a, b, c).body)
    assert [guards(tile.body) for tile in tiles] == [set(), {"overflow"}]
    ones = np.ones((30, 30), np.int32)
    assert_as_numpy(kernel, 2**13 * ones, 2**13 * ones, (2**31 - 1 - 30 * 2**26) * ones)
    for a, b, c in (2**13, 2**13, 2**31 - 30 * 2**26), (-(2**14), 2**13, 0), (2**16, 2**15, -9):
        with pytest.raises(OverflowError):
            kernel(a * ones, b * ones, c * ones)


def test_the_filter_agrees_with_numpy():
    x, spread = np.eye(16)[6], 0.1 * np.eye(15)
    assert_as_numpy(kalman_filter.predict, x, spread, *RANDOM.random((2, 3)), 0.01)
    assert_as_numpy(kalman_filter.update, x, spread, *RANDOM.random((2, 4, 3)), 0.1)


def test_a_matrix_of_fixed_blocks_has_no_guard_thread_or_allocation():
    snapshot = kalman_filter.predict._snapshot
    source = compilation.just_in_time_source(snapshot, contiguous_variant(snapshot), "avx512")
    assert not [word for word in ("sl::fail", "parallel_for", "sl::Scratch") if word in source]


def test_short_rows_of_a_temporary_are_whole_vectors():
    text = """
    def f(a):
        t = a * 2
        for i in range(1, len(t)):
            t[i] += t[i - 1]
        return t[-1] + 0
    """
    a = RANDOM.random((900, 15))
    (array,) = walk.declared_arrays(after("pad_rows", assert_as_numpy(text, a), a))
    assert array.shape[-1] == build.integer(16)


def test_rows_have_versions_for_only_a_few_lengths():
    for length in range(20, 30):
        assert_as_numpy(
            inference.viterbi, RANDOM.random((600, length)), RANDOM.random((length,) * 2)
        )
    assert 1 < len(inference.viterbi._versions.attempts) <= 5


@pytest.mark.parametrize("text", ["a.T @ a / 3", "b - a @ a.T", "a.T @ b", "np.cov(a)"])
def test_a_symmetric_product_is_computed_once_for_both_halves(text):
    kernel = kernel_from(f"def f(a, b):\n    return {text}")
    for length in 261, 70:
        assert_as_numpy(kernel, *RANDOM.random((2, length, length)))
    names = {a.name for a in walk.declared_arrays(scheduled(kernel, *np.ones((2, 70, 70))).body)}
    assert ("half" in names) == (text != "a.T @ b")


def test_a_filter_of_any_length_has_its_vectors_along_the_signal():
    arguments = RANDOM.random(999), RANDOM.random(21)
    kernel = assert_as_numpy("def f(x, w):\n    return np.convolve(x, w, 'valid')", *arguments)
    (vectors,) = loops(scheduled(kernel, *arguments).body, ir.Mode.VECTOR)[-1:]
    assert walk.contains_loop(vectors.body)
