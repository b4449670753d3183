"""Computes half of a symmetric product, such as `x.T @ x`, and mirrors it.

    for i, j:                                 ->  for i, j in 0..i + 1: half[i, j] = the same sum
      total = sum of x[k, i] * x[k, j]            for i, j in 0..i: half[j, i] = half[i, j]
      c[i, j] = total / n                         for i, j: c[i, j] = half[i, j] / n

The two halves have the same terms in the same order. A short sum does not repay the mirroring.
"""

from dataclasses import replace

from sureloop.fusion.steps import Step, flattened, is_operation
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.polyhedral.affine import is_affine

_LEAST_TERMS, _LEAST_ROWS = 256, 128


def halve_symmetric_products(block: Block) -> Block:
    return tuple(
        _halved(s) if is_operation(s) else walk.map_blocks(s, halve_symmetric_products)
        for s in block
    )


def _halved(rows: Stmt) -> Stmt:
    match rows:
        case ir.For(i, build.ZERO, n, (ir.For(j, build.ZERO, m) as columns,)) if n == m:
            flat, own = flattened(columns.body)
        case _:
            return rows
    match flat:
        case [
            ir.Store(total, ir.Const()) as start,
            ir.For(body=(ir.Store(_, step) as add,)) as terms,
            *_,
        ]:
            if (
                add.target != total
                or total.array not in own
                or not _is_symmetric(step, total, i, j)
            ):
                return rows
        case _:
            return rows
    is_fixed = is_affine(n, terms.stop) and {i, j}.isdisjoint(
        walk.variables(terms.start, terms.stop)
    )
    if not is_fixed or isinstance(n, ir.Const) or Step(rows).written & Step(terms).cells.keys():
        return rows
    half = ir.Array("half", total.type, (n, n))
    lower, upper = ir.Load(half, (i, j)), ir.Load(half, (j, i))

    def triangle(stop: ir.Expr, *body: Stmt) -> Block:
        return walk.clone((replace(rows, body=(replace(columns, stop=stop, body=body),)),))

    def from_half(part: Stmt) -> Block:
        return () if part is terms else (ir.Store(total, lower),) if part is start else (part,)

    body = (
        *triangle(
            build.add(i, 1), ir.Local((total.array,), (start, terms, ir.Store(lower, total)))
        ),
        *triangle(i, ir.Store(upper, lower)),
        *walk.clone(walk.rewrite_statements((rows,), from_half)),
    )
    is_large = build.compare("ge", terms.stop, _LEAST_TERMS), build.compare("ge", n, _LEAST_ROWS)
    return ir.If(build.all_of(is_large), (ir.Local((half,), body),), (rows,))


def _is_symmetric(step: ir.Expr, total: ir.Load, i: ir.Var, j: ir.Var) -> bool:
    match step:
        case ir.Op("add", (old, ir.Op("mul", (ir.Load() as left, right)))) if old == total:
            is_swapped = walk.substitute(left, {i: j, j: i}) == right != left
            return is_swapped and total.type.is_float and is_affine(*left.indices)
    return False
