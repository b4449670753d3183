"""What makes a vectorised search right, in two parts that do not depend on one another.

1. Its stretches are the loop's iterations in order, and each one's test reads only cells that
   exist. That is a certificate of the same loops around a stand-in for the body.
2. An iteration in which the test fails has no effect. So each iteration of a stretch sees what
   its test saw.
"""

from dataclasses import dataclass, replace

from sureloop.certify.program import Outside
from sureloop.certify.terms import FALSE, SPLIT_LIMIT, TRUE, Terms, choices_in, in_turn, theorem
from sureloop.ir import build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.annotations import Intent
from sureloop.language.types import F64
from sureloop.polyhedral.affine import is_affine

_REPLACES_WHEN = {"max": "gt", "min": "lt"}


@dataclass(frozen=True)
class Search:
    """In each of `stretches`, `steps` runs if it `is_short`, or if `test` finds a `trigger`."""

    stretches: ir.For
    is_short: Expr
    test: ir.For
    trigger: Expr
    steps: ir.For

    def programs(self, loop: ir.For) -> tuple[Block, Block]:
        """For the first part. `loop` is what it was made from."""
        state = ir.Load(ir.Array("state", F64, (), Intent.INOUT))
        step = ir.Store(state, ir.Op("pow", (state, ir.Op("cast", (loop.index,), F64)), F64))
        source = origins.traced((replace(loop, body=(step,)),))
        loads = (e for e in walk.subexpressions(self.trigger) if isinstance(e, ir.Load))
        cells = (cell for cell in loads if self.test.index in walk.variables(cell))
        looks = ir.For(
            self.test.index, self.test.start, self.test.stop, (*map(ir.Prefetch, cells),)
        )
        steps = replace(self.steps, body=walk.blocks(source[0])[0])
        body = ir.If(build.negate(self.is_short), (looks,)), steps
        return source, (replace(self.stretches, body=body),)

    @property
    def theorem(self) -> str:
        """For the second part. Raises Outside."""
        trigger = walk.substitute(self.trigger, {self.test.index: self.steps.index})
        if choices_in([trigger]) > 2 * SPLIT_LIMIT:
            raise Outside(f"the test of a search has over {2 * SPLIT_LIMIT} choices")
        terms = Terms(may_crash=False)
        acted, test = terms.number("acted"), terms.term(trigger)
        effects = _Effects(terms, {*map(ir.Load, walk.declared_arrays(self.steps.body))})
        steps = in_turn([terms.assigned("acted", FALSE), effects.block(self.steps.body)])
        either = f"(.select {test} {TRUE} (.var {acted}))"
        return theorem("search", steps, either, f"(.select {test} {TRUE} {FALSE})")


def search_in(statement: Stmt) -> Search | None:
    match statement:
        case ir.For(body=(ir.Local((flag,), (ir.Store(wanted, first), skim, run, *rest)),)):
            is_unseen = all(isinstance(s, ir.Store) and not s.origin for s in rest)
        case _:
            return None
    match skim, run:
        case ir.If(unless, (ir.For(body=(note,)) as test,), ()), ir.If(
            when, (ir.For() as steps,), ()
        ):
            is_guarded = (when, unless) == (wanted, build.negate(wanted)) and wanted.array is flag
        case _:
            return None
    match note, steps.stop:
        case ir.Store(target, ir.Op("or", (old, trigger))), ir.Op("min", (stop, _)):
            is_tested = target == old == wanted and (test.start, test.stop) == (steps.start, stop)
        case _:
            return None
    # Whatever else the flag starts from only makes more stretches run.
    is_short = first.args[-1] if isinstance(first, ir.Op) and first.name == "either" else first
    plain = walk.rewrite(trigger, _unwrapped)
    is_search = is_unseen and is_guarded and is_tested and is_affine(is_short)
    return Search(statement, is_short, test, plain, steps) if is_search else None


def _unwrapped(expr: Expr) -> Expr:
    return (
        replace(expr, guard=None) if isinstance(expr, ir.Op) and expr.guard is build.WRAPS else expr
    )


@dataclass(frozen=True)
class _Effects:
    """Code that sets `acted` if the body does anything. Until then, memory is as it was."""

    terms: Terms
    own: set[ir.Load]

    def block(self, block: Block) -> str:
        return in_turn(map(self.statement, block))

    def statement(self, statement: Stmt) -> str:
        terms, acts = self.terms, self.terms.assigned("acted", TRUE)
        guards = (
            e.guard
            for e in walk.subexpressions(*walk.expressions(statement))
            if isinstance(e, ir.Op)
        )
        match None if any(guard and guard.raises for guard in guards) else statement:
            case ir.Local(_, body) | ir.Labelled(_, body):
                return self.block(body)
            case ir.Let(var, value, body):
                return in_turn([terms.assigned(var, terms.term(value)), self.block(body)])
            case ir.If(condition, _, otherwise):
                return f"(.branch {terms.term(condition)} {acts} {self.block(otherwise)})"
            case ir.Store(target, value) if target in self.own:
                return terms.assigned(target, terms.term(value))
            # These store what the cell holds, unless the test passes.
            case ir.Store(target, ir.Op("max" | "min" as name, (old, new))) if old == target:
                changes = ir.Op(_REPLACES_WHEN[name], (new, old), build.TRUE.type)
                return f"(.branch {terms.term(changes)} {acts} .skip)"
            case ir.Store(target, ir.Op("or", (old, new))) if old == target and old.type.is_bool:
                changes = ir.Op("and", (new, build.negate(old)), build.TRUE.type)
                return f"(.branch {terms.term(changes)} {acts} .skip)"
        return acts
