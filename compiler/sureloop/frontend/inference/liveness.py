"""Which names may still be read, at each statement of a function."""

import ast
from collections.abc import Iterable
from functools import lru_cache

from sureloop.capture.snapshot import parameters_of
from sureloop.frontend.building import syntax

Live = frozenset[str]
_NONE: Live = frozenset()
_REPEATS = ast.For | ast.While | syntax.FUNCTIONS | syntax.COMPREHENSIONS


@lru_cache(maxsize=4096)
def mentioned(node: ast.AST) -> Live:
    return frozenset(part.id for part in ast.walk(node) if isinstance(part, ast.Name))


def _names(context: type, *nodes: ast.AST) -> Live:
    """Without those that a comprehension binds for itself."""
    found, pending = set[str](), list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, syntax.COMPREHENSIONS):
            own = _bound(*(clause.target for clause in node.generators))
            found |= _names(context, *ast.iter_child_nodes(node)) - own
            pending.append(node.generators[0].iter)
        elif isinstance(node, ast.Name):
            found.update([node.id] * isinstance(node.ctx, context))
        else:
            pending += ast.iter_child_nodes(node)
    return frozenset(found)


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
        self.always = _NONE  # a closure or an exception's handler may read these at any time
        self.after_block: dict[str, Live] = {}

    def add(self, block: list[ast.stmt], out: Iterable[str], always: Live = _NONE) -> None:
        nested = (n for n in syntax.own_nodes(*block) if isinstance(n, syntax.FUNCTIONS))
        outer = self.always = self.always.union(*map(syntax.captured_by, nested))
        self.always |= always
        self._block(block, frozenset(out), (_NONE, _NONE), is_final=True)
        self.always = outer

    def _block(
        self, block: list[ast.stmt], live: Live, jumps: tuple[Live, Live], is_final: bool
    ) -> Live:
        for node in reversed(block):
            self.after[node] = live = live | self.always if self.always else live
            live = self._statement(node, live, jumps, is_final)
            self.before[node] = live = live | self.always if self.always else live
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
            case ast.With(items, body):
                return self._block(body, live, jumps, is_final) | _names(ast.Load, *items)
            case syntax.Block():
                self.after_block[node.label] = live
                return self._block(node.body, live, jumps, is_final)
            case syntax.Leave():
                return self.after_block[node.label]
            case ast.Try(body, handlers, orelse):
                caught = (self._block(each.body, live, jumps, is_final) for each in handlers)
                inside = self.always.union(*caught)
                live = self._block(orelse, live, jumps, is_final)
                outer, self.always = self.always, inside
                live = self._block(body, live, jumps, is_final)
                self.always = outer
                return live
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


def is_read_once(function: ast.FunctionDef, name: str) -> bool:
    """Whether it is bound in one place and read in at most one, which no further loop repeats."""
    around: dict[ast.AST, ast.AST | None] = {function: None}
    for node in ast.walk(function):
        repeats = node is not function and isinstance(node, _REPEATS)
        for child in ast.iter_child_nodes(node):
            around.setdefault(child, node if repeats else around[node])
        if isinstance(first := getattr(node, "generators", [node])[0], ast.For | ast.comprehension):
            around[first.iter] = around[node] if repeats else around[first.iter]
    uses = [n for n in around if isinstance(n, ast.Name) and n.id == name]
    bound, read = ([around[n] for n in uses if isinstance(n.ctx, c)] for c in (ast.Store, ast.Load))
    bound += [None] * (name in parameters_of(function))
    return len(bound) == 1 and read in ([], bound)
