"""Runs a pass as a proposal, which is dropped unless a validator accepts it."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from sureloop.errors import InternalError
from sureloop.ir import origins
from sureloop.ir.nodes import Block
from sureloop.polyhedral.sets import OutOfBudget, budget

_OPERATIONS = 5_000_000

Validator = Callable[[Block, Block], object]
T = TypeVar("T")


class Rejected(Exception):
    """The new code may not compute what the old code does."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise Rejected(problem)


def warn_of(name: str, problem: Rejected) -> None:
    """That may cost speed, but the code is still right as it stands."""
    warnings.warn(f"a fault in sureloop: {name} is left out, as {problem}", RuntimeWarning, 1)


def is_accepted(name: str, validate: Validator, before: Block, after: Block) -> bool:
    try:
        validate(before, after)
    except Rejected as problem:
        warn_of(name, problem)
        return False
    return True


def first_accepted(name: str, proposals: Iterable[T], validate: Callable[[T], object]) -> T | None:
    """It warns only if the last is rejected, since an earlier one may be a guess."""
    problem = None
    for proposal in proposals:
        try:
            with budget(_OPERATIONS):
                validate(proposal)
        except (Rejected, OutOfBudget) as error:
            problem = error
        else:
            return proposal
    if isinstance(problem, Rejected):
        warn_of(name, problem)
    return None


@contextmanager
def insisting(name: str) -> Iterator[None]:
    """For a proposal that has no alternative."""
    try:
        with budget(_OPERATIONS):
            yield
    except Rejected as problem:
        raise InternalError(f"{name} are rejected, as {problem}") from None


def validated(
    name: str,
    change: Callable[[Block], Block],
    validate: Validator,
    block: Block,
    keeps_origins: bool = False,
) -> Block:
    """The validator sees an `Origin` on each statement."""
    before = origins.traced(block)
    if (after := change(before)) == before:
        return block
    try:
        with budget(_OPERATIONS):
            if not is_accepted(name, validate, before, after):
                return block
    except OutOfBudget:
        return block
    return after if keeps_origins else origins.untraced(after)
