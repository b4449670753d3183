"""Delinearisation: shows the scheduler a flat array as one with several axes.

    for i in 0..n, j in 0..m:  ->  for i in 0..n, j in 0..m:
      a[i * m + j] = 0               a[i, j] = 0

isl must prove that each index is in range. Cells and their indices then match one to one, so the
nest has the same dependences in either form.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from itertools import permutations

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.polynomials import divide, factors, is_polynomial
from sureloop.polyhedral.accesses import span
from sureloop.polyhedral.affine import between, is_affine, points
from sureloop.polyhedral.sets import Points

_RANK_LIMIT = 4

Indices = tuple[Expr, ...]


def delinearise(block: Block, facts: Points) -> tuple[Block, dict[ir.Array, ir.Array]]:
    """Also returns the flat array that each new one stands for, in all its mentions."""
    own = walk.declared_arrays(block)
    flat = [
        a for a in dict.fromkeys(c.array for c in walk.cells(block)) if _is_flat(a) and a not in own
    ]
    if not flat:
        return block, {}
    plain = walk.rewrite_statements(block, _without_named_products)
    mentions, originals = list(_mentions(plain, facts)), {}
    moved: dict[Expr, Expr] = {}
    for array in flat:
        uses = [(cell, where) for cell, where in mentions if cell.array is array]
        axis = _merged_axes(array)[0]
        for lengths in dict.fromkeys(permutations(factors(array.shape[axis]))):
            if found := _all_parted(uses, axis, lengths):
                shape = *array.shape[:axis], *lengths, *array.shape[axis + 1 :]
                originals[view := replace(array, shape=shape)] = array
                moved |= {cell: ir.Load(view, at, cell.position) for cell, at in found.items()}
                break
    viewed = walk.rewrite_block(plain, lambda e: moved.get(e, e) if isinstance(e, ir.Load) else e)
    return viewed if originals else block, originals


def linearise(block: Block, originals: Mapping[ir.Array, ir.Array]) -> Block:
    def step(before: Expr, axis: tuple[Expr, Expr]) -> Expr:
        return build.op("add", build.product(before, axis[0]), axis[1])

    def flatten(cell: Expr) -> Expr:
        if not isinstance(cell, ir.Load) or cell.array not in originals:
            return cell
        array, at = originals[cell.array], cell.indices
        axis = _merged_axes(array)[0]
        end = axis + len(at) - len(array.shape) + 1
        inner = zip(cell.array.shape[axis + 1 : end], at[axis + 1 : end], strict=True)
        return ir.Load(array, (*at[:axis], reduce(step, inner, at[axis]), *at[end:]), cell.position)

    return walk.rewrite_block(block, flatten) if originals else block


def _merged_axes(array: ir.Array) -> list[int]:
    return [axis for axis, length in enumerate(array.shape) if not is_affine(length)]


def _is_flat(array: ir.Array) -> bool:
    if len(axes := _merged_axes(array)) != 1 or array.domain or array.interleaved:
        return False
    lengths = factors(array.shape[axes[0]])
    return len(lengths) <= _RANK_LIMIT and is_affine(*lengths)


def _without_named_products(let: Stmt) -> Block:
    """A bound keeps its name, since only that is affine."""
    if isinstance(let, ir.Let) and is_polynomial(let.value):
        loops = (s for s in walk.statements(let.body) if isinstance(s, ir.For))
        if not any(let.var in walk.variables(loop.start, loop.stop) for loop in loops):
            return walk.substitute_block(let.body, {let.var: let.value})
    return (let,)


def _mentions(block: Block, where: Points) -> Iterator[tuple[ir.Load, Points]]:
    for statement in block:
        own = walk.subexpressions(*walk.expressions(statement), *walk.targets(statement))
        yield from ((cell, where) for cell in own if isinstance(cell, ir.Load))
        match statement:
            case ir.For(index, start, stop, body):
                yield from _mentions(body, where & span(index, start, stop))
            case ir.If(condition, then, otherwise) if is_affine(condition):
                yield from _mentions(then, where & points(condition))
                yield from _mentions(otherwise, where & points(condition, False))
            case _:
                for inner in walk.blocks(statement):
                    yield from _mentions(inner, where)


def _all_parted(
    uses: list[tuple[ir.Load, Points]], axis: int, shape: Indices
) -> dict[ir.Load, Indices]:
    found: dict[ir.Load, Indices] = {}
    for cell, where in uses:
        at = cell.indices
        parts = is_polynomial(at[axis]) and _parted(at[axis], shape, where)
        indices = parts and (*at[:axis], *parts, *at[axis + 1 :])
        if not indices or found.setdefault(cell, indices) != indices:
            return {}
    return found


def _parted(index: Expr, shape: Indices, where: Points) -> Indices | None:
    *outer, length = shape
    if not outer:
        return (index,) if _is_within(index, length, where) else None
    for quotient, rest in divide(index, length):
        if _is_within(rest, length, where) and (first := _parted(quotient, tuple(outer), where)):
            return *first, rest
    return None


def _is_within(index: Expr, length: Expr, where: Points) -> bool:
    return is_affine(index) and where <= between(build.ZERO, index, length)
