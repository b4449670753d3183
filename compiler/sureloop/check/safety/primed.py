"""Primed symbols, which stand for a second instance of some code."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations

from sureloop.check.safety import terms
from sureloop.check.safety.prover import Prover
from sureloop.check.safety.small_cases import value_of
from sureloop.check.safety.terms import Lemma, Symbol
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent

_CELL_PAIR_LIMIT = 8


class Primed:
    def __init__(self, own: Iterable[Symbol]) -> None:
        self.symbols: dict[ir.Var, Expr] = {}
        for symbol in own:
            cell = symbol.cell and self.of(symbol.cell)
            self.symbols[symbol] = replace(symbol, name=f"{symbol.name}'", cell=cell)  # type: ignore[arg-type]
            if isinstance(symbol, Lemma):
                self.symbols[symbol] = replace(symbol, parts=[])

    def of(self, term: Expr) -> Expr:
        return walk.substitute(term, self.symbols)

    def z3_refutes(self, prover: Prover, conditions: list[Expr]) -> bool:
        prover.invariants.infer()
        for lemma, copy in self.symbols.items():
            if isinstance(lemma, Lemma) and isinstance(copy, Lemma) and not copy.parts:
                copy.parts.extend(map(self.of, lemma.parts))
        known = facts_of_inputs(tuple(terms.symbols(*conditions)))
        return prover.z3_proves(build.FALSE, [*conditions, *known])


def facts_of_inputs(symbols: tuple[Symbol, ...]) -> Iterator[Expr]:
    """A cell of an input has one value, and offsets never decrease."""
    cells = [(s, s.cell) for s in symbols if s.cell and s.cell.array.intent is Intent.IN]
    pairs = [(a, b) for a, b in combinations(cells, 2) if a[1].array is b[1].array]
    for (a, a_cell), (b, b_cell) in pairs[:_CELL_PAIR_LIMIT]:
        for relation in ("le", "ge") if a_cell.array.offsets else ("eq",):
            places = zip(a_cell.indices, b_cell.indices, strict=True)
            premise = build.all_of(build.compare(relation, *pair) for pair in places)
            yield terms.implies(premise, build.compare(relation, a, b))


def spell(cell: ir.Load, values: Mapping[ir.Var, int]) -> str:
    indices = [value_of(index, values) for index in cell.indices]
    place = ", ".join("..." if index is None else str(index) for index in indices)
    return f"{cell.array.name}[{place}]" if indices else cell.array.name
