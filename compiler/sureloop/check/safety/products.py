"""Gives each product of sizes a name, so that isl can see that two lengths are the same one."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from sureloop.ir import build, polynomials, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.polyhedral.affine import if_it_passes, is_affine


def with_named_products(
    array: ir.Array, block: Block, sizes: Collection[ir.Var]
) -> tuple[ir.Array, Block]:
    """What holds for all values of the new vars holds of the original, but not the other way."""
    lets = {s.var: s.value for s in walk.statements(block) if isinstance(s, ir.Let)}
    names: dict[object, ir.Var] = {}

    def expanded(expr: Expr) -> Expr:
        plain = if_it_passes(expr)
        return walk.rewrite(plain, lambda e: expanded(lets[e]) if e in lets else e)

    def name(expr: Expr) -> Expr:
        if isinstance(expr, ir.Op) and expr.name == "mul" and expr.type == build.ONE.type:
            factors = list(map(build.tidy, polynomials.factors(expanded(expr))))
            is_of_sizes = is_affine(*factors) and set(walk.variables(*factors)) <= {*sizes}
            if is_of_sizes and not is_affine(if_it_passes(expr)):
                key = frozenset(Counter(factors).items())
                lets[names.setdefault(key, ir.Var("product"))] = expanded(expr)
                return names[key]
        return expr

    named = replace(array, shape=tuple(walk.rewrite(length, name) for length in array.shape))
    return named, walk.replace_arrays(walk.rewrite_block(block, name), {array: named})
