"""The pairs of statement instances whose order matters."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from sureloop.ir import nodes as ir
from sureloop.polyhedral.accesses import Access, cell_variables, is_scalar
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.region import Region, Statement
from sureloop.polyhedral.sets import ALL, NONE, Points

_primes: WeakKeyDictionary[ir.Var, ir.Var] = WeakKeyDictionary()


def primed(var: ir.Var) -> ir.Var:
    """The same variable, in the second instance of a pair."""
    return _primes.get(var) or _primes.setdefault(var, ir.Var(f"{var.name}'"))


def primes(variables: tuple[ir.Var, ...]) -> dict[ir.Var, ir.Var]:
    return {var: primed(var) for var in variables}


@dataclass(frozen=True, eq=False)
class Dependence:
    """`pairs` has the source's indices, and the sink's primed. The source runs first.

    `update` is set for steps of one reduction, which may swap but not run at the same time.
    """

    source: Statement
    sink: Statement
    array: ir.Array
    pairs: Points
    update: tuple[Access, Access] | None = None
    overwrites: bool = False  # one store's later instance replaces what its earlier one only read


def find_dependences(region: Region) -> list[Dependence]:
    found = []
    for source in region.statements:
        for sink in region.statements:
            found += _between(source, sink, region.surroundings.facts)
    return found


def _between(source: Statement, sink: Statement, facts: Points) -> list[Dependence]:
    later = primes(sink.indices)
    conflicts: dict[tuple[ir.Array, tuple[Access, Access] | None, bool], Points] = {}
    for first in source.accesses:
        for second in sink.accesses:
            array = first.cell.array
            if first.commutes and first.commutes == second.commutes:
                continue
            if array is second.cell.array and (first.writes or second.writes):
                commute = first.combine is not None and first.combine == second.combine
                overwrites = source is sink and source.is_one_store and not first.writes
                key = array, (first, second) if commute else None, overwrites
                same_cell = (first.cells & second.cells.rename(later)).for_some(
                    cell_variables(array)
                )
                conflicts[key] = conflicts.get(key, NONE) | same_cell
    if not conflicts:
        return []
    instances = source.domain & sink.domain.rename(later) & facts
    found = []
    for (array, update, overwrites), pairs in conflicts.items():
        for order in source_orders(source, sink, claims=not is_scalar(array)):
            if ordered := pairs & instances & order:
                found.append(Dependence(source, sink, array, ordered, update, overwrites))
    return found


def source_orders(source: Statement, sink: Statement, claims: bool) -> list[Points]:
    """The ways in which the source's instance can come first. `claims` leaves out sl.parallel's."""
    orders, same = [], ALL
    for loop, other in zip(source.loops, sink.loops, strict=False):
        if loop.index is not other.index:
            break
        # The checker has proved that a claimed loop shares only reductions and atomics.
        if loop.tag.mode is not ir.Mode.CLAIMED or not claims:
            orders.append(same & relation("lt", loop.index, primed(loop.index)))
        same &= relation("eq", loop.index, primed(loop.index))
    return [*orders, same] if source.number < sink.number else orders
