"""A phase as a callable. Ranks on one machine share the cache, so only one of them builds it."""

from functools import partial
from pathlib import Path

from sureloop import pipeline
from sureloop._native import Dispatcher, host_instruction_set
from sureloop.build.loading import library
from sureloop.build.toolchain import find_toolchain
from sureloop.build.variants import Variant
from sureloop.emit.files import loadable_source
from sureloop.ir import nodes as ir
from sureloop.ir.targets import MACHINES
from sureloop.language.annotations import Intent

_ROLES = {None: "scalar", Intent.IN: "in", Intent.INOUT: "inout"}


def compiled(function: ir.Function, identity: object) -> Dispatcher:
    """`identity` tells the function from every other, in the cache."""
    signature, instruction_set = function.signature, host_instruction_set()

    def source(variant: Variant) -> str:
        unit_axes = tuple(axis for _, axis in variant)
        scheduled = pipeline.schedule(function, MACHINES[instruction_set], unit_axes)
        return loadable_source(pipeline.lower(scheduled))

    def load(variant: Variant) -> Path:
        key = identity, variant, instruction_set
        return library(
            function.name, key, partial(find_toolchain, instruction_set), partial(source, variant)
        )

    parameters = [
        (p.name, _ROLES[p.intent], p.type.dtype.name, len(p.axes), False)
        for p in signature.parameters
    ]
    return Dispatcher(function.name, (parameters, signature.sizes), load)
