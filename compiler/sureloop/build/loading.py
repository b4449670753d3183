"""What a dispatcher needs of a kernel: its signature, and a library for each variant."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sureloop.build import cache
from sureloop.build.progress import doing
from sureloop.build.toolchain import MissingCompiler, Toolchain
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


def library(
    name: str, identity: object, find: Callable[[], Toolchain], source: Callable[[], str]
) -> Path:
    """From the cache, or built. `identity` has all that the source depends on, and the target.

    With no compiler, or only the extra's, what any other compiler has left will do.
    """
    key = repr((identity, cache.installation_digest()))
    try:
        toolchain = find()
    except MissingCompiler:
        if found := cache.lookup(key, maker=None):
            return found / _LIBRARY
        raise
    if toolchain.linker and (found := cache.lookup(key, maker=None)):
        return found / _LIBRARY

    def build(folder: Path) -> None:
        with doing(f"checking and scheduling {name}"):
            text = source()
        with doing(f"running {toolchain.title} on {name}"):
            toolchain.compile(text, folder / _LIBRARY)

    with doing(f"waiting for another process to compile {name}"):
        return cache.fetch(key, build, toolchain.identity) / _LIBRARY
