"""A library's sources: its C functions, and its kernels for one or several instruction sets."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sureloop.emit.exports import Export, linker_symbol
from sureloop.emit.files import NOTICE, includes, whole_file
from sureloop.emit.freestanding import scratch_function, scratch_name
from sureloop.emit.headers import c_header, cpp_header
from sureloop.emit.kernels import dtype_name, kernel_source
from sureloop.emit.statements import braces, indent, listed
from sureloop.pipeline import Lowered

_FLAGS_NOTE = "// Compile it with -std=c++20 -O2 -fno-math-errno."
_CUDA_FLAGS_NOTE = "// Compile it with nvcc -std=c++20 -fmad=false."
# These would be about the Python, which may leave a name unused or test what is always true.
_SILENCED = ["unused-variable", "unused-but-set-variable", "type-limits", "tautological-compare"]
# A vector may be wider than a register, but none is passed to another file.
_SILENCED += ["psabi"]
# The runtime's headers declare some functions only for their types.
_SILENCED += ["unused-function"]
_PRAGMAS = [f'#pragma GCC diagnostic ignored "-W{warning}"' for warning in _SILENCED]

# For each kernel its variants, the most specific first.
Compiled = Sequence[Sequence[Lowered]]


@dataclass(frozen=True)
class Library:
    """`name` is that of its files. `versions` go by instruction set, the plainest first."""

    name: str
    namespace: str
    exports: Sequence[Export]
    versions: Mapping[str, Compiled]
    is_freestanding: bool = False

    @cached_property
    def code(self) -> dict[str, list[str]]:
        return {each: _code(self.exports, compiled) for each, compiled in self.versions.items()}

    @cached_property
    def digest(self) -> str:
        """Tells it from another library of the same name."""
        identity = self.name, self.namespace, self.is_freestanding, self.code
        return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]


def versions_symbol(library: str) -> str:
    return f"sureloop_{library}_versions"


def library_files(library: Library, more: Sequence[str] = ()) -> dict[str, str]:
    """By suffix. `more` ends the C header."""
    name, exports, digest = library.name, library.exports, library.digest
    sources, prototypes = (_several(library), []) if len(library.versions) > 1 else _one(library)
    return {
        ".h": c_header(name, exports, digest, [*prototypes, *more]),
        ".hpp": cpp_header(name, library.namespace, exports, digest),
        **sources,
    }


def _several(library: Library) -> dict[str, str]:
    """Each instruction set has a file, to be compiled with its flags."""
    name, exports, digest = library.name, library.exports, library.digest
    tables, files = [linker_symbol(f"sureloop_{name}_{s}", digest) for s in library.code], {}
    for table, (each, code) in zip(tables, library.code.items(), strict=True):
        public = _table(f'extern "C" const ::sl::Kernel* const {table}', exports)
        files[f".{each}.cc"] = whole_file([_FLAGS_NOTE, *_PRAGMAS, ""], code, public, False, True)
    lines = [
        f"// {NOTICE}",
        f'#include "{name}.h"',
        "",
        *includes("kernel"),
        "",
        *_records(library),
    ]
    lines += [*(f'extern "C" const sl::Kernel* const {table}[];' for table in tables), ""]
    versions = linker_symbol(versions_symbol(name), digest)
    kernels = [f"sl::best({versions}, {number})" for number in range(len(exports))]
    lines += [*_versions(library, tables), *_entries(library, kernels)]
    return files | {".cc": "\n".join(lines)}


def _one(library: Library) -> tuple[dict[str, str], list[str]]:
    """The source, and more prototypes for the header."""
    exports, digest, prototypes = library.exports, library.digest, list[str]()
    (compiled,), (code,) = library.versions.values(), library.code.values()
    on_gpu = compiled[0][0].on_gpu
    opening = [_CUDA_FLAGS_NOTE if on_gpu else _FLAGS_NOTE, *_PRAGMAS, ""]
    public = _entries(library, [f"{export.symbol}_parts::kernel" for export in exports])
    if not on_gpu:
        code = [*code, *_table("constexpr const sl::Kernel* sl_kernels", exports), ""]
        public = [*_versions(library, ["sl_kernels"]), *public]
    if library.is_freestanding:
        opening += [*includes("freestanding"), ""]
        for export, variants in zip(exports, compiled, strict=True):
            prototype, private, definition = scratch_function(export, variants, digest)
            prototypes, code = prototypes + prototype, code + private
            public += [*definition, *_plain_symbol(scratch_name(export), digest)]
    opening += [f'#include "{library.name}.h"', "", *_records(library)]
    source = whole_file(opening, code, public[:-1], on_gpu, True)
    return {".cu" if on_gpu else ".cc": source}, prototypes


def _code(exports: Sequence[Export], compiled: Compiled) -> list[str]:
    lines = []
    for export, variants in zip(exports, compiled, strict=True):
        code, table = kernel_source("constexpr sl::Kernel kernel", variants, is_linked=True)
        space = f"namespace {export.symbol}_parts"
        lines += [f"{space} {{", "", *code, *table, "", f"}}  // {space}", ""]
    return lines


def _table(declaration: str, exports: Sequence[Export]) -> list[str]:
    return braces(f"{declaration}[] =", [f"&{e.symbol}_parts::kernel," for e in exports], ";")


def _plain_symbol(name: str, digest: str, like: str = "", attribute: str = "nothrow") -> list[str]:
    """For callers with no header, such as dlsym. It is weak, so that it clashes with no other."""
    attributes = f'gnu::{attribute}, gnu::weak, gnu::alias("{linker_symbol(name, digest)}")'
    alias = f'decltype({like or name}) sl_plain_{name} __asm__("{name}")'
    return [f'extern "C" [[{attributes}]]', f"{alias};", ""]


def _versions(library: Library, tables: Sequence[str]) -> list[str]:
    """Python extensions and tests find the kernels by it."""
    plain = versions_symbol(library.name)
    own = linker_symbol(plain, library.digest)
    return [
        *(f'extern "C" const ::sl::Versions {own} = {{', f"    {{{', '.join(tables)}}}}};", ""),
        *_plain_symbol(plain, library.digest, own, 'visibility("default")'),
    ]


def _struct_parts(export: Export) -> tuple[dict[str, str], list[str]]:
    """The argument for each parameter that is a member, and the lines that come before the call."""
    parts, lines = dict[str, str](), list[str]()
    for name, struct in export.structs.items():
        given = export.spellings[name]
        lines += [f"{struct.name} sl_value = {{}};"] * (name == "return")
        for member in struct.members:
            local, dtype = f"sl_part{len(parts)}", dtype_name(member.type)
            if name == "return":
                lines.append(
                    f"const sl_array {local} = "
                    f"sl_make_array(&sl_value.{member.name}, {dtype}, 0, nullptr, nullptr);"
                )
                parts[member.part] = f"&{local}"
            elif struct.size is None:
                parts[member.part] = f"&{given}.{member.name}"
            else:
                place, axes = (
                    f"{struct.size}, {member.offset}, {dtype}, {member.type.bytes}",
                    ", ".join(map(str, member.axes)),
                )
                lines.append(f"const ::sl::Field {local}({given}, {place}, {{{axes}}});")
                parts[member.part] = f"{local}.get()"
    return parts, lines


def _records(library: Library) -> list[str]:
    has_any = any(struct.size for export in library.exports for struct in export.structs.values())
    return [*includes("records"), ""] * has_any


def _entries(library: Library, kernels: Sequence[str]) -> list[str]:
    lines = []
    for export, kernel in zip(library.exports, kernels, strict=True):
        signature, names = export.signature, export.spellings
        parts, body = _struct_parts(export)
        arguments = [
            parts.get(p.name) or "&" * (not p.intent) + names[p.name] for p in signature.parameters
        ]
        sizes = [f"{{{signature.sizes.index(s)}, {names[s]}}}" for s in signature.free_sizes]
        passed = ["context", kernel, f"{{{', '.join(arguments)}}}", f"{{{', '.join(sizes)}}}"]
        passed += [names["return"]] * bool(signature.result)
        lines += listed(f"sl_status {export.symbol}", export.parameters, " {")
        if "return" in export.structs:
            body += listed("const sl_status sl_outcome = ::sl::call", passed, ";")
            body += (
                f"if (sl_outcome == SL_OK && {names['return']}) *{names['return']} = sl_value;",
                "return sl_outcome;",
            )
        else:
            body += listed("return ::sl::call", passed, ";")
        lines += [*indent(body), "}", ""]
        lines += _plain_symbol(export.symbol, library.digest)
    return lines
