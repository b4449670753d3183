"""Sweeps in tiles give the source's results, with no race."""

import pytest

from examples import classics, workloads
from tests.cuda.cases import arguments_for, assert_matches
from tests.cuda.sanitizers import cuda_text, sanitizer_report
from tests.cuda.targets import ON_GPU, on_cuda, sampled
from tests.fuzz.sanitized import outcome

SWEEPS = [workloads.sor, classics.seidel9, classics.edit_distance, classics.warping_cost]
each_kernel = pytest.mark.parametrize(
    "kernel", sampled(SWEEPS, SWEEPS[:1]), ids=lambda k: k.__name__
)


def arguments_at(kernel, n, m):
    """With more sweeps than one tile takes, where the grid is small."""
    arguments = arguments_for(kernel, {"n": n, "m": m})
    return [11 if type(a) is int and n < 60 else a for a in arguments]


@pytest.mark.gpu
@each_kernel
def test_the_tiles_give_the_loops_results(kernel):
    assert "for (int64_t diagonal = " in cuda_text(kernel)
    run = on_cuda(kernel)
    for n, m in [(31, 33), (32, 64), (33, 3), (65, 70), (131, 97), *[(1500, 777)] * ON_GPU]:
        arguments = arguments_at(kernel, n, m)
        expected = outcome(kernel if n > 70 else kernel.reference, arguments)
        assert_matches(kernel, outcome(run, arguments), expected, f"at {n, m}")


@each_kernel
def test_the_tiles_do_not_race(kernel):
    calls = [arguments_at(kernel, 37, 40)]
    assert sanitizer_report(kernel, cuda_text(kernel), calls) == ""
