"""One kernel's share of a library, as text that does not depend on the other kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sureloop.emit.exports import Export
from sureloop.emit.kernels import kernel_source
from sureloop.emit.scratch_bounds import Unbounded, scratch_function
from sureloop.emit.stack_bounds import stack_constant
from sureloop.errors import refusal
from sureloop.passes import Lowered


@dataclass(frozen=True)
class KernelCode:
    versions: Mapping[str, Sequence[str]]  # by instruction set, the plainest first
    on_gpu: bool
    scratch_parameters: Sequence[str] = ()
    scratch_formula: Sequence[str] = ()
    scratch_definition: Sequence[str] = ()
    stack_constant: Sequence[str] = ()


def kernel_object(export: Export) -> str:
    """The `sl::Kernel` that each version defines."""
    return f"{export.symbol}_parts::kernel"


def kernel_code(
    export: Export, compiled: Mapping[str, Sequence[Lowered]], profile: str, polls: bool
) -> KernelCode:
    """`compiled` has the variants for each instruction set, the most specific first.

    `profile` is empty, "serial" or "freestanding". Code that `polls` is for a Python module.
    """
    versions, space = {}, f"namespace {export.symbol}_parts"
    for each, own in compiled.items():
        code, table = kernel_source("constexpr sl::Kernel kernel", own, True, polls)
        versions[each] = [f"{space} {{", "", *code, *table, "", f"}}  // {space}", ""]
    variants = [variant for own in compiled.values() for variant in own]
    if variants[0].on_gpu:
        return KernelCode(versions, True)
    try:
        scratch = scratch_function(export, variants, bool(profile))
    except Unbounded as found:
        _, reason, at, fix = found.obstacle
        message = f"{export.name} cannot be {profile}: {reason}"
        raise refusal("unsupported", message, at, fix) from None
    return KernelCode(versions, False, *scratch, stack_constant(export, variants, bool(profile)))
