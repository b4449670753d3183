"""sureloop signature: print what was inferred of a kernel, as annotations to paste."""

import argparse
from pathlib import Path

from sureloop.api.inferring import Inferring
from sureloop.cli.kernel_files import load_kernel
from sureloop.cli.plain_inputs import read_plain_inputs
from sureloop.cli.status import Status, UsageError
from sureloop.errors import Refusal


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a Python file")
    parser.add_argument("kernel", metavar="KERNEL", help="a kernel in it that has no annotations")
    parser.add_argument(
        "inputs",
        metavar="[NAME=]INPUT",
        nargs="*",
        default=[],
        help="a number or an array's file, as for run; with none, the file must call the kernel",
    )


def execute(arguments: argparse.Namespace) -> Status:
    from sureloop.capture.pasting import pasted_signature

    kernel = load_kernel(arguments.file, arguments.kernel)
    if not isinstance(kernel, Inferring):
        raise UsageError(f"{arguments.kernel} has a signature already")
    if arguments.inputs or not kernel._latest:
        positional, keywords = read_plain_inputs(kernel, arguments.inputs).call()
        ledger = kernel.check(*positional, **keywords)
    else:
        ledger = kernel.check()
    if not ledger.ok:
        raise Refusal(ledger.diagnostics())
    print(pasted_signature(kernel._version()._snapshot))
    return Status.HOLDS
