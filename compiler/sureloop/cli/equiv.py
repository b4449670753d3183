"""sureloop equiv: prove that two kernels are the same function, or show where they differ."""

import argparse
import json
from pathlib import Path

from sureloop.cli.kernel_files import kernel_named, load_kernels
from sureloop.cli.status import Status, UsageError


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a Python file")
    parser.add_argument("first", metavar="A", help="a kernel")
    parser.add_argument("second", metavar="B", help="another, with the same signature")
    parser.add_argument("--reals", action="store_true", help="treat floats as real numbers")
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")


def execute(arguments: argparse.Namespace) -> Status:
    from sureloop.api.equivalence import SignaturesDiffer, compare_kernels
    from sureloop.equiv import verdicts  # so that `run` starts without the compiler

    kernels, names = load_kernels([arguments.file]), (arguments.first, arguments.second)
    pair = [(name, kernel_named(kernels, name, arguments.file)) for name in names]
    try:
        verdict = compare_kernels(pair, arguments.reals)
    except SignaturesDiffer as error:
        raise UsageError(str(error)) from None
    print(
        json.dumps(verdict.to_dict(), indent=2, ensure_ascii=False) if arguments.json else verdict
    )
    statuses = {verdicts.PROVED: Status.HOLDS, verdicts.DIFFERENT: Status.REFUSED}
    return statuses.get(verdict.status, Status.UNDECIDED)
