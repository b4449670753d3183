"""sureloop explain: show a kernel's schedule, with its reasons, and derive its costs."""

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from sureloop._native import host_instruction_set
from sureloop.build.variants import contiguous_variant
from sureloop.cli.kernel_files import load_kernel
from sureloop.cli.output_files import require_writable, write_together
from sureloop.cli.sizes import declare_sizes, read_sizes
from sureloop.cli.status import Status, UsageError
from sureloop.cli.targets import declare_instruction_set, read_instruction_set

if TYPE_CHECKING:
    from sureloop.analysis.launches import LaunchNote
    from sureloop.api.reports import Explanation

SCHEMA = "sureloop.explain/1"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("kernel", metavar="KERNEL")
    declare_sizes(parser, "turns the formulas into numbers")
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    declare_instruction_set(parser, "this processor's, or sm_90")
    parser.add_argument("--peak", type=_rate, metavar="GFLOPS", help="the roofline's arithmetic")
    parser.add_argument("--bandwidth", type=_rate, metavar="GB", help="its memory, each second")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument(
        "--html", nargs="?", const="", metavar="PAGE", help="write a page (default: KERNEL.html)"
    )


def _rate(text: str) -> float:
    with suppress(ValueError):
        if 1e-6 <= float(text) <= 1e12:
            return float(text) * 1e9
    raise argparse.ArgumentTypeError(f"{text} is not a number from 1e-6 to 1e12")


def execute(arguments: argparse.Namespace) -> Status:
    from sureloop.analysis import page, roofline, space, wording
    from sureloop.analysis.costs import costs_of
    from sureloop.api import compilation, reports
    from sureloop.ir.targets import MACHINES

    kernel = load_kernel(arguments.file, arguments.kernel)._version()
    snapshot, steps = kernel._snapshot, kernel._steps
    assert snapshot.signature
    sizes = read_sizes(arguments.size, snapshot.signature)
    path = None if arguments.html is None else _page_path(arguments)
    instruction_set = read_instruction_set(arguments, host_instruction_set(), "sm_90")
    found = reports.explain(snapshot, instruction_set, steps)
    variant = contiguous_variant(snapshot)
    function = compilation.transparent(snapshot, variant, "deriving its costs")
    costs = costs_of(function, sizes)
    cores = len(os.sched_getaffinity(0))
    peak, bandwidth = roofline.nominal_roofs(MACHINES[instruction_set], cores, costs.value_bytes)
    roof = roofline.roofline(costs, arguments.peak or peak, arguments.bandwidth or bandwidth)
    title = f"{arguments.kernel}, for contiguous arrays and {instruction_set}"
    rows = [("sizes", ", ".join(f"{name} = {n}" for name, n in sizes.items()))] * bool(sizes)
    rows += wording.rows_of(costs, roof)
    if path:
        text = page.page(
            title=title,
            ledger_html=kernel._repr_html_(),
            costs=rows,
            space=space.space_of(function, sizes),
            roof=roof,
            schedule="\n".join(_lines(found)),
            code=compilation.just_in_time_source(snapshot, variant, instruction_set, steps),
        )
        write_together({path: text.encode(errors="backslashreplace")})
        print(f"wrote {path}")
    elif arguments.json:
        head = {"schema": SCHEMA, "kernel": arguments.kernel, "sizes": sizes}
        document = head | {"instruction_set": instruction_set} | asdict(found)
        print(json.dumps(document | wording.to_dict(costs, roof), indent=2, ensure_ascii=False))
    else:
        table = (f"{name:18}{text}" for name, text in rows)
        print(f"{title}:\n", *_lines(found), "", *table, sep="\n")
    return Status.HOLDS


def _page_path(arguments: argparse.Namespace) -> Path:
    path = Path(arguments.html or f"{arguments.kernel}.html")
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--html {path} should end in .html")
    require_writable(path)
    return path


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
