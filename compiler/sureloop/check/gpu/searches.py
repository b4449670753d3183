"""Validates the reading of a loop as a search for the best so far, such as an argmin.

Threads look for the winner, and the source's body then runs once, there. That is right if:

1. the search compares a term that depends on no earlier iteration;
2. an iteration that it does not take changes nothing, and one that it takes has that term;
3. an iteration that it takes leaves the same scalars, whatever they held.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sureloop.check.gpu.registers import Held, with_moves
from sureloop.check.gpu.scans import require_plain
from sureloop.check.refinement.claims import shared_arrays
from sureloop.check.refinement.simulation import Hints, Simulation
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import in_range
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import INT
from sureloop.rewrites.proposals import require


@dataclass(frozen=True)
class Search:
    """`loop` only keeps the least or greatest term in `best`, and its index in `mark`."""

    source: ir.For
    loop: ir.For
    held: tuple[Held, ...]
    best: ir.Array
    mark: ir.Array
    combine: str
    first_wins: bool

    @property
    def no_mark(self) -> Expr:
        """No iteration has this index, and any that has one wins a tie against it."""
        return self.loop.stop if self.first_wins else build.add(self.loop.start, -1)

    def choice(self, term: Expr) -> ir.If:
        """The one statement of the loop that mentions either scalar."""
        best, order = ir.Load(self.best), "l" if self.combine.startswith("min") else "g"
        wins = build.compare(order + "et"[self.first_wins], term, best)
        if self.combine.endswith("imum"):
            is_first_nan = build.compare("ne", term, term), build.compare("eq", best, best)
            wins = build.any_of([wins, build.all_of(is_first_nan)])
        return ir.If(wins, (ir.Store(best, term), ir.Store(ir.Load(self.mark), self.loop.index)))


def validate_search(source: ir.For, known: Sequence[Expr], search: Search) -> None:
    """Raises Rejected."""
    require_plain(source, search.loop)
    body, shared = with_moves(search.held, search.loop.body), shared_arrays(source.body)
    is_quiet = not walk.can_fail(source.body + body) and not any(array.shape for array in shared)
    is_quiet &= set(shared_arrays(body)) == {search.best, search.mark}
    require(is_quiet and search.source == source, "a search has effects")
    _require_form(search, body, shared)
    finding = ir.Store(ir.Load(search.mark), search.no_mark), *body
    is_taken = build.compare("ne", ir.Load(search.mark), search.no_mark)

    both = Simulation([*known, in_range(source)], Hints())
    both.run((both.old, source.body, "true"), (both.new, finding, "true"))
    both.settle()
    symbols = both.symbols
    is_idle = symbols.all(*(symbols.test("=", both.old[a], symbols.at_first(a)) for a in shared))
    symbols.require(symbols.any(both.new.holds(is_taken), is_idle), "a loser has effects")
    symbols.require(both.agree([search.best]), "the search keeps another term")

    kept = replace(search.best, intent=None)
    finding = (
        ir.Store(ir.Load(kept), ir.Load(search.best)),
        *walk.replace_arrays(finding, {search.best: kept}),
    )
    both = Simulation([*known, in_range(source)], Hints())
    both.new.forget(shared)
    both.run(*((run, (*finding, *source.body), "true") for run in (both.old, both.new)))
    both.settle()
    symbols = both.symbols
    are_taken = symbols.all(both.old.holds(is_taken), both.new.holds(is_taken))
    symbols.require(
        symbols.implies(are_taken, both.agree(shared)), "an earlier winner leaves a trace"
    )


def _require_form(search: Search, body: Block, shared: list[ir.Array]) -> None:
    orders = ["min", "max", *["minimum", "maximum"] * search.first_wins]
    # Otherwise `no_mark` lies before the start.
    has_room = search.first_wins or build.constant_of(search.loop.start) not in (None, INT.lowest)
    require(search.combine in orders and has_room, "a search's order is unknown")
    inside, best = list(walk.statements(body)), ir.Load(search.best)
    term = next(s.value for s in inside if isinstance(s, ir.Store) and s.target == best)
    choice, loops = search.choice(term), (s for s in inside if isinstance(s, ir.For | ir.Forever))
    require(
        inside.count(choice) == 1 and choice not in walk.statements(loops),
        "a search has another test",
    )
    rest = walk.rewrite_statements(body, lambda s: (ir.If(term, ()) if s == choice else s,))
    used = {cell.array for cell in walk.cells(rest)}
    require(used.isdisjoint([*shared, search.mark]), "a term depends on the search")
