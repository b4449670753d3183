"""Compiles the workloads in parallel, measures them one by one, and prints a table."""

import multiprocessing
import statistics
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from sureloop.build.variants import contiguous_variant
from tools.device.installing import CORES
from tools.device.worker import JobFailed, Worker
from tools.device.workloads import COPY, PLAIN, WORKLOADS

_MEASURING, _PROGRAMS = "tools.device.measuring", "tools.device.programs"
_SECONDS_TO_START = 60
_SECONDS_PER_WORKLOAD = 20
_HEAD = "Workload", "Sizes", "µs", "Rate", "Of copy", "Over peers", "Aim"


def run(
    names: Sequence[str], awkward: bool, profile: bool, deadline: float, record: dict[str, Any]
) -> bool:
    """Fills in `record` as it goes, and says whether every workload ran and was right."""
    worker = Worker()
    results = record["workloads"] = {}
    owners = {WORKLOADS[name].kernel: name for name in reversed(names)}
    try:
        with multiprocessing.get_context("spawn").Pool(min(CORES, len(owners))) as pool:
            builds = {kernel: pool.apply_async(_build, [name]) for kernel, name in owners.items()}
            record["machine"] = worker.run(_SECONDS_TO_START, f"{_MEASURING}:describe_machine")
            for build in builds.values():
                build.wait(max(deadline - time.monotonic(), 0))
        print(f"\n{record['machine']}\n\n{_row(_HEAD)}\n{'|---' * len(_HEAD)}|", flush=True)
        for name in names:
            seconds = min(_SECONDS_PER_WORKLOAD, deadline - time.monotonic())
            try:
                build = builds[WORKLOADS[name].kernel]
                if build.ready() and (fault := build.get()):
                    raise JobFailed(fault)
                job: tuple[Any, ...] = f"{_MEASURING}:measure", name, awkward, profile
                if WORKLOADS[name].problem == PLAIN:
                    job = f"{_PROGRAMS}:measure", name.removeprefix("plain_")
                results[name] = worker.run(seconds, *job)
            except JobFailed as failure:
                results[name] = {"failure": str(failure)}
            print(line(name, results[name]), flush=True)
    finally:
        worker.stop()
    print(*summary(results), sep="\n")
    for name, result in results.items():
        for launch in result.get("launches", ()):
            print(f"{name}: {1e6 * launch['seconds']:.1f} µs in {launch['count']} × ", end="")
            print(launch["name"].rpartition("::variant0::")[2].partition("(sl::")[0][:60])
    return not any("failure" in result for result in results.values())


def summary(results: dict[str, dict[str, Any]]) -> list[str]:
    """Of the plain programs that have a peer."""
    times = (
        [*result.get("seconds", {}).values()]
        for name, result in results.items()
        if WORKLOADS[name].problem == PLAIN
    )
    if not (ratios := [min(own[1:]) / own[0] for own in times if own[1:]]):
        return []
    mean, losses = statistics.geometric_mean(ratios), sum(ratio < 1 for ratio in ratios)
    return [f"\n{len(ratios)} plain programs: {mean:.2f}× in the geometric mean, {losses} losing"]


def _build(name: str) -> str | None:
    kernel = WORKLOADS[name].kernel
    try:
        if WORKLOADS[name].problem == PLAIN:
            import_module(_PROGRAMS).prepare(name.removeprefix("plain_"))
        if not kernel._definition.is_declared:
            return None
        variant = contiguous_variant(kernel._snapshot, index_bits=32)
        kernel._for_target("cuda", False)._library(variant)
        if name == "sor":
            kernel._library(variant)  # the CPU gives its answer
    except Exception as error:
        return f"{error}\nit does not compile: {type(error).__name__}"
    return None


def line(name: str, result: dict[str, Any]) -> str:
    """A row of the table. Each ratio is the other's time over sureloop's."""
    if "failure" in result:
        reason = result["failure"].strip().splitlines()[-1][:200]
        return _row([name, f"FAILED: {reason}", *[""] * (len(_HEAD) - 2)])
    ours, *_ = result["seconds"].values()
    peers = {who: seconds / ours for who, seconds in list(result["seconds"].items())[1:]}
    of_copy, workload = peers.pop(COPY, None), WORKLOADS[name]
    rate = verdict = ""
    if result["bytes"]:
        rate = f"{result['bytes'] / ours / 1e9:.0f} GB/s"
    elif result["operations"]:
        rate = f"{result['operations'] / ours / 1e12:.3g} TFLOP/s"
    if workload.aim and (of_copy or peers):
        reached = of_copy if workload.against == COPY else min(peers.values())
        verdict = f"{workload.aim}: {'met' if reached >= workload.aim else 'missed'}"
    return _row(
        [
            *(name, "×".join(map(str, result["sizes"])), f"{1e6 * ours:.1f}", rate),
            f"{of_copy:.0%}" if of_copy else "",
            ", ".join(f"{who} {ratio:.2f}×" for who, ratio in peers.items()),
            verdict,
        ]
    )


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
