import numpy as np

import sureloop as sl
from sureloop import In, Out, f64

n = sl.sizes("n")


@sl.kernel
def step(gain: In[f64, n, n], state: In[f64, n], command: Out[f64, n]):
    first = gain @ state
    command[:] = np.floor(gain @ first)


@sl.kernel
def halve(state: In[f64, n], command: Out[f64, n]):
    command[:] = state / 2
