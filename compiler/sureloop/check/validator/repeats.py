"""Lets a statement that only fills temporaries run again in each copy of their storage.

Every copy of an instance then computes what the source's did, provided that each copy of the
storage gets every earlier write to a cell that is used in it, once and in order.
"""

from sureloop.check.validator.placement import Invalid, Placed
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.polyhedral import tree
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.dependences import Dependence, primed, primes
from sureloop.polyhedral.region import Region, Statement
from sureloop.polyhedral.sets import union


def may_repeat(statement: Statement, region: Region) -> bool:
    """It may also be left out, so it can neither fail nor run for ever."""
    inside = list(walk.statements(statement.body))
    guards = (e.guard for e in walk.all_expressions(statement.body) if isinstance(e, ir.Op))
    return (
        all(a.cell.array in region.temporaries for a in statement.accesses if a.writes)
        and not any(isinstance(s, ir.Check | ir.Forever | ir.Atomic) for s in inside)
        and not any(guard and guard.raises for guard in guards)
    )


def owner_of(run: Placed, array: ir.Array) -> tree.Stage:
    owners = {
        stages[0] if (stages := run.stages_of(access)) else None
        for access in run.statement.accesses
        if access.cell.array is array
    }
    if len(owners) != 1 or not (owner := owners.pop()):
        raise Invalid(f"{array.name} is computed again, but has no single storage")
    return owner


def indices_around(run: Placed, stage: tree.Stage) -> tuple[ir.Var, ...]:
    outside = run.around[: run.around.index(stage)]
    return tuple(node.index for node in outside if isinstance(node, tree.Loop))


def runs_twice(runs: list[Placed], fixed: tuple[ir.Var, ...] = ()) -> bool:
    """Whether one instance has two copies at the same values of the fixed indices."""
    for number, run in enumerate(runs):
        free = run.variables[len(fixed) :]
        again = run.instances.rename(primes(free))
        twice = run.instances & again
        if any(twice & relation("lt", var, primed(var)) for var in free):
            return True
        if any(again & other.instances for other in runs[:number]):
            return True
    return False


def check_repeats(array: ir.Array, dependences: list[Dependence], runs: list[Placed]) -> None:
    users: dict[tree.Stage, dict[Statement, list[Placed]]] = {}
    for run in runs:
        if any(access.cell.array is array for access in run.statement.accesses):
            users.setdefault(owner_of(run, array), {}).setdefault(run.statement, []).append(run)
    for stage, inside in users.items():
        fixed = indices_around(next(iter(inside.values()))[0], stage)
        present = {
            statement: union(run.instances.for_some(run.variables[len(fixed) :]) for run in own)
            for statement, own in inside.items()
        }
        if any(s.writes(array) and runs_twice(own, fixed) for s, own in inside.items()):
            raise Invalid(f"it writes {array.name} twice for one iteration")
        for each in dependences:
            if each.array is array and each.sink in inside and each.source.writes(array):
                needed = each.pairs & present[each.sink].rename(primes(each.sink.indices))
                if needed and not (each.source in present and needed <= present[each.source]):
                    raise Invalid(f"a tile uses a cell of {array.name} that it has not computed")
