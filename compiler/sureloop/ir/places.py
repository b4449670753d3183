"""Expressions for a thread's place in its launch."""

from sureloop.ir import build
from sureloop.ir.nodes import Expr, For

BLOCK_THREADS, TEAM_LIMIT = 256, 512
STEPS_PER_THREAD = 4  # of a loop over a row that is kept in registers


def block(axis: int) -> Expr:
    return build.op("cuda_block", axis)


def thread(axis: int) -> Expr:
    return build.op("cuda_thread", axis)


def threads(axis: int) -> Expr:
    return build.op("cuda_threads", axis)


def starts_near_zero(loop: For) -> bool:
    """Then threads may count from 0, and skip the first few."""
    start = build.constant_of(loop.start)
    return start is not None and 0 <= start < 32


def base_of(loop: For) -> Expr:
    """Where a team starts to count its turns. From 0, wide accesses stay aligned."""
    return build.ZERO if starts_near_zero(loop) and loop.tag.lanes > 1 else loop.start
