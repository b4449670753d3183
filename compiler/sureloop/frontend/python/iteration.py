"""A `for` over a generator, read as the generator's body with the loop's in place of each `yield`.

    for v in evens(n): total += v   ->   for k in range(n):
                                           if k % 2 == 0: v = k; total += v

The generator's names get a suffix, and its statements keep their own dialect.
"""

import ast
import copy
from dataclasses import replace
from functools import lru_cache

from sureloop.capture.groups import Opaque, opaque
from sureloop.capture.snapshot import assigned_names
from sureloop.capture.source import LAMBDA, function_def
from sureloop.frontend.building import syntax
from sureloop.frontend.building.desugaring import Jumps, desugared
from sureloop.frontend.building.syntax import assignment, load, located
from sureloop.frontend.building.tags import Generator
from sureloop.frontend.building.values import Value
from sureloop.frontend.frame import Dialect, Frame
from sureloop.frontend.objects import protocols
from sureloop.frontend.python import closures
from sureloop.frontend.python.unsupported import unsupported

_SOURCE = "source@"  # the parameter of a generator expression


def of_expression(frame: Frame, node: ast.GeneratorExp) -> Value:
    """Python evaluates its first iterable at once."""
    for part in syntax.own_nodes(node):
        if isinstance(part, ast.NamedExpr) and sum(
            getattr(n, "id", "") == part.target.id
            for n in ast.walk(frame.snapshot.source.definition)
        ) > sum(getattr(n, "id", "") == part.target.id for n in ast.walk(node)):
            raise unsupported(
                frame, part, "a name that a generator expression sets for the code around it"
            )
    first = node.generators[0].iter
    source = frame.hold(protocols.iterable(frame, frame.value(first), first))
    snapshot = closures.nested_in(frame.snapshot, _as_function(node))
    return opaque(Generator(snapshot, frame.dialect, frame), [source], [_SOURCE])


@lru_cache(maxsize=1024)
def _as_function(node: ast.GeneratorExp) -> ast.FunctionDef:
    own = copy.deepcopy(node)
    own.generators[0].iter = located(load(_SOURCE), own.generators[0].iter)
    body = loops_of(own.generators, [ast.Expr(ast.Yield(own.elt))])
    arguments = ast.arguments([], [ast.arg(_SOURCE)], None, [], [], None, [])
    return located(function_def(LAMBDA, arguments, body), node)


def loops_of(clauses: list[ast.comprehension], body: list[ast.stmt]) -> list[ast.stmt]:
    for clause in reversed(clauses):
        for test in reversed(clause.ifs):
            body = [ast.If(test, body, [])]
        body = [ast.For(clause.target, clause.iter, body, [])]
    return body


def read_for(frame: Frame, node: ast.For, generator: Opaque) -> None:
    tag, outer = generator.tag, frame.dialect
    snapshot = desugared(tag.snapshot)
    definition, at = (
        snapshot.source.definition,
        snapshot.source.position(snapshot.source.definition),
    )
    if at in outer.generators and not tag.dialect.site:
        raise unsupported(frame, node.iter, "a generator that calls itself")
    is_own = tag.definer is frame
    given = (
        dict(zip(generator.fields, generator, strict=True))
        if is_own
        else closures.captured(generator)
    )
    suffix, own = f"@{id(node)}", {*given, *assigned_names(definition.body)}
    if not is_own:
        own |= {name.partition(".")[0] for name in snapshot.outside}
        outside = {_with_suffix(name, suffix): value for name, value in snapshot.outside.items()}
        frame.snapshot = replace(frame.snapshot, outside={**frame.snapshot.outside, **outside})
    if (key := (node, definition, is_own)) not in frame.desugared:
        dialect = replace(tag.dialect, generators=(*outer.generators, at))
        body = syntax.renamed(definition, own, suffix).body
        for part in (part for statement in body for part in ast.walk(statement)):
            vars(part).setdefault("home", snapshot.source)
        frame.desugared[key] = _Inlining(frame, node, suffix, dialect).inlined(body)
        after = frame.liveness.after[node]
        frame.liveness.add(frame.desugared[key], after, always=after)
    frame.local_names |= {name + suffix for name in assigned_names(definition.body)}
    frame.names = dict(frame.names)
    for name, value in given.items():
        frame.assign(name + suffix, value)
    frame.run(frame.desugared[key])
    frame.names = {name: value for name, value in frame.names.items() if not name.endswith(suffix)}


def _with_suffix(dotted: str, suffix: str) -> str:
    root, dot, rest = dotted.partition(".")
    return root + suffix + dot + rest


class _Inlining(ast.NodeTransformer):
    def __init__(self, frame: Frame, loop: ast.For, suffix: str, dialect: Dialect) -> None:
        self.frame, self.loop, self.suffix, self.dialect = frame, loop, suffix, dialect

    def inlined(self, body: list[ast.stmt]) -> list[ast.stmt]:
        ended = syntax.Block(f"end{self.suffix}", self.generic_visit(ast.Module(body, [])).body)  # type: ignore[attr-defined]
        vars(ended)["dialect"] = self.dialect
        whole = syntax.Block(f"Break{self.suffix}", [ended, *copy.deepcopy(self.loop.orelse)])
        return [located(whole, self.loop.iter)]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        value: list[ast.stmt] = [ast.Expr(node.value)] if node.value else []
        return [located(each, node) for each in (*value, syntax.Leave(f"end{self.suffix}"))]

    def visit_Try(self, node: ast.Try) -> ast.AST:
        """Its clauses must not catch what the loop's body raises."""
        if any(
            isinstance(part, ast.Yield | ast.YieldFrom) for part in syntax.own_nodes(*node.body)
        ):
            raise unsupported(self.frame, node, "yield inside try")
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | list[ast.stmt]:
        item = f"<yield>{self.suffix}"
        if isinstance(node.value, ast.YieldFrom):
            body: list[ast.stmt] = [ast.Expr(ast.Yield(load(item)))]
            return self.generic_visit(
                located(ast.For(ast.Name(item, ast.Store()), node.value.value, body, []), node)
            )
        if not isinstance(node.value, ast.Yield):
            return node
        target, body = copy.deepcopy((self.loop.target, self.loop.body))
        steps = [
            ast.Assign([target], load(item)),
            *Jumps(self.suffix, keeps_returns=True).rewritten(body),
        ]
        once = located(syntax.Block(f"Continue{self.suffix}", steps), self.loop.target)
        vars(once)["dialect"] = self.frame.dialect
        return [located(assignment(item, node.value.value or syntax.constant(None)), node), once]
