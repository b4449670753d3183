"""The source of a Python module that holds a library's kernels, and its type stub."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from sureloop.capture.signature import Parameter, Signature
from sureloop.emit.exports import Export, linker_symbol
from sureloop.emit.files import NOTICE
from sureloop.emit.libraries import versions_symbol
from sureloop.emit.spelling import string
from sureloop.emit.statements import braces
from sureloop.errors import CompileError
from sureloop.language.annotations import Intent
from sureloop.language.types import Type

_ERRORS = ("ContractError", "GuardError")
_PYTHON_TYPES = {"b": "bool", "i": "int", "u": "int", "f": "float", "c": "complex"}
_ACCEPTED = {"b": "bool_", "i": "integer", "u": "integer", "f": "floating", "c": "inexact"}


class Described(NamedTuple):
    """`call` is what `_native.Dispatcher` takes as a signature."""

    export: Export
    doc: str
    call: object


def extension_files(name: str, digest: str, kernels: Sequence[Described]) -> dict[str, str]:
    """The digest is that of the library which holds the kernels."""
    if clash := next((k.export.name for k in kernels if k.export.name in _ERRORS), None):
        raise CompileError(f"the module has an exception called {clash}; rename the kernel")
    return {".module.cc": _module(name, digest, kernels), ".pyi": _stub(kernels)}


def _module(name: str, digest: str, kernels: Sequence[Described]) -> str:
    rows = [
        f"{{{string(export.name)}, {string(doc.replace(chr(0), ''))}, {string(ascii(call))}}},"
        for export, doc, call in kernels
    ]
    versions = linker_symbol(versions_symbol(name), digest)
    define = braces(f"sl::python::define_extension(module, {versions},", rows, ");")
    domain = hashlib.sha256("".join([name, digest, *rows]).encode()).hexdigest()[:16]
    lines = [
        f"// {NOTICE}",
        "// A domain of its own, since each extension registers its own copy of the same types.",
        *(f"#define NB_DOMAIN sureloop_{domain}", ""),
        *('#include "py_bindings/extension/extension.h"', ""),
        *(f'extern "C" const sl::Versions {versions};', ""),
        *braces(f"NB_MODULE({name}, module)", define),
    ]
    return "\n".join([*lines, ""])


def _stub(kernels: Sequence[Described]) -> str:
    lines = [f"# {NOTICE}", "import typing as _t", "", "import numpy as _np"]
    lines += ["from numpy.typing import NDArray as _NDArray", ""]
    lines += (f"class {error}(Exception): ..." for error in _ERRORS)
    for export, doc, _ in kernels:
        forms = _forms(export.signature)
        for form in forms:
            lines += ["", *["@_t.overload"] * (len(forms) > 1), f"def {export.name}{form}:"]
            lines.append(f"    {doc!r}" if doc else "    ...")
    return "\n".join([*lines, ""])


def _forms(signature: Signature) -> list[str]:
    """With every output left off, and with every one given."""
    outputs = [p for p in signature.parameters if p.intent is Intent.OUT]
    result = [_returned(signature.result)] if signature.result else []
    sizes = [
        f"{size}: int{' = ...' * (size not in signature.free_sizes)}" for size in signature.sizes
    ]
    forms = []
    for omitted in (outputs, []) if outputs else ([],):
        given = [p for p in signature.parameters if p not in omitted]
        count = signature.parameters.index(omitted[0]) if omitted else len(given)
        named = [*map(_parameter, given[count:]), *sizes]
        listed = [*map(_parameter, given[:count]), *["*"] * bool(named), *named]
        values = [*result, *(f"_NDArray[{_element(p.type)}]" for p in omitted)] or ["None"]
        returned = values[0] if len(values) == 1 else f"tuple[{', '.join(values)}]"
        forms.append(f"({', '.join(listed)}) -> {returned}")
    return forms


def _element(type: Type) -> str:
    return "_t.Any" if type.format else f"_np.{'bool_' if type.is_bool else type.dtype.name}"


def _returned(type: Type) -> str:
    return _PYTHON_TYPES[type.kind] if type.weak else _element(type)


def _parameter(parameter: Parameter) -> str:
    kind = parameter.type.kind
    if not parameter.intent:
        numpy = f"_np.{_ACCEPTED[kind]}{'[_t.Any]' * (kind != 'b')}"
        default = " = ..." * (parameter.default is not None)
        return f"{parameter.name}: {_PYTHON_TYPES[kind]} | {numpy}{default}"
    element = _element(parameter.type) if parameter.bound is None else "_np.int32 | _np.int64"
    return f"{parameter.name}: _NDArray[{element}]"
