"""Writes a kernel's fast paths as the first statements of its body."""

import ast
import copy
from dataclasses import replace

from sureloop.capture.conditions import names_in, parsed
from sureloop.capture.snapshot import Snapshot
from sureloop.language.sizes import Size


def dispatching(kernel: Snapshot) -> Snapshot:
    """The names that it adds have spaces, so that none is the user's."""
    source, signature = kernel.source, kernel.signature
    assert signature
    outside = {**kernel.outside, **{f"size {name}": Size(name) for name in signature.sizes}}
    given = [p.name for p in signature.parameters if p.name not in signature.returned]
    branches: list[ast.stmt] = []
    for number, (condition, path) in enumerate(kernel.fast_paths):
        if unknown := names_in(condition) - {*signature.sizes}:
            message = f"{condition} names {min(unknown)}, which is no size of {kernel.name}"
            raise source.refusal("fast-path", message, source.definition, "correct the condition")
        if not path.signature or path.signature.spelling != signature.spelling:
            message = f"{path.name} is a fast path of {kernel.name}, but has another signature"
            raise source.refusal("fast-path", message, source.definition, "give both the same one")
        test, name = parsed(condition), f"path {number}"
        for node in ast.walk(test):
            if isinstance(node, ast.Name):
                node.id = f"size {node.id}"
        outside[name] = path
        sizes = [ast.keyword(size, _load(f"size {size}")) for size in signature.sizes]
        own = zip(path.signature.parameters, given, strict=False)
        call = ast.Call(_load(name), [], [*(ast.keyword(p.name, _load(n)) for p, n in own), *sizes])
        gives = signature.result or signature.returned
        branches.append(
            ast.If(test, [ast.Return(call)] if gives else [ast.Expr(call), ast.Return()], [])
        )
    at = source.position(source.definition)
    start = len(at.source_line[: at.column].encode())
    for node in (node for branch in branches for node in ast.walk(branch)):
        vars(node).update(lineno=at.line, end_lineno=at.line)
        vars(node).update(col_offset=start, end_col_offset=start + len(at.text.encode()))
    definition, opening = copy.copy(source.definition), source.opening
    definition.body = [*opening, *branches, *definition.body[len(opening) :]]
    return replace(kernel, source=replace(source, definition=definition), outside=outside)


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())
