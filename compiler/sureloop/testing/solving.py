"""Solves a recurrence in plain Python. An instance that reads an unknown cell waits for it."""

import ast
import copy
from collections.abc import Callable
from random import Random
from types import FunctionType
from typing import Any

import numpy as np

from sureloop.capture.equations import OLD, Branch, Equation, needed, placed, read_system
from sureloop.capture.snapshot import Snapshot
from sureloop.errors import CompileError

Instance = Callable[[], None]
Cell = tuple[str, tuple[int, ...]]


class _Unknown(Exception):
    def __init__(self, cell: Cell) -> None:
        self.cell = cell


class _Solver:
    def __init__(self, seed: int | None) -> None:
        self.random = None if seed is None else Random(seed)
        self.ready: list[Instance] = []
        self.waiting: dict[Cell, list[Instance]] = {}

    def variable(self, name: str, cells: np.ndarray[Any, Any]) -> "_Variable":
        return _Variable(name, cells, self)

    def solve(self) -> None:
        ready = self.ready
        ready.reverse()
        while ready:
            if self.random:
                chosen = self.random.randrange(len(ready))
                ready[chosen], ready[-1] = ready[-1], ready[chosen]
            instance = ready.pop()
            try:
                instance()
            except _Unknown as unknown:
                self.waiting.setdefault(unknown.cell, []).append(instance)
        for name, place in self.waiting:
            raise CompileError(f"{name}{list(place)} is read, but never gets a value")


class _Variable:
    def __init__(self, name: str, cells: np.ndarray[Any, Any], solver: _Solver) -> None:
        self.name, self.cells, self.shape, self.solver = name, cells, cells.shape, solver
        self.known = np.zeros(cells.shape, bool)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, index: Any) -> Any:
        if not self.known[index].all():
            axes = np.indices(self.shape, sparse=True)
            chosen = [np.broadcast_to(axis, self.shape)[index][~self.known[index]] for axis in axes]
            raise _Unknown((self.name, tuple(int(values[0]) for values in chosen)))
        return self.cells[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self.cells[index] = value
        indices = index if isinstance(index, tuple) else (index,)
        place = tuple(int(at) % length for at, length in zip(indices, self.shape, strict=True))
        if self.known[place]:
            raise CompileError(f"{self.name}{list(place)} has two equations")
        self.known[place] = True
        self.solver.ready += self.solver.waiting.pop((self.name, place), [])


def as_function(kernel: Snapshot, bound: FunctionType) -> FunctionType:
    """For one call. `bound` is the kernel's function, with its outside names given their values."""
    assert kernel.options
    system, original = read_system(kernel), kernel.source.definition
    steps: list[ast.stmt] = [*system.declarations.values()]
    for name in system.states:
        steps.append(_assign(name + OLD, _call("@copy", _name(name)), original))
    for name in system.variables:
        steps.append(_assign(name, _call("@variable", ast.Constant(name), _name(name)), original))
    steps += [step for equation in system.equations for step in _instances(equation)]
    definition = copy.deepcopy(original)
    definition.decorator_list, definition.returns = [], None
    definition.args.defaults = []
    definition.args.kw_defaults = [None for _ in definition.args.kwonlyargs]
    for argument in ast.walk(definition.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    definition.body = [*kernel.source.opening, *steps, ast.Expr(_call("@solve"))]
    solver = _Solver(kernel.options.order)
    cells = zip(bound.__code__.co_freevars, bound.__closure__ or (), strict=True)
    names = bound.__globals__ | {name: cell.cell_contents for name, cell in cells}
    names |= {"@copy": np.copy, "@variable": solver.variable, "@solve": solver.solve}
    names |= {"@add": solver.ready.append}
    module = ast.fix_missing_locations(ast.Module([definition], []))
    made: dict[str, FunctionType] = {}
    exec(compile(module, kernel.source.file, "exec", dont_inherit=True), names, made)
    return made[definition.name]


def _instances(equation: Equation) -> list[ast.stmt]:
    """Its loops, around a function that keeps their indices and computes one cell."""
    indices = ", ".join(f"{index}={index}" for index in equation.indices)
    (function,) = ast.parse(f"def instance({indices}): pass").body
    assert isinstance(function, ast.FunctionDef)
    function.name, function.body = "@instance", list(equation.body)
    steps: list[ast.stmt] = [function, ast.Expr(_call("@add", _name("@instance")))]
    for scope in reversed(equation.scopes):
        if isinstance(scope, ast.For):
            loop = ast.copy_location(ast.For(scope.target, scope.iter, steps, []), scope)
            steps = [*needed(equation.scopes, scope.iter), loop]
        elif isinstance(scope, Branch):
            test = scope.test if scope.holds else ast.UnaryOp(ast.Not(), scope.test)
            steps = [*needed(equation.scopes, test), ast.If(test, steps, [])]
    return steps


def _name(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(_name(function), list(arguments), [])


def _assign(name: str, value: ast.expr, at: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], placed(value, at)), at)
