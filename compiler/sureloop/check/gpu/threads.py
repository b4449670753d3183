"""Validates how the iterations of an independent loop are dealt to a GPU's threads.

A skeleton is what one thread runs, with a `leaf` in the place of each iteration. It has no code of
the kernel, and holds for any bounds. It is accepted if, for every count of threads, its
leaves come once to each iteration, and to nothing else. So a wrong edge is rejected.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeGuard

from sureloop.check.gpu.domains import with_facts
from sureloop.check.refinement.claims import require_same
from sureloop.check.refinement.simulation import Hints
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.loops import in_range
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.places import TEAM_LIMIT
from sureloop.polyhedral.affine import between, equal, is_affine, points, relation
from sureloop.polyhedral.sets import NONE, Points, intersection, union
from sureloop.rewrites.proposals import require

# The loop, the count of threads that share it in a block, and this thread's place.
INDEX, START, STOP, SIZE, BLOCK, THREAD = map(
    ir.Var, ("index", "start", "stop", "size", "block", "thread")
)


_SIZES = [1 << bits for bits in range(TEAM_LIMIT.bit_length())]  # all that `shapes.h` gives


class Axis(NamedTuple):
    """One loop of a grid. A thread binds `first`, and then runs either side of `choice`.

    Each side is a perfect nest around a leaf. The second is for an edge, and suits any thread.
    """

    threads: Expr
    blocks: Expr
    first: ir.Let

    @property
    def choice(self) -> ir.If:
        (choice,) = self.first.body
        assert isinstance(choice, ir.If)
        return choice


class Team(NamedTuple):
    """Threads take `lanes` iterations in turn. If it `skips`, they count from 0 to a later start.

    With `slots`, they count from 0, and none has more turns than that.
    """

    lanes: int
    copies: int
    skips: bool
    slots: int

    @property
    def base(self) -> Expr:
        return build.ZERO if self.skips or self.slots else START


def leaf(*indices: Expr) -> Stmt:
    return ir.Intrinsic("leaf", indices)


def is_leaf(statement: Stmt) -> TypeGuard[ir.Intrinsic]:
    return statement == leaf(*walk.expressions(statement))


def validate_axis(axis: Axis, has_edge: bool) -> None:
    """Unless it `has_edge`, the second side may be left out. Raises Rejected."""
    sides = [axis.choice.otherwise, (axis.choice,)]
    sides += [(replace(axis.choice, otherwise=()),)] * (not has_edge)
    for size in _SIZES:
        shares = []
        for code in sides:
            thread = (replace(axis.first, body=code),)
            grid = build.loops_over((BLOCK, THREAD), (axis.blocks, SIZE), thread)
            leaves = union(own for _, own in _check_once(grid, size))
            shares.append(leaves.only([INDEX, START, STOP, BLOCK, THREAD]))
        require(shares[1] <= shares[0], "a thread has other iterations at an edge")


def validate_team(team: Team, skeleton: Block) -> None:
    """Barriers and registers assume which thread has an iteration, and in which of its slots.

    A leaf's second index is that slot. Raises Rejected.
    """
    known = [build.compare("le" if team.skips else "eq", team.base, START)]
    if team.slots:
        known.append(build.compare("le", STOP, build.scale(SIZE, team.slots * team.lanes)))
    threads = build.loops_over([THREAD], [SIZE], skeleton)
    for size in _SIZES:
        radices = [*map(build.integer, (0, size, team.lanes))]
        turn, thread, lane = build.digits(build.subtract(INDEX, team.base), radices)
        meant = thread, build.add(build.scale(turn, team.lanes), lane)
        for (_, *slot), own in _check_once(threads, size, build.all_of(known)):
            is_dealt = own <= equal((THREAD, *slot), meant[: 1 + len(slot)])
            require(is_dealt, "an iteration goes to another thread")


def validate_early_loads(loop: ir.For, indices: list[Expr], plain: Block, early: Block) -> None:
    """For a thread's last iterations, in rising order. Some thread runs the loop's very last."""
    last = ir.Let(loop.index, build.subtract(loop.stop, 1), (ir.If(in_range(loop), loop.body),))
    known = [build.compare("le", *pair) for pair in pairwise([loop.start, *indices])]
    require_same((last, *plain), (last, *early), known, Hints(is_flat=True))


def _check_once(
    block: Block, size: int, known: Expr = build.TRUE
) -> list[tuple[tuple[Expr, ...], Points]]:
    """Gives each leaf's indices and instances."""
    sized = walk.substitute_block((ir.If(known, block),), {SIZE: build.integer(size)})
    (given,) = walk.rewrite_block(sized, build.folded)
    wanted = between(START, INDEX, STOP) & points(walk.expressions(given)[0])
    taken, leaves = NONE, []
    for statement, facts, variables in with_facts((given,)):
        is_control = isinstance(statement, ir.For | ir.If | ir.Let)
        require(is_control or is_leaf(statement), "it has code of its own")
        require(is_affine(*walk.expressions(statement)), "a limit is not affine")
        if not is_control:
            indices, others = walk.expressions(statement), {v: ir.Var(v.name) for v in variables}
            own = intersection(map(points, facts)) & relation("eq", INDEX, indices[0])
            twice, reached = own & own.rename(others), own.for_some(variables)
            is_repeated = any(twice & relation("lt", *pair) for pair in others.items())
            require(not is_repeated and not reached & taken, "an iteration runs twice")
            leaves.append((indices, own))
            taken |= reached
    require(taken <= wanted, "a thread runs an iteration that does not exist")
    require(wanted <= taken, "an iteration is left out")
    return leaves
