"""One ledger for all the kernels of a command, and the exit status that it gives."""

import linecache
from dataclasses import replace

from sureloop.api.incremental import Results
from sureloop.api.kernel import Kernel
from sureloop.build.cache import CacheError
from sureloop.check.ledger import Entry, Ledger, numbered, weakest
from sureloop.cli.kernel_files import Kernels
from sureloop.cli.status import Status
from sureloop.errors import CompileError, Diagnostic, Position, Refusal, refusal


def joint_ledger(kernels: Kernels, kept: Results | None = None) -> Ledger:
    """The kernels in their order, and then those of other files that they call."""
    own: list[Entry] = []
    called: list[Entry] = []
    for name, kernel in kernels:
        entry, *callees = _ledger(kernel, kept).kernels
        own.append(replace(entry, name=name, facts=numbered(name, entry.facts)))
        called += callees
    listed = list(map(_identity, own))
    for entry in called:
        if _identity(entry) not in listed:
            listed.append(_identity(entry))
            own.append(entry)
    return Ledger(tuple(own))


def _identity(entry: Entry) -> Entry:
    """A callee's entry has no test of its own."""
    return replace(entry, facts=tuple(fact for fact in entry.facts if fact.kind != "agreement"))


def _ledger(kernel: Kernel, kept: Results | None) -> Ledger:
    from sureloop.api.compilation import refused_ledger  # `run` may never need the solver.

    try:
        return kept.ledger(kernel, kernel.check) if kept else kernel.check()
    except CacheError:
        raise
    except Refusal:  # of the snapshot, before the check
        return kernel.check()
    except CompileError as error:
        # Its source could not be read, which must not hide what the other kernels have to say.
        code = kernel.__wrapped__.__code__
        line = linecache.getline(code.co_filename, code.co_firstlineno).rstrip()
        at = Position(code.co_filename, code.co_firstlineno, 0, max(len(line), 1), line, line)
        fix = "write the kernel and its helpers with def, in files"
        return refused_ledger(code.co_name, refusal("unsupported", str(error), at, fix))


def distinct_diagnostics(ledger: Ledger) -> list[Diagnostic]:
    """Kernels that share a helper share its refusals."""
    return list({str(diagnostic): diagnostic for diagnostic in ledger.diagnostics()}.values())


def print_ledger(ledger: Ledger, as_json: bool) -> None:
    if as_json:
        print(ledger.to_json())
    else:
        print("\n".join(map(str, ledger.kernels)), *distinct_diagnostics(ledger), sep="\n\n")


def status_of(ledger: Ledger) -> Status:
    failures = {"refuted": Status.REFUSED, "undecided": Status.UNDECIDED}
    return failures.get(weakest(ledger.facts), Status.HOLDS if ledger.ok else Status.REFUSED)
