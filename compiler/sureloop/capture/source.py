"""A function's source text, and positions in it.

A file may be edited after its import. So a text counts as a function's source only if it compiles
to that function's bytecode.
"""

import __future__

import ast
import inspect
import linecache
import os
import sys
import tokenize
import warnings
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from types import CodeType, FunctionType
from typing import Any

from sureloop.errors import CompileError, Position, Refusal, refusal

LAMBDA = "<lambda>"
_FUTURE_FLAGS = __future__.annotations.compiler_flag


@dataclass(frozen=True)
class Source:
    file: str
    lines: tuple[str, ...]
    definition: ast.FunctionDef

    def __deepcopy__(self, _: object) -> "Source":
        return self

    def alone(self) -> "Source":
        """With the rest of its file left blank."""
        first, last = self.definition.lineno, self.definition.end_lineno
        return replace(self, lines=("",) * (first - 1) + self.lines[first - 1 : last])

    def position(self, node: ast.AST) -> Position:
        """A node that was copied here from another function has that one's source as its `home`."""
        if (home := getattr(node, "home", self)) is not self:
            return home.position(node)
        if isinstance(node, ast.FunctionDef) and node.name != LAMBDA:
            line = self.lines[node.lineno - 1].rstrip("\n")
            column = max(line.find(node.name, line.find("def") + 3), 0)
            return Position(self.file, node.lineno, column, len(node.name), line, node.name)
        assert isinstance(node, ast.expr | ast.stmt | ast.arg | ast.keyword)
        line = self.lines[node.lineno - 1].rstrip("\n")
        one_line = node.end_lineno == node.lineno
        # The parser counts columns in bytes.
        column = len(line.encode()[: node.col_offset].decode())
        end = len(line.encode()[: node.end_col_offset].decode()) if one_line else len(line)
        spans_lines = isinstance(node, ast.expr) and not one_line
        text = ast.unparse(node) if spans_lines else line[column:end]
        return Position(self.file, node.lineno, column, max(end - column, 1), line, text)

    def refusal(self, code: str, message: str, node: ast.AST, fix: str) -> Refusal:
        return refusal(code, message, self.position(node), fix)

    @property
    def opening(self) -> list[ast.stmt]:
        """The preconditions at the top of the body, with the docstring among them."""
        return list(takewhile(_may_open, self.definition.body))

    @property
    def text(self) -> str:
        return "\n".join(self.lines[self.definition.lineno - 1 : self.definition.end_lineno])


def _may_open(statement: ast.stmt) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.Assert)


def current_lines(function: FunctionType) -> list[str]:
    file = function.__code__.co_filename
    linecache.checkcache(file)
    return linecache.getlines(file, function.__globals__)


# By the id of a code object, since equal ones may come from different files.
_sources: dict[int, Source] = {}
# By file. Its other functions can then still be read after an edit.
_last_texts: dict[str, str] = {}
# Of functions that were pickled by value. The sender has compared each with its bytecode.
_received: dict[str, Source] = {}
_collected = ContextVar[dict[str, Source] | None]("collected", default=None)


def read_source(function: FunctionType, lines: list[str] | None = None) -> Source:
    """`lines` is the file as it was when the function was marked, if that was kept."""
    code = function.__code__
    if id(code) not in _sources:
        _sources[id(code)] = _find_source(function, lines or [])
        weakref.finalize(code, _sources.pop, id(code), None)
    if (collected := _collected.get()) is not None:
        collected[_key(code)] = _sources[id(code)].alone()
    return _sources[id(code)]


@contextmanager
def collecting_sources() -> Iterator[dict[str, Source]]:
    """Those that are read meanwhile, for another process to receive."""
    before = _collected.set(found := dict[str, Source]())
    try:
        yield found
    finally:
        _collected.reset(before)


def receive_sources(sources: Mapping[str, Source]) -> None:
    _received.update(sources)


def _key(code: CodeType) -> str:
    """cloudpickle drops the name of its file."""
    return repr((code.co_firstlineno, list(code.co_positions()), _essence(code)))


def source_at(base_name: str, line: int) -> Source | None:
    """The function that was read last, of those with such a line in such a file."""
    for source in reversed(list(_sources.values())):
        first, last = source.definition.lineno, source.definition.end_lineno or 0
        if os.path.basename(source.file) == base_name and first <= line <= last:
            return source
    return None


def is_plain_def(function: FunctionType) -> bool:
    code = function.__code__
    return not code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR)


