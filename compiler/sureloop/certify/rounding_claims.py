"""A certificate's bounds on rounding, as Lean's theorems and as a ledger's sentences."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from sureloop.certify.certificate import Certificate
from sureloop.certify.lean_programs import Printer, comment, listed
from sureloop.certify.program import Buffer, Store
from sureloop.certify.rounding import ROUNDED, Analysis, Budget, Iterations, Polynomial, Unbounded
from sureloop.errors import Position
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.printer import show


@dataclass(frozen=True)
class Output:
    """A float array that a kernel sums into, or whose bits it leaves open."""

    buffer: Buffer
    position: Position | None
    outcome: Budget | Unbounded


class Bounds:
    """Of a certificate of a whole kernel, whose `sizes` are never negative."""

    def __init__(self, certificate: Certificate, sizes: Collection[ir.Var]) -> None:
        self.sizes = sizes
        self.analysis = Analysis(certificate.source, certificate.reorders)
        self.outputs = [
            output
            for buffer in certificate.floats
            if buffer in self.analysis.stores and (output := self._output(buffer))
        ]

    def _output(self, buffer: Buffer) -> Output | None:
        is_loose = buffer in self.analysis.loose_buffers
        position = self.analysis.stores[buffer][-1].store.position
        try:
            budget = self.analysis.budget(buffer)
        except Unbounded as reason:
            return Output(buffer, position, reason) if is_loose else None
        is_of_note = budget.roundings if is_loose else any(budget.roundings)
        return Output(buffer, position, budget) if is_of_note else None

    def theorems(self, printer: Printer) -> Iterator[str]:
        """The printer has met the whole kernel."""
        bounded = [(o.buffer, o.outcome) for o in self.outputs if isinstance(o.outcome, Budget)]
        if not bounded:
            return
        analysis, names = self.analysis, printer.operations
        meanings = listed(f".{analysis.meaning(name)}" for name in names)
        yield "def arithmetic : Arithmetic where"
        yield f"  meaning name := List.getD {meanings} name .other"
        yield f"  loose := {listed(n for name, n in names.items() if analysis.is_loose(name))}"
        counts = (self._count(count, printer) for count in analysis.counts)
        yield f"def counts : List Count := {listed(counts)}"
        fixed = sorted({b.id for b in printer.buffers} - {b.id for b in analysis.loose_buffers})
        budgets = (
            f"({buffer.id}, ⟨{_spelt(b.base)}, {_spelt(b.additions)}, {_spelt(b.before)}⟩)"
            for buffer, b in analysis.budgets.items()
        )
        yield f"def budgets : Budgets := ⟨{listed(fixed)}, {listed(budgets)}⟩ {comment('a hint')}"
        for buffer, budget in bounded:
            claim = f"kernel.Rounds arithmetic counts {buffer.id} {_spelt(budget.roundings)}"
            yield f"theorem rounds{buffer.id} : {claim} := {comment(buffer.name)}"
            yield "  budgets.rounds (by decide +kernel)"

    def _count(self, count: Iterations | Store, printer: Printer) -> str:
        if isinstance(count, Store):
            return f".writes {count.id}"
        ends = (printer.index(end, self.analysis.depths) for end in (count.start, count.stop))
        return f".iterations {' '.join(ends)}"

    def statement(self, output: Output) -> str:
        name, budget, meaning = output.buffer.name, output.outcome, self.analysis.meaning
        if isinstance(budget, Unbounded):
            return f"no bound is proved on the rounding error of {name}, since {budget}"
        results = {own.split()[-1] for own in budget.operations if meaning(own) in ROUNDED}
        type = np.finfo(np.float32 if "f32" in results else np.float64)
        magnitude = "M is the same formula with every term made positive"
        if {"mul", "div", "narrow"} & set(map(meaning, budget.operations)):
            magnitude += f", and 2^{type.minexp} added wherever one may underflow"
        given = {own.split()[0].rstrip("!") for own in budget.operations if meaning(own) == "other"}
        given |= {"divisors" for own in budget.operations if meaning(own) == "div"}
        roundings = self.formula(budget.roundings)
        clauses = [
            f"with sums in any order and multiply-adds, each cell of {name} is within "
            f"((1 + 2^{type.machep - 1})^({roundings}) - 1) M of its exact value",
            magnitude,
            *(
                f"{_terms(count)} is the most terms that line {_line(count)} adds into one cell"
                for number, count in enumerate(self.analysis.counts)
                if isinstance(count, Store) and any(number in term for term in budget.roundings)
            ),
            *[f"the exact value takes {', '.join(sorted(given))} as computed"] * bool(given),
            "this assumes finite values, no overflow and rounding to nearest",
        ]
        return "; ".join(dict.fromkeys(clauses))

    def formula(self, polynomial: Polynomial) -> str:
        terms = Counter[tuple[str, ...]]()
        for numbers, coefficient in polynomial.items():
            factors = [_factor(self.analysis.counts[number], self.sizes) for number in numbers]
            names = tuple(sorted(factor for factor in factors if isinstance(factor, str)))
            terms[names] += coefficient * prod(f for f in factors if isinstance(f, int))
        ordered = sorted((+terms).items(), key=lambda term: (-len(term[0]), term[0]))
        products = ([str(n)] * (n > 1 or not names) + list(names) for names, n in ordered)
        return " + ".join(map(" * ".join, products)) or "0"


def _factor(count: Iterations | Store, sizes: Collection[ir.Var]) -> int | str:
    if isinstance(count, Store):
        return _terms(count)
    length = build.subtract(count.stop, count.start)
    if (constant := build.constant_of(length)) is not None:
        return max(constant, 0)
    terms = build.linear_terms(length).items()
    is_natural = all(factor >= 0 and (term in sizes or term == build.ONE) for term, factor in terms)
    return show(length, nested=True) if is_natural else f"max({show(length)}, 0)"


def _line(store: Store) -> int:
    return store.position.line if store.position else 0


def _terms(store: Store) -> str:
    return f"terms{_line(store)}"


def _spelt(polynomial: Polynomial) -> str:
    return listed(map(listed, polynomial.elements()))
