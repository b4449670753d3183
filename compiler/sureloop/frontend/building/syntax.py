"""The statements that desugaring adds to Python's, and tools for rewriting syntax trees."""

import ast
import copy
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import TypeVar

from sureloop.capture.snapshot import free_mentions

_Node = TypeVar("_Node", bound=ast.AST)
FUNCTIONS = ast.FunctionDef | ast.Lambda
COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class Block(ast.stmt):
    """A `Leave` with its label goes on after it."""

    _fields = ("label", "body")

    def __init__(self, label: str = "", body: Sequence[ast.stmt] | None = None) -> None:
        """From Python 3.13 on, a copy starts with None for each field."""
        self.label, self.body = label, list(body or ())


class Leave(ast.stmt):
    _fields = ("label",)

    def __init__(self, label: str = "") -> None:
        self.label = label


class Intrinsic(Enum):
    """A function that only desugared code calls."""

    NEW_CELL = auto()
    MATCHED_FIELD = auto()  # of an object, its class, and a place in that one's __match_args__


def located(made: _Node, model: ast.AST) -> _Node:
    """Each part that has no place in the source gets the model's."""
    for part in ast.walk(made):
        if not hasattr(part, "lineno"):
            ast.copy_location(part, model)
            vars(part).update({"home": model.home} if hasattr(model, "home") else {})
    return made


def with_home(made: _Node, model: ast.AST) -> _Node:
    """For what has places in the same source as the model."""
    for part in ast.walk(made) if hasattr(model, "home") else ():
        vars(part)["home"] = model.home  # type: ignore[attr-defined]
    return made


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assignment(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def constant(value: object) -> ast.Constant:
    """It may be a function, which no name of the user's can then hide."""
    return ast.Constant(value)  # type: ignore[arg-type]


def renamed(node: _Node, names: Collection[str], suffix: str) -> _Node:
    """A copy, in which these names end in the suffix. So do parameters that hide them."""
    for part in ast.walk(own := copy.deepcopy(node)):
        key = {ast.Name: "id", ast.arg: "arg"}.get(type(part), "name")
        key = "label" if isinstance(part, Block | Leave) else key
        if key == "label" or getattr(part, key, None) in names:
            setattr(part, key, getattr(part, key) + suffix)
    return own


def own_nodes(*roots: ast.AST) -> Iterator[ast.AST]:
    """All but those inside a nested function."""
    pending = list(roots)
    while pending:
        yield (node := pending.pop())
        pending += () if isinstance(node, FUNCTIONS) else ast.iter_child_nodes(node)


@lru_cache(maxsize=1024)
def captured_by(function: ast.FunctionDef | ast.Lambda) -> tuple[str, ...]:
    """The names that it takes from outside, globals among them."""
    return tuple(dict.fromkeys(name for name, _ in free_mentions(function) if "." not in name))


@lru_cache(maxsize=1024)
def is_generator(function: ast.FunctionDef) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(*function.body))
