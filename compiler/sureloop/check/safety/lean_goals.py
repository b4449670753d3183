"""States an obligation in Lean, so that a user's own proof can remove a guard that stays."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sureloop.build.lean import LeanMissing, find_lean
from sureloop.check.safety import terms
from sureloop.check.safety.terms import Lemma, Obligation, Path, Symbol
from sureloop.errors import refusal
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

_NODE_LIMIT = 2000
_INFIX = {"add": "+", "sub": "-", "mul": "*", "both": "∧", "either": "∨"}
_INFIX |= {"lt": "<", "le": "≤", "gt": ">", "ge": "≥", "eq": "=", "ne": "≠"}
_BITS = {"and": "&&&", "or": "|||", "xor": "^^^"}
_FORMS = {
    **{"neg": "(-{})", "not": "(¬{})", "abs": "(({}).natAbs : Int)", "sign": "(Int.sign {})"},
    **{"min": "(min {} {})", "max": "(max {} {})", "select": "(if {} then {} else {})"},
    **{"floordiv": "(Int.fdiv {} {})", "mod": "(Int.fmod {} {})", "pow": "({} ^ ({}).toNat)"},
    **{"shl": "({} * 2 ^ ({}).toNat)", "shr": "({} / 2 ^ ({}).toNat)"},
}


@dataclass(frozen=True)
class Goal:
    """Its name comes from its text, so a proof of another statement never counts for it."""

    guard: ir.Guard
    variables: tuple[str, ...]
    hypotheses: tuple[str, ...]
    conclusion: str

    @property
    def statement(self) -> str:
        body = " → ".join([*self.hypotheses, self.conclusion])
        return f"∀ {' '.join(self.variables)}, {body}" if self.variables else body

    @property
    def name(self) -> str:
        return f"{self.guard.kind}_{hashlib.sha256(self.statement.encode()).hexdigest()[:8]}"

    @property
    def theorem(self) -> str:
        at, claim = self.guard.position, re.sub(r"[^ -~]", "?", self.guard.claim)
        known = (
            f"\n    (_h{number} : {_bare(text)})" for number, text in enumerate(self.hypotheses, 1)
        )
        head = f"theorem {self.name} {' '.join(self.variables)}{''.join(known)}"
        return (
            f"-- line {at.line}: {claim}\n{head} :\n    {_bare(self.conclusion)} := by\n  sorry\n"
        )


def goal_of(obligation: Obligation) -> Goal | None:
    """None if it is about floats, or is too large. It assumes no invariant and no other assert."""
    goal, ranges = obligation.goal, list[Expr]()
    known = [part for each in (*_conditions(obligation.path), *goal.facts) for part in _parts(each)]
    known = [each for each in known if not any(isinstance(s, Lemma) for s in terms.symbols(each))]
    known = _bearing_on(goal.term, known)
    if isinstance(goal.term, Symbol) or sum(map(walk.size, (goal.term, *known))) > _NODE_LIMIT:
        return None
    names, counts = dict[Symbol, str](), Counter[str]()
    for symbol in terms.symbols(goal.term, *known):
        stem = re.sub(r"^\d|\W", "_", symbol.name, flags=re.ASCII)
        counts[stem] += 1
        names[symbol] = f"{stem}_{counts[stem]}"  # so that none is a keyword
        ranges += [] if symbol.type.is_bool else [terms.inside(symbol, *symbol.range)]
    variables = (f"({name} : {'Bool' if s.type.is_bool else 'Int'})" for s, name in names.items())
    try:
        *hypotheses, conclusion = (_text(each, names) for each in (*ranges, *known, goal.term))
    except KeyError:  # an operation that has no spelling
        return None
    return Goal(obligation.guard, tuple(variables), tuple(dict.fromkeys(hypotheses)), conclusion)


def proved_by_user(function: ir.Function, obligations: Iterable[Obligation]) -> set[ir.Guard]:
    """The guards for all of whose obligations the function's file has a theorem."""
    if not (file := function.proofs):
        return set()
    named, goals = (
        set(re.findall(r"\btheorem\s+(\w+)", file.text)),
        dict[ir.Guard, list[Goal | None]](),
    )
    for obligation in obligations:
        goals.setdefault(obligation.guard, []).append(goal_of(obligation))
    proved = {
        g: own for g, own in goals.items() if all(each and each.name in named for each in own)
    }
    used = {goal.name: goal.statement for own in proved.values() for goal in own if goal}
    if not used:
        return set()
    uses = "".join(f"theorem Sureloop.{n} : {text} := _root_.{n}\n" for n, text in used.items())
    try:
        verdict = find_lean().check(f"{file.text}\n{uses}")
    except LeanMissing as missing:
        message = f"{file.name} needs Lean: {missing}"
        raise refusal(
            "proof", message, function.position, "install it, or remove proofs="
        ) from None
    if not verdict.accepted:
        message = f"Lean does not accept {file.name}: {verdict.messages[0]}"
        raise refusal("proof", message, function.position, "correct that theorem, or remove it")
    return set(proved)


def _bare(condition: str) -> str:
    """Each is in brackets, unless it is a constant."""
    return condition.removeprefix("(").removesuffix(")")


def _conditions(path: Path | None) -> Iterator[Expr]:
    steps = []
    while path:
        steps.append(() if path.is_assert else path.conditions)
        path = path.parent
    return (condition for own in reversed(steps) for condition in own)


def _parts(condition: Expr) -> Iterator[Expr]:
    if isinstance(condition, ir.Op) and condition.name == "both":
        yield from (part for operand in condition.args for part in _parts(operand))
    elif condition != build.TRUE:
        yield condition


def _bearing_on(goal: Expr, known: list[Expr]) -> list[Expr]:
    """So that an edit elsewhere leaves the statement as it is."""
    symbols, count = set(terms.symbols(goal)), 0
    while count < (count := len(symbols)):
        linked = (each for each in known if not symbols.isdisjoint(terms.symbols(each)))
        symbols |= set(terms.symbols(*linked))
    return [each for each in known if not symbols.isdisjoint(terms.symbols(each))]


def _text(term: Expr, names: dict[Symbol, str]) -> str:
    if isinstance(term, Symbol):
        return f"({names[term]} = true)" if term.type.is_bool else names[term]
    if isinstance(term, ir.Const):
        return str(term.value) if term.type.is_bool else f"({term.value} : Int)"
    assert isinstance(term, ir.Op)
    args = [_text(operand, names) for operand in term.args]
    if term.name in ("floordiv", "mod") and (build.constant_of(term.args[1]) or 0) > 0:
        return f"({args[0]} {'/' if term.name == 'floordiv' else '%'} {args[1]})"
    if term.name in _BITS and all(terms.interval(operand)[0] >= 0 for operand in term.args):
        return f"((({args[0]}).toNat {_BITS[term.name]} ({args[1]}).toNat : Nat) : Int)"
    if term.name in _BITS:
        return f"(BitVec.ofInt 128 {args[0]} {_BITS[term.name]} BitVec.ofInt 128 {args[1]}).toInt"
    if term.name in _INFIX:
        # Beside another integer, a numeral needs no type.
        if sum(isinstance(operand, ir.Const) for operand in term.args) == 1:
            args = [re.sub(r"^\((\d+) : Int\)$", r"\1", text) for text in args]
        return f"({args[0]} {_INFIX[term.name]} {args[1]})"
    return _FORMS[term.name].format(*args)
