"""Runs two blocks together, and relates their loops by induction.

Loops with one index advance in step. Their invariants are guessed, and those that Z3 cannot keep
are dropped, as in Houdini. The guesses are that both runs have the same status and arrays, that a
counter never falls, and that the hints hold and are safe. A wrong hint can only lose a proof.

The old block is known to be safe, so whatever it needs is a fact. The new one's needs are claims.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from sureloop.check.refinement.execution import FAILED, RUNNING, STATUS, Loop, Run, Symbols
from sureloop.check.refinement.solver import Term
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.rewrites.proposals import require


@dataclass(frozen=True)
class Hints:
    """After `ghost`, which has no loop, the new run's arrays would be the old one's.

    The new run keeps `claim`. An old index is the new one plus its shift.
    """

    ghost: Block = ()
    claim: Expr = build.TRUE
    shifts: Mapping[object, Expr] = field(default_factory=dict)
    counters: Sequence[ir.Array] = ()
    is_flat: bool = False  # the layout has been lowered


class _Entered(NamedTuple):
    """Every range counts as the new loop's index does."""

    run: Run
    loop: Loop
    path: Term
    start: Term
    stop: Term
    shift: Term
    written: list[ir.Array]


class Simulation:
    def __init__(self, known: Sequence[Expr], hints: Hints) -> None:
        self.symbols, self.hints = Symbols(hints.is_flat), hints
        self.old, self.new = Run(self.symbols), Run(self.symbols)
        self.context = "true"  # the guesses so far; no later one may help to prove an earlier
        self.inside = "true"  # that each loop around has the iteration that is being run
        self.owed: dict[Term, list[Term]] = {}
        self.flags: dict[object, Term] = {}
        for fact in known:
            self.symbols.assume(self.old.aside().holds(fact))

    def run(self, *parts: tuple[Run, Block, Term]) -> None:
        """One block, or the old and then the new."""
        own = [{s.identity for s in walk.statements(b) if isinstance(s, Loop)} for _, b, _ in parts]

        def shared(run: Run, block: Block, path: Term) -> Iterator[tuple[Run, Loop, Term]]:
            for loop, at in run.block(block, path):
                if len(own) == 2 and all(loop.identity in each for each in own):
                    yield run, loop, at
                else:
                    self.loops((run, loop, at))

        old, *new = (shared(*part) for part in parts)
        for first in old:
            second = next(new[0], None)
            require(second and second[1].identity is first[1].identity, "loops change their order")
            self.loops(first, second or first)
        require(not new or not next(new[0], None), "a loop is repeated")

    def enter(self, run: Run, loop: Loop, path: Term) -> _Entered:
        symbols, shift = self.symbols, self.hints.shifts.get(loop.identity)
        written = [*walk.written_arrays(loop.body)]
        written = [array for array in written if array not in walk.declared_arrays(loop.body)]
        written += [STATUS] * bool(walk.can_fail(loop.body) or walk.escaping_labels(loop.body))
        if isinstance(loop, ir.Forever):
            return _Entered(run, loop, run.running(path), "0", str(1 << 80), "0", written)
        start, stop = run.value(loop.start, path), run.value(loop.stop, path)
        if run.needs is self.old.needs and loop.tag.mode is ir.Mode.SERIAL:
            # What the first iteration needs may allow a load that the new block makes earlier.
            (first := run.branch()).state[loop.index] = start
            self.run((first, loop.body, symbols.all(path, symbols.test("<", start, stop))))
        by = run.aside().value(shift) if shift and run.needs is self.old.needs else "0"
        start, stop = (
            end if by == "0" else symbols.apply("Int", "-", end, by) for end in (start, stop)
        )
        return _Entered(run, loop, run.running(path), start, stop, by, written)

    def loops(self, *parts: tuple[Run, Loop, Term]) -> None:
        symbols, loops = self.symbols, [self.enter(*part) for part in parts]
        low = reduce(
            lambda a, b: symbols.choose(symbols.test("<=", a, b), a, b), (o.start for o in loops)
        )
        high = reduce(
            lambda a, b: symbols.choose(symbols.test("<=", b, a), a, b),
            (o.stop for o in loops),
            low,
        )
        key, turn, entry = object(), symbols.fresh(), [o.run.branch() for o in loops]
        self.claim(self.invariants(key, loops, low))

        self.skip(loops, entry)
        outer, self.inside = self.inside, symbols.all(self.inside, symbols.between(low, turn, high))
        self.grant(self.rises(entry[0], loops[0].run) | self.invariants(key, loops, turn))
        head = loops[0].run.branch()
        for each in loops:
            is_task = isinstance(each.loop, ir.For) and each.loop.tag.mode is not ir.Mode.SERIAL
            each.run.task += (turn,) * is_task
        paths = (symbols.all(o.path, symbols.between(o.start, turn, o.stop)) for o in loops)
        self.run(*((o.run, o.loop.body, path) for o, path in zip(loops, paths, strict=True)))
        self.claim(self.invariants(key, loops, symbols.apply("Int", "+", turn, "1")))
        self.claim(self.rises(head, end := loops[0].run.branch()))

        self.skip(loops, entry)
        self.grant(self.rises(end, loops[0].run))
        self.inside = outer
        self.grant(self.rises(entry[0], loops[0].run) | self.invariants(key, loops, high))

    def skip(self, loops: list[_Entered], entry: list[Run]) -> None:
        """To the state after any number of iterations."""
        symbols = self.symbols
        for each, before in zip(loops, entry, strict=True):
            each.run.state, each.run.task = dict(before.state), before.task
            each.run.forget(
                each.written, symbols.all(each.path, symbols.test("<", each.start, each.stop))
            )
            ways = (
                RUNNING,
                before[STATUS],
                *map(symbols.label, walk.escaping_labels(each.loop.body)),
            )
            ways += (FAILED,) * walk.can_fail(each.loop.body)
            symbols.assume(symbols.any(*(symbols.test("=", each.run[STATUS], way) for way in ways)))

    def rises(self, before: Run, after: Run) -> dict[object, Term]:
        """A failure lasts, too."""
        lasts = {STATUS: self.symbols.implies(before.has_failed, after.has_failed)}
        rises = {c: self.symbols.test("<=", before[c], after[c]) for c in self.hints.counters}
        return dict([*rises.items(), *lasts.items()]) if rises else {}

    def invariants(self, key: object, loops: list[_Entered], turn: Term) -> dict[object, Term]:
        """It also gives each loop's index its value."""
        symbols = self.symbols
        for each in (each for each in loops if isinstance(each.loop, ir.For)):
            index = turn if each.shift == "0" else symbols.apply("Int", "+", turn, each.shift)
            each.run.state[each.loop.index] = index  # type: ignore[union-attr]
        if len(loops) == 1:
            return {}
        (old, new), ghost = (each.run for each in loops), self.ghost(loops[1].run)
        arrays = [a for a in dict.fromkeys(loops[0].written + loops[1].written) if a is not STATUS]
        alike = [symbols.test("=", old[a], other[a]) for a in arrays for other in (new, ghost)]
        alike += new.aside().holds(self.hints.claim), symbols.all(*ghost.needs)
        is_live = symbols.all(symbols.any(*(o.path for o in loops)), symbols.negate(old.has_failed))
        guesses = [symbols.implies(is_live, claim) for claim in alike]
        guesses.append(symbols.test("=", old[STATUS], new[STATUS]))
        guesses.append(symbols.any(old.has_failed, guesses[-1]))
        return {(key, number): guess for number, guess in enumerate(guesses)}

    def ghost(self, run: Run) -> Run:
        require(not list((copy := run.aside()).block(self.hints.ghost)), "a hint has a loop")
        return copy

    def agree(self, arrays: Iterable[ir.Array]) -> Term:
        return self.symbols.all(*(self.symbols.test("=", self.old[a], self.new[a]) for a in arrays))

    def flag(self, key: object) -> Term:
        return self.flags.get(key) or self.flags.setdefault(key, self.symbols.fresh("Bool"))

    def claim(self, guesses: Mapping[object, Term]) -> None:
        for key, guess in guesses.items():
            claim = self.symbols.implies(self.symbols.all(self.context, self.inside), guess)
            self.owed.setdefault(self.flag(key), []).append(claim)

    def grant(self, guesses: Mapping[object, Term]) -> None:
        symbols = self.symbols
        facts = (
            symbols.implies(symbols.all(self.flag(k), self.inside), g) for k, g in guesses.items()
        )
        self.context = symbols.all(self.context, *facts)

    def settle(self) -> None:
        """Afterwards the solver knows the guesses that hold."""
        symbols, kept = self.symbols, dict(self.owed)
        symbols.assume(symbols.all(*self.old.needs))

        def are_kept(*flags: Term) -> bool:
            claims = (claim for flag in flags for claim in self.owed[flag])
            return symbols.proves(symbols.implies(symbols.all(*kept), symbols.all(*claims)))

        while wrong := [flag for flag in kept if not are_kept(flag)]:
            kept = {flag: kept[flag] for flag in kept if flag not in wrong}
        symbols.assume(symbols.all(self.context, *kept))
        symbols.require(symbols.all(*self.new.needs), "a cell may not exist, or a divisor may be 0")
