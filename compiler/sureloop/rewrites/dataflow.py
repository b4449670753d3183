"""Validates fusion, forwarding, contraction, changes of layout and privatisation.

The new code computes what the old does if:

1. each statement that is kept runs once for each of its old iterations, and computes the same;
2. each forwarded load had the value that stands in for it, and no deleted store could fail;
3. two accesses to one cell keep their order, if either is a store;
4. each array's storage keeps its cells apart;
5. nothing moves past a check, a jump or a call.
"""

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block
from sureloop.polyhedral.affine import equal, is_affine, points
from sureloop.polyhedral.dependences import primes
from sureloop.polyhedral.sets import NONE
from sureloop.rewrites.definitions import check_definition
from sureloop.rewrites.matching import Copy, Matching, match
from sureloop.rewrites.order import check_order, moved_among
from sureloop.rewrites.proposals import require
from sureloop.rewrites.sites import Instance, Scope, Site, are_equal, is_pure
from sureloop.rewrites.storage import check_storage


def validate_dataflow(before: Block, after: Block) -> None:
    """Raises Rejected."""
    found = match(before, after)
    require(not found.problems, "".join(found.problems[:1]))
    require(len(found.kept) == len(found.pairs), "a statement is repeated")
    for site, old in found.pairs.items():
        _check_iterations(site, old)
        _check_controls(site, old, found)
    for site in found.old.sites:
        if site not in found.kept:
            _check_deleted(site, found)
    for site in found.new.sites:
        if site not in found.pairs and not site.affine_test:
            _check_copy(
                site, [copy for copy in found.copies if copy.definition.writer.site is site]
            )
    for definition in found.forwarded:
        check_definition(definition, is_in_bounds=True)
    for copy in found.copies:
        check_definition(copy.definition, is_in_bounds=False)
    homes = {accesses[0].storage for accesses in found.accesses.values()}
    require(len(homes) == len(found.accesses), "two arrays share their storage")
    for storage, accesses in found.accesses.items():
        check_storage(storage, accesses)
        check_order(storage.array.name, accesses)
    pairs = [(old, Instance(site)) for site, old in found.pairs.items()]
    barriers = [pair for pair in pairs if pair[0].site.is_barrier]
    is_kept = not barriers or not moved_among(pairs, barriers)
    require(is_kept, "a statement moves past a check, a jump or a call")


def _check_iterations(site: Site, old: Instance) -> None:
    problem, left = (
        "a statement runs in other iterations",
        {o.index: o for o in site.scope.all_loops},
    )
    for loop in old.site.scope.all_loops:
        index, start = old.index(loop), old.value(loop.start)
        if not isinstance(index, ir.Var) or not (own := left.pop(index, None)):
            require(loop.runs_once and are_equal(index, start), problem)
            continue
        is_same_stop = own.stop and loop.stop and are_equal(own.stop, old.value(loop.stop))
        require(
            are_equal(own.start, start) and (is_same_stop or own.stop is loop.stop is None), problem
        )
        require(own.is_serial or not loop.is_serial, "a loop is said to be parallel")
    require(not left, problem)


def _check_controls(site: Site, old: Instance, found: Matching) -> None:
    """Only the nearest, as that one's own are checked too. A new branch must always be taken."""
    nearest = None
    for control, side in site.scope.controls:
        if control in found.pairs:
            nearest = found.pairs[control], side
        else:
            test, loops = control.affine_test, Scope(site.scope.all_loops)
            require(test and loops.domain <= points(test, side == 0), "a statement may be skipped")
    is_same = old.site.scope.controls[-1:] == (((nearest[0].site, nearest[1]),) if nearest else ())
    if is_same and nearest:
        around = nearest[0].site.scope.loops
        is_same = all(are_equal(nearest[0].index(loop), old.index(loop)) for loop in around)
    require(is_same, "a statement moves into or out of a branch")


def _check_deleted(site: Site, found: Matching) -> None:
    store = site.statement
    require(isinstance(store, ir.Store), "a statement is left out")
    assert isinstance(store, ir.Store)
    storage, name = found.old.storage(store.target.array, site), store.target.array.name
    require(storage.scope and storage not in found.accesses, f"a store to {name} is left out")
    guards = (
        e.guard for e in walk.subexpressions(store.target, store.value) if isinstance(e, ir.Op)
    )
    require(not any(guard and guard.raises for guard in guards), "a run-time check is left out")


def _check_copy(site: Site, copies: list[Copy]) -> None:
    """A new store may only save a cell that the old code surely reads, which therefore exists."""
    store, scope, used = site.statement, site.scope, NONE
    require(isinstance(store, ir.Store) and copies, "a statement is added")
    assert isinstance(store, ir.Store) and isinstance(store.value, ir.Load)
    own = copies[0].definition.own_loops
    is_whole = store.target.indices == tuple(loop.index for loop in own) and all(
        loop.start == build.ZERO and loop.stop and are_equal(loop.stop, length)
        for loop, length in zip(own, store.target.array.shape, strict=True)
    )
    require(is_whole and is_pure(*store.value.indices), "a copy does not fill its array")
    for found in (copy.definition for copy in copies if copy.is_certain):
        reader = found.within.scope
        inner = primes(tuple(var for var in reader.depths if var not in scope.depths))
        ends = [
            loop.stop or store.value for loop in reader.all_loops[len(scope.all_loops) - len(own) :]
        ]
        if reader.controls == scope.controls and is_affine(*found.indices, *ends):
            indices = [walk.substitute(index, inner) for index in found.indices]
            reads = reader.domain.rename(inner) & equal(store.target.indices, indices)
            used |= reads.for_some(inner.values())
    require(scope.domain <= used, "a copy reads a cell that may not exist")
