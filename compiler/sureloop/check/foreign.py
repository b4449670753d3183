"""The facts of foreign code, and of what rests on it. None is proved."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from sureloop.check.facts import Fact
from sureloop.check.ledger import Entry, weakest
from sureloop.ir import nodes as ir
from sureloop.language.annotations import Intent

_CLAIMS = {
    "bounds": "touches only its arguments' cells",
    "init": "writes every output",
    "foreign": "agrees with the Python body",
}


@dataclass(frozen=True)
class Trial:
    """What running the code showed. If it is refuted, `remark` says how."""

    status: str = "assumed"
    remark: str = "it was not run"
    witness: tuple[tuple[str, int], ...] = ()
    notes: tuple[str, ...] = ()


def foreign_facts(function: ir.Function, trial: Trial) -> list[Fact]:
    assert function.foreign
    symbol, at = function.foreign.symbol, function.position
    if function.foreign.is_routine:
        claim = f"the runtime's {function.name} is right; it is trusted, and not proved"
        return [Fact("foreign", "assumed", "type", claim, at)]
    if trial.status == "refuted":
        claim, fix = f"{symbol} {_CLAIMS['foreign']}", f"correct {symbol}"
        fix += ', or allow other rounding with numerics="fast"' * ("Python gives" in trial.remark)
        fact = Fact("foreign", "refuted", "run", claim, at, "foreign", dict(trial.witness), fix)
        return [replace(fact, fault=trial.remark, notes=trial.notes)]
    facts = [
        Fact(kind, trial.status, "run", f"{symbol} {claim}; {trial.remark}", at)
        for kind, claim in _CLAIMS.items()
    ]
    rounding = Fact("numerics", "assumed", "type", f"{symbol} may round in other ways", at)
    return facts + [rounding] * (not function.foreign.is_exact and not function.fast)


def resting_on(facts: Iterable[Fact], reached: Mapping[ir.Function, Entry]) -> list[Fact]:
    """A caller's proofs take it that foreign code fills its outputs, and keeps indices in range."""
    bases = [fact for entry in reached.values() for fact in entry.facts if fact.kind in _CLAIMS]
    arrays = (array for function in reached for array in function.arrays)
    makes_indices = any(a.bound is not None and a.intent is not Intent.IN for a in arrays)

    def weakened(fact: Fact) -> Fact:
        if not bases or fact.status != "proved" or not (fact.kind == "init" or makes_indices):
            return fact
        status = "tested" if weakest(bases) == "tested" else "assumed"
        rests_on = *fact.rests_on, *(base.id for base in bases)
        return replace(fact, status=status, by="call", rests_on=rests_on, checked_by=())

    return list(map(weakened, facts))
