"""A spectrum analyser's parts: a filter, a window and a Fourier transform."""

import math

import numpy as np

import sureloop as sl
from sureloop import In, InOut, Out, c128, f64

n, half = sl.sizes("n half")
TAPS = 63


@sl.recurrence
def fir(taps: In[f64, TAPS], x: In[f64, n], past: InOut[f64, TAPS - 1], y: Out[f64, n]):
    """Filters one block of a stream. `past` has the samples before it, oldest first."""
    line = np.empty(TAPS - 1 + n)
    for k in range(TAPS - 1):
        line[k] = past.old[k]
        past.new[k] = line[n + k]
    for i in range(n):
        line[TAPS - 1 + i] = x[i]
        y[i] = sum(taps[k] * line[TAPS - 1 + i - k] for k in range(TAPS))


@sl.recurrence
def hann(x: In[f64, n], y: Out[f64, n]):
    for i in range(n):
        y[i] = x[i] * (0.5 - 0.5 * math.cos(2 * math.pi * i / n))


def reversed_bits(value: int, bits: int) -> int:
    return sum(((value >> bit) & 1) << (bits - 1 - bit) for bit in range(bits))


@sl.recurrence
def fft(stages: int, roots: In[c128, half], x: In[c128, 2 * half], y: Out[c128, 2 * half]):
    """Every stage has the same butterflies. `roots[k]` is exp(-πik / half)."""
    assert 0 < stages < 48
    assert 2 * half == 1 << stages
    z = np.empty((stages + 1, 2 * half), c128)
    for k in range(2 * half):
        z[0, k] = x[k]
        y[k] = z[stages, reversed_bits(k, stages)]
    for s in range(stages):
        for k in range(half):
            z[s + 1, 2 * k] = z[s, k] + z[s, k + half]
            z[s + 1, 2 * k + 1] = (z[s, k] - z[s, k + half]) * roots[k >> s << s]
