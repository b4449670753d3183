"""A library's sources: its C functions, and its kernels for one or several instruction sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sureloop.emit.exports import Export
from sureloop.emit.files import NOTICE, includes, whole_file
from sureloop.emit.freestanding import scratch_function
from sureloop.emit.headers import c_header, cpp_header
from sureloop.emit.kernels import kernel_source
from sureloop.emit.statements import braces, indent, listed
from sureloop.lower.passes import Lowered

_FLAGS_NOTE = [
    "// Compile it with -std=c++20 -O2 -ffp-contract=off -fno-fast-math -fno-math-errno.",
    "// Contraction or fast maths would change the bits that its kernels promise.",
]
_CUDA_FLAGS_NOTE = [
    "// Compile it with nvcc -std=c++20 -fmad=false, and without --use_fast_math.",
    _FLAGS_NOTE[1],
]
# These would be about the Python, which may leave a name unused or test what is always true.
_SILENCED = ["unused-variable", "unused-but-set-variable", "type-limits", "tautological-compare"]
# A vector may be wider than a register, but none is passed to another file.
_SILENCED += ["psabi"]
_PRAGMAS = [f'#pragma GCC diagnostic ignored "-W{warning}"' for warning in _SILENCED]

# For each kernel its variants, the most specific first.
Compiled = Sequence[Sequence[Lowered]]


@dataclass(frozen=True)
class Library:
    """`versions` go by instruction set, the plainest first."""

    name: str
    exports: Sequence[Export]
    versions: Mapping[str, Compiled]
    is_freestanding: bool = False
    more: Sequence[str] = ()  # lines for the end of the C header


def versions_symbol(library: str) -> str:
    return f"sureloop_{library}_versions"


def library_files(library: Library) -> dict[str, str]:
    """By suffix. With several instruction sets each has a file, to be compiled with its flags."""
    name, exports = library.name, library.exports
    files = {".h": c_header(name, exports, library.more), ".hpp": cpp_header(name, exports)}
    own_header = [f'#include "{name}.h"', ""]
    if len(library.versions) > 1:
        tables = [f"sureloop_{name}_{each}" for each in library.versions]
        for table, (each, compiled) in zip(tables, library.versions.items(), strict=True):
            public = _table(f'extern "C" const ::sl::Kernel* const {table}', exports)
            opening = [*_FLAGS_NOTE, *_PRAGMAS, ""]
            files[f".{each}.cc"] = whole_file(
                opening, _code(exports, compiled), public, False, True
            )
        lines = [f"// {NOTICE}", *own_header, *includes("kernel"), ""]
        lines += [*(f'extern "C" const sl::Kernel* const {table}[];' for table in tables), ""]
        kernels = [f"sl::best({versions_symbol(name)}, {n})" for n in range(len(exports))]
        lines += [*_versions(name, tables), *_entries(exports, kernels)]
        return files | {".cc": "\n".join(lines)}

    (compiled,) = library.versions.values()
    on_gpu, code = compiled[0][0].on_gpu, _code(exports, compiled)
    opening = [*(_CUDA_FLAGS_NOTE if on_gpu else _FLAGS_NOTE), *_PRAGMAS, ""]
    public = _entries(exports, [f"{export.symbol}_parts::kernel" for export in exports])
    if not on_gpu:
        code += [*_table("constexpr const sl::Kernel* sl_kernels", exports), ""]
        public = [*_versions(name, ["sl_kernels"]), *public]
    if library.is_freestanding:
        opening += [*includes("freestanding"), ""]
        prototypes: list[str] = []
        for prototype, private, definition in map(scratch_function, exports, compiled):
            prototypes, code, public = prototypes + prototype, code + private, public + definition
        files[".h"] = c_header(name, exports, [*prototypes, *library.more])
    source = whole_file([*opening, *own_header], code, public[:-1], on_gpu, True)
    return files | {".cu" if on_gpu else ".cc": source}


def _code(exports: Sequence[Export], compiled: Compiled) -> list[str]:
    lines = []
    for export, variants in zip(exports, compiled, strict=True):
        code, table = kernel_source("constexpr sl::Kernel kernel", variants, is_linked=True)
        space = f"namespace {export.symbol}_parts"
        lines += [f"{space} {{", "", *code, *table, "", f"}}  // {space}", ""]
    return lines


def _table(declaration: str, exports: Sequence[Export]) -> list[str]:
    return braces(f"{declaration}[] =", [f"&{e.symbol}_parts::kernel," for e in exports], ";")


def _versions(name: str, tables: Sequence[str]) -> list[str]:
    """Python extensions and tests find the kernels by it."""
    visible = 'extern "C" [[gnu::visibility("default")]] const ::sl::Versions'
    return [f"{visible} {versions_symbol(name)} = {{", f"    {{{', '.join(tables)}}}}};", ""]


def _entries(exports: Sequence[Export], kernels: Sequence[str]) -> list[str]:
    lines = []
    for export, kernel in zip(exports, kernels, strict=True):
        signature, names = export.signature, export.spellings
        arguments = ["&" * (not p.intent) + names[p.name] for p in signature.parameters]
        sizes = [f"{{{signature.sizes.index(s)}, {names[s]}}}" for s in signature.free_sizes]
        passed = ["context", kernel, f"{{{', '.join(arguments)}}}", f"{{{', '.join(sizes)}}}"]
        passed += [names["return"]] * bool(signature.result)
        lines += listed(f"sl_status {export.symbol}", export.parameters, " {")
        lines += [*indent(listed("return ::sl::call", passed, ";")), "}", ""]
    return lines
