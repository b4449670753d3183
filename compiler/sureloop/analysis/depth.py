"""The longest chain of value dependences: followed where that is quick, and else fitted."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from math import prod
from random import Random

from sureloop.analysis.data import Data
from sureloop.analysis.formulas import Formula, Monomial
from sureloop.analysis.symbols import Symbols
from sureloop.analysis.trace import NotAllowed, Trace, Untraceable, trace
from sureloop.ir import nodes as ir
from sureloop.ir import walk

STEP_LIMIT = 400_000  # of statements followed, at the given sizes and again for a fit
_HIGHEST_DEGREE = 3
_CONFIRMATIONS = 5
_ATTEMPTS = 400


@dataclass(frozen=True)
class Fit:
    formula: Formula
    is_exact: bool  # at the sizes that it was fitted to


def fit_depth(function: ir.Function, data: Data, symbols: Symbols) -> Fit | None:
    """The simplest polynomial that gives the depth at some small sizes, and then at five more."""
    used = set(walk.free_variables(function.body))
    sizes = [size for size in symbols.sizes if size in used]
    runs = _small_runs(function, data, sizes, symbols.sample)
    found: list[tuple[dict[ir.Var, int], Trace]] = []
    for degree in range(_HIGHEST_DEGREE + 1):
        monomials = [
            monomial
            for power in range(degree + 1)
            for monomial in itertools.combinations_with_replacement(sizes, power)
        ]
        wanted = len(monomials) + _CONFIRMATIONS if sizes else 1
        found += itertools.islice(runs, wanted - len(found))
        if len(found) < wanted:
            break
        if (formula := _through(found, monomials)) is not None:
            return Fit(formula, all(run.is_exact for _, run in found))
    return None


def _small_runs(
    function: ir.Function, data: Data, sizes: list[ir.Var], sample: Mapping[ir.Var, int]
) -> Iterator[tuple[dict[ir.Var, int], Trace]]:
    """The sizes keep the sample's order, since a depth such as min(m, n) depends on it."""
    random, steps, seen = Random(0), STEP_LIMIT, set()
    ordered = sorted(sizes, key=lambda size: (sample[size], -sizes.index(size)))
    least = 4 if len(sizes) < 5 else 1
    for attempt in range(_ATTEMPTS):
        values = sorted(random.randint(least, 2 * least + 1 + attempt // 8) for _ in sizes)
        if tuple(values) not in seen:
            seen.add(tuple(values))
            point = dict(zip(ordered, values, strict=True))
            try:
                run = trace(function, data, point, steps)
            except NotAllowed:
                continue
            except Untraceable:
                return
            steps -= run.steps
            yield point, run


def _through(
    runs: list[tuple[dict[ir.Var, int], Trace]], monomials: list[Monomial]
) -> Formula | None:
    """By Gauss-Jordan elimination in fractions. None unless exactly one polynomial fits."""
    rows = [
        [*(Fraction(prod(point[var] for var in m)) for m in monomials), Fraction(run.depth)]
        for point, run in runs
    ]
    for column in range(len(monomials)):
        rows[column:] = sorted(rows[column:], key=lambda row: not row[column])
        if not rows[column][column]:
            return None
        pivot = [value / rows[column][column] for value in rows[column]]
        rows = [[a - row[column] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[column] = pivot
    if any(row[-1] for row in rows[len(monomials) :]):
        return None
    return Formula((monomial, row[-1]) for monomial, row in zip(monomials, rows, strict=False))
