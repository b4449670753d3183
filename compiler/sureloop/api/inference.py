"""Finds the preconditions of a kernel that has no signature, by reading it until they settle."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from sureloop.api import compilation
from sureloop.api.depth import within_depth
from sureloop.capture import reports
from sureloop.capture.binding import Binding, Condition, Specialisation
from sureloop.capture.forms import spellings
from sureloop.capture.snapshot import Snapshot
from sureloop.capture.versions import LARGE_CALL, SHORT_AXIS, SHORT_ROW, constant_limits
from sureloop.check.safety import weakest
from sureloop.check.safety.initialisation import is_filled
from sureloop.errors import ContractError, InternalError, Refusal
from sureloop.frontend.inference.assumptions import Inquiry
from sureloop.frontend.translate import translate
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.extents import condition_of, extent_of, formula
from sureloop.ir.guard_errors import errors_of
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent
from sureloop.language.sizes import size_names

_ROUND_LIMIT = 100
_LONG_CHAIN = 8
# Once calls of the same types have this many versions, no more are made only for speed.
_THRIFTY_AFTER, _ROW_VERSION_LIMIT = 8, 3


def infer(
    kernel: Snapshot,
    binding: Binding,
    sample: Mapping[str, int],
    contiguous: Collection[str],
    number: int,
) -> Specialisation:
    """Preconditions that the call meets. `contiguous` has its arrays that are in row-major order.

    `number` counts the earlier versions for calls of the same types.
    A ContractError says that there are none, and a Refusal that the kernel is outside the language.
    """
    is_thrifty = number >= _THRIFTY_AFTER
    longest = 0 if is_thrifty else SHORT_ROW if number < _ROW_VERSION_LIMIT else SHORT_AXIS
    search = _Search(kernel, binding, sample, contiguous, is_thrifty)
    arrays = binding.arrays
    cells = sum(math.prod(sample[axis] for axis in array.axes) for array in arrays)
    short = {
        a: sample[a]
        for a, most in constant_limits(binding, longest).items()
        if 0 < sample[a] <= most
    }
    with within_depth(kernel):
        if cells < LARGE_CALL or not short:
            return search.settle(Specialisation(longest_constant=longest))
        try:
            return search.settle(Specialisation(short, longest_constant=longest))
        except (ContractError, Refusal):
            pass  # the message is clearer with every size in it
        return search.settle(Specialisation())


def _without_speculation(block: ir.Block) -> ir.Block:
    return walk.rewrite_statements(
        block, lambda s: () if isinstance(s, ir.Check) and s.guard.kind == ir.SPECULATIVE else (s,)
    )


class _Search:
    def __init__(
        self,
        kernel: Snapshot,
        binding: Binding,
        sample: Mapping[str, int],
        contiguous: Collection[str],
        is_thrifty: bool,
    ) -> None:
        self.kernel, self.binding, self.sample = kernel, binding, sample
        self.contiguous, self.is_thrifty = contiguous, is_thrifty
        self.counts = binding.counts
        axes = [axis for array in binding.arrays for axis in array.axes]
        # Of sizes that are tied together, the earliest stays.
        self.sizes = {name: ir.Var(name) for name in (*axes, *self.counts)}
        self.inputs = {name: self.sizes.get(name) or ir.Var(name) for name in sample}

    def settle(self, assumed: Specialisation) -> Specialisation:
        for _ in range(_ROUND_LIMIT):
            revised = self.revise(assumed)
            # No reading depends on what the one before found to be returned.
            if replace(revised, returns=assumed.returns) == assumed:
                return self.accepted(revised)
            assumed = revised
        raise InternalError(f"the preconditions of {self.kernel.name} do not settle")

    def read_ahead(self, assumed: Specialisation) -> Specialisation:
        """In a chain of slices each guard shows the next, which would otherwise take a reading."""
        inquiry = Inquiry(self.sample, self.is_thrifty, is_optimistic=True)
        with suppress(Refusal):
            translate(self.bound(assumed), inquiry=inquiry)
        return self.granted(assumed, inquiry)

    def accepted(self, assumed: Specialisation) -> Specialisation:
        """What the checker refuses must not be kept, where it would meet other calls."""
        if not (ledger := compilation.judged(self.bound(assumed), ()).ledger).ok:
            raise compilation.Refuted(ledger)
        return assumed

    def bound(self, assumed: Specialisation) -> Snapshot:
        return self.kernel.bound(replace(self.binding, assumed=assumed))

    def revise(self, assumed: Specialisation, may_fall_back: bool = False) -> Specialisation:
        inquiry = Inquiry(self.sample, self.is_thrifty, may_fall_back=may_fall_back)
        try:
            function = translate(self.bound(assumed), inquiry=inquiry)
        except Refusal:
            if (granted := self.granted(assumed, inquiry)) != assumed:
                return granted
            if may_fall_back or not inquiry.may_fall_back:
                raise
            return self.revise(assumed, may_fall_back=True)
        granted = self.granted(assumed, inquiry)
        if (
            granted != assumed
            and sum(extent_of(gap) is None for gap in {*inquiry.gaps}) > _LONG_CHAIN
        ):
            return self.read_ahead(granted)
        if replace(granted, intents=assumed.intents) != assumed:
            return granted
        # That an output can have its shape is yet to be asked for.
        given = tuple(array for array in function.arrays if not array.name.startswith("result."))
        found = weakest.preconditions(replace(function, arrays=given), self.sample)
        if isinstance(found, weakest.Breach):
            if found.always and found.guard.kind == "bounds":
                self.accepted(replace(granted, returns=inquiry.returns, is_strict=True))
            self.fail(found, assumed)
        revised = self.assuming(replace(granted, returns=inquiry.returns), found)
        if (revised.values, revised.conditions) != (assumed.values, assumed.conditions):
            return revised
        function = replace(
            function,
            entry=_without_speculation(function.entry),
            body=_without_speculation(function.body),
        )
        filled = {a.name: Intent.OUT for a in function.arrays if self.is_output(function, a)}
        revised = replace(revised, intents={**revised.intents, **filled})
        kernel = self.bound(revised)
        facts = compilation.judged(kernel, ()).ledger.facts
        if any(fact.kind == "init" and fact.status != "proved" for fact in facts):
            gaps = weakest.for_initialisation(translate(kernel), self.sample)
            return self.assuming(revised, gaps)
        return revised

    def is_output(self, function: ir.Function, array: ir.Array) -> bool:
        if array.intent is not Intent.INOUT or array.name.startswith("result."):
            return False
        return is_filled(function, array)

    def granted(self, assumed: Specialisation, inquiry: Inquiry) -> Specialisation:
        intents = dict.fromkeys(inquiry.written, Intent.INOUT) | dict(assumed.intents)
        wanted = (name for name in inquiry.contiguous if name in self.contiguous)
        contiguous = tuple(dict.fromkeys([*assumed.contiguous, *wanted]))
        tied = self.tied(replace(assumed, intents=intents, contiguous=contiguous), inquiry.zeros)
        gaps = {
            gap: False for gap in inquiry.gaps if extent_of(gap) is not None and walk.variables(gap)
        }
        return self.assuming(tied, gaps) if tied.values == assumed.values else tied

    def own(self, expr: Expr) -> Expr:
        """Each reading has vars of its own."""

        def rename(part: Expr) -> Expr:
            if isinstance(part, ir.Op) and part.name == "cast":
                return part.args[0]
            return self.inputs[part.name] if isinstance(part, ir.Var) else part

        return build.tidy(walk.rewrite(expr, rename))

    def tied(self, assumed: Specialisation, zeros: list[Expr]) -> Specialisation:
        """Each sum that is 0 puts one size in terms of others, if it has one with a factor of 1."""
        values = {self.inputs[name]: formula(v, self.inputs) for name, v in assumed.values.items()}
        order = list(self.sizes.values())
        for zero in zeros:
            parts = build.linear_terms(walk.substitute(self.own(zero), values))
            used = walk.variables(*parts)
            inside = walk.variables(*(part for part in parts if part not in used))
            options = [v for v in used if abs(parts.get(v, 0)) == 1 and v not in inside]
            if len(used) > 1 and not set(used) <= set(order):
                continue  # an integer that may be negative can only be fixed
            if options:
                var = max(options, key=lambda v: order.index(v) if v in order else 0)
                sign = parts.pop(var)
                value = build.scale(build.from_terms(parts), -sign)
                if extent_of(value) is not None:
                    values = {v: walk.substitute(e, {var: value}) for v, e in values.items()}
                    values[var] = value
        if len(values) == len(assumed.values):
            return assumed
        extents = {
            var.name: e for var, value in values.items() if (e := extent_of(value)) is not None
        }
        intents = dict.fromkeys(assumed.intents, Intent.INOUT)
        return replace(assumed, values=extents, conditions=(), intents=intents)

    def assuming(self, assumed: Specialisation, found: weakest.Gaps) -> Specialisation:
        gaps, new = {self.gap_of(old): old.is_needed for old in assumed.conditions}, {}
        for gap, is_needed in found.items():
            # A product may be spelt in another way once it is kept, and must still count as known.
            condition = condition_of(self.own(gap), is_needed)
            if condition and self.gap_of(condition) not in gaps:
                new[self.gap_of(condition)] = is_needed
        # Of two that say the same, the first is dropped.
        zeros, kept = weakest.simplest(new | gaps, self.sizes.values())
        if kept.keys() <= gaps.keys():
            return assumed
        conditions = (condition_of(gap, is_needed) for gap, is_needed in kept.items())
        return self.tied(replace(assumed, conditions=tuple(filter(None, conditions))), zeros)

    def gap_of(self, condition: Condition) -> Expr:
        left, right = formula(condition.left, self.inputs), formula(condition.right, self.inputs)
        return build.subtract(left, build.add(right, int(condition.relation == ">")))

    def fail(self, found: weakest.Breach, assumed: Specialisation) -> NoReturn:
        guard, names = found.guard, spellings(self.binding.forms)
        used = {var.name for var in walk.variables(found.gap)} if found.gap else set()
        used |= {name for name, value in assumed.values.items() if used & {*size_names(value)}}
        shown = [
            f"{names[n]} = {value}" for n, value in self.sample.items() if n in used or not used
        ]
        place = f"{guard.position.shown_file}:{guard.position.line}"
        message = f"{self.kernel.name}: {place} needs that {guard.claim}"
        if guard.kind == "bounds" and found.gap and (condition := condition_of(found.gap, True)):
            message += f", and so {condition.spelt(names)}"
        message += f", but {', '.join(shown)}" * bool(shown)
        errors, at = " ".join(errors_of(guard)), guard.position
        reports.fail(ContractError, message, errors, guard.recipe, b"", at.file, at.line)
