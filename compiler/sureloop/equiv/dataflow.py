"""Which instance wrote the value that each read sees, exactly and for all sizes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from sureloop.equiv.flattening import Step
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral import bounds
from sureloop.polyhedral.affine import equal, is_affine, relation
from sureloop.polyhedral.dependences import primes
from sureloop.polyhedral.sets import ALL, NONE, OutOfBudget, Points, union

_KEY_LENGTH = 8
# Names a term of any sum, so that the terms of two sums can be compared in any order.
KEY = tuple(ir.Var("key") for _ in range(_KEY_LENGTH))


@dataclass(frozen=True, eq=False)
class Source:
    """Where `test` holds, the instance of a step at `indices`. For a sum they mention `KEY`."""

    test: Expr
    step: Step
    indices: tuple[Expr, ...]


@dataclass(frozen=True)
class Flow:
    """The value of the source whose test holds, or else the first value, plus each of the sums."""

    sources: tuple[Source, ...]
    sums: tuple[Source, ...]


def flow_to(
    reader: Step, cell: ir.Load, steps: Iterable[Step], summed: Collection[Step], known: Points
) -> Flow:
    """The steps in `summed` only add to their cells, and their order does not matter."""
    writers = [step for step in steps if step.target and step.target.array is cell.array]
    context = reader.domain & known
    earlier = {step: pairs for step in writers if (pairs := _earlier(step, reader, cell) & context)}
    plain = [step for step in earlier if step not in summed]
    when = [ir.Var("when") for _ in range(max((len(step.time) for step in plain), default=0))]

    def timed(step: Step) -> Points:
        at = equal(when, _padded(_later_time(step), len(when)))
        return (earlier[step] & at).for_some(primes(step.loops).values())

    last, sources = union(map(timed, plain)).greatest(when), []
    for step in plain:
        if own := last & equal(when[: len(step.time) : 2], step.time[::2]):
            indices = _solved(own, when, when[1 : len(step.time) : 2])
            assert indices is not None
            sources.append(Source(_test(own.for_some(when).given(context)), step, indices))
    sums = [
        _sum(step, pairs - (last & _precedes(_later_time(step), when)).for_some(when))
        for step, pairs in earlier.items()
        if step in summed
    ]
    return Flow(tuple(sources), tuple(filter(None, sums)))


def _earlier(writer: Step, reader: Step, cell: ir.Load) -> Points:
    """The reader's indices, and the writer's primed."""
    assert writer.target
    own = primes(writer.loops)
    same = equal([walk.substitute(index, own) for index in writer.target.indices], cell.indices)
    return writer.domain.rename(own) & same & _precedes(_later_time(writer), reader.time)


def _later_time(step: Step) -> list[Expr]:
    return [walk.substitute(part, primes(step.loops)) for part in step.time]


def _padded(parts: Sequence[Expr], length: int) -> list[Expr]:
    return [*parts, *[build.ZERO] * (length - len(parts))]


def _precedes(first: Sequence[Expr], second: Sequence[Expr]) -> Points:
    found, same = NONE, ALL
    for a, b in zip_longest(first, second, fillvalue=build.ZERO):
        found |= same & relation("lt", a, b)
        if not (same := same & relation("eq", a, b)):
            break
    return found


def _solved(
    found: Points, unknown: Sequence[ir.Var], wanted: Iterable[ir.Var]
) -> tuple[Expr, ...] | None:
    values = [
        bounds.only_value(found.for_some(other for other in unknown if other is not var), var)
        for var in wanted
    ]
    return None if None in values else tuple(filter(None, values))


def _test(found: Points) -> Expr:
    return build.all_of(bounds.conditions(found))


def _sum(step: Step, members: Points) -> Source | None:
    """A term's key is the cell that it reads, if no other term reads it, and else its indices."""
    own = primes(step.loops)
    loads = [load for load in step.loads() if load != step.target and is_affine(*load.indices)]
    loads.sort(key=lambda load: (-len(walk.variables(*load.indices)), load.array.name))
    for key in [*(load.indices for load in loads), step.loops] if members else ():
        parts = [walk.substitute(part, own) for part in reversed(key)]
        keyed = members & equal(KEY, _padded(parts, _KEY_LENGTH)[:_KEY_LENGTH])
        if (indices := _solved(keyed, [*own.values()], own.values())) is not None:
            return Source(_test(keyed.for_some(own.values())), step, indices)
    if members:
        raise OutOfBudget("a sum has too many loops")
    return None
