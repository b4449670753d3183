"""Asks isl for loops that run some statements in an order that their dependences allow.

The answer is Python, and is not trusted. It calls `run(number, *indices)` for each instance.
"""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

import islpy as isl

from sureloop.ir.nodes import Var
from sureloop.polyhedral.dependences import primed
from sureloop.polyhedral.sets import CONTEXT, DIMENSION, PARAMETER, Points, name_of, whole

Instances = tuple[Points, tuple[Var, ...]]
Pairs = tuple[int, int, Points]  # two statements; the later one's indices are primed

# islpy's stubs lack the members that are named after Python's keywords.
_OP: Any = isl.ast_expr_op_type
_NODE: Any = isl.ast_node_type
_SPELLINGS = {
    **{_OP.add: "{} + {}", _OP.sub: "{} - {}", _OP.mul: "{} * {}", _OP.minus: "-{}"},
    **dict.fromkeys((_OP.div, _OP.fdiv_q, _OP.pdiv_q), "{} // {}"),
    **dict.fromkeys((_OP.pdiv_r, _OP.zdiv_r), "{} % {}"),
    **dict.fromkeys((_OP.and_, _OP.and_then), "{} and {}"),
    **dict.fromkeys((_OP.or_, _OP.or_else), "{} or {}"),
    **dict.fromkeys((_OP.cond, _OP.select), "{1} if {0} else {2}"),
    **{_OP.eq: "{} == {}", _OP.le: "{} <= {}", _OP.lt: "{} < {}"},
    **{_OP.ge: "{} >= {}", _OP.gt: "{} > {}"},
}


def ordered_loops(
    statements: Sequence[Instances], dependences: Sequence[Pairs], facts: Points
) -> list[ast.stmt] | None:
    """Sizes appear under `name_of`. None if isl finds no order."""
    domain, validity = isl.UnionSet("{}", CONTEXT), isl.UnionMap("{}", CONTEXT)
    for number, (points, indices) in enumerate(statements):
        domain = domain.union(_as_set(points & facts, indices).set_tuple_name(f"S{number}"))
    for first, second, points in dependences:
        before, after = statements[first][1], tuple(map(primed, statements[second][1]))
        pairs = isl.Map.from_range(_as_set(points, before + after))
        pairs = pairs.move_dims(isl.dim_type.in_, 0, isl.dim_type.out, 0, len(before))
        pairs = pairs.set_tuple_name(isl.dim_type.in_, f"S{first}")
        validity = validity.union(pairs.set_tuple_name(isl.dim_type.out, f"S{second}"))
    CONTEXT.set_schedule_serialize_sccs(1)
    constraints = isl.ScheduleConstraints.on_domain(domain).set_validity(validity)
    try:
        schedule = constraints.compute_schedule()
    except isl.Error:  # which is how it says that it gives up
        return None
    tree = isl.AstBuild.from_context(facts.raw).node_from_schedule(schedule)
    return ast.parse("\n".join(_lines(tree))).body


def _as_set(points: Points, indices: tuple[Var, ...]) -> isl.Set:
    space = isl.Space.params_alloc(CONTEXT, len(indices))
    for at, var in enumerate(indices):
        space = space.set_dim_name(PARAMETER, at, name_of(var))
    raw = points.raw.align_params(space).from_params()
    return raw.move_dims(DIMENSION, 0, PARAMETER, 0, len(indices))


def _lines(node: isl.AstNode) -> Iterator[str]:
    def inside(body: isl.AstNode) -> list[str]:
        return [f" {line}" for line in _lines(body)]

    match node.get_type():
        case _NODE.block:
            children = node.block_get_children()
            for at in range(children.n_ast_node()):
                yield from _lines(children.get_at(at))
        case _NODE.for_:
            test = node.for_get_cond()
            stop = _text(test.get_op_arg(1)) + " + 1" * (test.get_op_type() == _OP.le)
            bounds = f"{_text(node.for_get_init())}, {stop}, {_text(node.for_get_inc())}"
            yield f"for {_text(node.for_get_iterator())} in range({bounds}):"
            yield from inside(node.for_get_body())
        case _NODE.if_:
            yield from (f"if {_text(node.if_get_cond())}:", *inside(node.if_get_then_node()))
            if node.if_has_else_node():
                yield from ("else:", *inside(node.if_get_else_node()))
        case _:
            name, *indices = _operands(node.user_get_expr())
            yield f"run({', '.join([name[1:], *indices])})"


def _operands(expr: isl.AstExpr) -> list[str]:
    return [_text(expr.get_op_arg(at)) for at in range(expr.get_op_n_arg())]


def _text(expr: isl.AstExpr) -> str:
    match expr.get_type():
        case isl.ast_expr_type.id:
            return expr.get_id().get_name()
        case isl.ast_expr_type.int:
            return f"({whole(expr.get_val())})"
    if expr.get_op_type() in (_OP.min, _OP.max):
        return f"{'min' if expr.get_op_type() == _OP.min else 'max'}({', '.join(_operands(expr))})"
    return f"({_SPELLINGS[expr.get_op_type()].format(*_operands(expr))})"
