"""A library's sources: its C functions, and its kernels for one or several instruction sets."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sureloop.emit.exports import Export, linker_symbol
from sureloop.emit.files import NOTICE, includes, whole_file
from sureloop.emit.headers import c_header, cpp_header
from sureloop.emit.kernel_code import KernelCode, kernel_object
from sureloop.emit.kernels import dtype_name
from sureloop.emit.scratch_bounds import scratch_name, scratch_prototype
from sureloop.emit.stack_bounds import stack_name
from sureloop.emit.statements import braces, indent, listed

_FLAGS_NOTE = "// Compile it with -std=c++20 -O2 -fno-math-errno."
_CUDA_FLAGS_NOTE = "// Compile it with nvcc -std=c++20 -fmad=false."
# These would be about the Python, which may leave a name unused or test what is always true.
_SILENCED = ["unused-variable", "unused-but-set-variable", "type-limits", "tautological-compare"]
# A vector may be wider than a register, but none is passed to another file.
_SILENCED += ["psabi"]
# The runtime's headers declare some functions only for their types.
_SILENCED += ["unused-function"]
_PRAGMAS = [f'#pragma GCC diagnostic ignored "-W{warning}"' for warning in _SILENCED]


@dataclass(frozen=True)
class Library:
    """`name` is that of its files. `profile` is empty, "serial" or "freestanding"."""

    name: str
    namespace: str
    exports: Sequence[Export]
    kernels: Sequence[KernelCode]
    profile: str = ""

    @cached_property
    def code(self) -> dict[str, list[str]]:
        """By instruction set, the plainest first."""
        return {
            each: [line for kernel in self.kernels for line in kernel.versions[each]]
            for each in self.kernels[0].versions
        }

    @cached_property
    def digest(self) -> str:
        """Tells it from another library of the same name."""
        return self.digest_of(self.code)

    def digest_of(self, code: object) -> str:
        identity = self.name, self.namespace, self.profile, code
        return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]


def versions_symbol(library: str) -> str:
    return f"sureloop_{library}_versions"


def library_files(
    library: Library, more: Sequence[str] = (), split: bool = False
) -> dict[str, str]:
    """By suffix. `more` ends the C header. With `split`, each kernel has files of its own."""
    name, exports, digest = library.name, library.exports, library.digest
    if split:
        sources = _by_kernel(library)
    else:
        sources = _by_instruction_set(library) if len(library.code) > 1 else _in_one_file(library)
    return {
        ".h": c_header(name, exports, digest, [*_bounds(library)[0], *more]),
        ".hpp": cpp_header(name, library.namespace, exports, digest),
        **sources,
    }


def _by_instruction_set(library: Library) -> dict[str, str]:
    """Each instruction set has a file, to be compiled with its flags."""
    tables, files = _tables(library), {}
    for table, (each, code) in zip(tables, library.code.items(), strict=True):
        declaration = f'extern "C" const ::sl::Kernel* const {table}'
        public = _table(declaration, map(kernel_object, library.exports))
        files[f".{each}.cc"] = _kernels_file(library, code, public)
    declared = [f'extern "C" const sl::Kernel* const {table}[];' for table in tables]
    return files | {".cc": _entries_file(library, declared)}


def _by_kernel(library: Library) -> dict[str, str]:
    """Each instruction set has a folder. An edit of one kernel changes no file of another."""
    files, lines = dict[str, str](), list[str]()
    for table, each in zip(_tables(library), library.code, strict=True):
        symbols = []
        for export, kernel in zip(library.exports, library.kernels, strict=True):
            code = kernel.versions[each]
            symbol = linker_symbol(f"sureloop_{export.symbol}_{each}", library.digest_of(code))
            # It is weak because two libraries of one name may have a kernel in common.
            declaration = f'extern "C" [[gnu::weak]] constinit const ::sl::Kernel {symbol}'
            public = [f"{declaration} = {kernel_object(export)};"]
            files[f".{each}/{export.symbol}.cc"] = _kernels_file(library, code, public)
            symbols.append(symbol)
        lines += (f'extern "C" const sl::Kernel {symbol};' for symbol in symbols)
        lines += _table(f"static constexpr const sl::Kernel* {table}", symbols)
    return files | {".cc": _entries_file(library, lines)}


def _tables(library: Library) -> list[str]:
    return [linker_symbol(f"sureloop_{library.name}_{s}", library.digest) for s in library.code]


def _kernels_file(library: Library, code: Sequence[str], public: Sequence[str]) -> str:
    return whole_file([_FLAGS_NOTE, *_PRAGMAS, "", *_profile(library)], code, public, False, True)


def _entries_file(library: Library, tables: Sequence[str]) -> str:
    """The C functions, for kernels that are in other files."""
    lines = [f"// {NOTICE}", *_profile(library), f'#include "{library.name}.h"', ""]
    lines += [*includes("kernel", "scalar"), "", *_records(library), *tables, ""]
    numbers = range(len(library.exports))
    versions = linker_symbol(versions_symbol(library.name), library.digest)
    kernels = [f"sl::best({versions}, {number})" for number in numbers]
    if len(library.code) == 1:
        kernels = [f"*{_tables(library)[0]}[{number}]" for number in numbers]
    lines += [*_versions(library, _tables(library)), *_entries(library, kernels)]
    _, private, public = _bounds(library)
    return "\n".join([*lines, "namespace {", "", *private, "}  // namespace", "", *public])


def _in_one_file(library: Library) -> dict[str, str]:
    (code,), on_gpu = library.code.values(), library.kernels[0].on_gpu
    opening = [_CUDA_FLAGS_NOTE if on_gpu else _FLAGS_NOTE, *_PRAGMAS, ""]
    kernels = list(map(kernel_object, library.exports))
    public = _entries(library, kernels)
    if not on_gpu:
        _, private, definitions = _bounds(library)
        code = [*code, *_table("constexpr const sl::Kernel* sl_kernels", kernels), "", *private]
        public = [*_versions(library, ["sl_kernels"]), *public, *definitions]
    opening += [*_profile(library), f'#include "{library.name}.h"', "", *_records(library)]
    return {".cu" if on_gpu else ".cc": whole_file(opening, code, public[:-1], on_gpu, True)}


def _profile(library: Library) -> list[str]:
    return [*includes(library.profile), ""] if library.profile else []


def _bounds(library: Library) -> tuple[list[str], list[str], list[str]]:
    """The scratch and the stack of each kernel: for the header, and private and public code."""
    header, private, public = list[str](), list[str](), list[str]()
    taken = {export.symbol for export in library.exports}
    for export, kernel in zip(library.exports, library.kernels, strict=True):
        if not kernel.on_gpu and taken.isdisjoint((scratch_name(export), stack_name(export))):
            header += scratch_prototype(export, kernel.scratch_parameters, library.digest)
            header += kernel.stack_constant
            private += kernel.scratch_formula
            public += kernel.scratch_definition
            public += _plain_symbol(scratch_name(export), library.digest)
    return header, private, public


def _table(declaration: str, kernels: Iterable[str]) -> list[str]:
    return braces(f"{declaration}[] =", [f"&{kernel}," for kernel in kernels], ";")


def _plain_symbol(name: str, digest: str, like: str = "", attribute: str = "nothrow") -> list[str]:
    """For callers with no header, such as dlsym. It is weak, so that it clashes with no other."""
    attributes = f'gnu::{attribute}, gnu::weak, gnu::alias("{linker_symbol(name, digest)}")'
    alias = f'decltype({like or name}) sl_plain_{name} __asm__("{name}")'
    # Mach-O has no aliases.
    return ["#ifdef __ELF__", f'extern "C" [[{attributes}]]', f"{alias};", "#endif", ""]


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
