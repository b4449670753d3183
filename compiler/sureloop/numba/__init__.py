"""Numba's names, for code that was written for Numba. It needs no Numba.

    from sureloop.numba import njit, prange

A function under one of these decorators computes with Numba's types. It is checked like any kernel.
"""

from sureloop.language.typed import literal_unroll, literally, prange
from sureloop.numba import experimental, extending, typed, types
from sureloop.numba.functions import jit, njit
from sureloop.numba.stencils import stencil
from sureloop.numba.threads import config, get_num_threads, set_num_threads
from sureloop.numba.types import *  # noqa: F403
from sureloop.numba.types import from_dtype, typeof
from sureloop.numba.ufuncs import guvectorize, vectorize

__all__ = ["guvectorize", "jit", "literal_unroll", "literally", "njit", "prange", "stencil"]
__all__ += ["config", "from_dtype", "get_num_threads", "set_num_threads", "typeof", "vectorize"]
__all__ += ["experimental", "extending", "typed", "types"]
__all__ += types.__all__
