"""Races the library's functions against NumPy's and SciPy's, and times each one's first call.

python -m tools.bench.library [--only REGEX] [--seconds S]
"""

import argparse
import linecache
import os
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numba
import numpy as np
import scipy.fft
import scipy.linalg
import scipy.special

import sureloop as sl
from tools.bench import machine
from tools.bench.race import await_idle_threads

_MILLION: tuple[int, ...] = (10**6,)
_ORDERS: list[tuple[int, ...]] = [(200, 200), (1000, 1000), (2000, 2000)]
_STACKS: list[tuple[int, ...]] = [(20000, 3, 3), (20000, 6, 6)]
# An expression, with the shapes of `a`. In a shape of three axes or with two equal ones, `s` is
# positive definite. `z` is complex, and `u` lies between 0 and 1.
CASES: list[tuple[str, list[tuple[int, ...]]]] = [
    ("np.sort(a)", [_MILLION, (100000, 10)]),
    ("np.argsort(a)", [_MILLION, (100000, 10)]),
    ("np.median(a, -1)", [_MILLION, (100000, 10)]),
    ("np.percentile(a, 90)", [_MILLION]),
    ("np.unique(np.round(a, 3))", [_MILLION]),
    ("np.isin(a, a[::9])", [_MILLION]),
    ("np.fft.fft(z)", [(1000, 1024), (1000, 1009), (2**20,)]),
    ("np.fft.rfft(a)", [(1000, 1000), _MILLION]),
    ("np.fft.fft2(z)", [(1024, 1024)]),
    ("np.linalg.solve(a, a[..., :1])", _ORDERS + _STACKS),
    ("np.linalg.inv(a)", _ORDERS[:2] + _STACKS),
    ("np.linalg.det(a)", _ORDERS[:1] + _STACKS),
    ("np.linalg.cholesky(s)", _ORDERS + _STACKS),
    ("np.linalg.qr(a)[0]", _ORDERS[:2] + _STACKS),
    ("scipy.linalg.expm(a / 9)", _ORDERS[:1]),
    ("np.linalg.eigh(s)[1]", _ORDERS[:2] + _STACKS),
    ("np.linalg.svd(a)[0]", _ORDERS[:2] + _STACKS),
    ("np.linalg.eigvals(s)", _ORDERS[:1] + _STACKS[:1]),
    ("np.select([a > 1, a < -1], [a, -a])", [_MILLION]),
    ("np.block([[a, a], [a, a]])", _ORDERS[1:2]),
    ("np.unwrap(a * 3)", [_MILLION]),
    ("np.nanstd(a)", [_MILLION]),
    ("np.sum(a, where=a > 0)", [_MILLION]),
    *(
        (f"scipy.special.{name}(u * 30)", [_MILLION])
        for name in ("gamma", "gammaln", "psi", "i0", "j0")
    ),
    *((f"scipy.special.{name}(u)", [_MILLION]) for name in ("erfinv", "ndtri", "logsumexp")),
    ("scipy.special.gammainc(3.5, u * 9)", [_MILLION]),
    ("scipy.special.betainc(3.5, 2.5, u)", [_MILLION]),
]


def _function(text: str, name: str) -> Callable[[Any], Any]:
    source, file = f"def case({name}):\n    return {text}\n", f"<{text}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    names: dict[str, Any] = {"np": np, "scipy": scipy}
    exec(compile(source, file, "exec"), names)
    return names["case"]  # type: ignore[no-any-return]


def _operand(name: str, shape: tuple[int, ...]) -> Any:
    a, b = np.random.default_rng(0).normal(size=(2, *shape))
    if name == "s":
        return a @ a.mT + np.eye(shape[-1])
    return {"a": a, "z": a + 1j * b, "u": scipy.special.ndtr(a)}[name]


def _least_time(function: Callable[[Any], Any], operand: Any, seconds: float) -> float:
    await_idle_threads()
    times, deadline = list[float](), time.perf_counter() + seconds
    while len(times) < 2 or time.perf_counter() < deadline:
        start = time.perf_counter()
        function(operand)
        times.append(time.perf_counter() - start)
    return min(times)


def race(text: str, shape: tuple[int, ...], seconds: float) -> tuple[float, float, float]:
    """The seconds of our first call, of our best, and of the best of any peer."""
    name = next(n for n in "szua" if n in compile(text, "", "eval").co_names)
    plain, operand = _function(text, name), _operand(name, shape)
    kernel, start = sl.kernel(plain), time.perf_counter()
    found, first = kernel(operand), time.perf_counter() - start
    np.testing.assert_allclose(abs(1.0 * found), abs(1.0 * plain(operand)), 1e-6, 1e-6)
    peers = [plain, *[_function(text.replace("np.fft", "scipy.fft"), name)] * ("fft" in text)]
    ours = _least_time(kernel, operand, seconds)
    theirs = [_least_time(peer, operand, seconds) for peer in peers]
    return first - ours, ours, min(theirs)


def _hits(key: int, count: int) -> int:
    inside = 0
    for i in range(count):
        inside += int(sl.random_uniform(key, i) ** 2 + sl.random_uniform(key + 1, i) ** 2 < 1)
    return inside


def _walk(rng: Any, count: int) -> float:
    place = 0.0
    for _ in range(count):
        place += rng.normal() * rng.random()
    return place


def _legacy_walk(count: int) -> float:
    place = 0.0
    for _ in range(count):
        place += np.random.normal() * np.random.random()
    return place


def random_races(seconds: float) -> Iterator[tuple[str, float]]:
    """Of a million steps each."""
    rng, ours = np.random.default_rng(0), [sl.kernel(f) for f in (_hits, _walk, _legacy_walk)]
    theirs = [numba.njit(f) for f in (_walk, _legacy_walk)]
    pairs: dict[str, list[Callable[[int], Any]]] = {
        "A Monte Carlo loop with `sl.random_uniform`, against NumPy's arrays": [
            partial(ours[0], 1),
            lambda n: np.count_nonzero(rng.random(n) ** 2 + rng.random(n) ** 2 < 1),
        ],
        "A loop that draws from a `Generator`, against Numba": [
            partial(ours[1], rng),
            partial(theirs[0], rng),
        ],
        "A loop that draws from `np.random`, against Numba": [ours[2], theirs[1]],
    }
    for title, pair in pairs.items():
        own, other = (_least_time(each, 10**6, seconds) for each in pair)
        yield title, other / own


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.bench.library", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="that an expression has")
    parser.add_argument("--seconds", type=float, default=0.3, help="of timing for each contestant")
    machine.on_all_cores(report, parser.parse_args())


def report(options: argparse.Namespace) -> None:
    print(", ".join(f"{name} {value}" for name, value in machine.describe().items()), end="\n\n")
    print("| Call | Each shape, with the peer's time over ours | First call, s |\n|---|---|--:|")
    with TemporaryDirectory() as os.environ["SURELOOP_CACHE"]:
        for text, shapes in (case for case in CASES if re.search(options.only, case[0])):
            results = [race(text, shape, options.seconds) for shape in shapes]
            ratios = (
                f"{' × '.join(map(str, shape))}: {theirs / ours:.2f}"
                for shape, (_, ours, theirs) in zip(shapes, results, strict=True)
            )
            print(f"| `{text}` | {'; '.join(ratios)} | {max(results)[0]:.1f} |", flush=True)
        for title, ratio in (
            random_races(options.seconds) if re.search(options.only, "random") else ()
        ):
            print(f"| {title} | {ratio:.2f} | |")


if __name__ == "__main__":
    main()
