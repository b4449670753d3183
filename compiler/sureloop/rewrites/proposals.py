"""Runs a pass as a proposal, which is dropped unless a validator accepts it."""

import warnings
from collections.abc import Callable

from sureloop.ir import origins
from sureloop.ir.nodes import Block
from sureloop.polyhedral.sets import OutOfBudget, budget

_OPERATIONS = 5_000_000

Validator = Callable[[Block, Block], object]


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
