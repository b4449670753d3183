"""Decides conditions with isl. What is not affine becomes an unknown with a few properties."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sureloop.check.safety import terms
from sureloop.check.safety.terms import Lemma, Origin, Path, Symbol
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import is_affine_node, points, relation
from sureloop.polyhedral.sets import ALL, Points, box

# A path keeps only the conditions that leave it at most this many cases.
_CASE_LIMIT = 64
_DATA_LIMIT = 8
# isl multiplies out the pieces of nested minima and choices. One of data with more is left to Z3.
_PIECE_LIMIT = 4
_CHOICES = ("min", "max", "minimum", "maximum", "select")


@dataclass(frozen=True)
class Cases:
    """The values for which some conditions may all hold. If `exact`, they do."""

    points: Points
    symbols: tuple[Symbol, ...]
    exact: bool

    def __and__(self, other: "Cases") -> "Cases":
        symbols = tuple(dict.fromkeys(self.symbols + other.symbols))
        return Cases(self.points & other.points, symbols, self.exact and other.exact)

    @property
    def depend_on_data(self) -> bool:
        return any(map(_is_data, self.symbols))

    def shortened(self) -> "Cases":
        """Without its oldest data, so that a long path costs no more than a short one."""
        data = list(filter(_is_data, self.symbols))
        if not (old := data[:-_DATA_LIMIT]):
            return self
        kept = tuple(symbol for symbol in self.symbols if symbol not in old)
        return Cases(self.points.for_some(old), kept, False)

    def possible(self) -> Points:
        """Most questions need no ranges, whose large numbers slow isl down."""
        if not self.points:
            return self.points
        return self.points & box({symbol: symbol.range for symbol in self.symbols})


class Presburger:
    def __init__(self) -> None:
        self.paths: dict[Path, Cases] = {}
        self.unknowns: dict[Expr, tuple[Symbol, list[Expr]]] = {}

    def along(self, path: Path | None) -> Cases:
        missing = []
        while path and path not in self.paths:
            missing.append(path)
            path = path.parent
        cases = self.paths[path] if path else Cases(ALL, (), True)
        for step in reversed(missing):
            for condition in step.conditions:
                narrower = cases & self.where([condition])
                small = narrower.points.raw.n_basic_set() <= _CASE_LIMIT
                cases = narrower if small else Cases(cases.points, cases.symbols, False)
            self.paths[step] = cases = cases.shortened()
        return cases

    def where(self, conditions: Iterable[Expr]) -> Cases:
        lemmas: list[Expr] = []

        def abstract(term: Expr) -> Expr:
            if isinstance(term, Lemma):
                return build.TRUE
            if is_affine_node(term) and not _has_many_pieces(term):
                return term
            if term not in self.unknowns:
                unknown = terms.symbol("unknown", term.type, Origin.UNKNOWN, terms.interval(term))
                self.unknowns[term] = unknown, _properties(unknown, term)
            lemmas.extend(self.unknowns[term][1] or [build.TRUE])
            return self.unknowns[term][0]

        affine = [walk.rewrite(condition, abstract) for condition in conditions]
        found = ALL
        for condition in affine + lemmas:
            found &= points(condition)
        return Cases(found, tuple(terms.symbols(*affine, *lemmas)), not lemmas)


def _is_data(symbol: Symbol) -> bool:
    return symbol.origin not in (Origin.INPUT, Origin.INDEX)


def _has_many_pieces(term: Expr) -> bool:
    is_choice = isinstance(term, ir.Op) and term.name in _CHOICES and term.type.is_integer
    return is_choice and _pieces(term) > _PIECE_LIMIT and any(map(_is_data, terms.symbols(term)))


def _pieces(term: Expr) -> int:
    """About how many affine pieces it has."""
    if not isinstance(term, ir.Op):
        return 1
    if term.name == "select":
        return sum(map(_pieces, term.args[1:]))
    parts = term.args if term.name not in ("add", "sub") else build.linear_terms(term)
    return math.prod(_pieces(part) for part in parts if part is not term) + (term.name in _CHOICES)


def _properties(value: Symbol, term: Expr) -> list[Expr]:
    assert isinstance(term, ir.Op)
    if term.name != "mod":
        return []
    divisor = term.args[1]
    in_range = terms.inside(value, 0, build.subtract(divisor, 1))
    return [terms.implies(build.compare("gt", divisor, 0), in_range)]


def smallest_witness(found: Points, first: Sequence[Symbol], cases: Cases) -> dict[ir.Var, int]:
    """Values for every symbol. Those in `first` are made small before the rest."""
    for symbol in first:
        found &= relation("ge", symbol, symbol.range[0]) & relation("le", symbol, symbol.range[1])
    return found.smallest(list(dict.fromkeys([*first, *cases.symbols])))
