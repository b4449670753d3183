"""What the frontend would like to assume of a kernel's arguments, where it has no signature.

It only notes specialisation guards that one call's sizes meet. Those that inference accepts become
the next reading's preconditions, which it checks at entry. So no IR that runs depends on that call.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sureloop.capture.binding import Returns
from sureloop.errors import Position
from sureloop.frontend.building.draft import Builder
from sureloop.ir import build, operations, walk
from sureloop.ir import nodes as ir
from sureloop.ir.evaluation import evaluate
from sureloop.ir.nodes import Expr

_SMALL = 64


@dataclass
class Inquiry:
    """`zeros` should be 0, and `gaps` at least 0. A thrifty one fixes no value just for speed."""

    sample: Mapping[str, int]
    is_thrifty: bool
    is_optimistic: bool = False  # it takes each guard for granted as soon as it is noted
    may_fall_back: bool = False  # see heap_typing.py. A refusal sets it, if that could help
    zeros: list[Expr] = field(default_factory=list)
    gaps: list[Expr] = field(default_factory=list)
    written: dict[str, None] = field(default_factory=dict)
    contiguous: dict[str, None] = field(default_factory=dict)
    returns: Returns = Returns()


@dataclass(frozen=True)
class Specialiser:
    """With no inquiry, it notes nothing. `inputs` are the sizes and the integer arguments."""

    builder: Builder
    inquiry: Inquiry | None = None
    inputs: set[ir.Var] = field(default_factory=set)

    def is_of_inputs(self, expr: Expr) -> bool:
        parts = walk.subexpressions(self.builder.facts.plain(expr))
        return all(
            not isinstance(part, ir.Load)
            and not part.type.is_float
            and (part in self.inputs or not isinstance(part, ir.Var))
            for part in parts
        )

    def sampled(self, expr: Expr) -> int | None:
        if not self.inquiry or not self.is_of_inputs(expr):
            return None
        return self._value(self.builder.facts.plain(expr))

    def _value(self, expr: Expr) -> int:
        assert self.inquiry
        sample = self.inquiry.sample
        return evaluate(expr, lambda var: sample[var.name])

    def speculate(self, condition: Expr, at: Position) -> None:
        """That it holds whenever this place is reached."""
        if self.inquiry and not walk.reads_memory(condition):
            plain = self.builder.facts.plain(condition)
            # If it is false, other calls should not have to share this one's slower code.
            if (holds := self.sampled(plain)) is not None:
                self.settle(plain)
                if self.inquiry.is_optimistic:
                    self.builder.facts.learn(plain, bool(holds))
            self.builder.emit(ir.Check(plain, ir.Guard(ir.SPECULATIVE, "", at)))

    def settle(self, condition: Expr) -> None:
        """That each comparison in it comes out as in the call."""
        for part in walk.subexpressions(self.builder.facts.plain(condition)):
            if isinstance(part, ir.Op) and part.name in operations.COMPARISONS and self.inquiry:
                gap = build.subtract(*part.args[:: -1 if part.name in ("le", "gt") else 1])
                value = self._value(gap)
                if part.name in ("eq", "ne") and value >= 0:
                    self.inquiry.gaps += (
                        [build.subtract(gap, 1)] if value else [gap, build.scale(gap, -1)]
                    )
                else:
                    self.inquiry.gaps.append(gap if value >= 0 else build.subtract(-1, gap))

    def equate(self, left: Expr, right: Expr) -> bool:
        """Whether the call has them equal, in a way that the next reading can take for granted.

        That takes an input which can be put in terms of the others.
        """
        gap = build.subtract(*(self._resolved(self.builder.facts.plain(e)) for e in (left, right)))
        if not self.inquiry or self.sampled(gap) != 0:
            return False
        self.inquiry.zeros.append(gap)
        terms = build.linear_terms(gap)
        inside = walk.variables(*(term for term in terms if not isinstance(term, ir.Var)))
        solvable = (
            abs(terms.get(var, 0)) == 1 and var not in inside for var in walk.variables(gap)
        )
        return not terms or any(solvable)

    def _resolved(self, expr: Expr) -> Expr:
        def choose(part: Expr) -> Expr:
            if not isinstance(part, ir.Op) or part.name not in ("min", "max", "cast"):
                return part
            value = self.sampled(part)
            chosen = (arg for arg in part.args if value is not None and self.sampled(arg) == value)
            return next(chosen, part)

        return walk.rewrite(expr, choose)

    def constant(self, expr: Expr) -> int | None:
        """Its value in the call, which every input in it is then to keep."""
        value = self.sampled(expr)
        for var in walk.variables(self.builder.facts.plain(expr)) if value is not None else ():
            self.equate(var, build.integer(self._value(var)))
        return value

    def prefer_constant(self, expr: Expr) -> None:
        """For a step or a divisor, which keeps indices linear if it is known."""
        if self.inquiry and not self.inquiry.is_thrifty:
            is_simple = len(walk.variables(self.builder.facts.plain(expr))) == 1
            if is_simple and 0 < abs(self.sampled(expr) or 0) <= _SMALL:
                self.constant(expr)
