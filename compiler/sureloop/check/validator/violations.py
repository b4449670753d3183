"""Puts a broken dependence into words: two iterations, and the cell that they share."""

from sureloop.check.validator.placement import Invalid
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.updates import update_of
from sureloop.polyhedral.accesses import Access, cell_variables, is_scalar
from sureloop.polyhedral.affine import is_affine, relation
from sureloop.polyhedral.dependences import Dependence, primes
from sureloop.polyhedral.region import Region, Statement
from sureloop.polyhedral.sets import Points


class Violation(Invalid):
    """`when` says how the earlier instance of each pair would run, relative to the later."""

    def __init__(self, region: Region, dependence: Dependence, pairs: Points, when: str) -> None:
        self.region, self.dependence, self.pairs, self.when = region, dependence, pairs, when

    def __str__(self) -> str:
        conflict = Conflict(self.region, self.dependence, self.pairs)
        return f"{conflict.earlier} would run {self.when} {conflict.later}, but {conflict.reason}"


def is_float_sum(each: Dependence) -> bool:
    """Whether it orders the steps of a reduction that fast numerics would free."""
    uses = [(s, access) for s in (each.source, each.sink) for access in _uses(s, each.array)]
    updates = [update_of(s.body, access.cell) for s, access in uses]
    return (
        each.array.type.is_float
        and not each.update
        and all(u and not u.reorderable for u in updates)
    )


class Conflict:
    """The smallest of some dependent pairs, in the user's own terms."""

    def __init__(self, region: Region, dependence: Dependence, pairs: Points) -> None:
        source, sink, array = dependence.source, dependence.sink, dependence.array
        later, axes = primes(sink.indices), cell_variables(array)
        first, second, found = next(
            (first, second, found)
            for first in _uses(source, array)
            for second in _uses(sink, array)
            if first.writes or second.writes
            if (found := pairs & first.cells & second.cells.rename(later))
        )
        shown: list[list[ir.Var]] = []
        for statement, names in ((source, {}), (sink, later)):
            shown.append([ir.Var(loop.index.name.partition("#")[0]) for loop in statement.loops])
            for var, loop in zip(shown[-1], statement.loops, strict=True):
                value = loop.shown if loop.shown and is_affine(loop.shown) else loop.index
                found &= relation("eq", var, walk.substitute(value, names))
        values = found.smallest([*source.indices, *later.values(), *axes, *shown[0], *shown[1]])
        self.earlier, self.later = (
            _iteration(own, values, access, source is not sink)
            for own, access in zip(shown, (first, second), strict=True)
        )
        indices = [str(values[axis]) for axis in axes[len(region.temporaries.get(array, ())) :]]
        self.cell = array.name if is_scalar(array) else f"{array.name}[{', '.join(indices)}]"
        verbs = [
            "writes" if first.writes else "reads",
            "reads" if second.reads and first.writes else "writes",
        ]
        maybe = "" if is_affine(*first.cell.indices, *second.cell.indices) else ", for some data"
        self.reason = f"the first {verbs[0]} {self.cell} and the second {verbs[1]} it{maybe}"


def _uses(statement: Statement, array: ir.Array) -> list[Access]:
    return [access for access in statement.accesses if access.cell.array is array]


def _iteration(shown: list[ir.Var], values: dict[ir.Var, int], access: Access, placed: bool) -> str:
    indices = ", ".join(f"{var.name} = {values[var]}" for var in shown)
    line = f" of line {access.cell.position.line}" if placed and access.cell.position else ""
    return f"iteration ({indices}){line}" if shown else f"the statement{line.replace('of', 'on')}"
