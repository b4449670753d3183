"""sureloop test: compare each compiled kernel with its Python body, on inputs from its types."""

import argparse
import ctypes
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sureloop import _native
from sureloop.api.kernel import Kernel
from sureloop.build.toolchain import X86_SETS
from sureloop.cli.inputs import split_name
from sureloop.cli.kernel_options import declare_kernel_files, read_kernel_files
from sureloop.cli.ledgers import distinct_diagnostics, joint_ledger, status_of
from sureloop.cli.sizes import declare_sizes, read_sizes, size_names
from sureloop.cli.status import Status, UsageError


def declare(parser: argparse.ArgumentParser) -> None:
    declare_kernel_files(parser)
    declare_sizes(parser, "fixes a size or an integer argument, in the kernels that have it")
    parser.add_argument(
        "--tolerance", type=float, help="for kernels that need not match bit for bit"
    )
    # sureloop_test passes them: a library that it has linked from the same files, and its name.
    parser.add_argument("--linked", nargs=2, help=argparse.SUPPRESS)


def execute(arguments: argparse.Namespace) -> Status:
    from sureloop.testing.comparison import compare  # so that `run` starts without the compiler

    if not 0 <= (arguments.tolerance or 0) < math.inf:
        raise UsageError("--tolerance needs a finite number that is not negative")
    kernels = [(n, k._declared("this test")) for n, k in read_kernel_files(arguments).kernels]
    if not (ledger := joint_ledger(kernels)).ok:
        print(*distinct_diagnostics(ledger), sep="\n\n", file=sys.stderr)
        return status_of(ledger)
    signatures = [signature for _, kernel in kernels if (signature := kernel._snapshot.signature)]
    known = {name for signature in signatures for name in size_names(signature)}
    if unknown := [word for word in arguments.size if split_name(word)[0] not in known]:
        raise UsageError(f"--size {unknown[0]} should be NAME=NUMBER, for a name that a kernel has")
    status = Status.HOLDS
    for number, ((name, kernel), signature) in enumerate(zip(kernels, signatures, strict=True)):
        own = [word for word in arguments.size if split_name(word)[0] in size_names(signature)]
        compiled: dict[str, Callable[..., Any]] = {_native.host_instruction_set(): kernel}
        if arguments.linked:
            compiled = _versions(arguments.linked[0], arguments.linked[1], number, kernel)
        sizes = read_sizes(own, signature)
        found = compare(kernel._snapshot, kernel.check(), compiled, sizes, arguments.tolerance)
        if found.differences:
            print(f"{name}: differs from Python", *found.differences[:5], sep="\n  ")
            status = Status.REFUSED
        elif not found.compared:
            print(f"{name}: no drawn input ran to the end; fix sizes that meet its preconditions")
            status = status or Status.UNDECIDED
        else:
            print(f"{name}: agrees with Python in {found.compared} runs ({', '.join(compiled)})")
    return status


def _versions(file: str, library: str, number: int, kernel: Kernel) -> dict[str, Any]:
    """Each of the kernel's versions that this processor runs."""
    from sureloop.emit.libraries import versions_symbol

    tables = ctypes.POINTER(ctypes.c_size_t) * len(X86_SETS)
    sets = tables.in_dll(ctypes.CDLL(str(Path(file).absolute())), versions_symbol(library))
    host = _native.host_instruction_set()
    names = X86_SETS[: X86_SETS.index(host) + 1] if sets[1] else ["as built"]

    def version(address: int) -> _native.Dispatcher:
        return _native.Dispatcher(
            kernel.__wrapped__.__name__, kernel._call_signature(), lambda _: address
        )

    return {name: version(table[number]) for name, table in zip(names, sets, strict=False)}
