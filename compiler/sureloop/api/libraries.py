"""Compiles kernels ahead of time, into the files of one library."""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from sureloop import pipeline
from sureloop.api import compilation
from sureloop.api.depth import deeper, within_depth
from sureloop.api.incremental import Results
from sureloop.api.kernel import Kernel
from sureloop.api.proofs import claims_about, sections_of
from sureloop.build.variants import library_variants
from sureloop.certify.lean_files import Section
from sureloop.emit.exports import Export, exports_of
from sureloop.emit.extensions import Described, extension_files
from sureloop.emit.kernel_code import KernelCode, kernel_code
from sureloop.emit.libraries import Library
from sureloop.emit.spelling import identifier
from sureloop.errors import CompileError, refusal
from sureloop.ir import heap
from sureloop.ir import nodes as ir
from sureloop.ir.foreign import routine_of
from sureloop.language.routines import DRAWS, ROUTINES
from sureloop.passes import Unit

Named = Sequence[tuple[str, Kernel]]


def exported(namespace: str, kernels: Named) -> list[Export]:
    signatures = [(own, signature) for own, k in kernels if (signature := k._snapshot.signature)]
    overloads = {own: k.__wrapped__.__name__ for own, k in kernels if k._definition.types}
    return exports_of(namespace, signatures, overloads)


def library_of(
    name: str,
    namespace: str | None,
    kernels: Named,
    instruction_sets: Sequence[str],
    profile: str = "",
    polls: bool = False,
    kept: Results | None = None,
    certificates: dict[str, list[Section]] | None = None,
) -> Library:
    """`certificates` gains each kernel's, for the very schedules that its code comes from."""
    is_traced = certificates is not None

    def code(export: Export, kernel: Kernel) -> tuple[KernelCode, list[Section]]:
        with within_depth(kernel._snapshot):
            units = {each: _scheduled(kernel, each, is_traced) for each in instruction_sets}
            compiled = {each: list(map(pipeline.lower, own)) for each, own in units.items()}
            traced = (unit for own in units.values() for unit in own if is_traced)
            sections = sections_of(claim for unit in traced for claim in claims_about(unit))
        with deeper():
            return kernel_code(export, compiled, profile, polls), sections

    exports, codes = exported(namespace or name, kernels), []
    for export, (own, kernel) in zip(exports, kernels, strict=True):
        make = partial(code, export, kernel)
        options = export.symbol, export.spellings, instruction_sets, profile, polls, is_traced
        made, sections = kept.of(kernel, options, make) if kept else make()
        codes.append(made)
        if certificates is not None:
            certificates[own] = sections
    return Library(name, namespace or identifier(name), exports, codes, profile)


def python_module_of(library: Library, kernels: Named) -> dict[str, str]:
    if with_structs := next((export for export in library.exports if export.structs), None):
        message = (
            f"{with_structs.name} takes or returns a struct, which a Python module cannot pass"
        )
        raise CompileError(f"{message}; give the fields parameters of their own")
    described = []
    for export, (_, kernel) in zip(library.exports, kernels, strict=True):
        parameters, sizes = kernel._call_signature()
        call = [tuple(map(_literal, parameter)) for parameter in parameters], sizes
        described.append(Described(export, inspect.getdoc(kernel.__wrapped__) or "", call))
    with deeper():
        return extension_files(library.name, library.digest, described)


def _literal(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _scheduled(kernel: Kernel, instruction_set: str, is_traced: bool) -> list[Unit]:
    snapshot, variants = kernel._snapshot, library_variants(kernel._snapshot)
    _require_no_python(compilation.checked(snapshot, variants[0]).function)
    return [
        compilation.scheduled(snapshot, variant, instruction_set, kernel._steps, is_traced)
        for variant in variants
    ]


def _require_no_python(function: ir.Function) -> None:
    """With no Python to format them, only numbers and constant text can be printed."""
    for each in heap.with_callees(function.body):
        if (routine := routine_of(each)) and ROUTINES[routine.name].home == DRAWS:
            message = f"{routine.position.text} needs NumPy, which a library does not have"
            raise refusal(
                "unsupported", message, routine.position, "have the caller pass its result"
            )
        if isinstance(each, ir.HeapOp) and each.name == "print" and not each.texts[0]:
            message = f"a library cannot print what {each.position.text} does"
            raise refusal(
                "unsupported", message, each.position, "print numbers, with a format such as .3f"
            )
