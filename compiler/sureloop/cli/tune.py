"""sureloop tune: search for a faster schedule by measurement, and save it."""

import argparse
import math
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sureloop.api.kernel import Kernel
from sureloop.cli.inputs import Inputs
from sureloop.cli.kernel_files import load_kernel
from sureloop.cli.output_files import require_writable
from sureloop.cli.sizes import declare_sizes, read_sizes
from sureloop.cli.status import Status, UsageError
from sureloop.testing.samples import NoSample, draw_arguments

_BAR_WIDTH = 24


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("kernel", metavar="KERNEL")
    parser.add_argument(
        "inputs", nargs="*", default=[], metavar="INPUT", help="as for run; or else use --size"
    )
    declare_sizes(parser, "time it on random arrays, with this size or integer argument")
    parser.add_argument(
        "--seconds", type=float, default=60, help="the budget; default: %(default)s"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: KERNEL.schedule.json")


def execute(arguments: argparse.Namespace) -> Status:
    from sureloop.api import tuner

    began, out = time.monotonic(), arguments.out or Path(f"{arguments.kernel}.schedule.json")
    if not 0 < arguments.seconds < math.inf:
        raise UsageError("--seconds must be positive and finite")
    if out.suffix != ".json":
        raise UsageError(f"cannot write {out}: a schedule goes in a .json file")
    require_writable(out)
    kernel = load_kernel(arguments.file, arguments.kernel)._declared("tuning")
    search = tuner.tune(kernel, tuner.timer(kernel, _arguments(kernel, arguments)))
    state, spent, longest = next(search), time.monotonic() - began, 0.0
    with suppress(KeyboardInterrupt):  # what was found so far is still saved
        for state in search:
            now = time.monotonic() - began
            spent, longest = now, max(longest, now - spent)
            _show_bar(spent / arguments.seconds, f"{state.tried} tried, {state.speedup:.2f}×")
            if spent + longest > arguments.seconds:
                break
    _show_bar(1, f"{state.tried} tried, {state.speedup:.2f}×\n")
    try:
        state.best.save(out)
    except OSError as error:
        raise UsageError(f"cannot write {out}: {error.strerror}") from None
    print(f"{state.best!r} runs at {state.speedup:.2f}× the default, and is saved in {out}")
    return Status.HOLDS


def _arguments(kernel: Kernel, arguments: argparse.Namespace) -> dict[str, Any]:
    signature = kernel._snapshot.signature
    assert signature
    if arguments.inputs and arguments.size:
        raise UsageError("give inputs or --size, not both")
    if arguments.inputs:
        return Inputs(arguments.kernel, signature, arguments.inputs).values
    given = read_sizes(arguments.size, signature)
    counts = [p.name for p in signature.parameters if not p.intent and p.type.is_integer]
    if missing := [name for name in (*signature.sizes, *counts) if name not in given]:
        raise UsageError(f"give inputs, or {' '.join(f'--size {name}=…' for name in missing)}")
    try:
        return draw_arguments(signature, given, np.random.default_rng(0)) | given
    except NoSample as error:
        raise UsageError(str(error)) from None


def _show_bar(share: float, text: str) -> None:
    """Where it is not a terminal, only the last state is shown."""
    if sys.stderr.isatty() or text.endswith("\n"):
        bar = "#" * round(_BAR_WIDTH * min(share, 1))
        start = "\r" * sys.stderr.isatty()
        print(f"{start}[{bar:.<{_BAR_WIDTH}}] {text}", end="", file=sys.stderr, flush=True)
