"""Races the programs of examples/structures against serial and parallel Numba.

python -m tools.bench.structures [--only NAME ...] [--seconds S]
"""

import argparse
import sys

from examples.structures.inputs import calls
from tools.bench import machine
from tools.bench.peers import structures_numba
from tools.bench.plain import race


def main() -> int:
    programs = {kernel.__name__: (kernel, make) for kernel, make in calls().items()}
    parser = argparse.ArgumentParser(prog="python -m tools.bench.structures", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=programs, default=programs, metavar="NAME")
    parser.add_argument("--seconds", type=float, default=3, help="of timing for each program")
    options = parser.parse_args()
    print(", ".join(f"{name} {value}" for name, value in machine.describe().items()), end="\n\n")
    print("| Program | sureloop, ms | × Numba | Numba's best |\n|---|--:|--:|---|")
    for name in options.only:
        kernel, make = programs[name]
        source = getattr(structures_numba, name, kernel.__wrapped__)
        times = race(kernel, source, make(), options.seconds)
        if (ours := times.pop("sureloop", None)) is None or not times:
            return 1
        best = min(times, key=times.__getitem__)
        how = "Parallel" if best == "parallel" else "Serial"
        print(f"| `{name}` | {ours * 1e3:.1f} | {times[best] / ours:.2f} | {how} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
