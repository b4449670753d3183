"""Why two kernels with the same IR may still give different bits in Python.

The IR has one addition for `np.sum` and `np.einsum`, which add in different orders, and one `exp`
for `math.exp` and `np.exp`, which come from different libraries. A proof about the IR then says
nothing about the last bits.
"""

import ast
from collections.abc import Iterator
from dataclasses import replace
from types import BuiltinFunctionType

import numpy as np

from sureloop.capture.snapshot import Snapshot
from sureloop.errors import Refusal
from sureloop.frontend.translate import translate
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.inline import inline_calls
from sureloop.ir.operations import APPROXIMATE
from sureloop.testing.rounding import INEXACT

_ORDER = "the order of NumPy's reductions and products"
_LIBRARY = "which library computes {}"
_POWER = "how `**` rounds"
_COMPLEX = "whether NumPy fuses a complex product"


def unspecified(first: Snapshot, second: Snapshot) -> list[str]:
    """What the IR leaves open, and Python may settle in one way for each."""
    if first.digest == second.digest:
        return []
    try:
        a, b = _Uses(first), _Uses(second)
    except Refusal:  # it needs fast numerics, as a product on tensor cores does
        return [_ORDER]
    found = [_ORDER] * (a.has_open_order() or b.has_open_order())
    shared = (name for name in INEXACT if a.computes(name) and b.computes(name))
    found += (_LIBRARY.format(n) for n in shared if len(a.libraries(n) | b.libraries(n)) > 1)
    found += [_POWER] * (a.powers() != b.powers())
    return found + [_COMPLEX] * (a.multiplies_complex_arrays() or b.multiplies_complex_arrays())


class _Uses:
    """With exact numerics, only the operations of NumPy's own functions are loose."""

    def __init__(self, kernel: Snapshot) -> None:
        assert kernel.options and kernel.signature
        exact = replace(kernel, options=replace(kernel.options, fast=False), fast_paths=())
        self.body, self.parameters = _whole(translate(exact)), kernel.signature.parameters
        self.values = list(_reached(kernel))
        sources = (value.source for value in self.values if isinstance(value, Snapshot))
        self.nodes = [node for source in sources for node in ast.walk(source.definition)]
        loops = (s for s in walk.statements(self.body) if isinstance(s, ir.For) and s.operation)
        self.on_arrays = tuple(loops)

    def computes(self, name: str) -> bool:
        return any(op.name == name for op in _on_floats(self.body))

    def has_open_order(self) -> bool:
        """That of `np.max` decides the sign of a zero."""
        folds = (loop for loop in self.on_arrays if loop.operation is not ir.Operation.MAP)
        stores = (s for s in walk.statements(folds) if isinstance(s, ir.Store))
        return any(op.loose for op in _on_floats(self.body)) or any(
            op.name in ("minimum", "maximum") and store.target in op.args
            for store in stores
            if not store.target.indices
            for op in _on_floats((store,))
        )

    def libraries(self, name: str) -> set[str]:
        """An operation that the source never names is part of another function, or is `**`."""
        spellings = {name, APPROXIMATE.get(name), *["power", "float_power"] * (name == "pow")}
        named = {
            "NumPy" if isinstance(value, np.ufunc) else "Python"
            for value in self.values
            if isinstance(value, np.ufunc | BuiltinFunctionType) and value.__name__ in spellings
        }
        if name == "pow" and self.powers():
            on_arrays = any(op.name == name for op in _on_floats(self.on_arrays))
            named.add("NumPy" if on_arrays else "Python")
        return named or {"another function"}

    def powers(self) -> set[str]:
        """A scalar's `x ** 2` calls pow, which at times rounds in another way than `x * x`.

        The IR has a product for both, so the two must spell their powers alike.
        """
        nodes = (n for n in self.nodes if isinstance(n, ast.BinOp | ast.AugAssign))
        found = {ast.unparse(node) for node in nodes if isinstance(node.op, ast.Pow)}
        found |= {"pow" for value in self.values if value is pow}
        if not found or not any(_on_floats(self.body)):
            return set()
        return found | ({"on arrays"} if any(_on_floats(self.on_arrays)) else set())

    def multiplies_complex_arrays(self) -> bool:
        literals = (node.value for node in self.nodes if isinstance(node, ast.Constant))
        is_complex = any(parameter.type.is_complex for parameter in self.parameters) or any(
            isinstance(value, complex | np.complexfloating) for value in (*literals, *self.values)
        )
        return is_complex and any(op.name == "mul" for op in _on_floats(self.on_arrays))


def _reached(value: object) -> Iterator[object]:
    """A function, and all that it and its helpers name."""
    yield value
    if isinstance(value, Snapshot):
        value = (*value.outside.values(), *value.defaults.values())
    for inner in value if isinstance(value, tuple) else ():
        yield from _reached(inner)


def _whole(function: ir.Function) -> ir.Block:
    return inline_calls(function.body, _whole)


def _on_floats(block: ir.Block) -> Iterator[ir.Op]:
    return (e for e in walk.all_expressions(block) if isinstance(e, ir.Op) and e.type.is_float)
