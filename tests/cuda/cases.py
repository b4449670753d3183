"""The kernels that the CUDA tests share, their inputs, and how results are compared."""

import ast
import inspect

import numpy as np

import sureloop as sl
from examples import classics, workloads
from tests.check.cases import accepted
from tests.support import assert_same, draw
from tools.device import kernels


def kernels_of(module):
    prefix = module.__name__.rpartition(".")[2]
    found = {name: k for name, k in vars(module).items() if isinstance(k, sl.Kernel)}
    return {f"{prefix}.{name}": k for name, k in found.items() if k._definition.is_declared}


KERNELS = kernels_of(workloads) | kernels_of(accepted) | kernels_of(classics) | kernels_of(kernels)

_SOLVERS = {"cholesky", "lu", "solve_lower", "forward_substitute", "back_substitute"}
# How many times their innermost loops repeat, whatever the sizes.
_REPEATS = {"fir": 64, "mandelbrot": 50, "escape_time": 50, "conv_relu": 9}
_TOLERANCES = {8: 1e-11, 4: 1e-4, 2: 1e-2}


def _depth(node):
    """Of the loops whose length grows with the sizes."""
    loops = [node] if isinstance(node, ast.For) else getattr(node, "generators", [])
    names = {n.id for loop in loops for n in ast.walk(loop.iter) if isinstance(n, ast.Name)}
    grows = bool(names - {"range", "steps"})
    return grows + max(map(_depth, ast.iter_child_nodes(node)), default=0)


def sizes_for(kernel, work, cells, is_round=False):
    """For about so many iterations and cells: powers of two, or else odd and all different."""
    signature = kernel._snapshot.signature
    depth = _depth(ast.parse(inspect.getsource(kernel.__wrapped__)))
    rank = max(1, *(sum(type(axis) is not int for axis in a.axes) for a in signature.arrays))
    work /= _REPEATS.get(kernel.__name__, 1)
    length = int(min(work ** (1 / max(depth, rank)), cells ** (1 / rank)))
    if is_round:
        sizes = dict.fromkeys(signature.sizes, 1 << length.bit_length() - 1)
    else:
        sizes = {name: (length | 1) + 2 * number for number, name in enumerate(signature.sizes)}
    return sizes | ({"nnz": 23 * sizes["n"]} if "nnz" in sizes else {})


def arguments_for(kernel, sizes):
    arguments = draw(kernel, index_dtype=np.int32, **sizes)
    if kernel.__name__ in _SOLVERS:
        arguments[0] += 2 * sizes["n"] * np.eye(sizes["n"])
    return [3 if type(argument) is int else argument for argument in arguments]


def assert_matches(kernel, found, expected, what):
    """Bit for bit, or under fast numerics within a share of the largest value."""
    for number, (actual, wanted) in enumerate(zip(found, expected, strict=True)):
        where = f"{what}, in {f'argument {number - 1}' if number else 'the result'}"
        if (
            wanted is None
            or not kernel._snapshot.options.fast
            or np.asarray(wanted).dtype.kind in "iub"
        ):
            assert_same(actual, wanted, where)
            continue
        tolerance = _TOLERANCES[wanted.itemsize]
        actual, wanted = np.asarray(actual, float), np.asarray(wanted, float)
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        np.testing.assert_allclose(actual, wanted, 0, tolerance * largest, err_msg=where)
