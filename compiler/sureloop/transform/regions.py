"""Finds the loop nests, asks for a schedule of each, and keeps it only if it is valid.

for i in 0..n:                      ->  for i in 0..n threads:
  for j in 0..m: y[i, j] = x[i, j]        for j in 0..m vector 8: y[i, j] = x[i, j]
"""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile

from sureloop.check.validator.placement import Invalid
from sureloop.check.validator.trees import check_arithmetic, overflows, validate
from sureloop.check.validator.vectors import check_vectorisable
from sureloop.ir import build, cooperative, intervals, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.language.sizes import SIZE_LIMIT
from sureloop.polyhedral import tree
from sureloop.polyhedral.dependences import Dependence, find_dependences
from sureloop.polyhedral.region import Region, Surroundings, is_affine_loop, read_region
from sureloop.polyhedral.sets import OutOfBudget, budget
from sureloop.rewrites.lockstep import validate_lockstep
from sureloop.rewrites.proposals import is_accepted
from sureloop.schedule.buffers import Storage
from sureloop.schedule.explanation import Decision
from sureloop.schedule.plan import Plan, Unbuildable
from sureloop.schedule.scan import scan
from sureloop.transform.delinearisation import delinearise, linearise
from sureloop.transform.fission import has_costly_steps, name_terms
from sureloop.transform.if_conversion import if_convert
from sureloop.transform.realise import Inner, realise

Scheduler = Callable[[Region, list[Dependence]], Iterable[Plan]]

# Dependences grow with the square of a region's size, so a larger nest is taken in parts.
STATEMENT_LIMIT = 40
OPERATIONS_PER_REGION = 5_000_000
_FUSED_NEST_LIMIT = 6
_FAULTS = AssertionError, LookupError, RuntimeError, StopIteration, TypeError, ValueError


def _is_chain(arrays: tuple[ir.Array, ...], body: Block) -> bool:
    """Whether nests may hand these arrays on to each other."""
    loops = [statement for statement in walk.statements(body) if isinstance(statement, ir.For)]
    large = any(not isinstance(n, ir.Const) for array in arrays for n in array.shape)
    return large and len(loops) > 1 and not walk.escaping_labels(body)


def _has_vectors(block: Block) -> bool:
    loops = (statement for statement in walk.statements(block) if isinstance(statement, ir.For))
    return any(loop.tag.mode is ir.Mode.VECTOR for loop in loops)


