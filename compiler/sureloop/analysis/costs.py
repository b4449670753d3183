"""All that is derived of one kernel, at some sizes or none."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

from sureloop.analysis.data import Data
from sureloop.analysis.depth import STEP_LIMIT, fit_depth
from sureloop.analysis.formulas import ONE, ZERO, Formula
from sureloop.analysis.halos import Halo, halos_of
from sureloop.analysis.reads import CLASSES, Read, classify
from sureloop.analysis.sites import Site, sites_of
from sureloop.analysis.symbols import Symbols
from sureloop.analysis.totals import Totals, totals_of
from sureloop.analysis.trace import Trace, Untraceable, trace
from sureloop.analysis.work import BYTES, INSTANCES
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.domains import stored_shape
from sureloop.language.annotations import Intent
from sureloop.polyhedral.affine import if_it_passes


@dataclass(frozen=True)
class Figure:
    """`number` needs the sizes. `basis` says what it is: exact, at most, fitted or unknown."""

    number: int | None
    formula: str | None
    basis: str


@dataclass(frozen=True)
class Costs:
    ops: dict[str, Figure]
    instances: Figure
    moved: Figure
    touched: Figure
    conditions: list[str]
    depth: Figure
    why_no_depth: str | None
    widest: int | None
    reads: list[Read]
    halos: list[Halo]
    value_bytes: int

    @property
    def kind(self) -> str:
        return max((read.kind for read in self.reads), key=CLASSES.index, default="uniform")

    @property
    def halo(self) -> int | None:
        widths = [halo.width for halo in self.halos]
        return None if None in widths else max(filter(None, widths), default=0)

    @property
    def parallelism(self) -> float | None:
        instances, depth = self.instances.number, self.depth.number
        return instances / depth if instances and depth else None


def costs_of(function: ir.Function, sizes: Mapping[str, int]) -> Costs:
    """Of a checked function."""
    data, symbols = Data(function), Symbols(function, sizes)
    sites = sites_of(function, symbols)
    totals = totals_of(sites, data, symbols)
    run, why_not = _followed(function, data, symbols, totals)

    def figure(key: str) -> Figure:
        formula = totals.formulas.get(key, ZERO)
        number, is_exact = symbols.number(formula), key not in totals.bounded
        if run and (number is None or (run.is_exact and not is_exact)):
            is_loose = not is_exact and run.is_exact  # the number is better than the formula
            basis = "exact" if run.is_exact else "at most"
            return Figure(run.work[key], "at most " * is_loose + str(formula), basis)
        return Figure(number, str(formula), "exact" if is_exact else "at most")

    depth = _depth(function, data, symbols, run)
    moved = _moved(function, symbols)
    return Costs(
        {kind: figure(kind) for kind in sorted(totals.formulas.keys() - {INSTANCES, BYTES})},
        figure(INSTANCES),
        Figure(symbols.number(moved), str(moved), "exact"),
        figure(BYTES),
        totals.conditions,
        depth,
        why_not if depth.basis == "unknown" else None,
        max(run.levels.values(), default=0) if run else None,
        classify(sites),
        halos_of(sites),
        _value_bytes(sites),
    )


def _followed(
    function: ir.Function, data: Data, symbols: Symbols, totals: Totals
) -> tuple[Trace | None, str | None]:
    instances = symbols.number(totals.formulas.get(INSTANCES, ZERO)) or 0
    try:
        return trace(function, data, symbols.known, STEP_LIMIT * (instances <= STEP_LIMIT)), None
    except Untraceable as reason:
        return None, str(reason)


def _depth(function: ir.Function, data: Data, symbols: Symbols, run: Trace | None) -> Figure:
    fit = fit_depth(function, data, symbols)
    number = symbols.number(fit.formula) if fit else None
    if run:
        formula = str(fit.formula) if fit and number == run.depth else None
        return Figure(run.depth, formula, "exact" if run.is_exact else "at most")
    if fit:
        return Figure(number, "at most " * (not fit.is_exact) + str(fit.formula), "fitted")
    return Figure(None, None, "unknown")


def _moved(function: ir.Function, symbols: Symbols) -> Formula:
    """Each argument once if it is read, and once if it is written."""
    read = {e.array for e in walk.all_expressions(function.body) if isinstance(e, ir.Load)}
    written, total = walk.written_arrays(function.body), ZERO
    for array in function.arrays:
        passes = (array in read and array.intent is not Intent.OUT) + (array in written)
        lengths = [symbols.formula(if_it_passes(length)) for length in stored_shape(array)]
        total += prod(lengths, start=ONE) * (array.type.bytes * passes)
    return total


def _value_bytes(sites: list[Site]) -> int:
    types = [cell.type for site in sites for cell in (*site.reads, *site.writes)]
    return max((type.bytes for type in [t for t in types if t.is_float] or types), default=8)
