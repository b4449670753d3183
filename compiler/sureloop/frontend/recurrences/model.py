"""A recurrence as sets: each equation's instances, with the cells that they define and read."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from sureloop.capture.equations import OLD, Abbreviation, Equation, System, indices_of, names_in
from sureloop.capture.snapshot import Snapshot
from sureloop.errors import Diagnostic, Refusal
from sureloop.frontend.recurrences.indices import Names, NotAffine
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.extents import formula
from sureloop.language.types import I64, INT
from sureloop.polyhedral import sets
from sureloop.polyhedral.affine import if_it_passes, is_affine, relation
from sureloop.polyhedral.sets import ALL, NONE, Points


@dataclass(frozen=True, eq=False)
class Mention:
    """`cells` ties the instances to their cells. Unless it is exact, it may have too many."""

    node: ast.Subscript
    name: str
    cells: Points
    is_exact: bool


@dataclass(frozen=True, eq=False)
class Rule:
    equation: Equation
    indices: tuple[ir.Var, ...]
    domain: Points
    target: Mention
    reads: list[Mention]


class Model:
    def __init__(self, kernel: Snapshot, system: System) -> None:
        signature = kernel.signature
        assert signature
        self.kernel, self.system = kernel, system
        sizes = {name: ir.Var(name) for name in signature.sizes}
        counts = {
            p.name: ir.Var(p.name)
            for p in signature.parameters
            if not p.intent and p.type in (INT, I64)
        }
        self.sizes = [*sizes.values(), *counts.values()]
        self.axes = [ir.Var(f"c{n}") for n in range(max(system.variables.values(), default=0))]
        self.shapes = {
            array.name: tuple(if_it_passes(formula(axis, sizes)) for axis in array.shape)
            for array in signature.arrays
        }
        self._inputs = {array.name for array in signature.arrays if not array.is_written}
        self._inputs |= {state + OLD for state in system.states}
        self.names = Names(kernel.outside, sizes, self.shapes, counts)
        for name, declaration in system.declarations.items():
            assert isinstance(declaration.value, ast.Call)
            shape = declaration.value.args[0]
            with suppress(NotAffine):
                written = shape.elts if isinstance(shape, ast.Tuple) else [shape]
                self.shapes[name] = tuple(map(self.names.integer, written))
        lengths = [*sizes.values(), *(n for shape in self.shapes.values() for n in shape)]
        self.facts = sets.intersection(relation("ge", n, 0) for n in lengths if is_affine(n))
        for statement in kernel.source.opening:
            for test in _conjuncts(statement.test) if isinstance(statement, ast.Assert) else ():
                with suppress(NotAffine):
                    self.facts &= self.names.where(test)
        try:
            self.rules = [self._rule(equation) for equation in system.equations]
        except NotAffine as failure:
            fix = (
                "use ranges, comparisons and sums of multiples of indices and sizes; "
                "to choose by the data, write `a if test else b` in the value"
            )
            message = f"{self.text(failure.node)} says where an equation holds, and is not affine"
            raise self.refusal("bad-equation", message, failure.node, fix) from None

    def text(self, node: ast.expr) -> str:
        return self.kernel.source.position(node).text

    def refusal(
        self,
        code: str,
        message: str,
        node: ast.AST,
        fix: str,
        witness: dict[ir.Var, int] | None = None,
        notes: tuple[str, ...] = (),
    ) -> Refusal:
        named = {var.name: value for var, value in (witness or {}).items()}
        at = self.kernel.source.position(node)
        return Refusal([Diagnostic(code, message, at, fix, named, notes)])

    def axes_of(self, name: str) -> list[ir.Var]:
        return self.axes[: self.system.variables[name.removesuffix(OLD)]]

    def cell(self, name: str, values: dict[ir.Var, int]) -> str:
        shown = name + ".new" * (name in self.system.states)
        return f"{shown}[{', '.join(str(values[axis]) for axis in self.axes_of(name)) or '()'}]"

    def _rule(self, equation: Equation) -> Rule:
        names, domain, indices = self.names, self.facts, []
        for scope in equation.scopes:
            if isinstance(scope, ast.For):
                indices.append(ir.Var(ast.unparse(scope.target)))
                domain &= names.span(indices[-1], scope.iter)
                names = names.given(indices[-1].name, indices[-1])
            elif isinstance(scope, Abbreviation):
                names = names.given(scope.name, names.if_affine(scope.statement.value))
            else:
                domain &= names.where(scope.test, scope.holds)
        for index in indices_of(equation.target):
            names.integer(index)
        self._refuse_negative(equation.target, names, domain)
        target = self._mention(equation.target, names, domain, True)
        if not target.is_exact:
            raise NotAffine(equation.target)
        reads = [r for part in equation.body for r in self._reads(part.value, names, domain, True)]
        return Rule(equation, tuple(indices), domain, target, reads)

    def _mention(self, node: ast.Subscript, names: Names, where: Points, is_exact: bool) -> Mention:
        name = ast.unparse(node.value)
        shape = self.shapes.get(name.removesuffix(OLD))
        for number, index in enumerate(indices_of(node)):
            value = names.if_affine(index)
            if value and (build.constant_of(value) or 0) < 0:
                # Whether a negative constant counts from the end depends on its spelling.
                is_literal = isinstance(index, ast.UnaryOp) and isinstance(
                    index.operand, ast.Constant
                )
                value = build.add(shape[number], value) if shape and is_literal else None
            if value and is_affine(value):
                may_wrap = NONE if is_exact else relation("lt", value, 0)
                where &= relation("eq", self.axes[number], value) | may_wrap
            else:
                is_exact = False
        return Mention(node, name, where, is_exact)

    def _refuse_negative(self, node: ast.Subscript, names: Names, where: Points) -> None:
        """The loops may make such an index a constant, which would count from the end."""
        for value in filter(None, map(names.if_affine, indices_of(node))):
            if not isinstance(value, ir.Const) and (below := where & relation("lt", value, 0)):
                own = [var for var in names.values.values() if isinstance(var, ir.Var)]
                witness = below.smallest(list(dict.fromkeys([*self.sizes, *own])))
                message, fix = f"{self.text(node)} can have a negative index", "narrow the domain"
                raise self.refusal("out-of-bounds", message, node, fix, witness)

    def _reads(
        self, node: ast.AST, names: Names, where: Points, is_exact: bool
    ) -> Iterator[Mention]:
        is_input = isinstance(node, ast.Subscript) and ast.unparse(node.value) in self._inputs
        if is_exact and is_input and isinstance(node, ast.Subscript):
            self._refuse_negative(node, names, where)
        match node:
            case ast.Subscript(ast.Name(name)) if name.removesuffix(OLD) in self.system.variables:
                yield self._mention(node, names, where, is_exact)
            case ast.IfExp(test, chosen, other):
                yield from self._reads(test, names, where, is_exact)
                for side, holds in ((chosen, True), (other, False)):
                    yield from self._reads(
                        side, names, *_within(names, test, holds, where, is_exact)
                    )
                return
            case ast.BoolOp(operator, parts):
                for part in parts:
                    yield from self._reads(part, names, where, is_exact)
                    goes_on = isinstance(operator, ast.And)
                    where, is_exact = _within(names, part, goes_on, where, is_exact)
                return
            case ast.GeneratorExp() | ast.ListComp():
                yield from self._reads_of_terms(node, names, where, is_exact)
                return
        for child in ast.iter_child_nodes(node):
            yield from self._reads(child, names, where, is_exact)

    def _reads_of_terms(
        self, node: ast.GeneratorExp | ast.ListComp, names: Names, where: Points, is_exact: bool
    ) -> Iterator[Mention]:
        found, inner = list[Mention](), []
        for clause in node.generators:
            found += self._reads(clause.iter, names, where, is_exact)
            inner.append(index := ir.Var(ast.unparse(clause.target)))
            try:
                where &= names.span(index, clause.iter)
                names = names.given(index.name, index)
            except NotAffine:
                is_exact = False
                for name in names_in(clause.target):
                    names = names.given(name, None)
            for test in clause.ifs:
                found += self._reads(test, names, where, is_exact)
                where, is_exact = _within(names, test, True, where, is_exact)
        for read in (*found, *self._reads(node.elt, names, where, is_exact)):
            yield Mention(read.node, read.name, read.cells.for_some(inner), read.is_exact)

    def box(self, name: str) -> Points:
        """Every cell of an output."""
        cells = ALL
        for axis, length in zip(self.axes, self.shapes[name], strict=False):
            if not is_affine(length):
                message, fix = f"an axis of {name} is not affine", "give it a size of its own"
                raise self.refusal("bad-equation", message, self.kernel.source.definition, fix)
            cells &= relation("ge", axis, 0) & relation("lt", axis, length)
        return cells


def _within(
    names: Names, test: ast.expr, holds: bool, where: Points, is_exact: bool
) -> tuple[Points, bool]:
    try:
        return where & names.where(test, holds), is_exact
    except NotAffine:
        return where, False


def _conjuncts(test: ast.expr) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]
