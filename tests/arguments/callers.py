"""Every way to hand a vector of float64 to sureloop. Each test of a rule runs through them all."""

import functools
from types import SimpleNamespace

import numpy as np

import sureloop as sl
from tests.support import module_from

KERNELS = module_from("""
    @sl.kernel
    def declared(x: In[f64, n]) -> f64:
        return x[0] * x[0] if n else 0.0

    @sl.kernel
    def undeclared(x):
        return x[0] * x[0]

    @sl.kernel
    def in_tuple(pair):
        return pair[1][0] * pair[1][0]

    @sl.kernel
    def declared_fill(x: InOut[f64, n], by: float, count: int):
        assert count != 13
        for i in range(n):
            x[i] = by
            assert x[i] < 100

    @sl.kernel
    def undeclared_fill(x, by, count):
        assert count != 13
        for i in range(len(x)):
            x[i] = by
            assert x[i] < 100
""")


def _graph(constant=None):
    graph = sl.Graph()
    region = graph.region("all", hz=1)
    x = region.input("x", sl.Port(sl.f64, 2)) if constant is None else constant
    region.output("y", region.add(KERNELS.declared, x=x))
    return graph.start(reference=True)


def _graph_constant(x):
    try:
        return _graph(x).step()["y"]
    except sl.CompileError as error:
        raise sl.ContractError(str(error)) from None


def _frozen(x):
    matrix = SimpleNamespace(format="csr", shape=(1, 2), indptr=[0, 2], indices=[0, 1], data=x)
    return sl.freeze(matrix).data[0] ** 2


_running = functools.cache(_graph)
_gradient = functools.cache(sl.grad)

# Each takes two cells, and gives the square of the first.
READERS = {
    "declared": KERNELS.declared,
    "reference": KERNELS.declared.reference,
    "undeclared": KERNELS.undeclared,
    "in a tuple": lambda x: KERNELS.in_tuple((0, x)),
    "gradient": lambda x: (_gradient(KERNELS.declared)(x)[0][0] / 2) ** 2,
    "undeclared gradient": lambda x: (_gradient(KERNELS.undeclared)(x)[0][0] / 2) ** 2,
    "graph input": lambda x: _running().step(x=x)["y"],
    "graph constant": _graph_constant,
    "freeze": _frozen,
}
WRITERS = {
    "declared": KERNELS.declared_fill,
    "reference": KERNELS.declared_fill.reference,
    "undeclared": KERNELS.undeclared_fill,
}


def cells():
    return np.array([3.0, 4.0])
