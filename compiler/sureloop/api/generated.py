"""Functions whose source sureloop writes, and then reads as it does a user's."""

import hashlib
import linecache
from collections.abc import Iterable
from types import FunctionType
from typing import Any


def function_from(
    kind: str, head: str, body: Iterable[str], outside: dict[str, Any]
) -> FunctionType:
    """`head` is a name with its parameters, and `kind` stands for its file in messages."""
    text = "".join([f"def {head}:\n", *(f"    {line}\n" for line in body)])
    file = f"<{kind} {hashlib.sha256(text.encode()).hexdigest()[:12]}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    made: dict[str, FunctionType] = {}
    exec(compile(text, file, "exec", dont_inherit=True), outside, made)
    (function,) = made.values()
    return function
