"""A library's C header, and the typed C++ wrapper around it."""

from collections.abc import Sequence

from sureloop.capture.signature import Parameter
from sureloop.emit.exports import Export, linker_symbol
from sureloop.emit.files import NOTICE, includes
from sureloop.emit.kernels import dtype_name
from sureloop.emit.spelling import Names, type_name
from sureloop.emit.statements import braces, indent, listed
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


def c_header(name: str, exports: Sequence[Export], digest: str, more: Sequence[str]) -> str:
    guard, prototypes = f"SURELOOP_LIBRARY_{name}_{digest}_H_", list[str]()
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
    functions = [line for e in exports for line in (*_wrapper(names.of(e.name, e.name), e), "")]
    standard = ["#include <complex>", ""] * any("std::complex" in line for line in functions)
    lines = [f"// {NOTICE}", "#pragma once", "", *standard, f'#include "{name}.h"']
    lines += [*includes("view"), "", f"namespace {space} {{", f"inline namespace {inner} {{", ""]
    lines += [*functions, f"}}  // namespace {inner}", f"}}  // namespace {space}"]
    return "\n".join([*lines, ""])


def _cpp_type(type: Type) -> str:
    return f"::std::complex<{type_name(type.stored)}>" if type.is_complex else type_name(type)


def _declared(parameter: Parameter) -> str:
    if not parameter.intent:
        return _cpp_type(parameter.type)
    rank, is_written = len(parameter.axes), parameter.is_written
    if parameter.bound is not None:
        return f"const ::sureloop::Indices<{rank}{', true' * is_written}>&"
    element = "const " * (not is_written) + _cpp_type(parameter.type)
    return f"const ::sureloop::View<{element}, {rank}>&"


def _wrapper(name: str, export: Export) -> list[str]:
    """No parameter is spelled with `sl_` first, so the locals that are hide none."""
    signature, names, result = export.signature, export.spellings, export.signature.result
    declared = [f"{_declared(p)} {names[p.name]}" for p in signature.parameters]
    declared += (f"int64_t {names[size]}" for size in signature.free_sizes)
    body, passed = [], ["sl_given"]
    for p in signature.parameters:
        own = names[p.name]
        if p.intent:
            dtype = dtype_name(p.type) if p.bound is None else ""
            body.append(f"const sl_array sl_raw_{own} = {own}.as_array({dtype});")
        as_scalar = f"{{{own}.real(), {own}.imag()}}" if p.type.is_complex else own
        passed.append(f"&sl_raw_{own}" if p.intent else as_scalar)
    passed += (names[size] for size in signature.free_sizes)
    body += [f"{type_name(result)} sl_value = {{}};"] if result else []
    call = listed(f"return ::{export.symbol}", [*passed, *["&sl_value"] * bool(result)], ";")
    body += braces("const auto sl_call = [&](sl_context* sl_given)", call, ";")
    returned, outcome = "::sureloop::Status", "{context, sl_call}"
    if result:
        value = "{sl_value.real, sl_value.imag}" if result.is_complex else "sl_value"
        returned, outcome = f"::sureloop::Result<{_cpp_type(result)}>", f"{{{outcome}, {value}}}"
    head = listed(f"inline {returned} {name}", [*declared, "sl_context* context = nullptr"], " {")
    return [*export.summary, *head, *indent([*body, f"return {outcome};"]), "}"]
