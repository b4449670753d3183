"""Lean certifies kernels as they are really scheduled, and what it cannot is named."""

from dataclasses import replace

import pytest

import sureloop as sl
from examples import classics, workloads
from examples.plain import fields
from examples.plain.inputs import calls
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.certify import program as model
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.printer import show_block
from tests.lean.certificates import FULL, assert_certified, objections, outcomes, traced_schedule
from tests.lean.fuzz import fuzz, random_kernel
from tests.support import cases, kernel_from


def kernels_in(module, usual):
    found = {name: k for name, k in vars(module).items() if isinstance(k, sl.Kernel)}
    return [pytest.param(found[name], id=name) for name in (found if FULL else usual)]


@pytest.mark.parametrize("kernel", kernels_in(workloads, ["matmul", "blur", "softmax", "spmv"]))
@pytest.mark.one_in(2)
def test_a_workload_is_certified(kernel):
    assert_certified(kernel)


@pytest.mark.parametrize("kernel", kernels_in(classics, ["mandelbrot"]))
def test_a_classic_is_certified(kernel):
    assert_certified(kernel)


PLAIN = list(calls(lambda length: min(length, 600)).items())[:15]


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        pytest.param(*pair, id=pair[0].__name__)
        for pair in PLAIN
        if FULL or pair[0] is fields.poisson
    ],
)
def test_a_plain_program_is_certified(kernel, arguments):
    kernel.check(*arguments())
    assert_certified(kernel._version())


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


ORDINARY = cases("""
    def nested_exits(a: InOut[f64, n, m]) -> int:
        for i in range(n):
            for j in range(m):
                if a[i, j] < 0:
                    continue
                if a[i, j] > 9:
                    break
                if a[i, j] == 5:
                    return i
                a[i, j] *= 2
        return -1

    def keep(x: In[f64, n], y: Out[f64, n], z: InOut[f64, m]) -> int:
        count = 0
        y[:] = 0
        for i in range(n):
            z[int(x[i])] += 1
            if x[i] > 0:
                y[count] = x[i]
                count += 1
        return count

    def halve(x: InOut[f64, n]):
        for i in range(n):
            while x[i] > 1:
                x[i] /= 2

    def settle(u: InOut[f64, n + 2], limit: float):
        while np.abs(u).max() > limit:
            u *= 0.5
            u[1:-1] += 1e-9

    def row_sums(starts: In[Offsets[nnz], n + 1], a: In[f64, sl.ragged("starts")], y: Out[f64, n]):
        for i in range(n):
            y[i] = 0
            for j in range(len(a[i])):
                y[i] += a[i, j]

    def search(x: In[f64, n], key: float) -> int:
        low, high = 0, n
        while low < high:
            middle = (low + high) // 2
            if x[middle] < key:
                low = middle + 1
            else:
                high = middle
        return low
    """)


@pytest.mark.parametrize("source", ORDINARY if FULL else ORDINARY[:2])
def test_ordinary_code_is_certified(source):
    assert_certified(kernel_from(source))


def test_a_jump_to_another_label_is_rejected():
    scheduled = traced_schedule(kernel_from(ORDINARY[0].values[0]))
    labels = [s.label for s in walk.statements(scheduled.loops) if isinstance(s, ir.Labelled)]
    *_, breaks, continues = labels

    def tamper(s):
        return (replace(s, label=breaks) if isinstance(s, ir.Exit) and s.label is continues else s,)

    loops = walk.rewrite_statements(scheduled.loops, tamper)
    certificates, reasons = outcomes(replace(scheduled, loops=loops))
    assert reasons or objections(certificates)


def test_the_heap_does_not_void_the_loops_around_it():
    kernel = kernel_from("""
        def peaks(a: In[f64, n, m + 1], y: Out[f64, n, m + 1]) -> int:
            found = []
            for i in range(n):
                y[i] = np.exp(a[i]) * 2
                if y[i, 0] > 3:
                    found.append(i)
            return len(found)
        """)
    certificates = assert_certified(kernel)
    loops = (s for each in certificates for s in model.statements(each.scheduled))
    assert any(isinstance(loop, model.Loop) and loop.is_vector for loop in loops)


def test_what_is_outside_the_model_is_named_and_the_rest_is_certified():
    kernel = kernel_from("""
        def tickets(x: In[f64, n], y: Out[f64, n], last: InOut[i64, 1], own: Out[i64, n]):
            for i in range(n):
                y[i] = x[i]
            for i in range(n):
                own[i] = sl.atomic_add(last, 0, 1)
        """)
    certificates, (reason,) = outcomes(traced_schedule(kernel))
    assert "an atomic returns" in reason and certificates and not objections(certificates)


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
@pytest.mark.one_in(3)
def test_other_kinds_of_index_are_certified(source):
    assert_certified(kernel_from(source))


def test_a_part_past_the_limit_is_named_at_once():
    steps = "".join(f"\n        x[i] = x[i] * y[{number}]" for number in range(401))
    kernel = kernel_from(
        f"def f(x: InOut[f64, n], y: In[f64, 401]):\n    for i in range(n):{steps}"
    )
    certificates, reasons = outcomes(traced_schedule(kernel))
    assert not certificates and "more than 400 stores" in reasons[0]


def test_a_kernel_that_lowering_rebuilds_is_not_certified_in_its_simpler_form():
    certificates, reasons = outcomes(traced_schedule(workloads.conv_relu, "sm_90"))
    assert not certificates and "tiled kernel" in reasons[0]
