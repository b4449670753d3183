"""Rewrites `match`, `finally` and `nonlocal` in terms of the rest of the language.

match p:                   ->   subject = p
  case (0, y): f(y)             if isinstance(subject, (tuple, list)) and len(subject) == 2 and ...:
                                    y = subject[1]; f(y)

nonlocal n; n += 1         ->   n_cell.value += 1
"""

import ast
import copy
from collections import deque
from dataclasses import replace
from functools import lru_cache
from itertools import product

from sureloop.capture.snapshot import Snapshot, assigned_names, parameters_of
from sureloop.frontend.building import syntax
from sureloop.frontend.building.syntax import Intrinsic, assignment, constant, load, located

_Match = tuple[list[ast.expr], dict[str, ast.expr]]  # the tests of a pattern, and what it binds


def desugared(function: Snapshot) -> Snapshot:
    own = _desugared(definition := function.source.definition)
    return (
        function
        if own is definition
        else replace(function, source=replace(function.source, definition=own))
    )


@lru_cache(maxsize=4096)
def _desugared(definition: ast.FunctionDef) -> ast.FunctionDef:
    parts = ast.walk(definition)
    if not any(
        isinstance(p, ast.Match | ast.Nonlocal) or getattr(p, "finalbody", None) for p in parts
    ):
        return definition
    return _Desugaring(definition).visit(copy.deepcopy(definition))  # type: ignore[no-any-return]


def _call(function: object, *arguments: ast.expr) -> ast.expr:
    return ast.Call(constant(function), list(arguments), [])


def _all(tests: list[ast.expr]) -> ast.expr:
    return ast.BoolOp(ast.And(), tests) if tests[1:] else tests[0] if tests else constant(True)


class _Desugaring(ast.NodeTransformer):
    def __init__(self, definition: ast.FunctionDef) -> None:
        self.reads = [
            n
            for n in ast.walk(definition)
            if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)
        ]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """Its cells come first, so that only the names that they stand for are left."""
        shared = {
            name for part in ast.walk(node) if isinstance(part, ast.Nonlocal) for name in part.names
        }
        own = {*assigned_names(node.body), *parameters_of(node)} - _nonlocals(node)
        for name in sorted(shared & own):
            cell = f"{name}@cell{node.lineno}"
            node.body = [
                new
                for old in node.body
                if isinstance(new := _InCell(name, cell).visit(old), ast.stmt)
            ]
            start: list[ast.stmt] = [assignment(cell, _call(Intrinsic.NEW_CELL))]
            if name in parameters_of(node):
                start.append(
                    ast.Assign([ast.Attribute(load(cell), "value", ast.Store())], load(name))
                )
            node.body[:0] = (located(each, node.body[0]) for each in start)
        return self.generic_visit(node)

    def visit_Match(self, node: ast.Match) -> list[ast.stmt]:
        self.generic_visit(node)
        subject, rest = f"subject@{node.lineno}", list[ast.stmt]()
        for case in reversed(node.cases):
            for tests, bound in reversed(_matches(case.pattern, load(subject))):
                binds: list[ast.stmt] = [assignment(name, value) for name, value in bound.items()]
                guard = (
                    [_Substitution(bound).visit(copy.deepcopy(case.guard))] if case.guard else []
                )
                rest = [
                    ast.If(
                        _all(copy.deepcopy(tests) + guard),
                        copy.deepcopy([*binds, *case.body]),
                        rest,
                    )
                ]
                if guard and self.is_read_outside(
                    case, bound
                ):  # Python binds even if the guard fails
                    rest.insert(0, copy.deepcopy(ast.If(_all(tests), binds, [])))
                rest = [located(each, case.pattern) for each in rest]
        return [located(assignment(subject, node.subject), node.subject), *rest]

    def is_read_outside(self, case: ast.match_case, names: dict[str, ast.expr]) -> bool:
        lines = range(case.pattern.lineno, (case.body[-1].end_lineno or 0) + 1)
        return any(read.id in names and read.lineno not in lines for read in self.reads)

    def visit_Try(self, node: ast.Try) -> ast.AST:
        """Each way out runs a copy of the `finally` clause."""
        self.generic_visit(node)
        if not (final := node.finalbody):
            return node
        inner: list[ast.stmt] = (
            [ast.Try(node.body, node.handlers, node.orelse, [])] if node.handlers else node.body
        )
        jumps, done = Jumps(f"@{node.lineno}"), f"finally@{node.lineno}"
        handler = ast.ExceptHandler(None, None, [*copy.deepcopy(final), ast.Raise()])
        block = [
            ast.Try(jumps.rewritten(inner), [handler], [], []),
            *copy.deepcopy(final),
            syntax.Leave(done),
        ]
        for label, jump in jumps.found.items():
            block = [syntax.Block(label, block), *copy.deepcopy(final), jump]
        return located(syntax.Block(done, block), node)


