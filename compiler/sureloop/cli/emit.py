"""sureloop emit: write a file's kernels as C++ or CUDA with their headers, or as Lean."""

import argparse
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sureloop.api.incremental import Results
from sureloop.build.lean import PROOFS_FOLDER
from sureloop.build.toolchain import CUDA_INCLUDE_FOLDER, INCLUDE_FOLDER, RUNTIME_SOURCE_FOLDER
from sureloop.build.variants import library_variants
from sureloop.check.ledger import Ledger, strictly
from sureloop.cli.kernel_files import Kernels
from sureloop.cli.kernel_options import Loaded, declare_kernel_files, read_kernel_files
from sureloop.cli.ledgers import distinct_diagnostics, joint_ledger, status_of
from sureloop.cli.output_files import write_together
from sureloop.cli.status import Status, UsageError
from sureloop.cli.targets import MICROCONTROLLER, declare_instruction_set, read_instruction_sets

if TYPE_CHECKING:
    from sureloop.certify.lean_files import Section

_RUNTIME = "sureloop_runtime"


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    declare_kernel_files(parser)
    add("--target", choices=["cpp", "cuda", "lean"], default="cpp", help="the language")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder for the files")
    add("--name", help="starts each file's and C function's name (default: the first file's)")
    add("--namespace", help="the C++ namespace, which starts the C names too (default: the name)")
    declare_instruction_set(parser, "sse2 or sm_80, which run on the most machines", several=True)
    add("--strict", action="store_true", help="refuse a kernel that needs a run-time guard")
    add("--serial", action="store_true", help="start no thread, and allocate only from scratch")
    add("--freestanding", action="store_true", help="for a program with no heap, threads or libc")
    add("--runtime", action="store_true", help=f"also copy the runtime's sources to DIR/{_RUNTIME}")
    add("--ledger", metavar="JSON", type=Path, help="also write the ledger")
    add("--receipt", metavar="JSON", type=Path, help="also write a receipt")
    add("--certificate", action="store_true", help="also write NAME.lean, about this very code")
    add("--depfile", metavar="FILE", type=Path, help="also write what was read, as Make reads it")
    add("--incremental", action="store_true", help="cache each kernel, and redo only edited ones")
    # The build rules pass these: the flags for the receipt, whether to add a Python module, and
    # whether each kernel has files of its own.
    add("--split", action="store_true", help=argparse.SUPPRESS)
    add("--compiled-with", action="append", default=[], help=argparse.SUPPRESS)
    add("--python-module", action="store_true", help=argparse.SUPPRESS)


def execute(arguments: argparse.Namespace) -> Status:
    # Imported here so that `run` starts without the compiler.
    from sureloop.api.compilation import without_trials

    with without_trials():  # what it writes must not depend on this machine's compiler
        return _emit(arguments)


def _emit(arguments: argparse.Namespace) -> Status:
    from sureloop.emit.exports import fault_in_namespace, library_name
    from sureloop.emit.files import is_generated

    name = library_name(arguments.files[0].stem if arguments.name is None else arguments.name)
    if arguments.name not in (None, name):
        raise UsageError(f"--name {arguments.name!r} cannot start a name in C; try {name}")
    if arguments.namespace is not None and (fault := fault_in_namespace(arguments.namespace)):
        raise UsageError(f"{arguments.namespace!r} cannot be a namespace: {fault}")
    sets = read_instruction_sets(arguments, "sse2", "sm_80")
    if arguments.freestanding and (arguments.target != "cpp" or len(sets) > 1):
        raise UsageError("--freestanding needs --target cpp, and one instruction set")
    if arguments.serial and (arguments.target != "cpp" or arguments.python_module):
        raise UsageError("--serial needs --target cpp")
    if MICROCONTROLLER in sets and arguments.target == "cpp" and not arguments.freestanding:
        raise UsageError(f"{MICROCONTROLLER} needs --freestanding")
    loaded = read_kernel_files(arguments)
    for _, kernel in loaded.kernels:
        kernel._declared("a library")
    kept = Results(loaded.files) if arguments.incremental else None
    ledger = joint_ledger(loaded.kernels, kept)
    ledger = Ledger(tuple(map(strictly, ledger.kernels))) if arguments.strict else ledger
    if not ledger.ok:
        print(*distinct_diagnostics(ledger), sep="\n\n", file=sys.stderr)
        return status_of(ledger)

    texts = _texts(arguments, name, loaded.kernels, sets, kept)
    generated = {f"{name}{suffix}": text.encode() for suffix, text in texts.items()}
    contents = {arguments.out / file: content for file, content in generated.items()}
    try:
        for path in contents:
            if path.is_file() and not is_generated(path.read_bytes()):
                fix = "move it, or choose another --name or --out"
                raise UsageError(f"{path} exists, and sureloop did not write it; {fix}")
        reports = [(arguments.ledger, ledger.to_json() + "\n")] if arguments.ledger else []
        if arguments.receipt:
            text = _receipt(arguments, name, sets, loaded, ledger, generated)
            reports.append((arguments.receipt, text))
        if arguments.depfile:
            reports.append((arguments.depfile, _make_rule(next(iter(contents)), loaded.files)))
        for path, text in reports:
            if path.resolve() in {taken.resolve() for taken in (*loaded.files, *contents)}:
                raise UsageError(f"{path} is an input, or another output; choose another name")
            contents[path] = text.encode()
        if arguments.runtime:
            contents |= _runtime_files(arguments.out / _RUNTIME, arguments.target)
        for path in contents:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "Not a directory" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"cannot write to {arguments.out}: {cause}") from None
    write_together(contents)
    return Status.HOLDS


