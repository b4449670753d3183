"""Finds the first pass that changes what a function computes, by interpreting every stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.inline import reached_by
from sureloop.ir.instrumentation import Stage
from sureloop.ir.interpreter import Fault, interpret
from sureloop.ir.lowered_interpreter import interpret_lowered

# Only the frontend leaves reads of unwritten cells for the interpreter to find.
_SOURCE = "translate"


@dataclass(frozen=True)
class Change:
    """The pass, and what it changed."""

    name: str
    what: str

    def __str__(self) -> str:
        return f"the pass {self.name} changed the result: {self.what}"


def first_change(
    stages: Sequence[Stage],
    sizes: Mapping[str, int],
    arguments: Mapping[str, Any],
    steps: float = float("inf"),
) -> Change | None:
    """The arguments are copied, in C order. Floats may round otherwise only if the first allows."""
    source, *later = stages
    may_round = _may_reorder(source.function)
    before = _outcome(source, sizes, arguments, steps)
    for stage in later:
        after = _outcome(stage, sizes, arguments, steps)
        if what := _difference(before, after, may_round):
            return Change(stage.name, what)
        before = after
    return None


def _may_reorder(function: ir.Function) -> bool:
    body = tuple(statement for own in reached_by(function) for statement in own.body)
    is_loose = any(isinstance(e, ir.Op) and e.loose for e in walk.all_expressions(body))
    return is_loose or any(isinstance(s, ir.Atomic) and s.loose for s in walk.statements(body))


def _outcome(
    stage: Stage, sizes: Mapping[str, int], arguments: Mapping[str, Any], steps: float
) -> dict[str, Any] | Fault:
    own = {name: np.array(value, order="C") for name, value in arguments.items()}
    run = interpret if stage.name == _SOURCE else interpret_lowered
    try:
        result = run(stage.function, sizes, own, steps)
    except Fault as fault:
        return fault
    return own if result is None else own | {"the result": np.asarray(result)}


def _difference(
    before: dict[str, Any] | Fault, after: dict[str, Any] | Fault, may_round: bool
) -> str | None:
    """A schedule may meet another failure first, and outputs are then unspecified."""
    if isinstance(after, Fault):
        if not after.guard:
            return f"an unguarded {after}"
        return None if isinstance(before, Fault) else f"a new {after}"
    if isinstance(before, Fault):
        return f"it misses a {before}"
    for name, old in before.items():
        if len(cells := np.argwhere(~_agree(old, after[name], may_round))):
            at = tuple(map(int, cells[0]))
            return f"{name}{list(at) or ''} was {old[at]}, and is {after[name][at]}"
    return None


def _agree(old: Any, new: Any, may_round: bool) -> Any:
    if old.dtype.kind in "biu":
        return old == new
    if old.dtype.kind == "c":
        return _agree(old.real, new.real, may_round) & _agree(old.imag, new.imag, may_round)
    # About half of the digits, of the array's largest cell, since a sum may cancel.
    share = 2.0 ** (-3 * old.dtype.itemsize) * may_round
    old, new = old.astype(np.float64), new.astype(np.float64)
    room = share * np.abs(old[np.isfinite(old)]).max(initial=1)
    signs = may_round | (np.signbit(old) == np.signbit(new)) | np.isnan(old)
    return np.isclose(new, old, rtol=0, atol=room, equal_nan=True) & signs
