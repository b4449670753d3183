"""What a schedule does, for people: its loops, its reasons and its part of the ledger."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import FunctionType

from sureloop.analysis.launches import LaunchNote, launch_notes
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.capture.snapshot import Snapshot
from sureloop.check.facts import Fact
from sureloop.check.ledger import Ledger
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.printer import show_block, show_role
from sureloop.language.steps import Steps
from sureloop.passes import Unit
from sureloop.pipeline import lower
from sureloop.schedule.explanation import LoopNote, explain_loops


@dataclass(frozen=True)
class Explanation:
    """`loops` has those that the automatic scheduler dealt with, and any that it could not."""

    schedule: list[str]
    loops: list[LoopNote]
    setbacks: tuple[str, ...]  # missed-optimisation remarks, under their name in the JSON
    knobs: dict[str, int]
    launches: list[LaunchNote]


def _scheduled(kernel: Snapshot, instruction_set: str, steps: Steps) -> Unit:
    return compilation.scheduled(kernel, contiguous_variant(kernel), instruction_set, steps)


def explain(kernel: Snapshot, instruction_set: str, steps: Steps) -> Explanation:
    result = _scheduled(kernel, instruction_set, steps)
    lowered, capability = lower(result), result.setting.machine.capability  # it consults knobs too
    notes: dict[object, LoopNote] = {}
    for decision in result.decisions:
        for loop, note in explain_loops(decision, result.setting):
            notes.setdefault((loop.position, loop.index.name), note)
    if steps is None:
        for key, note in _unscheduled(
            compilation.checked(kernel, contiguous_variant(kernel)).function, bool(capability)
        ):
            notes.setdefault(key, note)
    loops = sorted(notes.values(), key=lambda note: note.line or 0)
    launches = launch_notes(lowered, capability) if capability else []
    schedule = show_block(result.function.body)
    return Explanation(schedule, loops, tuple(result.remarks), result.setting.consulted, launches)


def _unscheduled(function: ir.Function, on_gpu: bool) -> Iterator[tuple[object, LoopNote]]:
    for loop in walk.statements(function.body):
        if isinstance(loop, ir.For):
            why = "it runs as it was written, in each lane or task of the loop around it"
            if walk.escaping_labels(loop.body):
                why = "it can exit early, so each iteration waits for the one before"
            line = loop.position.line if loop.position else None
            note = LoopNote(loop.index.name, line, (), why, why)
            if loop.role and on_gpu:
                note = LoopNote(loop.index.name, line, (show_role(loop.role),), None, None)
            yield (loop.position, loop.index.name), note


def source_html(function: FunctionType, ledger: Ledger) -> str:
    try:
        lines, first = inspect.getsourcelines(function)
    except OSError:  # the ledger says that there is no source
        lines, first = [], 0
    file = function.__code__.co_filename
    return ledger._html({(file, number): line for number, line in enumerate(lines, first)})


def with_schedule(ledger: Ledger, kernel: Snapshot, instruction_set: str, steps: Steps) -> Ledger:
    if not ledger.ok or not steps:
        return ledger
    result = _scheduled(kernel, instruction_set, steps)
    claims = [("schedule", "proved", "isl", f"{step} keeps every dependence") for step in steps]
    for array in result.reordered:
        claim = (
            f"the schedule reorders the reduction into {array.name}, so it may round differently"
        )
        claims.append(("numerics", "assumed", "type", claim))
    entries = list(ledger.kernels)
    at = next(number for number, entry in enumerate(entries) if entry.name == kernel.name)
    facts = list(entries[at].facts)
    for kind, status, by, claim in claims:
        name = f"{kernel.name}.{kind}.{1 + sum(fact.kind == kind for fact in facts)}"
        facts.append(Fact(kind, status, by, claim, result.function.position, id=name))
    entries[at] = replace(entries[at], facts=tuple(facts))
    return replace(ledger, kernels=tuple(entries))
