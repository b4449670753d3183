"""Checks and times a program of examples/plain, with only the decorator, against JAX and PyTorch.

Each call is waited for, since most of these programs are many launches under the host's control.
"""

import copy
import importlib.util
import os
import statistics
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import torch

from tools.bench.race import arrays_in
from tools.device.measuring import OURS

_ROUNDS, _SECONDS_PER_PROGRAM = 9, 2
_TOLERANCE = 1e-4  # iterations magnify rounding
# torch.compile would unroll the others' loops over time, or make their new arrays on the host.
_STRAIGHT = "hyperdiffusion", "black_scholes", "tracer"


def _contestants(name: str, device: str) -> tuple[dict[str, Callable[[], Any]], list[int]]:
    calls = import_module("examples.plain.inputs").calls()
    kernel = next(kernel for kernel in calls if kernel.__name__ == name)
    arguments = calls[kernel]()
    given = [torch.tensor(a, device=device) if isinstance(a, np.ndarray) else a for a in arguments]
    own = copy.deepcopy(arguments)
    expected = *arrays_in(kernel.__wrapped__(*own)), *arrays_in(own)
    found = arrays_in(_on_host((kernel(*given), given)))
    for ours, theirs in zip(found, expected, strict=True):
        scale = np.abs(theirs).max(initial=0)
        np.testing.assert_allclose(ours, theirs, 0, _TOLERANCE * scale, err_msg=f"{OURS} is wrong")

    contestants: dict[str, Callable[[], Any]] = {OURS: lambda: kernel(*given)}
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if importlib.util.find_spec("jax") and import_module("jax").default_backend() != "cpu":
        contestants["JAX"] = import_module("tools.bench.peers.plain_jax").contestant(
            name, arguments
        )
    if name in _STRAIGHT:
        compiled = torch.compile(torch.compiler.wrap_numpy(kernel.__wrapped__), fullgraph=True)
        contestants["torch.compile"] = lambda: compiled(*given)
    return contestants, list(max(arrays_in(arguments), key=np.size).shape)


def _on_host(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return tuple(map(_on_host, value))
    return value.cpu().numpy() if isinstance(value, torch.Tensor) else value


def prepare(name: str, device: str = "cuda") -> None:
    """Fills the compilers' caches."""
    for call in _contestants(name, device)[0].values():
        call()


def measure(name: str, device: str = "cuda") -> dict[str, Any]:
    def seconds(call: Callable[[], Any]) -> float:
        start = time.perf_counter()
        call()
        torch.get_device_module(device).synchronize()
        return time.perf_counter() - start

    contestants, sizes = _contestants(name, device)
    for call in contestants.values():
        seconds(call)
    rounds: dict[str, list[float]] = {who: [] for who in contestants}
    while len(rounds[OURS]) < _ROUNDS and sum(map(sum, rounds.values())) < _SECONDS_PER_PROGRAM:
        for who, call in contestants.items():
            rounds[who].append(seconds(call))
    medians = {who: statistics.median(times) for who, times in rounds.items()}
    return {"sizes": sizes, "bytes": 0, "operations": 0, "seconds": medians, "rounds": rounds}
