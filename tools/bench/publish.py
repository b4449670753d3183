"""Rewrites the figures of the performance page, its chart and the README from one run's JSON.

python -m tools.bench.publish RUN.json
"""

import json
import math
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from tools.bench.race import SURELOOP
from tools.bench.report import Race, duration
from tools.bench.suites import SUITES, aim_of

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs" / "reference"
_TIE = 0.95  # two runs of the same code differ by about this much


class Run:
    """`most` and `one` have each race by its name, on all threads and on one."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.document, races = document, document["races"]
        self.threads = max(race["threads"] for race in races)
        self.most, self.one = (
            {race["name"]: race for race in races if race["threads"] == count}
            for count in (self.threads, 1)
        )
        if self.most.keys() != self.one.keys() or not all(race["ratio"] for race in races):
            sys.exit("each race needs a ratio, both on all threads and on one")
        self.titles = f"{self.threads} threads", "1 thread"

    def names(self, *suites: str) -> list[str]:
        return [name for name in self.most if name.partition("/")[0] in suites]

    def ratios(self, name: str) -> tuple[str, str]:
        return shown(self.most[name]["ratio"], aim_of(name)), shown(self.one[name]["ratio"])


def shown(ratio: float, aim: float = 0) -> str:
    text = f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.0f}×"
    return text if round(ratio, 2) >= aim else f"**{text}**"


def table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(headings)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows))


def _code(name: str) -> str:
    return f"`{name.partition('/')[2]}`"


def _seconds(race: Race, who: str = SURELOOP) -> float:
    return float(race["contestants"][who].get("least_seconds", math.inf))


def _losing(races: Iterable[Race], below: float) -> int:
    return sum(race["ratio"] < below for race in races)


def summary(run: Run) -> str:
    def row(key: str) -> Iterator[str]:
        names = run.names(key)
        yield from (SUITES[key].title, SUITES[key].peers, str(len(names)))
        for races in run.most, run.one:
            yield shown(geometric_mean(races[name]["ratio"] for name in names))
            yield str(_losing((races[name] for name in names), 1))

    headings = (
        "Kernels",
        "Against the fastest of",
        "Races",
        run.titles[0],
        "Lost",
        "1 thread",
        "Lost",
    )
    counts = (
        f"{_losing(races.values(), 1)} ({_losing(races.values(), _TIE)} by more than 5%)"
        for races in (run.most, run.one)
    )
    totals = f"Of the {len(run.most)} races, sureloop loses {next(counts)} on {run.titles[0]}, "
    totals += f"and {next(counts)} on one."
    return f"{table(headings, map(row, SUITES))}\n\n{totals}"


def machine(run: Run) -> str:
    peaks = run.document["peaks"][str(run.threads)]
    return (
        f"Measured with: {', '.join(map(' '.join, run.document['machine'].items()))}.\n"
        f"On {run.titles[0]} the peaks were {peaks['operations'] / 1e9:.0f} GFLOP/s of f32 "
        f"multiply-adds, and {peaks['bytes'] / 1e9:.0f} GB/s to and from memory."
    )


def losses(run: Run) -> str:
    def row(name: str) -> tuple[str, ...]:
        race = min(run.most[name], run.one[name], key=lambda own: own["ratio"])
        return f"`{name}`", race["fastest_peer"], *run.ratios(name)

    lost = [n for n in run.most if min(run.most[n]["ratio"], run.one[n]["ratio"]) < _TIE]
    return table(("Race", "Against", *run.titles), map(row, lost))


def plain(run: Run) -> str:
    firsts = run.document["first_calls"]

    def row(name: str) -> Iterator[str]:
        race = run.most[name]
        yield from (_code(name), duration(_seconds(race)))
        for peer in "NumPy", "Numba", "JAX":
            best = min(_seconds(race, who) for who in race["contestants"] if who.startswith(peer))
            yield shown(best / _seconds(race))
        yield from run.ratios(name)
        yield f"{firsts[name.replace('plain/', 'first/')][0]:.1f} s"

    headings = (
        "Program",
        "Time",
        "NumPy",
        "Numba",
        "JAX",
        "The fastest",
        "On 1 thread",
        "First call",
    )
    cold, warm = map(median, zip(*firsts.values(), strict=True))
    medians = f"The median first call takes {cold:.2f} s, and {warm:.2f} s with a warm cache."
    return f"{table(headings, map(row, run.names('plain')))}\n\n{medians}"


def _share_of_peak(race: Race, peaks: dict[str, float]) -> str:
    shares = {
        "FMA": race["f32_operations"] / peaks["operations"],
        "memory": race["bytes"] / peaks["bytes"],
    }
    limit = max(shares, key=shares.__getitem__)
    return f"{shares[limit] / _seconds(race):.0%} of {limit}" if race["f32_operations"] else ""


def workloads(run: Run) -> str:
    def row(name: str) -> tuple[str, ...]:
        race, awkward = run.most[name], run.ratios(name.replace("workloads/", "awkward/"))[0]
        share = _share_of_peak(race, run.document["peaks"][str(run.threads)])
        facts = race["size"], race["fastest_peer"], f"{aim_of(name):g}×"
        return _code(name), *facts, *run.ratios(name), awkward, share

    headings = "Workload", "Size", "Against", "Aim", *run.titles, "Awkward sizes", "Share of peak"
    return table(headings, map(row, run.names("workloads")))


def others(run: Run) -> str:
    rows = (
        (f"`{name}`", run.most[name]["size"], duration(_seconds(run.most[name])), *run.ratios(name))
        for name in run.names("products", "gradients", "filter", "structures")
    )
    return table(("Race", "Size", "Time", *run.titles), rows)


def chart(run: Run) -> Iterator[str]:
    """Bars from 1×, on a scale of doublings from ½× to 8×."""
    names = run.names("plain")
    height = 22 * len(names) + 50
    size = f'width="820" height="{height}"'

    def place(ratio: float) -> int:
        return round(450 + 100 * math.log2(min(max(ratio, 0.5), 8)))

    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    yield f'<rect {size} fill="white"/>'
    for ratio in (0.5, 1, 2, 4, 8):
        colour = "222" if ratio == 1 else "ddd"
        yield f'<path d="M{place(ratio)} 10V{height - 30}" stroke="#{colour}"/>'
        yield f'<text x="{place(ratio)}" y="{height - 12}" text-anchor="middle">{ratio}×</text>'
    for number, name in enumerate(names):
        ratio, y = run.most[name]["ratio"], 16 + 22 * number
        left, right = sorted((place(1), place(ratio)))
        colour = "2a7ab9" if ratio >= 1 else "d9822b"
        label = f"{name.partition('/')[2]}, against {run.most[name]['fastest_peer']}"
        yield f'<text x="335" y="{y + 12}" text-anchor="end">{label}</text>'
        yield f'<rect x="{left}" y="{y}" width="{right - left}" height="15" fill="#{colour}"/>'
        yield f'<text x="{right + 6}" y="{y + 12}">{ratio:.2f}×</text>'
    yield "</svg>\n"


def main() -> None:
    (file,) = sys.argv[1:]
    run = Run(json.loads(Path(file).read_bytes()))
    parts = {part.__name__: part for part in (summary, machine, losses, plain, workloads, others)}
    marked = re.compile(r"(?s)(<!-- (\w+) -->\n).*?(<!-- end -->)")
    for page in DOCS / "performance.md", ROOT / "README.md":
        text = marked.sub(lambda m: f"{m[1]}{parts[m[2]](run)}\n{m[3]}", page.read_text("utf-8"))
        page.write_text(text, "utf-8")
    (DOCS / "performance.svg").write_text("\n".join(chart(run)), "utf-8")


if __name__ == "__main__":
    main()
