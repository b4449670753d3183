"""A perceptron with one hidden layer, and a convolution."""

import numpy as np

import sureloop as sl
from sureloop import In, Out, f64

inputs, hidden, outputs = sl.sizes("inputs hidden outputs")
n, m, filters = sl.sizes("n m filters")


@sl.recurrence
def perceptron(
    first: In[f64, hidden, inputs],
    second: In[f64, outputs, hidden],
    x: In[f64, inputs],
    y: Out[f64, outputs],
):
    active = np.empty(hidden)
    for r in range(outputs):
        y[r] = sum(second[r, c] * active[c] for c in range(hidden))
    for r in range(hidden):
        active[r] = max(sum(first[r, c] * x[c] for c in range(inputs)), 0.0)


@sl.recurrence
def convolve(
    weights: In[f64, filters, 3, 3], image: In[f64, n + 2, m + 2], maps: Out[f64, filters, n, m]
):
    for f in range(filters):
        for i in range(n):
            for j in range(m):
                maps[f, i, j] = sum(
                    weights[f, p, q] * image[i + 2 - p, j + 2 - q]
                    for p in range(3)
                    for q in range(3)
                )
