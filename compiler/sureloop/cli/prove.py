"""sureloop prove: have Lean check that the scheduled loops compute what the source says."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from sureloop._native import host_instruction_set
from sureloop.build.lean import Lean, LeanMissing, find_lean
from sureloop.build.variants import contiguous_variants, library_variants
from sureloop.check.ledger import Ledger
from sureloop.cli.kernel_files import Kernels
from sureloop.cli.kernel_options import declare_kernel_files, read_kernel_files
from sureloop.cli.ledgers import joint_ledger, print_ledger, status_of
from sureloop.cli.status import Status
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


def execute(arguments: argparse.Namespace) -> Status:
    sets = read_instruction_sets(arguments, host_instruction_set(), "sm_90")
    kernels = read_kernel_files(arguments).kernels
    try:
        lean = find_lean()
        ledger = _certified(kernels, lean, sets, arguments.all_layouts)
    except LeanMissing as missing:
        print(f"sureloop: error: {missing}", file=sys.stderr)
        return Status.UNDECIDED
    print_ledger(ledger, arguments.json)
    gaps = [gap for entry in ledger.kernels for gap in entry.gaps or ()]
    is_open = any(gap.in_model or arguments.strict for gap in gaps)
    return status_of(ledger) or (Status.UNDECIDED if is_open else Status.HOLDS)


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
    sources = {c: proofs.lean_source([c]) for own in claims.values() for c in own if c.text}
    texts = list(dict.fromkeys(sources.values()))
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _PROCESS_LIMIT)) as pool:
        verdicts = dict(zip(texts, pool.map(lean.check, texts), strict=True))
    entries = list(ledger.kernels)
    target = f"{', '.join(sets)} and {'any' if all_layouts else 'contiguous'} arrays"
    for number, own in claims.items():
        found = {claim: verdicts[sources[claim]] if claim.text else None for claim in own}
        entries[number] = proofs.with_verdicts(entries[number], found, target)
    return replace(ledger, kernels=tuple(entries))
