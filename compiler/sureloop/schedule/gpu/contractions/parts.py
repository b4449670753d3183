"""Rewrites a grid that is no single contraction into some that may be.

Its cells are independent, so every cell may take one part of its code before any takes the next.
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.schedule.gpu.contractions.scalars import can_fail, inlined, opened

_SHORT = 8


def is_short_and_outer(loop: ir.For) -> bool:
    """For one with constant bounds. Then it might go outside the grid."""
    start, stop = build.constants_of(loop.start, loop.stop)
    return stop - start <= _SHORT and walk.contains_loop(loop.body)


def uses_tensor_cores(block: Block) -> bool:
    calls = (s.name for s in walk.statements(block) if isinstance(s, ir.Intrinsic))
    return any(name.startswith("tensor::") for name in calls)


def in_two_parts(body: Block) -> tuple[tuple[ir.Array, ...], Block, Block] | None:
    """A cell's scalars, its code up to the end of its first loop, and the rest."""
    scalars: list[ir.Array] = []
    body = opened(inlined(body), scalars)
    places = [n for n, statement in enumerate(body) if walk.contains_loop((statement,))]
    return (tuple(scalars), body[: places[0] + 1], body[places[0] + 1 :]) if places[1:] else None


def with_a_loop_for_each_sum(block: Block) -> Block:
    """Where one loop has several sums of 16-bit floats, none of which reads another."""

    def part(loop: Stmt) -> Block:
        if not isinstance(loop, ir.For) or loop.tag.mode is not ir.Mode.SERIAL:
            return (loop,)
        written = walk.written_arrays(loop.body)
        if (
            len(written) != len(loop.body)
            or can_fail((loop,))
            or walk.reads_memory(loop.start, loop.stop)
        ):
            return (loop,)
        for step in loop.body:
            names = {e.name for e in walk.all_expressions((step,)) if isinstance(e, ir.Op)}
            if not isinstance(step, ir.Store) or names.isdisjoint(("decode_f16", "decode_bf16")):
                return (loop,)
            if any(c.array in written and c != step.target for c in walk.cells((step,))):
                return (loop,)
        return tuple(walk.clone((replace(loop, body=(step,)),))[0] for step in loop.body)

    changed = walk.rewrite_statements(whole := inlined(block), part)
    is_longer = len(list(walk.statements(changed))) > len(list(walk.statements(whole)))
    return changed if is_longer else block