def as_definition(node: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef:
    if isinstance(node, ast.FunctionDef):
        return node
    body = ast.copy_location(ast.Return(node.body), node.body)
    return ast.copy_location(function_def(LAMBDA, node.args, [body]), node)


def _find_source(function: FunctionType, lines: list[str]) -> Source:
    code, is_found = function.__code__, False
    file, name = code.co_filename, code.co_name
    for text in filter(None, _texts(function, lines)):
        is_found = True
        if not is_plain_def(function):
            problem = "sureloop reads only functions that are written with a plain def"
            raise CompileError(f"{file}:{code.co_firstlineno}: {problem}.")
        definition = _definitions(text).get((name, code.co_firstlineno))
        definition = _lambda_for(code, text) if name == LAMBDA else definition
        if definition and _compiles_to(function, text):
            _last_texts[file] = text
            return Source(file, tuple(text.split("\n")), definition)
    if sent := _received.get(_key(code)):
        return sent
    if not is_found or file == "<string>":  # `exec` has that name too
        raise CompileError(
            f"sureloop reads a kernel's source, and cannot find that of {name}. "
            "Define it in a file or a notebook cell. For `exec`, first put the text in "
            "`linecache.cache` under the name that `compile` is given."
        )
    raise CompileError(
        f"{file} has changed since {name} was imported from it, or a decorator has rewritten "
        f"{name}. Import it again, or restart Python."
    )


def _texts(function: FunctionType, lines: list[str]) -> Iterator[str]:
    file = function.__code__.co_filename
    yield "".join(lines)
    yield "".join(current_lines(function))
    yield _last_texts.get(file, "")
    if file == "<string>" and sys.argv[:1] == ["-c"]:
        yield sys.orig_argv[-len(sys.argv)].removeprefix("-c") + "\n"
    # From 3.13 on, Python keeps what is typed at its prompt by code object.
    yield "".join(getattr(linecache, "_getlines_from_code", lambda _: [])(function.__code__))
    # An edit that keeps a file's size and time goes unnoticed by linecache.
    with suppress(OSError, SyntaxError, ValueError), tokenize.open(file) as stream:
        yield stream.read()


@lru_cache(maxsize=16)
def _parsed(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # the import has shown them
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


@lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[str, int], ast.FunctionDef]:
    return {
        (node.name, min([node.lineno, *(part.lineno for part in node.decorator_list)])): node
        for node in ast.walk(_parsed(text))
        if isinstance(node, ast.FunctionDef)
    }


def _lambda_for(code: CodeType, text: str) -> ast.FunctionDef | None:
    """Of those on its line, the smallest whose body spans all of its instructions."""
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    found = [
        node
        for node in ast.walk(_parsed(text))
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
        for first, last in [_span(node.body)]
        if all(first <= start and end <= last for start, end in spans)
    ]
    return as_definition(found[-1]) if found and (spans or not found[1:]) else None


def _span(node: ast.expr) -> tuple[tuple[int, int], tuple[int, int]]:
    return (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)


def _compiles_to(function: FunctionType, text: str) -> bool:
    code = function.__code__
    wanted = _essence(code)
    return any(
        other.co_firstlineno == code.co_firstlineno and _essence(other) == wanted
        for module in _compilations(function, text)
        for other in _nested(module)
    )


def _compilations(function: FunctionType, text: str) -> Iterator[CodeType | None]:
    """Each way in which the function may have been made from the text, the likeliest first."""
    code, loader = function.__code__, function.__globals__.get("__loader__")
    file, module, flags = code.co_filename, _parsed(text), code.co_flags & _FUTURE_FLAGS
    yield _compiled(module, file, flags)
    # A notebook compiles each statement by itself, and so does not know which names are modules.
    own = next(s for s in module.body if (s.end_lineno or 0) >= code.co_firstlineno)
    yield _compiled.__wrapped__(ast.Module([own], []), file, flags)
    if rewriter := sys.modules.get("_pytest.assertion.rewrite"):
        yield _compiled(_with_pytests_asserts(rewriter, text, file, loader), file, flags)
    if import_hook := getattr(loader, "source_to_code", None):
        with suppress(Exception):
            yield import_hook(text.encode(), file)


@lru_cache(maxsize=16)
def _compiled(module: ast.Module, file: str, flags: int) -> CodeType | None:
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        code: CodeType = compile(module, file, "exec", flags, dont_inherit=True)
        return code
    return None


@lru_cache(maxsize=4)
def _with_pytests_asserts(rewriter: Any, text: str, file: str, loader: object) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(text)
        rewriter.rewrite_asserts(module, text.encode(), file, getattr(loader, "config", None))
    return module


def _nested(code: object) -> Iterator[CodeType]:
    if isinstance(code, CodeType):
        yield code
        for constant in code.co_consts:
            yield from _nested(constant)


def _essence(value: object) -> object:
    """All that a code object computes by, without its positions in the text."""
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if not isinstance(value, CodeType):
        return hex(value) if type(value) is int else repr(value)
    counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
    stars = value.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    names = value.co_name, value.co_names, value.co_varnames, value.co_cellvars, value.co_freevars
    constants = list(map(_essence, value.co_consts))
    return counts, stars, names, value.co_code, value.co_exceptiontable, constants


def function_def(name: str, arguments: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    """The node's fields differ between versions of Python."""
    made = ast.parse("def _(): pass").body[0]
    assert isinstance(made, ast.FunctionDef)
    made.name, made.args, made.body = name, arguments, body
    return made
