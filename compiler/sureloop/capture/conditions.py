"""A fast path's condition: comparisons of sizes, written as text."""

import ast
from collections.abc import Mapping

_NODES = (
    *(ast.Name, ast.Load, ast.Constant, ast.Compare, ast.BoolOp, ast.And, ast.Or, ast.BinOp),
    *(ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)


def parsed(condition: str) -> ast.expr:
    problem = f'a condition compares sizes, as "n == 3 and m % 4 == 0" does, but got {condition!r}'
    try:
        tree = ast.parse(str(condition).strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise ValueError(problem) from None
    if not _is_test(tree) or not all(map(_is_allowed, ast.walk(tree))):
        raise ValueError(problem)
    return tree


def _is_test(node: ast.expr) -> bool:
    if isinstance(node, ast.BoolOp):
        return all(map(_is_test, node.values))
    inner = [part for part in ast.walk(node) if isinstance(part, ast.Compare | ast.BoolOp)]
    return inner == [node]


def _is_allowed(node: ast.AST) -> bool:
    match node:
        case ast.Constant(value):
            return type(value) is int
        case ast.BinOp(_, ast.FloorDiv() | ast.Mod(), divisor):
            return isinstance(divisor, ast.Constant) and divisor.value != 0
    return isinstance(node, _NODES)


def names_in(condition: str) -> set[str]:
    return {node.id for node in ast.walk(parsed(condition)) if isinstance(node, ast.Name)}


def holds(condition: str, sizes: Mapping[str, int]) -> bool:
    return bool(eval(ast.unparse(parsed(condition)), {}, dict(sizes)))
