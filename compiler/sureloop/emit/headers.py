"""A library's C header, and the typed C++ wrapper around it."""

from collections.abc import Sequence

from sureloop.capture.signature import Parameter
from sureloop.emit.exports import Export, linker_symbol
from sureloop.emit.files import NOTICE, includes
from sureloop.emit.kernels import dtype_name
from sureloop.emit.spelling import Names, type_name
from sureloop.emit.statements import braces, indent, listed
from sureloop.emit.structs import CStruct, distinct
from sureloop.language.types import Type


def prototype(result: str, name: str, parameters: Sequence[str], digest: str) -> list[str]:
    """Callers link to this library's function, even if another has one of the same name."""
    clash = f"two sureloop libraries declare {name}; give one of them another namespace"
    mark = f"SURELOOP_DECLARES_{name}"
    return [
        *(f"#ifdef {mark}", f'#error "{clash}"', "#endif", f"#define {mark}"),
        *listed(f"{result} {name}", parameters, ";"),
        *(f'__typeof__({name}) {name} __asm__("{linker_symbol(name, digest)}");', ""),
    ]


def _structs(exports: Sequence[Export]) -> list[CStruct]:
    return distinct(struct for export in exports for struct in export.structs.values())


def c_header(name: str, exports: Sequence[Export], digest: str, more: Sequence[str]) -> str:
    guard, prototypes = f"SURELOOP_LIBRARY_{name}_{digest}_H_", list[str]()
    prototypes += (line for struct in _structs(exports) for line in struct.declaration)
    for export in exports:
        prototypes += export.summary
        prototypes += prototype("sl_status", export.symbol, export.parameters, digest)
    lines = [
        f"/* {NOTICE} */",
        *(f"#ifndef {guard}", f"#define {guard}", ""),
        *("#include <stdbool.h>", "", *includes("abi"), ""),
        *("#ifdef __cplusplus", 'extern "C" {', "#endif", ""),
        *prototypes,
        *more,
        *("#ifdef __cplusplus", "}", "#endif", "", f"#endif /* {guard} */", ""),
    ]
    return "\n".join(lines)


def cpp_header(name: str, space: str, exports: Sequence[Export], digest: str) -> str:
    """The inner namespace keeps a linker from merging the wrappers of two libraries."""
    inner, names = f"sl_{digest}", Names()
    functions = [f"using {names.of(s.name, s.own)} = ::{s.name};" for s in _structs(exports)]
    functions += [""] * bool(functions)
    for export in exports:
        own = export.overload or export.name
        functions += (*_wrapper(names.of(own, own), export), "")
    standard = ["#include <complex>", ""] * any("std::complex" in line for line in functions)
    lines = [f"// {NOTICE}", "#pragma once", "", *standard, f'#include "{name}.h"']
    lines += [*includes("view"), "", f"namespace {space} {{", f"inline namespace {inner} {{", ""]
    lines += [*functions, f"}}  // namespace {inner}", f"}}  // namespace {space}"]
    return "\n".join([*lines, ""])


def _cpp_type(type: Type) -> str:
    return f"::std::complex<{type_name(type.stored)}>" if type.is_complex else type_name(type)


def _declared(parameter: Parameter, struct: CStruct | None) -> str:
    if not parameter.intent:
        return f"const ::{struct.name}&" if struct else _cpp_type(parameter.type)
    rank, is_written = len(parameter.axes), parameter.is_written
    if struct:
        rank -= len(struct.members[0].axes)
        return f"const ::sureloop::View<{'const ' * (not is_written)}::{struct.name}, {rank}>&"
    if parameter.bound is not None:
        return f"const ::sureloop::Indices<{rank}{', true' * is_written}>&"
    element = "const " * (not is_written) + _cpp_type(parameter.type)
    lengths = [axis if isinstance(axis, int) else -1 for axis in parameter.axes]
    if max(lengths, default=-1) >= 0:
        return f"const ::sureloop::FixedView<{element}, {', '.join(map(str, lengths))}>&"
    return f"const ::sureloop::View<{element}, {rank}>&"


def _wrapper(name: str, export: Export) -> list[str]:
    """No parameter is spelled with `sl_` first, so the locals that are hide none."""
    signature, names, result = export.signature, export.spellings, export.signature.result
    declared = [f"{_declared(p, export.structs.get(p.name))} {names[p.name]}" for p in export.given]
    declared += (f"int64_t {names[size]}" for size in signature.free_sizes)
    body, passed = [], ["sl_given"]
    for p in export.given:
        own, is_struct = names[p.name], p.name in export.structs
        if p.intent:
            dtype = "SL_RECORD" if is_struct else dtype_name(p.type) if p.bound is None else ""
            body.append(f"const sl_array sl_raw_{own} = {own}.as_array({dtype});")
        as_scalar = (
            f"{{{own}.real(), {own}.imag()}}" if p.type.is_complex and not is_struct else own
        )
        passed.append(f"&sl_raw_{own}" if p.intent else as_scalar)
    passed += (names[size] for size in signature.free_sizes)
    body += [f"{export.result} sl_value = {{}};"] * bool(export.result)
    call = listed(f"return ::{export.symbol}", [*passed, *["&sl_value"] * bool(export.result)], ";")
    body += braces("const auto sl_call = [&](sl_context* sl_given)", call, ";")
    returned, outcome = "::sureloop::Status", "{context, sl_call}"
    if export.result:
        value = "{sl_value.real, sl_value.imag}" if result and result.is_complex else "sl_value"
        type = _cpp_type(result) if result else f"::{export.result}"
        returned, outcome = f"::sureloop::Result<{type}>", f"{{{outcome}, {value}}}"
    head = listed(f"inline {returned} {name}", [*declared, "sl_context* context = nullptr"], " {")
    return [*export.summary, *head, *indent([*body, f"return {outcome};"]), "}"]
