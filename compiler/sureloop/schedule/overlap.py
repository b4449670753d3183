"""Which instances of the statements that fill temporaries one tile of their readers needs."""

from collections.abc import Callable, Mapping, Sequence

from sureloop.polyhedral.dependences import primes
from sureloop.polyhedral.region import Statement
from sureloop.polyhedral.sets import Points, union
from sureloop.schedule.nest import Edge


def needed_instances(
    edges: Sequence[Edge],
    wanted: Mapping[Statement, Points],
    feeding: Sequence[Statement],
    widen: Callable[[Statement, Points], Points] = lambda _, instances: instances,
) -> dict[Statement, Points] | None:
    """None if they in turn need earlier ones, as in a recurrence."""
    needed = dict(wanted)

    def sources(statement: Statement) -> Points:
        return union(
            (edge.pairs & needed[edge.sink].rename(later)).for_some(later.values())
            for edge in edges
            if edge.source is statement and edge.sink in needed
            if statement.writes(edge.dependence.array)
            for later in [primes(edge.sink.indices)]
        )

    for statement in reversed(feeding):
        needed[statement] = widen(statement, sources(statement).tight_hull()) & statement.domain
    return needed if all(sources(s) <= needed[s] for s in feeding) else None
