"""Dispatchers for the kernels of kernels.h, which are compiled on first use."""

from pathlib import Path

import numpy as np

from sureloop._native import Dispatcher, host_instruction_set
from sureloop.build.cache import fetch, installation_digest
from sureloop.build.toolchain import find_toolchain

ROOT = Path(__file__).absolute().parents[2]
HEADERS = [ROOT / "py_bindings/tests/kernels.h", ROOT / "runtime_cc/tests/sample_kernels.h"]


def build(definition):
    """A shared object whose `sureloop_kernel` is the C++ expression."""
    toolchain = find_toolchain(host_instruction_set())
    toolchain = toolchain._replace(command=(*toolchain.command, f"-I{ROOT}"))
    source = (
        '#include "py_bindings/tests/kernels.h"\n'
        f'extern "C" constinit const sl::Kernel sureloop_kernel = {definition};\n'
    )
    key = repr([source, toolchain, installation_digest(), *map(Path.read_text, HEADERS)])
    return fetch(key, lambda folder: toolchain.compile(source, folder / "k.so")) / "k.so"


def sample(name, parameters, sizes=()):
    return Dispatcher(name, (parameters, sizes), lambda _: build(f"sample::{name}::kernel"))


def array(name, role, dtype, rank=1):
    return (name, role, dtype, rank, dtype == "index")


BUMP = [
    array("a", "inout", "float64", 2),
    ("step", "scalar", "float64", 0, False, 1),
    array("before", "out", "float64", 2),
    array("sums", "out", "float64"),
]
SPMV = [
    array("indptr", "in", "index"),
    array("col", "in", "index"),
    array("val", "in", "float64"),
    array("x", "in", "float64"),
    array("y", "out", "float64"),
]

bump = sample("bump", BUMP, ["n", "m"])
spmv = sample("spmv", SPMV)
count_up = sample("count_up", [array("out", "out", "index")], ["n"])
handshake = sample("handshake", [array("flags", "inout", "int64")])
fullest_bin = sample(
    "fullest_bin", [array("code", "in", "int64"), array("weight", "scalar", "float64", 0)], ["bins"]
)

# NumPy's names, and the C ABI's.
DTYPES = {
    "bool": "BOOL",
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"complex{bits}": f"C{bits}" for bits in (64, 128)},
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3FN",
    "float8_e5m2": "F8_E5M2",
}


def echo(dtype, weak=False):
    """A kernel of (value, cell, copy) that returns `value`, and copies `cell`."""
    code = f"SL_{DTYPES[dtype]}"
    definition = f"""{{
        .name = "echo",
        .parameters = {{{{"value", "", sl::Role::kScalar, {code}}},
                       {{"cell", "", sl::Role::kIn, {code}}},
                       {{"copy", "", sl::Role::kOut, {code}}}}},
        .result = {{{code}, {int(weak)}}},
        .variants = {{{{{{{{}}, {{}}}}, sample::echo<{np.dtype(dtype).itemsize}>}}}}}}"""
    roles = {"value": "scalar", "cell": "in", "copy": "out"}
    parameters = [array(name, role, dtype, 0) for name, role in roles.items()]
    return Dispatcher("echo", (parameters, []), lambda _: build(definition))
