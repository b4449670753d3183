"""Compiles kernels ahead of time, into the files of one library."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from sureloop import pipeline
from sureloop.api import compilation
from sureloop.api.depth import deeper, within_depth
from sureloop.api.kernel import Kernel
from sureloop.build.variants import library_variants
from sureloop.emit.exports import Export, exports_of
from sureloop.emit.extensions import Described, extension_files
from sureloop.emit.libraries import Library, library_files
from sureloop.emit.spelling import identifier

Named = Sequence[tuple[str, Kernel]]


def exported(namespace: str, kernels: Named) -> list[Export]:
    signatures = [(own, signature) for own, k in kernels if (signature := k._snapshot.signature)]
    return exports_of(namespace, signatures)


def library_of(
    name: str,
    namespace: str | None,
    kernels: Named,
    instruction_sets: Sequence[str],
    is_freestanding: bool = False,
) -> Library:
    exports = exported(namespace or name, kernels)
    versions = {each: [_lowered(k, each) for _, k in kernels] for each in instruction_sets}
    return Library(name, namespace or identifier(name), exports, versions, is_freestanding)


def sources_of(library: Library, more: Sequence[str] = ()) -> dict[str, str]:
    """The text of each file, by its suffix. `more` ends the C header."""
    with deeper():
        return library_files(library, more)


def python_module_of(library: Library, kernels: Named) -> dict[str, str]:
    described = []
    for export, (_, kernel) in zip(library.exports, kernels, strict=True):
        parameters, sizes = kernel._call_signature()
        call = [tuple(map(_literal, parameter)) for parameter in parameters], sizes
        described.append(Described(export, inspect.getdoc(kernel.__wrapped__) or "", call))
    with deeper():
        return extension_files(library.name, library.digest, described)


def _literal(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _lowered(kernel: Kernel, instruction_set: str) -> list[pipeline.Lowered]:
    snapshot = kernel._snapshot
    with within_depth(snapshot):
        return [
            pipeline.lower(compilation.scheduled(snapshot, variant, instruction_set, kernel._steps))
            for variant in library_variants(snapshot)
        ]
