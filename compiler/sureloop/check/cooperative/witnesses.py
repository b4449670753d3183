"""Turns a set of cases into a witness, and says whether it surely happens."""

from collections.abc import Iterable, Mapping, Sequence

from sureloop.check.safety import terms
from sureloop.check.safety.presburger import Cases, Presburger, smallest_witness
from sureloop.check.safety.small_cases import value_of
from sureloop.check.safety.terms import Origin, Symbol
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.sets import Points

Values = dict[ir.Var, int]


def find_witness(
    found: Points, cases: Cases, solver: Presburger, first: Sequence[Symbol]
) -> tuple[Values, bool]:
    """Where a term is not affine, its operands keep their values, and it takes its true one."""
    values, stood_for = smallest_witness(found, first, cases), set()
    for term, (unknown, _) in solver.unknowns.items():
        if unknown in cases.symbols:
            stood_for.add(unknown)
            operands = terms.symbols(term)
            cases &= Cases(cases.points, tuple(operands), True)
            values = smallest_witness(found, first, cases)
            exact = found & relation("eq", unknown, value_of(term, values) or 0)
            for symbol in operands:
                exact &= relation("eq", symbol, values[symbol])
            if not exact:
                return values, False
            found = exact
    values = smallest_witness(found, first, cases)
    return values, all(symbol in stood_for or _is_free(symbol) for symbol in cases.symbols)


def _is_free(symbol: Symbol) -> bool:
    """Whether the caller can give it any value."""
    is_input = symbol.cell is not None and symbol.cell.array.intent is Intent.IN
    return symbol.origin in (Origin.INPUT, Origin.INDEX) or is_input


def named(shown: Iterable[tuple[str, Expr]], values: Mapping[ir.Var, int]) -> dict[str, int]:
    found = {name: value_of(term, values) for name, term in shown}
    return {name: value for name, value in found.items() if value is not None}
