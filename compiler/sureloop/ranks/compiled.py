"""A phase as a callable. Ranks on one machine share the cache, so only one of them builds it."""

from pathlib import Path

from sureloop import pipeline as passes
from sureloop._native import Dispatcher, host_instruction_set
from sureloop.driver import cache
from sureloop.driver.toolchain import find_toolchain
from sureloop.driver.variants import Variant
from sureloop.emit.files import loadable_source
from sureloop.ir import nodes as ir
from sureloop.language.annotations import Intent
from sureloop.schedule.setting import MACHINES

_ROLES = {None: "scalar", Intent.IN: "in", Intent.INOUT: "inout"}
_LIBRARY = "kernel.so"


def compiled(function: ir.Function, identity: object) -> Dispatcher:
    """`identity` tells the function from every other, in the cache."""
    signature, instruction_set = function.signature, host_instruction_set()

    def library(variant: Variant) -> Path:
        toolchain = find_toolchain(instruction_set)

        def build(folder: Path) -> None:
            unit_axes = tuple(axis for _, axis in variant)
            scheduled = passes.schedule(function, MACHINES[instruction_set], unit_axes)
            toolchain.compile(loadable_source(passes.lower(scheduled)), folder / _LIBRARY)

        key = identity, variant, instruction_set, toolchain.identity, cache.installation_digest()
        return cache.fetch(repr(key), build) / _LIBRARY

    parameters = [
        (p.name, _ROLES[p.intent], p.type.dtype.name, len(p.axes), False)
        for p in signature.parameters
    ]
    return Dispatcher(function.name, (parameters, signature.sizes), library)
