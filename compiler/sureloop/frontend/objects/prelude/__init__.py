"""Python's operations on containers that are written in sureloop's own language.

They are read in place at each call, as NumPy's prelude is, but keep Python's types. A computed
index does not wrap here, and each list is on the heap.
"""

import ast
from collections.abc import Iterable
from functools import cache
from types import FunctionType

from sureloop.capture.reachable import plain_snapshot
from sureloop.frontend.building.values import Static, Value
from sureloop.frontend.frame import Frame
from sureloop.frontend.objects.prelude import iterators, lists, orders, tables

_WRITTEN = {
    name: function
    for module in (iterators, lists, orders, tables)
    for name, function in vars(module).items()
    if isinstance(function, FunctionType) and function.__module__ == module.__name__
}


@cache
def function(name: str) -> Static:
    return Static(plain_snapshot(_WRITTEN[name]))


def call(frame: Frame, name: str, arguments: Iterable[Value], node: ast.AST) -> Value:
    return frame.call(function(name), arguments, node)
