"""What a certificate assumes of its input, and an input that shows it to be possible."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sureloop.certify.indices import Indices, NotAnIndex, less, negated, within
from sureloop.certify.overlaps import where
from sureloop.certify.program import Outside
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import is_affine


@dataclass(frozen=True)
class Assumption:
    """It holds for all values of its variables."""

    test: Expr
    variables: tuple[ir.Var, ...] = ()


def from_conditions(conditions: Iterable[Expr], tables: Sequence[ir.Array]) -> Iterator[Assumption]:
    """Those that an example can be found for. Leaving one out only makes the theorem stronger."""
    for condition in conditions:
        if isinstance(condition, ir.Op) and condition.name == "both":
            yield from from_conditions(condition.args, tables)
            continue
        with suppress(NotAnIndex):
            test = Indices(tables, {}).test(condition)
            if is_affine(_with_sample_tables(test)):
                yield Assumption(test)


def from_type(var: ir.Var) -> Iterator[Assumption]:
    if var.type.kind != "i" or var.type.bits < 64:
        yield Assumption(within(var, var.type.lowest, var.type.highest))


def from_table(table: ir.Array) -> Iterator[Assumption]:
    shape = [Indices((), {}).index(length) for length in table.shape]
    axes = tuple(ir.Var(f"axis{number}") for number in range(len(shape)))
    exists = build.all_of(
        within(a, 0, build.op("sub", n, 1)) for a, n in zip(axes, shape, strict=True)
    )
    element, bound = ir.Load(table, axes), table.bound and Indices((), {}).index(table.bound)
    if bound:
        highest = bound if table.offsets else build.op("sub", bound, 1)
        yield Assumption(build.any_of([negated(exists), within(element, 0, highest)]), axes)
    elif constants := _constants(table):
        yield Assumption(within(element, min(constants), max(constants)), axes)
    elif table.type.kind != "i" or table.type.bits < 64:
        yield Assumption(within(element, table.type.lowest, table.type.highest), axes)
    if table.offsets:
        early, late = ir.Var("early"), ir.Var("late")
        apart = [less(early, build.ZERO), less(late, early), build.compare("le", shape[0], late)]
        rises = build.compare("le", ir.Load(table, (early,)), ir.Load(table, (late,)))
        yield Assumption(build.any_of([*apart, rises]), (early, late))
        starts = within(ir.Load(table, (build.ZERO,)), 0, 0)
        yield Assumption(build.any_of([build.compare("le", shape[0], 0), starts]))


def _constants(table: ir.Array) -> list[int]:
    return [int(value) for value in np.frombuffer(table.contents or b"", table.type.dtype)]


def sample_element(table: ir.Array) -> int:
    return min(_constants(table), default=0)


def example(assumptions: Sequence[Assumption], sizes: Sequence[ir.Var]) -> list[int]:
    """Values for the sizes, positive where they can be, if tables are all `sample_element`."""
    tests = [_with_sample_tables(a.test) for a in assumptions]
    # An element's range is hardest to meet where the element exists, as the first one does.
    firsts = {var: build.ZERO for assumption in assumptions for var in assumption.variables}
    admitted = where(walk.substitute(test, firsts) for test in tests)
    if not admitted:
        raise Outside("no input whose index arrays are all zeros meets its preconditions")
    for size in sizes:
        admitted = admitted & where([build.compare("ge", size, 2)]) or admitted
    values = admitted.smallest(sizes)
    return [values[size] for size in sizes]


def _with_sample_tables(test: Expr) -> Expr:
    def sample(expr: Expr) -> Expr:
        return build.integer(sample_element(expr.array)) if isinstance(expr, ir.Load) else expr

    return walk.rewrite(test, sample)
