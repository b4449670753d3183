"""Writes a recurrence as the plain loops that solve it."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sureloop.capture.equations import OLD, Abbreviation, names_in, placed, read_system, renamed
from sureloop.capture.snapshot import Snapshot
from sureloop.errors import InternalError
from sureloop.frontend.frame import IMPLICIT
from sureloop.frontend.recurrences.cycles import no_order
from sureloop.frontend.recurrences.definitions import check_definitions
from sureloop.frontend.recurrences.model import Model
from sureloop.frontend.recurrences.order import call_in, dependences, is_legal
from sureloop.language.sizes import Size
from sureloop.polyhedral import sets
from sureloop.polyhedral.ordering import ordered_loops

_ISL_OPERATIONS = 20_000_000
_EQUATION_LIMIT = 200
# The loops need these, whatever the user's file means by their names.
_BUILT_IN = {"range": range, "min": min, "max": max, "int": int, "copy": np.copy}


def as_loops(kernel: Snapshot) -> Snapshot:
    system, source = read_system(kernel), kernel.source
    try:
        if len(system.equations) > _EQUATION_LIMIT:
            raise sets.OutOfBudget
        with sets.budget(_ISL_OPERATIONS):
            model = Model(kernel, system)
            check_definitions(model)
        in_place: list[str] = []
        if (loops := _order(model, in_place)) is None:
            with sets.budget(_ISL_OPERATIONS):
                raise no_order(model, list(dependences(model, ())))
    except sets.OutOfBudget:
        message, fix = f"{kernel.name} has too many equations or cases", "split it in several"
        raise source.refusal("too-large", message, source.definition, fix) from None
    for state in system.states:
        if (better := _order(model, [*in_place, state])) is not None:
            loops, in_place = better, [*in_place, state]
    writer, definition = _Writer(model, in_place), copy.copy(source.definition)
    definition.body = [*source.opening, *writer.opening(), *system.declarations.values()]
    definition.body += writer.block(loops, writer.known)
    return replace(kernel, source=replace(source, definition=definition), outside=writer.outside)


def _order(model: Model, in_place: list[str]) -> list[ast.stmt] | None:
    try:
        with sets.budget(_ISL_OPERATIONS):
            found = list(dependences(model, in_place))
            instances = [(rule.domain, rule.indices) for rule in model.rules]
            pairs = [(each.first, each.second, each.pairs) for each in found]
            loops = ordered_loops(instances, pairs, model.facts)
            return loops if loops is not None and is_legal(model, loops, found) else None
    except sets.OutOfBudget:
        return None


class _Writer:
    def __init__(self, model: Model, in_place: list[str]) -> None:
        self.model, self.in_place = model, in_place
        self.outside = {**model.kernel.outside, **{f"{k}@": v for k, v in _BUILT_IN.items()}}
        self.known = {name: f"{name}@" for name in _BUILT_IN}
        self.known |= {sets.name_of(size): f"{size.name}@size" for size in model.sizes}
        self.outside |= {f"{name}@size": Size(name) for name in model.names.sizes}
        self.taken = set(model.system.variables) | set(model.names.values)
        for rule in model.rules:
            self.taken |= names_in(*rule.equation.body) - set(rule.equation.indices)

    def opening(self) -> Iterator[ast.stmt]:
        # An index stays Python's int, even where it is computed from an i64 argument.
        yield from (self.assign(f"{name}@size", "int@", name) for name in self.model.names.values)
        for state in self.model.system.states:
            old = state if state in self.in_place else f"temporary@{state}"
            yield from [self.assign(old, "copy@", state)] * (old != state)
            yield self.assign(state + OLD, None, old)

    def assign(self, name: str, function: str | None, argument: str) -> ast.stmt:
        at = self.model.kernel.source.definition.body[0]
        value: ast.expr = ast.Name(argument, ast.Load())
        if function:
            value = ast.Call(ast.Name(function, ast.Load()), [value], [])
        target = placed(ast.Name(name, ast.Store()), at)
        return ast.copy_location(ast.Assign([target], placed(value, at)), at)

    def block(self, block: list[ast.stmt], names: dict[str, str]) -> list[ast.stmt]:
        return [new for statement in block for new in self.statement(statement, names)]

    def statement(self, statement: ast.stmt, names: dict[str, str]) -> list[ast.stmt]:
        calls = [call_in(part) for part in ast.walk(statement) if isinstance(part, ast.Expr)]
        equation = self.model.rules[calls[0][0]].equation
        at = equation.statement

        def spelt(node: ast.expr) -> ast.expr:
            node = copy.deepcopy(node)
            for part in ast.walk(node):
                if isinstance(part, ast.Name):
                    part.id = names[part.id]
            return placed(node, at)

        match statement:
            case ast.For(ast.Name(index), over, body):
                name = self.loop_name(index, calls, names)
                target, inner = placed(ast.Name(name, ast.Store()), at), {**names, index: name}
                loop = ast.For(target, spelt(over), self.block(body, inner), [])
                return [ast.copy_location(loop, at)]
            case ast.If(test, body, otherwise):
                branch = ast.If(spelt(test), self.block(body, names), self.block(otherwise, names))
                return [ast.copy_location(branch, at)]
            case ast.Expr():
                values = dict(zip(equation.indices, map(spelt, calls[0][1]), strict=True))
                short = [s.name for s in equation.scopes if isinstance(s, Abbreviation)]
                values |= {name: ast.Name(name + IMPLICIT, ast.Load()) for name in short}
                return [renamed(part, values) for part in equation.body]
        raise InternalError(f"isl wrote {ast.unparse(statement)}")

    def loop_name(
        self, index: str, calls: list[tuple[int, list[ast.expr]]], names: dict[str, str]
    ) -> str:
        """That of an equation's index which it drives, where that is free."""
        driven = [
            name
            for number, values in calls
            for name, value in zip(self.model.rules[number].equation.indices, values, strict=True)
            if index in names_in(value)
        ]
        free = (name for name in driven if name not in self.taken and name not in names.values())
        return next(free, f"{index}@loop")