@dataclass
class Regions:
    """`scheduler` offers plans, the best first. `remarks` says why any of them was not used."""

    scheduler: Scheduler
    on_gpu: bool = False
    remarks: list[str] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)

    def schedule(self, block: Block, known: Surroundings) -> Block:
        if known.in_vector:
            return block
        done: list[Stmt] = []
        at = 0
        while at < len(block):
            statement = block[at]
            count, fused = self._fused(block[at : at + _FUSED_NEST_LIMIT], known)
            done += fused or self._statement(statement, known)
            at += count
            if isinstance(statement, ir.Check):
                known = known.given(statement.condition)
        return tuple(done)

    def _fused(self, block: Block, known: Surroundings) -> tuple[int, Block]:
        """As many of the first nests as can share a launch, if that is more than one."""
        nests = tuple(takewhile(is_affine_loop, block)) if self.on_gpu and not known.on_gpu else ()
        count, best = 1, None
        while count < len(nests):
            if not (found := self._nest(ir.Local((), nests[: count + 1]), known, fine=False)):
                break
            count, best = count + 1, found
        self.decisions += [best[1]] if best else []
        return count, best[0] if best else ()

    def _statement(self, statement: Stmt, known: Surroundings) -> Block:
        if cooperative.is_cooperative((statement,)):
            is_region = cooperative.is_region(statement)
            return (statement if is_region else descend(statement, known, self.schedule),)
        is_chain = isinstance(statement, ir.Local) and _is_chain(statement.arrays, statement.body)
        if is_chain or is_affine_loop(statement):
            found = self._nest(statement, known, fine=False)
            if (
                found
                and not self.on_gpu
                and not is_chain
                and not _has_vectors(found[0])
                and has_costly_steps(statement)
            ):
                finer = self._nest(name_terms((statement,))[0], known, fine=True)
                found = finer if finer and _has_vectors(finer[0]) else found
            if found:
                self.decisions.append(found[1])
                return found[0]
        return (descend(statement, known, self.schedule),)

    def _nest(self, loop: Stmt, known: Surroundings, fine: bool) -> tuple[Block, Decision] | None:
        first = next(s for s in walk.statements((loop,)) if isinstance(s, ir.For))
        place = f"line {first.position.line}" if first.position else "a loop"
        try:
            with budget(OPERATIONS_PER_REGION):
                source, flat_arrays = _with_axes((loop,), known)
                region = read_region(source, known, fine)
                if len(region.statements) > STATEMENT_LIMIT:
                    return None
                dependences = find_dependences(region)
                for plan in self.scheduler(region, dependences):
                    try:
                        root = scan(plan, region, Storage(may_grow=self.on_gpu))
                        validate(region, dependences, root)
                        block = built(root, source, known, self.schedule)
                        return linearise(block, flat_arrays), Decision(region, dependences, plan)
                    except (Invalid, Unbuildable) as error:
                        self.remarks.append(f"{place}: {error}")
        except OutOfBudget:
            self.remarks.append(f"{place}: it is too intricate to schedule as a whole")
        except _FAULTS as error:
            # A fault in the search may cost speed, but the source is still right as it stands.
            self.remarks.append(f"{place}: the scheduler failed with {error!r}")
            warnings.warn(f"a fault in sureloop, at {self.remarks[-1]}", RuntimeWarning, 1)
        return None


def _with_axes(block: Block, known: Surroundings) -> tuple[Block, dict[ir.Array, ir.Array]]:
    viewed, flat_arrays = delinearise(block, known.facts)
    check = partial(validate_lockstep, facts=known.facts, views=flat_arrays)
    is_valid = flat_arrays and is_accepted("delinearise", check, block, viewed)
    return (viewed, flat_arrays) if is_valid else (block, {})


def descend(statement: Stmt, known: Surroundings, inner: Inner) -> Stmt:
    """The statement as it is, with the blocks inside it scheduled."""
    match statement:
        case ir.For(index, start, stop):
            known = known.inside(index, start, stop)
        case ir.Let(var, value) if var.type.is_integer:
            known = known.ranging({var: intervals.interval(value, known.range_of)})
        case ir.If(condition, then, otherwise):
            then = inner(then, known.given(condition))
            otherwise = inner(otherwise, known.given(build.negate(condition)))
            return replace(statement, then=then, otherwise=otherwise)
    return walk.map_blocks(statement, lambda block: inner(block, known))


def built(root: tree.Node, source: Block, known: Surroundings, inner: Inner) -> Block:
    """A valid tree as IR. Where its arithmetic may overflow, the source runs as it was written."""
    usual = -SIZE_LIMIT, SIZE_LIMIT
    wide = [
        var
        for var in (tree.free_variables(root) if overflows(root, known) else ())
        if not intervals.contains(usual, known.range_of(var))
    ]
    known = known.ranging(dict.fromkeys(wide, usual))
    check_arithmetic(root, known)
    block, check = realise(root, known, inner), partial(validate_lockstep, facts=known.facts)
    converted = if_convert(block)
    block = converted if is_accepted("if_convert", check, block, converted) else block
    check_vectorisable(block)
    if not wide:
        return block
    small = build.all_of(
        build.compare(name, build.as_int(var), limit)
        for var in wide
        for name, limit in zip(("ge", "le"), usual, strict=True)
    )
    return (ir.If(small, block, source),)
