"""Kernels that have no `def` of their own: two adjoints and a graph."""

import sureloop as sl
from sureloop import In, InOut, Out, Port, f64

n = sl.sizes("n")


@sl.kernel
def energy(x: In[f64, n], w: In[f64, n]) -> f64:
    return sum(w[i] * x[i] ** 2 for i in range(n))


@sl.kernel
def cubes(x: In[f64, n], y: Out[f64, n]):
    y[:] = x * x * x


@sl.kernel
def add_up(x: f64, total: InOut[f64, 1]) -> f64:
    total[0] += x
    return total[0]


slope, backward = sl.grad(energy, wrt="x"), sl.vjp(cubes)

meter = sl.Graph()
main = meter.region("main", hz=1)
main.output("total", main.add(add_up, x=main.input("x", Port(f64))))
