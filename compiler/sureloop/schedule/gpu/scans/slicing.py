"""Cuts a scan's body down to what it folds into its scalars."""

from collections.abc import Collection
from dataclasses import replace

from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Stmt
from sureloop.ir.varying import Varying
from sureloop.schedule.gpu.steps import folded, is_test


def first_pass(body: Block, carried: Collection[ir.Array]) -> Block | None:
    """It writes only those scalars and its own. None if a term depends on what it leaves out."""
    cutter, count = _Cutter(body, carried), -1
    while count < len(cutter.needed):
        count, cut = len(cutter.needed), cutter.block(body, False)
        read = list(walk.all_expressions(cut))
        cutter.needed.update(e for e in read if isinstance(e, ir.Var))
        cutter.needed.update(e.array for e in read if isinstance(e, ir.Load))
    if not cutter.needed.isdisjoint(carried) or _reads_a_store(body, cutter.needed):
        return None
    return walk.replace_arrays(cut, {part: scalar for scalar, part in cutter.parts.items()})


def _reads_a_store(body: Block, needed: set[ir.Var | ir.Array]) -> bool:
    """Whether a needed array may be read after the same iteration has written it."""
    written: set[ir.Array] = set()
    for statement in walk.statements(body):
        repeats = isinstance(statement, ir.For | ir.Forever)
        written.update(walk.written_arrays([statement]) if repeats else ())
        for cell in walk.subexpressions(*walk.expressions(statement)):
            if isinstance(cell, ir.Load) and cell.indices and cell.array in written & needed:
                return True
        written.update(cell.array for cell in walk.targets(statement))
    return False


class _Cutter:
    """The scalars' own steps go to `parts`, so that any other mention of them shows."""

    def __init__(self, body: Block, carried: Collection[ir.Array]) -> None:
        self.parts = {scalar: replace(scalar) for scalar in carried}
        self.varies, self.own = Varying(body, carried), set(walk.declared_arrays(body))
        self.needed: set[ir.Var | ir.Array] = set()

    def block(self, block: Block, is_unsure: bool) -> Block:
        return tuple(new for statement in block for new in self.statement(statement, is_unsure))

    def statement(self, statement: Stmt, is_unsure: bool) -> Block:
        is_unsure |= not isinstance(statement, ir.Let) and self.varies(*walk.expressions(statement))
        match statement:
            case ir.Store(target, value) if target.array in self.parts:
                part = ir.Load(self.parts[target.array])
                fold = folded(target, value, part)
                assert fold
                return (ir.Store(part, fold[1]),)
            case ir.Store(target):
                return (statement,) * (target.array in self.own and target.array in self.needed)
            case ir.Check():
                return (statement,) * (is_test(statement) and not is_unsure)
            case ir.Exit():
                return (statement,)
        cut = walk.map_blocks(statement, lambda inner: self.block(inner, is_unsure))
        match cut:
            case ir.Let(var, _, body) if var not in self.needed:
                return body
            case ir.Local(arrays, body):
                kept = tuple(array for array in arrays if array in self.needed)
                return (ir.Local(kept, body),) if kept else body
        inside = list(walk.statements((cut,)))
        has_effect = any(isinstance(s, ir.Store | ir.Check) for s in inside)
        return (cut,) * (has_effect or bool(walk.escaping_labels((cut,))))
