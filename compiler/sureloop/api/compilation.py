"""The stages in order: from a snapshot to a ledger, or to C++."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

from sureloop import pipeline
from sureloop._native import Dispatcher, host_instruction_set
from sureloop.api.depth import within_depth
from sureloop.build.loading import described, library
from sureloop.build.toolchain import find_toolchain
from sureloop.build.variants import Variant
from sureloop.capture.snapshot import Snapshot
from sureloop.check.checker import Checked
from sureloop.check.facts import Fact
from sureloop.check.ledger import Entry, Ledger, numbered
from sureloop.emit.files import loadable_source
from sureloop.errors import Refusal, refusal
from sureloop.frontend.translate import translate
from sureloop.ir import nodes as ir
from sureloop.ir.dynamic import obstacle_in
from sureloop.ir.foreign import foreign_in
from sureloop.ir.targets import MACHINES
from sureloop.language.steps import Steps
from sureloop.language.types import Type
from sureloop.passes import Unit
from sureloop.testing.agreement import agreement_fact
from sureloop.testing.finite_differences import slope_fact

_runs_trials = ContextVar("runs_trials", default=True)


class Refuted(Refusal):
    """The checker's refusal, with its whole ledger."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger.diagnostics())
        self.ledger = ledger

    def __reduce__(self) -> tuple[type[Refusal], tuple[object]]:
        return Refusal, (self.diagnostics,)


def ledger_of(kernel: Snapshot) -> Ledger:
    try:
        with within_depth(kernel):
            function = translate(kernel)
            ledger = judged(kernel, ()).ledger
            if not ledger.ok:
                return ledger
            assumed = kernel.binding.preconditions if kernel.binding else []
            tested = []
            if kernel.primal:
                tested.append(slope_fact(translate(kernel.primal), function, kernel))
            elif not foreign_in(function, with_routines=True):  # which the interpreter does not run
                tested.append(agreement_fact(kernel, function))
    except Refusal as refused:
        return refused_ledger(kernel.name, refused)
    own, *callees = ledger.kernels
    terms = [Fact("precondition", "guarded", "call", text, function.position) for text in assumed]
    if kernel.options and kernel.options.equations and not kernel.primal:
        claim = "the loops define each cell once, and before any equation reads it"
        terms.append(Fact("equations", "proved", "isl", claim, function.position))
    facts = numbered(own.name, terms) + own.facts + numbered(own.name, tested)
    return Ledger((replace(own, facts=facts), *callees))


def refused_ledger(name: str, refused: Refusal) -> Ledger:
    """The ledger of a kernel that is outside the language."""
    facts = [
        Fact("language", status, "type", d.message, d.position, d.code, d.witness, d.fix, d.notes)
        for d in refused.diagnostics
        for status in ["undecided" if d.code == "no-signature" else "refuted"]
    ]
    return Ledger((Entry(name, numbered(name, facts)),))


@dataclass(frozen=True)
class _Same:
    """Inference and the call that follows it each bind a snapshot of their own."""

    source: int
    digest: str
    kernel: Snapshot = field(compare=False)


@contextmanager
def without_trials() -> Iterator[None]:
    """Foreign code is then not run, and its facts are assumed."""
    before = _runs_trials.set(False)
    try:
        yield
    finally:
        _runs_trials.reset(before)


def judged(kernel: Snapshot, widths: tuple[Type, ...]) -> Checked:
    return _judged(_Same(id(kernel.source), kernel.digest, kernel), widths, _runs_trials.get())


@lru_cache(maxsize=4)  # each step of a schedule asks again
def _judged(same: _Same, widths: tuple[Type, ...], runs_trials: bool) -> Checked:
    if same.kernel.primal and not (first := judged(same.kernel.primal, widths)).ledger.ok:
        return first
    with within_depth(same.kernel):
        met: dict[ir.Function, Snapshot] = {}
        function, trials = pipeline.read(same.kernel, widths, met), {}
        if runs_trials and any(each.foreign for each in met):
            from sureloop.testing.foreign_trials import trial_of

            trials = {
                each: trial_of(kernel, _untried_source)
                for each, kernel in met.items()
                if each.foreign
            }
        result = pipeline.check(function, trials)
        taken = (
            k for f, k in met.items() if k.fast_paths and k.options and f.fast == k.options.fast
        )
        with_paths = dict.fromkeys(taken)
        specified = dict.fromkeys(kernel for kernel in met.values() if kernel.spec is not None)
        if not (with_paths or specified) or not result.ledger.ok:
            return result
        from sureloop.api.specifications import spec_fact
        from sureloop.equiv.fast_paths import path_facts

        def function_of(kernel: Snapshot) -> ir.Function:
            return checked(kernel, ()).function

        own, *callees = result.ledger.kernels
        found = [fact for k in with_paths for fact in path_facts(k, function_of, _compiled)]
        found += (spec_fact(kernel, function_of, _compiled) for kernel in specified)
        facts = own.facts + numbered(own.name, found)
        return replace(result, ledger=Ledger((replace(own, facts=facts), *callees)))


def checked(kernel: Snapshot, variant: Variant) -> Checked:
    """Raises a Refusal unless the kernel compiles."""
    result = judged(kernel, tuple(Type("i", bits) for bits, _ in variant if bits))
    if not result.ledger.ok:
        raise Refuted(result.ledger)
    return result


def transparent(kernel: Snapshot, variant: Variant, purpose: str) -> ir.Function:
    """The checked function, for what must see all that it does."""
    function = checked(kernel, variant).function
    if opaque := foreign_in(function):
        message = f"{purpose} needs all of the loops, and {opaque.name} is foreign code"
        raise refusal("foreign", message, opaque.position, "write it as a kernel")
    if obstacle := obstacle_in(function):
        message = f"{purpose} needs plain loops over fixed shapes, and {obstacle.reason}"
        raise refusal(obstacle.code, message, obstacle.position, obstacle.fix)
    return function


def scheduled(
    kernel: Snapshot,
    variant: Variant,
    instruction_set: str,
    steps: Steps = None,
    traced: bool = False,
) -> Unit:
    unit_axes = tuple(axis for _, axis in variant)
    function = checked(kernel, variant).outlined
    if MACHINES[instruction_set].capability and foreign_in(function, with_routines=True):
        assert kernel.options
        for_gpu = replace(kernel, options=replace(kernel.options, on_gpu=True))
        function = checked(for_gpu, variant).outlined
    with within_depth(kernel):
        return pipeline.schedule(function, MACHINES[instruction_set], unit_axes, steps, traced)


def just_in_time_source(
    kernel: Snapshot, variant: Variant, instruction_set: str, steps: Steps = None
) -> str:
    with within_depth(kernel):
        return loadable_source(pipeline.lower(scheduled(kernel, variant, instruction_set, steps)))


def _untried_source(kernel: Snapshot, variant: Variant, instruction_set: str) -> str:
    with without_trials():
        return just_in_time_source(kernel, variant, instruction_set)


def _compiled(kernel: Snapshot) -> Dispatcher:
    host = host_instruction_set()

    def load(variant: Variant) -> Path:
        source = partial(just_in_time_source, kernel, variant, host)
        identity = kernel.digest, variant, host
        return library(kernel.name, identity, partial(find_toolchain, host), source)

    return Dispatcher(kernel.name, described(kernel), load)
