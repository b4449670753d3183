"""The questions that validators ask. Each raises Rejected, or OutOfBudget if Z3 gives up."""

from collections.abc import Collection, Sequence

from sureloop.check.refinement.execution import RUNNING, STATUS, Access, Run, Symbols
from sureloop.check.refinement.simulation import Hints, Simulation
from sureloop.check.refinement.solver import Term
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.loops import in_range, loops_in, perfect_nest
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.origins import head_of
from sureloop.rewrites.proposals import require

NO_HINTS = Hints()


def shared_arrays(block: Block) -> list[ir.Array]:
    """Those that it writes and does not declare."""
    own = set(walk.declared_arrays(block))
    return [array for array in walk.written_arrays(block) if array not in own]


def require_same(
    old: Block, new: Block, known: Sequence[Expr] = (), hints: Hints = NO_HINTS
) -> Simulation:
    """With every loop in order, both fail, or both leave the same arrays and end in one way."""
    both = Simulation(known, hints)
    both.run((both.old, old, "true"), (both.new, new, "true"))
    both.settle()
    symbols, arrays = both.symbols, dict.fromkeys(shared_arrays(old) + shared_arrays(new))
    symbols.require(symbols.test("=", both.old[STATUS], both.new[STATUS]), "it may end another way")
    for array in arrays:
        is_same = symbols.test("=", both.old[array], both.new[array])
        symbols.require(symbols.any(both.old.has_failed, is_same), f"{array.name} may differ")
    return both


def require_same_statements(old: Block, new: Block) -> None:
    """For a pass that puts one statement in the place of another, with no loop in either."""
    require(len(old) == len(new), "a statement is added or left out")
    for one, other in (pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]):
        if head_of(one) == head_of(other):
            for blocks in zip(walk.blocks(one), walk.blocks(other), strict=True):
                require_same_statements(*blocks)
        else:
            require(not walk.contains_loop((one, other)), "a loop is changed")
            require_same((one,), (other,))


def require_same_tasks(
    old: ir.For, new: ir.For, known: Sequence[Expr] = (), hints: Hints = NO_HINTS
) -> None:
    """The same, for nests whose iterations are independent, as the new one's must still be."""
    both = require_same((old,), (new,), known, hints)
    symbols, written = both.symbols, shared_arrays((new,))
    tags = {loop.identity: (loop.tag.mode, loop.reductions) for loop in loops_in((old,), *ir.Mode)}
    for loop in loops_in((new,), *ir.Mode):
        is_kept = tags.get(loop.identity) == (loop.tag.mode, loop.reductions)
        require(is_kept or loop.tag.mode is ir.Mode.SERIAL, "a loop is said to be parallel")

    def is_old(access: Access) -> bool:
        olds = (o for o in both.old.accesses if o.task == access.task and o.writes >= access.writes)
        meets = (_meet(symbols, access, old) for old in olds if old.array is access.array)
        return symbols.proves(symbols.implies(access.happens, symbols.any(*meets)))

    if arrays := {a.array: 0 for a in both.new.accesses if a.array in written and not is_old(a)}:
        require_apart(perfect_nest(new), arrays, known)


def require_apart(
    loops: Sequence[ir.For],
    arrays: Collection[ir.Array],
    known: Sequence[Expr],
    counters: Sequence[ir.Array] = (),
) -> None:
    """Unless it fails, no iteration of the nest writes a cell of the arrays that another touches.

    With one loop, it helps that some of the scalars `counters` never fall.
    """
    both, body = Simulation(known, Hints(counters=counters)), loops[-1].body
    symbols, runs = both.symbols, [Run(both.symbols), Run(both.symbols)]
    for run in runs:
        run.state |= {loop.index: symbols.fresh() for loop in loops}
        run.forget(walk.written_arrays(body))
        symbols.assume(symbols.all(*(run.aside().holds(in_range(loop)) for loop in loops)))
    (early, late), start = runs, runs[0].branch()
    symbols.assume(symbols.any(*(symbols.test("<", early[o.index], late[o.index]) for o in loops)))
    both.run((early, body, "true"))
    both.claim(both.rises(start, early))
    both.grant(both.rises(early, late))
    both.run((late, body, "true"))
    both.settle()
    for array in arrays:
        first, second = ([*dict.fromkeys(a for a in r.accesses if a.array is array)] for r in runs)
        meets = (_meet(symbols, a, b) for a in first for b in second if a.writes or b.writes)
        are_apart = symbols.any(early.has_failed, symbols.negate(symbols.any(*meets)))
        symbols.require(are_apart, f"iterations may meet in {array.name}")


def require_safe(block: Block, known: Sequence[Expr], sure: Block = ()) -> None:
    """Whatever the arrays hold that `sure` writes, which is known to be safe from the start."""
    both = Simulation(known, NO_HINTS)
    both.run((both.old, sure, "true"))
    both.new.forget(walk.written_arrays(sure))
    both.new.state[STATUS] = RUNNING
    both.run((both.new, block, "true"))
    both.settle()


def _meet(symbols: Symbols, one: Access, other: Access) -> Term:
    axes = zip(one.indices, other.indices, strict=True)
    return symbols.all(one.happens, other.happens, *(symbols.test("=", a, b) for a, b in axes))
