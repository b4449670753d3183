"""sureloop prove: have Lean check that the scheduled loops compute what the source says."""

import argparse
import os
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from sureloop._native import host_instruction_set
from sureloop.build.lean import Lean, LeanMissing, Verdict, find_lean
from sureloop.build.variants import contiguous_variants, library_variants
from sureloop.check.ledger import Ledger
from sureloop.cli.kernel_files import Kernels
from sureloop.cli.kernel_options import declare_kernel_files, read_kernel_files
from sureloop.cli.ledgers import joint_ledger, print_ledger, status_of
from sureloop.cli.status import Status, UsageError
from sureloop.cli.targets import declare_instruction_set, read_instruction_sets

_PROCESS_LIMIT = 4  # each may take 4 GB


def declare(parser: argparse.ArgumentParser) -> None:
    declare_kernel_files(parser)
    parser.add_argument("--json", action="store_true", help="print the ledger as JSON")
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    declare_instruction_set(parser, "this processor's, or sm_90", several=True)
    parser.add_argument(
        "--all-layouts", action="store_true", help="also the schedules for strided arrays"
    )
    parser.add_argument(
        "--strict", action="store_true", help="also fail on a part that is outside Lean's model"
    )
    parser.add_argument(
        "--goals", metavar="LEAN", type=Path, help="only write a theorem for each guard that stays"
    )


def execute(arguments: argparse.Namespace) -> Status:
    if arguments.goals:
        return _write_goals(read_kernel_files(arguments).kernels, arguments.goals)
    sets = read_instruction_sets(arguments, host_instruction_set(), "sm_90")
    try:
        if any(file.suffix == ".json" for file in arguments.files):
            return _check_built(arguments)
        kernels = read_kernel_files(arguments).kernels
        ledger = _certified(kernels, find_lean(), sets, arguments.all_layouts)
    except LeanMissing as missing:
        print(f"sureloop: error: {missing}", file=sys.stderr)
        return Status.UNDECIDED
    print_ledger(ledger, arguments.json)
    gaps = [gap for entry in ledger.kernels for gap in entry.gaps or ()]
    is_open = any(gap.in_model or arguments.strict for gap in gaps)
    return status_of(ledger) or (Status.UNDECIDED if is_open else Status.HOLDS)


def _write_goals(kernels: Kernels, file: Path) -> Status:
    from sureloop.api.proofs import goals_of

    found = (goal for _, kernel in kernels for goal in goals_of(kernel._version()._snapshot))
    goals = {goal.name: goal.theorem for goal in found}
    try:
        with file.open("x", encoding="utf-8") as new:  # an old one may hold the user's proofs
            new.write("\n".join(goals.values()))
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from None
    print(f"wrote {len(goals)} {'goal' if len(goals) == 1 else 'goals'} to {file}")
    return Status.HOLDS


def _verdicts(lean: Lean, certificates: Iterable[str | None]) -> dict[str, Verdict]:
    """The longest start first."""
    from sureloop.certify.lean_files import lean_file

    texts = sorted(dict.fromkeys(filter(None, certificates)), key=len, reverse=True)
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _PROCESS_LIMIT)) as pool:
        return dict(zip(texts, pool.map(lean.check, map(lean_file, texts)), strict=True))


def _check_built(arguments: argparse.Namespace) -> Status:
    """The certificate that was made with a library's code."""
    from sureloop.api.receipts import certificate_in
    from sureloop.certify.lean_files import parts_of_file

    if arguments.files[1:] or arguments.json or arguments.schedule:
        raise UsageError("a receipt comes alone, and takes no option but --strict")
    try:
        parts = parts_of_file(certificate_in(arguments.files[0]))
    except ValueError as error:
        raise UsageError(str(error)) from None
    verdicts, status = _verdicts(find_lean(), (text for _, text, _ in parts)), Status.HOLDS
    for title, text, reason in parts:
        is_certified = bool(text and verdicts[text].accepted)
        why = f"undecided: {'; '.join(verdicts[text].messages)}" if text else f"outside: {reason}"
        print(f"{title}: {'certified' if is_certified else why}")
        status = Status.UNDECIDED if not is_certified and (text or arguments.strict) else status
    return status


def _certified(kernels: Kernels, lean: Lean, sets: list[str], all_layouts: bool) -> Ledger:
    """A kernel that is refused has nothing to certify."""
    from sureloop.api import proofs  # so that `run` starts without the compiler

    ledger, claims = joint_ledger(kernels), {}
    variants = library_variants if all_layouts else contiguous_variants
    for number, (_, kernel) in enumerate(kernels):
        if Ledger((ledger.kernels[number],)).ok:
            snapshot, steps = kernel._version()._snapshot, kernel._steps
            each = (proofs.claims_of(snapshot, variants(snapshot), one, steps) for one in sets)
            claims[number] = [claim for own in each for claim in own]
    verdicts = _verdicts(lean, (claim.text for own in claims.values() for claim in own))
    entries = list(ledger.kernels)
    target = f"{', '.join(sets)} and {'any' if all_layouts else 'contiguous'} arrays"
    for number, own in claims.items():
        found = {claim: verdicts[claim.text] if claim.text else None for claim in own}
        entries[number] = proofs.with_verdicts(entries[number], found, target)
    return replace(ledger, kernels=tuple(entries))
