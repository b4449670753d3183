"""Races short functions against the better of NumPy and Numba, and lists every loss.

python -m tools.bench.everyday [--file FILE] [--only REGEX] [--seconds S]
"""

import argparse
import re
import runpy
import sys
from pathlib import Path
from statistics import geometric_mean

import numba

import sureloop as sl
from tools.bench import machine
from tools.bench.plain import least_times

_OWN = Path(__file__).with_name("everyday_functions.py")
_LOSS = 0.95


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.bench.everyday", description=__doc__)
    parser.add_argument(
        "--file", default=str(_OWN), help="with functions, and CALLS by their names"
    )
    parser.add_argument("--only", default="", metavar="REGEX", help="that a name has")
    parser.add_argument("--seconds", type=float, default=0.6, help="of timing for each function")
    return machine.on_all_cores(report, parser.parse_args())


def report(options: argparse.Namespace) -> int:
    names = runpy.run_path(options.file)
    print(", ".join(f"{name} {value}" for name, value in machine.describe().items()), end="\n\n")
    print("| Function | sureloop, ms | Best peer | Its time over ours |\n|---|--:|---|--:|")
    ratios = {}
    for name in filter(re.compile(options.only).search, names["CALLS"]):
        plain = names[name]
        peers = {"Numba": numba.njit(plain)} | (
            {} if name.startswith("loop_") else {"NumPy": plain}
        )
        contestants = {"sureloop": sl.kernel(plain), **peers}
        oracle = peers.get("NumPy", peers["Numba"])
        times = least_times(name, oracle, contestants, names["CALLS"][name](), options.seconds)
        if (ours := times.pop("sureloop", None)) is None:
            return 1
        best = min(times, key=times.__getitem__)
        ratios[name] = times[best] / ours
        print(f"| `{name}` | {ours * 1e3:.3f} | {best} | {ratios[name]:.2f} |", flush=True)
    losses = [f"`{name}` {ratio:.2f}" for name, ratio in ratios.items() if ratio < _LOSS]
    print(f"\nThe geometric mean is {geometric_mean(ratios.values()):.2f}.", end=" ")
    print(f"{len(losses)} of {len(ratios)} are under {_LOSS}: {', '.join(losses) or 'none'}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
