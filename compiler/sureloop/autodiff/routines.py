"""Calls of the runtime's routines, in a function that is reversed.

Each is given arrays of its own, so only plain stores ever read what is overwritten:

    fft(x[i], y)    ->    a = copy of x[i];  fft(a, b);  y = copy of b

The FFT is linear, and its adjoint is the inverse transform with the same scale. Any other routine's
outputs are constants: prelude/derivable_routines.py has given them their slopes.
"""

from collections.abc import Callable
from dataclasses import replace

from sureloop.autodiff.values import for_cells
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.annotations import Intent


def isolated(block: Block) -> Block:
    return walk.rewrite_statements(block, lambda s: _call(s) if isinstance(s, ir.Call) else (s,))


def _call(call: ir.Call) -> Block:
    before, after, own = list[Stmt](), list[Stmt](), []
    for parameter, view in zip(call.callee.arrays, call.views, strict=True):
        own.append(ir.Array(parameter.name, view.cell.type, view.shape, position=call.position))
        is_read = parameter.intent is Intent.IN
        (before if is_read else after).extend(_copying(own[-1], view, is_read))
    alone = replace(call, views=tuple(map(build.whole, own)))
    return (ir.Local(tuple(own), (*before, alone, *after)),)


def _copying(own: ir.Array, view: ir.View, is_read: bool) -> Block:
    def store(at: tuple[Expr, ...]) -> Block:
        cell = walk.substitute(view.cell, dict(zip(view.axes, at, strict=True)))
        assert isinstance(cell, ir.Load)
        return (ir.Store(ir.Load(own, at), cell) if is_read else ir.Store(cell, ir.Load(own, at)),)

    return for_cells(own, store)


def linear_edges(block: Block) -> list[tuple[ir.Array, ir.Array]]:
    """The input and the output of each FFT."""
    calls = (s for s in walk.statements(block) if isinstance(s, ir.Call))
    return [(c.views[0].cell.array, c.views[1].cell.array) for c in calls if c.callee.name == "fft"]


def transposed(fft: ir.Call, adjoint_of: Callable[[ir.Array], ir.Array]) -> Stmt:
    """Nothing else reads its input, so the input's adjoint can be overwritten."""
    *lengths, is_inverse, scale = fft.values
    views = tuple(build.whole(adjoint_of(view.cell.array)) for view in reversed(fft.views))
    return replace(fft, values=(*lengths, build.negate(is_inverse), scale), views=views)
