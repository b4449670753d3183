"""Presents results. A time is a contestant's least. A ratio above 1 means sureloop is faster."""

from statistics import median
from typing import Any

from tools.bench.race import SURELOOP, Result

Race = dict[str, Any]


def as_json(name: str, result: Result, threads: int) -> Race:
    times = {who: min(outcome.times) for who, outcome in result.outcomes.items() if outcome.times}
    ours = times.pop(SURELOOP, None)
    peer = min(times, key=times.__getitem__, default=None)
    return {
        "name": name,
        "size": result.size,
        "threads": threads,
        "fastest_peer": peer,
        "ratio": times[peer] / ours if peer and ours else None,
        "f32_operations": result.f32_operations,
        "bytes": result.bytes,
        "missing": list(result.missing),
        "contestants": {
            who: {"fault": outcome.fault}
            if outcome.fault
            else {"least_seconds": min(outcome.times), "median_seconds": median(outcome.times)}
            for who, outcome in result.outcomes.items()
        },
    }


def details(race: Race) -> str:
    verdict = f"{race['ratio']:.2f}× {race['fastest_peer']}" if race["ratio"] else "no ratio"
    parts = [f"{race['name']} on {_threads(race)}: {verdict}"]
    for who, own in race["contestants"].items():
        if "fault" in own:
            parts.append(f"{who} FAILED ({own['fault'].splitlines()[0][:100]})")
        else:
            parts.append(f"{who} {duration(own['least_seconds'])}")
    return "; ".join([*parts, *(f"{library} missing" for library in race["missing"])])


def losses(races: list[Race]) -> str:
    """Of races on one number of threads, the worst first."""
    lost = sorted((r for r in races if r["ratio"] and r["ratio"] < 1), key=lambda r: r["ratio"])
    lines = [f"On {_threads(races[0])}, sureloop loses {len(lost)} of {len(races)} races."]
    lines += (f"  {r['ratio']:.2f}× {r['fastest_peer']}: {r['name']}" for r in lost)
    if undecided := [race["name"] for race in races if not race["ratio"]]:
        lines.append(f"It failed or had no peer in: {', '.join(undecided)}")
    return "\n".join(lines)


def duration(seconds: float) -> str:
    for unit, scale in ("s", 1), ("ms", 1e3), ("µs", 1e6):
        if seconds * scale >= 1:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def _threads(race: Race) -> str:
    return f"{race['threads']} thread{'s' * (race['threads'] > 1)}"
