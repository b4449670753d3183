"""Validates the reading of a loop as a scan.

A scan runs in two passes. The first computes what each iteration folds into the carried scalars. A
parallel prefix turns that into their values at the start of each iteration, and the second pass
runs the iterations from those, in any order. That computes what the source does if:

1. in order, the second pass does what the source does;
2. an iteration folds into each scalar what the first pass says, whatever the scalar holds;
3. no iteration writes a cell that another touches, but with atomics that commute;
4. where an iteration may fail, those after it are safe and end, whatever the scalars hold.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sureloop.check.gpu.registers import Held, in_registers, with_moves
from sureloop.check.refinement.claims import (
    require_apart,
    require_safe,
    require_same,
    shared_arrays,
)
from sureloop.check.refinement.simulation import Hints, Simulation
from sureloop.ir import build, intervals, walk
from sureloop.ir import nodes as ir
from sureloop.ir.atomics import only_commutes
from sureloop.ir.loops import in_range
from sureloop.ir.nodes import Block, Expr
from sureloop.ir.reductions import ASSOCIATIVE, joined
from sureloop.ir.varying import Varying
from sureloop.language.types import I64
from sureloop.rewrites.proposals import require
from sureloop.rewrites.sites import is_pure


@dataclass(frozen=True)
class Scan:
    """`loop` is the second pass and `terms` the first. `carries` has each scalar's operation.

    A mark starts at 0, and is only set to the iteration's number, counted from 1. `before` and
    `after` run around the loop, and share the scalars `own` with it.
    """

    loop: ir.For
    held: tuple[Held, ...]
    terms: Block
    carries: dict[ir.Array, str]
    marks: tuple[ir.Array, ...] = ()
    own: tuple[ir.Array, ...] = ()
    before: Block = ()
    after: Block = ()
    ghost: Block = ()

    def most_added(self, number: int) -> float:
        """By one iteration to that carried scalar, if it is a sum of 64 bits."""
        scalar, combine = list(self.carries.items())[number]
        if scalar.type.strong != I64 or combine != "add" or walk.contains_loop(self.terms):
            return math.inf
        most, cell = 0.0, ir.Load(scalar)
        for store in walk.statements(self.terms):
            match store:
                case ir.Store(total, ir.Op("add", (same, step))) if total == same == cell:
                    most += max(map(abs, intervals.of_any_value(step)))
                case ir.Store(total) if total.array is scalar:
                    return math.inf
        return most


def number_of(loop: ir.For) -> Expr:
    return build.op("add", build.op("sub", loop.index, loop.start), 1)


def validate_scan(source: ir.For, known: Sequence[Expr], scan: Scan) -> None:
    """The loop has iterations. Raises Rejected."""
    require_plain(source, scan.loop, scan.terms)
    loop, terms = in_registers(scan.held, scan.loop), _first_pass(scan)
    known = [*known, build.compare("lt", loop.start, loop.stop)]
    starts = (ir.Store(ir.Load(mark), build.ZERO) for mark in scan.marks)
    whole = ir.Local((*scan.own, *scan.marks), (*scan.before, *starts, loop, *scan.after))
    require_same((source,), (whole,), known, Hints(scan.ghost))

    written, inside = shared_arrays(loop.body), [*known, in_range(loop)]
    scalars = {array for array in written if not array.shape}
    require(scalars <= {*scan.carries, *scan.marks}, "a scalar is shared")
    for mark in map(ir.Load, scan.marks):
        stores = list(walk.statements(loop.body)).count(ir.Store(mark, number_of(loop)))
        require(walk.cells(loop.body + terms).count(mark) == stores, "a mark has another use")
    _require_folds(scan, loop.body, terms, inside)

    arrays = [a for a in written if a.shape and not only_commutes(loop.body + terms, a)]
    counters = [scalar for scalar in scan.carries if scalar.type.kind == "i"]
    apart = {scalar: replace(scalar) for scalar in scan.carries}
    both = replace(loop, body=(*walk.replace_arrays(terms, apart), *loop.body))
    require_apart([both], arrays, known, counters)
    if walk.can_fail(loop.body):
        for body in loop.body, terms:
            require_safe(body, inside, (ir.Let(loop.index, loop.start, source.body),))
        ends = surely_ends(loop.body + terms, [*scan.carries])
        require(ends, "a loop may not end after a failure")


def surely_ends(body: Block, scalars: list[ir.Array]) -> bool:
    varies = Varying(body, scalars)
    return not any(
        isinstance(s, ir.Forever) or (isinstance(s, ir.For) and varies(s.start, s.stop))
        for s in walk.statements(body)
    )


def require_plain(source: ir.For, loop: ir.For, more: Block = ()) -> None:
    is_same = replace(source, body=()) == replace(loop, body=()) and is_pure(loop.start, loop.stop)
    require(is_same and is_plain(replace(loop, body=loop.body + more)), "the loop is not plain")


def is_plain(loop: ir.For) -> bool:
    """Whether one thread can run an iteration to its end, in registers."""
    inside = list(walk.statements((loop,)))
    return (
        all(s.tag.mode is ir.Mode.SERIAL for s in inside if isinstance(s, ir.For))
        and not any(isinstance(s, ir.Launch | ir.Intrinsic) for s in inside)
        and not any(array.shape for array in walk.declared_arrays(loop.body))
        and not walk.escaping_labels(loop.body)
    )


def _first_pass(scan: Scan) -> Block:
    require(set(shared_arrays(scan.terms)) <= set(scan.carries), "the first pass has effects")
    return with_moves(tuple(replace(each, is_written=False) for each in scan.held), scan.terms)


def _require_folds(scan: Scan, body: Block, terms: Block, known: list[Expr]) -> None:
    """If each scalar is some base joined with the first pass's part, it stays so."""
    bases = {scalar: ir.Var("base", scalar.type) for scalar in scan.carries}
    ghost, claims = list[ir.Stmt](), list[Expr]()
    for scalar, combine in scan.carries.items():
        part, base = ir.Load(scalar), bases[scalar]
        steps = (e for e in walk.all_expressions(terms) if isinstance(e, ir.Op) and part in e.args)
        require(combine in ASSOCIATIVE and not scalar.shape, "a scan's operation is unknown")
        if isinstance(whole := joined(combine, base, part), ir.Op):
            whole = replace(whole, loose=any(step.loose for step in steps))
        ghost.append(ir.Store(part, whole))
        # Python's min and max are associative only while no right operand is a NaN.
        claims += [build.compare("eq", part, part)] * (combine in ("min", "max"))
    both = Simulation([*known, *claims], Hints(tuple(ghost), build.all_of(claims)))
    both.symbols.bases += ((both.new[base], base.type) for base in bases.values())
    symbols, both.old.state = both.symbols, both.ghost(both.new).state
    both.run((both.old, body, "true"), (both.new, terms, "true"))
    both.settle()
    after = both.ghost(both.new)
    goals = [symbols.test("=", both.old[scalar], after[scalar]) for scalar in scan.carries]
    goals += both.new.running("true"), both.new.aside().holds(both.hints.claim)
    symbols.require(symbols.any(both.old.has_failed, symbols.all(*goals)), "a step is no fold")
