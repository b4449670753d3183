"""Gives each loop nest the windows that it uses, as arrays of their own where none can alias.

    for i: a[i] = b[i]   ->   if a's buffer is not b's:
                                borrow a, b: for i: a[i] = b[i]
                              else:
                                for i: cells[a's buffer, a's offset + i] = cells[b's buffer, ...]

Everywhere else a window's cells are read and written as those of its region.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

from sureloop.frontend.finishing.invariant_fields import hoist_fields
from sureloop.frontend.finishing.storage import Storage
from sureloop.ir import build, heap, walk
from sureloop.ir import nodes as ir
from sureloop.ir.inline import calls_in
from sureloop.ir.nodes import Block, Expr, Stmt

_VERSIONED_LIMIT = 6  # of the windows on a region that are tested against each other


@dataclass(frozen=True)
class _Window:
    array: ir.Array
    first: ir.Load
    strides: tuple[Expr, ...]

    @property
    def parts(self) -> tuple[Expr, ...]:
        return self.first, *self.array.shape, *self.strides


def with_heap_placed(block: Block, storage: Storage) -> Block:
    """The block has only stored types."""
    arrays = dict.fromkeys(cell.array for cell in walk.cells(block))
    if not any(array.field or array.is_window for array in arrays):
        return block
    block, renamed = hoist_fields(block)
    block = walk.substitute_block(block, renamed)  # in the shapes of local arrays too
    alike: dict[object, _Window] = {}
    windows: dict[ir.Array, _Window] = {}
    for array in (array for array in arrays if array.is_window):
        known = storage.windows[storage.unaliased(array)]
        strides = (*known.strides, *[build.ONE] * array.interleaved)
        first, *rest = (walk.substitute(e, renamed) for e in (known.first, *array.shape, *strides))
        assert isinstance(first, ir.Load)
        shape, strides = tuple(rest[: len(strides)]), tuple(rest[len(strides) :])
        window = _Window(replace(array, shape=shape), first, strides)
        windows[array] = alike.setdefault(window.parts, window)
    block = walk.replace_arrays(block, {old: window.array for old, window in windows.items()})
    return _placed(block, {window.array: window for window in windows.values()})


def _placed(block: Block, windows: Mapping[ir.Array, _Window]) -> Block:
    return tuple(new for statement in block for new in _statement(statement, windows))


def _statement(statement: Stmt, windows: Mapping[ir.Array, _Window]) -> Block:
    if isinstance(statement, ir.For | ir.Forever) and (made := _borrowing(statement, windows)):
        return made
    own = walk.map_expressions(statement, lambda e: _in_region(e, windows))
    return (walk.map_blocks(own, lambda inner: _placed(inner, windows)),)


def _in_region(expr: Expr, windows: Mapping[ir.Array, _Window]) -> Expr:
    def rule(part: Expr) -> Expr:
        if not isinstance(part, ir.Load) or not (window := windows.get(part.array)):
            return part
        buffer, offset = window.first.indices
        for index, stride in zip(part.indices, window.strides, strict=True):
            step = index if stride == build.ONE else build.op("mul", index, stride)
            offset = step if offset == build.ZERO else build.op("add", offset, step)
        return ir.Load(window.first.array, (buffer, offset), part.position)

    return walk.rewrite(expr, rule)


def _borrowing(loop: ir.For | ir.Forever, windows: Mapping[ir.Array, _Window]) -> Block:
    """Nothing, if it can have no window to itself."""
    arrays = dict.fromkeys(cell.array for cell in walk.cells((loop,)))
    written, inside = set(walk.written_arrays((loop,))), list(walk.statements((loop,)))
    bound = {
        s.var if isinstance(s, ir.Let) else s.index
        for s in inside
        if isinstance(s, ir.Let | ir.For)
    }
    direct = {*arrays, *heap.regions_in(tuple(heap.with_callees(tuple(calls_in((loop,))))))}
    is_unseen = any(call.callee.is_declaration for call in calls_in((loop,)))
    by_region: dict[ir.Array, list[_Window]] = {}
    for window in filter(None, map(windows.get, arrays)):
        by_region.setdefault(window.first.array, []).append(window)
    lent, apart = list[_Window](), list[Expr]()
    for region, own in by_region.items():
        known = [window for window in own if bound.isdisjoint(walk.variables(*window.parts))]
        pairs = [
            (a, b) for a, b in combinations(own, 2) if not written.isdisjoint((a.array, b.array))
        ]
        buffers = [(a.first.indices[0], b.first.indices[0]) for a, b in pairs]
        may_be_apart = len(own) <= _VERSIONED_LIMIT and not any(a == b for a, b in buffers)
        if written.isdisjoint((region, *(window.array for window in own))):
            lent += known
        elif known == own and region not in direct and not is_unseen and may_be_apart:
            lent += known
            apart += (build.compare("ne", *pair) for pair in buffers)
    if not lent:
        return ()
    rest = {array: window for array, window in windows.items() if window not in lent}
    block = _statement(loop, rest)
    for each in lent:
        block = (ir.Borrow(each.array, each.first, block, each.strides, each.array in written),)
    if apart:
        shared = {window.array: window for window in lent}
        plain = walk.rewrite_block(
            (loop,),
            lambda e: _in_region(e, shared) if isinstance(e, ir.Load) and e.array in shared else e,
        )
        other = walk.clone(_placed(plain, rest))
        block = (ir.If(build.all_of(dict.fromkeys(apart)), block, other),)
    return block
