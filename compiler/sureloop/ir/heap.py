"""The heap, as regions: an array for each field of each class of objects, as in Burstall's model.

    xs.append(v)   ->   n = length[xs, 0]
                        reserve(xs, 1)
                        item[items[xs, 0], n] = v
                        length[xs, 0] = n + 1

A region's first index is a reference, which is an integer. Objects that one name could hold are of
one class, so two regions never share a cell, and every pass can take them for plain arrays. An
array that a container holds is a window on a region: a `Borrow` with strides.

    object, container    constants: an item's words and references. The result is a reference
    cells                a buffer with the operands as its extents. The constant is a cell's bytes
    reserve              room for so many more items, or with reserve_front for one before a deque's
    find, add, erase     the number of the item with the key that follows the dict, or else -1. The
                         constants are an item's words, and the place of each word of the key
    clear, compact       of a dict. The second drops the deleted items
    adopt                uses the heap at that address, which the caller owns
    print                the texts are a site's message and its recipe
    draw                 marks the routine that follows as one that changes a random generator
    collect              a safepoint, with its roots. Only lowering makes it, and never_collect
"""

from collections.abc import Iterator
from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.inline import calls_in, definition_of, reached_by
from sureloop.ir.nodes import Block, Expr
from sureloop.language.sizes import SIZE_LIMIT
from sureloop.language.types import Type

MAKERS = ("object", "container", "cells")
EFFECTS = {"print", "draw"}  # these need no heap, but happen in order, on the calling thread
ALLOCATORS = (*MAKERS, "reserve", "reserve_front", "add")

# It is not affine, so no pass concludes that some cell exists.
_UNKNOWN = build.op("pow", 2, 62)


def region(name: str, type: Type, field: ir.Field, sort: str = "") -> ir.Array:
    """`sort` is that of a column of capture/schemas.py."""
    array = ir.Array(name, type, (_UNKNOWN, _UNKNOWN), field=field, holds_references=sort == "r")
    return replace(array, bound=build.integer(SIZE_LIMIT)) if sort == "n" else array


def address(region: ir.Array, reference: Expr, index: Expr) -> Expr:
    """In cells, from the heap's origin."""
    assert region.field
    start = build.product(reference, build.integer(8 // region.type.bytes))
    steps = build.product(index, build.integer(region.field.stride))
    for term in (build.integer(region.field.offset), steps):
        start = start if term == build.ZERO else build.op("add", start, term)
    return start


def with_callees(block: Block) -> Iterator[ir.Stmt]:
    """Its statements, and those of each function that it may call."""
    yield from walk.statements(block)
    callees = (definition_of(call.callee) for call in calls_in(block))
    for function in dict.fromkeys(f for callee in callees for f in reached_by(callee)):
        yield from walk.statements(function.body)


def operations_in(block: Block) -> set[str]:
    return {s.name for s in with_callees(block) if isinstance(s, ir.HeapOp)}


def allocates(block: Block) -> bool:
    return not operations_in(block).isdisjoint(ALLOCATORS)


def recurses(block: Block) -> bool:
    return any(isinstance(s, ir.Call) and s.callee.recursion for s in with_callees(block))


def regions_in(block: Block) -> list[ir.Array]:
    """Those that it mentions itself."""
    return list(dict.fromkeys(cell.array for cell in walk.cells(block) if cell.array.field))
