"""Tells from their spelling whether expressions may store into an array."""

import ast
import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from sureloop.capture.classes import ClassRef
from sureloop.capture.snapshot import Forward, Snapshot, library_name

_STORES = re.compile(
    r"^(sureloop\.atomic_|heapq\.|bisect\.insort|builtins\.(next|print))|\.(at|copyto|fill_diagonal)$"
)
_PURE_METHODS = set(dir(np.ndarray)) - {"fill", "partition", "put", "resize", "sort"}


def may_store(function: Snapshot, nodes: Iterable[ast.AST]) -> bool:
    """Whether a call or a `:=` in them may."""
    return any(
        isinstance(part, ast.NamedExpr)
        or isinstance(part, ast.Call)
        and _call_may_store(function, part)
        for node in nodes
        for part in ast.walk(node)
    )


def _call_may_store(function: Snapshot, call: ast.Call) -> bool:
    known = function.outside.get(ast.unparse(call.func))
    if isinstance(known, Snapshot):
        return _function_may_store(known)
    if isinstance(known, Forward | ClassRef) or any(
        keyword.arg in ("out", "key") for keyword in call.keywords
    ):
        return True
    if isinstance(known, np.ufunc):
        return len(call.args) > known.nin or any(isinstance(a, ast.Starred) for a in call.args)
    if known is None:
        return not isinstance(call.func, ast.Attribute) or call.func.attr not in _PURE_METHODS
    return bool(_STORES.search(library_name(known) or ""))


def _function_may_store(function: Snapshot) -> bool:
    return bool(function.signature) or _body_may_store(function)


@lru_cache(maxsize=256)
def _body_may_store(function: Snapshot) -> bool:
    body = function.source.definition.body
    return may_store(function, body) or any(
        isinstance(part, ast.AugAssign)
        or (isinstance(part, ast.Subscript) and isinstance(part.ctx, ast.Store))
        for statement in body
        for part in ast.walk(statement)
    )
