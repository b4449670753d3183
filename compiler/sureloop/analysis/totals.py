"""Adds up the work of all statements, as formulas that hold around the given sizes."""

from dataclasses import dataclass, field
from math import lcm

from sureloop.analysis.counting import Count, count
from sureloop.analysis.data import Data
from sureloop.analysis.formulas import ZERO, Formula
from sureloop.analysis.sites import Place, Site
from sureloop.analysis.symbols import Symbols
from sureloop.analysis.work import may_skip_work, work_of
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.printer import show
from sureloop.polyhedral import sets
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.bounds import conditions

_ISL_OPERATIONS = 2_000_000


@dataclass
class Totals:
    """By the keys of `work_of`. A formula whose key is in `bounded` is only an upper bound."""

    formulas: dict[str, Formula] = field(default_factory=dict)
    bounded: set[str] = field(default_factory=set)
    conditions: list[str] = field(default_factory=list)


def totals_of(sites: list[Site], data: Data, symbols: Symbols) -> Totals:
    totals, counts = Totals(), dict[tuple[int, int], tuple[Count, bool]]()
    for site in sites:
        place = site.place
        for kind, each in work_of(site.statement, data).items():
            if (key := (id(place.domain), len(place.merged))) not in counts:
                counts[key] = _instances(place, symbols)
            instances, is_exact = counts[key]
            part = symbols.multiplied_out(instances.formula * place.times * each)
            totals.formulas[kind] = totals.formulas.get(kind, ZERO) + part
            if not is_exact or not place.is_exact or may_skip_work(site.statement, data):
                totals.bounded.add(kind)
    totals.conditions = _conditions([found for found, _ in counts.values()], symbols)
    return totals


def _instances(place: Place, symbols: Symbols) -> tuple[Count, bool]:
    """With whether it is exact. Where counting is too hard, each loop's length gets a name."""
    try:
        with sets.budget(_ISL_OPERATIONS):
            return count(place.domain.for_some(place.merged), place.counted, symbols.sample), True
    except sets.OutOfBudget:
        trips = tuple(symbols.trips(f"trips({index.name})") for index in place.counted)
        return Count(Formula([(trips, 1)])), False


def _conditions(counts: list[Count], symbols: Symbols) -> list[str]:
    rows = sorted({row for found in counts for row in found.rows}, key=str)
    where = sets.intersection(relation("ge", _expression(row), 0) for row in rows)
    given = sets.intersection(relation("ge", size, 0) for size in symbols.sample)
    texts = [show(part) for part in conditions(where.given(given))] if rows else []
    periods: dict[ir.Var, int] = {}
    for var, period in (pair for found in counts for pair in found.periods):
        periods[var] = lcm(periods.get(var, 1), period)
    texts += [f"{var.name} % {n} == {symbols.sample[var] % n}" for var, n in periods.items()]
    return sorted(texts)


def _expression(row: Formula) -> ir.Expr:
    terms = {build.as_int(m[0]) if m else build.ONE: int(n) for m, n in row.terms.items()}
    return build.from_terms(terms)
