"""What a pass is given, the kinds of pass, and how they run. `pipeline.py` lists them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import takewhile
from typing import TypeAlias

from sureloop.check.gpu.tags import validate_retagging
from sureloop.fusion.blocks import Goal
from sureloop.ir import build, origins
from sureloop.ir import nodes as ir
from sureloop.ir.instrumentation import running
from sureloop.ir.nodes import Block
from sureloop.ir.targets import Setting
from sureloop.language.sizes import SIZE_LIMIT
from sureloop.language.steps import Step
from sureloop.polyhedral.region import Surroundings
from sureloop.rewrites.proposals import insisting, validated
from sureloop.schedule.cpu.automatic import propose
from sureloop.schedule.explanation import Decision
from sureloop.schedule.gpu.automatic import propose_for_gpu
from sureloop.transform.barriers import between_barriers
from sureloop.transform.regions import Regions

UnitAxes: TypeAlias = tuple[int | None, ...]


@dataclass
class Unit:
    """A function on its way through the passes, with what they are told and what they find."""

    function: ir.Function
    setting: Setting
    steps: Sequence[Step] = ()
    is_automatic: bool = True
    is_traced: bool = False
    # Why any loop nest has a plainer schedule than the first that was tried.
    remarks: list[str] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    # The float sums whose order a hand-written schedule changes.
    reordered: Sequence[ir.Array] = ()
    # Once it is scheduled: the loops at which a certificate starts, and those at which it ends.
    source: Block = ()
    loops: Block = ()
    # If it is traced: each step that changed it before scheduling, with the code before and after.
    rewrites: list[tuple[str, Block, Block]] = field(default_factory=list)
    # The function as each pass was given it, whether or not that pass applied.
    before: dict[str, ir.Function] = field(default_factory=dict)
    # Each outlined helper that the kernel reaches, scheduled once for each layout of its arrays.
    callees: dict[tuple[ir.Function, UnitAxes], "Unit"] = field(default_factory=dict)
    lowered: ir.Function | None = None  # of such a helper
    # Once it is lowered: the code before and after `flatten_guards`.
    guards: tuple[Block, Block] | None = None

    @property
    def body(self) -> Block:
        return self.function.body

    @property
    def on_gpu(self) -> bool:
        return bool(self.setting.machine.capability)

    @property
    def goal(self) -> Goal:
        return Goal.GPU if self.on_gpu else Goal.CPU

    @property
    def known(self) -> Surroundings:
        sizes = self.function.sizes
        known = Surroundings().ranging(dict.fromkeys(sizes, (0, SIZE_LIMIT - 1)))
        for size in sizes:
            known = known.given(build.compare("ge", size, 0))
        return known

    @property
    def on_entry(self) -> Surroundings:
        """With the preconditions too."""
        opening = takewhile(lambda part: isinstance(part, ir.Check), self.body)
        checks = (part.condition for part in opening if isinstance(part, ir.Check))
        return reduce(Surroundings.given, checks, self.known)

    @property
    def regions(self) -> Regions:
        scheduler = partial(propose_for_gpu if self.on_gpu else propose, self.setting)
        return Regions(scheduler, self.on_gpu, self.remarks, self.decisions)

    def with_body(self, body: Block) -> "Unit":
        return replace(self, function=replace(self.function, body=body))

    def apply(self, change: Callable[..., Block], *more: object) -> Block:
        return between_barriers(self.body, lambda block, _: change(block, *more))

    def apply_knowing(self, change: Callable[..., Block], *more: object) -> Block:
        """The change also takes each block's surroundings."""
        known = self.known
        return between_barriers(
            self.body,
            lambda block, threaded: change(block, replace(known, threaded=threaded), *more),
        )


@dataclass(frozen=True)
class Lowered:
    """One variant of a kernel, ready to print."""

    function: ir.Function
    unit_axes: tuple[int | None, ...]
    on_gpu: bool


Test: TypeAlias = Callable[[Unit], object]


@dataclass(frozen=True)
class Pass:
    """`run` gives a new body, or a whole function. It is skipped unless each of `when` holds."""

    name: str
    run: Callable[[Unit], Block | ir.Function]
    when: tuple[Test, ...] = ()


def rewrite(
    name: str, change: Callable[[Unit], Block], when: tuple[Test, ...], repeats: bool = False
) -> Pass:
    """A traced unit keeps its steps, for certificates. One that `repeats` may take several."""

    def apply(unit: Unit) -> Block:
        before = origins.traced(unit.body) if unit.is_traced else unit.body
        if (after := change(unit.with_body(before))) == before:
            return unit.body
        if unit.is_traced:
            unit.rewrites.append((name, before, after))
        return apply(unit.with_body(after)) if repeats else after

    return Pass(name, apply, when)


def proposal(
    name: str,
    check: Callable[[Unit, Block, Block], None],
    when: tuple[Test, ...],
    *changes: Callable[[Unit], Block],
) -> Pass:
    """What the changes make, one after another, is kept only if the check accepts it."""

    def propose(unit: Unit) -> Block:
        def change(body: Block) -> Block:
            return reduce(lambda done, each: each(unit.with_body(done)), changes, body)

        return validated(name, change, partial(check, unit), unit.body, unit.is_traced)

    return rewrite(name, propose, when)


def retagging(name: str, change: Callable[[Block], Block], when: tuple[Test, ...] = ()) -> Pass:
    def retag(unit: Unit) -> Block:
        with insisting("the tags of loops"):
            validate_retagging(unit.body, after := change(unit.body))
        return after

    return Pass(name, retag, when)


def run(passes: Iterable[Pass], unit: Unit) -> Iterator[tuple[str, Unit]]:
    """Each pass's name, and the unit after it."""
    for each in passes:
        unit = replace(unit, before={**unit.before, each.name: unit.function})
        if all(holds(unit) for holds in each.when):
            with running(each.name, unit.function) as done:
                made = each.run(unit)
                if not isinstance(made, ir.Function):
                    made = replace(unit.function, body=made)
                unit.function = done(made)
        yield each.name, unit
