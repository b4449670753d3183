"""Lean certifies kernels as they are really scheduled, and what it cannot is named."""

import pytest

import sureloop as sl
from examples import classics, workloads
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.certify import program as model
from sureloop.ir.printer import show_block
from tests.lean.certificates import FULL, assert_certified, objections, outcomes, traced_schedule
from tests.lean.fuzz import fuzz, random_kernel
from tests.support import cases, kernel_from


def kernels_in(module, usual):
    found = {name: k for name, k in vars(module).items() if isinstance(k, sl.Kernel)}
    return [pytest.param(found[name], id=name) for name in (found if FULL else usual)]


@pytest.mark.parametrize("kernel", kernels_in(workloads, ["matmul", "blur", "softmax", "spmv"]))
def test_a_workload_is_certified(kernel):
    assert_certified(kernel)


@pytest.mark.parametrize("kernel", kernels_in(classics, ["mandelbrot"]))
def test_a_classic_is_certified(kernel):
    if kernel is classics.mandelbrot:
        assert "leave early" in outcomes(traced_schedule(kernel))[1][0]
    else:
        assert_certified(kernel)


def test_a_stencil_on_a_gpu_is_certified():
    (certificate,) = assert_certified(workloads.jacobi2d, "sm_90")
    loops = (s for s in model.statements(certificate.scheduled) if isinstance(s, model.Loop))
    assert any(loop.combined is not None for loop in loops)


def test_each_tile_of_a_product_on_a_gpu_is_certified():
    certificates, reasons = outcomes(traced_schedule(workloads.matmul, "sm_90"))
    snapshot = workloads.matmul._snapshot
    text = compilation.just_in_time_source(snapshot, contiguous_variant(snapshot), "sm_90")
    assert not reasons and len(certificates) == text.count("__global__") - 1  # which joins splits
    assert not objections(certificates if FULL else certificates[:1])


@pytest.mark.parametrize("seed", range(40 if FULL else 5))
def test_tracing_changes_no_schedule(seed):
    _, kernel, instruction_set = random_kernel(seed)
    snapshot = kernel._snapshot
    real = compilation.scheduled(
        snapshot, contiguous_variant(snapshot), instruction_set, kernel._steps
    )
    traced = traced_schedule(kernel, instruction_set)
    assert list(show_block(traced.function.body)) == list(show_block(real.function.body))


def test_random_kernels_are_certified():
    counts = fuzz(30 if FULL else 2, 0)
    assert counts["certified"] and not counts["rejected"]


@pytest.mark.parametrize(
    "source",
    cases("""
    def halve(x: InOut[f64, n], y: InOut[f64, n]):
        for i in range(n):
            y[i] = x[i]
        while x.shape[0] > 0 and x[0] > 1:  # a while loop
            x[0] /= 2

    def first_zero(x: InOut[f64, n], y: InOut[f64, n]):
        for i in range(n):
            y[i] = x[i]
        for i in range(n):  # leave early
            x[i] *= 2
            if x[i] == 0:
                break

    def scatter(x: In[f64, n], y: InOut[f64, n]):
        for i in range(n):
            y[i] = x[i]
        for i in range(n):
            y[int(x[i])] = 1  # computed from floats
    """),
)
def test_what_is_outside_the_model_is_named_and_the_rest_is_certified(source):
    certificates, (reason,) = outcomes(traced_schedule(kernel_from(source)))
    assert source.partition("# ")[2].splitlines()[0] in reason
    assert certificates and not objections(certificates)


@pytest.mark.parametrize(
    "source",
    cases("""
    def constant_offsets(x: In[f32, n + 3], y: InOut[f32, n]):
        for i in range(n):
            for offset in (3, 1):
                y[i] += x[i + offset - 1]

    LOWER = sl.domain((n, n), lambda i, j: j <= i)
    def triangle(a: In[f64, LOWER], x: InOut[f64, n]):
        for i in range(n):
            for j in range(i):
                x[i] -= a[i, j] * x[j]

    def flat(a: In[f64, n, m], b: InOut[f64, n * m]):
        for i in range(n):
            for j in range(m):
                b[i * m + j] = a[i, j]
    """),
)
def test_other_kinds_of_index_are_certified(source):
    assert_certified(kernel_from(source))


def test_a_part_past_the_limit_is_named_at_once():
    steps = "".join(f"\n        x[i] = x[i] * y[{number}]" for number in range(101))
    kernel = kernel_from(
        f"def f(x: InOut[f64, n], y: In[f64, 101]):\n    for i in range(n):{steps}"
    )
    certificates, reasons = outcomes(traced_schedule(kernel))
    assert not certificates and "more than 100 stores" in reasons[0]


def test_a_kernel_that_lowering_rebuilds_is_not_certified_in_its_simpler_form():
    certificates, reasons = outcomes(traced_schedule(workloads.conv_relu, "sm_90"))
    assert not certificates and "tiled kernel" in reasons[0]
