"""Theorems that each statement whose guards have become checks still computes its expressions.

    y[i] = x[within!(k, 0, n - 1)]  ->  check 0 <= k and k <= n - 1
                                        y[i] = x[k]

Both must raise in the same cases, and the new code may read out of bounds only where the old does.
"""

from collections.abc import Iterator

from sureloop.certify.program import Outside
from sureloop.certify.terms import SPLIT_LIMIT, Terms, choices_in, in_turn, theorem
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr, Stmt


def guard_theorems(before: Block, after: Block) -> list[str]:
    """Raises Outside."""
    found = dict.fromkeys(_claims(before, list(after)))
    return [theorem(f"guards{number}", *claim) for number, claim in enumerate(found, 1)]


def _claims(before: Block, after: list[Stmt]) -> Iterator[tuple[str, str, str]]:
    for old in before:
        if isinstance(old, ir.Atomic) and old.guard:
            del after[:1]  # it is checked afterwards, which stays trusted
            continue
        steps, new = _prelude(old, after)
        wanted, found = _expressions(old), _expressions(new)
        if steps or wanted != found:
            inner = [e for step in steps for e in walk.all_expressions((step,))]
            kept = {*inner, *walk.subexpressions(*found)}.intersection(walk.subexpressions(*wanted))
            terms = Terms({e for e in kept if not _may_raise(e) and _is_moved_whole(e)})
            if choices_in(wanted, terms.opaque) > SPLIT_LIMIT:
                raise Outside(f"a statement with guards has over {SPLIT_LIMIT} choices")
            result, source = (
                terms.applied("all", *map(terms.term, own)) for own in (found, wanted)
            )
            yield in_turn(_step(step, terms) for step in steps), result, source
        for own, other in zip(walk.blocks(old), walk.blocks(new), strict=True):
            yield from _claims(own, list(other))
    if after:
        raise Outside("lowering has added a statement")


def _prelude(old: Stmt, after: list[Stmt]) -> tuple[list[Stmt], Stmt]:
    """Takes from the list what the old statement became: its new steps, and then itself."""
    steps: list[Stmt] = []
    while after:
        new = after.pop(0)
        if isinstance(new, ir.Let) and new.var is not getattr(old, "var", None):
            steps, after[:0] = [*steps, ir.Let(new.var, new.value, ())], new.body
        elif isinstance(new, ir.Local) and new.arrays != getattr(old, "arrays", None):
            steps, after[:0] = [*steps, new.body[0]], new.body[1:]
        elif isinstance(new, ir.Check) and not _is_own(new, old):
            steps.append(new)
        elif type(new) is type(old):
            return steps, new
        else:
            break
    raise Outside("lowering has left out a statement")


def _is_own(check: ir.Check, old: Stmt) -> bool:
    return isinstance(old, ir.Check) and check.guard is old.guard


def _expressions(statement: Stmt) -> tuple[Expr, ...]:
    """An atomic's cell is not read before it is updated."""
    if isinstance(statement, ir.Atomic):
        return *statement.cell.indices, *statement.operands
    return walk.expressions(statement)


def _may_raise(expr: Expr) -> bool:
    guards = (part.guard for part in walk.subexpressions(expr) if isinstance(part, ir.Op))
    return any(guard and guard.raises for guard in guards)


def _is_moved_whole(expr: Expr) -> bool:
    """Lowering writes integer arithmetic of its own, which may be spelled as the source's is."""
    parts = walk.subexpressions(expr)
    return expr.type.is_float or any(isinstance(part, ir.Load) and part.indices for part in parts)


def _step(step: Stmt, terms: Terms) -> str:
    match step:
        case ir.Let(var, value, body):
            return in_turn(
                [terms.assigned(var, terms.term(value)), *(_step(s, terms) for s in body)]
            )
        case ir.Local(_, body):
            return in_turn(_step(inner, terms) for inner in body)
        case ir.Store(target, value) if not target.indices:
            return terms.assigned(target, terms.term(value))
        case ir.Check(condition):
            return terms.checked(terms.term(condition))
        case ir.If(condition, then, otherwise):
            sides = (in_turn(_step(inner, terms) for inner in side) for side in (then, otherwise))
            return f"(.branch {terms.term(condition)} {' '.join(sides)})"
    raise Outside("lowering has added a statement")
