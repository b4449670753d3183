"""A schedule as data: the order of the instances, with no loop bounds worked out.

Plan = Leaf | Band | Sequence | Staged | Versions
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.accesses import Access
from sureloop.polyhedral.region import Statement
from sureloop.polyhedral.sets import ALL, Points


class Unbuildable(Exception):
    """A plan has no loop tree, whether or not its order is legal."""


@dataclass(frozen=True, eq=False)
class Leaf:
    """The instances of a statement that lie in `where`, which may mention the bands' indices."""

    statement: Statement
    where: Points = ALL


@dataclass(frozen=True, eq=False)
class Band:
    """One loop. An instance runs in the iteration whose index equals its statement's value.

    A statement with no value runs in every iteration that its leaf allows.
    """

    index: ir.Var
    values: Mapping[Statement, Expr]
    body: Plan
    tag: ir.Tag = ir.Tag()
    reductions: tuple[Access, ...] = ()
    windows: frozenset[ir.Array] = frozenset()  # temporaries that keep only what is still needed
    trips: int | None = None  # if given, the loop runs from 0 to there, and its leaves have tests


@dataclass(frozen=True, eq=False)
class Sequence:
    steps: tuple[Plan, ...]


@dataclass(frozen=True, eq=False)
class Staged:
    """The cells that some accesses touch in `body` live in a buffer of their own.

    `innermost` is the array's axis that is contiguous in the buffer, and `copying` says how the
    loop over it runs. An `owner` gives a temporary its only storage, and so copies nothing.
    """

    array: ir.Array
    accesses: frozenset[Access]
    body: Plan
    innermost: int | None = None
    copying: ir.Tag = ir.Tag()
    owner: bool = False
    order: tuple[int, ...] = ()  # of all the axes, if `innermost` does not say enough


@dataclass(frozen=True, eq=False)
class Versions:
    """Two plans for the same instances, and a condition on the loops around them."""

    condition: Points
    then: Plan
    otherwise: Plan


Plan: TypeAlias = Leaf | Band | Sequence | Staged | Versions


def sequence(steps: Iterable[Plan]) -> Plan:
    flat = [part for step in steps for part in _steps(step)]
    return flat[0] if len(flat) == 1 else Sequence(tuple(flat))


def _steps(plan: Plan) -> tuple[Plan, ...]:
    return plan.steps if isinstance(plan, Sequence) else (plan,)


def leaves(plan: Plan, around: tuple[Band, ...] = ()) -> Iterator[tuple[Leaf, tuple[Band, ...]]]:
    """Each with the bands around it, the outermost first."""
    match plan:
        case Leaf():
            yield plan, around
        case Sequence(steps):
            for step in steps:
                yield from leaves(step, around)
        case Band(body=body):
            yield from leaves(body, (*around, plan))
        case Staged(body=body) | Versions(otherwise=body):
            yield from leaves(body, around)
