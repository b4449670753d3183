"""Tells the values that depend on a kernel's data from those that its sizes fix."""

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr


class Data:
    """Integer arguments count as sizes, and every float as data."""

    def __init__(self, function: ir.Function) -> None:
        self._holders: set[ir.Array | ir.Var] = set()
        self._unsure_labels: set[ir.Label] = set()
        self.unsure_exits: set[int] = set()  # by identity, since equal exits stand in many places
        self._locals = set(walk.declared_arrays(function.body))
        known = None
        while known != (known := (len(self._holders), len(self.unsure_exits))):
            self._visit(function.body, ())

    def __call__(self, *roots: Expr) -> bool:
        return any(map(self._is_data, walk.subexpressions(*roots)))

    def holds(self, array: ir.Array) -> bool:
        return array.type.is_float or array not in self._locals or array in self._holders

    def _is_data(self, expr: Expr) -> bool:
        if isinstance(expr, ir.Load):
            return self.holds(expr.array)
        return expr.type.is_float or (isinstance(expr, ir.Var) and expr in self._holders)

    def _visit(self, block: Block, sure: tuple[ir.Label, ...]) -> None:
        """`sure` has the labels that only the sizes decide a jump to."""
        for statement in block:
            is_data, inner = self(*walk.expressions(statement)), sure
            match statement:
                case ir.Store() | ir.Atomic() if is_data or isinstance(statement, ir.Atomic):
                    self._holders.update(cell.array for cell in walk.targets(statement))
                case ir.Let(var) if is_data:
                    self._holders.add(var)
                case ir.If() | ir.For() if is_data:
                    self._spoil(statement)
                    inner = ()
                case ir.Labelled(label):
                    inner = (*sure, label)
                    if label in self._unsure_labels:
                        self._spoil(statement)
                case ir.Exit(label) if label not in sure:
                    self._unsure_labels.add(label)
                    self.unsure_exits.add(id(statement))
            for body in walk.blocks(statement):
                self._visit(body, inner)

    def _spoil(self, statement: ir.Stmt) -> None:
        """The data decide whether its stores happen."""
        own = walk.declared_arrays([statement])
        self._holders.update(set(walk.written_arrays([statement])).difference(own))
        if isinstance(statement, ir.For):
            self._holders.add(statement.index)