class Jumps(ast.NodeTransformer):
    """Makes each jump out of a block leave it instead. `found` has how each then goes on."""

    def __init__(self, suffix: str, keeps_returns: bool = False) -> None:
        self.suffix, self.keeps_returns, self.loops = suffix, keeps_returns, 0
        self.found: dict[str, ast.stmt] = {}

    def rewritten(self, block: list[ast.stmt]) -> list[ast.stmt]:
        return self.generic_visit(ast.Module(block, [])).body  # type: ignore[attr-defined, no-any-return]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node

    def visit_For(self, node: ast.For | ast.While) -> ast.AST:
        self.loops += 1
        node.body = self.rewritten(node.body)
        self.loops -= 1
        node.orelse = self.rewritten(node.orelse)
        return node

    visit_While = visit_For

    def visit_Break(self, node: ast.Break | ast.Continue) -> ast.AST:
        if self.loops:
            return node
        self.found[label := type(node).__name__ + self.suffix] = node
        return ast.copy_location(syntax.Leave(label), node)

    visit_Continue = visit_Break

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        if self.keeps_returns:
            return [node]
        name = f"returned{self.suffix}"
        self.found[name] = ast.Return(load(name))
        return [
            located(each, node)
            for each in (assignment(name, node.value or constant(None)), syntax.Leave(name))
        ]


def _nonlocals(function: ast.FunctionDef) -> set[str]:
    return {
        name
        for node in syntax.own_nodes(*function.body)
        if isinstance(node, ast.Nonlocal)
        for name in node.names
    }


class _InCell(ast.NodeTransformer):
    def __init__(self, name: str, cell: str) -> None:
        self.name, self.cell = name, cell

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Name) and node.id == self.name:
            return located(ast.Attribute(load(self.cell), "value", node.ctx), node)
        if isinstance(node, ast.Nonlocal):
            node.names = [name for name in node.names if name != self.name]
            return node if node.names else ast.copy_location(ast.Pass(), node)
        targets = [clause.target for clause in getattr(node, "generators", ())]
        own = {
            part.id for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)
        }
        if isinstance(node, syntax.FUNCTIONS):
            own = set(parameters_of(node))
        if isinstance(node, ast.FunctionDef):
            own |= {*assigned_names(node.body)} - _nonlocals(node)
        if self.name in own and targets:
            node.generators[0].iter = self.visit(node.generators[0].iter)  # type: ignore[attr-defined]
        return node if self.name in own else self.generic_visit(node)


class _Substitution(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self.values = values

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return copy.deepcopy(self.values.get(node.id, node))


def _matches(pattern: ast.pattern, subject: ast.expr) -> list[_Match]:
    """One for each alternative."""

    def item(index: ast.expr) -> ast.expr:
        return ast.Subscript(subject, index, ast.Load())

    parts: list[tuple[ast.pattern, ast.expr]] = []
    match pattern:
        case ast.MatchOr(patterns):
            return [each for own in patterns for each in _matches(own, subject)]
        case ast.MatchValue(value):
            return [([ast.Compare(subject, [ast.Eq()], [value])], {})]
        case ast.MatchSingleton(value):
            return [([ast.Compare(subject, [ast.Is()], [constant(value)])], {})]
        case ast.MatchAs(_, name) | ast.MatchStar(name):
            inner = getattr(pattern, "pattern", None)
            found = _matches(inner, subject) if inner else [([], {})]
            return [(tests, bound | ({name: subject} if name else {})) for tests, bound in found]
        case ast.MatchSequence(patterns):
            star = next(
                (k for k, own in enumerate(patterns) if isinstance(own, ast.MatchStar)), None
            )
            count, kinds = (
                len(patterns),
                ast.Tuple([constant(kind) for kind in (tuple, list, deque)], ast.Load()),
            )
            is_long = ast.Compare(
                _call(len, subject),
                [ast.Eq() if star is None else ast.GtE()],
                [constant(count - (star is not None))],
            )
            tests = [_call(isinstance, subject, kinds), is_long]
            for k, own in enumerate(patterns):
                rest = _call(list, item(ast.Slice(constant(k), constant(k + 1 - count or None))))
                parts.append(
                    (
                        own,
                        rest
                        if k == star
                        else item(constant(k if star is None or k < star else k - count)),
                    )
                )
        case ast.MatchMapping(keys, patterns):
            tests = [_call(isinstance, subject, constant(dict))]
            tests += [ast.Compare(key, [ast.In()], [subject]) for key in keys]
            tests += [ast.Starred(subject, ast.Load())] * bool(pattern.rest)  # which is refused
            parts += zip(patterns, map(item, keys), strict=True)
        case ast.MatchClass(kind, patterns, names, named):
            tests = [_call(isinstance, subject, kind)]
            parts += (
                (own, _call(Intrinsic.MATCHED_FIELD, subject, kind, constant(k)))
                for k, own in enumerate(patterns)
            )
            parts += (
                (own, ast.Attribute(subject, name, ast.Load()))
                for name, own in zip(names, named, strict=True)
            )
    return [
        (
            tests + [test for own, _ in chosen for test in own],
            {n: v for _, own in chosen for n, v in own.items()},
        )
        for chosen in product(*(_matches(*part) for part in parts))
    ]
