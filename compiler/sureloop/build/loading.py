"""What a dispatcher needs of a kernel: its signature, and a library for each variant."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sureloop.build import cache
from sureloop.build.toolchain import Toolchain
from sureloop.capture.signature import Parameter
from sureloop.capture.snapshot import Snapshot
from sureloop.capture.watch import Hidden, with_hidden
from sureloop.language.annotations import Intent

_ROLES = {None: "scalar", Intent.IN: "in", Intent.OUT: "out", Intent.INOUT: "inout"}
_LIBRARY = "kernel.so"


def _role(parameter: Parameter) -> str:
    is_partial = parameter.domain and parameter.intent is Intent.OUT
    return "partial out" if is_partial else _ROLES[parameter.intent]


def described(snapshot: Snapshot, hidden: tuple[Hidden, ...] = ()) -> Any:
    """Its signature, as a dispatcher takes it."""
    assert snapshot.signature
    signature = with_hidden(snapshot.signature, hidden)
    parameters = [
        (p.name, _role(p), p.type.dtype.name, len(p.axes), p.bound is not None)
        + (() if p.default is None else (p.default,))
        for p in signature.parameters
    ]
    return parameters, signature.sizes


def library(identity: object, toolchain: Toolchain, source: Callable[[], str]) -> Path:
    """From the cache, or built. `identity` has all that the source depends on, but the compiler."""
    key = repr((identity, toolchain.identity, cache.installation_digest()))
    return (
        cache.fetch(key, lambda folder: toolchain.compile(source(), folder / _LIBRARY)) / _LIBRARY
    )
