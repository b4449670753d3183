"""Reads a recurrence's body as equations. Its loops and branches only say where each one holds."""

import ast
import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from sureloop.capture.snapshot import Snapshot, dotted_name
from sureloop.errors import Refusal
from sureloop.language.annotations import Intent

OLD = "@old"  # ends the name of a state's old value


@dataclass(frozen=True)
class Branch:
    test: ast.expr
    holds: bool


@dataclass(frozen=True)
class Abbreviation:
    name: str
    statement: ast.Assign


Scope = ast.For | Branch | Abbreviation


@dataclass(frozen=True, eq=False)
class Equation:
    """`scopes` are around it, outermost first."""

    scopes: tuple[Scope, ...]
    target: ast.Subscript
    statement: ast.Assign

    @property
    def indices(self) -> list[str]:
        return [ast.unparse(loop.target) for loop in self.scopes if isinstance(loop, ast.For)]

    @property
    def body(self) -> list[ast.Assign]:
        """Itself, after the abbreviations that it needs."""
        return [*needed(self.scopes, self.statement), self.statement]


@dataclass(frozen=True)
class System:
    """`variables` has the rank of each array that equations define, a state's new value too."""

    declarations: dict[str, ast.Assign]
    variables: dict[str, int]
    states: list[str]
    equations: list[Equation]


def names_in(*nodes: ast.AST) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


def needed(scopes: tuple[Scope, ...], *users: ast.AST) -> list[ast.Assign]:
    wanted, found = names_in(*users), []
    for scope in reversed(scopes):
        if isinstance(scope, Abbreviation) and scope.name in wanted:
            wanted |= names_in(scope.statement)
            found.append(scope.statement)
    return found[::-1]


def indices_of(cell: ast.Subscript) -> list[ast.expr]:
    return cell.slice.elts if isinstance(cell.slice, ast.Tuple) else [cell.slice]


