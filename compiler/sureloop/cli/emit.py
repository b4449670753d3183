"""sureloop emit: write a file's kernels as C++ or CUDA with a C header, or as Lean."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from sureloop.cli.kernel_files import load_kernels
from sureloop.cli.ledgers import distinct_diagnostics, joint_ledger, status_of
from sureloop.cli.output_files import write_together
from sureloop.cli.status import Status, UsageError
from sureloop.cli.targets import declare_instruction_set, read_instruction_set
from sureloop.driver.lean import PROOFS_FOLDER
from sureloop.driver.toolchain import CUDA_INCLUDE_FOLDER, INCLUDE_FOLDER, RUNTIME_SOURCE_FOLDER
from sureloop.driver.variants import library_variants
from sureloop.language.snapshot import Snapshot
from sureloop.language.steps import Steps

_RUNTIME = "sureloop_runtime"
_SUFFIXES = {"cpp": (".h", ".cc"), "cuda": (".h", ".cu"), "lean": (".lean",)}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="a Python file")
    parser.add_argument("--target", choices=list(_SUFFIXES), default="cpp", help="the language")
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        required=True,
        help="the folder for NAME.h with NAME.cc or NAME.cu, or for NAME.lean",
    )
    parser.add_argument("--name", help="starts each C function's name (default: the first file's)")
    declare_instruction_set(parser, "sse2 or sm_80, which run on the most machines")
    parser.add_argument(
        "--runtime", action="store_true", help=f"also copy the runtime's sources to DIR/{_RUNTIME}"
    )


def execute(arguments: argparse.Namespace) -> Status:
    # Imported here so that `run` starts without the compiler.
    from sureloop.driver.pipeline import ahead_of_time_sources
    from sureloop.emit.files import is_generated, library_name

    name = library_name(arguments.files[0].stem if arguments.name is None else arguments.name)
    if arguments.name not in (None, name):
        raise UsageError(f"--name {arguments.name!r} cannot start a name in C; try {name}")
    instruction_set = read_instruction_set(arguments, "sse2", "sm_80")
    kernels = load_kernels(arguments.files)
    ledger = joint_ledger(kernels)
    if not ledger.ok:
        print(*distinct_diagnostics(ledger), sep="\n\n", file=sys.stderr)
        return status_of(ledger)

    paths = [arguments.out / f"{name}{suffix}" for suffix in _SUFFIXES[arguments.target]]
    try:
        for path in paths:
            if path.is_file() and not is_generated(path.read_bytes()):
                fix = "move it, or choose another --name or --out"
                raise UsageError(f"{path} exists, and sureloop did not write it; {fix}")
        snapshots = [(variable, kernel._snapshot, kernel._steps) for variable, kernel in kernels]
        texts: Sequence[str]
        if arguments.target == "lean":
            texts = [_certificates(snapshots, instruction_set)]
        else:
            texts = ahead_of_time_sources(name, snapshots, instruction_set)
        contents = {path: text.encode() for path, text in zip(paths, texts, strict=True)}
        if arguments.runtime:
            contents |= _runtime_files(arguments.out / _RUNTIME, arguments.target)
        for path in contents:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "Not a directory" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"cannot write to {arguments.out}: {cause}") from None
    write_together(contents)
    return Status.HOLDS


def _certificates(kernels: Sequence[tuple[str, Snapshot, Steps]], instruction_set: str) -> str:
    """Of the same variants as the C++ has."""
    from sureloop.driver.proofs import claims_of, library_source

    claims = [(n, claims_of(k, library_variants(k), instruction_set, s)) for n, k, s in kernels]
    outside = ((name, claim) for name, own in claims for claim in own if not claim.text)
    for note in dict.fromkeys(
        f"{name}, line {claim.position.line}, is outside Lean's model: {claim.part.outcome}"
        for name, claim in outside
    ):
        print(f"sureloop: note: {note}", file=sys.stderr)
    return library_source(claims)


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
