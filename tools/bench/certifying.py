"""Times what `sureloop prove --strict` does for each example, and the validators in a first call.

python -m tools.bench.certifying [PATTERN]
"""

import argparse
import multiprocessing
import os
import re
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from typing import Any

import sureloop as sl
from sureloop.build.lean import find_lean
from sureloop.certify.lean_files import lean_file
from sureloop.cli import prove
from sureloop.ir import origins
from sureloop.rewrites import proposals
from sureloop.transform import regions

_CALLS = list(import_module("examples.plain.inputs").calls().items())[:15]
_PLAIN = {kernel.__name__: (kernel, make) for kernel, make in _CALLS}
_DECLARED = {
    f"{module}.{name}": kernel
    for module in ("workloads", "classics")
    for name, kernel in vars(import_module(f"examples.{module}")).items()
    if isinstance(kernel, sl.Kernel)
}


def certify(name: str) -> tuple[float, float, bool]:
    """CPU seconds in all processes, the largest one's gigabytes, and whether all is certified."""
    kernel, make = _PLAIN.get(name) or (_DECLARED[name], None)
    arguments, start = make and make(), sum(os.times()[:4])
    if arguments:
        kernel.check(*arguments)
    ledger = prove._certified([(name, kernel)], find_lean(), ["avx2"], False)
    seconds = sum(os.times()[:4]) - start
    peaks = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    gigabytes = max(usage.ru_maxrss for usage in peaks) * 1024 / 1e9
    return seconds, gigabytes, ledger.ok and not any(entry.gaps for entry in ledger.kernels)


def validators_share(name: str) -> float:
    """The time to trace and validate the rewrites, over that of the rest of a first call."""
    spent, is_inside = 0.0, False

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            nonlocal spent, is_inside
            if is_inside:
                return function(*arguments)
            is_inside, start = True, time.perf_counter()
            try:
                return function(*arguments)
            finally:
                is_inside, spent = False, spent + time.perf_counter() - start

        return call

    for module, names in ((origins, "traced untraced"), (proposals, "is_accepted")):
        vars(module).update({name: timed(getattr(module, name)) for name in names.split()})
    vars(regions)["is_accepted"] = proposals.is_accepted
    kernel, make = _PLAIN[name]
    arguments, start = make(), time.perf_counter()
    kernel(*arguments)
    return spent / (time.perf_counter() - start - spent)


def _in_new_process(function: Callable[[str], Any], name: str) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, name).result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="of the kernels' names")
    pattern = parser.parse_args().pattern
    names = [name for name in (*_DECLARED, *_PLAIN) if re.search(pattern, name)]
    times, shares, status = [], [], 0
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SURELOOP_CACHE"] = folder
        for name in filter(_PLAIN.__contains__, names):
            shares.append(_in_new_process(validators_share, name))
        find_lean().check(lean_file(""))  # which builds the library
        for name in names:
            seconds, gigabytes, is_certified = _in_new_process(certify, name)
            verdict = "" if is_certified else "  NOT CERTIFIED"
            print(f"{name:32} {seconds:5.1f} s {gigabytes:4.1f} GB{verdict}", flush=True)
            times.append(seconds)
            status |= not is_certified
    print(f"{statistics.median(times):.1f} s in the median, and {max(times):.1f} s at most.")
    if shares:
        print(f"Validators add {statistics.median(shares):.1%}, and {max(shares):.1%} at most.")
    return status


if __name__ == "__main__":
    sys.exit(main())
