"""Which names may still be read, at each statement of a function."""

import ast
from collections.abc import Iterable
from functools import lru_cache

Live = frozenset[str]
_NONE: Live = frozenset()


@lru_cache(maxsize=4096)
def mentioned(node: ast.AST) -> Live:
    return frozenset(part.id for part in ast.walk(node) if isinstance(part, ast.Name))


def _names(context: type, *nodes: ast.AST) -> Live:
    parts = (part for node in nodes for part in ast.walk(node))
    return frozenset(p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, context))


def _bound(*targets: ast.AST) -> Live:
    """A comprehension inside a subscript binds names of its own."""
    found = set[str]()
    for target in targets:
        if isinstance(target, ast.Tuple | ast.List):
            found |= _bound(*target.elts)
        elif isinstance(target, ast.Starred):
            found |= _bound(target.value)
        elif isinstance(target, ast.Name):
            found.add(target.id)
    return frozenset(found)


class Liveness:
    """`top` is where a loop decides whether to go on, and `inside` where an iteration starts."""

    def __init__(self) -> None:
        self.before: dict[ast.AST, Live] = {}
        self.after: dict[ast.AST, Live] = {}
        self.top: dict[ast.AST, Live] = {}
        self.inside: dict[ast.AST, Live] = {}

    def add(self, block: list[ast.stmt], out: Iterable[str]) -> None:
        self._block(block, frozenset(out), (_NONE, _NONE), is_final=True)

    def _block(
        self, block: list[ast.stmt], live: Live, jumps: tuple[Live, Live], is_final: bool
    ) -> Live:
        for node in reversed(block):
            self.after[node] = live
            self.before[node] = live = self._statement(node, live, jumps, is_final)
        return live

    def _statement(
        self, node: ast.stmt, live: Live, jumps: tuple[Live, Live], is_final: bool
    ) -> Live:
        match node:
            case ast.Break() | ast.Continue():
                return jumps[isinstance(node, ast.Continue)]
            case ast.Return() | ast.Raise():
                return _names(ast.Load, node)
            case ast.If(test, body, orelse):
                sides = (self._block(side, live, jumps, is_final) for side in (body, orelse))
                return _names(ast.Load, test).union(*sides)
            case ast.With(body=body):
                return self._block(body, live, jumps, is_final)
            case ast.For() | ast.While():
                return self._loop(node, live, jumps, is_final)
            case ast.Assign(targets):
                live -= _bound(*targets)
            case ast.AnnAssign(target, value=ast.expr()):
                live -= _bound(target)
            case ast.AugAssign(target):
                live |= mentioned(target)
        return live | _names(ast.Load, node)

    def _loop(
        self, loop: ast.For | ast.While, live: Live, jumps: tuple[Live, Live], is_final: bool
    ) -> Live:
        """One pass finds what is live at the top. Only the last pass need record the body's."""
        ended = self._block(loop.orelse, live, jumps, is_final)

        def inside(top: Live, is_final: bool) -> Live:
            body = self._block(loop.body, top, (live, top), is_final)
            if isinstance(loop, ast.While):
                return body | ended | _names(ast.Load, loop.test)
            return body - _bound(loop.target) | _names(ast.Load, loop.target)

        self.top[loop] = top = ended | inside(_NONE, is_final=False)
        if is_final:
            self.inside[loop] = inside(top, is_final)
        return top | _names(ast.Load, loop.iter) if isinstance(loop, ast.For) else top
