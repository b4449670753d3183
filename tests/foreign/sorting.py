import sureloop as sl
from sureloop import InOut, i64

n = sl.sizes("n")


@sl.foreign("sort", cpp="sorting.cc")
def sort(x: InOut[i64, n]):
    x[:] = sorted(x)
