"""A program as recurrence equations: each step's value, in terms of those that it reads."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from sureloop.equiv.dataflow import Flow, flow_to
from sureloop.equiv.flattening import Program, Step
from sureloop.equiv.lumping import lumped
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.sets import Points


class System:
    """`results` read each output at the end. `terms` has what each step of a real sum adds."""

    def __init__(
        self, program: Program, results: Sequence[Step], lumps: Collection[ir.Array], known: Points
    ) -> None:
        self.program, self.lumps, self.known = program, lumps, known
        end = (build.integer(len(program.steps)),)
        self.results = [lumped(replace(step, time=end), program, lumps) for step in results]
        self.originals = {lumped(step, program, lumps): step for step in program.steps}
        self.steps = list(self.originals)
        self.written = {step.target.array for step in self.steps if step.target}
        self.terms: dict[Step, Expr] = {}
        self._follow()

    def with_sums(self, ordered: Collection[Step] = ()) -> "System":
        """Over the reals, steps that add what does not depend on their cell run in any order."""
        own, recurrent = copy.copy(self), set[Step]()
        terms = {
            step: term for step in self.steps if step not in ordered and (term := _added(step))
        }
        while terms.keys() - recurrent != own.terms.keys():
            own.terms = {step: term for step, term in terms.items() if step not in recurrent}
            own._follow()
            recurrent |= own.cyclic
        return own

    def _follow(self) -> None:
        self.flows: dict[Step, dict[ir.Load, Flow]] = {}
        pending = [*self.results, *(step for step in self.steps if step.failure)]
        while pending:
            if (step := pending.pop()) not in self.flows:
                parts = dict.fromkeys(walk.subexpressions(self.terms.get(step, step.value)))
                self.flows[step] = {
                    cell: flow_to(step, cell, self.steps, self.terms, self.known)
                    for cell in parts
                    if isinstance(cell, ir.Load) and cell.array in self.written
                }
                pending += self._read_by(step)
        edges = {step: self._read_by(step) for step in self.flows}
        reach = {step: _reached(step, edges) for step in edges}
        self.cyclic = {step for step in self.flows if step in reach[step]}
        # Every cycle has an edge that runs backward in the text, so these steps cut them all.
        self.cuts: dict[Step, set[int]] = {}
        for reader in filter(self.cyclic.__contains__, self.steps):
            for source in (s for flow in self.flows[reader].values() for s in flow.sources):
                is_backward = self.steps.index(source.step) >= self.steps.index(reader)
                if is_backward and reader in reach[source.step]:
                    pairs = enumerate(zip(source.step.loops, source.indices, strict=True))
                    moved = {
                        depth
                        for depth, (loop, index) in pairs
                        if self._differs(reader, loop, index)
                    }
                    self.cuts.setdefault(source.step, set()).update(moved)

    def _differs(self, reader: Step, loop: ir.Var, index: Expr) -> bool:
        if loop not in reader.loops:
            return True
        return bool(reader.domain & self.known & relation("ne", loop, index))

    def _read_by(self, step: Step) -> list[Step]:
        return [s.step for flow in self.flows[step].values() for s in flow.sources + flow.sums]

    def inner_rank(self, array: ir.Array) -> int:
        """How many indices its steps' values take."""
        return len(array.shape) - self.program.outer.get(array, 0) if array in self.lumps else 0


def _reached(first: Step, edges: Mapping[Step, list[Step]]) -> set[Step]:
    found, pending = set[Step](), list(edges[first])
    while pending:
        if (step := pending.pop()) not in found:
            found.add(step)
            pending += edges[step]
    return found


def _added(step: Step) -> Expr | None:
    def added(value: Expr) -> Expr | None:
        match value:
            case ir.Op("add", (left, right)) if step.target in (left, right):
                return right if left == step.target else left
            case ir.Op("sub", (step.target, right)):
                return ir.Op("neg", (right,), value.type)
            case ir.Op("select", (test, then, step.target)) if term := added(then):
                return ir.Op("select", (test, term, ir.Const(0.0, value.type)), value.type)
        return None

    return added(step.value) if step.target and step.target.type.is_float else None
