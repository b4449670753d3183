"""The benchmark's workloads, with what each is measured against."""

from dataclasses import dataclass
from importlib import import_module

import sureloop as sl
from tools.device import kernels

# A plain import would have mypy read them.
classics, workloads = import_module("examples.classics"), import_module("examples.workloads")
cooperative = import_module("examples.cooperative")

COPY = "copy"
PLAIN = "a program of examples/plain, which programs.py measures"


@dataclass(frozen=True)
class Workload:
    """`problem` names a function of problems.py, and `sizes` are its arguments.

    `aim` is a share of the speed of `against`: a copy of as many bytes, or else the best peer.
    """

    kernel: sl.Kernel
    problem: str
    sizes: tuple[int, ...]
    aim: float | None = None
    against: str | None = None


def _streaming(kernel: sl.Kernel, *sizes: int) -> Workload:
    return Workload(kernel, kernel.__wrapped__.__name__, sizes, 0.85, COPY)


WORKLOADS = {
    "axpy": _streaming(kernels.axpy, 1 << 27),
    "transpose": _streaming(classics.transpose, 8192, 16384),
    "sum": _streaming(kernels.total, 1 << 29),
    "dot": _streaming(kernels.dot, 1 << 28),
    "column_sums": _streaming(kernels.column_sums, 32768, 8192),
    "blur": _streaming(workloads.blur, 8192, 16384),
    "jacobi2d": _streaming(workloads.jacobi2d, 8192, 8192),
    "heat_step": _streaming(workloads.heat_step, 448),
    "prefix_sum": _streaming(kernels.prefix_sum, 1 << 27),
    "row_prefix_sums": _streaming(kernels.row_prefix_sums, 32768, 4096),
    "compaction": _streaming(kernels.compaction, 1 << 28),
    "argmin": _streaming(kernels.argmin, 1 << 28),
    "histogram": _streaming(kernels.histogram, 1 << 28),
    "spmv": _streaming(workloads.spmv, 1 << 22),
    "softmax": Workload(workloads.softmax, "softmax", (65536, 1024), 1),
    "softmax_wide": Workload(workloads.softmax, "softmax", (8192, 8192), 1),
    "layernorm": Workload(workloads.layernorm, "layernorm", (65536, 1024), 1),
    "layernorm_wide": Workload(workloads.layernorm, "layernorm", (8192, 8192), 1),
    "matmul": Workload(workloads.matmul, "matmul", (4096, 4096, 4096), 0.9),
    "matmul_bf16": Workload(kernels.matmul_bf16, "matmul_bf16", (4096, 4096, 4096), 0.6),
    "conv_relu": Workload(workloads.conv_relu, "conv_relu", (64, 64, 56)),
    "nbody": Workload(workloads.nbody, "nbody", (32768,)),
    "sor": Workload(workloads.sor, "sor", (2048, 2048)),
    "cholesky": Workload(workloads.cholesky, "cholesky", (2048,), 0.4),
    "attention": Workload(kernels.attention, "attention", (16, 4096, 64), 0.5),
    "normalisation": Workload(kernels.normalisation, "normalisation", (65536, 1024), 1),
    "cooperative_transpose": _streaming(cooperative.transpose, 8192, 16384),
    "cooperative_row_sums": _streaming(cooperative.row_sums, 32768, 8192),
    "cooperative_histogram": Workload(cooperative.histogram, "byte_counts", (1 << 29,)),
    "cooperative_matmul": Workload(cooperative.matmul, "matmul_bf16", (4096, 4096, 4096)),
    "call": Workload(kernels.axpy, "call", (8,)),
    "call_allocating": Workload(kernels.add, "call_allocating", (8,)),
}
# A program with no array among its arguments has nothing that takes it to a GPU.
WORKLOADS |= {
    f"plain_{kernel.__name__}": Workload(kernel, PLAIN, (), 0.8)
    for kernel in import_module("examples.plain.inputs").calls()
    if kernel.__name__ != "mandelbrot"
}
