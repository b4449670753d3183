"""sureloop check: print the ledger of every kernel in a file."""

import argparse
import json
import sys
from pathlib import Path

from sureloop.check.ledger import Ledger, strictly
from sureloop.cli.kernel_files import RefusedOnImport, load_kernels
from sureloop.cli.ledgers import joint_ledger, print_ledger, status_of
from sureloop.cli.sarif import sarif_of
from sureloop.cli.status import Status


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+", help="a Python file")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the ledger as JSON")
    form.add_argument(
        "--format", choices=["text", "json", "sarif"], help="sarif is for code review"
    )
    parser.add_argument("--strict", action="store_true", help="also fail on a run-time guard")


def execute(arguments: argparse.Namespace) -> Status:
    ledger = ledger_of_files(arguments.files)
    if arguments.strict:
        ledger = Ledger(tuple(map(strictly, ledger.kernels)))
    if arguments.format == "sarif":
        print(json.dumps(sarif_of(ledger), indent=2))
    else:
        print_ledger(ledger, arguments.json or arguments.format == "json")
    return status_of(ledger)


def ledger_of_files(files: list[Path]) -> Ledger:
    try:
        return joint_ledger(load_kernels(files))
    except RefusedOnImport as stopped:
        ledger = joint_ledger(stopped.kernels)
        if ledger.ok:
            raise
        note = "the file stopped where it called a refused kernel, so later kernels are not listed"
        print(f"sureloop: note: {note}", file=sys.stderr)
        return ledger
