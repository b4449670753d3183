"""Decides whether a store to many cells needs a copy of its right side.

The frontend's facts only propose that it does not. The claim goes to the checker as an assertion
over the cells, whose loops are removed with it once it is proved:

    a[i, 1:] = a[i - 1, :-1]    for j: assert not (i - 1 == i and 0 <= j - 1 < m - 1) or j == j - 1
"""

import ast

from sureloop.frontend.building.draft import Draft, finish
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr

_Range = tuple[ir.Var, Expr, Expr]


def needs_copy(
    frame: Frame, target: ir.View, axes: tuple[ir.Var, ...], body: Draft, node: ast.AST
) -> bool:
    """Whether the work for one of the target's cells may read another."""
    work, cell = finish(body, []), arrays.cell_at(target, axes, None)
    facts, original = frame.builder.facts, frame.unit.storage.original
    others = {axis: ir.Var(axis.name) for axis in axes}
    written = [walk.substitute(index, others) for index in cell.indices]
    ranges = [
        (index, build.ZERO, _unclamped(length))
        for axis, length in zip(axes, target.shape, strict=True)
        for index in (axis, others[axis])
    ]
    differ = [facts.gap(*pair, 1) for a, b in others.items() for pair in ((a, b), (b, a))]
    claims: Draft = []
    for read in dict.fromkeys(walk.cells(work)):
        if read == cell or original(read.array) is not original(cell.array):
            continue
        if read.array is not cell.array:
            return True
        own, pairs = _stated(frame, work, ranges, list(zip(read.indices, written, strict=True)))
        rows = [row for bounds in own for row in facts.counting(*bounds)]
        rows += [facts.gap(*pair) for a, b in pairs for pair in ((a, b), (b, a))]
        if not all(facts.rule_out([*rows, row]) for row in differ):
            return True
        same = build.all_of(build.compare("eq", *pair) for pair in others.items())
        claims += _for_all(frame, *_solved(own, pairs, same, [*others.values()]), node) * bool(axes)
    frame.builder.emit(claims)
    return False


def _unclamped(length: Expr) -> Expr:
    match length:
        case ir.Op("max", (count, build.ZERO)):
            return count
    return length


def _stated(
    frame: Frame, work: Block, ranges: list[_Range], pairs: list[tuple[Expr, Expr]]
) -> tuple[list[_Range], list[tuple[Expr, Expr]]]:
    """The loops and the pairs of indices that can be spelt outside the work, and read no memory."""
    plain, known = frame.builder.facts.plain, {*frame.builder.scope, *(r[0] for r in ranges)}

    def is_known(*parts: Expr) -> bool:
        is_pure = not walk.reads_memory(*parts) and not walk.has_guard(*parts)
        return is_pure and known.issuperset(walk.variables(*parts))

    pairs, ranges = [(plain(a), plain(b)) for a, b in pairs], list(ranges)
    used = walk.variables(*(read for read, _ in pairs))
    for loop in (s for s in walk.statements(work) if isinstance(s, ir.For)):
        # An inner loop may be empty, so its range says nothing of a read outside it.
        if loop.index in used and is_known(start := plain(loop.start), stop := plain(loop.stop)):
            ranges.append((loop.index, start, stop))
            known.add(loop.index)
    return ranges, [pair for pair in pairs if is_known(*pair)]


def _solved(
    ranges: list[_Range], pairs: list[tuple[Expr, Expr]], same: Expr, unknowns: list[ir.Var]
) -> tuple[list[_Range], Expr]:
    """The claim, with no loop for an index that an equation gives, so that it is quick to run."""
    premises, values = [build.compare("eq", *pair) for pair in pairs], dict[ir.Var, Expr]()
    for read, written in pairs:
        terms = build.linear_terms(build.subtract(written, read))
        free = [var for var in walk.variables(*terms) if var in unknowns]
        if len(free) == 1 and free[0] not in values and abs(sign := terms.pop(free[0], 0)) == 1:
            rest = build.from_terms(terms)
            values |= (
                {free[0]: build.scale(rest, -sign)} if free[0] not in walk.variables(rest) else {}
            )
    for index, start, stop in (bounds for bounds in ranges if bounds[0] in values):
        premises += [build.compare("le", start, index), build.compare("lt", index, stop)]
    holds = build.any_of([build.negate(build.all_of(premises)), same])
    return [r for r in ranges if r[0] not in values], walk.substitute(holds, values)


def _for_all(frame: Frame, ranges: list[_Range], holds: Expr, node: ast.AST) -> Block:
    at = frame.at(node)
    claim, fault = f"{at.text} needs no copy of what it reads", f"{at.text} needs a copy"
    block: Block = (ir.Check(holds, ir.Guard("alias", claim, at, fault=fault)),)
    for index, start, stop in reversed(ranges):
        block = (ir.For(index, start, stop, block, position=at, operation=ir.Operation.MAP),)
    return walk.clone(block)
