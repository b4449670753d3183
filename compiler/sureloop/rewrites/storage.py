"""Checks that an array's new storage keeps each value until it is read.

Its axes may change places. An axis may become the loop around its declaration, as in array
contraction. Or each iteration of a loop may get its own array, if no value passes between them.
"""

from collections.abc import Sequence

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.accesses import cell_variables, cells_in, cells_of
from sureloop.polyhedral.affine import is_affine, relation
from sureloop.polyhedral.dependences import primes
from sureloop.polyhedral.sets import NONE, Points
from sureloop.rewrites.matching import Access, kept_axes
from sureloop.rewrites.order import shared_variables
from sureloop.rewrites.proposals import require
from sureloop.rewrites.sites import Scope, Storage, are_equal, shared_loops


def check_storage(old: Storage, accesses: Sequence[Access]) -> None:
    """Raises Rejected."""
    first, name = accesses[0], old.array.name
    new = first.storage
    require(all(access.storage is new for access in accesses), f"{name} is kept in two arrays")
    if not old.scope or not new.scope:
        is_same = new.array is old.array and not old.scope and not new.scope
        return require(is_same, f"{name} is used outside its declaration")
    shape = [
        first.old.value(old.array.shape[axis]) for axis in kept_axes(old.array, new.array) or ()
    ]
    is_alike = old.array.type == new.array.type and all(map(are_equal, shape, new.array.shape))
    require(is_alike, f"{name} has another type or shape")
    inner = {var for access in accesses for var in access.within.scope.depths} - {*new.scope.depths}
    is_one_part = inner.isdisjoint(walk.variables(*first.outer)) and all(
        all(map(are_equal, access.outer, first.outer)) for access in accesses
    )
    require(is_one_part, f"cells of {name} share their storage")
    if not _tell_iteration(first.outer, new.scope):
        writes = [access for access in accesses if access.writes]
        is_filled = all(_is_stored_first(read, writes) for read in accesses if not read.writes)
        require(is_filled, f"an iteration may read what another stored in {name}")


def _tell_iteration(indices: tuple[Expr, ...], scope: Scope) -> bool:
    """Whether no two iterations have the same values of these."""
    unknown = {var for var, depth in scope.depths.items() if depth}
    for depth, loop in enumerate(scope.loops, 1):
        for terms in map(build.linear_terms, indices):
            if [t for t in terms if not unknown.isdisjoint(walk.variables(t))] == [loop.index]:
                unknown -= {var for var, own in scope.depths.items() if own <= depth}
        if loop.index in unknown:
            return False
    return True


def _is_stored_first(read: Access, writes: list[Access]) -> bool:
    """Whether some store surely comes before it, since the new array's declaration."""
    array, stored = read.storage.array, NONE
    for write in writes:
        stored |= _stored_before(write, read)
    cells = cells_in(array) if read.indices is None else cells_of(ir.Load(array, read.indices))
    return read.new.site is read.within and read.within.scope.domain & cells <= stored


def _stored_before(write: Access, read: Access) -> Points:
    here, there, home = write.within.scope, read.within.scope, read.storage.scope
    ends = [end for loop in here.all_loops for end in (loop.start, loop.stop) if end]
    is_plain = isinstance(write.within.statement, ir.Store) and write.indices is not None
    if not home or not is_plain or not is_affine(*ends, *(write.indices or ())):
        return NONE
    loops, found = shared_loops(here, there), NONE
    for depth in range(len(home.loops), len(loops) + (write.within.number < read.within.number)):
        shared = shared_variables(here, there, depth)
        earlier = primes(tuple(var for var in here.depths if var not in shared))
        if not _surely_runs(here, there, depth):
            continue
        cells = here.domain
        for axis, index in zip(
            cell_variables(read.storage.array), write.indices or (), strict=True
        ):
            cells &= relation("eq", axis, index)
        indices = {loop.index for loop in here.all_loops}
        if any(cells.mentions(var) for var in earlier if var not in indices):
            continue
        cells = cells.rename(earlier)
        for loop in loops[depth : depth + 1]:
            cells &= relation("lt", earlier[loop.index], loop.index)
        found |= cells.for_some(earlier.values())
    return found


def _surely_runs(here: Scope, there: Scope, depth: int) -> bool:
    """Whether all of `here`'s domain runs, given that `there` does in the same outer iteration."""
    return all(
        site.affine_test
        or isinstance(site.statement, ir.Let)
        or ((site, side) in there.controls and len(site.scope.loops) <= depth)
        for site, side in here.controls
    )