def renamed(statement: ast.Assign, values: Mapping[str, ast.expr]) -> ast.Assign:
    """A copy. What stands for a name takes its position, so that messages quote the source."""

    class Renamer(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.expr:
            value = placed(copy.deepcopy(values.get(name.id, name)), name)
            if isinstance(value, ast.Name):
                value.ctx = name.ctx
            return value

    changed: ast.Assign = Renamer().visit(copy.deepcopy(statement))
    return changed


def placed(node: ast.expr, at: ast.AST) -> ast.expr:
    for part in ast.walk(node):
        ast.copy_location(part, at)
    return node


def read_system(kernel: Snapshot) -> System:
    return _Reader(kernel).system()


class _Reader(ast.NodeTransformer):
    """As a transformer, it checks each mention of a name, and spells states as plain names."""

    def __init__(self, kernel: Snapshot) -> None:
        assert kernel.signature
        self.kernel, self.signature = kernel, kernel.signature
        written = [array for array in self.signature.arrays if array.is_written]
        self.variables = {array.name: len(array.axes) for array in written}
        self.states = [array.name for array in written if array.intent is Intent.INOUT]
        self.bound = [parameter.name for parameter in self.signature.parameters]

    def refuse(self, message: str, node: ast.AST, fix: str, code: str = "bad-equation") -> Refusal:
        return self.kernel.source.refusal(code, message, node, fix)

    def system(self) -> System:
        source, signature = self.kernel.source, self.signature
        if signature.result or signature.returned:
            message = "a recurrence returns nothing"
            raise self.refuse(message, source.definition, "give it an Out parameter")
        if any(array.domain for array in signature.arrays if array.is_written):
            message = "a recurrence's outputs have no ragged or packed axes"
            raise self.refuse(message, source.definition, "give them plain ones")
        declarations, rest = {}, []
        for statement in _unpacked(copy.deepcopy(source.definition.body[len(source.opening) :])):
            match statement:
                case ast.Assign([ast.Name() as name], ast.Call(function, [shape, *_])) if (
                    self.kernel.outside.get(dotted_name(function) or "") is np.empty
                ):
                    self.bind(name)
                    self.variables[name.id] = len(shape.elts) if isinstance(shape, ast.Tuple) else 1
                    statement.value = self.visit(statement.value)
                    declarations[name.id] = statement
                case _:
                    rest.append(statement)
        return System(declarations, self.variables, self.states, list(self.block(rest, ())))

    def block(self, block: list[ast.stmt], scopes: tuple[Scope, ...]) -> Iterator[Equation]:
        depth = len(self.bound)
        for statement in _unpacked(block):
            match statement:
                case ast.For(ast.Name() as index, orelse=[]):
                    statement.iter = self.visit(statement.iter)
                    self.bind(index)
                    yield from self.block(statement.body, (*scopes, statement))
                    self.bound.pop()
                case ast.If(test, body, otherwise):
                    test = self.visit(test)
                    yield from self.block(body, (*scopes, Branch(test, True)))
                    yield from self.block(otherwise, (*scopes, Branch(test, False)))
                case ast.Assign([ast.Name() as name], value):
                    statement.value = self.visit(value)
                    self.bind(name)
                    scopes = (*scopes, Abbreviation(name.id, statement))
                case ast.Assign([ast.Subscript() as target]):
                    self.generic_visit(statement)
                    self.require_variable(target)
                    yield Equation(scopes, target, statement)
                case ast.Pass() | ast.Expr(ast.Constant()):
                    pass
                case _:
                    fix = "write `cell = value`, inside `for` and `if` that say where it holds"
                    raise self.refuse("this is not an equation", statement, fix)
        del self.bound[depth:]

    def bind(self, name: ast.Name) -> None:
        if name.id in self.bound:
            message = f"{name.id} already has a meaning, and a recurrence never changes one"
            raise self.refuse(message, name, "choose another name, or assign to a cell")
        self.bound.append(name.id)

    def require_variable(self, target: ast.Subscript) -> None:
        name = ast.unparse(target.value)
        if name.endswith(OLD):
            message, fix = "a state's old value is only read", "define the new one, with `.new`"
            raise self.refuse(message, target, fix, "bad-state")
        if name not in self.variables:
            fix = "define a cell of an Out or InOut parameter, or of an array from np.empty"
            raise self.refuse(f"no equation can define {name}", target, fix)

    def visit_Subscript(self, cell: ast.Subscript) -> ast.expr:
        cell.slice = self.visit(cell.slice)
        match cell.value:
            case ast.Attribute(ast.Name(name), "old" | "new" as age) if name in self.states:
                spelt = ast.Name(name + OLD * (age == "old"), ast.Load())
                cell.value = ast.copy_location(spelt, cell.value)
            case ast.Name(name) if name in self.variables and name not in self.states:
                pass
            case _:
                cell.value = self.visit(cell.value)
                return cell
        indices, rank = indices_of(cell), self.variables[name]
        if len(indices) != rank or not all(map(_may_be_a_number, indices)):
            message = f"{name} has {rank} ax{'i' if rank == 1 else 'e'}s, and each needs one index"
            fix = "name one cell; for many, write `sum(... for k in range(...))`"
            raise self.refuse(message, cell, fix, "wrong-rank")
        return cell

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        name = ast.unparse(node.value)
        if node.attr == "shape" and name in self.variables:
            return node
        if node.attr in ("old", "new") and name in self.bound and name not in self.states:
            fix = f"make {name} an InOut parameter, or drop `.{node.attr}`"
            raise self.refuse(f"{name} is not a state", node, fix, "bad-state")
        return self.generic_visit(node)

    def visit_Call(self, call: ast.Call) -> ast.AST:
        is_length = self.kernel.outside.get(ast.unparse(call.func)) is len
        if is_length and all(isinstance(argument, ast.Name) for argument in call.args):
            return call
        return self.generic_visit(call)

    def visit_GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp) -> ast.AST:
        depth = len(self.bound)
        for clause in node.generators:
            clause.iter = self.visit(clause.iter)
            for name in ast.walk(clause.target):
                if isinstance(name, ast.Name):
                    self.bind(name)
            clause.ifs = [self.visit(test) for test in clause.ifs]
        node.elt = self.visit(node.elt)
        del self.bound[depth:]
        return node

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        return self.visit_GeneratorExp(node)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.AST:
        raise self.refuse("an equation assigns nothing but its cell", node, "name the value above")

    def visit_Name(self, name: ast.Name) -> ast.AST:
        if name.id in self.states:
            message = f"{name.id} is a state, which has an old value and a new one"
            fix = f"write {name.id}.old[...] or {name.id}.new[...]"
            raise self.refuse(message, name, fix, "bad-state")
        if name.id in self.variables:
            message, fix = f"{name.id} is read one cell at a time", "give it an index for each axis"
            raise self.refuse(message, name, fix, "wrong-rank")
        if name.id not in self.bound and name.id not in self.kernel.outside:
            fix = "correct it, or define it above; np.empty takes only sizes and arguments"
            raise self.refuse(f"{name.id} has no meaning here", name, fix)
        return name


def _unpacked(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """With no order, `a, b = c, d` is two statements."""
    for statement in block:
        match statement:
            case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if len(names) == len(values):
                for name, value in zip(names, values, strict=True):
                    yield ast.copy_location(ast.Assign([name], value), statement)
            case _:
                yield statement


def _may_be_a_number(index: ast.expr) -> bool:
    if isinstance(index, ast.Constant):
        return type(index.value) is int
    return not isinstance(index, ast.Slice | ast.Starred | ast.Tuple | ast.List)
