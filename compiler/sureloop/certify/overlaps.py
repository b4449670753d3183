"""Asks isl about pairs of iterations, to choose among hints. What is not affine is left out."""

from collections.abc import Iterable, Sequence

from sureloop.certify.program import Leaf
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import is_affine, points
from sureloop.polyhedral.dependences import primes
from sureloop.polyhedral.sets import ALL, NONE, Points, intersection


def where(tests: Iterable[Expr]) -> Points:
    return intersection(points(test) for test in tests if is_affine(test))


class Pair:
    """An iteration of `first`, and one of `second` with variables of its own."""

    def __init__(self, first: Leaf, second: Leaf) -> None:
        self.first, self.second = first, second
        self.both = where([*_domain(first), *self.of_second(_domain(second))])

    def of_second(self, exprs: Iterable[Expr]) -> list[Expr]:
        return [walk.substitute(expr, primes(self.second.indices)) for expr in exprs]

    def equal(self, own: Sequence[Expr], other: Sequence[Expr]) -> Points:
        pairs = zip(own, self.of_second(other), strict=False)
        return where(build.compare("eq", a, b) for a, b in pairs)

    def before(self, own: Sequence[Expr], other: Sequence[Expr], name: str = "lt") -> Points:
        """In the lexicographic order, or with "gt" after."""
        found, same = NONE, ALL
        for a, b in zip(own, self.of_second(other), strict=False):
            found |= same & where([build.compare(name, a, b)])
            same &= where([build.compare("eq", a, b)])
        return found

    def in_order(self) -> Points:
        """Stores are numbered in the order of the text."""
        shared = shared_loops(self.first, self.second)
        sooner = self.before(shared, shared)
        return (
            sooner | self.equal(shared, shared)
            if self.first.store.id < self.second.store.id
            else sooner
        )


def shared_loops(first: Leaf, second: Leaf) -> list[ir.Var]:
    return [a.index for a, b in zip(first.loops, second.loops, strict=False) if a is b]


def _domain(leaf: Leaf) -> list[Expr]:
    starts = [build.compare("le", loop.start, loop.index) for loop in leaf.loops]
    return [
        *starts,
        *(build.compare("lt", loop.index, loop.stop) for loop in leaf.loops),
        *leaf.tests,
    ]
