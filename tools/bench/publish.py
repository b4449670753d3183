"""Rewrites the figures of docs/reference/performance.md, and its chart, from the benchmark's JSON.

python -m tools.bench.publish USUAL.json AWKWARD.json
"""

import json
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from tools.bench.classics import CLASSICS
from tools.bench.workloads import SAME_LOOPS, SURELOOP

Race = dict[str, Any]
DOCS = Path(__file__).parents[2] / "docs" / "reference"

# Each workload's peers, by the start of their names, and the least ratio that we aim for.
TARGETS = {
    "matmul": (("NumPy",), 0.95),
    "matmul_f64": (("NumPy",), 0.95),
    "matmul_exact": (("NumPy",), 0.8),
    "matmul_f64_exact": (("NumPy",), 0.8),
    "jacobi2d": (("Numba", "Halide"), 3),
    "heat_step": (("Numba",), 1),
    "heat3d": (("Numba",), 1.8),
    "sor": (("Numba",), 4),
    "blur": (("Halide",), 1),
    "conv_relu": (("PyTorch",), 0.8),
    "softmax": (("PyTorch",), 2),
    "layernorm": (("Numba",), 1),
    "nbody": (("Numba",), 1),
    "spmv": (("Numba",), 1),
    "cholesky": (("SciPy",), 0.5),
    "call": (("Numba",), 0.5),
}


def against(race: Race, peers: tuple[str, ...]) -> tuple[str, float]:
    times = {name: own["least_seconds"] for name, own in race["contestants"].items()}
    peer = min((name for name in times if name.startswith(peers)), key=times.__getitem__)
    return peer, times[peer] / times[SURELOOP]


def races_of(document: dict[str, Any], threads: int) -> dict[str, Race]:
    return {race["workload"]: race for race in document["races"] if race["threads"] == threads}


def share_of_peak(race: Race, peaks: dict[str, float]) -> str:
    seconds = race["contestants"][SURELOOP]["least_seconds"]
    if not race["f32_operations"]:
        return ""
    shares = {
        "FMA": race["f32_operations"] / peaks["operations"],
        "memory": race["bytes"] / peaks["bytes"],
    }
    limit = max(shares, key=shares.__getitem__)
    return f"{shares[limit] / seconds:.0%} of {limit}"


def shown(ratio: float, target: float) -> str:
    text = f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.0f}×"
    return text if ratio >= target else f"**{text}**"


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def heading(*cells: str) -> str:
    return f"{row(*cells)}\n{'|---' * len(cells)}|"


def tables(usual: dict[str, Any], awkward: dict[str, Any], threads: int) -> Iterator[str]:
    runs = races_of(usual, threads), races_of(awkward, threads), races_of(usual, 1)
    titles, peaks = (
        (f"{threads} threads", "Awkward sizes", "1 thread"),
        usual["peaks"][str(threads)],
    )
    yield f"Measured with: {', '.join(map(' '.join, usual['machine'].items()))}."
    yield f"On {threads} threads the peaks were {peaks['operations'] / 1e9:.0f} GFLOP/s of f32"
    yield f"multiply-adds, and {peaks['bytes'] / 1e9:.0f} GB/s to and from memory.\n"
    yield heading("Workload", "Size", "Against", "Aim", *titles, "Share of peak")
    for name, (peers, target) in TARGETS.items():
        race, aims = runs[0][name], (target, target, 0)
        ratios = (shown(against(run[name], peers)[1], a) for run, a in zip(runs, aims, strict=True))
        peer, share = against(race, peers)[0], share_of_peak(race, peaks)
        yield row(f"`{name}`", race["size"], peer, f"{target}×", *ratios, share)
    yield "\nThe kernels of `examples/classics.py` are exact. They race Numba on the same loops,"
    yield "with an aim of 0.9× for each and 5× for the mean.\n"
    yield heading("Kernel", "Size", *titles)
    columns = [{name: against(run[name], (SAME_LOOPS,))[1] for name in CLASSICS} for run in runs]
    for name in CLASSICS:
        yield row(f"`{name}`", runs[0][name]["size"], *(shown(c[name], 0.9) for c in columns))
    yield row("Geometric mean", "", *(f"{geometric_mean(c.values()):.1f}×" for c in columns))


def chart(races: dict[str, Race]) -> Iterator[str]:
    """Bars from 1×, on a scale of doublings from ½× to 8×."""
    height = 22 * len(TARGETS) + 50
    size = f'width="820" height="{height}"'

    def place(ratio: float) -> int:
        return round(450 + 100 * math.log2(min(max(ratio, 0.5), 8)))

    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    yield f'<rect {size} fill="white"/>'
    for ratio in (0.5, 1, 2, 4, 8):
        colour = "222" if ratio == 1 else "ddd"
        yield f'<path d="M{place(ratio)} 10V{height - 30}" stroke="#{colour}"/>'
        yield f'<text x="{place(ratio)}" y="{height - 12}" text-anchor="middle">{ratio}×</text>'
    for number, (name, (peers, _)) in enumerate(TARGETS.items()):
        (peer, ratio), y = against(races[name], peers), 16 + 22 * number
        left, right = sorted((place(1), place(ratio)))
        colour = "2a7ab9" if ratio >= 1 else "d9822b"
        yield f'<text x="335" y="{y + 12}" text-anchor="end">{name}, against {peer}</text>'
        yield f'<rect x="{left}" y="{y}" width="{right - left}" height="15" fill="#{colour}"/>'
        yield f'<text x="{right + 6}" y="{y + 12}">{ratio:.2f}×</text>'
    yield "</svg>\n"


def main() -> None:
    usual, awkward = (json.loads(Path(name).read_bytes()) for name in sys.argv[1:])
    threads, page = max(race["threads"] for race in usual["races"]), DOCS / "performance.md"
    text = "\n".join(tables(usual, awkward, threads))
    marked = r"(?s)(?<=<!-- figures -->\n).*(?=\n<!-- end -->)"
    page.write_text(re.sub(marked, lambda _: text, page.read_text("utf-8")), "utf-8")
    (DOCS / "performance.svg").write_text("\n".join(chart(races_of(usual, threads))), "utf-8")


if __name__ == "__main__":
    main()
