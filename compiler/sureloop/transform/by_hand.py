"""Applies a hand-written schedule to the regions that its steps name, and judges the result.

    for i in 0..64:  ->  for i_outer in 0..8, i_inner in 0..8:
      y[i] = x[i]          y[8 * i_outer + i_inner] = x[8 * i_outer + i_inner]

That is the step `split("i", 8)`.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sureloop.check.validator.placement import Invalid
from sureloop.check.validator.trees import validate
from sureloop.check.validator.violations import Violation, is_float_sum
from sureloop.errors import IllegalSchedule
from sureloop.ir import cooperative, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.ir.targets import Setting
from sureloop.language.steps import Step
from sureloop.polyhedral import tree
from sureloop.polyhedral.dependences import Dependence, find_dependences
from sureloop.polyhedral.region import Region, Surroundings, is_relied_on, read_region
from sureloop.polyhedral.sets import OutOfBudget, budget
from sureloop.schedule.by_hand.outline import Outline, split_label
from sureloop.schedule.by_hand.remedies import remedies
from sureloop.schedule.by_hand.steps import STEPS
from sureloop.schedule.plan import Unbuildable
from sureloop.schedule.scan import scan
from sureloop.transform.regions import (
    OPERATIONS_PER_REGION,
    STATEMENT_LIMIT,
    Regions,
    built,
    descend,
)

_LOOP_ARGUMENTS = ("loop", "loops", "first", "second", "by", "at", "over", "along")


def schedule_by_hand(
    body: Block,
    known: Surroundings,
    steps: Sequence[Step],
    setting: Setting,
    others: Regions | None,
) -> tuple[Block, list[ir.Array]]:
    """Also returns the float sums that it reorders. `others` takes the nests that no step names."""
    body = _numbered(body)
    walker = _Walker([step for step in steps if step.name in STEPS], setting, others)
    try:
        done = walker.block(body, known)
    except OutOfBudget:
        raise IllegalSchedule(f"{steps[-1]} is too intricate to check") from None
    except (Invalid, Unbuildable) as error:
        raise IllegalSchedule(f"{steps[-1]} cannot be built: {error}") from None
    for number, step in enumerate(walker.steps):
        if number not in walker.applied:
            raise IllegalSchedule(f"{step} finds nothing to apply to; {_inventory(body, walker)}")
    return done, list(dict.fromkeys(walker.reordered))


def _numbered(body: Block) -> Block:
    """The ordinal goes in the index's name, where it outlives copies of the loop."""
    counts: Counter[str] = Counter()
    renamed: dict[ir.Var, ir.Var] = {}
    for loop in walk.statements(body):
        if isinstance(loop, ir.For):
            counts[name := loop.index.name] += 1
            renamed[loop.index] = ir.Var(f"{name}#{counts[name]}" if counts[name] > 1 else name)

    def rebind(loop: Stmt) -> Block:
        return (replace(loop, index=renamed[loop.index]) if isinstance(loop, ir.For) else loop,)

    return walk.substitute_block(walk.rewrite_statements(body, rebind), renamed)


def _inventory(body: Block, walker: "_Walker") -> str:
    loops = [s for s in walk.statements(body) if isinstance(s, ir.For)]
    written = [loop.index.name for loop in loops]
    stuck = [loop.index.name for loop in loops if walk.escaping_labels(loop.body)]
    notes = [f"the loops are {', '.join(written)}" if written else "the kernel has no loops"]
    notes += [f"the steps so far leave {' and '.join(dict.fromkeys(walker.nests))}"] * bool(
        walker.nests
    )
    return "; ".join([*notes, *(f"{name} can exit early, and so takes no steps" for name in stuck)])


