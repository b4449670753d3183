"""Races sureloop against its fastest peers, times first calls, and lists every loss. Results are
checked first. Exits 1 if sureloop is wrong or fails.

Run it from the repository's root, after `pip install ".[bench]"`, on a machine that is idle.
"""

import argparse
import json
import math
import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from tools.bench import machine, report, starting, suites
from tools.bench.peaks import measure_peaks
from tools.bench.race import SURELOOP, Outcome, Result

_CORES = len(os.sched_getaffinity(0))


def thread_counts(text: str) -> list[int]:
    words = [str(_CORES) if word == "all" else word for word in text.split(",")]
    if not all(word.isdecimal() and 0 < int(word) <= _CORES for word in words):
        raise argparse.ArgumentTypeError(f"expected counts up to {_CORES} or all, not {text!r}")
    return list(dict.fromkeys(map(int, words)))


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.bench", description=__doc__)
    add, kinds = parser.add_argument, ", ".join([*suites.SUITES, starting.SUITE])
    add("--only", type=pattern, default="", metavar="REGEX", help=f"in SUITE/NAME. Suites: {kinds}")
    add("--threads", type=thread_counts, default="all,1", help="default: %(default)s")
    add("--seconds", type=float, default=1, help="of timing for each race; default: %(default)s")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    arguments = parser.parse_args()
    if not 0 < arguments.seconds < math.inf:
        parser.error("--seconds must be positive and finite")
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json cannot write to {arguments.json}")
    return arguments


def run_races(names: list[str], threads: int, seconds: float) -> Iterator[tuple[str, Result]]:
    worker = machine.new_worker(threads)
    try:
        for name in names:
            try:
                yield name, worker.submit(suites.run_race, name, seconds).result()
            except BrokenProcessPool:
                yield name, Result("", {SURELOOP: Outcome(fault="the race's process died")})
                worker = machine.new_worker(threads)
            except Exception as error:
                yield name, Result("", {SURELOOP: Outcome(fault=f"the race raised {error!r}")})
    finally:
        worker.shutdown()


def main() -> int:
    arguments = parse_arguments()
    with machine.new_worker(1) as worker:
        facts = worker.submit(machine.describe).result()
        names = list(filter(arguments.only.search, worker.submit(suites.names).result()))
    first_names = list(filter(arguments.only.search, starting.names()))
    if not names and not first_names:
        sys.exit(f"no race's name has {arguments.only.pattern!r}")
    print(", ".join(f"{name} {value}" for name, value in facts.items()))

    first_calls = {}
    for name in first_names:
        first_calls[name] = cold, warm = starting.first_calls(name)
        print(f"{name}: {cold:.2f} s with an empty cache, {warm:.2f} s with a warm one", flush=True)
    races = []
    for threads in arguments.threads:
        for name, result in run_races(names, threads, arguments.seconds):
            races.append(report.as_json(name, result, threads))
            print(report.details(races[-1]), flush=True)
    for threads in arguments.threads if names else ():
        print(f"\n{report.losses([race for race in races if race['threads'] == threads])}")

    if arguments.json:
        peaks = {threads: measure_peaks(threads) for threads in arguments.threads}
        document = {"machine": facts, "peaks": peaks, "races": races, "first_calls": first_calls}
        arguments.json.write_text(json.dumps(document, indent=2) + "\n")
    return int(any("fault" in race["contestants"][SURELOOP] for race in races))


if __name__ == "__main__":
    sys.exit(main())
