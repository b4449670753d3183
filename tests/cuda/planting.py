"""The kernels in whose GPU proposals the tests plant faults, by name."""

from tests.cuda import contraction_cases, scans_and_scatters, shapes_of_code
from tests.support import cases

OWN = cases("""
@sl.kernel(numerics="fast")
def column_sums(a: In[f32, n, m], scale: In[f32, m], y: Out[f32, m]):
    for j in range(m):
        total, own = f32(0), scale[j]
        for i in range(n):
            total += a[i, j] * own
        y[j] = total

def lower_half(x: In[f32, n], y: InOut[f32, n, n]):
    for i in range(n):
        for j in range(i + 1):
            y[i, j] = x[j]

def doubled(x: In[f32, n], y: Out[f32, n]):
    for i in range(n):
        y[i] = 2 * x[i]

def reversed_rows(x: In[f32, n, m], y: Out[f32, n, m]):
    for i in sl.parallel(n):
        row = np.empty(m, f32)
        for j in range(m):
            row[j] = x[i, j] + 1
        for j in range(m):
            y[i, j] = row[m - 1 - j]

def less_the_top(x: In[f32, n, m], y: Out[f32, n, m], tops: Out[f32, n]):
    for i in range(n):
        top = f32(0)
        for j in range(m):
            top = np.maximum(top, x[i, j])
        tops[i] = top
        for j in range(m):
            y[i, j] = x[i, j] - top

def stops_when_full(x: In[f32, n], kept: InOut[f32, m + 1]):
    count = 0
    for i in range(n):
        if x[i] > 0:
            kept[count] = x[i]
            count += 1
        assert count <= m

def gathered_sum(at: In[Index[m], n], x: In[u32, m]) -> u32:
    total = u32(0)
    for i in range(n):
        total += x[at[i]]
    return total

def weighted(at: In[Index[m], n], x: In[u32, n], sums: InOut[i64, m]):
    for i in range(n):
        sums[at[i]] += x[i]

@sl.kernel(numerics="fast")
def plain_column_sums(a: In[f32, n, m], y: Out[f32, m]):
    for j in range(m):
        total = f32(0)
        for i in range(n):
            total += a[i, j]
        y[j] = total

@sl.kernel(numerics="fast")
def shares(x: In[f32, n, m], y: Out[f32, n, m]):
    powers = np.exp(x)
    y[:] = powers / powers.sum(1, keepdims=True)

def running_argmin(x: In[f32, n], y: Out[f32, n]):
    best = f32(1)
    for i in range(n):
        if x[i] < best or (x[i] != x[i] and best == best):
            best = x[i]
        y[i] = best
""")
_LISTS = (
    *(scans_and_scatters.SCANS, scans_and_scatters.SCATTERS, scans_and_scatters.IN_ORDER),
    *(contraction_cases.TILED, contraction_cases.DECLINED, shapes_of_code.SOURCES, OWN),
)
SOURCES = {case.id: case.values[0] for each in _LISTS for case in each}
