"""Compiles plain Python loops over NumPy arrays into checked, fast native code.

What this module exports is the whole public interface. The packages below it may change.
"""

from sureloop.api import thread_limits as _thread_limits
from sureloop.api.decorator import foreign, kernel, recurrence
from sureloop.api.derivatives import grad, vjp
from sureloop.api.frozen import freeze
from sureloop.api.graphs.graph import Graph
from sureloop.api.graphs.signals import Port
from sureloop.api.jacobians import jacobian
from sureloop.api.kernel import Kernel
from sureloop.api.operators.torch_operator import torch_operator
from sureloop.api.ranks.arrays import SplitArray
from sureloop.api.ranks.ranks import Ranks
from sureloop.api.schedule import Schedule
from sureloop.errors import CompileError, ContractError, GuardError, IllegalSchedule
from sureloop.language.annotations import (
    In,
    Index,
    InOut,
    Offsets,
    Out,
    c64,
    c128,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    parallel,
    u8,
    u16,
    u32,
    u64,
    up_to,
)
from sureloop.language.atomics import (
    atomic_add,
    atomic_and,
    atomic_compare_exchange,
    atomic_exchange,
    atomic_max,
    atomic_min,
    atomic_or,
    atomic_xor,
)
from sureloop.language.cooperative import (
    barrier,
    blocks,
    commit_copies,
    copy_async,
    fragments,
    mma,
    registers,
    shared,
    shuffle,
    threads,
    wait_copies,
    warp_reduce,
)
from sureloop.language.counters import quantise, random_bits, random_uniform
from sureloop.language.domains import domain, ragged
from sureloop.language.sizes import sizes
from sureloop.language.tasks import tasks
from sureloop.language.types import FROM_ML_DTYPES as _FROM_ML_DTYPES

__all__ = [
    "kernel",
    "recurrence",
    "foreign",
    "grad",
    "vjp",
    "jacobian",
    "torch_operator",
    "Kernel",
    "Schedule",
    "Graph",
    "Port",
    "Ranks",
    "SplitArray",
    "sizes",
    "parallel",
    "tasks",
    "quantise",
    "random_bits",
    "random_uniform",
    "up_to",
    "atomic_add",
    "atomic_min",
    "atomic_max",
    "atomic_and",
    "atomic_or",
    "atomic_xor",
    "atomic_exchange",
    "atomic_compare_exchange",
    "freeze",
    "In",
    "Out",
    "InOut",
    "Index",
    "Offsets",
    "ragged",
    "domain",
    "blocks",
    "threads",
    "shared",
    "registers",
    "fragments",
    "barrier",
    "shuffle",
    "warp_reduce",
    "mma",
    "copy_async",
    "commit_copies",
    "wait_copies",
    "f16",
    "f32",
    "f64",
    "c64",
    "c128",
    "i8",
    "i16",
    "i32",
    "i64",
    "u8",
    "u16",
    "u32",
    "u64",
    "CompileError",
    "ContractError",
    "GuardError",
    "IllegalSchedule",
]

_thread_limits.register()


def __getattr__(name: str) -> object:
    """`bf16`, `f8_e4m3fn` and `f8_e5m2` need ml_dtypes, so `import *` leaves them out."""
    for type in _FROM_ML_DTYPES:
        if str(type) == name:
            return type.constructor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
