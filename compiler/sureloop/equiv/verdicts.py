"""Whether two kernels are the same function: a proof, a replayed counterexample, or neither."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np

from sureloop.capture.signature import Signature
from sureloop.equiv.counterexamples import Counterexample, Search
from sureloop.equiv.models import call_in
from sureloop.equiv.proof import Proof, prove, prove_values
from sureloop.ir import nodes as ir
from sureloop.ir.dynamic import obstacle_in
from sureloop.ir.foreign import foreign_in
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent
from sureloop.testing.samples import NoSample

SCHEMA = "sureloop.equiv/1"
PROVED, DIFFERENT, UNDECIDED = "proved", "different", "undecided"
IF_BOTH_END = "for the calls on which both end"
_MODEL_LIMIT, _ROUNDS = 6, (1, 4)


@dataclass(frozen=True)
class Verdict:
    """Every choice of sizes up to `covered` was among the inputs that were `tried`."""

    names: tuple[str, str]
    signature: Signature
    over_reals: bool
    status: str
    counterexample: Counterexample | None = None
    covered: int = -1
    tried: int = 0
    notes: tuple[str, ...] = ()
    by: str = "run"

    def inputs(self) -> dict[str, Any]:
        assert self.counterexample
        read = (p.name for p in self.signature.parameters if p.intent is not Intent.OUT)
        return {name: self.counterexample.arguments[name] for name in read}

    @property
    def extent(self) -> str:
        sizes = f", at every size up to {self.covered}" if self.signature.sizes else ""
        return f"{self.tried} inputs{sizes * (self.covered >= 0)}"

    def __str__(self) -> str:
        pair, sense = (
            " and ".join(self.names),
            "over the reals" if self.over_reals else "bit for bit",
        )
        if found := self.counterexample:
            shown = {**found.sizes, **self.inputs()}
            lines = [f"different: {found.difference}"]
            lines += [f"{name} = {_spelt(value)}" for name, value in shown.items()]
            lines.append(f"replayed in {found.replayed}")
        elif self.status == PROVED:
            lines = [f"proved: {pair} agree {sense} for all sizes, and fail alike"]
        else:
            lines = [f"undecided: {pair} agree {sense} on {self.extent}"]
        return "\n  ".join([*lines, *self.notes])

    def to_dict(self) -> dict[str, Any]:
        found = self.counterexample
        return {
            "schema": SCHEMA,
            "kernels": list(self.names),
            "verdict": self.status,
            "over": "reals" if self.over_reals else "bits",
            "sizes_tried_up_to": self.covered if self.status == UNDECIDED else None,
            "counterexample": found
            and {
                "sizes": dict(found.sizes),
                "arguments": {name: _spelt(value) for name, value in self.inputs().items()},
                "difference": found.difference,
                "replayed": found.replayed,
            },
            "notes": list(self.notes),
        }


def _spelt(value: Any) -> str:
    return repr(np.asarray(value).tolist())


def decide(
    first: ir.Function,
    second: ir.Function,
    search: Search,
    when: Expr | None = None,
    open_in: Sequence[str] = (),
) -> Verdict:
    """`when` is a condition on the sizes of the first, which the search also keeps to.

    If their bits may differ in ways that the IR leaves open, no proof about the IR settles it.
    """
    verdict = Verdict(search.names, first.signature, search.over_reals, DIFFERENT)
    if search.over_reals:
        verdict = replace(verdict, notes=("this compares the algorithms, and not their rounding",))
    opaque = foreign_in(first) or foreign_in(second)
    obstacle = obstacle_in(first) or obstacle_in(second)
    is_provable = not (opaque or obstacle or open_in)
    proofs = prove(first, second, search.over_reals, when) if is_provable else repeat(Proof())
    if is_provable and not search.compares_failures:
        proofs = prove_values(first, second)
    # Searches and proofs take turns, the cheap ones first.
    for rounds in _ROUNDS:
        if found := search.further(rounds) or (search.beyond() if rounds > 1 else None):
            return replace(verdict, counterexample=found)
        if (proof := next(proofs)).holds:
            notes = [IF_BOTH_END] * proof.may_not_end
            is_fast = first.fast and second.fast and not search.over_reals
            notes += ["as written: fast numerics may reorder either"] * is_fast
            return replace(verdict, status=PROVED, notes=(*verdict.notes, *notes), by=proof.by)
    for doubt in reversed(proof.doubts[-_MODEL_LIMIT:]):
        with suppress(NoSample):
            if (call := call_in(doubt)) and (found := search.confirmed(*call)):
                return replace(verdict, counterexample=found)
    notes = ["only one has fast numerics, which may change its rounding"] * (
        first.fast != second.fast and not search.over_reals
    )
    if open_in:
        notes.append(f"their bits depend on {' and on '.join(open_in)}; try --reals")
    notes += [f"{opaque.name} is foreign, and its Python body stood for it"] if opaque else []
    notes += [f"no proof was tried, since {obstacle.reason}"] if obstacle else []
    verdict = replace(verdict, notes=(*verdict.notes, *notes))
    return replace(verdict, status=UNDECIDED, covered=search.covered, tried=search.tried)