@dataclass
class _Walker:
    steps: list[Step]
    setting: Setting
    others: Regions | None
    applied: set[int] = field(default_factory=set)
    reordered: list[ir.Array] = field(default_factory=list)
    nests: list[str] = field(default_factory=list)

    def labels(self) -> Iterator[str]:
        for step in self.steps:
            for value in (step.arguments.get(key) for key in _LOOP_ARGUMENTS):
                yield from (
                    [value] if isinstance(value, str) else value if isinstance(value, list) else ()
                )

    def is_named(self, statement: Stmt) -> bool:
        arrays = {step.arguments.get("array") for step in self.steps}
        labels = [split_label(label) for label in self.labels()]
        for inner in walk.statements((statement,)):
            if isinstance(inner, ir.Local) and any(a.name in arrays for a in inner.arrays):
                return True
            if isinstance(inner, ir.For):
                name, ordinal = split_label(inner.index.name)
                if (name, None) in labels or (name, ordinal or 1) in labels:
                    return True
        return False

    def block(self, block: Block, known: Surroundings) -> Block:
        """A region spans the named statements, as far as nothing between them must come first."""
        done: list[Stmt] = []
        while block:
            first, end = block[0], 1
            if not self.is_named(first):
                done += self.others.schedule((first,), known) if self.others else (first,)
            elif cooperative.is_region(first):
                done.append(first)
            elif _is_barrier(first):
                done += self.hidden((first,), known)
            else:
                free = next((n for n, s in enumerate(block) if _is_barrier(s)), len(block))
                end = max(n for n in range(free) if self.is_named(block[n])) + 1
                done += self.region(block[:end], known)
            known = known.given(first.condition) if isinstance(first, ir.Check) else known
            block = block[end:]
        return tuple(done)

    def hidden(self, block: Block, known: Surroundings) -> Block:
        return tuple(descend(statement, known, self.block) for statement in block)

    def region(self, block: Block, known: Surroundings) -> Block:
        with budget(4 * OPERATIONS_PER_REGION):
            region = read_region(block, known)
            if len(region.statements) > STATEMENT_LIMIT:
                raise Unbuildable(f"its nests have more than {STATEMENT_LIMIT} statements")
            dependences = find_dependences(region)
            try:
                root = self.judged(region, dependences, self.steps)
            except Violation as violation:
                raise self.refusal(violation, dependences) from None
            self.reordered += _reordered_sums(region, dependences, root)
            return built(root, block, known, self.hidden)

    def outline(self, region: Region, dependences: list[Dependence], steps: list[Step]) -> Outline:
        outline = Outline(region, dependences, self.setting)
        for number, step in enumerate(steps):
            if STEPS[step.name](outline, **step.arguments) and steps is self.steps:
                self.applied.add(number)
        return outline

    def judged(self, region: Region, dependences: list[Dependence], steps: list[Step]) -> tree.Node:
        outline = self.outline(region, dependences, steps)
        if steps is self.steps:
            self.nests += (
                " > ".join(loop.label for loop in own) for own in outline.loops.values() if own
            )
        root = scan(outline.plan(), region, outline.storage)
        validate(region, dependences, root)
        return root

    def refusal(self, violation: Violation, dependences: list[Dependence]) -> IllegalSchedule:
        *earlier, last = self.steps
        message, region = f"{last} would change the result: {violation}", violation.region
        if is_float_sum(violation.dependence):
            return IllegalSchedule(
                f'{message}\n  fix: a float sum is reordered only with numerics="fast"'
            )
        for remedy in remedies(self.outline(region, dependences, earlier), last):
            with suppress(Invalid, Unbuildable):
                self.judged(region, dependences, [*earlier, *remedy])
                return IllegalSchedule(f"{message}\n  fix: {'.'.join(map(str, remedy))} is legal")
        return IllegalSchedule(message)


def _is_barrier(statement: Stmt) -> bool:
    is_fixed = is_relied_on(statement) or cooperative.is_cooperative((statement,))
    return is_fixed or bool(walk.escaping_labels((statement,)))


def _reordered_sums(
    region: Region, dependences: list[Dependence], root: tree.Node
) -> Iterator[ir.Array]:
    sums = [each for each in dependences if each.update and each.array.type.is_float]
    for array in dict.fromkeys(each.array for each in sums):
        strict = [
            replace(each, update=None) if each.array is array else each for each in dependences
        ]
        try:
            validate(region, strict, root)
        except Violation:
            yield array
