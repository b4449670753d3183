"""sureloop check: print the ledger of every kernel in a file."""

import argparse
import sys
from pathlib import Path

from sureloop.check.ledger import Ledger, strictly
from sureloop.cli.kernel_files import RefusedOnImport, load_kernels
from sureloop.cli.ledgers import joint_ledger, print_ledger, status_of
from sureloop.cli.status import Status


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="a Python file")
    parser.add_argument("--json", action="store_true", help="print the ledger as JSON")
    parser.add_argument("--strict", action="store_true", help="also fail on a run-time guard")


def execute(arguments: argparse.Namespace) -> Status:
    ledger = _ledger(arguments.files)
    if arguments.strict:
        ledger = Ledger(tuple(map(strictly, ledger.kernels)))
    print_ledger(ledger, arguments.json)
    return status_of(ledger)


def _ledger(files: list[Path]) -> Ledger:
    try:
        return joint_ledger(load_kernels(files))
    except RefusedOnImport as stopped:
        ledger = joint_ledger(stopped.kernels)
        if ledger.ok:
            raise
        note = "the file stopped where it called a refused kernel, so later kernels are not listed"
        print(f"sureloop: note: {note}", file=sys.stderr)
        return ledger
