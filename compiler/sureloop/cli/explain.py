"""sureloop explain: show a kernel's schedule, and why any loop stayed serial or scalar."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from sureloop._native import host_instruction_set
from sureloop.cli.kernel_files import load_kernel
from sureloop.cli.sizes import declare_sizes, read_sizes
from sureloop.cli.status import Status
from sureloop.cli.targets import declare_instruction_set, read_instruction_set

if TYPE_CHECKING:
    from sureloop.driver.launches import LaunchNote
    from sureloop.driver.reports import Explanation

SCHEMA = "sureloop.explain/1"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("kernel", metavar="KERNEL")
    declare_sizes(parser, "recorded in the JSON; one schedule serves all sizes")
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    declare_instruction_set(parser, "this processor's, or sm_90")
    parser.add_argument("--json", action="store_true", help="print JSON")


def execute(arguments: argparse.Namespace) -> Status:
    from sureloop.driver import reports

    kernel = load_kernel(arguments.file, arguments.kernel)._version()
    assert kernel._snapshot.signature
    sizes = read_sizes(arguments.size, kernel._snapshot.signature)
    instruction_set = read_instruction_set(arguments, host_instruction_set(), "sm_90")
    found = reports.explain(kernel._snapshot, instruction_set, kernel._steps)
    if arguments.json:
        head = {"schema": SCHEMA, "kernel": arguments.kernel, "sizes": sizes}
        document = head | {"instruction_set": instruction_set} | asdict(found)
        print(json.dumps(document, indent=2, ensure_ascii=False))
    else:
        print(f"{arguments.kernel}, for contiguous arrays and {instruction_set}:\n")
        print("\n".join(_lines(found)))
    return Status.HOLDS


def _lines(found: "Explanation") -> Iterator[str]:
    yield from (f"  {line}" for line in found.schedule)
    yield ""
    for loop in found.loops:
        place = f", line {loop.line}" if loop.line else ""
        yield f"loop {loop.name}{place}: {', '.join(loop.runs) or 'in order'}"
        if loop.why_serial and loop.why_serial == loop.why_scalar:
            yield f"  serial and scalar: {loop.why_serial}"
        else:
            reasons = ("serial", loop.why_serial), ("scalar", loop.why_scalar)
            yield from (f"  {word}: {reason}" for word, reason in reasons if reason)
    for launch in found.launches:
        yield from _launch_lines(launch)
    yield from (f"a faster schedule was dropped at {setback}" for setback in found.setbacks)
    if found.knobs:
        yield "knobs: " + ", ".join(f"{name}={value}" for name, value in found.knobs.items())


def _launch_lines(launch: "LaunchNote") -> Iterator[str]:
    threads = f"{'up to ' * launch.threads_vary}{launch.threads} threads"
    yield f"launch {launch.name}: {threads}, {launch.shared_bytes} bytes of shared memory"
    if launch.registers is None:
        yield "  registers: unknown without nvcc"
    else:
        yield f"  registers: {launch.registers} a thread, {launch.spilled_bytes} bytes spilled"
    share = f"{'at most ' * (launch.registers is None)}{launch.occupancy:.0%}"
    blocks = f"{launch.resident_blocks} blocks a multiprocessor"
    yield f"  occupancy: {share}, {blocks}, limited by {launch.limited_by}"
    for access in launch.shared_accesses:
        verdict = f"{access.ways}-way bank conflict" if access.ways != 1 else "no bank conflict"
        if access.ways is None:
            verdict = (
                "address known only at run time"
                if access.bytes
                else "inside the runtime, not counted"
            )
        place = f", line {access.line}" if access.line else ""
        yield f"  {access.does} of {access.array}{place}: {verdict}"
