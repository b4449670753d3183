"""The kind of schedule that each kind of nest gets on a GPU."""

import re

import pytest

from examples import classics, workloads
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.ir.printer import show_block
from tests.support import kernel_from

EXPECTED = {
    workloads.jacobi2d: r"for i in .* grid x\d:\n\s+for j in .* grid",
    workloads.sor: r"for diagonal in .*(\n.* blocks:){2}\n\s+for wave in .*(\n.* team:){2}",
    workloads.blur: r"grid:\n\s+local rows: f32\[3\]",
    workloads.softmax: r"for j in 0..m team 4",
    workloads.spmv: r"for j in start..stop team",
    workloads.cholesky: r"\Afor i_tile in 0..\(n \+ 31\) // 32",
    classics.gemm: r"\A.*\n.* grid:\n.* grid:\n.* beta\n.*\n\s+local c_cell",
    classics.transpose: r"grid 4:\n.* grid 4",
    classics.edit_distance: "for wave",
    classics.shortest_paths: "for i in 0..via (blocks|grid)",
}


def loops_of(kernel):
    result = compilation.scheduled(kernel._snapshot, contiguous_variant(kernel._snapshot), "sm_90")
    assert result.remarks == []
    return "\n".join(show_block(result.function.body))


@pytest.mark.parametrize("kernel", EXPECTED, ids=lambda kernel: kernel.__name__)
def test_the_first_choice_is_valid_and_of_the_right_kind(kernel):
    assert re.search(EXPECTED[kernel], text := loops_of(kernel)), text


@pytest.mark.parametrize(("numerics", "is_reordered"), [("exact", False), ("fast", True)])
def test_a_float_sum_is_split_only_with_fast_numerics(numerics, is_reordered):
    source = f"""
    @sl.kernel(numerics="{numerics}")
    def total(x: In[f64, n]) -> f64:
        return sum(x[i] for i in range(n))
    """
    text = loops_of(kernel_from(source))
    assert ("blocks" in text, "team" in text) == (is_reordered, is_reordered)
