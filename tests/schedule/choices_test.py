"""The kind of schedule that each kind of nest gets. The benchmark says how fast they are."""

import re

import pytest

from examples import classics, workloads
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.printer import show_block
from tests.schedule.regions import scheduled
from tests.support import kernel_from

REGISTER_TILE = r"jam x\d:\n\s+for \w+ in .* vector \d+ x\d"
EXPECTED = {
    workloads.matmul: [REGISTER_TILE, "b_tile", "threads"],
    workloads.conv_relu: [REGISTER_TILE, "for o in .* jam"],
    workloads.jacobi2d: ["for phase", "threads", "for j in .* vector"],
    workloads.heat3d: ["for phase", "for p in .* vector"],
    workloads.sor: ["for diagonal", "jam x8"],
    workloads.blur: [r"local rows: f32\[\d+, \d+\]"],
    workloads.softmax: ["for i in .* threads", r"vector 16 x\d"],
    workloads.cholesky: ["for block", REGISTER_TILE],
    classics.gram_lower: [REGISTER_TILE],
    classics.lower_times: [REGISTER_TILE],
    classics.lu: ["for block", REGISTER_TILE],
    classics.matvec: ["for i in .* vector"],
    classics.nearest_centre: ["x_tile", "for i in .* vector"],
    classics.shortest_paths: ["for i in .* threads", "for j in .* vector"],
    classics.maxwell2d: ["for phase"],
    classics.mandelbrot: ["for j in .* vector"],
}


@pytest.mark.parametrize("kernel", EXPECTED, ids=lambda kernel: kernel.__name__)
def test_the_first_choice_is_valid_and_of_the_right_kind(kernel):
    result = scheduled(kernel)
    assert result.remarks == []
    text = "\n".join(show_block(result.function.body))
    for pattern in EXPECTED[kernel]:
        assert re.search(pattern, text), f"no {pattern} in\n{text}"


@pytest.mark.parametrize("instruction_set", ["avx2", "sm_90"])
def test_a_row_is_summed_once_however_many_tiles_read_its_sum(instruction_set):
    snapshot = kernel_from("""
    @sl.kernel(numerics="fast")
    def shares(a: In[f32, n, m], y: Out[f32, n, m]):
        y[:] = a / a.sum(axis=1)[:, None]
    """)._snapshot
    result = compilation.scheduled(snapshot, contiguous_variant(snapshot), instruction_set)
    loops = [s for s in walk.statements(result.loops) if isinstance(s, ir.For)]
    columns = [loop for loop in loops if "m" in [var.name for var in walk.variables(loop.stop)]]
    assert len(columns) >= 2
    assert not any(inner in columns for loop in columns for inner in walk.statements(loop.body))


@pytest.mark.parametrize(("numerics", "is_reordered"), [("exact", False), ("fast", True)])
def test_a_float_sum_is_split_only_with_fast_numerics(numerics, is_reordered):
    source = f"""
    @sl.kernel(numerics="{numerics}")
    def total(x: In[f64, n]) -> f64:
        return sum(x[i] for i in range(n))
    """
    text = "\n".join(show_block(scheduled(kernel_from(source)).function.body))
    assert ("vector" in text, "threads" in text) == (is_reordered, is_reordered)


@pytest.mark.parametrize(
    ("shape", "body", "index"),
    [
        ("n, m, m", "y[b, i, j] = x[b, i, j] * x[b, i, 0]", "j"),
        ("n, 2 * m, 2 * m", "y[b, i, j] = max(x[b, 2 * i, 2 * j], x[b, 2 * i, 2 * j + 1])", "j"),
        ("n, m, m", "y[b, i, j] = x[b, i // 2, j // 2]", "j"),
        ("n, m, m", "y[b, j, i] = x[b, i, j]", "[ij]"),
    ],
)
def test_vectors_run_along_rows_and_not_across_them(shape, body, index):
    source = f"""
    def each(x: In[f32, {shape}], y: Out[f32, n, m, m]):
        for b in range(n):
            for i in range(m):
                for j in range(m):
                    {body}
    """
    text = "\n".join(show_block(scheduled(kernel_from(source)).function.body))
    assert re.search(f"for {index} in .* vector", text), text