def _texts(
    arguments: argparse.Namespace,
    name: str,
    kernels: Kernels,
    sets: Sequence[str],
    kept: Results | None,
) -> dict[str, str]:
    from sureloop.api import libraries
    from sureloop.api.graphs.header import step_function
    from sureloop.api.graphs.tick import Tick
    from sureloop.emit.libraries import library_files

    if arguments.target == "lean":
        return {".lean": _certificates(kernels, sets)}
    if arguments.target == "cuda" and any(isinstance(kernel, Tick) for _, kernel in kernels):
        raise UsageError("a graph steps on a CPU; keep it in a file of its own")
    profile = "freestanding" if arguments.freestanding else "serial" * arguments.serial
    certificates: dict[str, list[Section]] | None = {} if arguments.certificate else None
    options = sets, profile, arguments.python_module, kept, certificates
    library = libraries.library_of(name, arguments.namespace, kernels, *options)
    module = libraries.python_module_of(library, kernels) if arguments.python_module else {}
    exports = zip(library.exports, kernels, strict=True)
    ticks = {export.symbol: kernel for export, (_, kernel) in exports if isinstance(kernel, Tick)}
    steps = [line for pair in ticks.items() for line in step_function(*pair)]
    proofs = {} if certificates is None else {".lean": _lean_file(list(certificates.items()))}
    return library_files(library, steps, arguments.split) | module | proofs


def _receipt(
    arguments: argparse.Namespace,
    name: str,
    sets: Sequence[str],
    loaded: Loaded,
    ledger: Ledger,
    generated: Mapping[str, bytes],
) -> str:
    from sureloop.api.libraries import exported
    from sureloop.api.receipts import receipt

    flags: dict[str, list[str]] = {}
    for file, _, flag in (word.partition(":") for word in arguments.compiled_with):
        flags.setdefault(file, []).append(flag)
    flags = {file: own for file in generated if (own := flags.get(file.partition("/")[0]))}
    library = {"library": name, "target": arguments.target, "instruction_sets": sets}
    library |= {"strict": arguments.strict, "freestanding": arguments.freestanding, "flags": flags}
    library |= {"serial": True} if arguments.serial else {}
    symbols = [export.symbol for export in exported(arguments.namespace or name, loaded.kernels)]
    return receipt(library, symbols, ledger, loaded.files, generated)


def _make_rule(target: Path, read: Sequence[Path]) -> str:
    def escaped(path: Path) -> str:
        return re.sub(r"([ #])", r"\\\1", str(path.absolute())).replace("$", "$$")

    return f"{escaped(target)}: {' '.join(map(escaped, read))}\n"


def _certificates(kernels: Kernels, sets: Sequence[str]) -> str:
    """Of the same variants as the C++ has."""
    from sureloop.api.proofs import claims_of, sections_of

    return _lean_file(
        [
            (
                name,
                sections_of(claims_of(k._snapshot, library_variants(k._snapshot), one, k._steps)),
            )
            for name, k in kernels
            for one in sets
        ]
    )


def _lean_file(kernels: Sequence[tuple[str, Sequence["Section"]]]) -> str:
    from sureloop.certify.lean_files import library_file

    for note in dict.fromkeys(
        f"{name}, line {section.line}, is outside Lean's model: {section.reason}"
        for name, sections in kernels
        for section in sections
        if not section.text
    ):
        print(f"sureloop: note: {note}", file=sys.stderr)
    return library_file(kernels)


def _runtime_files(destination: Path, target: str) -> dict[Path, bytes]:
    places = {INCLUDE_FOLDER: "include", RUNTIME_SOURCE_FOLDER: "src"}
    if target == "cuda":
        places[CUDA_INCLUDE_FOLDER] = "include"
    elif target == "lean":
        places = {PROOFS_FOLDER / "Sureloop": "Sureloop"}
    return {
        destination / place / file.relative_to(folder): file.read_bytes()
        for folder, place in places.items()
        for file in folder.rglob("*")
        if file.is_file()
    }
